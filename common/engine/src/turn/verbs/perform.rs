//! People's work on assignments: performing, continuing and claiming.

use casework_model::{Form, Name, Shape, Task};
use serde_json::Value;

use crate::case::parts::{Assignment, Awaits, Locals, Offered};
use crate::error::{attempt, conflict, invalid};
use crate::history::Event;
use crate::offer::{BACK, NEXT, shown_fields};
use crate::turn::Turn;
use crate::{Id, Refusal, Result, Route};

impl Turn<'_> {
    pub(super) fn open_assignment_by_id(&self, id: Id) -> Result<&Assignment> {
        let case = &self.case.id;
        self.case.assignments.get(&id)?.ok_or_else(|| match (1..=self.case.last_id).contains(&id.0) {
            true => {
                conflict(format!("expected an open assignment of {case}, found that {id} is not, or no longer, one"))
            }
            false => Refusal::NotFound.halt(format!("{case} has no assignment {id}")),
        })
    }

    pub(super) fn perform(&mut self, id: Id, action: &str, data: Option<&Value>) -> Result<()> {
        let assignment = self.open_assignment_by_id(id)?;
        let (flow, step) = (assignment.flow, self.step_of(assignment.flow)?);
        let task = assignment.task(Some(step));
        task.map(|(task, _)| self.check_allowed(assignment, task)).transpose()?;

        let Offered { primary, local } = assignment.actions(Some(step));
        let is_primary = primary.iter().any(|offered| offered == action);
        if !is_primary && !local.iter().any(|offered| offered == action) {
            let offered: Vec<_> = primary.iter().chain(&local).map(Name::as_str).collect();
            let action = crate::json::shorten(action.into(), 100);
            return Err(invalid(format!("expected one of the actions {offered:?} of {}, found {action:?}", step.id)));
        }
        let turn_to = task.filter(|_| is_primary).and_then(|(task, screen)| match (&task.form, action) {
            (Form::Screens(_), BACK) if screen > 0 => Some(screen - 1),
            (Form::Screens(screens), NEXT) if screen as usize + 1 < screens.len() => Some(screen + 1),
            _ => None,
        });
        if let Some(fields) = task.and_then(|(task, screen)| shown_fields(task, screen)) {
            let must_be_complete = is_primary && (turn_to.is_none() || action == NEXT);
            self.check_fields(fields, data, must_be_complete.then_some(flow))?;
        }

        self.submit(Some(flow), data)?;
        self.note_person(flow)?;
        if is_primary && turn_to.is_none() {
            self.release_own_lock();
            return self.complete(id, action.into()).and_then(|flow| self.go_on(flow));
        }
        if let Some(screen) = turn_to {
            self.assignment_mut(id)?.awaits = Awaits::Person { screen };
            self.run.revised = true;
        }
        self.record(Event::ActionPerformed { assignment: id.label(), name: step.id.clone(), action: action.into() })
    }

    pub(super) fn continue_wait(&mut self, id: Id) -> Result<()> {
        let flow = self.open_assignment_by_id(id)?.flow;
        let step = self.step_of(flow)?;
        if !matches!(&step.shape, Shape::Wait(wait) if wait.allow_continue) {
            return Err(conflict(format!(
                "expected a wait with `allow_continue`, found {}, which is not one",
                step.id
            )));
        }
        self.note_person(flow)?;
        self.end_wait_with(id, "continue")
    }

    pub(super) fn claim(&mut self, id: Id, workbaskets: &[Name]) -> Result<()> {
        let assignment = self.open_assignment_by_id(id)?;
        let is_there = assignment.workbasket.as_ref().is_some_and(|workbasket| workbaskets.contains(workbasket));
        let sla = assignment.sla.map(|sla| self.case.slas.get(&sla)).transpose()?.flatten();
        let is_ready = sla.is_none_or(|sla| sla.start.fired);
        match &self.step_of(assignment.flow)?.shape {
            Shape::Assignment(task) if is_there && is_ready => self.check_allowed(assignment, task)?,
            _ => return Err(conflict(format!("expected a task that is ready in one of {workbaskets:?}"))),
        }
        self.reassign(id, self.run.actor.person().cloned().map(Route::Operator))
    }

    /// An `allow` that cannot be worked out allows nobody.
    pub(super) fn check_allowed(&self, assignment: &Assignment, task: &Task) -> Result<()> {
        let (actor, name) = (&self.run.actor, assignment.place.step_id(self.app));
        if let Some(operator) = assignment.operator.as_ref().filter(|operator| actor.person() != Some(operator)) {
            return Err(Refusal::Forbidden.halt(format!("{name} is assigned to {operator}, not to {actor}")));
        }
        let Some(allow) = &task.allow else { return Ok(()) };
        let locals = Locals { actor: Some(actor.clone()), ..self.flow(assignment.flow)?.locals.clone() };
        match attempt(self.in_flow(assignment.flow)?.with(&locals).holds(Some(allow), true))? {
            Ok(true) => Ok(()),
            Ok(false) => Err(Refusal::Forbidden.halt(format!("the `allow` of {name} does not let {actor} work on it"))),
            Err(error) => Err(Refusal::Forbidden.halt(format!("the `allow` of {name} cannot be worked out: {error}"))),
        }
    }

    fn note_person(&mut self, flow: Id) -> Result<()> {
        self.flow_mut(flow)?.locals.person = self.run.actor.person().cloned();
        Ok(())
    }
}
