//! Why a turn stopped short. After any of these the record in memory must not be used, and the stored one is untouched.

use casework_model::{EvalError, Fault, Name};

use crate::paged::PageId;
use crate::{CaseId, Inquiry, OperationItem, Version};

#[derive(Debug, thiserror::Error)]
pub enum Halt {
    #[error("the turn needs {0:?}")]
    Need(Need),
    #[error(transparent)]
    Rejected(Rejection),
    #[error("the stored record is damaged: {0}")]
    Damaged(String),
    /// Nothing may be done to the record: a newer release will run it.
    #[error("the stored record was written by a newer release of casework")]
    Newer,
}

/// What the caller must fetch before it runs the turn again. All but the first three go into its [`Facts`](crate::Facts).
#[derive(Debug)]
pub enum Need {
    Pages(Vec<PageId>),
    /// This version, loaded into the [`Catalog`](crate::Catalog).
    Version(Version),
    /// These people, added to its [`People`](crate::People).
    People(Vec<Name>),
    /// The lock that this ancestor keeps for the case.
    LockRoot(CaseId),
    /// The [`Standing`](crate::Standing) of these cases.
    Cases(Vec<CaseId>),
    /// Whether dependencies lead from any of these cases back to this one.
    Cycle(Vec<CaseId>),
    /// What the family's dependency index [answers](crate::Family::answer) to this.
    Counted(Box<Inquiry>),
    /// The [`Ruling`](crate::Ruling) of this item's operation.
    Ruling(Box<OperationItem>),
    /// [`Ruling::Refused`](crate::Ruling) with this error for the item. Running the turn again undoes what its verb did.
    Refused(Box<(OperationItem, String)>),
    /// Which of these cases are [`Hidden`](crate::Hidden) from the caller.
    Hidden(Vec<CaseId>),
    /// How many of this case's children are.
    HiddenChildren,
}

/// An input that cannot be applied. From a step it makes a broken item; from a verb, an error reply.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Rejection {
    pub kind: Refusal,
    pub detail: String,
    /// The fields at fault, if the input was data.
    pub faults: Vec<Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Forbidden,
    NotFound,
    /// The wrong state, or a stale revision.
    Conflict,
    OverLimit,
    Invalid,
    Locked,
    /// A name that was to be free is in use.
    Taken,
}

impl Refusal {
    pub fn because(self, detail: impl ToString) -> Rejection {
        Rejection { kind: self, detail: detail.to_string(), faults: Vec::new() }
    }

    pub(crate) fn halt(self, detail: impl ToString) -> Halt {
        Halt::Rejected(self.because(detail))
    }
}

pub(crate) fn invalid(detail: impl ToString) -> Halt {
    Refusal::Invalid.halt(detail)
}

/// Refuses data for the faults of its fields.
pub(crate) fn faulty(detail: String, faults: Vec<Fault>) -> Halt {
    Halt::Rejected(Rejection { kind: Refusal::Invalid, detail, faults })
}

pub(crate) fn conflict(detail: impl ToString) -> Halt {
    Refusal::Conflict.halt(detail)
}

/// Refuses an amount that is over its limit, which `name` identifies in the configuration.
pub fn within(found: usize, limit: usize, name: &str, what: &str) -> Result<(), Rejection> {
    if found <= limit {
        return Ok(());
    }
    Err(Refusal::OverLimit.because(format!("expected at most {limit} {what} (the limit `{name}`), found {found}")))
}

/// Separates a rejection, which the turn can deal with, from a halt that it must pass on.
pub(crate) fn attempt<T>(result: Result<T, Halt>) -> Result<Result<T, String>, Halt> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Halt::Rejected(rejection)) => Ok(Err(rejection.detail)),
        Err(halt) => Err(halt),
    }
}

impl From<Rejection> for Halt {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection)
    }
}

impl From<EvalError> for Halt {
    fn from(error: EvalError) -> Self {
        invalid(error)
    }
}

impl From<casework_calendar::Error> for Halt {
    fn from(error: casework_calendar::Error) -> Self {
        invalid(error)
    }
}
