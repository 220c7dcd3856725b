//! The narration. Each line is an event from a case's real history, put in plain words.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Result, ensure};
use casework_service::Page;
use casework_service::calendar::Instant;
use casework_service::engine::HistoryEntry;
use casework_service::engine::view::CaseView;
use serde::Deserialize;
use serde_json::Value;

use crate::client::Client;
use crate::output::{counted, print};

const POLL: Duration = Duration::from_millis(200);
/// For someone who is reading along.
const LINE_PAUSE: Duration = Duration::from_millis(350);

/// The heading of each followed case, and how it should end.
const STORIES: [(&str, &str); 3] = [
    ("A home loan waits for a vendor and for its own valuation case", "Resolved-Completed"),
    ("An order learns its tasks, and what each depends on, from a catalogue", "Resolved-Completed"),
    ("An insurance claim is investigated in parallel and needs two approvals of three", "Resolved-Paid"),
];

/// Returns once each family has nothing left open. Fails if one ends otherwise than it should.
pub async fn tell(client: &Client, followed: &[String; 3], is_paced: bool) -> Result<()> {
    for (id, (heading, ending)) in followed.iter().zip(STORIES) {
        print(format!("\n{heading} ({id})"))?;
        let status = follow(client, id, is_paced).await?;
        ensure!(status == ending, "expected {id} to end as {ending}, found {status}");
    }
    Ok(())
}

async fn follow(client: &Client, id: &str, is_paced: bool) -> Result<String> {
    let mut told = HashMap::new();
    loop {
        // This is read before the histories, so that a finished family has no event left untold.
        let top: CaseView = client.get(&format!("/v1/cases/{id}")).await?;
        let is_finished = top.resolved_at.is_some() && top.assignments.is_empty() && top.children.open == 0;
        // Histories are read one by one. What happens meanwhile waits a round, or an effect could precede its cause.
        let Clock { now } = client.get("/v1/clock").await?;
        let children: Page<CaseView> = client.get(&format!("/v1/cases?parent={id}")).await?;
        let mut lines = Vec::new();
        for id in children.items.iter().chain([&top]).map(|case| &case.id) {
            let history: Page<HistoryEntry> = client.get(&format!("/v1/cases/{id}/history?limit=200")).await?;
            let case: CaseView = client.get(&format!("/v1/cases/{id}")).await?;
            let seen: &mut usize = told.entry(id.clone()).or_default();
            for event in history.items.iter().skip(*seen).take_while(|event| is_finished || event.at < now) {
                *seen += 1;
                let is_effect = case.parent.is_some() && matches!(&*event.event, "wait_began" | "stage_entered");
                lines.extend(sentence(&case, event).map(|sentence| (event.at, is_effect, sentence)));
            }
        }
        lines.sort_by_key(|(at, is_effect, _)| (*at, *is_effect));
        for (at, _, sentence) in lines {
            print(format!("  {:>4.1}s  {sentence}", (at.millis() - top.created_at.millis()) as f64 / 1000.0))?;
            tokio::time::sleep(if is_paced { LINE_PAUSE } else { Duration::ZERO }).await;
        }
        if is_finished {
            return Ok(top.status);
        }
        tokio::time::sleep(POLL).await;
    }
}

#[derive(Deserialize)]
struct Clock {
    now: Instant,
}

/// `None` for an event that is not worth a line.
fn sentence(case: &CaseView, event: &HistoryEntry) -> Option<String> {
    let detail = |key| event.details.get(key).and_then(Value::as_str).unwrap_or_default();
    let (id, data, actor) = (&case.id, &case.data, &event.actor);
    let subject = ["name", "step", "stage"].into_iter().map(detail).find(|text| !text.is_empty()).unwrap_or_default();
    Some(match (event.event.as_str(), subject) {
        ("call_succeeded", "credit-check") => {
            format!("The credit bureau gives a score of {}.", data["credit"]["score"])
        }
        ("wait_began", "valuation") => format!("The loan opens {id}.valuation and waits for it to be completed."),
        ("wait_began", "searches") => "It also gives the search vendor a week.".into(),
        ("action_performed", "value-property") => format!("{actor} values the house at {}.", data["value"]),
        ("wait_ended", "valuation") => "The loan hears of it, and reads the value.".into(),
        ("wait_ended", "searches") => "The vendor's week is up.".into(),
        ("action_performed", "underwrite") => format!("{actor} decides to {}.", detail("action")),
        ("wait_began", "acceptance") => "The offer is sent, and the loan waits for a signal from outside.".into(),
        ("wait_ended", "acceptance") => "The applicant accepts.".into(),

        ("wait_began", "tasks") => format!("The catalogue lists {} tasks. Each is a case.", case.children.total),
        ("wait_began", "blocked") => {
            let blockers: Vec<_> = case.dependencies.iter().map(|dependency| dependency.case.as_str()).collect();
            format!("{id} waits for {}.", blockers.join(" and "))
        }
        ("stage_entered", "Work") if !case.dependencies.is_empty() => format!("{id} is free to start."),
        ("wait_ended", "supplier") => format!("The supplier delivers {id}."),
        ("action_performed", "carry-out") => format!("{actor} finishes {id}."),
        ("call_succeeded", "invoice") => "With the last task done, the invoice goes out.".into(),

        ("stage_entered", "Investigation") => {
            format!("{actor} has filled in a form of three screens. Three investigations start.")
        }
        ("call_succeeded", "cover") => "The policy system confirms the cover.".into(),
        ("action_performed", "assess") => format!("{actor} puts the loss at {}.", data["assessed"]),
        ("action_performed", "fraud-review") => format!("{actor} decides to {} it.", detail("action")),
        ("action_performed", "approve") => format!("{actor} votes to {}.", detail("action")),
        ("assignment_cancelled", "approve") => "Two approvals are enough, so the third task is withdrawn.".into(),
        ("assignment_opened", "recover") => "A recovery from the other party's insurer is spun off.".into(),
        ("call_succeeded", "pay") => "The bank pays the claim.".into(),
        ("action_performed", "recover") => format!("{actor} completes the recovery, which outlived the claim."),

        ("sla_escalated", _) => format!("{id} passes the {} of its SLA, and gains urgency.", detail("milestone")),
        ("call_failed" | "step_broke", step) => format!("{id} breaks at {step}: {}", detail("error")),
        ("resolved", _) if case.parent.is_none() => format!("{id} is {}.", detail("status")),
        _ => return None,
    })
}

#[derive(Deserialize)]
struct Headcount {
    #[serde(rename = "type")]
    case_type: String,
    status: String,
    count: u64,
}

pub async fn totals(client: &Client) -> Result<()> {
    let mut by_type = BTreeMap::<_, [u64; 2]>::new();
    for Headcount { case_type, status, count } in client.get::<Page<Headcount>>("/v1/census").await?.items {
        by_type.entry(case_type).or_default()[usize::from(status.starts_with("Resolved"))] += count;
    }
    print(format!("\nIn all{:>15}{:>10}", "open", "resolved"))?;
    for (case_type, [open, resolved]) in by_type {
        print(format!("  {case_type:<12}{open:>7}{resolved:>10}"))?;
    }
    for (list, noun, remark) in [
        ("assignments", "assignment", "in workbaskets"),
        ("slas", "SLA", "past a goal or a deadline"),
        ("broken", "broken item", "to retry, from calls that kept failing"),
    ] {
        let page: Page<Value> = client.get(&format!("/v1/{list}?limit=1")).await?;
        print(format!("  {} {remark}", counted(page.total, noun)))?;
    }
    Ok(())
}
