//! The signals that a case has accepted and no wait has taken yet, and what it has to do with the keys of its waits.

use casework_calendar::Instant;
use casework_model::Name;
use minicbor::{Decode, Encode};

use super::Case;
use super::work::{CaseLane, Task};
use crate::keys::{Answer, Digest};
use crate::mail::Sending;
use crate::{Actor, CaseLetter, Id, Json, Letter, Result};

#[derive(Debug, Encode, Decode)]
pub(crate) struct Signal {
    #[n(0)]
    pub data: Json,
    #[n(1)]
    pub actor: Actor,
    /// Absent if 0.1.0 accepted it.
    #[n(2)]
    pub sending: Option<Sending>,
}

/// A signal wherever it is kept.
pub(crate) struct Unused<'a> {
    pub id: Id,
    pub name: &'a Name,
    pub data: &'a Json,
    pub actor: &'a Actor,
    pub sending: Option<Sending>,
}

impl Case {
    /// The offers that it has taken, unless it knows that their keys have heard so; by key.
    pub fn taken_offers(&self) -> Result<Vec<(Digest, u64)>> {
        self.taken.keys(..)
    }

    /// What keys must hear if the case is erased. A resolved case can still have waits, in its spin-offs.
    pub(super) fn last_letters_to_keys(&self, now: Instant) -> Result<Vec<Letter>> {
        let cancelled = self.assignments.all()?.filter_map(|(id, wait)| {
            wait.signal().and_then(|(signal, keyed)| Some(keyed?.cancelled(signal, &self.id, *id, now)))
        });
        let answers = self.agenda.all()?.filter_map(|(_, task)| {
            let Task::Letter(letter) = task else { return None };
            if let CaseLetter::Offer(offer) = &**letter { Some(offer.answer(Answer::Gone, now)) } else { None }
        });
        Ok(cancelled.chain(answers).collect())
    }

    /// Oldest first.
    pub(crate) fn unused_signals(&self) -> Result<Vec<Unused<'_>>> {
        let kept = self.signals.all()?.map(|((name, id), Signal { data, actor, sending })| Unused {
            id: *id,
            name,
            data,
            actor,
            sending: *sending,
        });
        let mut unused: Vec<_> = kept.collect();
        unused.sort_by_key(|signal| signal.id);
        unused.extend(self.signals_in_agenda()?);
        Ok(unused)
    }

    /// Those that are not applied yet, usually because the case is locked.
    pub(crate) fn signals_in_agenda(&self) -> Result<impl Iterator<Item = Unused<'_>>> {
        Ok(self.agenda.range(CaseLane::Inbox.until(Instant::MAX))?.filter_map(|(slot, task)| {
            let Task::Letter(letter) = task else { return None };
            let CaseLetter::Signal { name, data, actor, sending } = &**letter else { return None };
            Some(Unused { id: slot.id, name, data, actor, sending: *sending })
        }))
    }
}
