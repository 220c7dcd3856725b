//! Records in the store: reading them, leasing them, and committing changes to them. It knows no kind of record but the
//! outbox.
//!
//! A [`Batch`] is some leased records of one partition. Code that wants to change a [`Record`] returns an [`Update`] of
//! it, and only [`Batch::apply`] and [`Batch::commit`] make anything of that.

pub(crate) mod backlog;
mod batch;
mod commit;
mod errands;
mod fetch;
mod gather;
pub(crate) mod index;
mod lease;
mod memory;
mod precedence;
pub(crate) mod set_aside;
mod time;
mod update;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

pub(crate) use batch::Batch;
use bytes::Bytes;
use casework_engine::stored::{self, Stored};
use casework_engine::view::Sight;
use casework_engine::{Address, Kind};
use casework_store::{Commit, Dumped, Epoch, Health, LeaseRequest, Partition, Read, RealTime, RowKey, Store, Token};
pub(crate) use commit::{Committed, forward};
pub(crate) use fetch::{Reading, Supply, rerun};
use futures::future::try_join_all;
use gather::Gathering;
pub use memory::Memory;
use parking_lot::Mutex;
pub use precedence::Precedence;
use tokio::sync::Notify;
pub(crate) use update::{Changes, Due, Record, Update};

use crate::delay;
use crate::error::{Error, Result};
use crate::measure::{Measure, Observer};
use crate::room::{self, Room};

/// Letters on their way to other partitions, and an entry of the audit log. Each is written along with other records, so its
/// name starts with the number of their partition.
pub(crate) const OUTBOX: Kind = Kind("outbox");
pub(crate) const AUDIT: Kind = Kind("audit");
/// Has a row while the turns of a partition must flag their cases for the database. Its name is that partition's number.
pub(crate) const FLAGGING: Kind = Kind("flagging");
/// About how much one lease or one fetch loads.
const LOAD_BYTES: u32 = 1 << 20;
/// How long a request keeps trying for records that others have leased: past a dead process's lease.
pub(crate) const PATIENCE: Duration = Duration::from_secs(20);

/// The store of one namespace, and the caller for whom its cases are read, unless that one sees all. Clones share it.
#[derive(Clone)]
pub struct Storage(Arc<Shared>, Option<Arc<Sight>>);

struct Shared {
    store: Arc<dyn Store>,
    lease: Duration,
    case_bytes: usize,
    room: Room,
    precedence: Precedence,
    rng: Mutex<fastrand::Rng>,
    observer: Observer,
    time: time::StoreTime,
    fullness: memory::Fullness,
    down: Mutex<Vec<Partition>>,
    flagged: Notify,
    is_restricted: AtomicBool,
    /// The highest that a read has told of.
    epoch: AtomicU64,
    /// How many small errands are under way, waiting or sent.
    errands: AtomicU32,
    leases: Gathering<LeaseRequest>,
    commits: Gathering<Arc<Commit>>,
    additions: Gathering<errands::Additions>,
}

impl Storage {
    pub(crate) fn new(
        store: Arc<dyn Store>,
        lease: Duration,
        case_bytes: usize,
        seed: u64,
        observer: Observer,
    ) -> Self {
        let (rng, time, fullness) = (fastrand::Rng::with_seed(seed).into(), Default::default(), Default::default());
        let (room, precedence, down, flagged, is_restricted, epoch, errands, leases, commits, additions) =
            Default::default();
        let shared = Shared {
            store,
            lease,
            case_bytes,
            room,
            precedence,
            rng,
            observer,
            time,
            fullness,
            down,
            flagged,
            is_restricted,
            epoch,
            errands,
            leases,
            commits,
            additions,
        };
        Self(Arc::new(shared), None)
    }

    pub(crate) fn seen_by(&self, sight: Option<Arc<Sight>>) -> Self {
        Self(self.0.clone(), sight)
    }

    /// The caller, unless that is an admin or the service itself.
    pub(crate) fn sight(&self) -> Option<&Arc<Sight>> {
        self.1.as_ref()
    }

    /// The caller, if cases may be hidden from them.
    pub(crate) fn narrowed(&self) -> Option<&Sight> {
        self.1.as_deref().filter(|_| self.is_restricted())
    }

    /// Whether any version has had `access.teams`, by the configuration as this process last saw it.
    pub fn is_restricted(&self) -> bool {
        self.0.is_restricted.load(Ordering::Acquire)
    }

    pub(crate) fn note_restricted(&self) {
        self.0.is_restricted.store(true, Ordering::Release);
    }

    pub fn store(&self) -> &Arc<dyn Store> {
        &self.0.store
    }

    pub fn room(&self) -> &Room {
        &self.0.room
    }

    pub fn precedence(&self) -> &Precedence {
        &self.0.precedence
    }

    /// How long a lease lasts unless it is renewed.
    pub fn lease(&self) -> Duration {
        self.0.lease
    }

    pub fn partitions(&self) -> impl Iterator<Item = Partition> + use<> {
        (0..self.store().partitions()).map(Partition)
    }

    /// A family's records are all in the partition of its top-level id. The hash is part of the stored format.
    pub fn partition_of(&self, address: &Address) -> Partition {
        let (text, count) = (address.as_str(), self.store().partitions().max(1));
        let number = || address.name().split(':').next()?.parse().ok();
        // It may have been restored from a namespace with more partitions.
        if let Some(number) =
            [OUTBOX, AUDIT, FLAGGING].contains(&address.kind()).then(number).flatten().filter(|number| *number < count)
        {
            return Partition(number);
        }
        let family = text.split(['.', '!']).next().filter(|family| !family.is_empty()).unwrap_or(text);
        Partition((xxhash_rust::xxh3::xxh3_64(family.as_bytes()) % u64::from(count)) as u16)
    }

    /// A number from 0 up to 1, for spreading retries.
    pub fn jitter(&self) -> f64 {
        self.0.rng.lock().f64()
    }

    pub(crate) fn token(&self) -> Token {
        Token(self.0.rng.lock().u64(..))
    }

    pub fn observe(&self, measure: Measure) {
        (self.0.observer)(measure);
    }

    /// Is told when this process has committed a case that the database has yet to hear of.
    pub(crate) fn flagged(&self) -> &Notify {
        &self.0.flagged
    }

    pub(crate) fn time(&self) -> &time::StoreTime {
        &self.0.time
    }

    /// The store's clock, as far as its last replies tell; `None` before the first.
    pub fn real_time(&self) -> Option<RealTime> {
        self.0.time.now()
    }

    pub(crate) async fn real_now(&self) -> Result<RealTime> {
        match self.real_time() {
            Some(now) => Ok(now),
            None => Ok(self.health().await?.now),
        }
    }

    pub async fn health(&self) -> Result<Health> {
        let health = self.store().health().await;
        *self.0.down.lock() = health.as_ref().map(|health| health.down.clone()).unwrap_or_default();
        let health = health?;
        self.0.time.note(health.now);
        self.0.fullness.note(health.fullness);
        Ok(health)
    }

    /// Whether the last health check found this partition out of reach while the store as a whole was not. Work that
    /// spans partitions leaves such a one out.
    pub fn is_down(&self, partition: Partition) -> bool {
        self.0.down.lock().contains(&partition)
    }

    /// Whether any partition [is down](Self::is_down).
    pub fn is_partly_down(&self) -> bool {
        !self.0.down.lock().is_empty()
    }

    /// Refuses new work while the store is nearly full.
    pub(crate) async fn check_room(&self) -> Result<()> {
        let fullness = match self.0.fullness.known() {
            Some(fullness) => fullness,
            None => self.health().await?.fullness,
        };
        match Memory::judge(fullness) {
            (Memory::Full, Some(advice)) => Err(Error::Unavailable(advice)),
            _ => Ok(()),
        }
    }

    /// Repeats work that changed nothing because of contention or a lost lease.
    pub(crate) async fn patiently<T, F: Future<Output = Result<T>>>(&self, work: impl FnMut() -> F) -> Result<T> {
        self.trying_for(PATIENCE, work).await
    }

    /// As [`Self::patiently`], for only so long.
    pub(crate) async fn trying_for<T, F: Future<Output = Result<T>>>(
        &self,
        patience: Duration,
        mut work: impl FnMut() -> F,
    ) -> Result<T> {
        let (began, mut failures) = (tokio::time::Instant::now(), 0);
        loop {
            match work().await {
                Err(Error::Contended | Error::Store(casework_store::Error::Fenced)) if began.elapsed() < patience => {
                    tokio::time::sleep(delay::contention(failures, self.jitter())).await;
                    failures += 1;
                }
                result => return result,
            }
        }
    }

    /// Reads heads without a lease, from any partitions.
    pub(crate) async fn heads(&self, addresses: &[Address]) -> Result<Vec<Option<Bytes>>> {
        let mut heads = Vec::with_capacity(addresses.len());
        while heads.len() < addresses.len() {
            heads.append(&mut self.first_heads(&addresses[heads.len()..]).await?);
        }
        Ok(heads)
    }

    /// The heads of as many of the first addresses as there is room for: usually all, and at least one.
    pub(crate) async fn first_heads(&self, addresses: &[Address]) -> Result<Vec<Option<Bytes>>> {
        let heads = self.heads_that_fit(addresses).await?;
        match addresses.first().filter(|_| heads.is_empty()) {
            Some(first) => self.read_large(self.partition_of(first), Read::Head(first.as_str().into())).await,
            None => Ok(heads),
        }
    }

    /// As [`first_heads`](Self::first_heads), but it never waits for room, and so may give none.
    pub(crate) async fn heads_that_fit(&self, addresses: &[Address]) -> Result<Vec<Option<Bytes>>> {
        self.read_heads(addresses, |partitions| room::allowed().min(room::LARGE / 2 / partitions.max(1))).await
    }

    /// Heads that the caller has room for. With no limit to keep to, the store reads them far more cheaply.
    pub(crate) async fn small_heads(&self, addresses: &[Address]) -> Result<Vec<Option<Bytes>>> {
        self.read_heads(addresses, |_| u32::MAX as usize).await
    }

    /// `most` gives the bytes to read from each of so many partitions.
    async fn read_heads(&self, addresses: &[Address], most: fn(usize) -> usize) -> Result<Vec<Option<Bytes>>> {
        let mut by_partition = BTreeMap::<Partition, (Vec<usize>, Vec<Read>)>::new();
        for (position, address) in addresses.iter().enumerate() {
            let (positions, reads) = by_partition.entry(self.partition_of(address)).or_default();
            positions.push(position);
            reads.push(Read::Head(address.as_str().into()));
        }
        let most = most(by_partition.len());
        let reads = by_partition.iter().map(|(partition, (_, reads))| self.read_fitting(*partition, reads, most));
        let (answers, mut heads) = (try_join_all(reads).await?, vec![None; addresses.len()]);
        let mut known = addresses.len();
        for ((positions, _), answers) in by_partition.values().zip(answers) {
            known = positions.get(answers.len()).map_or(known, |unread| known.min(*unread));
            positions.iter().zip(answers).for_each(|(position, head)| heads[*position] = head);
        }
        heads.truncate(known);
        Ok(heads)
    }

    /// Answers the first of some reads, and as many more as fit both `most` bytes and the work's share.
    pub(crate) async fn read_first(
        &self,
        partition: Partition,
        reads: &[Read],
        most: usize,
    ) -> Result<Vec<Option<Bytes>>> {
        let answers = self.read_fitting(partition, reads, room::allowed().min(most)).await?;
        if answers.is_empty() { self.read_large(partition, reads[0].clone()).await } else { Ok(answers) }
    }

    async fn read_fitting(&self, partition: Partition, reads: &[Read], most: usize) -> Result<Vec<Option<Bytes>>> {
        if most >= u32::MAX as usize {
            return Ok(counted(fitting(self.store().read(partition, reads).await?, most)));
        }
        let (epoch, answers) = self.store().read_with_epoch(partition, reads, most as u32).await?;
        self.0.epoch.fetch_max(epoch.0, Ordering::Relaxed);
        Ok(counted(fitting(answers, most)))
    }

    /// No lower than the epoch that a partition had when [`first_heads`](Self::first_heads) or
    /// [`read_first`](Self::read_first) read from it.
    pub(crate) fn epoch_read(&self) -> Epoch {
        Epoch(self.0.epoch.load(Ordering::Relaxed))
    }

    async fn read_large(&self, partition: Partition, read: Read) -> Result<Vec<Option<Bytes>>> {
        room::reserve(room::LARGE).await?;
        Ok(counted(self.store().read(partition, &[read]).await?))
    }

    pub(crate) async fn head(&self, address: &Address) -> Result<Option<Bytes>> {
        let read = [Read::Head(address.as_str().into())];
        Ok(self.store().read(self.partition_of(address), &read).await?.pop().flatten())
    }

    /// Reads a record that is only a head, without a lease.
    pub(crate) async fn peek<T: Stored>(&self, address: &Address) -> Result<Option<T>> {
        Record { head: self.head(address).await?, ..Record::new(address.clone()) }.value()
    }

    pub(crate) async fn rows(&self, address: &Address, keys: &[RowKey]) -> Result<Vec<Option<Bytes>>> {
        let reads: Vec<_> = keys.iter().map(|key| Read::Row(address.as_str().into(), key.clone())).collect();
        Ok(if reads.is_empty() { Vec::new() } else { self.store().read(self.partition_of(address), &reads).await? })
    }

    pub(crate) async fn row<T: Stored>(&self, address: &Address, key: &[u8]) -> Result<Option<T>> {
        let row = self.rows(address, &[key.into()]).await?.pop().flatten();
        row.map(|row| stored::decode(&row)).transpose().map_err(|halt| Error::in_record(address, halt))
    }

    /// Goes through all of a partition, in bounded pieces.
    pub async fn sweep(&self, partition: Partition, take: impl FnMut(Vec<Dumped>) -> Result<()>) -> Result<()> {
        self.sweep_from(partition, None, take).await
    }

    pub(crate) async fn sweep_from(
        &self,
        partition: Partition,
        mut cursor: Option<Bytes>,
        mut take: impl FnMut(Vec<Dumped>) -> Result<()>,
    ) -> Result<()> {
        loop {
            let (piece, next) = self.store().dump(partition, cursor).await?;
            take(piece)?;
            cursor = next;
            if cursor.is_none() {
                return Ok(());
            }
        }
    }
}

/// The first answers that fit once they are decompressed. The store has counted them as they are stored.
fn fitting(mut answers: Vec<Option<Bytes>>, most: usize) -> Vec<Option<Bytes>> {
    let mut bytes = 0;
    answers.retain(|answer| {
        bytes += answer.as_deref().map_or(0, stored::size);
        bytes <= most
    });
    answers
}

fn counted(answers: Vec<Option<Bytes>>) -> Vec<Option<Bytes>> {
    room::count_loaded(answers.iter().flatten().map(|answer| stored::size(answer)).sum());
    answers
}
