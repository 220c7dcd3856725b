//! Calls whose handler does nothing: how many a second, and how soon a waiting worker has one.

use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use casework_worker::{Worker, WorkerArgs};
use serde_json::{Value, json};
use tokio::process::Command;

use super::figures::{Figures, figures, quantile};
use super::rig::{Rig, timed};
use super::usage::Usage;

const BATCH: usize = 1000;

#[derive(clap::Args)]
pub struct WorkArgs {
    /// For `work`: an HTTP action at this address, or with `own` at the benchmark's own server, in place of a Rust function
    #[arg(long, value_name = "URL", conflicts_with = "command")]
    url: Option<String>,
    /// For `work`: how many groups the calls are in
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    groups: u64,
    /// For `work`: a program that pulls the action `work` from CASEWORK_SERVER, in place of a Rust function
    #[arg(last = true)]
    command: Vec<String>,
}

impl WorkArgs {
    pub fn needs_function(&self) -> bool {
        self.url.is_none() && self.command.is_empty()
    }
}

/// A worker with a function for `work`.
pub async fn function_worker(args: WorkerArgs) -> Result<ExitCode> {
    Worker::new().action("work", |_| async { Ok(json!({"ok": true})) }).run_with(args).await?;
    Ok(ExitCode::SUCCESS)
}

pub async fn throughput(rig: &Rig<'_>, count: usize, args: &WorkArgs) -> Result<Figures> {
    if let Some(url) = &args.url {
        rig.call_work_at(if url == "own" { &rig.action_url } else { url }).await?;
    }
    let mut processes = rig.processes();
    let program = args.command.split_first().map(|(program, rest)| {
        let mut command = Command::new(program);
        command.args(rest).env("CASEWORK_SERVER", rig.url()).stdin(Stdio::null()).kill_on_drop(true);
        command.spawn().with_context(|| format!("{program} did not start"))
    });
    let Some(mut program) = program.transpose()? else { return run_calls(rig, count, args, processes).await };
    processes.extend(program.id().map(|id| ("handler".into(), id)));
    tokio::select! {
        figures = run_calls(rig, count, args, processes) => figures,
        status = program.wait() => bail!("the handler ended before its work did, with {}", status?),
    }
}

/// As the peers do it: the queue is paused while the calls are made ready, and the time counts from its resumption.
async fn run_calls(rig: &Rig<'_>, count: usize, args: &WorkArgs, processes: Vec<(String, u32)>) -> Result<Figures> {
    let case = |number: usize| json!({"type": "Work", "data": {"group": number as u64 % args.groups}});
    rig.post("/v1/cases", &case(0)).await?;
    rig.finish("Work", 1).await?;

    rig.post("/v1/queues/work/pause", &json!({})).await?;
    let creating = timed(rig.create(count, BATCH, case)).await?;
    let (usage, late) = (Usage::start(processes), format!("/v1/cases/WORK-{}", count - count / 20));
    let seconds = timed(async {
        rig.post("/v1/queues/work/resume", &json!({})).await?;
        // Counting costs the store far more than looking at one case, so it starts only near the end.
        let (began, patience) = (Instant::now(), Duration::from_millis(count as u64));
        while rig.client.get::<Value>(&late).await?["resolved_at"].is_null() && began.elapsed() < patience {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        rig.finish("Work", count + 1).await
    })
    .await?;
    let cpu = usage.cpu("us_per_call", 1e6 / count as f64);
    let last: Value = rig.client.get(&format!("/v1/cases/WORK-{}", count + 1)).await?;
    ensure!(last["data"]["reply"].is_object(), "expected the handler to reply with an object, found {}", last["data"]);
    let rates = [("creates_per_s", count as f64 / creating), ("completed_per_s", count as f64 / seconds)];
    Ok([figures(rates), cpu, usage.peaks()].concat())
}

/// From sending the request that creates a case until a waiting take has returned its call.
pub async fn hand_over(rig: &Rig<'_>, count: usize) -> Result<Figures> {
    let mut millis = Vec::with_capacity(count);
    for _ in 0..count {
        let take = async {
            let taken: Value = rig.client.post("/v1/calls/take", &json!({"actions": ["work"], "wait": "10s"})).await?;
            anyhow::Ok((Instant::now(), taken["calls"][0]["token"].clone()))
        };
        let create = async {
            tokio::time::sleep(Duration::from_millis(5)).await;
            let sent = Instant::now();
            rig.post("/v1/cases", &json!({"type": "Work", "data": {"group": 0}})).await.map(|()| sent)
        };
        let ((received, token), sent) = tokio::try_join!(take, create)?;
        millis.push((received - sent).as_secs_f64() * 1000.0);
        rig.post("/v1/calls/finish", &json!({"results": [{"token": token}]})).await?;
    }
    rig.finish("Work", count).await?;
    Ok(figures(
        [("p50_ms", 0.5), ("p99_ms", 0.99), ("max_ms", 1.0)].map(|(name, at)| (name, quantile(millis.clone(), at))),
    ))
}
