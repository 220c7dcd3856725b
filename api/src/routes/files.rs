//! A case's files: `/v1/cases/{id}/files/{name}`.

use axum::Json;
use axum::body::HttpBody;
use axum::extract::Request;
use axum::http::header;
use axum::response::Response;
use casework_service::engine::view::CaseView;
use casework_service::{commands, queries};
use futures::{StreamExt, TryStreamExt, stream};
use utoipa::ToSchema;

use super::reply::{Reply, download};
use crate::body::{SILENCE, Streamed};
use crate::extract::{Backend, Change, NoFields, Segment};
use crate::outflow::pipe;
use crate::problem::{Problem, Result};

/// Any bytes.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
struct FileContent(());

/// Store a file with a case, in place of any of that name
#[utoipa::path(
    put,
    path = "/v1/cases/{id}/files/{name}",
    request_body(content = inline(FileContent), content_type = "application/octet-stream"),
    responses((status = OK, body = CaseView)),
)]
pub(super) async fn upload_file(
    node: Backend,
    Segment((id, name)): Segment<(String, String)>,
    Change(caller, NoFields {}): Change<NoFields>,
    request: Request,
) -> Reply<CaseView> {
    let length = request.body().size_hint().exact().map(|length| length as usize);
    let may_replace = request.headers().get(header::IF_NONE_MATCH).is_none_or(|tags| tags != "*");
    let chunks = Streamed::chunks(request);
    Ok(Json(commands::upload(&node.service.writer, &caller, &id, &name, length, may_replace, chunks).await?))
}

/// Download a file of a case
#[utoipa::path(
    get,
    path = "/v1/cases/{id}/files/{name}",
    responses((status = OK, content_type = "application/octet-stream", body = inline(FileContent))),
)]
pub(super) async fn download_file(node: Backend, Segment((id, name)): Segment<(String, String)>) -> Result<Response> {
    let queries::Download { name, size, mut chunks } = queries::download(&node.service.reader, &id, &name).await?;
    // A small file that is damaged is then refused with the reason.
    let first = chunks.try_next().await?;
    let (body, sending) = pipe(stream::iter(first.map(Ok)).chain(chunks).map_err(Problem::from), SILENCE);
    tokio::spawn(async move {
        if let Err(problem) = sending.await {
            tracing::warn!(%problem, "a download was cut short");
        }
    });
    Ok(download(&name, "application/octet-stream", ([("content-length", size)], body)))
}

/// Delete a file of a case
#[utoipa::path(delete, path = "/v1/cases/{id}/files/{name}", responses((status = OK, body = CaseView)))]
pub(super) async fn delete_file(
    node: Backend,
    Segment((id, name)): Segment<(String, String)>,
    Change(caller, NoFields {}): Change<NoFields>,
) -> Reply<CaseView> {
    Ok(Json(commands::delete_file(&node.service.writer, &caller, &id, &name).await?))
}
