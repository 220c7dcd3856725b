//! Signals: kept by name until a wait takes them, first in, first out. A wait passes over a signal whose sender it does
//! not allow, and breaks on one whose data does not fit.

use std::ops::RangeInclusive;

use casework_calendar::Instant;
use casework_model::{Field, Name, Path, Root, SignalWait, Wait, same_name};
use serde_json::Value;

use crate::case::signals::Signal;
use crate::case::work::CaseLane;
use crate::error::attempt;
use crate::history::Event;
use crate::turn::Turn;
use crate::turn::flows::missing;
use crate::turn::verbs::check_fields;
use crate::turn::write::{Edit, Source};
use crate::{Actor, Halt, Id, Refusal, Rejection, Result, check_data};

/// A wait that may take a signal.
#[derive(Clone, Copy)]
pub(in crate::turn) struct Taker<'a> {
    /// Absent if no flow has come to the wait yet.
    flow: Option<Id>,
    into: Option<&'a Path>,
    fields: Option<&'a [Field]>,
}

impl<'a> Taker<'a> {
    pub fn of(flow: Option<Id>, wait: Option<(&'a Wait, &'a SignalWait)>) -> Self {
        let (into, fields) = wait.map(|(wait, _)| (wait.into.as_ref(), wait.fields.as_deref())).unwrap_or_default();
        Self { flow, into, fields }
    }

    /// A wait with neither `into` nor `fields` lets a signal change any of the data, just as `update` does.
    pub fn check_right(self, has_data: bool, may_update: bool) -> Result<()> {
        if has_data && !may_update && self.into.is_none() && self.fields.is_none() {
            return Err(Refusal::Forbidden.halt(
                "expected the role admin for a signal with data, as its wait has neither `into` nor `fields` and would \
                 let it change any field",
            ));
        }
        Ok(())
    }
}

/// The keys of the signals of one name, or of the waits for it.
pub(in crate::turn) fn all_of(name: &Name) -> RangeInclusive<(Name, Id)> {
    (name.clone(), Id::MIN)..=(name.clone(), Id::MAX)
}

impl<'a> Turn<'a> {
    /// Gives a signal to the oldest wait that allows it, or keeps it for the next.
    pub(in crate::turn) fn signal(&mut self, name: &Name, signal: Signal) -> Result<()> {
        self.record(Event::SignalReceived { signal: name.clone(), key: None })?;
        if self.case.is_resolved() && self.case.flows.is_empty() {
            return Ok(());
        }
        let (key, listener) = ((name.clone(), self.case.next_id()), self.listener_for(name, &signal)?);
        self.case.signals.insert(key.clone(), signal)?;
        let Some(Ok(wait)) = listener else { return Ok(()) };
        let consumed = self.consume_signal(self.assignment(wait)?.flow, &key).map(|(edit, _)| self.keep(edit));
        let flow = self.complete(wait, "signal".into())?;
        self.go_on_unless(flow, consumed)
    }

    /// The oldest open wait that allows a signal, or why the oldest of all does not. `None` if nothing waits for it.
    pub(in crate::turn) fn listener_for(&self, name: &Name, signal: &Signal) -> Result<Option<Result<Id, Rejection>>> {
        let verdict = |wait: Id| match self.check_sender(self.taker(self.assignment(wait)?.flow)?, signal) {
            Err(Halt::Rejected(rejection)) => Ok(Err(rejection)),
            outcome => outcome.map(|()| Ok(wait)),
        };
        let mut oldest = self.case.listeners.first(all_of(name))?.map(|((_, wait), ())| verdict(*wait)).transpose()?;
        if matches!(oldest, Some(Ok(_))) {
            return Ok(oldest);
        }
        if oldest.is_some() {
            self.need_running_parts()?;
        }
        // A wait that 0.1.0 began may stand under another spelling of the name.
        for ((_, wait), ()) in self.case.listeners.all()?.filter(|((other, _), ())| same_name(other, name)) {
            match verdict(*wait)? {
                Ok(wait) => return Ok(Some(Ok(wait))),
                refusal => _ = oldest.get_or_insert(refusal),
            }
        }
        Ok(oldest)
    }

    pub(in crate::turn) fn taker(&self, flow: Id) -> Result<Taker<'a>> {
        Ok(Taker::of(Some(flow), self.step_of(flow)?.shape.signal_wait()))
    }

    pub(in crate::turn) fn check_sender(&self, taker: Taker, signal: &Signal) -> Result<()> {
        let has_data = signal.data.text().starts_with('{') && signal.data.text() != "{}";
        taker.check_right(has_data, signal.sending.is_none_or(|sending| sending.may_update))?;
        taker.flow.map_or(Ok(()), |flow| self.check_allow(flow, &signal.actor))
    }

    /// Writes a signal's data where a wait wants it, or refuses it and writes nothing.
    pub(in crate::turn) fn try_signal(&mut self, taker: Taker, data: &Value, sender: &Actor) -> Result<Edit> {
        let Taker { flow, into, fields } = taker;
        let data = Some(data).filter(|data| !data.is_null());
        if let Some(fields) = fields {
            let saved = if into.is_some() { &Value::Null } else { self.merge_target(flow)? };
            let at = flow.map(|flow| self.in_flow(flow)).transpose()?.map(|eval| (eval, sender));
            check_fields(self.app, self.cx.limits, at, fields, data, Some(saved))?;
        }
        let Some(data) = data else { return Ok(self.empty_edit(Source::Request)) };
        self.edit(Source::Request, |turn, edit| match (into, flow) {
            (Some(into), Some(flow)) => turn.write(edit, flow, into, data.clone()),
            (Some(into), None) if into.root == Root::Data => turn.write_data(edit, &into.segments, data.clone()),
            (Some(_), None) => Ok(()),
            (None, _) => {
                check_data(data, turn.cx.limits).map_err(Into::into).and_then(|()| turn.merge(edit, flow, data))
            }
        })
    }

    /// The oldest kept signal of a name that a flow's wait allows.
    pub(super) fn kept_signal(&self, flow: Id, name: &Name) -> Result<Option<(Name, Id)>> {
        let taker = self.taker(flow)?;
        let is_allowed = |signal| Ok::<_, Halt>(attempt(self.check_sender(taker, signal))?.is_ok());
        if let Some((key, signal)) = self.case.signals.first(all_of(name))?
            && is_allowed(signal)?
        {
            return Ok(Some(key.clone()));
        }
        for (key, signal) in self.case.signals.all()?.filter(|((other, _), _)| same_name(other, name)) {
            if is_allowed(signal)? {
                return Ok(Some(key.clone()));
            }
        }
        Ok(None)
    }

    /// Takes in a kept signal, and returns its writes and who sent it. One whose data is refused stays for the retry.
    fn consume_signal(&mut self, flow: Id, key: &(Name, Id)) -> Result<(Edit, Option<Actor>)> {
        let signal = self.case.signals.get(key)?.ok_or_else(|| missing("signal", key.1))?;
        let (data, sender) = (signal.data.value(), signal.actor.clone());
        let edit = self.try_signal(self.taker(flow)?, &data, &sender)?;
        Ok((edit, self.case.signals.remove(key)?.map(|signal| signal.actor)))
    }

    /// Takes in a signal that came before its wait, and returns who sent it. History names them for its changes.
    pub(super) fn consume_kept_signal(&mut self, flow: Id, key: &(Name, Id)) -> Result<Option<Actor>> {
        let (edit, sender) = self.consume_signal(flow, key)?;
        let actor = self.run.actor.clone();
        self.run.actor = sender.clone().unwrap_or_else(|| actor.clone());
        self.keep_as_set(flow, edit)?;
        self.run.actor = actor;
        Ok(sender)
    }

    /// Drops the unused signals of one name, or of all. Of those in the agenda, only the ones behind a lock have been
    /// overtaken: the others were sent after the input that is being applied.
    pub(in crate::turn) fn drop_signals(&mut self, name: Option<&Name>) -> Result<()> {
        let is_it = |other: &Name| name.is_none_or(|name| same_name(name, other));
        for key in self.case.signals.keys(..)?.iter().filter(|(name, _)| is_it(name)) {
            self.case.signals.remove(key)?;
        }
        let waiting = self.case.signals_in_agenda()?.filter(|signal| is_it(signal.name));
        let overtaken = waiting.filter(|signal| signal.sending.is_none_or(|sending| sending.behind_lock));
        let overtaken: Vec<_> = overtaken.map(|signal| signal.id).collect();
        for slot in self.case.agenda.keys(CaseLane::Inbox.until(Instant::MAX))? {
            if overtaken.contains(&slot.id) {
                self.case.agenda.remove(&slot)?;
            }
        }
        Ok(())
    }

    /// Skipping a wait that broke on a signal's data drops that signal, which would break each later wait too.
    pub(in crate::turn) fn drop_refused_signal(&mut self, flow: Id, broken_item: Id) -> Result<()> {
        let Some((_, on)) = self.step_of(flow)?.shape.signal_wait() else { return Ok(()) };
        let Ok(name) = attempt(self.in_flow(flow)?.needed_name(&on.name, "a signal"))? else { return Ok(()) };
        let refused = self.kept_signal(flow, &name)?.filter(|(_, id)| *id < broken_item);
        refused.map(|key| self.case.signals.remove(&key)).transpose().map(drop)
    }
}
