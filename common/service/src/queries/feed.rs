//! The events of all cases, in the order in which the database has got them.

use std::time::Duration;

use casework_calendar::Instant;
use casework_database::FeedRow;
use casework_engine::Json;
use indexmap::IndexMap;
use serde::Serialize;
use utoipa::ToSchema;

use crate::cases::CaseReader;
use crate::error::Result;
use crate::page::Paging;
use crate::{copy, room};

const FEED_BYTES: usize = 2 << 20;
const POLL: Duration = Duration::from_millis(100);

#[derive(Debug, Serialize, ToSchema)]
pub struct Feed {
    pub items: Vec<FeedEvent>,
    /// The `after` of the next request, even if there are no items.
    pub next: String,
    /// The age of the oldest change that the database does not have yet.
    pub lag_ms: u64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct FeedEvent {
    pub case: String,
    #[serde(rename = "type")]
    pub case_type: String,
    /// Its number in the case's history, from 1.
    pub sequence: u64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Instant,
    pub event: String,
    pub actor: String,
    /// What else the history says of it. Another `case` that it names is `dependency` here.
    #[serde(flatten)]
    #[schema(value_type = Object)]
    pub details: IndexMap<String, Json>,
}

/// Returns once there is an event after a cursor, or the time is up. The cursor that it gives is past the hidden events.
pub async fn wait_for_events(reader: &CaseReader, after: Option<&str>, wait: Duration) -> Result<Option<String>> {
    let (database, deadline) = (copy::for_feed(reader).await?.0, tokio::time::Instant::now() + wait);
    let mut after = after.map(str::parse).transpose()?;
    loop {
        let (found, next) = database.events(after, 1, usize::MAX, reader.storage.narrowed()).await?;
        if !found.is_empty() || tokio::time::Instant::now() >= deadline {
            return Ok(if found.is_empty() { Some(next) } else { after }.map(|cursor| cursor.to_string()));
        }
        after = Some(next);
        tokio::time::sleep_until(deadline.min(tokio::time::Instant::now() + POLL)).await;
    }
}

/// With no cursor it starts at the beginning.
pub async fn events(reader: &CaseReader, after: Option<&str>, limit: Option<usize>) -> Result<Feed> {
    let (database, lag_ms) = copy::for_feed(reader).await?;
    let (after, limit) = (after.map(str::parse).transpose()?, Paging { limit, cursor: None }.size());
    // The request's own share grows only afterwards, so a slow database holds no room that cases need.
    let _reading = reader.storage.room().from_database.take(2 * FEED_BYTES).await?;
    let (rows, next) = database.events(after, limit, FEED_BYTES, reader.storage.narrowed()).await?;
    room::reserve(rows.iter().map(|row| size_of::<FeedEvent>() + 2 * row.details.len()).sum()).await?;
    let items = rows.into_iter().map(|FeedRow { case, case_type, sequence, at, event, actor, details }| FeedEvent {
        case,
        case_type,
        sequence,
        at,
        event,
        actor,
        details: serde_json::from_str(&details).unwrap_or_default(),
    });
    Ok(Feed { items: items.collect(), next: next.to_string(), lag_ms })
}
