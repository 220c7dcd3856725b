//! Operations on many cases, and their progress.

use axum::Json;
use casework_service::commands::{self, Started};
use casework_service::{OperationView, Page, Paging, queries};
use serde::Deserialize;
use utoipa::ToSchema;

use super::reply::{List, Reply};
use crate::extract::{Backend, Change, Params, Segment};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Migration {
    from: u32,
    to: u32,
    /// Only counts the cases, and names those that do not fit.
    dry_run: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Recalculation {
    /// Every calendar by default.
    calendar: Option<String>,
    /// Only counts the cases.
    dry_run: Option<bool>,
}

/// Move the open cases of one version to another
#[utoipa::path(post, path = "/v1/cases/migrate", request_body = Migration, responses((status = OK, body = Started)))]
pub(super) async fn migrate(node: Backend, Change(caller, body): Change<Migration>) -> Reply<Started> {
    Ok(Json(commands::migrate(&node.service.reader, &caller, body.from, body.to, body.dry_run == Some(true)).await?))
}

/// Work out again the SLAs and timers that run on a calendar
#[utoipa::path(post, path = "/v1/slas/recalculate", request_body = Recalculation, responses(
    (status = OK, body = Started),
))]
pub(super) async fn recalculate(node: Backend, Change(caller, body): Change<Recalculation>) -> Reply<Started> {
    Ok(Json(
        commands::recalculate(&node.service.reader, &caller, body.calendar.as_deref(), body.dry_run == Some(true))
            .await?,
    ))
}

/// List the operations of the last week, newest first
#[utoipa::path(get, path = "/v1/operations", params(Paging), responses((status = OK, body = Page<OperationView>)))]
pub(super) async fn list_operations(node: Backend, Params(paging): Params<Paging>) -> List<OperationView> {
    Ok(Json(queries::operations(&node.service.storage, &paging).await?))
}

/// Get an operation's progress and failures
#[utoipa::path(get, path = "/v1/operations/{id}", responses((status = OK, body = OperationView)))]
pub(super) async fn show_operation(node: Backend, Segment(id): Segment) -> Reply<OperationView> {
    Ok(Json(queries::operation(&node.service.storage, &id).await?))
}
