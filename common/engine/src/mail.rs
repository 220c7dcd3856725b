//! What records tell each other.
//!
//! Letters are stored, so new variants go at the end. Those that can cross partitions (`Watch`, `DependencyResolved`,
//! `Operate`, [`Outcome`]) may arrive twice and in any order.

use casework_calendar::Instant;
use casework_model::{Matching, Name, Segment};
use compact_str::{CompactString, format_compact};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Actor, CaseId, Id, Json, Lane, Resolution, Result, Version};

/// A letter on its way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Letter {
    /// A record's id.
    pub to: CompactString,
    pub lane: Lane,
    /// Bodies for one record may be joined end to end.
    pub body: Vec<u8>,
}

impl Letter {
    pub fn new(to: CompactString, lane: Lane, at: Instant, letter: &impl Serialize) -> Result<Self> {
        Ok(Self { to, lane, body: postcard::to_stdvec(&(at, letter))? })
    }
}

/// The letters in a record's mail, each with the time it was sent.
pub fn read_mail<L: DeserializeOwned>(parcels: &[impl AsRef<[u8]>]) -> Result<Vec<(Instant, L)>> {
    let mut letters = Vec::new();
    for parcel in parcels {
        let mut rest = parcel.as_ref();
        while !rest.is_empty() {
            let (letter, after) = postcard::take_from_bytes(rest)?;
            letters.push(letter);
            rest = after;
        }
    }
    Ok(letters)
}

/// To a case.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CaseLetter {
    /// Tell this dependant when you resolve.
    Watch(CaseId),
    /// This descendant has work behind your lock.
    Park(CaseId),
    /// The lock that you were parked behind has changed.
    Wake,
    /// Report to the family's dependency index from now on, and so shall your children.
    Enlist,
    Start,
    ChildResolved {
        key: Name,
        status: Name,
        result: Json,
    },
    ChildReopened {
        key: Name,
    },
    DependencyResolved {
        case: CaseId,
        status: Name,
    },
    Cascade(Resolution),
    /// `cases` is the list for `into`, if the wait has one. `at_once`: it was over when it began.
    WaitEnded {
        wait: Id,
        at_once: bool,
        impossible: bool,
        cases: Json,
    },
    WaitImpossible {
        wait: Id,
        why: String,
    },
    RunFlow(Box<FlowRequest>),
    CancelFlow(Caller),
    FlowEnded {
        flow: Id,
        activation: Id,
        result: Result<Json, String>,
    },
    Signal {
        name: Name,
        data: Json,
        actor: Actor,
    },
    CallEnded {
        call: Id,
        queue: Name,
        result: Result<Json, Box<CallFailure>>,
    },
    /// One item of a bulk operation.
    Operate {
        item: OperationItem,
        actor: Actor,
        mend: Mend,
    },
}

impl CaseLetter {
    pub fn lane(&self) -> Lane {
        match self {
            Self::Watch(_) | Self::Park(_) | Self::Wake | Self::Enlist => Lane::Inbox,
            Self::Signal { .. } | Self::CallEnded { .. } | Self::Operate { .. } => Lane::Inbox,
            Self::Start
            | Self::ChildResolved { .. }
            | Self::ChildReopened { .. }
            | Self::DependencyResolved { .. }
            | Self::Cascade(_)
            | Self::WaitEnded { .. }
            | Self::WaitImpossible { .. }
            | Self::RunFlow(_)
            | Self::CancelFlow(_)
            | Self::FlowEnded { .. } => Lane::FlowDependencies,
        }
    }

    pub fn to(&self, to: &CaseId, at: Instant) -> Result<Letter> {
        Letter::new(to.as_str().into(), self.lane(), at, self)
    }
}

/// A subflow for another case to run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FlowRequest {
    /// Absent for a spin-off.
    pub caller: Option<Caller>,
    pub flow: Name,
    pub page: Option<Vec<Segment>>,
    pub params: Json,
    pub depth: u32,
}

/// The flow that waits for a subflow in another case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    pub case: CaseId,
    pub flow: Id,
    pub activation: Id,
}

/// What a bulk operation does to one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mend {
    Retry(Id),
    Skip(Id),
    Migrate {
        from: Version,
        to: Version,
    },
    /// The calendar's name; `None` for every calendar.
    Recalculate(Option<Name>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OperationItem {
    /// The operation's record.
    pub operation: CompactString,
    pub position: u64,
}

/// To an operation: how one of its items went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub position: u64,
    pub error: Option<String>,
}

impl OperationItem {
    pub fn report(&self, error: Option<String>, at: Instant) -> Result<Letter> {
        Letter::new(self.operation.clone(), Lane::Inbox, at, &Outcome { position: self.position, error })
    }
}

/// To a call's record, which the first letter brings into being.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CallLetter {
    Make(CallOrder),
    Cancel,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallOrder {
    pub case: CaseId,
    pub call: Id,
    pub action: Name,
    pub input: Json,
    /// The same for every attempt, and after a retry of its broken item.
    pub idempotency_key: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallFailure {
    pub message: String,
    pub status: Option<u16>,
    pub body: Json,
    pub attempts: u32,
}

impl CallLetter {
    /// The id of a call's record.
    pub fn address(case: &CaseId, call: Id) -> CompactString {
        format_compact!("{case}!call:{call}")
    }

    pub(crate) fn to(&self, case: &CaseId, call: Id, action: &Name, at: Instant) -> Result<Letter> {
        Letter::new(Self::address(case, call), Lane::Action(action.clone()), at, self)
    }
}

/// To a family's dependency index.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FamilyLetter {
    /// A case exists, and has had these statuses since `New` or since its last letter, in this order.
    Member {
        case: CaseId,
        case_type: Name,
        statuses: Vec<Name>,
        result: Json,
    },
    Await {
        case: CaseId,
        wait: Id,
        terms: Terms,
    },
    Forget {
        case: CaseId,
        wait: Id,
    },
    /// Say again whether the wait is impossible.
    Recheck {
        case: CaseId,
        wait: Id,
    },
}

/// A `cases` wait with its expressions worked out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    pub scope: CaseId,
    pub types: Vec<Name>,
    pub status: Option<Name>,
    pub matching: Matching,
    pub after_wait_begins: bool,
    pub continue_if_none: bool,
    pub continue_if_impossible: bool,
    pub wants_cases: bool,
}

impl FamilyLetter {
    /// The id of the dependency index of a case's family.
    pub fn address(member: &CaseId) -> CompactString {
        format_compact!("{}!index", member.top())
    }

    pub(crate) fn to(&self, member: &CaseId, at: Instant) -> Result<Letter> {
        Letter::new(Self::address(member), Lane::FlowDependencies, at, self)
    }
}
