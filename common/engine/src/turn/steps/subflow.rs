//! Subflows: in this case, on a page, spun off, or in a relative.

use casework_model::{Path, Root, Shape, Subflow, Template};
use serde_json::{Map, Value};

use super::Next;
use crate::case::parts::{Flow, FlowItem, FlowState, Locals, Mutexes, Owner};
use crate::context::named;
use crate::error::{invalid, within};
use crate::mail::{Caller, FlowRequest};
use crate::names::expected;
use crate::turn::Turn;
use crate::turn::eval::Eval;
use crate::{CaseId, CaseLetter, Id, Json, Result};

impl Turn<'_> {
    pub(super) fn enter_subflow(&mut self, flow: Id, step: &Subflow) -> Result<Next> {
        let eval = self.in_flow(flow)?;
        let (definition, params) = (eval.flow(&step.flow)?, params(eval, step.params.as_ref(), &Json::default())?);
        // A flow that has waited may hand over to a spin-off for ever; one that does so at once is recursing.
        let depth = if step.spin_off && self.has_waited(flow) { 0 } else { self.deeper(flow)? };

        if let Some(case) = self.host(eval, step.in_case.as_ref())? {
            let page = step.page.as_ref().map(|page| match page.root {
                Root::Data => Ok(page.segments.clone()),
                _ => Err(invalid(format!("expected a page under `data` for a subflow in another case, found {page}"))),
            });
            let page = page.transpose()?;
            let name = self.app.named_flows.iter().find(|(_, flow)| **flow == definition).map(|(name, _)| name.clone());
            self.accept_status()?;
            let activation = self.case.next_id();
            let caller = (!step.spin_off).then(|| Caller { case: self.case.id.clone(), flow, activation });
            let held = Some(self.held_around(flow, true)?).filter(|held| !step.spin_off && !held.is_empty());
            let request = FlowRequest { caller, flow: name.unwrap_or_default(), page, params, depth, held };
            self.tell(&case, CaseLetter::RunFlow(Box::new(request)))?;
            return self.wait_unless(step.spin_off, flow, FlowState::InOtherCase { case, activation });
        }

        let locals = self.inherit(flow, step.page.as_ref(), params)?;
        let owner = if step.spin_off { Owner::SpinOff } else { Owner::Caller(flow) };
        let subflow = self.launch(Flow::new(definition, owner, locals, depth))?;
        self.wait_unless(step.spin_off, flow, FlowState::InSubflow(subflow))
    }

    fn wait_unless(&mut self, spin_off: bool, flow: Id, state: FlowState) -> Result<Next> {
        if spin_off {
            return Ok(Next::GoOn);
        }
        self.flow_mut(flow)?.state = state;
        Ok(Next::Wait)
    }

    /// The depth of a flow that this one starts.
    pub(super) fn deeper(&self, flow: Id) -> Result<u32> {
        let depth = self.flow(flow)?.depth + 1;
        within(depth as usize, self.cx.limits.subflow_depth, "subflow_depth", "nested subflows")?;
        Ok(depth)
    }

    /// The variables with which a subflow or a branch starts.
    pub(super) fn inherit(&self, flow: Id, page: Option<&Path>, params: Json) -> Result<Locals> {
        let locals = &self.flow(flow)?.locals;
        let item = match page {
            None => locals.item.clone(),
            Some(page) => match self.locate(flow, page)? {
                Some(at) => FlowItem::Page { at, was: Json::default() },
                None => FlowItem::Loose(Json::of(&self.read(flow, page)?)),
            },
        };
        Ok(Locals { item, key: locals.key.clone(), params, escalation: locals.escalation.clone(), ..Locals::default() })
    }

    /// The other case in which a subflow is to run.
    fn host(&self, eval: Eval, in_case: Option<&Template>) -> Result<Option<CaseId>> {
        let Some(in_case) = in_case else { return Ok(None) };
        let value = eval.value(in_case)?;
        let relative = value.as_str().and_then(CaseId::parse).filter(|case| case.top() == self.case.id.top());
        let case = relative.ok_or_else(|| expected("the id of a case of this family for `in_case`", &value))?;
        self.resolutions([&case].into_iter())?;
        Ok(Some(case).filter(|case| *case != self.case.id))
    }

    pub(in crate::turn) fn subflow_ended(&mut self, caller: Id, result: Json) -> Result<()> {
        self.flow_mut(caller)?.state = FlowState::Ready;
        let into = if let Shape::Subflow(step) = &self.step_of(caller)?.shape { step.into.as_ref() } else { None };
        let stored = self.store(caller, into, result.value());
        self.go_on_unless(caller, stored)
    }

    /// Runs a relative's subflow. Like a spin-off it belongs to the case, not to the stage.
    pub(in crate::turn) fn run_for(&mut self, request: FlowRequest) -> Result<()> {
        let FlowRequest { caller, flow, page, params, depth, held } = request;
        if self.case.withdrawal().is_some() {
            let Some(Caller { case, flow, activation }) = caller else { return Ok(()) };
            let result = Err(format!("expected {} to run a subflow, found it stopped by a cascade", self.case.id));
            return self.tell(&case, CaseLetter::FlowEnded { flow, activation, result });
        }
        match (named(&self.app.named_flows, "a flow", &flow), caller) {
            (Ok(definition), caller) => {
                let item = page.map_or(FlowItem::None, |at| FlowItem::Page { at, was: Json::default() });
                let locals = Locals { item, params, ..Locals::default() };
                let mutexes = held.map(|callers| Box::new(Mutexes { callers, ..Mutexes::default() }));
                let owner = caller.map_or(Owner::SpinOff, Owner::Remote);
                self.launch(Flow { mutexes, ..Flow::new(*definition, owner, locals, depth) }).map(drop)
            }
            (Err(rejection), Some(Caller { case, flow, activation })) => {
                let result = Err(format!("{} is on version {}: {rejection}", self.case.id, self.case.version));
                self.tell(&case, CaseLetter::FlowEnded { flow, activation, result })
            }
            (Err(rejection), None) => {
                self.record(crate::history::Event::StepBroke { step: flow, error: rejection.detail })
            }
        }
    }

    pub(in crate::turn) fn cancel_for(&mut self, caller: &Caller) -> Result<()> {
        let runs_for_it = |flow: &Flow| matches!(&flow.owner, Owner::Remote(owner) if owner == caller);
        let found = self.case.flows.all()?.find(|(_, flow)| runs_for_it(flow)).map(|(id, _)| *id);
        found.map_or(Ok(()), |flow| self.remove_flow(flow).map(drop))
    }

    pub(in crate::turn) fn ended_elsewhere(
        &mut self,
        flow: Id,
        activation: Id,
        result: Result<Json, String>,
    ) -> Result<()> {
        let state = self.case.flows.get(&flow)?.map(|flow| &flow.state);
        if !matches!(state, Some(FlowState::InOtherCase { activation: awaited, .. }) if *awaited == activation) {
            return Ok(());
        }
        match result {
            Ok(result) => self.subflow_ended(flow, result),
            Err(error) => self.break_flow(flow, error),
        }
    }
}

/// A flow's parameters: those given, over those that it copies.
pub(super) fn params(eval: Eval, given: Option<&Template>, copied: &Json) -> Result<Json> {
    let given = eval.json(given)?;
    if given.is_null() {
        return Ok(copied.clone());
    }
    match (given.value(), copied.value()) {
        (Value::Object(given), Value::Object(copied)) => Ok(Json::of(&Map::from_iter(copied.into_iter().chain(given)))),
        (Value::Object(_), _) => Ok(given),
        (other, _) => Err(expected("`params` to be a map", &other)),
    }
}
