//! Dispatching a queue's jobs no faster than its rate, across the fleet.

use casework_calendar::Instant;
use casework_engine::{Address, Kind};
use minicbor::{Decode, Encode};

use super::dispatch::{DISPATCH, depths, dispatch_at, dispatch_deferred, lane_dispatch};
use super::message::FlightMessage;
use crate::config::{Configuration, Pace, Snapshot};
use crate::error::{Error, Result, unless_damaged};
use crate::storage::{Batch, Changes, Due, Storage};

/// A paced queue lets out this much of its allowance at once, so that a high rate needs few dispatches.
const BURST_MICROS: i64 = 50_000;
/// A paced queue stops when this much of its allowance is waiting for workers, as they would take it all at once.
const BACKLOG_MICROS: i64 = 500_000;

/// A pace's record. It says when the last job went rather than when the next may, so that a new rate applies at once.
#[derive(Encode, Decode)]
struct LastJob {
    #[n(0)]
    micros: i64,
}

pub(super) fn address(pace: &str) -> Address {
    Address::named(Kind("pace"), pace)
}

/// Dispatches as many of a pace's due jobs as its rate allows now, oldest first. Also returns when it may have more to
/// send, and whether jobs that were sent earlier are still out.
pub async fn dispatch_paced(
    config: &Configuration,
    snapshot: &Snapshot,
    pace: &Pace,
) -> Result<(Vec<FlightMessage>, Option<Instant>, bool)> {
    let depths = depths(config, snapshot, &pace.lanes).await?;
    let now = snapshot.now(depths.iter().map(|depths| depths.now).max().unwrap_or_default());
    let cells = config.storage.partitions().zip(&depths).flat_map(|(partition, depths)| {
        pace.lanes.iter().zip(&depths.lanes).map(move |(lane, depth)| (partition, lane, depth))
    });
    let mut cells: Vec<_> = cells.collect();
    cells.sort_by_key(|(.., depth)| depth.next_due);
    let is_probe = pace.held_since.is_some();

    // Deferred jobs were counted against the rate when they were first sent, so they go at once. They are not marked
    // as probes, so a worker puts them back if the breaker is open.
    let mut messages = Vec::new();
    for (partition, lane, _) in cells.iter().filter(|(.., depth)| depth.sent > 0) {
        messages.extend(dispatch_deferred(config, snapshot, *partition, lane).await?);
    }
    let sent: u64 = cells.iter().map(|(.., depth)| depth.sent).sum();
    let Some(first_due) = cells.iter().find_map(|(.., depth)| depth.next_due).map(Instant::from_millis) else {
        return Ok((messages, None, sent > 0));
    };
    let opens = pace_opens(&config.storage, pace).await?.max(first_due);
    let interval = interval_micros(pace);
    let room = (BACKLOG_MICROS / interval).max(1) - sent as i64;
    if opens > now || room <= 0 {
        return Ok((messages, (room > 0).then_some(opens), sent > 0));
    }

    // Leasing the pace's record makes schedulers take turns. None waits for that lease: if its scheduler had died,
    // the wait would delay every other lane.
    let batch = match Batch::try_lease(&config.storage, &[address(&pace.name)]).await {
        Err(Error::Contended) => return Ok((messages, None, true)),
        batch => batch?,
    };
    let record = batch.record(&address(&pace.name));
    let last = unless_damaged(record.value())?.map_or(i64::MIN, |LastJob { micros }| micros);
    let burst = (BURST_MICROS / interval).max(1);
    let now_micros = now.millis() * 1000;
    let from = last.max(now_micros - burst * interval) + interval;
    let allowed = if from > now_micros { 0 } else { ((now_micros - from) / interval + 1).min(room) };
    let mut left = allowed;
    for (partition, lane, depth) in cells.iter().filter(|(.., depth)| depth.due > 0) {
        if left > 0 {
            let limit = left.min(depth.due as i64).min(DISPATCH.into());
            let lanes = vec![lane_dispatch(lane, 0, limit as u32)];
            messages.extend(
                dispatch_at(config, snapshot, *partition, snapshot.manual_time(), lanes, is_probe).await?.messages,
            );
            left -= limit;
        }
    }
    let next = from + (allowed - left) * interval;
    let counted = Changes::from(record.put(&LastJob { micros: next - interval }, Due::UNCHANGED));
    if let Err(error) = batch.commit_with(counted.even_if_full()).await {
        tracing::warn!(%error, pace = %pace.name, "jobs were dispatched but not counted against the rate");
    }
    Ok((messages, Some(from_micros(next + (burst - 1) * interval / 2).max(now)), true))
}

/// When a pace next lets a job out.
pub(crate) async fn pace_opens(storage: &Storage, pace: &Pace) -> Result<Instant> {
    let last = unless_damaged(storage.peek(&address(&pace.name)).await)?;
    let next = last.map_or(Instant::MIN, |LastJob { micros }| from_micros(micros + interval_micros(pace)));
    Ok(pace.held_since.map_or(next, |since| next.max(since.plus_millis(pace.interval.as_millis() as i64))))
}

fn interval_micros(pace: &Pace) -> i64 {
    pace.interval.as_micros().clamp(1, 1 << 60) as i64
}

fn from_micros(micros: i64) -> Instant {
    Instant::from_millis(micros.saturating_add(999).div_euclid(1000))
}
