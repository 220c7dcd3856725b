//! A verb that an operation gives to many cases.

use casework_model::search::Condition;
use casework_model::{Limits, Name, same_name};

use super::check_route;
use super::note::check_note;
use crate::error::attempt;
use crate::names::{normal_name, open_status};
use crate::turn::Turn;
use crate::turn::resolve::checked;
use crate::{Actor, Halt, Id, Need, OperationItem, Result, Verb, check_data, check_value};

/// Refuses a verb that every case would refuse.
pub fn check_verb(verb: &Verb, limits: &Limits) -> Result<()> {
    match verb {
        Verb::Note { text } => check_note(text, limits),
        Verb::Update { data } | Verb::Act { data: Some(data), .. } => Ok(check_data(data, limits)?),
        Verb::Signal { data: Some(data), .. } => Ok(check_value(data, limits)?),
        Verb::SetStatus { status } => open_status(status).map(drop),
        Verb::Resolve(resolution) => checked(resolution.clone()).map(drop),
        Verb::ReassignAll { from, route } => normal_name(from, "an operator").and_then(|_| check_route(route)),
        Verb::ReleaseAll { from } => normal_name(from, "an operator").map(drop),
        _ => Ok(()),
    }
}

impl Turn<'_> {
    /// Returns whether there was still anything to do. No `revision` is asked for, as the condition stands in for it.
    pub(in crate::turn) fn give_in_bulk(
        &mut self,
        item: &OperationItem,
        actor: &Actor,
        (condition, verb): &(Condition, Verb),
    ) -> Result<bool> {
        if !self.case.satisfies(condition, self.cx)? {
            return Ok(false);
        }
        let given = match verb {
            Verb::ReassignAll { from, .. } if self.assigned_to(from)?.is_empty() => return Ok(false),
            Verb::ReleaseAll { from } if self.claimed_by(from)?.is_empty() => return Ok(false),
            Verb::Signal { signal, data, may_update } => self.accept_signal(signal, data.as_ref(), actor, *may_update),
            verb => self.input(actor.clone(), |turn| turn.apply(verb)),
        };
        // A verb may have changed the case by the time that it is refused.
        attempt(given)?.map(|()| true).map_err(|error| Halt::Need(Need::Refused((item.clone(), error).into())))
    }

    pub(super) fn assigned_to(&self, operator: &Name) -> Result<Vec<Id>> {
        let is_theirs = |holder: &Option<Name>| holder.as_ref().is_some_and(|holder| same_name(holder, operator));
        Ok(self.case.assignments.all()?.filter(|(_, it)| is_theirs(&it.operator)).map(|(id, _)| *id).collect())
    }
}
