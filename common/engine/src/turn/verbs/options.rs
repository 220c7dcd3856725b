//! What the verbs would accept from one operator, found with the verbs' own checks.

use std::collections::{BTreeMap, BTreeSet};

use casework_model::{Locking, Shape, Template, normalize};

use crate::case::parts::{Awaits, FlowState};
use crate::error::attempt;
use crate::offer::presentation;
use crate::turn::Turn;
use crate::view::{Obstacle, OptionsView};
use crate::{Actor, Case, Context, Id, Result};

fn written(name: &Template) -> Option<String> {
    Some(normalize(name.literal()?.as_str()?).into())
}

impl Case {
    /// This begins a turn and does not finish it, so the case must not be saved afterwards.
    pub fn obstacle(&mut self, id: Id, actor: &Actor, cx: &Context) -> Result<Option<Obstacle>> {
        Turn::begin_as(actor, self, cx)?.obstacle(id)
    }

    pub fn options(mut self, actor: &Actor, archived: bool, cx: &Context) -> Result<OptionsView> {
        let turn = Turn::begin_as(actor, &mut self, cx)?;
        turn.need_running_parts()?;
        let (mut obstacles, mut awaited) = (BTreeMap::new(), BTreeSet::new());
        for (id, assignment) in turn.case.assignments.all()? {
            obstacles.extend(turn.obstacle(*id)?.map(|obstacle| (id.to_string(), obstacle)));
            if let Awaits::Signal(signal, _) = &assignment.awaits {
                awaited.insert(signal.to_string());
            }
        }
        let mut workbaskets = BTreeSet::from_iter(cx.catalog.unpinned.workbaskets.keys().map(ToString::to_string));
        for step in turn.app.flows.iter().flat_map(|flow| &flow.steps) {
            let routing = match &step.shape {
                Shape::Reassign(routing) => Some(routing),
                _ => presentation(step).map(|shown| &shown.routing),
            };
            workbaskets.extend(routing.and_then(|routing| written(routing.workbasket.as_ref()?)));
        }
        let waits = turn.app.signal_waits(Some(&turn.case_type.name));
        let signals: BTreeSet<_> = waits.filter_map(|(_, on)| on.fixed_name()).map(String::from).collect();
        let running = turn.case.flows.all()?.filter(|(_, flow)| !matches!(flow.state, FlowState::Unstarted));
        let steps = running.filter_map(|(_, flow)| flow.place).flat_map(|place| &turn.app.flow(place.flow).steps);
        Ok(OptionsView {
            archived,
            lockable: turn.case_type.locking != Locking::Optimistic,
            obstacles,
            signals: awaited.iter().chain(signals.difference(&awaited)).cloned().collect(),
            tickets: steps.filter_map(|step| Some(step.ticket.as_ref()?.to_string())).collect(),
            workbaskets,
        })
    }
}

impl<'a> Turn<'a> {
    pub(super) fn begin_as(actor: &Actor, case: &'a mut Case, cx: &'a Context<'a>) -> Result<Self> {
        let mut turn = Self::begin(case, cx)?;
        turn.run.actor = actor.clone();
        Ok(turn)
    }

    fn obstacle(&self, id: Id) -> Result<Option<Obstacle>> {
        let Some(assignment) = self.case.assignments.get(&id)? else { return Ok(None) };
        let actor = &self.run.actor;
        if attempt(self.check_allowed(assignment))?.is_err() {
            let is_anothers = assignment.is_task() && assignment.operator.as_ref().is_some_and(|name| !actor.is(name));
            return Ok(Some(if is_anothers { Obstacle::Assigned } else { Obstacle::NotAllowed }));
        }
        Ok(self.check_lock(actor).is_err().then_some(Obstacle::Locked))
    }
}
