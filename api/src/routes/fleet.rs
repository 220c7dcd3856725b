//! The fleet: its queues, its processes, its audit log, and who the caller is to it.

use axum::response::Response;
use axum::{Extension, Json};
use casework_runtime::{FleetView, Node, Sample};
use casework_service::engine::HistoryEntry;
use casework_service::model::Rate;
use casework_service::queries::QueueView;
use casework_service::{Caller, Page, Paging, commands, queries};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::reply::{List, Reply, at_hand};
use crate::access::Identity;
use crate::extract::{Backend, Change, NoFields, Params, Segment, live};
use crate::problem::{Problem, Result};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewRate {
    /// Such as `100/s`, `5/m` or `10/5s`; `null` lifts the limit.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(value_type = Option<String>, required)]
    rate: Option<Rate>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct AuditQuery {
    /// Only the entries of this kind, such as `deployed`.
    event: Option<String>,
}

/// Say who the caller is, and what they may do
#[utoipa::path(get, path = "/v1/whoami", responses((status = OK, body = Identity)))]
pub(super) async fn whoami(
    node: Backend,
    Extension(identity): Extension<Identity>,
    Extension(caller): Extension<Caller>,
) -> Json<Identity> {
    Json(Identity { workbaskets: queries::own_workbaskets(&node.service.config.snapshot(), &caller), ..identity })
}

/// List the queues with their depths
#[utoipa::path(get, path = "/v1/queues", params(Paging), responses((status = OK, body = Page<QueueView>)))]
pub(super) async fn list_queues(node: Backend, Params(paging): Params<Paging>) -> List<QueueView> {
    at_hand(node.queues().await?, paging)
}

/// Describe the store, the broker and the processes
#[utoipa::path(get, path = "/v1/fleet", responses((status = OK, body = FleetView)))]
pub(super) async fn show_fleet(node: Backend) -> Reply<FleetView> {
    Ok(Json(node.fleet().await?))
}

/// List the queues' depths and throughput over the last hour, oldest first
#[utoipa::path(get, path = "/v1/fleet/samples", params(Paging), responses((status = OK, body = Page<Sample>)))]
pub(super) async fn list_samples(node: Backend, Params(paging): Params<Paging>) -> List<Sample> {
    at_hand(node.samples().await?, paging)
}

/// List who deployed, changed a setting, a queue or a person, purged or redacted, newest first
#[utoipa::path(get, path = "/v1/audit", params(AuditQuery, Paging), responses((status = OK, body = Page<HistoryEntry>)))]
pub(super) async fn list_audit(
    node: Backend,
    Params(AuditQuery { event }): Params<AuditQuery>,
    Params(paging): Params<Paging>,
) -> List<HistoryEntry> {
    Ok(Json(queries::audit(&node.service.storage, event.as_deref(), &paging).await?))
}

/// Hold a queue's jobs
#[utoipa::path(post, path = "/v1/queues/{name}/pause", responses((status = OK, body = QueueView)))]
pub(super) async fn pause_queue(
    node: Backend,
    Segment(name): Segment,
    Change(caller, _): Change<NoFields>,
) -> Result<Response> {
    set_paused(&node, &caller, &name, true).await
}

/// Let a paused queue's jobs run
#[utoipa::path(post, path = "/v1/queues/{name}/resume", responses((status = OK, body = QueueView)))]
pub(super) async fn resume_queue(
    node: Backend,
    Segment(name): Segment,
    Change(caller, _): Change<NoFields>,
) -> Result<Response> {
    set_paused(&node, &caller, &name, false).await
}

/// Limit a queue's rate across the fleet, until a deploy changes it
#[utoipa::path(put, path = "/v1/queues/{name}", request_body = NewRate, responses((status = OK, body = QueueView)))]
pub(super) async fn set_rate(
    node: Backend,
    Segment(name): Segment,
    Change(caller, NewRate { rate }): Change<NewRate>,
) -> Reply<QueueView> {
    commands::set_rate(&node.service.config, &caller, &name, rate).await?;
    queue(&node, &name).await
}

async fn set_paused(node: &Node, caller: &Caller, name: &str, paused: bool) -> Result<Response> {
    if !caller.is_repeat() {
        commands::set_paused(&node.service.config, caller, name, paused).await?;
    }
    queue(node, name).await.map(live)
}

async fn queue(node: &Node, name: &str) -> Reply<QueueView> {
    let found = node.queues().await?.into_iter().find(|queue| queue.name == name);
    found.map(Json).ok_or_else(|| Problem::internal(format!("the queue {name} was changed, but is not listed")))
}
