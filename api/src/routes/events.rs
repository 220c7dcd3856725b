//! The feed of all cases' events.

use axum::Json;
use casework_service::queries::{self, Feed};
use serde::Deserialize;
use utoipa::IntoParams;

use super::calls::{LONGEST_WAIT, duration};
use super::reply::Reply;
use crate::extract::{Backend, Params};
use crate::problem::Problem;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Reading {
    /// The `next` of the last reply. Without it, the feed is read from its beginning.
    after: Option<String>,
    /// 100 by default; more than 10,000 counts as 10,000. A reply ends early at about 2 MiB.
    limit: Option<usize>,
    /// How long to wait for an event, such as `20s`: `0s` by default, and at most `60s`.
    wait: Option<String>,
}

/// Read the events of all cases
///
/// A reader that keeps `next` misses nothing, sees nothing twice, and sees each case's events in order.
#[utoipa::path(get, path = "/v1/events", params(Reading), responses((status = OK, body = Feed)))]
pub(super) async fn list_events(node: Backend, Params(Reading { after, limit, wait }): Params<Reading>) -> Reply<Feed> {
    let wait = wait.map(|wait| duration("wait", &wait, LONGEST_WAIT)).transpose().map_err(Problem::invalid)?;
    let (reader, mut after) = (&node.service.reader, after);
    if let Some(wait) = wait {
        let waited = node.stop.run_until_cancelled(queries::wait_for_events(reader, after.as_deref(), wait)).await;
        after = waited.transpose()?.unwrap_or(after);
    }
    Ok(Json(queries::events(reader, after.as_deref(), limit).await?))
}
