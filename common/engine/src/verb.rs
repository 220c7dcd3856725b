//! What can be asked of a case: by a user, or by the service itself.

use bytes::Bytes;
use casework_calendar::Instant;
use casework_model::Name;
use minicbor::{Decode, Encode};
use serde_json::Value;

use crate::{Actor, CaseId, FileChange, Id, Lock, RedactionPath, Requirement};

/// What the caller of a turn asks of the case.
#[derive(Clone, Debug)]
pub enum Instruction {
    Command(Command),
    /// Runs a new case up to its first waits, whatever is paused, having adopted the children created with it.
    Start(Actor, Vec<NewChild>),
    /// Takes on children that are created from outside. Their births are in [`Effects::adopted`](crate::Effects).
    Adopt(Actor, Vec<NewChild>),
    /// The caller has stored the content, if there is any.
    File(FileChange),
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
    pub paths: Vec<RedactionPath>,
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
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum Verb {
    #[n(0)]
    Perform {
        #[n(0)]
        assignment: Id,
        #[n(1)]
        action: String,
        #[cbor(n(2), with = "as_json")]
        data: Option<Value>,
    },
    #[n(1)]
    Continue {
        #[n(0)]
        assignment: Id,
        #[cbor(n(1), with = "as_json")]
        data: Option<Value>,
    },
    #[n(2)]
    Reassign {
        #[n(0)]
        assignment: Id,
        #[n(1)]
        route: Route,
    },
    /// Takes a task for the caller, if it is still in one of the workbaskets, ready and unlocked.
    #[n(3)]
    Claim {
        #[n(0)]
        assignment: Id,
        #[n(1)]
        workbaskets: Vec<Name>,
    },
    /// Puts a claimed task back in its workbasket.
    #[n(24)]
    Release {
        #[n(0)]
        assignment: Id,
        /// Whether the sender may release another operator's.
        #[n(1)]
        is_admin: bool,
    },
    /// Releases every task that an operator has claimed.
    #[n(25)]
    ReleaseAll {
        #[n(0)]
        from: Name,
    },
    #[n(4)]
    Update {
        #[cbor(n(0), with = "as_json")]
        data: Value,
    },
    #[n(5)]
    Attach {
        #[n(0)]
        name: String,
        #[n(1)]
        url: String,
    },
    #[n(6)]
    SetStatus {
        #[n(0)]
        status: String,
    },
    #[n(7)]
    ChangeStage {
        #[n(0)]
        stage: String,
    },
    #[n(8)]
    Reopen {
        #[n(0)]
        stage: Option<String>,
    },
    #[n(9)]
    Resolve(#[n(0)] Resolution),
    #[n(10)]
    RaiseTicket {
        #[n(0)]
        ticket: String,
    },
    #[n(11)]
    Signal {
        #[n(0)]
        signal: String,
        #[cbor(n(1), with = "as_json")]
        data: Option<Value>,
        /// Whether the sender has the right to `update`, which a wait that takes any data asks for.
        #[n(2)]
        may_update: bool,
    },
    #[n(12)]
    Dependencies {
        #[n(0)]
        add: Vec<Requirement>,
        #[n(1)]
        remove: Vec<CaseId>,
    },
    #[n(13)]
    RescheduleTimer {
        #[n(0)]
        assignment: Id,
        #[n(1)]
        until: String,
    },
    #[n(14)]
    RescheduleSla {
        #[n(0)]
        sla: String,
        /// By default, every live SLA of that name.
        #[n(1)]
        id: Option<Id>,
        #[n(2)]
        goal_at: Option<String>,
        #[n(3)]
        deadline_at: Option<String>,
    },
    #[n(15)]
    Lock,
    #[n(16)]
    Unlock {
        #[n(0)]
        force: bool,
        /// It is refused if someone else has the lock.
        #[n(1)]
        holder: Option<Name>,
    },
    /// Moves every assignment that an operator has.
    #[n(17)]
    ReassignAll {
        #[n(0)]
        from: Name,
        #[n(1)]
        route: Route,
    },
    /// Takes one of the type's case actions.
    #[n(18)]
    Act {
        #[n(0)]
        action: String,
        #[cbor(n(1), with = "as_json")]
        data: Option<Value>,
    },
    #[n(19)]
    Note {
        #[n(0)]
        text: String,
    },
}

mod as_json {
    use minicbor::decode::Error as DecodeError;
    use minicbor::encode::{Error as EncodeError, Write};
    use minicbor::{Decoder, Encoder};

    use crate::Json;

    pub fn encode<C, W: Write>(
        value: &impl serde::Serialize,
        encoder: &mut Encoder<W>,
        _: &mut C,
    ) -> Result<(), EncodeError<W::Error>> {
        encoder.encode(Json::of(value))?.ok()
    }

    pub fn decode<C, T: serde::de::DeserializeOwned>(decoder: &mut Decoder, _: &mut C) -> Result<T, DecodeError> {
        serde_json::from_str(decoder.decode::<Json>()?.text()).map_err(DecodeError::message)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum Route {
    #[n(0)]
    Workbasket(#[n(0)] Name),
    #[n(1)]
    Operator(#[n(0)] Name),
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
