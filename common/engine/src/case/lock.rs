//! An operator's exclusive lock.

use casework_calendar::Instant;
use casework_model::Name;
use minicbor::{Decode, Encode};

use crate::CaseId;

/// Cases that `lock_parent` ties together share one lock, kept by the topmost of them.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Lock {
    #[n(0)]
    pub(crate) operator: Name,
    /// The cases that the operator has locked, and until when. Never empty.
    #[n(1)]
    pub(crate) cases: Vec<(CaseId, Instant)>,
}

impl Lock {
    /// What is left of it at `now`.
    pub(crate) fn at(&self, now: Instant) -> Option<Self> {
        self.keeping(|_, until| until > now)
    }

    pub(crate) fn keeping(&self, keep: impl Fn(&CaseId, Instant) -> bool) -> Option<Self> {
        let cases: Vec<_> = self.cases.iter().filter(|(case, until)| keep(case, *until)).cloned().collect();
        (!cases.is_empty()).then(|| Self { operator: self.operator.clone(), cases })
    }

    pub(crate) fn expires_at(&self) -> Instant {
        self.cases.iter().map(|(_, until)| *until).max().unwrap_or_default()
    }
}
