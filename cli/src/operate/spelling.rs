//! Why a filter may have matched nothing: it names something that is not there.

use anyhow::Result;
use casework_service::model::{Files, Limits, load, suggest};
use serde_json::Value;

use super::table::items;
use crate::client::Client;

/// A note for each filter with an unknown name. It is only a help, so names that cannot be fetched give none.
pub async fn doubts(client: &Client, filters: &[(String, String)]) -> Vec<String> {
    let mut notes = Vec::new();
    for (kind, name) in filters {
        let Ok(Some(known)) = names(client, kind).await else { continue };
        if known.iter().any(|known| known == name) {
            continue;
        }
        let meant = suggest(name, known.iter().map(String::as_str)).map(|meant| format!(" (did you mean `{meant}`?)"));
        match (kind.as_str(), meant) {
            // Only the workbaskets that hold work are known, and an empty one is no mistake.
            ("workbasket", None) => {}
            ("workbasket", Some(meant)) => notes.push(format!("note: nothing is in a workbasket `{name}`{meant}")),
            (_, meant) => notes.push(format!(
                "note: the application's latest version has no {kind} `{name}`{}",
                meant.unwrap_or_default()
            )),
        }
    }
    notes
}

/// `None` for a filter that takes any text, or whose names the server checks.
async fn names(client: &Client, kind: &str) -> Result<Option<Vec<String>>> {
    let (path, inner) = match kind {
        "stage" => ("/v1/app/types", Some("stages")),
        "workbasket" => ("/v1/workbaskets", None),
        "queue" => ("/v1/queues?limit=10000", None),
        "action" => return actions(client).await.map(Some),
        _ => return Ok(None),
    };
    let list: Value = client.get(path).await?;
    let named =
        items(&list["items"]).iter().flat_map(|item| inner.map_or(std::slice::from_ref(item), |key| items(&item[key])));
    Ok(Some(named.filter_map(|item| item.get("name").unwrap_or(item).as_str()).map(Into::into).collect()))
}

async fn actions(client: &Client) -> Result<Vec<String>> {
    let files: Files = serde_json::from_value(client.get::<Value>("/v1/app").await?["files"].take())?;
    Ok(load(&files, &Limits::default()).0.unpinned.actions.keys().map(ToString::to_string).collect())
}
