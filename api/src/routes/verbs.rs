//! The verbs: `POST /v1/cases/{id}/{verb}`.

use axum::response::Response;
use axum::{Extension, Json};
use casework_service::commands::Redacted;
use casework_service::engine::view::CaseView;
use casework_service::engine::{Id, Refusal, Resolution, Route, Verb, read_requirements};
use casework_service::model::{Lean, Limits, Name};
use casework_service::queries::{Named, check_known};
use casework_service::{Caller, Service, commands, queries};
use casework_views::shapes::{Prerequisite, TextOrNumber};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::reply::Reply;
use crate::access::{Identity, Role};
use crate::extract::{Backend, Change, Minimal, Segment, live};
use crate::problem::{Problem, Result};

/// The reply to a verb under `Prefer: return=minimal`.
#[derive(Serialize)]
struct Receipt {
    id: String,
    revision: u64,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Applied {
    Whole(Box<CaseView>),
    Minimal(Receipt),
}

/// An assignment's or an SLA's id, as a text or as a number.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(try_from = "Lean")]
#[schema(value_type = TextOrNumber)]
struct PartId(u64);

impl TryFrom<Lean> for PartId {
    type Error = String;

    fn try_from(Lean(value): Lean) -> Result<Self, String> {
        let id = value.as_u64().or_else(|| value.as_str()?.parse().ok());
        let place = "the case's `assignments` or `slas`";
        id.map(Self).ok_or_else(|| format!("expected an `id` from {place}, such as \"4\", found {value}"))
    }
}

impl From<PartId> for Id {
    fn from(id: PartId) -> Self {
        Self(id.0)
    }
}

/// What becomes of the open children.
#[derive(PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum ChildrenFate {
    Leave,
    Cascade,
}

/// What becomes of the running spin-offs.
#[derive(PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum SpinOffsFate {
    Leave,
    Cancel,
}

/// What a body needs to know to become a [`Verb`].
pub(super) struct Context<'a> {
    pub limits: &'a Limits,
    pub identity: &'a Identity,
}

/// Declares a verb: its handler, its path, its body with the `revision` that every verb takes, and what it means.
macro_rules! verbs {
    ($(
        $(#[$doc:meta])*
        $handler:ident $path:literal $body:ident { $($(#[$about:meta])* $field:ident: [$($kind:tt)+]),* $(,)? }
        $context:pat => $verb:expr;
    )+) => {$(
        #[derive(Deserialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $body {
            $($(#[$about])* $field: $($kind)+,)*
            /// Refuses the verb if the case is no longer at this revision.
            revision: Option<u64>,
        }

        impl $body {
            /// The verb, and the revision that is quoted.
            pub fn verb(self, $context: Context) -> Result<(Verb, Option<u64>)> {
                let Self { $($field,)* revision } = self;
                Ok(($verb, revision))
            }
        }

        $(#[$doc])*
        #[utoipa::path(
            post,
            path = $path,
            request_body = $body,
            // The header is not a parameter, since the reply of every verb would then be generated as a union.
            responses((
                status = OK,
                description = "The case. The header `Prefer: return=minimal` cuts it down to `{id, revision}`.",
                body = CaseView,
            )),
        )]
        pub(super) async fn $handler(
            node: Backend,
            Segment(id): Segment,
            Extension(identity): Extension<Identity>,
            minimal: Minimal,
            Change(caller, body): Change<$body>,
        ) -> Result<Response> {
            let (verb, revision) = body.verb(Context { limits: node.service.config.limits(), identity: &identity })?;
            apply(&node.service, &caller, id, revision, verb, minimal).await
        }
    )+};
}

verbs! {
    /// Perform a primary or local action of an assignment
    perform "/v1/cases/{id}/perform" Perform {
        assignment: [PartId],
        action: [String],
        #[schema(value_type = Option<Object>)]
        data: [Option<Lean>],
    } _ => Verb::Perform { assignment: assignment.into(), action, data: data.map(|data| data.0) };

    /// End a wait that allows it
    continue_wait "/v1/cases/{id}/continue" Continue {
        assignment: [PartId],
        /// Values for the wait's `fields`, unless it waits for a signal.
        #[schema(value_type = Option<Object>)]
        data: [Option<Lean>],
    } _ => Verb::Continue { assignment: assignment.into(), data: data.map(|data| data.0) };

    /// Take one of the case's actions
    ///
    /// Its steps start beside the case's other flows. A false `when` is a 409, and a false `allow` a 403.
    act "/v1/cases/{id}/act" Act {
        action: [String],
        /// Values for the action's `fields`, which its steps see as `params`.
        #[schema(value_type = Option<Object>)]
        data: [Option<Lean>],
    } _ => Verb::Act { action, data: data.map(|data| data.0) };

    /// Add a note to a case
    ///
    /// It is accepted even while the case is locked or resolved.
    note "/v1/cases/{id}/note" AddNote { text: [String] } _ => Verb::Note { text };

    /// Move an assignment to a workbasket or to an operator
    reassign "/v1/cases/{id}/reassign" Reassign {
        assignment: [PartId],
        workbasket: [Option<String>],
        operator: [Option<String>],
    } _ => Verb::Reassign { assignment: assignment.into(), route: route(workbasket, operator)? };

    /// Put a claimed task back in its workbasket
    release "/v1/cases/{id}/release" Release { assignment: [PartId] }
    Context { identity, .. } => Verb::Release { assignment: assignment.into(), is_admin: identity.role == Role::Admin };

    /// Change a case's data
    update "/v1/cases/{id}/update" Update {
        /// A merge patch: `null` removes a field.
        #[schema(value_type = Object)]
        data: [Lean],
    } _ => Verb::Update { data: data.0 };

    /// Attach a reference to a document
    attach "/v1/cases/{id}/attach" Attach { name: [String], url: [String] } _ => Verb::Attach { name, url };

    /// Set a case's status
    set_status "/v1/cases/{id}/set-status" SetStatus { status: [String] } _ => Verb::SetStatus { status };

    /// Move a case to another stage
    change_stage "/v1/cases/{id}/change-stage" ChangeStage { stage: [String] } _ => Verb::ChangeStage { stage };

    /// Reopen a resolved case
    reopen "/v1/cases/{id}/reopen" Reopen { stage: [Option<String>] } _ => Verb::Reopen { stage };

    /// Resolve a case
    resolve "/v1/cases/{id}/resolve" Resolve {
        /// `Resolved-Completed` by default.
        status: [Option<String>],
        children: [Option<ChildrenFate>],
        /// For `cascade`; `Resolved-Withdrawn` by default.
        child_status: [Option<String>],
        spin_offs: [Option<SpinOffsFate>],
    } _ => {
        let or = |status: Option<String>, default: &str| status.map_or_else(|| default.into(), Name::from);
        Verb::Resolve(Resolution {
            status: or(status, Resolution::COMPLETED),
            cascade: (children == Some(ChildrenFate::Cascade)).then(|| or(child_status, Resolution::WITHDRAWN)),
            cancel_spin_offs: spin_offs == Some(SpinOffsFate::Cancel),
        })
    };

    /// Raise a ticket
    raise_ticket "/v1/cases/{id}/raise-ticket" RaiseTicket { ticket: [String] } _ => Verb::RaiseTicket { ticket };

    /// Send a signal
    ///
    /// It is accepted even while the case is locked, and waits its turn. Data for a wait with neither `into` nor `fields`
    /// needs the role admin.
    signal "/v1/cases/{id}/signal" Signal { signal: [String], #[schema(value_type = Option<Value>)] data: [Option<Lean>] }
    Context { identity, .. } => Verb::Signal {
        signal,
        data: data.map(|data| data.0),
        may_update: identity.role >= Role::Admin,
    };

    /// Add and remove dependencies
    dependencies "/v1/cases/{id}/dependencies" Dependencies {
        #[schema(value_type = Option<Vec<Prerequisite>>)]
        add: [Option<Lean>],
        #[schema(value_type = Option<Vec<TextOrNumber>>)]
        remove: [Option<Lean>],
    } Context { limits, .. } => {
        let read = |list: Option<Lean>| read_requirements(&list.map_or(Value::Null, |list| list.0), limits, |_| None);
        Verb::Dependencies { add: read(add)?, remove: read(remove)?.into_iter().map(|gone| gone.case).collect() }
    };

    /// Move a timer or an SLA
    ///
    /// A timer takes `assignment` and `until`. An SLA takes `sla` with `goal_at`, `deadline_at` or both.
    /// With `id`, only that one of the SLAs of that name moves.
    reschedule "/v1/cases/{id}/reschedule" Reschedule {
        assignment: [Option<PartId>],
        until: [Option<String>],
        sla: [Option<String>],
        id: [Option<PartId>],
        goal_at: [Option<String>],
        deadline_at: [Option<String>],
    } _ => match (assignment, until, sla, goal_at.is_some() || deadline_at.is_some()) {
        (Some(assignment), Some(until), None, false) if id.is_none() => {
            Verb::RescheduleTimer { assignment: assignment.into(), until }
        }
        (None, None, Some(sla), true) => Verb::RescheduleSla { sla, id: id.map(Id::from), goal_at, deadline_at },
        _ => Err(Problem::invalid("expected `assignment` and `until`, or `sla` with `goal_at` or `deadline_at`"))?,
    };

    /// Lock a case for the caller, or renew the lock
    lock "/v1/cases/{id}/lock" TakeLock {} _ => Verb::Lock;

    /// Release a case's lock
    unlock "/v1/cases/{id}/unlock" ReleaseLock {
        /// Releases anyone's lock. It needs the role admin.
        force: [Option<bool>],
        /// Refuses the verb if someone else holds the lock.
        holder: [Option<String>],
    } Context { identity, .. } => {
        let force = force == Some(true);
        if force {
            identity.require(Role::Admin)?;
        }
        Verb::Unlock { force, holder: holder.map(Name::from) }
    };
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Purge {
    /// Refuses the verb if the case is no longer at this revision.
    revision: Option<u64>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Purged {
    id: String,
    /// How many cases the family had.
    purged: u64,
}

/// Erase a resolved family with its history and files, from the archive too
#[utoipa::path(post, path = "/v1/cases/{id}/purge", request_body = Purge, responses((status = OK, body = Purged)))]
pub(super) async fn purge(node: Backend, Segment(id): Segment, Change(caller, purge): Change<Purge>) -> Reply<Purged> {
    if let Some(quoted) = purge.revision {
        let found = queries::case(&node.service.reader, &id).await?.revision;
        if found != quoted {
            return Err(Refusal::Conflict.because(format!("expected revision {quoted} of {id}, found {found}")).into());
        }
    }
    Ok(Json(Purged { purged: commands::purge(&node.service.reader, &caller, &id).await?, id }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Redact {
    /// Places in the data, such as `data.lines[2].name`; fields of case actions, such as `params.email`; or notes, such as
    /// `notes[0]`.
    paths: Vec<String>,
    /// Refuses the verb if the case is no longer at this revision.
    revision: Option<u64>,
}

/// Erase some values of a case's data, past and present
///
/// The case may be open, resolved or archived. Copies of the values go too, from all of the case but its other data.
#[utoipa::path(post, path = "/v1/cases/{id}/redact", request_body = Redact, responses((status = OK, body = Redacted)))]
pub(super) async fn redact(
    node: Backend,
    Segment(id): Segment,
    Change(caller, body): Change<Redact>,
) -> Result<Response> {
    Ok(live(Json(commands::redact(&node.service.reader, &caller, &id, body.revision, &body.paths).await?)))
}

pub(super) fn route(workbasket: Option<String>, operator: Option<String>) -> Result<Route> {
    match (workbasket, operator) {
        (Some(workbasket), None) => Ok(Route::Workbasket(workbasket.into())),
        (None, Some(operator)) => Ok(Route::Operator(operator.into())),
        _ => Err(Problem::invalid("expected exactly one of `workbasket` and `operator`")),
    }
}

/// Refuses a signal or a ticket that nothing knows. `case` is the one that the verb is for, unless that is many.
pub(super) async fn check_names(service: &Service, verb: &Verb, case: Option<&str>) -> Result<()> {
    match verb {
        Verb::Signal { signal, .. } => Ok(check_known(&service.reader, Named::Signal, signal, case).await?),
        Verb::RaiseTicket { ticket } => Ok(check_known(&service.reader, Named::Ticket, ticket, case).await?),
        _ => Ok(()),
    }
}

async fn apply(
    service: &Service,
    caller: &Caller,
    id: String,
    revision: Option<u64>,
    verb: Verb,
    Minimal(minimal): Minimal,
) -> Result<Response> {
    check_names(service, &verb, Some(&id)).await?;
    let applied = if minimal {
        Applied::Minimal(Receipt {
            revision: commands::apply_quietly(&service.writer, caller, &id, revision, verb).await?,
            id,
        })
    } else {
        Applied::Whole(Box::new(commands::apply(&service.writer, caller, &id, revision, verb).await?))
    };
    Ok(live(Json(applied)))
}
