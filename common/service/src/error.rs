use std::fmt::Display;

use casework_engine::{CaseId, Halt, Refusal, Rejection};
use casework_model::Diagnostics;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The request cannot be applied, and nothing was written.
    #[error(transparent)]
    Rejected(#[from] Rejection),
    #[error("the application is not valid:\n{0}")]
    InvalidApp(Diagnostics),
    #[error(transparent)]
    Store(#[from] casework_store::Error),
    /// It may well work later.
    #[error("{0}")]
    Unavailable(String),
    /// Another lease has a record that is needed.
    #[error("the case is being changed by another request or job: try again")]
    Contended,
    #[error("{what} is damaged: {why}")]
    Damaged { what: String, why: String },
    /// What it names must be left as it is.
    #[error("{0} was written by a newer release of casework, and is left to it: upgrade this process")]
    Newer(String),
    #[error(
        "this needs a database, and there is none: start the APIs and the workers with --database URL (CASEWORK_DATABASE)"
    )]
    NoDatabase,
    #[error("there is nowhere to keep files: start the APIs and the workers with --files LOCATION (CASEWORK_FILES)")]
    NoFileStore,
}

impl From<casework_database::Error> for Error {
    fn from(error: casework_database::Error) -> Self {
        use casework_database::Error::{Invalid, Rebuilt, TooSlow, Unavailable};
        match error {
            Unavailable(_) => Self::Unavailable(error.to_string()),
            Invalid(_) | TooSlow => invalid(error),
            Rebuilt => conflict(error),
        }
    }
}

impl Error {
    /// The store did not answer, so the outcome of a write is unknown.
    pub fn is_unreachable(&self) -> bool {
        matches!(self, Self::Store(casework_store::Error::Unreachable(_)))
    }

    /// One stored thing cannot be read, which says nothing about any other.
    pub fn is_unreadable(&self) -> bool {
        matches!(self, Self::Damaged { .. } | Self::Newer(_))
    }

    /// Why the engine stopped at a stored thing, with the name of that thing.
    pub(crate) fn reading(what: impl Display, halt: Halt) -> Self {
        match halt {
            Halt::Rejected(rejection) => Self::Rejected(rejection),
            Halt::Newer => Self::Newer(what.to_string()),
            Halt::Damaged(why) => Self::Damaged { what: what.to_string(), why },
            Halt::Need(_) => Self::Damaged { what: what.to_string(), why: halt.to_string() },
        }
    }

    pub(crate) fn in_record(record: impl Display, halt: Halt) -> Self {
        Self::reading(format_args!("the stored record {record}"), halt)
    }
}

/// For the engine's checks of a request, which read no record.
impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        Self::reading("a stored record", halt)
    }
}

/// For a record that only counts something: if it is damaged, the count starts again.
pub(crate) fn unless_damaged<T>(read: Result<Option<T>>) -> Result<Option<T>> {
    if let Err(error @ Error::Damaged { .. }) = &read {
        tracing::warn!(%error, "a damaged record is taken as absent");
        return Ok(None);
    }
    read
}

pub(crate) fn invalid(detail: impl ToString) -> Error {
    Refusal::Invalid.because(detail).into()
}

pub(crate) fn conflict(detail: impl ToString) -> Error {
    Refusal::Conflict.because(detail).into()
}

pub(crate) fn not_found(what: &str, name: &str) -> Error {
    Refusal::NotFound.because(format!("there is no {what} {:?}", casework_engine::shorten(name.into(), 200))).into()
}

/// Reads the id of a case that a request is about.
pub(crate) fn case_id(text: &str) -> Result<CaseId> {
    CaseId::parse(text).ok_or_else(|| not_found("case", text))
}
