//! The cases' clock.

use axum::Json;
use casework_service::calendar::Instant;
use casework_service::commands::{self, ClockMove};
use casework_service::{Error, copy};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::reply::Reply;
use crate::extract::{Backend, Change};
use crate::problem::Problem;

#[derive(Serialize, ToSchema)]
pub(super) struct Clock {
    #[schema(value_type = String, format = DateTime)]
    now: Instant,
    manual: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct MoveClock {
    /// A duration, such as `3d`.
    advance: Option<String>,
    /// A time.
    to: Option<String>,
    /// Stops only at the end, as after downtime.
    jump: Option<bool>,
}

/// Get the time
#[utoipa::path(get, path = "/v1/clock", responses((status = OK, body = Clock)))]
pub(super) async fn show_clock(node: Backend) -> Reply<Clock> {
    let (snapshot, health) = futures::try_join!(node.service.config.refresh(), node.service.storage.health())?;
    Ok(Json(Clock { now: snapshot.now(health.now), manual: snapshot.manual_time().is_some() }))
}

/// Move a manual clock
///
/// It stops at each due time on its way, and all that can run there runs first. It returns once the database has
/// caught up.
#[utoipa::path(post, path = "/v1/clock", request_body = MoveClock, responses((status = OK, body = Clock)))]
pub(super) async fn move_clock(node: Backend, Change(_, body): Change<MoveClock>) -> Reply<Clock> {
    let to = match (body.advance, body.to) {
        (Some(duration), None) => ClockMove::Advance(duration),
        (None, Some(time)) => ClockMove::To(time),
        _ => return Err(Problem::invalid("expected exactly one of `advance` and `to`")),
    };
    let now = commands::move_clock(&node.service.config, &to, body.jump == Some(true)).await?;
    let behind = |error| Error::Unavailable(format!("the clock has moved to {now}, but {error}"));
    copy::until_copied(&node.service.reader).await.map_err(behind)?;
    Ok(Json(Clock { now, manual: true }))
}
