//! Waiting for run-time dependencies: watching them, and leaving the dependency stage when the last is satisfied.

use std::collections::BTreeMap;

use casework_model::{DEPENDENCY_FAILED, Name};

use super::Turn;
use super::stages::OnError;
use crate::case::parts::{Cause, DependencyState};
use crate::history::Event;
use crate::{CaseId, CaseLetter, Result, Standing};

pub(super) fn failure(case: &CaseId, needs: &str, status: &str) -> String {
    format!("expected the dependency {case} to resolve as {needs}, found {status}")
}

impl Turn<'_> {
    /// The status of each of these cases, if it is resolved. Refuses one that does not exist.
    pub(super) fn resolutions<'c>(
        &self,
        cases: impl Iterator<Item = &'c CaseId> + Clone,
    ) -> Result<BTreeMap<CaseId, Option<Name>>> {
        self.cx.facts.need_cases(cases.clone().filter(|case| **case != self.case.id))?;
        let own = self.case.standing();
        let mut resolutions = BTreeMap::new();
        for case in cases {
            let standing = match self.cx.facts.cases.get(case).filter(|_| *case != self.case.id) {
                Some(Standing::Absent) if self.is_child(case)? => &Standing::Open,
                standing => standing.unwrap_or(&own),
            };
            resolutions.insert(case.clone(), standing.of_dependency(case)?);
        }
        Ok(resolutions)
    }

    /// Takes up the dependencies named at creation. Returns whether any is unsatisfied.
    pub(super) fn watch_dependencies(&mut self) -> Result<bool> {
        let unwatched = self.case.dependencies.all()?.filter_map(|(case, dependency)| match &dependency.state {
            DependencyState::Unwatched(resolved) => Some((case.clone(), resolved.clone())),
            _ => None,
        });
        for (case, resolved) in unwatched.collect::<Vec<_>>() {
            self.watch(&case, resolved)?;
        }
        Ok(self.case.outstanding > 0)
    }

    /// A failure that is known already arrives as a letter, so that the dependency stage is there to catch its ticket.
    pub(super) fn watch(&mut self, case: &CaseId, resolved: Option<Name>) -> Result<()> {
        let Some(dependency) = self.case.dependencies.get_mut(case)? else { return Ok(()) };
        dependency.state = DependencyState::Waiting;
        match resolved {
            None => self.tell(case, CaseLetter::Watch(self.case.id.clone())),
            Some(status) if dependency.needs.as_ref().is_none_or(|needs| *needs == status) => {
                dependency.state = DependencyState::Satisfied;
                self.case.outstanding -= 1;
                Ok(())
            }
            Some(status) => self.schedule(self.now, CaseLetter::DependencyResolved { case: case.clone(), status }),
        }
    }

    pub(super) fn dependency_resolved(&mut self, case: &CaseId, status: Name) -> Result<()> {
        let waiting = self.case.dependencies.get_mut(case)?.filter(|d| matches!(d.state, DependencyState::Waiting));
        let Some(dependency) = waiting else { return Ok(()) };
        let Some(needs) = dependency.needs.clone().filter(|needs| *needs != status) else {
            dependency.state = DependencyState::Satisfied;
            self.case.outstanding -= 1;
            self.record(Event::DependencySatisfied { case: case.clone(), status })?;
            return self.release_if_satisfied();
        };
        dependency.state = DependencyState::Failed(None);
        self.record(Event::DependencyFailed { case: case.clone(), status: status.clone() })?;
        if self.case.is_resolved() || self.raise_ticket(DEPENDENCY_FAILED.into())? || self.case.blocked.is_none() {
            return Ok(());
        }
        let item = self.report(Cause::Dependency(case.clone()), "depends_on".into(), failure(case, &needs, &status))?;
        if let Some(dependency) = self.case.dependencies.get_mut(case)? {
            dependency.state = DependencyState::Failed(Some(item));
        }
        Ok(())
    }

    pub(super) fn release_if_satisfied(&mut self) -> Result<()> {
        let Some(blocked) = self.case.blocked.take_if(|_| self.case.outstanding == 0) else { return Ok(()) };
        self.set_status(Some(blocked.status))?;
        self.progress(blocked.then, OnError::Break)
    }

    /// The case no longer waits for its dependencies, satisfied or not.
    pub(super) fn unblock(&mut self) -> Result<()> {
        if self.case.blocked.take().is_some() {
            self.drop_broken(|cause| matches!(cause, Cause::Dependency(_)))
        } else {
            Ok(())
        }
    }

    pub(super) fn remove_dependency(&mut self, case: &CaseId) -> Result<()> {
        let Some(dependency) = self.case.dependencies.remove(case)? else { return Ok(()) };
        self.case.dependency_count -= 1;
        self.case.outstanding -= u64::from(!dependency.is_satisfied());
        match dependency.state {
            DependencyState::Provisional => return Ok(()),
            DependencyState::Failed(Some(item)) => drop(self.case.broken.remove(&item)?),
            _ => {}
        }
        self.record(Event::DependencyRemoved { case: case.clone() })
    }
}
