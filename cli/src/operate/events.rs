//! Lists of events: a case's history, and `audit`.

use std::process::ExitCode;

use anyhow::Result;
use casework_service::engine::shorten;
use serde_json::{Map, Value, json};

use super::list::{List, Paging};
use super::table::{items, text};
use crate::client::Client;

#[derive(clap::Args)]
pub struct Audit {
    /// Only the entries of this kind, such as deployed, setting_changed or redacted
    #[arg(long)]
    event: Option<String>,
    #[command(flatten)]
    paging: Paging,
}

pub async fn audit(Audit { event, paging }: Audit, client: &Client) -> Result<ExitCode> {
    list("/v1/audit".into()).filter(&json!({"event": event}))?.show(client, &paging).await
}

pub fn list(path: String) -> List {
    List::new(path, "events", &["at", "event", "actor", "details"]).rows(gather_details)
}

fn gather_details(event: &mut Value) {
    let mut details: Map<String, Value> = event.as_object().cloned().unwrap_or_default();
    details.retain(|name, _| !matches!(name.as_str(), "at" | "event" | "actor" | "changes"));
    let side = |change: &Value, side: &str| match items(&change["omitted"]).contains(&side.into()) {
        true => "(not kept)".into(),
        false => shorten(change[side].to_string(), 200),
    };
    let change = |it: &Value| format!("{}: {} -> {}", text(&it["path"]), side(it, "from"), side(it, "to"));
    let changes: Vec<_> = items(&event["changes"]).iter().map(change).collect();
    if !changes.is_empty() {
        details.shift_remove("fields");
    }
    let details = [text(&details.into()), changes.join("; ")].join(" ");
    *event = json!({"at": event["at"], "event": event["event"], "actor": event["actor"], "details": details.trim()});
}
