//! The write path: a [`Batch`] leases records of one partition, changes them in memory, and commits them together.

mod commit;
mod lease;
mod turn;

use std::future::Future;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use casework_calendar::Instant;
use casework_engine::paged::{self, PageId, Pages, Record, Rows};
use casework_engine::{CaseId, Halt, Lane, Letter, Need, Observation};
use casework_store::{Change, LeaseRequest, Loaded, Partition, Read, RealTime, RecordId, Target, Write};
pub(crate) use commit::Landed;
use indexmap::IndexMap;
use lease::Leases;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use crate::{Error, Measure, Result, Service, Snapshot, delay};

/// Parcels of mail that are loaded with a record. The rest keeps it due.
const MAIL_LIMIT: u32 = 256;
/// How long a request keeps trying for records that others hold: past a dead process's lease.
const PATIENCE: Duration = Duration::from_secs(20);

/// A batch takes on no further job once it has this many births and letters, or has run for this long.
const SENDS: usize = 8192;
const RUNNING: Duration = Duration::from_secs(2);

/// Dropping a batch without committing it changes nothing and ends its leases.
pub(crate) struct Batch {
    pub service: Service,
    pub partition: Partition,
    pub snapshot: Arc<Snapshot>,
    /// The time on the cases' clock.
    pub now: Instant,
    pub real: RealTime,
    pub letters: Vec<Letter>,
    /// The commit must pass even when the store is full.
    pub frees: bool,
    pub observations: Vec<Observation>,
    pub created: u64,
    /// The cases that are being created along with this batch's, in any partition, sorted.
    pub twins: Arc<[CaseId]>,
    /// A turn has failed half-way, so the batch must not be committed.
    pub is_spoilt: bool,
    began: tokio::time::Instant,
    /// Lock roots that another lease was found to hold.
    contended: Vec<RecordId>,
    records: IndexMap<RecordId, Held, Xxh3DefaultBuilder>,
    leases: Leases,
}

/// A record as the batch has it, and what is to be written for it.
#[derive(Default)]
pub(crate) struct Held {
    pub head: Option<Bytes>,
    pub pages: Pages,
    pub mail: Vec<Bytes>,
    pub more_mail: bool,
    pub strikes: u32,
    pub write: Write,
    index: Vec<Vec<u8>>,
    unindex: Vec<Vec<u8>>,
}

impl Service {
    /// Leases records of one partition, or fails with [`Error::Contended`].
    pub(crate) async fn try_lease(&self, partition: Partition, ids: Vec<RecordId>) -> Result<Batch> {
        self.begin(partition, Target::Records(ids), None).await?.ok_or(Error::Contended)
    }

    /// Leases one record, waiting for other leases to end.
    pub(crate) async fn lease(&self, id: &RecordId) -> Result<Batch> {
        self.patiently(|| self.try_lease(self.partition_of(id), vec![id.clone()])).await
    }

    /// Repeats work that changed nothing because of contention or a lost lease.
    pub(crate) async fn patiently<T, F: Future<Output = Result<T>>>(&self, mut work: impl FnMut() -> F) -> Result<T> {
        let (began, mut failures) = (tokio::time::Instant::now(), 0);
        loop {
            match work().await {
                Err(Error::Contended | Error::Store(casework_store::Error::Fenced)) if began.elapsed() < PATIENCE => {
                    tokio::time::sleep(delay::contention(failures, self.jitter())).await;
                    failures += 1;
                }
                result => return result,
            }
        }
    }

    /// `None` if nothing was leased. `job` is the lane and time to make the records due again if the batch is dropped.
    pub(crate) async fn begin(
        &self,
        partition: Partition,
        target: Target,
        job: Option<(Lane, Instant)>,
    ) -> Result<Option<Batch>> {
        let mut leases = Leases::new(self.clone(), partition);
        let Some(leased) = self.acquire(&mut leases, partition, target, job).await? else { return Ok(None) };
        let snapshot = self.snapshot_since(leased.epoch).await?;
        let mut batch = Batch::new(self.clone(), partition, snapshot, leased.now, leases);
        batch.hold(leased.records);
        Ok(Some(batch))
    }

    async fn acquire(
        &self,
        leases: &mut Leases,
        partition: Partition,
        target: Target,
        job: Option<(Lane, Instant)>,
    ) -> Result<Option<casework_store::Leased>> {
        let request =
            LeaseRequest { partition, token: self.token(), ttl: self.options.lease, target, mail_limit: MAIL_LIMIT };
        let leased = self.store.lease(&request).await?;
        self.time.note(leased.now);
        if leased.contended > 0 {
            self.observe(Measure::Contended(leased.contended.into()));
        }
        if leased.records.is_empty() {
            return Ok(None);
        }
        let jobs = job.map(|(lane, due)| (lane, due, leased.records.iter().map(|record| record.id.clone()).collect()));
        leases.add(request.token, jobs);
        Ok(Some(leased))
    }

    /// Adds pages of a record to those at hand. Returns whether they were all still there.
    pub(crate) async fn fetch_pages(&self, id: &RecordId, mut wanted: Vec<PageId>, pages: &mut Pages) -> Result<bool> {
        wanted.sort_unstable();
        wanted.dedup();
        let reads: Vec<_> = wanted.iter().map(|page| Read::Row(id.clone(), page.row())).collect();
        let found = self.store.read(self.partition_of(id), &reads).await?;
        let all = found.iter().all(Option::is_some);
        pages.extend(wanted.into_iter().zip(found).filter_map(|(page, content)| Some((page, content?))));
        Ok(all)
    }

    /// Reads a small record without a lease.
    pub(crate) async fn peek<T: DeserializeOwned>(&self, id: &RecordId) -> Result<Option<T>> {
        let head = self.store.read(self.partition_of(id), &[Read::Head(id.clone())]).await?.pop().flatten();
        Ok(head.map(|head| paged::decode_head(&head)).transpose()?)
    }
}

impl Batch {
    fn new(service: Service, partition: Partition, snapshot: Arc<Snapshot>, real: RealTime, leases: Leases) -> Self {
        Self {
            service,
            partition,
            now: snapshot.now(real),
            snapshot,
            real,
            letters: Vec::new(),
            frees: false,
            observations: Vec::new(),
            created: 0,
            twins: Arc::default(),
            is_spoilt: false,
            began: tokio::time::Instant::now(),
            contended: Vec::new(),
            records: IndexMap::default(),
            leases,
        }
    }

    fn hold(&mut self, records: Vec<Loaded>) {
        self.records.reserve(records.len());
        for Loaded { id, head, mail, more_mail, strikes } in records {
            self.records.insert(id, Held { head, mail, more_mail, strikes, ..Held::default() });
        }
    }

    /// Leases more records of the partition, or fails with [`Error::Contended`].
    pub async fn extend(&mut self, mut ids: Vec<RecordId>) -> Result<()> {
        ids.retain(|id| !self.records.contains_key(id));
        if !ids.is_empty() {
            let leased = self.service.acquire(&mut self.leases, self.partition, Target::Records(ids), None).await?;
            self.hold(leased.ok_or(Error::Contended)?.records);
        }
        Ok(())
    }

    pub fn has_room(&self) -> bool {
        self.created as usize + self.letters.len() < SENDS && self.began.elapsed() < RUNNING
    }

    /// Keeps the leases alive for this much longer than a turn may take.
    pub fn allow(&self, extra: Duration) {
        self.leases.allow(extra);
    }

    /// Leaves the leases to expire when the batch is dropped, which gives its jobs a strike.
    pub fn abandon(&self) {
        self.leases.forget();
    }

    pub fn only_record(&self) -> Option<&Held> {
        self.records.values().next().filter(|_| self.records.len() == 1)
    }

    pub fn ids(&self) -> Vec<RecordId> {
        self.records.keys().cloned().collect()
    }

    /// A record that is leased, or one that is new and that nobody else can name.
    pub fn record(&mut self, id: &str) -> &mut Held {
        let position = self.records.get_index_of(id);
        let position = position.unwrap_or_else(|| self.records.insert_full(id.into(), Held::default()).0);
        &mut self.records[position]
    }

    pub fn held(&self, id: &str) -> Option<&Held> {
        self.records.get(id)
    }

    /// Fails if a lease has been lost.
    pub async fn confirm(&self) -> Result<()> {
        self.leases.confirm().await
    }

    pub fn head(&self, id: &str) -> Option<&Bytes> {
        self.records.get(id)?.head.as_ref()
    }

    /// A small record.
    pub fn get<T: DeserializeOwned>(&self, id: &str) -> Result<Option<T>> {
        Ok(self.head(id).map(|head| paged::decode_head(head)).transpose()?)
    }

    pub fn put(&mut self, id: &str, record: &impl Serialize) -> Result<&mut Held> {
        let head = paged::encode_head(record)?;
        Ok(self.record(id).save(head, Vec::new()))
    }

    /// Changes a paged record, a default one if there is none, fetching its pages as `change` needs them.
    pub async fn change<R: Record + Default, T>(
        &mut self,
        id: &RecordId,
        change: impl Fn(&mut R) -> Result<T, Halt>,
    ) -> Result<T> {
        loop {
            let held = self.record(id);
            let record = held.head.as_ref().map_or_else(|| Ok(R::default()), |head| R::decode(head, &held.pages));
            match record.and_then(|mut record| Ok((change(&mut record)?, record.encode()?))) {
                Ok((result, (head, rows))) => {
                    held.save(head, rows);
                    return Ok(result);
                }
                Err(Halt::Need(Need::Pages(pages))) => self.fetch(id, pages).await?,
                Err(halt) => return Err(halt.into()),
            }
        }
    }

    /// Fetches every page of a paged record, and returns the record.
    pub async fn load_whole<R: Record>(&mut self, id: &RecordId) -> Result<Option<R>> {
        loop {
            let held = self.record(id);
            let Some(head) = &held.head else { return Ok(None) };
            match R::decode(head, &held.pages).and_then(|mut record| record.need_all().map(|()| record)) {
                Err(Halt::Need(Need::Pages(pages))) => self.fetch(id, pages).await?,
                result => return Ok(Some(result?)),
            }
        }
    }

    async fn fetch(&mut self, id: &RecordId, wanted: Vec<PageId>) -> Result<()> {
        let service = self.service.clone();
        if service.fetch_pages(id, wanted, &mut self.record(id).pages).await? {
            return Ok(());
        }
        // Under a lease a page can only go missing if the lease has been lost.
        self.leases.confirm().await?;
        Err(Error::Corrupt(format!("the stored record {id} is damaged: one of its pages is missing")))
    }
}

impl Held {
    pub fn save(&mut self, head: Bytes, rows: Rows) -> &mut Self {
        for (key, value) in &rows {
            self.pages.extend(PageId::from_row(key).zip(value.clone()));
        }
        if !self.write.rows.is_empty() {
            let replaced: std::collections::BTreeSet<_> = rows.iter().map(|(key, _)| key).collect();
            self.write.rows.retain(|(key, _)| !replaced.contains(key));
        }
        self.write.rows.extend(rows);
        if self.head.as_ref() != Some(&head) {
            self.write.head = Change::Set(head.clone());
            self.head = Some(head);
        }
        self
    }

    /// Deletes the head, the strikes, the mail that was loaded, and the pages at hand.
    pub fn delete(&mut self) -> &mut Self {
        self.head = None;
        self.write.head = Change::Delete;
        self.write.rows.extend(std::mem::take(&mut self.pages).into_keys().map(|page| (page.row(), None)));
        self.acquit().consume_mail()
    }

    /// The record has been run without harm to its worker.
    pub fn acquit(&mut self) -> &mut Self {
        if std::mem::take(&mut self.strikes) > 0 {
            self.write.strikes = Some(0);
        }
        self
    }

    pub fn consume_mail(&mut self) -> &mut Self {
        self.write.consumed += std::mem::take(&mut self.mail).len() as u32;
        self
    }

    pub fn due(&mut self, lane: &Lane, at: Option<Instant>) -> &mut Self {
        let name = lane.name();
        self.write.due.retain(|(lane, _)| *lane != name);
        self.write.due.push((name, at.map(|at| at.millis())));
        self
    }

    /// The store removes and then adds, so an entry that an earlier turn of this batch added must be taken back here.
    pub fn reindex(&mut self, unindex: Vec<Vec<u8>>, index: Vec<Vec<u8>>) -> &mut Self {
        if !self.index.is_empty() {
            let gone: std::collections::BTreeSet<_> = unindex.iter().collect();
            self.index.retain(|entry| !gone.contains(entry));
        }
        self.unindex.extend(unindex);
        self.index.extend(index);
        self
    }
}
