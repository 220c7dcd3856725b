//! What a restricted case keeps of who may see it. It is all in the head, so that judging a case fetches nothing.

use std::collections::{BTreeMap, BTreeSet};

use casework_model::Name;
use casework_views::{Readers, Sight};
use minicbor::{Decode, Encode};

use super::Case;
use crate::{CaseId, Context, Halt, Need, Result};

#[derive(Debug, Default, Encode, Decode)]
pub(crate) struct Access {
    /// What its type's `access.teams` gave in its last turn, sorted.
    #[n(0)]
    pub own: Option<Vec<Name>>,
    /// It counts only without `own`, and is kept all the same, as a migration can take that away.
    #[n(1)]
    pub inherited: Option<Inherited>,
    /// How many of its tasks each operator has.
    #[n(2)]
    pub holders: BTreeMap<Name, u32>,
    /// The operators of those tasks at hand that `holders` has counted.
    #[cbor(skip)]
    pub counted: Vec<Name>,
    /// See [`Case::keep_teams`].
    #[cbor(skip)]
    pub is_final: bool,
}

/// The teams of the nearest ancestor whose type has `access.teams`.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Inherited {
    #[n(0)]
    pub(crate) levels_up: u32,
    #[n(1)]
    pub(crate) teams: Vec<Name>,
}

/// What has been found to be hidden from the caller, in answer to a [`Need`].
#[derive(Clone, Debug, Default)]
pub struct Hidden {
    pub asked: BTreeSet<CaseId>,
    pub cases: BTreeSet<CaseId>,
    /// How many of the case's children are, and how many of those are open.
    pub children: Option<(u64, u64)>,
}

impl Case {
    /// `None` for a case that everyone sees.
    pub fn teams(&self) -> Option<&[Name]> {
        let Access { own, inherited, .. } = self.access.as_deref()?;
        own.as_deref().or_else(|| Some(&inherited.as_ref()?.teams))
    }

    /// Keeps the next turn from changing its teams. That is for an archived case, whose descendants could not follow.
    pub fn keep_teams(&mut self) {
        self.access.iter_mut().for_each(|access| access.is_final = true);
    }

    /// The ancestor whose teams it has. It hears of a change to them a moment after that ancestor has made it.
    pub fn teams_source(&self) -> Option<CaseId> {
        let access = self.access.as_deref().filter(|access| access.own.is_none())?;
        self.id.ancestry().nth(access.inherited.as_ref()?.levels_up as usize)
    }

    /// `latest` are the teams of its [source](Self::teams_source), if they have been read.
    pub fn is_seen_by(&self, Sight { operator, teams }: &Sight, latest: Option<&[Name]>) -> bool {
        let (Some(access), Some(own)) = (&self.access, self.teams()) else { return true };
        access.holders.contains_key(operator) || latest.unwrap_or(own).iter().any(|team| teams.contains(team))
    }

    pub(crate) fn readers(&self) -> Option<Readers> {
        let operators = self.access.as_ref()?.holders.keys().cloned().collect();
        Some(Readers { teams: self.teams()?.to_vec(), operators })
    }

    /// What its children inherit.
    pub(crate) fn teams_for_children(&self) -> Option<Inherited> {
        let Access { own, inherited, .. } = self.access.as_deref()?;
        let levels_up = if own.is_some() { 1 } else { inherited.as_ref()?.levels_up + 1 };
        Some(Inherited { levels_up, teams: self.teams()?.to_vec() })
    }

    /// The operator of each task at hand that has one.
    pub(crate) fn holders_at_hand(&self) -> Vec<Name> {
        let tasks = self.assignments.loaded().values().filter(|assignment| assignment.is_task());
        tasks.filter_map(|task| Some(casework_model::normalize(task.operator.as_ref()?).as_ref().into())).collect()
    }
}

impl Context<'_> {
    /// Those of some cases that may be named to the caller.
    pub(crate) fn shown(&self, mut cases: Vec<CaseId>) -> Result<Vec<CaseId>> {
        let Some(hidden) = &self.facts.hidden else { return Ok(cases) };
        let unasked = Vec::from_iter(cases.iter().filter(|case| !hidden.asked.contains(*case)).cloned());
        if !unasked.is_empty() {
            return Err(Halt::Need(Need::Hidden(unasked)));
        }
        cases.retain(|case| !hidden.cases.contains(case));
        Ok(cases)
    }
}
