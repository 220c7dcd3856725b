//! The parts of a stored case.

use casework_calendar::Instant;
use casework_model::{FlowRef, Name, Segment};
use minicbor::{Decode, Encode};

use crate::keys::{Digest, KeyLetter, Moment, Waiter};
use crate::mail::{Caller, Terms};
use crate::{Actor, CaseId, Id, Json, Letter, OperationItem};

/// A step of a version.
#[derive(Clone, Copy, Debug, Encode, Decode)]
pub(crate) struct Place {
    #[n(0)]
    pub flow: FlowRef,
    #[n(1)]
    pub step: u32,
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Flow {
    /// Absent until a stage's flow has been entered, as an expression may name it.
    #[n(0)]
    pub place: Option<Place>,
    #[n(1)]
    pub owner: Owner,
    #[n(2)]
    pub state: FlowState,
    #[n(3)]
    pub locals: Locals,
    #[n(4)]
    pub sla: Option<Id>,
    /// How many flows it is nested in.
    #[n(5)]
    pub depth: u32,
}

/// A flow's own variables.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub(crate) struct Locals {
    #[n(0)]
    pub item: FlowItem,
    #[n(1)]
    pub key: Json,
    #[n(2)]
    pub params: Json,
    #[n(3)]
    pub action: Name,
    #[n(4)]
    pub actor: Option<Actor>,
    /// The last person who acted in the flow.
    #[n(5)]
    pub person: Option<Name>,
    #[n(6)]
    pub error: Json,
    /// In escalation steps, the variable `sla`.
    #[n(7)]
    pub escalation: Json,
}

#[derive(Clone, Debug, Default, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum FlowItem {
    #[default]
    #[n(0)]
    None,
    /// A page of the data. `was` is what a for-each found there, for reading if the list has since shrunk.
    #[n(1)]
    Page {
        #[n(0)]
        at: Vec<Segment>,
        #[n(1)]
        was: Json,
    },
    /// A value that is not part of the data, such as an element of a parameter.
    #[n(2)]
    Loose(#[n(0)] Json),
}

impl FlowItem {
    /// What the flow itself keeps of it.
    pub fn value_mut(&mut self) -> Option<&mut Json> {
        if let Self::Page { was: value, .. } | Self::Loose(value) = self { Some(value) } else { None }
    }
}

/// Who hears when a flow ends.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum Owner {
    /// The position among the stage's flows.
    #[n(0)]
    Stage(#[n(0)] u32),
    #[n(1)]
    Caller(#[n(0)] Id),
    /// The flow that split.
    #[n(2)]
    Split(#[n(0)] Id),
    #[n(3)]
    SpinOff,
    /// A flow of another case.
    #[n(4)]
    Remote(#[n(0)] Caller),
    /// The SLA whose `do` steps these are.
    #[n(5)]
    Escalation(#[n(0)] Id),
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum FlowState {
    /// A stage's flow whose `when` is yet to be tested, or a branch that has not had its turn.
    #[n(0)]
    Unstarted,
    #[n(1)]
    Ready,
    #[n(2)]
    Assigned(#[n(0)] Id),
    #[n(3)]
    Calling(#[n(0)] Id),
    #[n(4)]
    InSubflow(#[n(0)] Id),
    #[n(5)]
    InOtherCase {
        #[n(0)]
        case: CaseId,
        #[n(1)]
        activation: Id,
    },
    #[n(6)]
    Split(#[n(0)] Box<Split>),
    /// Its dependencies are provisional.
    #[n(7)]
    Checking,
    #[n(8)]
    Broken(#[n(0)] Id),
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Split {
    /// The branches are the flows numbered from this one.
    #[n(0)]
    pub first: Id,
    #[n(1)]
    pub total: u64,
    #[n(2)]
    pub started: u64,
    #[n(3)]
    pub ended: u64,
    /// For a `count` join: how many are still needed, and with which status.
    #[n(4)]
    pub missing: u64,
    #[n(5)]
    pub status: Option<Name>,
    /// The broken item of a `when` or `exit_when` that could not be worked out.
    #[n(6)]
    pub broken: Option<Id>,
}

#[derive(Debug, Encode, Decode)]
pub(crate) struct Ended {
    #[n(0)]
    pub key: Json,
    #[n(1)]
    pub status: Name,
    #[n(2)]
    pub result: Json,
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Assignment {
    #[n(0)]
    pub flow: Id,
    #[n(1)]
    pub place: Place,
    #[n(2)]
    pub awaits: Awaits,
    #[n(3)]
    pub key: Json,
    #[n(4)]
    pub workbasket: Option<Name>,
    #[n(5)]
    pub operator: Option<Name>,
    #[n(6)]
    pub instructions: Option<String>,
    #[n(7)]
    pub view: Json,
    /// Absent unless an expression gives some of its actions.
    #[n(8)]
    pub offered: Option<Box<Offered>>,
    #[n(9)]
    pub sla: Option<Id>,
    #[n(10)]
    pub added_urgency: i32,
    /// Milliseconds from the case's creation.
    #[n(11)]
    pub opened_after: i64,
}

#[derive(Clone, Debug, Default, Encode, Decode)]
pub(crate) struct Offered {
    #[n(0)]
    pub primary: Vec<Name>,
    #[n(1)]
    pub local: Vec<Name>,
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum Awaits {
    #[n(0)]
    Person {
        #[n(0)]
        screen: u32,
    },
    #[n(1)]
    Timer {
        #[n(0)]
        at: Instant,
        #[n(1)]
        business: Option<Box<(Name, Basis)>>,
    },
    #[n(2)]
    Until(#[n(0)] Instant),
    #[n(3)]
    Children,
    /// Only the family's dependency index can tell whether it is over on entry, which would not count as waiting. So it
    /// keeps the [`Run::entries`] that led to it.
    #[n(4)]
    Cases {
        #[n(0)]
        terms: Box<Terms>,
        #[n(1)]
        broken: Option<Id>,
        #[n(2)]
        entries: Vec<((Id, u32), u32)>,
    },
    #[n(5)]
    Signal(#[n(0)] Name, #[n(1)] Option<Box<Keyed>>),
}

impl Awaits {
    pub fn due_at(&self) -> Option<Instant> {
        match self {
            Self::Timer { at, .. } | Self::Until(at) => Some(*at),
            Self::Person { .. } | Self::Children | Self::Cases { .. } | Self::Signal(..) => None,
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
            Self::Signal(..) => "signal",
        }
    }
}

impl Assignment {
    pub fn is_task(&self) -> bool {
        matches!(self.awaits, Awaits::Person { .. })
    }

    /// The name and the key of the signal that it waits for.
    pub fn signal(&self) -> Option<(&Name, Option<&Keyed>)> {
        if let Awaits::Signal(name, keyed) = &self.awaits { Some((name, keyed.as_deref())) } else { None }
    }

    /// Why it refused the last signal that its key offered it.
    pub fn refusal_mut(&mut self) -> Option<&mut String> {
        let Awaits::Signal(_, Some(keyed)) = &mut self.awaits else { return None };
        keyed.refused.as_mut().map(|(_, why)| why)
    }

    pub fn calendar(&self) -> Option<&Name> {
        if let Awaits::Timer { business: Some(business), .. } = &self.awaits { Some(&business.0) } else { None }
    }
}

/// What a signal wait with a key has besides.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) struct Keyed {
    #[n(0)]
    pub key: Name,
    #[n(1)]
    pub since: Moment,
    /// The number of the last offer that it refused, and why.
    #[n(2)]
    pub refused: Option<(u64, String)>,
}

impl Keyed {
    pub fn waiter(&self, case: &CaseId, wait: Id) -> Waiter {
        Waiter { since: self.since, case: case.clone(), wait }
    }

    pub fn cancelled(&self, signal: &str, case: &CaseId, wait: Id, now: Instant) -> Letter {
        KeyLetter::Cancelled(self.waiter(case, wait)).to(Digest::of(signal, &self.key), now)
    }
}

/// How a time was worked out on a calendar, so that it can be worked out again when the calendar has changed.
#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Basis {
    /// `None`: the start of the SLA.
    #[n(0)]
    pub from: Option<Instant>,
    #[n(1)]
    pub duration: Name,
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Sla {
    #[n(0)]
    pub name: Name,
    #[n(1)]
    pub owner: SlaOwner,
    #[n(2)]
    pub calendar: Option<Name>,
    /// When its owner started.
    #[n(3)]
    pub began: Instant,
    #[n(4)]
    pub start: Milestone,
    #[n(5)]
    pub goal: Option<Milestone>,
    #[n(6)]
    pub deadline: Option<Milestone>,
    #[n(7)]
    pub repeats: Option<Repeats>,
    #[n(8)]
    pub added_urgency: i32,
    #[n(9)]
    pub paused_at: Option<Instant>,
    /// The time under which it stands in the agenda.
    #[n(10)]
    pub booked: Option<Instant>,
    /// Its escalation flows that have not ended.
    #[n(11)]
    pub escalations: Vec<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum SlaOwner {
    #[n(0)]
    Case,
    #[n(1)]
    Stage,
    #[n(2)]
    Flow(#[n(0)] Id),
    #[n(3)]
    Assignment(#[n(0)] Id),
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Milestone {
    #[n(0)]
    pub at: Instant,
    #[n(1)]
    pub basis: Option<Basis>,
    #[n(2)]
    pub fired: bool,
    /// Whether its time has passed, where `fired` does not tell: a lock keeps it from firing, or it has fired and then
    /// been moved into the future.
    #[n(3)]
    pub passed: Option<bool>,
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Repeats {
    #[n(0)]
    pub every: Name,
    #[n(1)]
    pub times: Option<u32>,
    #[n(2)]
    pub fired: u32,
    /// The repeat from which the later ones count, and its time: at first number 0, the deadline.
    #[n(3)]
    pub anchor: (u32, Instant),
    /// Absent before the deadline and after the last.
    #[n(4)]
    pub next: Option<Instant>,
    /// Without a calendar: the milliseconds that pauses have added to each repeat since the anchor was set.
    #[n(5)]
    pub delay: Option<i64>,
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Call {
    #[n(0)]
    pub action: Name,
    #[n(1)]
    pub step: Name,
    #[n(2)]
    pub input: Json,
    #[n(3)]
    pub purpose: Purpose,
    /// The call that it repeats, or itself: the source of its idempotency key.
    #[n(4)]
    pub original: Id,
    /// The operation that waits to hear how this retry goes.
    #[n(5)]
    pub retry: Option<OperationItem>,
    #[n(6)]
    pub group: Option<Name>,
    /// Absent for the case's urgency.
    #[n(7)]
    pub priority: Option<u8>,
}

impl Call {
    /// A first call, of no group.
    pub fn new(action: Name, step: Name, input: Json, purpose: Purpose) -> Self {
        Self { action, step, input, purpose, original: Id::MIN, retry: None, group: None, priority: None }
    }

    pub fn flow(&self) -> Option<Id> {
        if let Purpose::Flow(flow) = self.purpose { Some(flow) } else { None }
    }
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum Purpose {
    /// This flow waits for it.
    #[n(0)]
    Flow(#[n(0)] Id),
    /// Nothing waits for it, and the reply goes to this place in the data.
    #[n(1)]
    Detached(#[n(0)] Option<Vec<Segment>>),
    #[n(2)]
    StatusFeed,
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Broken {
    #[n(0)]
    pub cause: Cause,
    #[n(1)]
    pub step: Name,
    #[n(2)]
    pub error: String,
    #[n(3)]
    pub queue: Name,
    #[n(4)]
    pub attempts: u32,
    #[n(5)]
    pub at: Instant,
}

/// What a retry does again.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum Cause {
    #[n(0)]
    Step(#[n(0)] Id),
    #[n(1)]
    Call(#[n(0)] Box<Call>),
    /// With the expression that failed, if it was one.
    #[n(2)]
    Stage(#[n(0)] Progress, #[n(1)] Option<StageKey>),
    /// A case's or a stage's SLA that could not start.
    #[n(3)]
    Sla(#[n(0)] SlaOwner),
    /// A `cases` wait that cannot end.
    #[n(4)]
    Wait(#[n(0)] Id),
    #[n(5)]
    Dependency(#[n(0)] CaseId),
    /// The condition of this flow's join, with the `item` and `key` of the branch that had just ended.
    #[n(6)]
    Join(#[n(0)] Id, #[n(1)] Box<(FlowItem, Json)>),
}

/// An expression on the way from one stage to another.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum StageKey {
    #[n(0)]
    SkipWhen(#[n(0)] Name),
    #[n(1)]
    Status(#[n(0)] Name),
    /// The `status` and the `child_status` of a `resolve`.
    #[n(2)]
    FinalStatus,
    #[n(3)]
    ChildStatus,
}

/// A move between stages that no step asked for.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum Progress {
    /// Do what the stage's `then` says.
    #[n(0)]
    Then,
    /// Enter the first primary stage that is not skipped: after this one, or of all.
    #[n(1)]
    After(#[n(0)] Option<Name>),
    #[n(2)]
    Enter(#[n(0)] Name),
}

#[derive(Debug, Encode, Decode)]
pub(crate) struct Attachment {
    #[n(0)]
    pub name: String,
    #[n(1)]
    pub url: String,
    #[n(2)]
    pub at: Instant,
    #[n(3)]
    pub by: Actor,
}

#[derive(Debug, Encode, Decode)]
pub(crate) struct Child {
    /// Its place in the order of creation.
    #[n(0)]
    pub number: u64,
    #[n(1)]
    pub case_type: Name,
    /// Its status and result, while it is resolved.
    #[n(2)]
    pub resolution: Option<(Name, Json)>,
    /// The length of that result, if there was no room to keep it.
    #[n(3)]
    pub dropped: Option<usize>,
}

#[derive(Debug, Default, Encode, Decode)]
pub(crate) struct ChildCounts {
    #[n(0)]
    pub total: u64,
    #[n(1)]
    pub open: u64,
    /// Every number up to this one is in use as a key.
    #[n(2)]
    pub numbered: u64,
    /// The length of the results that are kept, apart from those that 0.1.0 stored.
    #[n(3)]
    pub result_bytes: Option<usize>,
}

#[derive(Debug, Encode, Decode)]
pub(crate) struct Dependency {
    #[n(0)]
    pub order: Id,
    #[cbor(n(1), decode_with = "crate::names::decode_optional_normal")]
    pub needs: Option<Name>,
    #[n(2)]
    pub state: DependencyState,
}

#[derive(Debug, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum DependencyState {
    /// Named at creation, with the status that it was known to be resolved with. The start takes it from there.
    #[n(0)]
    Unwatched(#[n(0)] Option<Name>),
    /// Visible to other cases' searches for a cycle, but not yet through its own.
    #[n(1)]
    Provisional,
    #[n(2)]
    Waiting,
    #[n(3)]
    Satisfied,
    /// With the broken item that says so, if no ticket was caught.
    #[n(4)]
    Failed(#[n(0)] Option<Id>),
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
#[derive(Debug, Encode, Decode)]
pub(crate) struct Blocked {
    #[n(0)]
    pub status: Name,
    #[n(1)]
    pub then: Progress,
}

/// A case's standing with its family's dependency index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum Reporting {
    /// No wait looks at its type, or it is alone in its family.
    #[default]
    #[n(0)]
    Silent,
    #[n(1)]
    Reports,
    /// Versions are mixed in the family, so every member reports, whatever its type.
    #[n(2)]
    Enlisted,
}
