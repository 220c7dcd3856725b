//! Timers: how many, how late, and at what cost while they wait.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use casework_service::calendar;
use serde_json::{Value, json};

use super::figures::{Figures, figures, quantile};
use super::rig::{Rig, each, time_at, timed};

const BATCH: usize = 1000;
/// The slowest creation that the lead before the due time allows for, as in BullMQ's benchmark.
const CASES_PER_SECOND: usize = 15_000;
const SPREAD_MILLIS: usize = 10_000;
const DAY_MILLIS: i64 = 86_400_000;

fn timer(due: calendar::Instant) -> Value {
    json!({"type": "Timer", "data": {"due": due}})
}

async fn after_creating(rig: &Rig<'_>, count: usize) -> Result<calendar::Instant> {
    Ok(rig.now().await?.plus_millis((2000 + count * 1000 / CASES_PER_SECOND) as i64))
}

async fn create_waiting(rig: &Rig<'_>, count: usize) -> Result<()> {
    let due = rig.now().await?.plus_millis(DAY_MILLIS);
    rig.create(count, BATCH, |_| timer(due)).await
}

pub async fn at_once(rig: &Rig<'_>, count: usize) -> Result<Figures> {
    let due = after_creating(rig, count).await?;
    let creating = timed(rig.create(count, BATCH, |_| timer(due))).await?;
    let began = rig.sleep_until(due.plus_millis(-50)).await? + Duration::from_millis(50);
    let usage = rig.usage();
    rig.finish("Timer", count).await?;
    let seconds = began.elapsed().as_secs_f64();
    let rates = figures([
        ("creates_per_s", count as f64 / creating),
        ("completed_per_s", count as f64 / seconds),
        ("seconds", seconds),
    ]);
    Ok([rates, usage.cpu("us_per_job", 1e6 / count as f64), usage.peaks()].concat())
}

pub async fn lateness(rig: &Rig<'_>, count: usize) -> Result<Figures> {
    let (start, began) = (rig.now().await?, Instant::now());
    let create = |number: usize| async move {
        let offset = Duration::from_millis(SPREAD_MILLIS as u64).mul_f64(number as f64 / count as f64);
        tokio::time::sleep_until((began + offset).into()).await;
        rig.post("/v1/cases", &timer(start.plus_millis(began.elapsed().as_millis() as i64 + 2000))).await
    };
    each(count, 256, create).await?;
    let offered = count as f64 / began.elapsed().as_secs_f64();
    tokio::time::sleep(Duration::from_secs(2)).await;
    Ok([figures([("offered_per_s", offered)]), how_late(rig, count).await?].concat())
}

pub async fn steady(rig: &Rig<'_>, count: usize, waiting: usize) -> Result<Figures> {
    create_waiting(rig, waiting).await?;
    let first = after_creating(rig, count).await?;
    rig.create(count, BATCH, |number| timer(first.plus_millis((number * SPREAD_MILLIS / count) as i64))).await?;
    rig.sleep_until(first).await?;
    tokio::time::sleep(Duration::from_millis(SPREAD_MILLIS as u64)).await;
    let offered =
        figures([("offered_per_s", (count * 1000) as f64 / SPREAD_MILLIS as f64), ("waiting", waiting as f64)]);
    Ok([offered, how_late(rig, count).await?].concat())
}

/// From a timer's due time to the time of the turn that ended it. Times are whole milliseconds, so each is rounded up.
async fn how_late(rig: &Rig<'_>, count: usize) -> Result<Figures> {
    rig.finish("Timer", count).await?;
    let (mut late, mut cursor) = (Vec::with_capacity(count), Some(String::new()));
    while let Some(after) = cursor {
        let page: Value = rig.client.get(&format!("/v1/cases?type=Timer&open=false&limit=5000{after}")).await?;
        for case in page["items"].as_array().into_iter().flatten() {
            let millis = time_at(&case["resolved_at"])?.millis() - time_at(&case["data"]["due"])?.millis();
            ensure!(millis >= 0, "{} fired {} ms early", case["id"], -millis);
            late.push((millis + 1) as f64);
        }
        cursor = page["next"].as_str().map(|next| format!("&cursor={next}"));
    }
    Ok(figures(
        [("p50_ms", 0.5), ("p99_ms", 0.99), ("max_ms", 1.0)].map(|(name, share)| (name, quantile(late.clone(), share))),
    ))
}

pub async fn memory(rig: &Rig<'_>, count: usize) -> Result<Figures> {
    let before = rig.used_bytes().await?;
    create_waiting(rig, count).await?;
    tokio::time::sleep(Duration::from_secs(3)).await;
    Ok(figures([("bytes_per_case", (rig.used_bytes().await? - before) / count as f64)]))
}

pub async fn idle(rig: &Rig<'_>, seconds: usize) -> Result<Figures> {
    create_waiting(rig, BATCH).await?;
    let usage = rig.usage();
    tokio::time::sleep(Duration::from_secs(seconds as u64)).await;
    Ok(usage.cpu("percent_of_a_core", 100.0 / seconds as f64))
}
