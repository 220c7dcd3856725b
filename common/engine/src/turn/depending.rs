//! Adding dependencies to a case that exists, by `depend_on` or by the verb.
//!
//! A new dependency is committed as provisional and checked in the next turn: of two cases that add each other at
//! once, at least one then sees the other's.

use std::collections::BTreeMap;

use casework_model::{Name, Template};

use super::Turn;
use super::dependencies::failure;
use super::steps::Next;
use crate::case::parts::{DependencyState, FlowState, Progress};
use crate::case::work::Check;
use crate::error::{attempt, conflict, invalid, within};
use crate::history::Event;
use crate::paged::need;
use crate::requirements::cycle;
use crate::{CaseId, Halt, Id, Need, Requirement, Result, read_requirements};

impl Turn<'_> {
    pub(super) fn enter_depend_on(&mut self, flow: Id, list: &Template) -> Result<Next> {
        let named = read_requirements(self.in_flow(flow)?.value(list)?.as_ref(), self.cx.limits, |_| None)?;
        if named.is_empty() || self.case.is_resolved() {
            return Ok(Next::GoOn);
        }
        self.propose(Some(flow), named, Vec::new())?;
        self.flow_mut(flow)?.state = FlowState::Checking;
        Ok(Next::Wait)
    }

    pub(super) fn edit_dependencies(&mut self, add: &[Requirement], remove: &[CaseId]) -> Result<()> {
        if self.case.blocked.is_none() {
            let stage = self.case.stage.as_deref().unwrap_or("none");
            return Err(conflict(format!(
                "expected a case that waits for its dependencies, found one in the stage {stage}"
            )));
        }
        need(remove.iter().filter_map(|case| self.case.dependencies.absent_for(case)).collect())?;
        for case in remove {
            if !self.case.depends_on(case)? {
                return Err(invalid(format!("expected a dependency of {} to remove, found {case}", self.case.id)));
            }
        }
        self.refuse_cycle(add)?;
        // One that is removed and added starts afresh, which is how the status that it needs is changed.
        let (replaced, removed): (Vec<_>, _) =
            remove.iter().cloned().partition(|case| add.iter().any(|r| r.case == *case));
        replaced.iter().try_for_each(|case| self.remove_dependency(case))?;
        self.propose(None, add.to_vec(), removed)
    }

    fn propose(&mut self, flow: Option<Id>, named: Vec<Requirement>, remove: Vec<CaseId>) -> Result<()> {
        need(named.iter().filter_map(|r| self.case.dependencies.absent_for(&r.case)).collect())?;
        self.resolutions_for(&named)?;
        let mut new = Vec::new();
        for requirement in &named {
            let case = &requirement.case;
            if *case == self.case.id {
                return Err(cycle([case, case].into_iter()).into());
            }
            if !self.case.depends_on(case)? {
                new.push(requirement.clone());
            }
        }
        let count = (self.case.dependency_count as usize + new.len()).saturating_sub(remove.len());
        within(count, self.cx.limits.dependencies, "dependencies", "dependencies of a case")?;
        for requirement in new {
            self.case.add_dependency(requirement, DependencyState::Provisional)?;
        }
        self.run.checks.push(Check { flow, status: self.entering.take(), add: named, remove });
        Ok(())
    }

    /// The statuses of those that are resolved. A listed dependency may be given another status to reach, unless this
    /// case still waits for it to reach the first and it does not have the second.
    fn resolutions_for(&self, named: &[Requirement]) -> Result<BTreeMap<CaseId, Option<Name>>> {
        let known = self.resolutions(named.iter().map(|requirement| &requirement.case))?;
        for Requirement { case, status } in named {
            let awaited = self.case.dependencies.get(case)?.filter(|listed| !listed.is_satisfied());
            if let (Some(first), Some(second)) = (awaited.and_then(|listed| listed.needs.as_ref()), status)
                && first != second
                && known.get(case) != Some(status)
            {
                return Err(invalid(format!("expected one status for the dependency {case}, found two")));
            }
        }
        Ok(known)
    }

    fn refuse_cycle(&self, add: &[Requirement]) -> Result<()> {
        let cycles = &self.cx.facts.cycles;
        let unasked: Vec<_> = add.iter().map(|r| r.case.clone()).filter(|case| !cycles.contains_key(case)).collect();
        if !unasked.is_empty() {
            return Err(Halt::Need(Need::Cycle(unasked)));
        }
        match add.iter().find_map(|requirement| cycles.get(&requirement.case)?.as_ref()) {
            Some(path) => Err(cycle([&self.case.id].into_iter().chain(path)).into()),
            None => Ok(()),
        }
    }

    /// Confirms or drops the provisional dependencies that the last commit made visible.
    pub(super) fn check_dependencies(&mut self) -> Result<()> {
        self.case.dependencies.all().map(drop)?;
        let mut unsatisfied = false;
        while !self.run.checks.is_empty() {
            let check = self.run.checks.remove(0);
            match attempt(self.examine(&check.add))? {
                Ok(known) => unsatisfied |= self.confirm(check, &known)?,
                Err(error) => {
                    self.drop_provisional(&check)?;
                    check.flow.map(|flow| self.break_flow(flow, error)).transpose()?;
                }
            }
        }
        self.run.stack.reverse();
        if unsatisfied && self.case.blocked.is_none() && !self.case.is_resolved() {
            self.block(Progress::After(self.primary_stage()))
        } else {
            self.release_if_satisfied()
        }
    }

    /// The statuses of those that are resolved. Waiting anew for one that has failed, and would fail again, is refused:
    /// its ticket could lead straight back here for ever.
    fn examine(&self, add: &[Requirement]) -> Result<BTreeMap<CaseId, Option<Name>>> {
        self.refuse_cycle(add)?;
        let known = self.resolutions_for(add)?;
        for Requirement { case, status: wanted } in add.iter().filter(|_| self.case.blocked.is_none()) {
            let failed = self.case.dependencies.get(case)?.filter(|dependency| dependency.is_failed());
            let needs = failed.and_then(|failed| wanted.as_ref().or(failed.needs.as_ref()));
            if let (Some(needs), Some(Some(status))) = (needs, known.get(case))
                && needs != status
            {
                return Err(invalid(failure(case, needs, status)));
            }
        }
        Ok(known)
    }

    /// Returns whether any of the dependencies is unsatisfied.
    fn confirm(&mut self, check: Check, known: &BTreeMap<CaseId, Option<Name>>) -> Result<bool> {
        self.set_status(check.status)?;
        let mut unsatisfied = false;
        for Requirement { case, status } in &check.add {
            let is_new = self.is_provisional(case)?;
            if is_new {
                self.record(Event::DependencyAdded { case: case.clone() })?;
            }
            // One that failed in an earlier wait has been reopened since, and gets another chance.
            let failed = self.case.dependencies.get(case)?.is_some_and(|dependency| dependency.is_failed());
            if self.demand(case, status)? || is_new || (failed && self.case.blocked.is_none()) {
                self.watch(case, known.get(case).cloned().flatten())?;
            }
            unsatisfied |= self.case.dependencies.get(case)?.is_some_and(|dependency| !dependency.is_satisfied());
        }
        check.remove.iter().try_for_each(|case| self.remove_dependency(case))?;
        check.flow.map(|flow| self.go_on(flow)).transpose()?;
        Ok(unsatisfied)
    }

    /// Makes a listed dependency need another status. Returns whether it did, in which case it is to be watched afresh.
    fn demand(&mut self, case: &CaseId, status: &Option<Name>) -> Result<bool> {
        let listed = self.case.dependencies.get_mut(case)?.filter(|listed| status.is_some() && listed.needs != *status);
        let Some(listed) = listed else { return Ok(false) };
        listed.needs = status.clone();
        match listed.state {
            DependencyState::Satisfied => self.case.outstanding += 1,
            DependencyState::Failed(Some(item)) => drop(self.case.broken.remove(&item)?),
            _ => {}
        }
        Ok(true)
    }

    /// A flow was cancelled before its dependencies were checked.
    pub(super) fn cancel_check(&mut self, flow: Id) -> Result<()> {
        let Some(position) = self.run.checks.iter().position(|check| check.flow == Some(flow)) else { return Ok(()) };
        let check = self.run.checks.remove(position);
        self.drop_provisional(&check)
    }

    pub(super) fn drop_provisional(&mut self, check: &Check) -> Result<()> {
        for Requirement { case, .. } in &check.add {
            let wanted_elsewhere = self.run.checks.iter().any(|other| other.add.iter().any(|r| r.case == *case));
            if self.is_provisional(case)? && !wanted_elsewhere {
                self.remove_dependency(case)?;
            }
        }
        Ok(())
    }

    fn is_provisional(&self, case: &CaseId) -> Result<bool> {
        Ok(self.case.dependencies.get(case)?.is_some_and(|d| matches!(d.state, DependencyState::Provisional)))
    }
}
