//! Creating, finding and reading cases.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use casework_service::engine::HistoryEntry;
use casework_service::engine::view::CaseView;
use casework_service::engine::why::Reason;
use casework_service::queries::Order;
use casework_service::{BatchOutcome, NewCase, Page, Paging, commands, queries};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::case_filter::{CaseQuery, Matching};
use super::export::{self, Format, Shape};
use super::reply::{List, Reply, at_hand};
use crate::extract::{Backend, Change, Params, Segment, live};
use crate::problem::{Problem, Result};

/// A diagram holds names from the application and needs its own styles, but nothing else.
const DIAGRAM_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; sandbox";

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Batch {
    cases: Vec<NewCase>,
    /// Checks the batch, and writes nothing.
    dry_run: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Columns {
    /// The top-level fields of the data that get a column, separated by commas.
    fields: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Direction {
    /// Which events come first; the oldest by default.
    #[param(inline)]
    order: Option<Order>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Why {
    reasons: Vec<Reason>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct CaseCount {
    #[serde(rename = "type")]
    case_type: String,
    version: u32,
    stage: Option<String>,
    status: String,
    count: u64,
}

/// Create a case
///
/// The case runs up to its first waits. Another request with the same id is a conflict.
#[utoipa::path(post, path = "/v1/cases", request_body = NewCase, responses(
    (status = CREATED, body = CaseView),
    (status = OK, description = "The same request created the case before", body = CaseView),
))]
pub(super) async fn create_case(node: Backend, Change(caller, case): Change<NewCase>) -> Result<Response> {
    let (case, is_new) = commands::create(&node.service.writer, &caller, case).await?;
    Ok(live((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(case))))
}

/// Create many cases, all or none
///
/// A batch whose cases have ids is safe to send again.
#[utoipa::path(post, path = "/v1/cases/batch", request_body = Batch, responses((status = OK, body = BatchOutcome)))]
pub(super) async fn create_batch(node: Backend, Change(caller, batch): Change<Batch>) -> Result<Response> {
    let dry_run = batch.dry_run == Some(true);
    Ok(live(Json(commands::create_batch(&node.service.writer, &caller, batch.cases, dry_run).await?)))
}

/// List cases, oldest first
///
/// With `where` or `sort`, the database answers.
#[utoipa::path(get, path = "/v1/cases", params(CaseQuery, Paging, Shape, Columns), responses(
    (status = OK, body = Page<CaseView>),
))]
pub(super) async fn list_cases(
    node: Backend,
    Matching(filter): Matching,
    Params(paging): Params<Paging>,
    Params(Shape { format }): Params<Shape>,
    Params(Columns { fields }): Params<Columns>,
) -> Result<Response> {
    if format == Some(Format::Csv) {
        return export::cases(&node.service, filter, fields).await;
    }
    if fields.is_some() {
        return Err(Problem::malformed("expected `format=csv` beside `fields`"));
    }
    Ok(Json(queries::cases(&node.service.reader, &filter, &paging).await?).into_response())
}

/// Export all matching cases
#[utoipa::path(get, path = "/v1/cases.csv", params(CaseQuery, Columns), responses(
    (status = OK, body = String, content_type = "text/csv"),
))]
pub(super) async fn export_cases(
    node: Backend,
    Matching(filter): Matching,
    Params(Columns { fields }): Params<Columns>,
) -> Result<Response> {
    export::cases(&node.service, filter, fields).await
}

/// Get a case
#[utoipa::path(get, path = "/v1/cases/{id}", responses((status = OK, body = CaseView)))]
pub(super) async fn show_case(node: Backend, Segment(id): Segment) -> Reply<CaseView> {
    Ok(Json(queries::case(&node.service.reader, &id).await?))
}

/// Get the case whose id is `batch`
#[utoipa::path(get, path = "/v1/cases/batch", responses((status = OK, body = CaseView)))]
pub(super) async fn show_case_named_batch(node: Backend) -> Reply<CaseView> {
    show_case(node, Segment("batch".into())).await
}

/// Get the case whose id is `bulk`
#[utoipa::path(get, path = "/v1/cases/bulk", responses((status = OK, body = CaseView)))]
pub(super) async fn show_case_named_bulk(node: Backend) -> Reply<CaseView> {
    show_case(node, Segment("bulk".into())).await
}

/// Get the case whose id is `migrate`
#[utoipa::path(get, path = "/v1/cases/migrate", responses((status = OK, body = CaseView)))]
pub(super) async fn show_case_named_migrate(node: Backend) -> Reply<CaseView> {
    show_case(node, Segment("migrate".into())).await
}

/// List a case's events
#[utoipa::path(get, path = "/v1/cases/{id}/history", params(Paging, Shape, Direction), responses(
    (status = OK, body = Page<HistoryEntry>),
))]
pub(super) async fn show_history(
    node: Backend,
    Segment(id): Segment,
    Params(paging): Params<Paging>,
    Params(Shape { format }): Params<Shape>,
    Params(Direction { order }): Params<Direction>,
) -> Result<Response> {
    let order = order.unwrap_or_default();
    if format == Some(Format::Csv) {
        if order == Order::Newest {
            return Err(Problem::malformed("expected `order=oldest` beside `format=csv`, found `newest`"));
        }
        return export::history(&node.service, &id).await;
    }
    Ok(Json(queries::history_in(order, &node.service.reader, &id, &paging, usize::MAX).await?).into_response())
}

/// Export a case's events
#[utoipa::path(get, path = "/v1/cases/{id}/history.csv", responses(
    (status = OK, body = String, content_type = "text/csv"),
))]
pub(super) async fn export_history(node: Backend, Segment(id): Segment) -> Result<Response> {
    export::history(&node.service, &id).await
}

/// Say why a case is not moving
///
/// The list includes the reasons of the cases that block it, down to the root cause.
#[utoipa::path(get, path = "/v1/cases/{id}/why", responses((status = OK, body = Why)))]
pub(super) async fn why(node: Backend, Segment(id): Segment) -> Reply<Why> {
    Ok(Json(Why { reasons: queries::why(&node.service.reader, &id).await? }))
}

/// Draw a case's type, with the places where the case stands
#[utoipa::path(get, path = "/v1/cases/{id}/diagram", responses(
    (status = OK, body = String, content_type = "image/svg+xml"),
))]
pub(super) async fn diagram(node: Backend, Segment(id): Segment) -> Result<Response> {
    let headers = [
        (header::CONTENT_TYPE, "image/svg+xml"),
        (header::CONTENT_SECURITY_POLICY, DIAGRAM_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, queries::diagram(&node.service.reader, &id).await?).into_response())
}

/// Count the cases of each type, version, stage and status
#[utoipa::path(get, path = "/v1/census", params(Paging), responses((status = OK, body = Page<CaseCount>)))]
pub(super) async fn census(node: Backend, Params(paging): Params<Paging>) -> List<CaseCount> {
    let counts = queries::census(&node.service.reader).await?.into_iter().filter_map(|(fields, count)| {
        let [case_type, version, stage, status] = <[String; 4]>::try_from(fields).ok()?;
        let stage = Some(stage).filter(|stage| !stage.is_empty());
        Some(CaseCount { case_type, version: version.parse().ok()?, stage, status, count })
    });
    at_hand(counts, paging)
}
