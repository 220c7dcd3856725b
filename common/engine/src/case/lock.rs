//! An operator's exclusive lock.

use std::collections::BTreeMap;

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
    /// The teams of those of them that are restricted, the keeper aside, for their entries in the index.
    #[n(2)]
    pub(crate) teams: Option<BTreeMap<CaseId, Vec<Name>>>,
}

impl Lock {
    /// What is left of it at `now`.
    pub(crate) fn at(&self, now: Instant) -> Option<Self> {
        self.keeping(|_, until| until > now)
    }

    pub(crate) fn keeping(&self, keep: impl Fn(&CaseId, Instant) -> bool) -> Option<Self> {
        let cases: Vec<_> = self.cases.iter().filter(|(case, until)| keep(case, *until)).cloned().collect();
        let mut teams = self.teams.clone();
        teams.iter_mut().for_each(|teams| teams.retain(|case, _| cases.iter().any(|(kept, _)| kept == case)));
        let teams = teams.filter(|teams| !teams.is_empty());
        (!cases.is_empty()).then(|| Self { operator: self.operator.clone(), cases, teams })
    }

    pub(crate) fn teams_of(&self, case: &CaseId) -> Option<&[Name]> {
        self.teams.as_ref()?.get(case).map(Vec::as_slice)
    }

    /// Notes the teams of a case that is tied to the keeper, if it is among those locked.
    pub(crate) fn note_teams(&mut self, case: &CaseId, teams: Option<&[Name]>) {
        let mut all = self.teams.take().unwrap_or_default();
        match teams.filter(|_| self.cases.iter().any(|(locked, _)| locked == case)) {
            Some(teams) => all.insert(case.clone(), teams.to_vec()),
            None => all.remove(case),
        };
        self.teams = Some(all).filter(|all| !all.is_empty());
    }

    pub(crate) fn expires_at(&self) -> Instant {
        self.cases.iter().map(|(_, until)| *until).max().unwrap_or_default()
    }
}
