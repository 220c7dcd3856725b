//! What records tell each other.
//!
//! Letters that can cross partitions (`Watch`, `DependencyResolved`, `DependencyGone`, `Operate`, `Offer`, `Grant`,
//! [`Outcome`]) may arrive twice and in any order.

use casework_calendar::Instant;
use casework_model::{Matching, Name, Segment};
use minicbor::{Decode, Encode};

use crate::keys::Offer;
use crate::mutex::{Bid, MutexId};
use crate::paged::Table;
use crate::stored::{self, Blob, Stored};
use crate::{Actor, Address, CascadesSeen, CaseId, Id, Inherited, Json, Kind, Lane, Resolution, Result, Version};

/// The W3C `traceparent` of the request that caused something. The engine only carries it.
pub type Trace = Box<str>;

/// A letter on its way.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Letter {
    #[n(0)]
    pub to: Address,
    /// The lane on which it makes that record due.
    #[n(1)]
    pub lane: Lane,
    /// When it was sent and what it says, in an envelope of its own, so that a process can pass it on unread.
    #[n(2)]
    pub body: Blob,
}

impl Letter {
    pub fn new(to: Address, lane: Lane, at: Instant, content: &impl Encode<()>) -> Self {
        Self { to, lane, body: Blob(stored::encode(&(at, content))) }
    }
}

/// The letters in a record's mail, each with the time it was sent. A piece of mail is a stored list of the bodies of the
/// letters that one commit sent to the record.
pub fn read_mail<L: Stored>(mail: &[impl AsRef<[u8]>]) -> Result<Vec<(Instant, L)>> {
    let mut letters = Vec::new();
    for piece in mail {
        for body in stored::decode::<Vec<Blob>>(piece.as_ref())? {
            letters.push(stored::decode(&body)?);
        }
    }
    Ok(letters)
}

/// To a case.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum CaseLetter {
    /// Tell this dependant when you resolve. If you still have the status that it has heard of, wait for the next time.
    #[n(0)]
    Watch(#[n(0)] CaseId, #[n(1)] Option<Name>),
    /// This descendant has work behind your lock.
    #[n(1)]
    Park(#[n(0)] CaseId),
    /// The lock that you were parked behind has changed.
    #[n(2)]
    Wake,
    /// Report to the family's dependency index from now on, and so shall your children.
    #[n(3)]
    Enlist,
    #[n(4)]
    Start,
    #[n(5)]
    ChildResolved {
        #[n(0)]
        key: Name,
        #[n(1)]
        status: Name,
        #[n(2)]
        result: Json,
    },
    #[n(6)]
    ChildReopened {
        #[n(0)]
        key: Name,
    },
    #[n(7)]
    DependencyResolved {
        #[n(0)]
        case: CaseId,
        #[n(1)]
        status: Name,
    },
    /// Only 0.1.0 sends this.
    #[n(8)]
    Cascade(#[n(0)] Resolution),
    /// `cases` is the list for `into`, if the wait has one, or its length if it is too long. `at_once`: it was over when it began.
    #[n(9)]
    WaitEnded {
        #[n(0)]
        wait: Id,
        #[n(1)]
        at_once: bool,
        #[n(2)]
        impossible: bool,
        #[n(3)]
        cases: Json,
    },
    #[n(10)]
    WaitImpossible {
        #[n(0)]
        wait: Id,
        #[n(1)]
        why: String,
    },
    #[n(11)]
    RunFlow(#[n(0)] Box<FlowRequest>),
    #[n(12)]
    CancelFlow(#[n(0)] Caller),
    #[n(13)]
    FlowEnded {
        #[n(0)]
        flow: Id,
        #[n(1)]
        activation: Id,
        #[n(2)]
        result: Result<Json, String>,
    },
    #[n(14)]
    Signal {
        #[n(0)]
        name: Name,
        #[n(1)]
        data: Json,
        #[n(2)]
        actor: Actor,
        #[n(3)]
        sending: Option<Sending>,
    },
    #[n(15)]
    CallEnded {
        #[n(0)]
        call: Id,
        #[n(1)]
        queue: Name,
        #[n(2)]
        result: Result<Json, Box<CallFailure>>,
        /// Tells the call from one of the same number that a purged case of this id made. 0.1.0 left it out.
        #[n(3)]
        idempotency_key: Option<String>,
        #[n(4)]
        trace: Option<Trace>,
    },
    /// One item of a bulk operation, dated when the operation chose its items.
    #[n(16)]
    Operate {
        #[n(0)]
        item: OperationItem,
        #[n(1)]
        actor: Actor,
        #[n(2)]
        mend: Mend,
    },
    /// An ancestor has cascaded. It only prompts a turn, as every turn looks at the ancestors.
    #[n(17)]
    Cascaded,
    /// The case that you asked to hear from does not exist.
    #[n(18)]
    DependencyGone(#[n(0)] CaseId),
    #[n(19)]
    Offer(#[n(0)] Box<Offer>),
    /// Keep this in place of a child's result.
    #[n(20)]
    ResultRedacted {
        #[n(0)]
        key: Name,
        #[n(1)]
        result: Json,
    },
    /// These are now the teams that you have if your type names none.
    #[n(21)]
    Inherit(#[n(0)] Option<Inherited>),
    /// This flow may enter its `exclusive` block.
    #[n(23)]
    Grant(#[n(0)] Box<Bid>),
}

impl CaseLetter {
    pub fn trace(&self) -> Option<&Trace> {
        match self {
            Self::CallEnded { trace, .. } => trace.as_ref(),
            Self::Offer(offer) => offer.signal.as_ref()?.sent.trace.as_ref(),
            _ => None,
        }
    }

    pub fn lane(&self) -> Lane {
        match self {
            Self::Watch(..) | Self::Park(_) | Self::Wake | Self::Enlist | Self::ResultRedacted { .. } => Lane::Inbox,
            Self::Inherit(_) | Self::Grant(_) => Lane::Inbox,
            Self::Signal { .. } | Self::Offer(_) | Self::CallEnded { .. } | Self::Operate { .. } => Lane::Inbox,
            Self::Start
            | Self::ChildResolved { .. }
            | Self::ChildReopened { .. }
            | Self::DependencyResolved { .. }
            | Self::DependencyGone(_)
            | Self::Cascade(_)
            | Self::Cascaded
            | Self::WaitEnded { .. }
            | Self::WaitImpossible { .. }
            | Self::RunFlow(_)
            | Self::CancelFlow(_)
            | Self::FlowEnded { .. } => Lane::FlowDependencies,
        }
    }

    pub fn to(&self, to: &CaseId, at: Instant) -> Letter {
        Letter::new(to.into(), self.lane(), at, self)
    }
}

/// How a signal was sent.
#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct Sending {
    #[n(0)]
    pub at: Instant,
    /// The sender had the right to `update` the case.
    #[n(1)]
    pub may_update: bool,
    /// The case was locked, so the holder's later verbs go before the signal.
    #[n(2)]
    pub behind_lock: bool,
}

/// A subflow for another case to run.
#[derive(Clone, Debug, Encode, Decode)]
pub struct FlowRequest {
    /// Absent for a spin-off.
    #[n(0)]
    pub caller: Option<Caller>,
    #[n(1)]
    pub flow: Name,
    #[n(2)]
    pub page: Option<Vec<Segment>>,
    #[n(3)]
    pub params: Json,
    #[n(4)]
    pub depth: u32,
    /// The mutexes that stay held while the caller waits, if there are any.
    #[n(5)]
    pub held: Option<Vec<MutexId>>,
}

/// The flow that waits for a subflow in another case.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Caller {
    #[n(0)]
    pub case: CaseId,
    #[n(1)]
    pub flow: Id,
    #[n(2)]
    pub activation: Id,
}

/// What a bulk operation does to one case.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum Mend {
    #[n(0)]
    Retry(#[n(0)] Id),
    #[n(1)]
    Skip(#[n(0)] Id),
    #[n(2)]
    Migrate {
        #[n(0)]
        from: Version,
        #[n(1)]
        to: Version,
    },
    /// The calendar's name; `None` for every calendar.
    #[n(3)]
    Recalculate(#[n(0)] Option<Name>),
    /// The longest that a resolved family is to stay in the store.
    #[n(4)]
    Retain(#[n(0)] Name),
    /// The verb of the operation's [`Ruling`](crate::Ruling).
    #[n(5)]
    Verb,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct OperationItem {
    #[n(0)]
    pub operation: Address,
    #[n(1)]
    pub position: u64,
    /// Tells the operation from an expired one that had the same `Idempotency-Key`, and so the same address.
    #[n(2)]
    pub started_at: Option<Instant>,
}

/// To an operation: how one of its items went.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Outcome {
    #[n(0)]
    pub position: u64,
    #[n(1)]
    pub error: Option<String>,
    /// There was nothing left to do: something else had dealt with the item.
    #[cbor(n(2), default)]
    pub is_gone: bool,
}

impl OperationItem {
    /// What tells its operation from any other.
    pub fn of(&self) -> (Address, Option<Instant>) {
        (self.operation.clone(), self.started_at)
    }

    pub fn report(&self, error: Option<String>, at: Instant) -> Letter {
        self.letter(error, false, at)
    }

    pub fn report_gone(&self, at: Instant) -> Letter {
        self.letter(None, true, at)
    }

    fn letter(&self, error: Option<String>, is_gone: bool, at: Instant) -> Letter {
        Letter::new(self.operation.clone(), Lane::Inbox, at, &Outcome { position: self.position, error, is_gone })
    }

    /// Adds it to the items that a case has done, and returns whether it was among them. Those of operations that began
    /// over a day before are forgotten: they have been counted, so a late copy's report is ignored.
    pub(crate) fn mark(&self, done: &mut Table<(Instant, u64), ()>) -> Result<bool> {
        let (mut bytes, started_at) = (Vec::new(), self.started_at.unwrap_or_default());
        stored::append(self, &mut bytes);
        done.take(..(started_at.plus_millis(-24 * 60 * 60 * 1000), 0))?;
        Ok(done.insert((started_at, xxhash_rust::xxh3::xxh3_64(&bytes)), ())?.is_some())
    }
}

/// To a call's record, which the first letter brings into being. It is applied in the commit that sends it.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum CallLetter {
    #[n(0)]
    Make(#[n(0)] CallOrder),
    #[n(1)]
    Cancel,
    /// Begin no more attempts, and answer with `CallEnded` once none is running. `Cancel` follows that.
    #[n(2)]
    Stop,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct CallOrder {
    #[n(0)]
    pub case: CaseId,
    #[n(1)]
    pub call: Id,
    #[n(2)]
    pub action: Name,
    #[n(3)]
    pub input: Json,
    /// The same for every attempt, and after a retry of its broken item.
    #[n(4)]
    pub idempotency_key: String,
    /// Present if it retries a broken item, so the action's server may have seen the key.
    #[n(5)]
    pub retries: Option<Id>,
    /// No attempt is made after a later cascade.
    #[n(6)]
    pub cascades_seen: Option<CascadesSeen>,
    #[n(7)]
    pub group: Option<Name>,
    /// From 0 to 100. 0.1.0 left it out.
    #[n(8)]
    pub priority: Option<u8>,
    /// Present if the call has an `undo`, which must not overtake any of its attempts.
    #[n(9)]
    pub has_undo: Option<bool>,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct CallFailure {
    #[n(0)]
    pub message: String,
    #[n(1)]
    pub status: Option<u16>,
    #[n(2)]
    pub body: Json,
    #[n(3)]
    pub attempts: u32,
    /// Each attempt was refused, or never reached the action.
    #[cbor(n(4), default)]
    pub had_no_effect: bool,
}

impl CallFailure {
    /// A failure of casework's own, which says nothing of the call's effect.
    pub fn new(message: String) -> Self {
        Self { message, status: None, body: Json::default(), attempts: 1, had_no_effect: false }
    }
}

impl CallLetter {
    pub fn address(case: &CaseId, call: Id) -> Address {
        Address::within(case, Kind::CALL, call)
    }

    /// The call that a record is named after.
    pub fn id_in(address: &Address) -> Id {
        Id(address.name().parse().unwrap_or(0))
    }

    pub(crate) fn to(&self, case: &CaseId, call: Id, action: &Name, at: Instant) -> Letter {
        Letter::new(Self::address(case, call), Lane::Action(action.clone()), at, self)
    }
}

/// To a family's dependency index.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum FamilyLetter {
    /// A case exists, and has had these statuses since `New` or since its last letter, in this order. With no status,
    /// a result is one that has been redacted.
    #[n(0)]
    Member {
        #[n(0)]
        case: CaseId,
        #[n(1)]
        case_type: Name,
        #[n(2)]
        statuses: Vec<Name>,
        #[n(3)]
        result: Json,
    },
    #[n(1)]
    Await {
        #[n(0)]
        case: CaseId,
        #[n(1)]
        wait: Id,
        #[n(2)]
        terms: Terms,
    },
    #[n(2)]
    Forget {
        #[n(0)]
        case: CaseId,
        #[n(1)]
        wait: Id,
    },
    /// Say again whether the wait is impossible.
    #[n(3)]
    Recheck {
        #[n(0)]
        case: CaseId,
        #[n(1)]
        wait: Id,
    },
}

/// A `cases` wait with its expressions worked out.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Terms {
    #[n(0)]
    pub scope: CaseId,
    #[n(1)]
    pub types: Vec<Name>,
    #[n(2)]
    pub status: Option<Name>,
    #[n(3)]
    pub matching: Matching,
    #[n(4)]
    pub after_wait_begins: bool,
    #[n(5)]
    pub continue_if_none: bool,
    #[n(6)]
    pub continue_if_impossible: bool,
    #[n(7)]
    pub wants_cases: bool,
}

impl FamilyLetter {
    /// The address of the dependency index of a case's family.
    pub fn address(member: &CaseId) -> Address {
        Address::of_family(member, Kind::FAMILY)
    }

    pub(crate) fn to(&self, member: &CaseId, at: Instant) -> Letter {
        Letter::new(Self::address(member), Lane::FlowDependencies, at, self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_remembers_the_items_of_a_day_of_operations() {
        let mut done = Table::default();
        for hour in 0..100 {
            let started_at = Some(Instant::from_millis(hour * 3_600_000));
            let item = OperationItem { operation: Address::parse("!operation:a"), position: 0, started_at };
            assert_eq!([item.mark(&mut done).unwrap(), item.mark(&mut done).unwrap()], [false, true]);
        }
        assert_eq!(done.loaded().len(), 25);
    }
}
