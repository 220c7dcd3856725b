//! The people: one for each workbasket, who gets to most tasks within seconds and leaves some for the visitor.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use casework_service::Page;
use casework_service::engine::view::AssignmentView;
use futures::future::try_join_all;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::arrivals::{Ledger, pick};
use super::desk::{Desk, tolerate};
use crate::client::Client;

pub const OPERATORS: [(&str, &str); 14] = [
    ("surveyors", "surveyor-1"),
    ("underwriters", "underwriter-1"),
    ("senior-underwriters", "underwriter-2"),
    ("with-applicants", "portal"),
    ("engineers", "engineer-1"),
    ("network", "network-1"),
    ("claims-desk", "handler-1"),
    ("assessors", "assessor-1"),
    ("fraud-team", "investigator-1"),
    ("claims-managers", "manager-1"),
    ("finance", "finance-1"),
    ("legal", "legal-1"),
    ("recoveries", "recoveries-1"),
    ("with-vendors", "clerk-1"),
];
const ROUND: Duration = Duration::from_millis(350);
/// One task in so many is left alone for so long, and its SLA runs late.
const LEFT_ONE_IN: u32 = 8;
const LEFT_FOR: Duration = Duration::from_secs(180);

/// When each open assignment, by case and id, will be dealt with.
type Agenda = HashMap<(String, String), Instant>;

/// Returns only on a failure.
pub async fn work(desk: &Desk, ledger: &Ledger) -> Result<()> {
    let observer = desk.client(None)?;
    let hire = |(workbasket, operator)| Ok((workbasket, (desk.client(Some(operator))?, Agenda::new())));
    let mut staff: BTreeMap<_, _> = OPERATORS.into_iter().map(hire).collect::<Result<_>>()?;
    loop {
        tokio::time::sleep(ROUND).await;
        let Some(filled) = tolerate(observer.get::<Page<Value>>("/v1/workbaskets").await)? else { continue };
        let busy = staff.iter_mut().filter(|(name, _)| filled.items.iter().any(|basket| basket["name"] == **name));
        let rounds = busy.map(async |(name, (client, agenda))| tolerate(round(client, name, agenda, ledger).await));
        try_join_all(rounds).await?;
    }
}

async fn round(client: &Client, workbasket: &str, agenda: &mut Agenda, ledger: &Ledger) -> Result<()> {
    let page: Page<AssignmentView> = client.get(&format!("/v1/assignments?workbasket={workbasket}&limit=200")).await?;
    let before = std::mem::take(agenda);
    let mut ready = Vec::new();
    for task in page.items {
        let Some(is_followed) = ledger.is_followed(&task.case) else { continue };
        let key = (task.case.clone(), task.id.clone());
        let due = before.get(&key).copied().unwrap_or_else(|| Instant::now() + delay(&task, is_followed));
        agenda.insert(key, due);
        ready.extend((due <= Instant::now()).then_some((task, is_followed)));
    }
    for (task, is_followed) in ready {
        if let Some((verb, body)) = decide(&task, is_followed) {
            tolerate(client.post::<Value>(&format!("/v1/cases/{}/{verb}", task.case), &body).await)?;
        }
    }
    Ok(())
}

fn delay(task: &AssignmentView, is_followed: bool) -> Duration {
    // The followed loan waits out its timer, and the followed claim does without its third approval.
    let is_passed_over = matches!(task.workbasket.as_deref(), Some("with-vendors" | "legal"));
    match is_followed {
        true if is_passed_over => LEFT_FOR,
        true => Duration::ZERO,
        false if fastrand::u32(..LEFT_ONE_IN) == 0 => LEFT_FOR,
        false => Duration::from_millis(fastrand::u64(300..4500)),
    }
}

/// The verb and its body. A followed case always takes the long way, and meets no refusal.
pub fn decide(task: &AssignmentView, is_followed: bool) -> Option<(&'static str, Value)> {
    let one_in = |many| !is_followed && fastrand::u32(..many) == 0;
    let either = |usual, rare, many| if one_in(many) { rare } else { usual };
    let (action, data) = match (task.name.as_str(), task.screen.as_deref()) {
        ("searches", _) => return Some(("continue", json!({"assignment": task.id}))),
        ("acceptance", _) => return Some(("signal", json!({"signal": "offer-accepted"}))),
        ("value-property", _) => {
            let condition = pick(&["good", "good", "fair", "poor"]);
            ("submit", json!({"value": fastrand::u32(62..95) * 5000, "condition": condition}))
        }
        ("underwrite", _) => (either("approve", "decline", 8), json!({})),
        ("carry-out", _) => (either("done", "cannot", 40), json!({})),
        ("report", Some("Incident")) => {
            let today = task.created_at.to_string();
            let (kind, date) = (pick(&["collision", "theft", "water", "fire"]), today.split('T').next());
            ("next", json!({"kind": kind, "happened_on": date}))
        }
        ("report", Some("Loss")) => {
            ("next", json!({"amount": if is_followed { 18_000 } else { fastrand::u32(3..160) * 100 }}))
        }
        ("report", _) => ("submit", json!({"third_party": is_followed || one_in(4)})),
        ("assess", _) => ("submit", json!({"assessed": task.view["claimed"].as_u64().unwrap_or(1000) / 10 * 9})),
        ("fraud-review", _) => (either("clear", "refer", 8), json!({})),
        ("approve", _) => (either("approve", "reject", 6), json!({})),
        ("recover", _) => ("submit", json!({"recovered": fastrand::u32(2..30) * 100})),
        _ => return None,
    };
    Some(("perform", json!({"assignment": task.id, "action": action, "data": data})))
}
