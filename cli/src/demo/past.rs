//! The months before the demo starts. The real roles run them, on a manual clock that skips to each hour with work in it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use anyhow::Result;
use casework_service::calendar::Instant;
use casework_service::engine::view::{AssignmentKind, AssignmentView, CaseView};
use casework_service::{Configuration, Page, commands};
use futures::future::try_join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::arrivals::{any_case, pick};
use super::desk::{Desk, tolerate};
use super::staff::{OPERATORS, decide};
use super::{app, services};
use crate::client::Client;

const DAYS: i64 = 91;
const HOUR_MS: i64 = 3_600_000;
/// The hours of a working day, in UTC.
const OPEN: Range<i64> = 9..17;
const DAY: usize = (OPEN.end - OPEN.start) as usize;
/// Staff look for new tasks this often, in working hours.
const LOOK_EVERY: usize = 4;
/// Each case makes the demo slower to start, and far more so in a build with no optimisation, such as that of `cargo run`.
const CASES: usize = if cfg!(debug_assertions) { 42 } else { 240 };
const CHANNELS: [&str; 4] = ["portal", "portal", "front-desk", "broker"];

enum Job {
    Create(Value),
    Claim(AssignmentView),
    Finish(AssignmentView),
}

/// Leaves the namespace on the real clock, with the examples deployed as they are written.
pub async fn play(config: &Configuration, desk: &Desk) -> Result<()> {
    let hours = working_hours(Instant::now());
    let names = OPERATORS.map(|(_, operator)| operator).into_iter().chain(CHANNELS);
    let clients: HashMap<_, _> = names.map(|name| Ok((name, desk.client(Some(name))?))).collect::<Result<_>>()?;
    let (observer, mut seen, mut agenda) = (desk.client(None)?, HashSet::new(), BTreeMap::<_, Vec<_>>::new());
    let mut arrivals = Vec::from_iter((0..CASES).map(|_| fastrand::usize(..hours.len())));
    arrivals.sort_unstable();
    for (number, hour) in arrivals.into_iter().enumerate() {
        agenda.entry(hour).or_default().push((pick(&CHANNELS), Job::Create(any_case(number))));
    }

    commands::start_manual_clock(config, hours[0]).await?;
    app::deploy_as_written(&observer, services::start_reliable().await?).await?;
    for (hour, time) in hours.iter().enumerate() {
        let is_looking = hour % LOOK_EVERY == 0;
        if is_looking || agenda.contains_key(&hour) {
            commands::start_manual_clock(config, *time).await?;
        }
        if is_looking {
            commands::wait_until_idle(config).await?;
            let open: Page<AssignmentView> = observer.get("/v1/assignments?limit=200").await?;
            for task in open.items.into_iter().filter(|task| seen.insert((task.case.clone(), task.id.clone()))) {
                let Some((_, operator)) = OPERATORS.iter().find(|(name, _)| task.workbasket.as_deref() == Some(name))
                else {
                    continue;
                };
                let (opened, taken) = (hours.partition_point(|time| *time < task.created_at), hours_for(&task));
                let (claimed, done) = (opened + fastrand::usize(..=taken), opened + taken);
                if task.kind == AssignmentKind::Task && (hour..done).contains(&claimed) {
                    agenda.entry(claimed).or_default().push((*operator, Job::Claim(task.clone())));
                }
                agenda.entry(done.max(hour)).or_default().push((*operator, Job::Finish(task)));
            }
        }
        let jobs = agenda.remove(&hour).into_iter().flatten();
        try_join_all(jobs.map(async |(name, job)| tolerate(work(&clients[name], name, job).await))).await?;
    }
    commands::use_real_clock(config).await?;
    Ok(())
}

/// A moment in each working hour, up to yesterday's last.
fn working_hours(now: Instant) -> Vec<Instant> {
    let today = now.millis() / (24 * HOUR_MS);
    // The first day of 1970 was a Thursday.
    let weekdays = (today - DAYS..today).filter(|day| (day + 3) % 7 < 5);
    let starts = weekdays.flat_map(|day| OPEN.map(move |hour| (day * 24 + hour) * HOUR_MS));
    starts.map(|start| Instant::from_millis(start + fastrand::i64(0..HOUR_MS))).collect()
}

/// The working hours that a task takes. One in eight takes three times as long, which most SLAs do not allow.
fn hours_for(task: &AssignmentView) -> usize {
    let usual = match task.name.as_str() {
        "acceptance" => 2 * DAY..10 * DAY,
        "searches" | "recover" => 2 * DAY..7 * DAY,
        "value-property" => DAY..4 * DAY,
        "report" | "approve" => 1..DAY,
        _ => 2..2 * DAY,
    };
    fastrand::usize(usual) * if fastrand::u32(..8) == 0 { 3 } else { 1 }
}

async fn work(client: &Client, operator: &str, job: Job) -> Result<()> {
    // With no idempotency key, a request leaves no reply to keep and to expire.
    let post = |path: String, body: Value| client.send(client.request(Method::POST, &path).json(&body));
    match job {
        Job::Create(case) => drop(post("/v1/cases".into(), case).await?.bytes().await?),
        Job::Claim(task) => {
            let body = json!({"assignment": task.id, "operator": operator});
            post(format!("/v1/cases/{}/reassign", task.case), body).await?.bytes().await?;
        }
        Job::Finish(mut task) => {
            while let Some((verb, body)) = decide(&task, false) {
                let case: CaseView = post(format!("/v1/cases/{}/{verb}", task.case), body).await?.json().await?;
                let is_next_screen = |next: &AssignmentView| next.id == task.id && next.screen != task.screen;
                let Some(next) = case.assignments.into_iter().find(is_next_screen) else { break };
                task = next;
            }
        }
    }
    Ok(())
}
