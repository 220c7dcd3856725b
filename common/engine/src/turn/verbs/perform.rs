//! People's work on assignments: performing and continuing.

use casework_model::{Form, Name, Shape, Template, Wait, WaitOn};
use serde_json::Value;

use crate::case::parts::{Assignment, Awaits, Offered};
use crate::error::{attempt, conflict, invalid};
use crate::history::Event;
use crate::offer::{BACK, NEXT, presentation};
use crate::turn::{Eval, Turn};
use crate::{Actor, Id, Refusal, Result};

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
        self.check_allowed(assignment)?;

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
        if let Some(fields) = assignment.fields(Some(step)) {
            let must_be_complete = is_primary && (turn_to.is_none() || action == NEXT);
            let saved = must_be_complete.then(|| self.merge_target(Some(flow))).transpose()?;
            self.check_form(Some(flow), fields, data, saved)?;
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

    pub(super) fn continue_wait(&mut self, id: Id, data: Option<&Value>) -> Result<()> {
        let flow = self.open_assignment_by_id(id)?.flow;
        let step = self.step_of(flow)?;
        let Shape::Wait(wait @ Wait { allow_continue: true, .. }) = &step.shape else {
            return Err(conflict(format!(
                "expected a wait with `allow_continue`, found {}, which is not one",
                step.id
            )));
        };
        self.check_allowed(self.assignment(id)?)?;
        // The fields of a signal wait are the signal's. A wait without fields must not let its operator write anything.
        let fields = wait.fields.as_deref().filter(|_| !matches!(wait.on, WaitOn::Signal(_))).unwrap_or_default();
        let saved = (!fields.is_empty()).then(|| self.merge_target(Some(flow))).transpose()?;
        self.check_form(Some(flow), fields, data, saved)?;
        self.submit(Some(flow), data)?;
        self.note_person(flow)?;
        self.end_wait_with(id, "continue")
    }

    pub(super) fn check_allowed(&self, assignment: &Assignment) -> Result<()> {
        self.check_member(assignment)?;
        let (actor, step) = (&self.run.actor, self.step_of(assignment.flow)?);
        if let Some(operator) = assignment.operator.as_ref().filter(|name| assignment.is_task() && !actor.is(name)) {
            return Err(Refusal::Forbidden.halt(format!("{} is assigned to {operator}, not to {actor}", step.id)));
        }
        self.check_allow(assignment.flow, actor)
    }

    /// Tests the `allow` of the task or the wait at which a flow stands.
    pub(in crate::turn) fn check_allow(&self, flow: Id, actor: &Actor) -> Result<()> {
        let step = self.step_of(flow)?;
        self.in_flow(flow)?.check_allow(&step.id, presentation(step).and_then(|shown| shown.allow.as_ref()), actor)
    }

    fn note_person(&mut self, flow: Id) -> Result<()> {
        self.flow_mut(flow)?.locals.person = self.run.actor.person().cloned();
        Ok(())
    }
}

impl Eval<'_> {
    /// An `allow` that cannot be worked out allows nobody.
    pub(super) fn check_allow(self, name: &str, allow: Option<&Template>, actor: &Actor) -> Result<()> {
        let Some(allow) = allow else { return Ok(()) };
        match attempt(self.with(&self.locals_for(Some(actor))).holds(Some(allow), true))? {
            Ok(true) => Ok(()),
            Ok(false) => Err(Refusal::Forbidden.halt(format!("the `allow` of {name} does not let {actor} work on it"))),
            Err(error) => Err(Refusal::Forbidden.halt(format!("the `allow` of {name} cannot be worked out: {error}"))),
        }
    }
}
