//! Running a flight: leasing its jobs, giving each to its handler, and applying what comes of that.

use std::sync::Arc;
use std::time::Duration;

use casework_calendar::Instant;
use casework_engine::{Address, Halt, Lane, shorten};
use casework_model::DEPENDENCY_QUEUE;
use casework_store::Target;
use futures::future::join_all;
use parking_lot::Mutex;
use tracing::Instrument;

use super::message::FlightMessage;
use crate::cases::CaseWriter;
use crate::config::Configuration;
use crate::delay;
use crate::error::{Error, Result};
use crate::handlers::{self, Job};
use crate::measure::Measure;
use crate::room::{Room, Work};
use crate::storage::set_aside::{Note, is_set_aside};
use crate::storage::{Batch, Changes, Due};

/// When a job is run again whose lock root another lease had, and one that needs something that is unavailable.
const CONTENDED_MILLIS: f64 = 40.0;
const UNAVAILABLE_MILLIS: f64 = 2000.0;
/// Chores that run apart from their flight do so this many at once, as they mostly wait for the archive.
const CHORES_TOGETHER: usize = 16;
/// A record whose lease has expired this often is taken to be what kills its workers.
pub(super) const STRIKES: u32 = 3;
pub(super) const KILLS_WORKERS: &str = "3 workers in a row died or stalled while running it";
/// The least time between two records' last tries in one process.
const BETWEEN_LAST_TRIES: Duration = Duration::from_millis(500);

/// A worker's side of the service. Clones share it.
#[derive(Clone)]
pub struct Runner {
    cases: CaseWriter,
    /// When this process last gave a record its last try.
    last_try: Arc<Mutex<Option<tokio::time::Instant>>>,
    began: tokio::time::Instant,
}

/// The leased jobs of a flight.
pub(super) struct Running {
    pub batch: Batch,
    pub lane: Lane,
    pub config: Configuration,
    due: Instant,
    /// The first of the jobs that are left to a newer release, and how many there are.
    newer: Option<(Error, u64)>,
}

impl Runner {
    pub(crate) fn new(cases: CaseWriter) -> Self {
        Self { cases, last_try: Arc::default(), began: tokio::time::Instant::now() }
    }

    /// Whether an earlier process may have died while it ran these jobs, though they have no strike to show for it.
    pub(super) fn may_have_begun(&self, Running { batch, config, due, .. }: &Running) -> bool {
        let waited = Duration::from_millis((batch.now().millis() - due.millis()).max(0) as u64);
        let is_on_real_time = config.snapshot().manual_time().is_none();
        batch.storage.store().forgets_leases() && is_on_real_time && waited > self.began.elapsed()
    }

    /// Runs each of a flight's jobs, and commits them together. After an error they are due again.
    pub async fn run(&self, message: &FlightMessage) -> Result<()> {
        self.room().share(Work::Flight, self.run_jobs(message)).await
    }

    pub(super) fn room(&self) -> &Room {
        self.cases.reader.storage.room()
    }

    async fn run_jobs(&self, message: &FlightMessage) -> Result<()> {
        let Some(mut running) = self.lease(message, u32::MAX).await? else { return Ok(()) };
        let (addresses, mut apart) = (running.batch.addresses(), Vec::new());
        for (position, address) in addresses.iter().enumerate() {
            if !running.admit(address) {
                continue;
            }
            let job = self.job(&running, address);
            if handlers::of(address.kind()).is_some_and(|handler| handler.runs_apart(&job)) {
                apart.push(address.clone());
            } else if position == 0 || running.batch.has_room() {
                let outcome = handle(job).instrument(tracing::debug_span!("turn", case = %address)).await;
                running.conclude(address, outcome)?;
            } else {
                running.put_off(address, message.due);
            }
        }
        let lane = running.lane.clone();
        while let Some(rest) = running.commit_keeping(apart.clone()).await? {
            running = rest;
            let now =
                apart.split_off(apart.len().saturating_sub(if lane == Lane::Chores { CHORES_TOGETHER } else { 1 }));
            let jobs: Vec<_> = now.iter().map(|address| handle(self.job(&running, address))).collect();
            for (address, outcome) in now.iter().zip(join_all(jobs).await) {
                running.conclude(address, outcome)?;
            }
        }
        self.cases.reader.storage.observe(Measure::Jobs(&lane, addresses.len() as u64));
        Ok(())
    }

    fn job<'a>(&'a self, Running { batch, lane, .. }: &'a Running, address: &Address) -> Job<'a> {
        Job { record: batch.record(address), lane, batch, cases: &self.cases }
    }

    /// Leases up to `take` of a flight's jobs. `None` if there is nothing to run: the message was a repeat, all its
    /// records were contended, or its lane has been paused or held since it was sent.
    pub(super) async fn lease(&self, message: &FlightMessage, take: u32) -> Result<Option<Running>> {
        let FlightMessage { partition, flight, due, .. } = *message;
        let (storage, config) = (&self.cases.reader.storage, &self.cases.reader.config);
        let Some(lane) = Lane::named(&message.lane).filter(|_| partition.0 < storage.store().partitions()) else {
            tracing::warn!(lane = ?message.lane, partition = partition.0, "a message names no lane or partition of this namespace");
            return Ok(None);
        };
        let backoff = delay::contention(message.deferrals, storage.jitter());
        let target = Target::Flight { lane: message.lane.clone(), flight, take, backoff };
        let Some(batch) = Batch::begin(storage, partition, target, Some((lane.clone(), due))).await? else {
            return Ok(None);
        };
        let mut running =
            Running { batch: config.prepare(batch).await?, lane, config: config.clone(), due, newer: None };
        let (snapshot, lane) = (config.snapshot(), &running.lane);
        let is_held = snapshot.catalog.is_paused(lane) || (!message.probe && snapshot.breaker(lane).is_some());
        let Some(again) = (if is_held { Some(due) } else { self.space_out_last_tries(&running).await }) else {
            return Ok(Some(running));
        };
        running.batch.addresses().iter().for_each(|address| running.put_off(address, again));
        running.batch.commit().await.map(|()| None)
    }

    /// When a worker dies, every record that it had leased gets a strike, and they all fall due again together. If they
    /// had their last tries together, the one that kills workers would get the others set aside with it. So a process
    /// gives one last try at a time, and waits a moment first, in which it puts the others off.
    ///
    /// Returns when to come again, if this flight is one of those others.
    async fn space_out_last_tries(&self, running: &Running) -> Option<Instant> {
        let [address] = &running.batch.addresses()[..] else { return None };
        if running.batch.record(address).strikes != STRIKES - 1 {
            return None;
        }
        let is_free = {
            let mut last = self.last_try.lock();
            last.take_if(|last| last.elapsed() >= BETWEEN_LAST_TRIES);
            last.is_none().then(|| *last = Some(tokio::time::Instant::now())).is_some()
        };
        if !is_free {
            return Some(running.later(2.0 * BETWEEN_LAST_TRIES.as_millis() as f64));
        }
        tokio::time::sleep(BETWEEN_LAST_TRIES / 5).await;
        None
    }
}

async fn handle(job: Job<'_>) -> Result<Changes> {
    match handlers::of(job.record.address.kind()) {
        Some(handler) => handler.run(job).await,
        None => Err(Error::in_record(&job.record.address, Halt::Newer)),
    }
}

impl Running {
    /// Whether a job is to be run. One that has killed too many workers is set aside instead.
    fn admit(&mut self, address: &Address) -> bool {
        let record = self.batch.record(address);
        if record.strikes >= STRIKES && !is_set_aside(&record) {
            self.set_aside(address, KILLS_WORKERS);
        }
        record.strikes < STRIKES
    }

    /// Applies what came of one job. What went wrong with its record alone is kept from the others.
    pub fn conclude(&mut self, address: &Address, outcome: Result<Changes>) -> Result<()> {
        use casework_store::Error::{Fenced, Full, Unreachable};
        match outcome {
            Ok(mut changes) => match changes.record(address) {
                Some(record) => {
                    if record.strikes > 0 {
                        changes.add(record.clone().keep(Due::UNCHANGED).with_strikes(0));
                    }
                    self.batch.apply(changes);
                }
                None => {
                    self.set_aside(address, "its handler did not say when it is next due, which is a bug in casework")
                }
            },
            Err(error @ Error::Store(Fenced | Full | Unreachable(_))) => return Err(error),
            Err(error @ Error::Store(_)) => {
                self.batch.abandon();
                return Err(error);
            }
            Err(Error::Contended) => self.put_off(address, self.later(CONTENDED_MILLIS)),
            Err(error @ Error::Newer(_)) => {
                self.newer.get_or_insert((error, 0)).1 += 1;
                self.put_off(address, self.later(UNAVAILABLE_MILLIS));
            }
            // A manual clock does not move by itself, so the worker rests after the error instead.
            Err(error @ Error::Unavailable(_)) if self.config.snapshot().manual_time().is_some() => return Err(error),
            Err(error @ Error::Unavailable(_)) => {
                tracing::warn!(record = %address, %error, "a job is put off");
                self.put_off(address, self.later(UNAVAILABLE_MILLIS));
            }
            Err(error) => self.set_aside(address, &error.to_string()),
        }
        Ok(())
    }

    /// Commits, and goes on with the jobs that are kept, if there are any.
    pub async fn commit_keeping(mut self, kept: Vec<Address>) -> Result<Option<Self>> {
        if let Some((error, jobs)) = self.newer.take() {
            tracing::warn!(jobs, first = %error, "jobs are put off for a newer release to run");
            self.batch.storage.observe(Measure::LeftToNewer(jobs));
        }
        Ok(self.batch.commit_keeping(self.lane.clone(), kept).await?.map(|batch| Self { batch, ..self }))
    }

    /// When a job is due that backs off for about this long. A manual clock cannot express real time, so it stays due.
    fn later(&self, millis: f64) -> Instant {
        let later = || self.batch.now().plus_millis((millis * (0.5 + self.batch.storage.jitter())) as i64);
        if self.config.snapshot().manual_time().is_some() { self.due } else { later() }
    }

    fn put_off(&mut self, address: &Address, until: Instant) {
        self.batch.apply(self.batch.record(address).keep(Due::on(&self.lane, until)));
    }

    fn set_aside(&mut self, address: &Address, error: &str) {
        tracing::error!(record = %address, error, "a record is set aside as a broken item");
        self.batch.storage.observe(Measure::SetAside);
        let queue = self.config.snapshot().catalog.queue_of(&self.lane).unwrap_or(DEPENDENCY_QUEUE).into();
        let note = Note { lane: self.lane.clone(), queue, error: shorten(error.into(), 300), at: self.batch.now() };
        self.batch.apply(note.set_aside(self.batch.record(address)));
    }
}
