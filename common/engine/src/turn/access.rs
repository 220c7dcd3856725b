//! Keeping up with who may see a case, and refusing anyone else.

use casework_model::{MOST_TEAMS, Name};

use super::Turn;
use crate::case::{Access, Inherited};
use crate::error::attempt;
use crate::history::Event;
use crate::names::{normal_name_in, one_or_more};
use crate::{CaseLetter, Refusal, Result, shorten};

impl Turn<'_> {
    /// Works out the case's teams and who has its tasks, as they are now.
    pub(super) fn follow_access(&mut self) -> Result<()> {
        if self.case.access.as_ref().map_or(self.case_type.access.teams.is_none(), |access| access.is_final) {
            return Ok(());
        }
        self.inherit_teams(self.case.access.as_ref().and_then(|access| access.inherited.clone()))
    }

    /// As [`follow_access`](Self::follow_access), with what the parent passes on.
    pub(super) fn inherit_teams(&mut self, inherited: Option<Inherited>) -> Result<()> {
        let (own, before) = (self.own_teams()?, self.case.teams_for_children());
        let Access { mut holders, counted, .. } = *self.case.access.take().unwrap_or_default();
        if own.is_some() || inherited.is_some() {
            let at_hand = self.case.holders_at_hand();
            at_hand.iter().for_each(|operator| *holders.entry(operator.clone()).or_default() += 1);
            for operator in counted {
                holders.entry(operator).and_modify(|tasks| *tasks = tasks.saturating_sub(1));
            }
            holders.retain(|_, tasks| *tasks > 0);
            self.case.access = Some(Box::new(Access { own, inherited, holders, counted: at_hand, is_final: false }));
        }
        let after = self.case.teams_for_children();
        if after == before {
            return Ok(());
        }
        // Every index entry of the case moves, so the parts that they stand for must be at hand. A case that was open to
        // all until now has then had all its tasks counted too.
        self.need_worklist_entries()?;
        self.case.slas.all().map(drop)?;
        self.case.broken.all().map(drop)?;
        let children = self.case.children()?;
        children.into_iter().try_for_each(|(child, _)| self.tell(&child, CaseLetter::Inherit(after.clone())))
    }

    /// What is not a name counts for nothing. An expression that fails, or gives too many, leaves the case with no team.
    fn own_teams(&self) -> Result<Option<Vec<Name>>> {
        let Some(template) = &self.case_type.access.teams else { return Ok(None) };
        let value = attempt(self.in_case().for_all().value(template))?.unwrap_or_default();
        let mut teams = Vec::from_iter(one_or_more(&value).iter().flat_map(|team| normal_name_in(team, "a team")));
        teams.sort_unstable();
        teams.dedup();
        Ok(Some(if teams.len() > MOST_TEAMS { Vec::new() } else { teams }))
    }

    /// A caller whose change has hidden the case from them could no longer unlock it.
    pub(super) fn unlock_if_hidden(&mut self) -> Result<()> {
        match (&self.cx.facts.sight, &self.lock) {
            (Some(sight), Some(lock)) if lock.operator == sight.operator && !self.case.is_seen_by(sight, None) => {
                let holder = lock.operator.clone();
                if self.release_own_lock() { self.record(Event::Unlocked { holder }) } else { Ok(()) }
            }
            _ => Ok(()),
        }
    }

    /// The caller was judged by the stored case, and the mail or the work that was due may have hidden it since.
    pub(super) fn check_seen(&mut self) -> Result<()> {
        let Some(sight) = &self.cx.facts.sight else { return Ok(()) };
        // Otherwise a changed setting would refuse the teams that it had, and nobody's turn would give it the new ones.
        if self.has_worked {
            self.follow_access()?;
        }
        if self.case.is_seen_by(sight, None) {
            return Ok(());
        }
        Err(Refusal::NotFound.halt(format!("there is no case {:?}", shorten(self.case.id.to_string(), 200))))
    }
}
