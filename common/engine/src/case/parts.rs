//! The parts of a stored case. New fields and variants go at the end, with a new format.

use casework_calendar::Instant;
use casework_model::{FlowRef, Name, Segment};
use serde::{Deserialize, Serialize};

pub(crate) use super::work::*;
use crate::mail::{Caller, Terms};
use crate::{Actor, CaseId, Id, Json, OperationItem};

/// A step of a version.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Place {
    pub flow: FlowRef,
    pub step: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Flow {
    /// Absent until a stage's flow has been entered, as an expression may name it.
    pub place: Option<Place>,
    pub owner: Owner,
    pub state: FlowState,
    pub locals: Locals,
    pub sla: Option<Id>,
    /// How many flows it is nested in.
    pub depth: u32,
}

/// A flow's own variables.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Locals {
    pub item: FlowItem,
    pub key: Json,
    pub params: Json,
    pub action: Name,
    pub actor: Option<Actor>,
    /// The last person who acted in the flow.
    pub person: Option<Name>,
    pub error: Json,
    /// In escalation steps, the variable `sla`.
    pub escalation: Json,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) enum FlowItem {
    #[default]
    None,
    /// A page of the data. `was` is what a for-each found there, for reading if the list has since shrunk.
    Page { at: Vec<Segment>, was: Json },
    /// A value that is not part of the data, such as an element of a parameter.
    Loose(Json),
}

/// Who hears when a flow ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Owner {
    /// The position among the stage's flows.
    Stage(u32),
    Caller(Id),
    /// The flow that split.
    Split(Id),
    SpinOff,
    /// A flow of another case.
    Remote(Caller),
    /// The SLA whose `do` steps these are.
    Escalation(Id),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum FlowState {
    /// A stage's flow whose `when` is yet to be tested, or a branch that has not had its turn.
    Unstarted,
    Ready,
    Assigned(Id),
    Calling(Id),
    InSubflow(Id),
    InOtherCase {
        case: CaseId,
        activation: Id,
    },
    Split(Box<Split>),
    /// Its dependencies are provisional.
    Checking,
    Broken(Id),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Split {
    /// The branches are the flows numbered from this one.
    pub first: Id,
    pub total: u64,
    pub started: u64,
    pub ended: u64,
    /// For a `count` join: how many are still needed, and with which status.
    pub missing: u64,
    pub status: Option<Name>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Ended {
    pub key: Json,
    pub status: Name,
    pub result: Json,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub flow: Id,
    pub place: Place,
    pub awaits: Awaits,
    pub key: Json,
    pub workbasket: Option<Name>,
    pub operator: Option<Name>,
    pub instructions: Option<String>,
    pub view: Json,
    /// Absent unless an expression gives some of its actions.
    pub offered: Option<Box<Offered>>,
    pub sla: Option<Id>,
    pub added_urgency: i32,
    /// Milliseconds from the case's creation.
    pub opened_after: i64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Offered {
    pub primary: Vec<Name>,
    pub local: Vec<Name>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Awaits {
    Person {
        screen: u32,
    },
    Timer {
        at: Instant,
        business: Option<Box<(Name, Basis)>>,
    },
    Until(Instant),
    Children,
    /// Only the family's dependency index can tell whether it is over on entry, which would not count as waiting. So it
    /// keeps the [`Run::entries`] that led to it.
    Cases {
        terms: Box<Terms>,
        broken: Option<Id>,
        entries: Vec<((Id, u32), u32)>,
    },
    Signal(Name),
}

impl Awaits {
    pub fn due_at(&self) -> Option<Instant> {
        match self {
            Self::Timer { at, .. } | Self::Until(at) => Some(*at),
            Self::Person { .. } | Self::Children | Self::Cases { .. } | Self::Signal(_) => None,
        }
    }

    /// The key of the language that made it, which is the flow's `action` when it ends by itself.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Person { .. } => "assignment",
            Self::Timer { .. } => "timer",
            Self::Until(_) => "until",
            Self::Children => "children",
            Self::Cases { .. } => "cases",
            Self::Signal(_) => "signal",
        }
    }
}

impl Assignment {
    pub fn is_task(&self) -> bool {
        matches!(self.awaits, Awaits::Person { .. })
    }

    pub fn calendar(&self) -> Option<&Name> {
        if let Awaits::Timer { business: Some(business), .. } = &self.awaits { Some(&business.0) } else { None }
    }
}

/// How a time was worked out on a calendar, so that it can be worked out again when the calendar has changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Basis {
    /// `None`: the start of the SLA.
    pub from: Option<Instant>,
    pub duration: Name,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sla {
    pub name: Name,
    pub owner: SlaOwner,
    pub calendar: Option<Name>,
    /// When its owner started.
    pub began: Instant,
    pub start: Milestone,
    pub goal: Option<Milestone>,
    pub deadline: Option<Milestone>,
    pub repeats: Option<Repeats>,
    pub added_urgency: i32,
    pub paused_at: Option<Instant>,
    /// The time under which it stands in the agenda.
    pub booked: Option<Instant>,
    /// Its escalation flows that have not ended.
    pub escalations: Vec<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum SlaOwner {
    Case,
    Stage,
    Flow(Id),
    Assignment(Id),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Milestone {
    pub at: Instant,
    pub basis: Option<Basis>,
    pub fired: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Repeats {
    pub every: Name,
    pub times: Option<u32>,
    pub fired: u32,
    /// The repeat from which the later ones count, and its time: at first number 0, the deadline.
    pub anchor: (u32, Instant),
    /// Absent before the deadline and after the last.
    pub next: Option<Instant>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Call {
    pub action: Name,
    pub step: Name,
    pub input: Json,
    pub purpose: Purpose,
    /// The call that it repeats, or itself: the source of its idempotency key.
    pub original: Id,
    /// The operation that waits to hear how this retry goes.
    pub retry: Option<OperationItem>,
}

impl Call {
    pub fn flow(&self) -> Option<Id> {
        if let Purpose::Flow(flow) = self.purpose { Some(flow) } else { None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Purpose {
    /// This flow waits for it.
    Flow(Id),
    /// Nothing waits for it, and the reply goes to this place in the data.
    Detached(Option<Vec<Segment>>),
    StatusFeed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Broken {
    pub cause: Cause,
    pub step: Name,
    pub error: String,
    pub queue: Name,
    pub attempts: u32,
    pub at: Instant,
}

/// What a retry does again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Cause {
    Step(Id),
    Call(Box<Call>),
    Stage(Progress),
    /// A case's or a stage's SLA that could not start.
    Sla(SlaOwner),
    /// A `cases` wait that cannot end.
    Wait(Id),
    Dependency(CaseId),
}

/// A move between stages that no step asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Progress {
    /// Do what the stage's `then` says.
    Then,
    /// Enter the first primary stage that is not skipped: after this one, or of all.
    After(Option<Name>),
    Enter(Name),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Attachment {
    pub name: String,
    pub url: String,
    pub at: Instant,
    pub by: Actor,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Child {
    /// Its place in the order of creation.
    pub number: u64,
    pub case_type: Name,
    /// Its status and result, while it is resolved.
    pub resolution: Option<(Name, Json)>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct ChildCounts {
    pub total: u64,
    pub open: u64,
    /// Every number up to this one is in use as a key.
    pub numbered: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Dependency {
    pub order: Id,
    pub needs: Option<Name>,
    pub state: DependencyState,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum DependencyState {
    /// Named at creation, with the status that it was known to be resolved with. The start takes it from there.
    Unwatched(Option<Name>),
    /// Visible to other cases' searches for a cycle, but not yet through its own.
    Provisional,
    Waiting,
    Satisfied,
    /// With the broken item that says so, if no ticket was caught.
    Failed(Option<Id>),
}

impl Dependency {
    pub fn is_satisfied(&self) -> bool {
        matches!(self.state, DependencyState::Satisfied)
    }

    pub fn is_failed(&self) -> bool {
        matches!(self.state, DependencyState::Failed(_))
    }
}

/// What the case goes back to when its last dependency is satisfied.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Blocked {
    pub status: Name,
    pub then: Progress,
}

/// A case's standing with its family's dependency index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Reporting {
    /// No wait looks at its type, or it is alone in its family.
    #[default]
    Silent,
    Reports,
    /// Versions are mixed in the family, so every member reports, whatever its type.
    Enlisted,
}
