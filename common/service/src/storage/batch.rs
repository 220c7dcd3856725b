//! Leased records of one partition, and the changes that are to be committed for them.

use std::collections::BTreeMap;
use std::sync::Once;
use std::time::Duration;

use bytes::Bytes;
use casework_calendar::Instant;
use casework_engine::{Address, Kind, Lane, Ruling};
use casework_store::{Epoch, LeaseRequest, Loaded, Partition, RealTime, Target};
use parking_lot::Mutex;

use super::lease::Leases;
use super::update::{Changes, Due, Record};
use super::{LOAD_BYTES, Storage};
use crate::delay;
use crate::error::{Error, Result};
use crate::measure::Measure;
use crate::room;

/// Pieces of mail that are loaded with a record. The rest keeps it due.
const MAIL_LIMIT: u32 = 256;
/// A batch takes on no further job once it has this many births and letters or bytes, or has run for this long.
const SENDS: usize = 8192;
const BYTES: usize = 2 << 20;
const RUNNING: Duration = Duration::from_secs(2);
/// How often a batch tries for a further record that another lease has.
const TRIES: u32 = 3;

/// A record, and the key of one of its rows.
type Row = (Address, &'static [u8]);

/// Through a shared reference it can be read and can lease more; only its owner can change what it will commit. Dropping
/// it without committing changes nothing and ends its leases.
pub(crate) struct Batch {
    pub storage: Storage,
    pub partition: Partition,
    /// The store's clock and the partition's epoch when it was leased.
    pub real: RealTime,
    pub epoch: Epoch,
    now: Mutex<Instant>,
    began: tokio::time::Instant,
    /// Each record that it has, with all that has been applied to it.
    pub(super) changes: Mutex<Changes>,
    /// Further records that it has given up waiting for.
    contended: Mutex<Vec<Address>>,
    /// Rows of records that it does not lease, as they were read. Its commit is refused if one has changed since.
    pub(super) expected: Mutex<BTreeMap<Row, Option<Bytes>>>,
    /// Those of the operations whose items its cases have met, so that it reads each once.
    pub rulings: Mutex<BTreeMap<(Address, Option<Instant>), Ruling>>,
    /// Whether one of its turns has left no flag for the database.
    pub has_unflagged_turn: Once,
    pub(super) leases: Leases,
}

impl Batch {
    pub(super) fn new(storage: &Storage, partition: Partition) -> Self {
        let (real, epoch, now, changes, contended, expected, rulings) = Default::default();
        let (leases, began) = (Leases::new(storage.clone(), partition), tokio::time::Instant::now());
        Self {
            storage: storage.clone(),
            partition,
            real,
            epoch,
            now,
            began,
            changes,
            contended,
            expected,
            rulings,
            has_unflagged_turn: Once::new(),
            leases,
        }
    }

    /// Leases distinct records of one partition, or fails with [`Error::Contended`].
    pub async fn try_lease(storage: &Storage, addresses: &[Address]) -> Result<Self> {
        let partition = storage.partition_of(addresses.first().ok_or(Error::Contended)?);
        Self::begin(storage, partition, records(addresses.iter()), None).await?.ok_or(Error::Contended)
    }

    /// Leases one record, waiting for other leases to end.
    pub async fn lease(storage: &Storage, address: &Address) -> Result<Self> {
        storage.patiently(|| Self::try_lease(storage, std::slice::from_ref(address))).await
    }

    /// `None` if nothing was leased. `job` is the lane and time to make the records due again if the batch is dropped.
    pub async fn begin(
        storage: &Storage,
        partition: Partition,
        target: Target,
        job: Option<(Lane, Instant)>,
    ) -> Result<Option<Self>> {
        let batch = Self::new(storage, partition);
        let Some((real, epoch)) = batch.acquire(target, job).await? else { return Ok(None) };
        let (now, began) = (Instant::from_millis(real.millis()).into(), tokio::time::Instant::now());
        Ok(Some(Self { real, epoch, now, began, ..batch }))
    }

    async fn acquire(&self, target: Target, job: Option<(Lane, Instant)>) -> Result<Option<(RealTime, Epoch)>> {
        let (storage, partition) = (&self.storage, self.partition);
        let request = LeaseRequest {
            partition,
            token: storage.token(),
            ttl: storage.0.lease,
            target,
            mail_limit: MAIL_LIMIT,
            byte_limit: LOAD_BYTES,
        };
        let mut leased = storage.0.leases.ask(storage, request.clone()).await?;
        storage.time().note(leased.now);
        if leased.contended > 0 {
            storage.observe(Measure::Contended(leased.contended.into()));
        }
        if leased.records.is_empty() {
            return Ok(None);
        }
        let jobs = job.map(|(lane, due)| (lane, due, leased.records.iter().map(|record| record.id.clone()).collect()));
        self.leases.add(request.token, jobs);
        let loaded = leased.records.iter().flat_map(|record| record.head.iter().chain(&record.mail));
        let bytes = self.bytes() + loaded.map(Bytes::len).sum::<usize>();
        if !room::try_reserve(bytes) {
            // The records are not held during the wait. A repeat of the lease loads them again.
            leased.records.clear();
            room::reserve(bytes).await?;
            leased = storage.store().lease(&request).await?;
            if leased.records.is_empty() {
                return Err(casework_store::Error::Fenced.into());
            }
        }
        let mut changes = self.changes.lock();
        for Loaded { id, head, mail, more_mail, strikes } in leased.records {
            changes.add(
                Record { head, mail, more_mail, strikes, ..Record::new(Address::parse(&id)) }.keep(Due::UNCHANGED),
            );
        }
        Ok(Some((leased.now, leased.epoch)))
    }

    /// Leases more records of the partition, or fails with [`Error::Contended`].
    pub async fn lease_more(&self, addresses: &[Address]) -> Result<()> {
        let missing: Vec<_> = addresses.iter().filter(|address| !self.has(address)).collect();
        if !missing.is_empty() {
            self.acquire(records(missing.into_iter()), None).await?.ok_or(Error::Contended)?;
        }
        Ok(())
    }

    /// Leases one more record. It waits for it only briefly, and only if it has not waited in vain before, because the
    /// lease in its way may be waiting for one of this batch's records.
    pub async fn wait_for(&self, address: &Address) -> Result<()> {
        if self.contended.lock().contains(address) {
            return Err(Error::Contended);
        }
        for failures in 0..TRIES {
            match self.lease_more(std::slice::from_ref(address)).await {
                Err(Error::Contended) if !self.contended.lock().is_empty() => break,
                Err(Error::Contended) => tokio::time::sleep(delay::contention(failures, self.storage.jitter())).await,
                result => return result,
            }
        }
        self.contended.lock().push(address.clone());
        Err(Error::Contended)
    }

    /// The time at which its changes happen: the real time, unless it has been set to that of a manual clock.
    pub fn now(&self) -> Instant {
        *self.now.lock()
    }

    pub fn set_now(&mut self, now: Instant) {
        *self.now.get_mut() = now;
    }

    pub fn advance_to(&self, time: Instant) {
        let mut now = self.now.lock();
        *now = time.max(*now);
    }

    pub fn has(&self, address: &Address) -> bool {
        self.changes.lock().record(address).is_some()
    }

    /// Whether it has a record with no strike and all its mail.
    pub fn is_plain(&self, address: &Address) -> bool {
        self.changes.lock().record(address).is_some_and(|record| record.strikes == 0 && !record.more_mail)
    }

    /// A record that is leased, or else an empty one, which must be new and such that nobody else can name it.
    pub fn record(&self, address: &Address) -> Record {
        self.changes.lock().record(address).cloned().unwrap_or_else(|| Record::new(address.clone()))
    }

    /// An unused address in its partition, for a kind of record whose name says where it is.
    pub fn new_address(&self, kind: Kind) -> Address {
        Address::named(kind, format_args!("{}:{}", self.partition.0, self.storage.token()))
    }

    /// A record as it will be once some changes have been applied.
    pub fn record_after(&self, changes: &Changes, address: &Address) -> Record {
        changes.record(address).cloned().unwrap_or_else(|| self.record(address))
    }

    pub fn head(&self, address: &Address) -> Option<Bytes> {
        self.changes.lock().record(address)?.head.clone()
    }

    /// Makes the commit depend on a row staying as it was read. The first reading counts.
    pub fn expect(&self, address: Address, key: &'static [u8], row: Option<Bytes>) {
        self.expected.lock().entry((address, key)).or_insert(row);
    }

    /// `None` unless the row is [expected](Self::expect).
    pub fn expected(&self, address: &Address, key: &'static [u8]) -> Option<Option<Bytes>> {
        self.expected.lock().get(&(address.clone(), key)).cloned()
    }

    pub fn addresses(&self) -> Vec<Address> {
        self.changes.lock().addresses()
    }

    /// How many cases it creates.
    pub fn created(&self) -> u64 {
        self.changes.lock().created
    }

    /// About how much it holds.
    pub fn bytes(&self) -> usize {
        self.changes.lock().bytes
    }

    pub fn has_room(&self) -> bool {
        let changes = self.changes.lock();
        changes.created as usize + changes.letters.len() + changes.backlog.len() < SENDS
            && changes.bytes < BYTES
            && self.began.elapsed() < RUNNING
    }

    /// Adds changes to what the batch will commit. Its records read as changed from now on.
    pub fn apply(&mut self, changes: impl Into<Changes>) {
        self.changes.get_mut().append(changes.into());
    }

    /// Fails if a lease has been lost.
    pub async fn confirm(&self) -> Result<()> {
        self.leases.confirm().await
    }

    /// Leaves the leases to expire when the batch is dropped, which gives its jobs a strike.
    pub fn abandon(&self) {
        self.leases.forget();
    }
}

fn records<'a>(addresses: impl Iterator<Item = &'a Address>) -> Target {
    Target::Records(addresses.map(|address| address.as_str().into()).collect())
}
