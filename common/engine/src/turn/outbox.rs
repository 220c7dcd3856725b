//! Sending letters and creating children, in order and within the turn's budget.

use super::Turn;
use crate::case::work::Outgoing;
use crate::{CaseId, CaseLetter, Letter, Result};

impl Turn<'_> {
    pub(super) fn tell(&mut self, case: &CaseId, letter: CaseLetter) -> Result<()> {
        self.send_letter(letter.to(case, self.now))
    }

    pub(super) fn send_letter(&mut self, letter: Letter) -> Result<()> {
        self.send(Outgoing::Letter(letter))
    }

    /// Once anything has had to wait for a later turn, all that follows waits behind it, so no letter overtakes the
    /// birth of the child that it concerns.
    pub(super) fn send(&mut self, outgoing: Outgoing) -> Result<()> {
        if self.may_send() && self.case.outgoing.is_empty() {
            self.emit(outgoing);
        } else {
            let id = self.case.next_id();
            self.case.outgoing.insert(id, outgoing)?;
        }
        Ok(())
    }

    pub(super) fn send_backlog(&mut self) -> Result<()> {
        while self.may_send()
            && let Some((_, outgoing)) = self.case.outgoing.pop_first(..)?
        {
            self.emit(outgoing);
        }
        Ok(())
    }

    fn may_send(&self) -> bool {
        self.left.sends > 0 && self.left.bytes > 0
    }

    fn emit(&mut self, outgoing: Outgoing) {
        self.left.sends -= 1;
        self.left.bytes = self.left.bytes.saturating_sub(match &outgoing {
            Outgoing::Letter(letter) => letter.body.len(),
            Outgoing::Birth(birth) => birth.data.bytes(),
        });
        match outgoing {
            Outgoing::Letter(letter) => self.effects.letters.push(letter),
            Outgoing::Birth(birth) => self.effects.births.push(*birth),
        }
    }
}
