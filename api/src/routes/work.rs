//! People's work: assignments, workbaskets, late SLAs and locks.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use casework_service::engine::view::{AssignmentView, OptionsView, SlaState, SlaView};
use casework_service::queries::{self, AssignmentFilter, ListedAssignment, ListedLock, SlaFilter};
use casework_service::{Caller, Page, Paging};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::reply::{List, Reply, at_hand};
use crate::extract::{Backend, Change, Pairs, Params, Segment, live};
use crate::problem::Result;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct AssignmentQuery {
    operator: Option<String>,
    /// Leaves out the waits.
    #[param(inline)]
    kind: Option<OnlyTasks>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum OnlyTasks {
    Task,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ClaimNext {
    workbaskets: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Workbasket {
    name: String,
    count: u64,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct SlaQuery {
    /// Both by default.
    #[param(inline, value_type = Option<casework_views::shapes::LateState>)]
    state: Option<SlaState>,
    name: Option<String>,
    #[serde(rename = "type")]
    case_type: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct LockQuery {
    operator: Option<String>,
}

/// List assignments, most urgent first, then oldest
///
/// Naming workbaskets and an operator lists the assignments of them all.
#[utoipa::path(
    get,
    path = "/v1/assignments",
    params(("workbasket" = Option<Vec<String>>, Query, description = "May be repeated."), AssignmentQuery, Paging),
    responses((status = OK, body = Page<ListedAssignment>)),
)]
pub(super) async fn list_assignments(
    node: Backend,
    Extension(caller): Extension<Caller>,
    pairs: Pairs,
    Params(AssignmentQuery { operator, kind }): Params<AssignmentQuery>,
    Params(paging): Params<Paging>,
) -> List<ListedAssignment> {
    let workbaskets = pairs.all("workbasket").map(Into::into).collect();
    let filter = AssignmentFilter { workbaskets, operator, tasks_only: kind.is_some() };
    Ok(Json(queries::assignments(&node.service.reader, &caller, &filter, &paging).await?))
}

/// Say what the caller can do to a case, and with which names
#[utoipa::path(get, path = "/v1/cases/{id}/options", responses((status = OK, body = OptionsView)))]
pub(super) async fn show_options(
    node: Backend,
    Extension(caller): Extension<Caller>,
    Segment(id): Segment,
) -> Reply<OptionsView> {
    Ok(Json(queries::options(&node.service.reader, &caller, &id).await?))
}

/// Claim the first ready, unlocked task in some workbaskets
#[utoipa::path(post, path = "/v1/assignments/next", request_body = ClaimNext, responses(
    (status = OK, body = AssignmentView),
    (status = NO_CONTENT, description = "There is no such task"),
))]
pub(super) async fn claim_next(node: Backend, Change(caller, claim): Change<ClaimNext>) -> Result<Response> {
    let claimed = node.service.tasks.claim_next(&caller, &claim.workbaskets).await?;
    Ok(claimed.map_or(StatusCode::NO_CONTENT.into_response(), |task| live(Json(task))))
}

/// Count the assignments in each workbasket that has any
#[utoipa::path(get, path = "/v1/workbaskets", params(Paging), responses((status = OK, body = Page<Workbasket>)))]
pub(super) async fn list_workbaskets(
    node: Backend,
    Extension(caller): Extension<Caller>,
    Params(paging): Params<Paging>,
) -> List<Workbasket> {
    at_hand(
        queries::workbaskets(&node.service.reader, &caller)
            .await?
            .into_iter()
            .map(|(name, count)| Workbasket { name, count }),
        paging,
    )
}

/// List the SLAs that are late, earliest deadline first
#[utoipa::path(get, path = "/v1/slas", params(SlaQuery, Paging), responses((status = OK, body = Page<SlaView>)))]
pub(super) async fn list_slas(
    node: Backend,
    Params(SlaQuery { state, name, case_type }): Params<SlaQuery>,
    Params(paging): Params<Paging>,
) -> List<SlaView> {
    Ok(Json(queries::late_slas(&node.service.reader, &SlaFilter { state, name, case_type }, &paging).await?))
}

/// List the locks that operators hold, first to expire first
#[utoipa::path(get, path = "/v1/locks", params(LockQuery, Paging), responses((status = OK, body = Page<ListedLock>)))]
pub(super) async fn list_locks(
    node: Backend,
    Params(LockQuery { operator }): Params<LockQuery>,
    Params(paging): Params<Paging>,
) -> List<ListedLock> {
    Ok(Json(queries::locks(&node.service.reader, operator.as_deref(), &paging).await?))
}
