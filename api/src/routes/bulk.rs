//! One verb for all the cases that a search finds.

use axum::{Extension, Json};
use casework_service::commands::{self, Bulk, Started};
use casework_service::engine::{self, Verb};
use casework_service::model::Rate;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::operations::precautions;
use super::reply::Reply;
use super::verbs::{self, Context};
use crate::access::Identity;
use crate::extract::{Backend, Change, parse};
use crate::problem::{Problem, Result};

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
enum BulkVerb {
    Update,
    SetStatus,
    ChangeStage,
    Resolve,
    Reopen,
    Reassign,
    Release,
    RaiseTicket,
    Signal,
    Attach,
    Dependencies,
    Reschedule,
    Act,
    Note,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BulkRequest {
    /// As in a search, such as `data.merchant == 'M7'`.
    r#where: String,
    verb: BulkVerb,
    /// As for one case, with no `revision`. For `reassign` it is `from`, an operator, with `workbasket` or `operator`.
    /// For `release` it is `from` alone.
    #[serde(default)]
    #[schema(value_type = Option<Object>)]
    body: engine::Json,
    /// Only counts the cases.
    dry_run: Option<bool>,
    /// Refuses the request if more match than this.
    expect: Option<u64>,
    /// Such as `100/s`; by default as fast as the workers go.
    #[schema(value_type = Option<String>)]
    rate: Option<Rate>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReassignAll {
    from: String,
    workbasket: Option<String>,
    operator: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReleaseAll {
    from: String,
}

impl BulkVerb {
    fn with(self, body: &[u8], context: Context) -> Result<Verb> {
        let limits = context.limits;
        let (verb, revision) = match self {
            Self::Update => parse::<verbs::Update>(body, limits)?.verb(context)?,
            Self::SetStatus => parse::<verbs::SetStatus>(body, limits)?.verb(context)?,
            Self::ChangeStage => parse::<verbs::ChangeStage>(body, limits)?.verb(context)?,
            Self::Resolve => parse::<verbs::Resolve>(body, limits)?.verb(context)?,
            Self::Reopen => parse::<verbs::Reopen>(body, limits)?.verb(context)?,
            Self::RaiseTicket => parse::<verbs::RaiseTicket>(body, limits)?.verb(context)?,
            Self::Signal => parse::<verbs::Signal>(body, limits)?.verb(context)?,
            Self::Attach => parse::<verbs::Attach>(body, limits)?.verb(context)?,
            Self::Dependencies => parse::<verbs::Dependencies>(body, limits)?.verb(context)?,
            Self::Reschedule => parse::<verbs::Reschedule>(body, limits)?.verb(context)?,
            Self::Act => parse::<verbs::Act>(body, limits)?.verb(context)?,
            Self::Note => parse::<verbs::AddNote>(body, limits)?.verb(context)?,
            Self::Release => (Verb::ReleaseAll { from: parse::<ReleaseAll>(body, limits)?.from.into() }, None),
            Self::Reassign => {
                let ReassignAll { from, workbasket, operator } = parse(body, limits)?;
                (Verb::ReassignAll { from: from.into(), route: verbs::route(workbasket, operator)? }, None)
            }
        };
        if revision.is_some() || matches!(verb, Verb::RescheduleTimer { .. } | Verb::RescheduleSla { id: Some(_), .. })
        {
            return Err(Problem::invalid(
                "expected no `revision`, `assignment` or `id`, which differ from case to case",
            ));
        }
        Ok(verb)
    }
}

/// Give a verb to every case that satisfies a condition
///
/// It starts an operation. Each case is checked against `where` again when its turn comes, and one that is locked waits.
#[utoipa::path(post, path = "/v1/cases/bulk", request_body = BulkRequest, responses((status = OK, body = Started)))]
pub(super) async fn bulk(
    node: Backend,
    Extension(identity): Extension<Identity>,
    Change(caller, request): Change<BulkRequest>,
) -> Reply<Started> {
    let BulkRequest { r#where: condition, verb, body, dry_run, expect, rate } = request;
    if !body.is_null() && !body.text().starts_with('{') {
        return Err(Problem::invalid("expected `body` to be an object"));
    }
    let name = serde_json::json!(verb).as_str().unwrap_or_default().into();
    let verb = verb.with(body.as_ref(), Context { limits: node.service.config.limits(), identity: &identity })?;
    verbs::check_names(&node.service, &verb, None).await?;
    let bulk = Bulk { condition, name, body, verb, rate };
    Ok(Json(commands::bulk(&node.service.reader, &caller, bulk, precautions(dry_run, expect)).await?))
}
