//! Notes. They change nothing that a flow reads, so neither a lock nor a resolution keeps one out.

use casework_model::Limits;

use crate::Result;
use crate::case::parts::Note;
use crate::error::{invalid, within};
use crate::history::Event;
use crate::turn::Turn;

pub(super) fn check_note(text: &str, limits: &Limits) -> Result<()> {
    if text.trim().is_empty() {
        return Err(invalid("expected a note to have some `text`, found none"));
    }
    Ok(within(text.len(), limits.note_bytes, "note_bytes", "bytes in a note")?)
}

impl Turn<'_> {
    pub(super) fn add_note(&mut self, text: &str) -> Result<()> {
        check_note(text, self.cx.limits)?;
        let note = Note { text: text.into(), at: self.now, by: self.run.actor.clone() };
        let bytes = self.case.note_bytes.unwrap_or(0) + note.bytes();
        within(bytes, self.cx.limits.case_note_bytes, "case_note_bytes", "bytes in a case's notes")?;
        let id = self.case.next_id();
        self.case.notes.insert(id, note)?;
        self.case.note_bytes = Some(bytes);
        self.record(Event::NoteAdded { text: text.into() })
    }
}
