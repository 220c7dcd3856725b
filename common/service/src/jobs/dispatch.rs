//! The scheduler's side of the store: dispatching due jobs, freely or at a pace, and recovering lost ones.

use casework_calendar::Instant;
use casework_engine::Lane;
use casework_store::{Depths, DispatchRequest, LaneDispatch, Next, Partition, RealTime, RecoverRequest, Recovered};
use futures::future::try_join_all;

use super::Job;
use crate::{Error, Pace, Result, Service, Snapshot, address};

/// The most jobs in a message. Past this a batch gains little, and holds its cases' locks longer.
const FLIGHT: u32 = 256;
/// Calls are leased into free slots, of which a worker has some dozens.
const CALL_FLIGHT: u32 = 16;
/// The most jobs that one dispatch takes from a lane, which keeps a script to about a millisecond.
const DISPATCH: u32 = 1024;
/// Timers are sent this many milliseconds early, so that the trip through the broker is not added to their lateness.
/// It covers the longest time for which a busy scheduler gathers them, and that trip.
const AHEAD: u32 = 32;
/// A paced queue lets out this much of its allowance at once, so that a high rate needs few dispatches.
const BURST_MICROS: i64 = 50_000;
/// A paced queue stops when this much of its allowance is waiting for workers, as they would take it all at once.
const BACKLOG_MICROS: i64 = 500_000;

/// What a dispatch gave.
pub struct Dispatch {
    pub jobs: Vec<Job>,
    /// For each lane asked for; empty if the configuration has changed.
    pub next: Vec<Next>,
}

impl Dispatch {
    /// How many milliseconds before it is due a lane's job is dispatched.
    pub fn lead(lane: &Lane, snapshot: &Snapshot) -> u32 {
        if *lane == Lane::Sla && snapshot.manual_time().is_none() { AHEAD } else { 0 }
    }
}

fn lane_dispatch(lane: &Lane, ahead: u32, limit: u32) -> LaneDispatch {
    let flight_size = if matches!(lane, Lane::Action(_)) { CALL_FLIGHT } else { FLIGHT };
    LaneDispatch { lane: lane.name(), ahead, limit, flight_size }
}

impl Service {
    /// Dispatches what is due on some lanes of a partition. The caller must publish the jobs.
    pub async fn dispatch_due(&self, snapshot: &Snapshot, partition: Partition, lanes: &[Lane]) -> Result<Dispatch> {
        let lanes = lanes.iter().map(|lane| lane_dispatch(lane, Dispatch::lead(lane, snapshot), DISPATCH)).collect();
        self.dispatch_at(snapshot, partition, snapshot.manual_time(), lanes, false).await
    }

    /// Hands out a lane's deferred jobs and no others, as nothing is due at the beginning of time.
    pub async fn dispatch_deferred(&self, snapshot: &Snapshot, partition: Partition, lane: &Lane) -> Result<Vec<Job>> {
        Ok(self
            .dispatch_at(snapshot, partition, Some(Instant::MIN), vec![lane_dispatch(lane, 0, DISPATCH)], false)
            .await?
            .jobs)
    }

    async fn dispatch_at(
        &self,
        snapshot: &Snapshot,
        partition: Partition,
        now: Option<Instant>,
        lanes: Vec<LaneDispatch>,
        probe: bool,
    ) -> Result<Dispatch> {
        let now = now.map(|now| now.millis());
        let dispatched = self
            .store
            .dispatch(&DispatchRequest { partition, now, epoch: snapshot.epoch(), token: self.token(), lanes })
            .await?;
        self.time.note(dispatched.now);
        self.snapshot_since(dispatched.epoch).await?;
        let jobs = dispatched.flights.into_iter().map(|flight| Job {
            partition,
            lane: flight.lane,
            flight: flight.token,
            due: Instant::from_millis(flight.due),
            deferrals: flight.deferrals,
            probe: probe && flight.ids.len() == 1,
            records: flight.ids,
        });
        Ok(Dispatch { jobs: jobs.collect(), next: dispatched.next })
    }

    /// Dispatches as many of a pace's due jobs as its rate allows now, oldest first. Also returns when it may have more to
    /// send, and whether jobs that were sent earlier are still out.
    pub async fn dispatch_paced(&self, snapshot: &Snapshot, pace: &Pace) -> Result<(Vec<Job>, Option<Instant>, bool)> {
        let depths = self.depths(snapshot, &pace.lanes).await?;
        let now = snapshot.now(depths.iter().map(|depths| depths.now).max().unwrap_or_default());
        let cells = self.partitions().zip(&depths).flat_map(|(partition, depths)| {
            pace.lanes.iter().zip(&depths.lanes).map(move |(lane, depth)| (partition, lane, depth))
        });
        let mut cells: Vec<_> = cells.collect();
        cells.sort_by_key(|(.., depth)| depth.next_due);
        let is_probe = pace.held_since.is_some();

        // Deferred jobs have been paid for. They are no probes, so behind an open breaker a worker puts them back.
        let mut jobs = Vec::new();
        for (partition, lane, _) in cells.iter().filter(|(.., depth)| depth.sent > 0) {
            jobs.extend(self.dispatch_deferred(snapshot, *partition, lane).await?);
        }
        let sent: u64 = cells.iter().map(|(.., depth)| depth.sent).sum();
        let Some(first_due) = cells.iter().find_map(|(.., depth)| depth.next_due).map(Instant::from_millis) else {
            return Ok((jobs, None, sent > 0));
        };
        let opens = self.pace_opens(pace).await?.max(first_due);
        let interval = interval_micros(pace);
        let room = (BACKLOG_MICROS / interval).max(1) - sent as i64;
        if opens > now || room <= 0 {
            return Ok((jobs, (room > 0).then_some(opens), sent > 0));
        }

        // The record is when the last job went, in microseconds, so a new rate applies at once. Its lease makes
        // schedulers take turns. None waits for it, as a dead one's would hold up every other lane.
        let id = address::own("pace", &pace.name);
        let mut record = match self.try_lease(self.partition_of(&id), vec![id.clone()]).await {
            Err(Error::Contended) => return Ok((jobs, None, true)),
            record => record?,
        };
        let burst = (BURST_MICROS / interval).max(1);
        let now_micros = now.millis() * 1000;
        let from = record.get::<i64>(&id)?.unwrap_or(i64::MIN).max(now_micros - burst * interval) + interval;
        let allowed = if from > now_micros { 0 } else { ((now_micros - from) / interval + 1).min(room) };
        let mut left = allowed;
        for (partition, lane, depth) in cells.iter().filter(|(.., depth)| depth.due > 0) {
            if left > 0 {
                let limit = left.min(depth.due as i64).min(DISPATCH.into());
                let lanes = vec![lane_dispatch(lane, 0, limit as u32)];
                jobs.extend(
                    self.dispatch_at(snapshot, *partition, snapshot.manual_time(), lanes, is_probe).await?.jobs,
                );
                left -= limit;
            }
        }
        let next = from + (allowed - left) * interval;
        record.put(&id, &(next - interval))?;
        record.frees = true;
        if let Err(error) = record.commit().await {
            tracing::warn!(%error, pace = %pace.name, "jobs were dispatched but not counted against the rate");
        }
        Ok((jobs, Some(from_micros(next + (burst - 1) * interval / 2).max(now)), true))
    }

    /// When a pace next lets a job out.
    pub(crate) async fn pace_opens(&self, pace: &Pace) -> Result<Instant> {
        let last = self.peek::<i64>(&address::own("pace", &pace.name)).await?;
        let next = last.map_or(Instant::MIN, |last| from_micros(last + interval_micros(pace)));
        Ok(pace.held_since.map_or(next, |since| next.max(since.plus_millis(pace.interval.as_millis() as i64))))
    }

    /// The depths of some lanes, in each partition.
    pub async fn depths(&self, snapshot: &Snapshot, lanes: &[Lane]) -> Result<Vec<Depths>> {
        let (lanes, now): (Vec<_>, _) =
            (lanes.iter().map(Lane::name).collect(), snapshot.manual_time().map(|now| now.millis()));
        let depths = try_join_all(self.partitions().map(|partition| self.store.depths(partition, &lanes, now))).await?;
        depths.iter().for_each(|depths| self.time.note(depths.now));
        Ok(depths)
    }

    /// Makes due again the jobs of a partition's expired leases, and of each lane's flights that were sent before a time.
    pub async fn recover(&self, partition: Partition, lanes: &[(Lane, Option<RealTime>)]) -> Result<Recovered> {
        let request =
            RecoverRequest { partition, lanes: lanes.iter().map(|(lane, lost)| (lane.name(), *lost)).collect() };
        let mut total = Recovered { more: true, ..Recovered::default() };
        while total.more {
            let Recovered { expired, resent, more } = self.store.recover(&request).await?;
            total = Recovered { expired: total.expired + expired, resent: total.resent + resent, more };
        }
        Ok(total)
    }

    /// Takes back all of a queue's jobs that are with the broker. Their messages then find nothing to do.
    pub(crate) async fn recall(&self, queue: &str) -> Result<()> {
        let (snapshot, now) = (self.snapshot(), self.health().await?.now);
        let lost = |lane: &Lane| (snapshot.catalog.queue_of(lane) == Some(queue)).then_some(now);
        let lanes: Vec<_> = snapshot.lanes().into_iter().map(|lane| (lane.clone(), lost(&lane))).collect();
        try_join_all(self.partitions().map(|partition| self.recover(partition, &lanes))).await.map(drop)
    }
}

fn interval_micros(pace: &Pace) -> i64 {
    pace.interval.as_micros().clamp(1, 1 << 60) as i64
}

fn from_micros(micros: i64) -> Instant {
    Instant::from_millis(micros.saturating_add(999).div_euclid(1000))
}
