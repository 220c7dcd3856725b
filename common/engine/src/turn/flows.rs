//! A flow's life: started, moved on, interrupted, cancelled, ended.

use casework_model::{App, FlowRef, Name, Shape, Step, Template, Wait, WaitOn};

use super::Turn;
use crate::case::conditions::Subject;
use crate::case::parts::{Cause, Flow, FlowState, Locals, Owner, Place};
use crate::case::work::Work;
use crate::history::Event;
use crate::paged::{Paged, need};
use crate::{CaseLetter, Halt, Id, Json, Result};

/// The flow status of a flow that runs out of steps.
pub(super) const DONE: &str = "Done";

/// Stands for a flow's start among the steps that it has entered with no wait in between.
const START: u32 = u32::MAX;

impl Place {
    pub fn start_of(flow: FlowRef) -> Self {
        Self { flow, step: 0 }
    }

    /// `None` past the flow's last step.
    pub fn definition(self, app: &App) -> Option<&Step> {
        app.flows.get(self.flow.0 as usize)?.steps.get(self.step as usize)
    }

    /// The condition of the wait that is here.
    pub fn condition(self, app: &App) -> Option<&Template> {
        let Shape::Wait(Wait { on: WaitOn::Condition(condition), .. }) = &self.definition(app)?.shape else {
            return None;
        };
        Some(condition)
    }

    pub fn step_id(self, app: &App) -> Name {
        self.definition(app).map(|step| step.id.clone()).unwrap_or_default()
    }
}

impl Flow {
    pub fn new(definition: FlowRef, owner: Owner, locals: Locals, depth: u32) -> Self {
        let place = Some(Place::start_of(definition));
        Self { place, owner, state: FlowState::Ready, locals, sla: None, depth, mutexes: None }
    }
}

pub(super) fn missing(what: &str, id: Id) -> Halt {
    Halt::Damaged(format!("expected {what} {id}, found none"))
}

impl<'a> Turn<'a> {
    pub(super) fn flow(&self, id: Id) -> Result<&Flow> {
        self.case.flows.get(&id)?.ok_or_else(|| missing("flow", id))
    }

    pub(super) fn flow_mut(&mut self, id: Id) -> Result<&mut Flow> {
        self.note_change(|| Subject::flow(id));
        self.case.flows.get_mut(&id)?.ok_or_else(|| missing("flow", id))
    }

    pub(super) fn place_of(&self, flow: Id) -> Result<Place> {
        self.flow(flow)?.place.ok_or_else(|| missing("a step for flow", flow))
    }

    /// The step at which a flow stands.
    pub(super) fn step_of(&self, flow: Id) -> Result<&'a Step> {
        self.place_of(flow)?.definition(self.app).ok_or_else(|| missing("a step for flow", flow))
    }

    /// The owner of the outermost flow that waits for this one.
    pub(super) fn outermost_owner(&self, flow: Id) -> Result<&Owner> {
        match &self.flow(flow)?.owner {
            Owner::Caller(outer) | Owner::Split(outer) => self.outermost_owner(*outer),
            owner => Ok(owner),
        }
    }

    /// Adds a flow that runs next.
    pub(super) fn launch(&mut self, flow: Flow) -> Result<Id> {
        let id = self.case.next_id();
        self.case.flows.insert(id, flow)?;
        self.run.stack.push(Work::Step(id));
        Ok(id)
    }

    /// Makes a flow that waits for nothing run next, at the step that `to` picks given the present one.
    pub(super) fn move_flow(&mut self, id: Id, to: impl FnOnce(u32) -> u32) -> Result<()> {
        let flow = self.flow_mut(id)?;
        flow.state = FlowState::Ready;
        if let Some(place) = &mut flow.place {
            place.step = to(place.step);
        }
        self.run.stack.push(Work::Step(id));
        Ok(())
    }

    pub(super) fn go_on(&mut self, id: Id) -> Result<()> {
        self.move_flow(id, |step| step + 1)
    }

    /// Goes on after the flow's step if what ended it could be taken in, else parks the flow at that step.
    pub(super) fn go_on_unless(&mut self, id: Id, outcome: Result<()>) -> Result<()> {
        match crate::error::attempt(outcome)? {
            Ok(()) => self.go_on(id),
            Err(error) => self.break_flow(id, error),
        }
    }

    pub(super) fn end_flow(&mut self, id: Id, status: Name, result: Json) -> Result<()> {
        let Some(flow) = self.remove_flow(id)? else { return Ok(()) };
        match flow.owner {
            Owner::Stage(position) => self.stage_flow_ended(id, position),
            Owner::Caller(caller) => self.subflow_ended(caller, result),
            Owner::Split(parent) => self.branch_ended(parent, flow.locals, status, result),
            Owner::Remote(caller) => {
                let letter =
                    CaseLetter::FlowEnded { flow: caller.flow, activation: caller.activation, result: Ok(result) };
                self.tell(&caller.case, letter)
            }
            Owner::SpinOff | Owner::Escalation(_) | Owner::OnResolve => Ok(()),
        }
    }

    /// Removes a flow with all that belongs to it, and tells nobody.
    pub(super) fn remove_flow(&mut self, id: Id) -> Result<Option<Flow>> {
        if self.case.flows.get(&id)?.is_none() {
            return Ok(None);
        }
        self.interrupt(id)?;
        let Some(flow) = self.case.flows.remove(&id)? else { return Ok(None) };
        self.free_keys(id, flow.requests())?;
        self.end_slas(flow.sla)?;
        self.forget_branches(id)?;
        match flow.owner {
            Owner::Escalation(sla) if let Some(sla) = self.case.slas.get_mut(&sla)? => {
                sla.escalations.retain(|escalation| *escalation != id);
            }
            Owner::SpinOff => _ = self.case.action_flows.remove(&id)?,
            _ => {}
        }
        self.forget_entries(id);
        Ok(Some(flow))
    }

    /// The counts against `loop_limit` of a flow, of those that wait for it, and of the stages.
    pub(super) fn entries_behind(&self, flow: Id) -> Result<Vec<((Id, u32), u32)>> {
        let mut entries = match self.flow(flow)?.owner {
            Owner::Caller(outer) | Owner::Split(outer) => self.entries_behind(outer)?,
            _ => self.entries_of(Id::MIN).collect(),
        };
        entries.extend(self.entries_of(flow));
        entries.extend((flow > self.run.began_after).then_some(((flow, START), 1)));
        Ok(entries)
    }

    /// Whether a flow has waited since it started, but for the waits that leave its counts against `loop_limit` running.
    pub(super) fn has_waited(&self, flow: Id) -> bool {
        flow <= self.run.began_after && !self.run.entries.contains_key(&(flow, START))
    }

    fn entries_of(&self, flow: Id) -> impl Iterator<Item = ((Id, u32), u32)> {
        self.run.entries.range((flow, 0)..=(flow, u32::MAX)).map(|(step, count)| (*step, *count))
    }

    /// Starts a flow's counts against `loop_limit` afresh.
    pub(super) fn forget_entries(&mut self, flow: Id) {
        while let Some((&key, _)) = self.run.entries.range((flow, 0)..=(flow, u32::MAX)).next() {
            self.run.entries.remove(&key);
        }
    }

    pub(super) fn forget_branches(&mut self, flow: Id) -> Result<()> {
        self.case.ended.take((flow, 0)..=(flow, u64::MAX)).map(drop)
    }

    /// Cancels whatever a flow is waiting for, and leaves it at its step.
    pub(super) fn interrupt(&mut self, id: Id) -> Result<()> {
        match std::mem::replace(&mut self.flow_mut(id)?.state, FlowState::Ready) {
            FlowState::Unstarted | FlowState::Ready => Ok(()),
            FlowState::Assigned(assignment) => {
                let name = self.close_assignment(assignment)?.place.step_id(self.app);
                self.record(Event::AssignmentCancelled { assignment: assignment.label(), name })
            }
            FlowState::Calling(call) => self.cancel_call(call),
            FlowState::Compensating => self.stop_waiting_for_undos(id),
            FlowState::InSubflow(subflow) => self.remove_flow(subflow).map(drop),
            FlowState::InOtherCase { case, activation } => {
                let caller = crate::mail::Caller { case: self.case.id.clone(), flow: id, activation };
                self.tell(&case, CaseLetter::CancelFlow(caller))
            }
            FlowState::Split(split) => {
                if split.total - split.ended > 16 {
                    self.need_running_parts()?;
                }
                split.broken.map(|item| self.case.broken.remove(&item)).transpose()?;
                let branches = self.case.flows.keys(split.branches())?;
                branches.into_iter().try_for_each(|branch| self.remove_flow(branch).map(drop))
            }
            FlowState::Queued(_) => self.leave_blocks(id),
            FlowState::Checking => self.cancel_check(id),
            FlowState::Broken(item) => self.case.broken.remove(&item).map(drop),
        }
    }

    /// Fetches at once all that flows own, ahead of a change to many of them.
    pub(super) fn need_running_parts(&self) -> Result<()> {
        let case = &*self.case;
        let parts: [&dyn Paged; 10] = [
            &case.undos,
            &case.flows,
            &case.ended,
            &case.assignments,
            &case.slas,
            &case.calls,
            &case.broken,
            &case.listeners,
            &case.agenda,
            &case.conditions,
        ];
        let mut pages = Vec::new();
        parts.into_iter().for_each(|part| part.absent(&mut pages));
        need(pages)
    }

    /// Parks a flow at the step that it cannot run. If it has jumped into a block and cannot ask for the key, the broken
    /// item names the block.
    pub(super) fn break_flow(&mut self, id: Id, error: String) -> Result<()> {
        self.interrupt(id)?;
        let step = match self.flow(id)?.place {
            Some(place) => self.block_to_enter(id)?.map_or_else(|| place.step_id(self.app), |block| block.id.clone()),
            None => self.case.stage.clone().unwrap_or_default(),
        };
        let item = self.report(Cause::Step(id), step, error)?;
        self.flow_mut(id)?.state = FlowState::Broken(item);
        Ok(())
    }
}
