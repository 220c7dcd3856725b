//! The manual clock, which stops at each due time on its way and lets the fleet do all that it can there.

use std::time::Duration;

use casework_calendar::{Instant, Zone};
use casework_engine::{Lane, Refusal};
use casework_store::Depths;

use crate::calls;
use crate::config::{Configuration, Snapshot};
use crate::error::{Error, Result, invalid};
use crate::jobs::{depths, pace_opens};

/// How long the fleet may finish no job, while jobs are out, before a move gives up. Calls time out well before.
const STALL: Duration = Duration::from_secs(300);

#[derive(Clone, Debug)]
pub enum ClockMove {
    Advance(String),
    To(String),
}

/// Gives the namespace a manual clock, or moves the one that it has up to this time.
pub async fn start_manual_clock(config: &Configuration, time: Instant) -> Result<()> {
    config
        .change(|config, _| {
            if config.clock.is_none() && !config.deployed_at.is_empty() {
                return Err(invalid("this namespace runs on the real clock: use a new one for a manual clock"));
            }
            config.clock = config.clock.max(Some(time));
            Ok(())
        })
        .await
}

/// Ends a manual clock, as after downtime until now. It must not be ahead, as the clock never goes back.
pub async fn use_real_clock(config: &Configuration) -> Result<()> {
    let now = Instant::from_millis(config.storage.real_now().await?.millis());
    config
        .change(|config, _| match config.clock.take() {
            Some(time) if time > now => {
                Err(invalid(format!("expected a manual clock before {now}, found it at {time}")))
            }
            _ => Ok(()),
        })
        .await
}

/// With `jump` the clock stops only at the end, as after downtime.
pub async fn move_clock(config: &Configuration, to: &ClockMove, jump: bool) -> Result<Instant> {
    let snapshot = config.refresh().await?;
    let real =
        || Refusal::Conflict.because("the clock is the real one: start `casework dev --clock TIME` for a manual one");
    let now = snapshot.manual_time().ok_or_else(real)?;
    let zone = snapshot.latest().map_or_else(Zone::utc, |(_, app)| app.time_zone.clone());
    let target = match to {
        ClockMove::Advance(duration) => duration.parse().and_then(|duration| zone.add(now, &duration)),
        ClockMove::To(time) => zone.parse_time(time),
    };
    let target = target.map_err(invalid)?;
    if target < now {
        return Err(invalid(format!("expected a time from {now} on, as the clock never goes back, found {target}")));
    }
    loop {
        let (now, next) = wait_until_idle(config).await?;
        if now >= target {
            return Ok(now);
        }
        let stop = next.filter(|next| !jump && *next < target).unwrap_or(target);
        start_manual_clock(config, stop).await?;
    }
}

/// Waits until nothing is left that can run now. Returns the time, and when something next can.
pub async fn wait_until_idle(config: &Configuration) -> Result<(Instant, Option<Instant>)> {
    let (mut seen, mut idle_before) = (Vec::new(), false);
    let (mut done, mut last_done, mut polls) = (0, tokio::time::Instant::now(), 0);
    loop {
        let snapshot = config.refresh().await?;
        let depths = depths(config, &snapshot, &snapshot.lanes()).await?;
        let now = snapshot.now(depths.iter().map(|depths| depths.now).max().unwrap_or_default());
        let next = next_runnable(config, &snapshot, &depths).await?;
        let of_jobs = depths.iter().flat_map(|depths| depths.lanes.iter().take(Lane::BUILT_IN.len()));
        let is_out = of_jobs.into_iter().any(|depth| depth.sent + depth.leased > 0);
        let is_idle = !is_out && next.is_none_or(|next| next > now);

        // Partitions are read one by one, so work could slip between them. It cannot without a commit.
        let commits: Vec<_> = depths.iter().map(|depths| depths.commits).collect();
        if is_idle && idle_before && commits == seen {
            return Ok((now, next));
        }
        let done_now: u64 = depths.iter().flat_map(|depths| &depths.lanes).map(|depth| depth.done).sum();
        if done_now != done {
            (done, last_done) = (done_now, tokio::time::Instant::now());
        } else if last_done.elapsed() > STALL {
            return Err(Error::Unavailable(
                "jobs are due but none is being run: is every role up, for every queue?".into(),
            ));
        }
        (seen, idle_before) = (commits, is_idle);
        if !is_idle {
            polls += 1;
            tokio::time::sleep(Duration::from_millis((1 + polls / 16).min(20))).await;
        }
    }
}

/// `depths` are those of all the snapshot's lanes.
async fn next_runnable(config: &Configuration, snapshot: &Snapshot, depths: &[Depths]) -> Result<Option<Instant>> {
    let (storage, mut next) = (&config.storage, Vec::new());
    for (position, lane) in snapshot.lanes().iter().enumerate() {
        let of_lane = || storage.partitions().zip(depths.iter().map(|depths| depths.lanes[position]));
        let first_due =
            |but| of_lane().filter(|(at, _)| Some(*at) != but).filter_map(|(_, depth)| depth.next_due).min();
        if let Some(action) = snapshot.action(lane) {
            // A scheduler has yet to bring those that are not in the partition of their queue.
            next.extend(first_due(Some(storage.partition_of_queue(&action.queue))).map(Instant::from_millis));
            for (partition, _) in of_lane().filter(|(_, depth)| depth.leased > 0) {
                next.extend(calls::is_in_hand(storage, partition, action).await?.then_some(Instant::MIN));
            }
            if of_lane().any(|(_, depth)| depth.next_due.is_some() || depth.leased > 0) {
                next.extend(calls::next_attempt(storage, snapshot, action).await?);
            }
        } else if let Some(due) =
            first_due(None).map(Instant::from_millis).filter(|_| !snapshot.catalog.is_paused(lane))
        {
            next.push(match snapshot.pace(lane) {
                Some(pace) => pace_opens(storage, &pace).await?.max(due),
                None => due,
            });
        }
    }
    Ok(next.into_iter().min())
}
