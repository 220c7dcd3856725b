//! What can be asked of a case: by a user, or by the service itself.

use bytes::Bytes;
use casework_calendar::Instant;
use casework_model::{Name, Segment};
use minicbor::{Decode, Encode};
use serde_json::Value;

use crate::{Actor, CaseId, Id, Lock, Requirement};

/// What the caller of a turn asks of the case.
#[derive(Clone, Debug)]
pub enum Instruction {
    Command(Command),
    /// Runs a new case up to its first waits, whatever is paused, having adopted the children created with it.
    Start(Actor, Vec<NewChild>),
    /// Takes on children that are created from outside. Their births are in [`Effects::adopted`](crate::Effects).
    Adopt(Actor, Vec<NewChild>),
    /// Keeps the lock that a turn of a tied descendant has changed.
    KeepLock(Option<Lock>),
    /// Sets when to look again whether the family can be archived.
    RetireAt(Instant),
    /// Notes in the history that the case was set aside for this error at this time, and who has let it run again.
    Release(Actor, String, Instant),
    /// The values that it has erased are in [`Effects::eraser`](crate::Effects), for the records of the case's calls.
    Redact(Redaction),
}

#[derive(Clone, Debug)]
pub struct Redaction {
    pub actor: Actor,
    pub revision: Option<u64>,
    /// Places in the data.
    pub paths: Vec<Vec<Segment>>,
    /// The content of all the case's [`history_rows`](crate::Case::history_rows).
    pub history: Vec<Bytes>,
}

/// The step of a broken item that is a whole record.
pub const WHOLE_RECORD: &str = "(record)";

impl Instruction {
    /// Whether it must come after all the mail that was sent before it.
    pub fn follows_mail(&self) -> bool {
        !matches!(self, Self::KeepLock(_) | Self::RetireAt(_) | Self::Release(..))
    }
}

/// A user's verb.
#[derive(Clone, Debug)]
pub struct Command {
    pub actor: Actor,
    /// The revision that the caller saw.
    pub revision: Option<u64>,
    pub verb: Verb,
}

/// Times are texts, as one without an offset is read in the zone of the case's version.
#[derive(Clone, Debug)]
pub enum Verb {
    Perform {
        assignment: Id,
        action: String,
        data: Option<Value>,
    },
    Continue {
        assignment: Id,
    },
    Reassign {
        assignment: Id,
        route: Route,
    },
    /// Takes a task for the caller, if it is still in one of the workbaskets, ready and unlocked.
    Claim {
        assignment: Id,
        workbaskets: Vec<Name>,
    },
    Update {
        data: Value,
    },
    Attach {
        name: String,
        url: String,
    },
    SetStatus {
        status: String,
    },
    ChangeStage {
        stage: String,
    },
    Reopen {
        stage: Option<String>,
    },
    Resolve(Resolution),
    RaiseTicket {
        ticket: String,
    },
    Signal {
        signal: String,
        data: Option<Value>,
        /// Whether the sender has the right to `update`, which a wait that takes any data asks for.
        may_update: bool,
    },
    Dependencies {
        add: Vec<Requirement>,
        remove: Vec<CaseId>,
    },
    RescheduleTimer {
        assignment: Id,
        until: String,
    },
    RescheduleSla {
        sla: String,
        /// By default, every live SLA of that name.
        id: Option<Id>,
        goal_at: Option<String>,
        deadline_at: Option<String>,
    },
    Lock,
    Unlock {
        force: bool,
        /// It is refused if someone else has the lock.
        holder: Option<Name>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    Workbasket(Name),
    Operator(Name),
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Resolution {
    #[n(0)]
    pub status: Name,
    /// The status for all open descendants; `None` leaves them running.
    #[n(1)]
    pub cascade: Option<Name>,
    #[n(2)]
    pub cancel_spin_offs: bool,
}

impl Resolution {
    pub const COMPLETED: &str = "Resolved-Completed";
    pub const WITHDRAWN: &str = "Resolved-Withdrawn";

    pub(crate) fn completed() -> Self {
        Self { status: Name::const_new(Self::COMPLETED), cascade: None, cancel_spin_offs: false }
    }
}

#[derive(Clone, Debug)]
pub struct NewChild {
    pub case_type: Name,
    /// By default the next unused number.
    pub key: Option<Name>,
}
