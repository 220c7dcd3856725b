//! What a stored case has yet to do: its agenda, its unsent mail, and the rest of a run that outlasted a turn.

use std::collections::BTreeMap;

use casework_calendar::Instant;
use casework_model::Name;
use serde::{Deserialize, Serialize};

use super::parts::Progress;
use crate::{Actor, Birth, CaseId, CaseLetter, Id, Lane, Letter, Requirement};

/// The lanes of a case's own work, as the agenda sorts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum CaseLane {
    Sla,
    FlowDependencies,
    Inbox,
}

impl CaseLane {
    pub const ALL: [Self; 3] = [Self::Sla, Self::FlowDependencies, Self::Inbox];

    pub fn lane(self) -> Lane {
        match self {
            Self::Sla => Lane::Sla,
            Self::FlowDependencies => Lane::FlowDependencies,
            Self::Inbox => Lane::Inbox,
        }
    }

    pub fn until(self, time: Instant) -> std::ops::RangeInclusive<Slot> {
        Slot { lane: self, at: Instant::MIN, id: Id::MIN }..=Slot { lane: self, at: time, id: Id::MAX }
    }
}

/// A place in the agenda. A timer or an SLA stands under its own id, so ties go in the order scheduled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub lane: CaseLane,
    pub at: Instant,
    pub id: Id,
}

impl Slot {
    pub fn timer(at: Instant, id: Id) -> Self {
        Self { lane: CaseLane::Sla, at, id }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Task {
    Timer,
    Sla,
    Letter(Box<CaseLetter>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Outgoing {
    Letter(Letter),
    Birth(Box<Birth>),
}

/// The consequences of one input, which are seen through before the next, over several turns if need be.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub actor: Actor,
    /// The last is done first.
    pub stack: Vec<Work>,
    /// How often each flow has entered each step; under [`Id::MIN`], how often each stage has been entered.
    pub entries: BTreeMap<(Id, u32), u32>,
    /// Ids above this one were made by this run.
    pub began_after: Id,
    pub steps: u64,
    /// Whether the revision is to go up.
    pub revised: bool,
    /// Edits of the dependencies that wait for a commit to make them visible.
    pub checks: Vec<Check>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Work {
    /// Run the flow's next step.
    Step(Id),
    /// Start the next branch of the flow's split, if it is still the one that begins with `first`.
    Branch {
        flow: Id,
        first: Id,
    },
    Stage(Progress),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Check {
    /// The flow whose `depend_on` this is; absent for the verb.
    pub flow: Option<Id>,
    /// That step's status, which is set only if the step turns out to be able to run.
    pub status: Option<Name>,
    pub add: Vec<Requirement>,
    pub remove: Vec<CaseId>,
}

impl Run {
    pub fn new(actor: Actor, began_after: Id) -> Self {
        let (stack, entries, checks) = Default::default();
        Self { actor, stack, entries, began_after, steps: 0, revised: false, checks }
    }

    pub fn is_over(&self) -> bool {
        self.stack.is_empty() && self.checks.is_empty()
    }
}
