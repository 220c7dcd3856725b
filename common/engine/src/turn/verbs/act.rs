//! Case actions: which of them a person may take, and taking one. Its flow is a spin-off that ends with the case.

use casework_model::{CaseAction, CaseType};
use serde_json::{Map, Value};

use crate::case::parts::{Flow, Locals, Owner};
use crate::context::unknown;
use crate::error::{attempt, conflict, within};
use crate::history::Event;
use crate::turn::{Eval, Turn};
use crate::view::CaseActionView;
use crate::{Actor, Json, Result};

impl Eval<'_> {
    /// The actions that `act` would accept from the person to whom the case is shown, given a proper form.
    pub fn show_actions(self, case_type: &CaseType) -> Result<Vec<CaseActionView>> {
        let Self { case, cx, .. } = self;
        let Some(actor) = cx.facts.shown_to.as_ref().filter(|_| !case_type.actions.is_empty()) else {
            return Ok(Vec::new());
        };
        let lock = case.binding_lock(cx.facts.root_lock.as_ref(), cx.now);
        if case.is_resolved() || case.withdrawal().is_some() || lock.is_some_and(|lock| !actor.is(&lock.operator)) {
            return Ok(Vec::new());
        }
        let (mut shown, mut bytes) = (Vec::new(), 0);
        for action in &case_type.actions {
            if attempt(self.check_action(action, actor))?.is_ok() {
                let fields = self.show_fields(&action.fields, &mut bytes)?;
                shown.push(CaseActionView { name: action.name.to_string(), fields });
            }
        }
        Ok(shown)
    }

    /// `allow` comes first, so that someone who may never take an action is not told to try again later.
    fn check_action(self, CaseAction { name, when, allow, .. }: &CaseAction, actor: &Actor) -> Result<()> {
        self.check_allow(name, allow.as_ref(), actor)?;
        if self.case.agenda.get(&self.case.start_slot())?.is_some() {
            return Err(conflict(format!("{name} cannot be taken now: the case has yet to start")));
        }
        match attempt(self.with(&self.locals_for(Some(actor))).holds(when.as_ref(), true))? {
            Ok(true) => {}
            Ok(false) => return Err(conflict(format!("{name} cannot be taken now: its `when` is false"))),
            Err(error) => return Err(conflict(format!("the `when` of {name} cannot be worked out: {error}"))),
        }
        let open = self.case.action_flows.all()?.count();
        Ok(within(open + 1, self.cx.limits.open_actions, "open_actions", "case actions under way in a case")?)
    }
}

impl Turn<'_> {
    pub(super) fn act(&mut self, name: &str, data: Option<&Value>) -> Result<()> {
        let (CaseType { actions, name: type_name, .. }, actor) = (self.case_type, self.run.actor.clone());
        let action = actions.iter().find(|action| action.name == name).ok_or_else(|| {
            unknown(&format!("a case action of {type_name}"), name, actions.iter().map(|action| action.name.as_str()))
        })?;
        self.in_case().check_action(action, &actor)?;
        self.check_form(None, &action.fields, data, Some(&Value::Null))?;

        // As in a task's form, `null` is no value.
        let given = data.and_then(Value::as_object).into_iter().flatten().filter(|(_, value)| !value.is_null());
        let params = Json::of(&Map::from_iter(given.map(|(name, value)| (name.clone(), value.clone()))));
        let kept = self.case.history.admit(&params);
        self.record(Event::ActionTaken { action: action.name.clone(), params: kept })?;
        let locals = Locals { params, person: actor.person().cloned(), actor: Some(actor), ..Locals::default() };
        let flow = self.launch(Flow::new(action.flow, Owner::SpinOff, locals, 0))?;
        self.case.action_flows.insert(flow, ()).map(drop)
    }

    pub(in crate::turn) fn cancel_actions(&mut self) -> Result<()> {
        self.case.action_flows.keys(..)?.into_iter().try_for_each(|flow| self.remove_flow(flow).map(drop))
    }
}
