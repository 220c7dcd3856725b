//! How soon `dev` works again after a crash, with many cases in its folder, and in how much memory.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::claims::{APP, Claim, create_open};
use super::figures::{Figures, figures, quantile};
use super::fleet::Fleet;
use super::rig::{Rig, timed};

/// How many claims get a task performed after the start.
const WORKED: usize = 1000;

pub async fn fill(rig: &Rig<'_>, count: usize) -> Result<Figures> {
    let seconds = timed(async { create_open(rig, count).await.map(drop) }).await?;
    let peaks = rig.usage().peaks().into_iter().map(|(name, peak)| (format!("filling_{name}"), peak));
    Ok(figures([("filling_s", seconds)]).into_iter().chain(peaks).collect())
}

pub async fn measure(fleet: &mut Fleet<'_>, count: usize) -> Result<Figures> {
    fleet.kill().await?;
    let began = Instant::now();
    fleet.start(false).await?;
    let start = began.elapsed().as_secs_f64();

    let (rig, mut millis) = (Rig::new(fleet, APP).await?, Vec::new());
    let total = rig.client.get::<Value>("/v1/cases?type=Claim").await?["total"].clone();
    ensure!(total == count, "expected {count} claims after the start, found {total}");
    for number in (0..count).step_by(count.div_ceil(WORKED)) {
        let id = format!("CLAIM-{}", number + 1);
        let work = async { Claim::read(&rig, &id).await?.perform(&rig, "submit", number).await.map(drop) };
        millis.push(1000.0 * timed(work).await?);
    }
    let named = [("start_s", start), ("read_and_perform_ms", quantile(millis, 0.5))];
    Ok([figures(named), rig.usage().peaks()].concat())
}
