//! Commands from outside: who may give them, when they apply, and what each does.

mod act;
mod bulk;
mod files;
mod form;
mod locks;
mod note;
mod options;
mod perform;
mod reschedule;
mod signal;
mod workbaskets;

pub use bulk::check_verb;
use casework_model::Locking;
pub use files::{Content, FileChange, file_name};
pub(super) use form::check_fields;
use serde_json::Value;
pub use signal::check_keyed_signal;
pub use workbaskets::Prospect;

use super::Turn;
use super::resolve::checked;
use super::write::Source;
use crate::case::parts::Attachment;
use crate::error::{conflict, invalid, within};
use crate::history::Event;
use crate::names::{checked_name, normal_name, open_status};
use crate::{Command, Instruction, Result, Route, Verb, check_data};

const ATTACHMENT_BYTES: usize = 8192;

impl Turn<'_> {
    /// A verb comes after all that was due before it, unless its caller holds the lock that keeps that waiting.
    pub(super) fn instruct(&mut self, instruction: &Instruction) -> Result<()> {
        self.check_not_withdrawing(instruction)?;
        match instruction {
            Instruction::KeepLock(lock) => self.lock = lock.clone(),
            Instruction::RetireAt(at) => self.case.retirement.iter_mut().for_each(|(next, _)| *next = *at),
            Instruction::Release(..) => {}
            Instruction::Start(actor, children) => {
                self.check_schema(None, if actor.person().is_some() { Source::Request } else { Source::Application })?;
                self.case.agenda.remove(&self.case.start_slot())?;
                self.input(actor.clone(), |turn| turn.adopt(children).and_then(|()| turn.start()))?;
            }
            Instruction::Command(command @ Command { verb: Verb::Signal { signal, data, may_update }, .. }) => {
                self.check_seen()?;
                self.check_revision(command)?;
                self.accept_signal(signal, data.as_ref(), &command.actor, *may_update)?;
            }
            // What is due waits, so that it cannot send the values anywhere. Letters that are yet to be sent go first.
            Instruction::Redact(_) if !self.run.is_over() || self.case.is_sending() => self.effects.postponed = true,
            Instruction::Redact(redaction) => {
                self.check_lock(&redaction.actor)?;
                self.check_quoted(redaction.revision)?;
                self.input(redaction.actor.clone(), |turn| turn.redact(redaction))?;
            }
            _ if !self.catch_up()? => self.effects.postponed = true,
            Instruction::Adopt(actor, children) => {
                self.check_lock(actor)?;
                self.check_open()?;
                self.input(actor.clone(), |turn| turn.adopt(children))?;
            }
            Instruction::File(change) => {
                self.check_lock(&change.actor)?;
                self.input(change.actor.clone(), |turn| turn.change_file(change))?;
            }
            Instruction::Command(command @ Command { actor, verb, .. }) => {
                if !matches!(verb, Verb::Unlock { force: true, .. } | Verb::Note { .. }) {
                    self.check_lock(actor)?;
                }
                self.check_revision(command)?;
                self.input(actor.clone(), |turn| turn.apply(verb))?;
            }
        }
        Ok(())
    }

    /// Applies what is due, and returns whether that was all. It then refuses a caller who no longer sees the case.
    fn catch_up(&mut self) -> Result<bool> {
        if self.apply_due()? { self.check_seen().map(|()| true) } else { Ok(false) }
    }

    fn check_revision(&self, command: &Command) -> Result<()> {
        let must_quote =
            matches!(command.verb, Verb::Perform { .. } | Verb::Update { .. } | Verb::Continue { data: Some(_), .. });
        if must_quote && command.revision.is_none() && self.case_type.locking == Locking::Optimistic {
            let name = &self.case_type.name;
            return Err(invalid(format!("expected the `revision` that was read, as {name} is locked optimistically")));
        }
        self.check_quoted(command.revision)
    }

    fn check_quoted(&self, revision: Option<u64>) -> Result<()> {
        match (revision, self.case.revision) {
            (Some(quoted), current) if quoted != current => Err(conflict(format!(
                "expected revision {quoted}, found {current}: the case has changed since it was read"
            ))),
            _ => Ok(()),
        }
    }

    fn apply(&mut self, verb: &Verb) -> Result<()> {
        let needs_open = matches!(
            verb,
            Verb::Update { .. }
                | Verb::SetStatus { .. }
                | Verb::ChangeStage { .. }
                | Verb::Resolve(_)
                | Verb::Dependencies { .. }
                | Verb::Act { .. }
        );
        if needs_open {
            self.check_open()?;
        }
        match verb {
            Verb::Perform { assignment, action, data } => self.perform(*assignment, action, data.as_ref()),
            Verb::Continue { assignment, data } => self.continue_wait(*assignment, data.as_ref()),
            Verb::Act { action, data } => self.act(action, data.as_ref()),
            Verb::Note { text } => self.add_note(text),
            Verb::Reassign { assignment, route } => {
                check_route(route)?;
                self.open_assignment_by_id(*assignment)?;
                self.reassign(*assignment, Some(route.clone()))
            }
            Verb::ReassignAll { from, route } => {
                check_route(route)?;
                self.assigned_to(from)?.into_iter().try_for_each(|id| self.reassign(id, Some(route.clone())))
            }
            Verb::Claim { assignment, workbaskets } => self.claim(*assignment, workbaskets),
            Verb::Release { assignment, is_admin } => self.release(*assignment, *is_admin),
            Verb::ReleaseAll { from } => self.claimed_by(from)?.into_iter().try_for_each(|id| self.release(id, true)),
            Verb::Update { data } => self.submit(None, Some(data)),
            Verb::Attach { name, url } => self.attach(name, url),
            Verb::SetStatus { status } => self.set_status(Some(open_status(status)?)),
            Verb::ChangeStage { stage } => self.make_move(self.plan_change(stage)?),
            Verb::Reopen { stage } => self.reopen(stage.as_deref()),
            Verb::Resolve(resolution) => self.resolve(checked(resolution.clone())?),
            Verb::RaiseTicket { ticket } => self.raise_ticket(checked_name(ticket, "a ticket")?).map(drop),
            Verb::Dependencies { add, remove } => self.edit_dependencies(add, remove),
            Verb::RescheduleTimer { assignment, until } => self.reschedule_timer(*assignment, until),
            Verb::RescheduleSla { sla, id, goal_at, deadline_at } => {
                self.reschedule_sla(sla, *id, goal_at.as_deref(), deadline_at.as_deref())
            }
            Verb::Lock => self.take_lock(),
            Verb::Unlock { force, holder } => self.unlock(*force, holder.as_ref()),
            Verb::Signal { .. } => Ok(()),
        }
    }

    fn check_open(&self) -> Result<()> {
        if self.case.is_resolved() {
            return Err(conflict(format!(
                "expected an open case, found {} resolved as {}",
                self.case.id, self.case.status
            )));
        }
        Ok(())
    }

    /// Merges data from outside into a flow's item or the case's data.
    fn submit(&mut self, flow: Option<crate::Id>, patch: Option<&Value>) -> Result<()> {
        let Some(patch) = patch else { return Ok(()) };
        check_data(patch, self.cx.limits)?;
        let edit = self.edit(Source::Request, |turn, edit| turn.merge(edit, flow, patch))?;
        let fields: Vec<_> =
            patch.as_object().into_iter().flat_map(|map| map.keys()).take(20).map(Into::into).collect();
        if !fields.is_empty() {
            self.record(Event::DataUpdated { fields })?;
        }
        self.keep(edit);
        Ok(())
    }

    fn attach(&mut self, name: &str, url: &str) -> Result<()> {
        if name.trim().is_empty() || url.trim().is_empty() {
            return Err(invalid("expected an attachment to have a `name` and a `url`, found an empty one"));
        }
        within(name.len() + url.len(), ATTACHMENT_BYTES, "attachment", "bytes in an attachment's name and url")?;
        self.add_attachment(name, url, None)
    }

    fn add_attachment(&mut self, name: &str, url: &str, content: Option<Content>) -> Result<()> {
        let attachment =
            Attachment { name: name.into(), url: url.into(), at: self.now, by: self.run.actor.clone(), content };
        let id = self.case.next_id();
        self.case.attachments.insert(id, attachment)?;
        self.record(Event::Attached { name: name.into() })
    }
}

fn check_route(route: &Route) -> Result<()> {
    let (Route::Workbasket(name) | Route::Operator(name)) = route;
    normal_name(name, "a workbasket or an operator").map(drop)
}
