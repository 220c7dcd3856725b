//! Cases as they come in real work: one request at a time, with data, SLAs, tasks, calls and children.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde::Deserialize;

use super::claim_data::ClaimData;
use super::database::catch_up;
use super::figures::{Figures, figures, quantile};
use super::rig::{Rig, STALL, each, timed};
use super::usage::Usage;

pub const APP: &str = include_str!("claims.yaml");
const CLIENTS: usize = 200;
const BATCH: usize = 200;
/// Between looks at a claim that is not ready for its next task.
const POLL: Duration = Duration::from_millis(20);

/// As much of a case as a client needs.
#[derive(Deserialize)]
pub struct Claim {
    pub id: String,
    assignments: Vec<Assignment>,
}

#[derive(Deserialize)]
struct Assignment {
    id: String,
    kind: String,
}

impl Claim {
    pub async fn create(rig: &Rig<'_>, number: usize) -> Result<Self> {
        Self::after(rig, "/v1/cases", request(number)).await
    }

    pub async fn read(rig: &Rig<'_>, id: &str) -> Result<Self> {
        rig.client.get(&format!("/v1/cases/{id}")).await
    }

    /// Performs an action of its task, which adds a note to the data.
    pub async fn perform(&self, rig: &Rig<'_>, action: &str, number: usize) -> Result<Self> {
        let task = self.task().with_context(|| format!("expected {} to have a task", self.id))?;
        let note = ClaimData::of(number).prose(6);
        let body = format!(r#"{{"assignment":"{task}","action":"{action}","data":{{"notes":{{"{task}":"{note}"}}}}}}"#);
        Self::after(rig, &format!("/v1/cases/{}/perform", self.id), body).await
    }

    fn task(&self) -> Option<&str> {
        self.assignments.iter().find(|assignment| assignment.kind == "task").map(|task| task.id.as_str())
    }

    async fn after(rig: &Rig<'_>, path: &str, body: String) -> Result<Self> {
        let reply = rig.client.send(rig.client.request(Method::POST, path).body(body)).await?;
        Ok(serde_json::from_slice(&reply.bytes().await?)?)
    }

    async fn perform_tasks(mut self, rig: &Rig<'_>, count: usize, number: usize) -> Result<Self> {
        for task in 0..count {
            self = self.perform(rig, "submit", number + task).await?;
        }
        Ok(self)
    }
}

fn request(number: usize) -> String {
    format!(r#"{{"type":"Claim","data":{}}}"#, ClaimData::of(number).json())
}

/// Creates claims that wait at their first task, and returns the mean length of their data.
pub async fn create_open(rig: &Rig<'_>, count: usize) -> Result<f64> {
    let send = async |batch: usize| {
        let cases = Vec::from_iter((batch * BATCH..count.min((batch + 1) * BATCH)).map(request)).join(",");
        let request = rig.client.request(Method::POST, "/v1/cases/batch").body(format!(r#"{{"cases":[{cases}]}}"#));
        anyhow::Ok(rig.client.send(request).await?.bytes().await?)
    };
    each(count.div_ceil(BATCH), 4, &send).await?;
    let sample = count.min(10_000);
    Ok((0..sample).map(|number| ClaimData::of(number).json().len()).sum::<usize>() as f64 / sample as f64)
}

pub async fn measure(rig: &Rig<'_>, count: usize, is_copying: bool) -> Result<Figures> {
    let before = rig.used_bytes().await?;
    let data_bytes = create_open(rig, count).await?;
    if is_copying {
        catch_up(rig).await?;
    }
    // Redis frees a connection's buffers once it has been idle for two seconds.
    tokio::time::sleep(Duration::from_secs(3)).await;
    let beyond_data = (rig.used_bytes().await? - before) / count as f64 - data_bytes;

    let usage = Usage::start([rig.processes(), vec![("clients".into(), std::process::id())]].concat());
    let (next, reads) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let seconds = timed(async {
        each(CLIENTS, CLIENTS, |_| client(rig, count, &next, &reads)).await?;
        rig.finish("Claim", count).await?;
        if is_copying { catch_up(rig).await } else { Ok(()) }
    })
    .await?;
    let cpu = usage.cpu("us_per_claim", 1e6 / count as f64);
    rig.finish("Estimate", 2 * count).await?;

    let mut alone = Vec::new();
    for number in 0..101 {
        alone.push(
            timed(async { Claim::create(rig, number).await?.perform_tasks(rig, 1, number).await.map(drop) }).await?,
        );
    }
    let named = [
        ("claims_per_s", count as f64 / seconds),
        ("reads_per_claim", reads.into_inner() as f64 / count as f64),
        ("idle_create_and_perform_ms", quantile(alone, 0.5) * 1000.0),
        ("data_bytes", data_bytes),
        ("open_bytes_beyond_data", beyond_data),
    ];
    Ok([figures(named), cpu, usage.peaks()].concat())
}

/// After its second task a claim waits for a call and two children. Meanwhile the client begins its next claim.
async fn client(rig: &Rig<'_>, count: usize, next: &AtomicUsize, reads: &AtomicUsize) -> Result<()> {
    let mut earlier = None;
    loop {
        let number = next.fetch_add(1, Relaxed);
        let begun = match number < count {
            true => Some(Claim::create(rig, count + number).await?.perform_tasks(rig, 2, number).await?),
            false => None,
        };
        if let Some(mut claim) = std::mem::replace(&mut earlier, begun) {
            let began = Instant::now();
            loop {
                reads.fetch_add(1, Relaxed);
                claim = Claim::read(rig, &claim.id).await?;
                if claim.task().is_some() {
                    break;
                }
                ensure!(began.elapsed() < STALL, "expected {} to come to its third task, found it stuck", claim.id);
                tokio::time::sleep(POLL).await;
            }
            claim.perform_tasks(rig, 3, number).await?;
        }
        if earlier.is_none() {
            return Ok(());
        }
    }
}
