//! Waiting for run-time dependencies: watching them, and leaving the dependency stage when the last is satisfied.

use std::collections::BTreeMap;

use casework_model::{DEPENDENCY_FAILED, Name};

use super::Turn;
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
            None => self.ask_after(case, None),
            Some(status) if dependency.needs.as_ref().is_none_or(|needs| *needs == status) => {
                dependency.state = DependencyState::Satisfied;
                self.case.outstanding -= 1;
                Ok(())
            }
            Some(status) => self.schedule(self.now, CaseLetter::DependencyResolved { case: case.clone(), status }),
        }
    }

    /// Asks to hear of a case's resolution, or of its next one if it still has the status that was `heard`.
    pub(super) fn ask_after(&mut self, case: &CaseId, heard: Option<Name>) -> Result<()> {
        self.tell(case, CaseLetter::Watch(self.case.id.clone(), heard))
    }

    /// A dependency that has failed is still watched, as its case may be reopened and resolved as needed.
    pub(super) fn dependency_resolved(&mut self, case: &CaseId, status: Name) -> Result<()> {
        let Some(dependency) = self.case.dependencies.get_mut(case)? else { return Ok(()) };
        let (had_failed, item) = match dependency.state {
            DependencyState::Waiting => (false, None),
            DependencyState::Failed(item) => (true, item),
            _ => return Ok(()),
        };
        let Some(needs) = dependency.needs.clone().filter(|needs| *needs != status) else {
            dependency.state = DependencyState::Satisfied;
            self.case.outstanding -= 1;
            item.map(|item| self.case.broken.remove(&item)).transpose()?;
            self.record(Event::DependencySatisfied { case: case.clone(), status })?;
            return self.release_if_satisfied();
        };
        dependency.state = DependencyState::Failed(item);
        self.ask_after(case, Some(status.clone()))?;
        if had_failed {
            return Ok(());
        }
        self.record(Event::DependencyFailed { case: case.clone(), status: status.clone() })?;
        if self.case.is_resolved() || self.raise_ticket(DEPENDENCY_FAILED.into())? {
            return Ok(());
        }
        self.break_dependency(case, failure(case, &needs, &status))
    }

    /// It raises no ticket, as the letter that says how the case resolved may only have been overtaken.
    pub(super) fn dependency_gone(&mut self, case: &CaseId) -> Result<()> {
        if !self.case.dependencies.get(case)?.is_some_and(|it| matches!(it.state, DependencyState::Waiting)) {
            return Ok(());
        }
        self.break_dependency(case, format!("expected the dependency {case} to exist, found none: skip this to go on"))
    }

    /// Looks at once, so that the retry is reported as it really went.
    pub(super) fn retry_dependency(&mut self, case: &CaseId) -> Result<()> {
        self.cx.facts.need_cases([case])?;
        if let Some(dependency) = self.case.dependencies.get_mut(case)? {
            dependency.state = DependencyState::Waiting;
        }
        match &self.cx.facts.cases[case] {
            Standing::Absent => self.dependency_gone(case),
            Standing::Open => self.ask_after(case, None),
            Standing::Resolved(status) => self.dependency_resolved(case, status.clone()),
        }
    }

    /// Marks a dependency as failed, with a broken item if the case waits for it.
    fn break_dependency(&mut self, case: &CaseId, error: String) -> Result<()> {
        let waits = self.case.blocked.is_some();
        let item =
            waits.then(|| self.report(Cause::Dependency(case.clone()), "depends_on".into(), error)).transpose()?;
        if let Some(dependency) = self.case.dependencies.get_mut(case)? {
            dependency.state = DependencyState::Failed(item);
        }
        Ok(())
    }

    pub(super) fn release_if_satisfied(&mut self) -> Result<()> {
        let Some(blocked) = self.case.blocked.take_if(|_| self.case.outstanding == 0) else { return Ok(()) };
        self.set_status(Some(blocked.status))?;
        self.progress(blocked.then)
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
