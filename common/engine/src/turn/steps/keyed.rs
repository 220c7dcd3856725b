//! A wait with a key: telling the key's record that it has begun and ended, and answering that record's offers.

use casework_model::{Name, SignalWait};
use casework_views::Sight;

use super::all_of;
use crate::case::parts::{Awaits, Keyed};
use crate::case::signals::Signal;
use crate::error::attempt;
use crate::history::Event;
use crate::keys::{Answer, Digest, KeyLetter, Moment, Offer, OfferedSignal, Sent, key_text};
use crate::mail::Sending;
use crate::turn::Turn;
use crate::turn::broken::ERROR_CHARACTERS;
use crate::{Id, Result, shorten};

impl Turn<'_> {
    /// Works out the key of a wait that begins now.
    pub(in crate::turn) fn keyed(&self, flow: Id, wait: &SignalWait) -> Result<Option<Box<Keyed>>> {
        let Some(key) = &wait.key else { return Ok(None) };
        let key = key_text(self.in_flow(flow)?.value(key)?.as_ref(), "a wait's `key`", self.cx.limits)?;
        let since = Moment { at: self.now, tie: self.cx.facts.tie };
        Ok(Some(Box::new(Keyed { key, since, refused: None })))
    }

    pub(in crate::turn) fn announce_wait(&mut self, id: Id, flow: Id, signal: &Name, keyed: &Keyed) -> Result<()> {
        let after_wait_begins = self.step_of(flow)?.shape.signal_wait().is_some_and(|(_, on)| on.after_wait_begins);
        let (key, waiter) = (keyed.key.clone(), keyed.waiter(&self.case.id, id));
        let oldest_open = self.case.listeners.first(all_of(signal))?.map_or(id, |((_, oldest), ())| *oldest);
        let began = KeyLetter::Began { signal: signal.clone(), key, waiter, after_wait_begins, oldest_open };
        self.send_letter(began.to(Digest::of(signal, &keyed.key), self.now))
    }

    /// The key that an open wait has once it is at another version's step. One that it had stays, with its place in line.
    pub(in crate::turn) fn carry_key(&self, id: Id, to: &SignalWait) -> Result<Option<Box<Keyed>>> {
        let wait = self.assignment(id)?;
        match &wait.awaits {
            Awaits::Signal(_, Some(_)) if to.key.is_none() => Ok(None),
            // The new version may accept what the old one refused, so the key is made to see another wait.
            Awaits::Signal(_, Some(keyed)) if keyed.refused.is_some() => {
                let since = Moment { tie: keyed.since.tie + 1, ..keyed.since };
                Ok(Some(Box::new(Keyed { key: keyed.key.clone(), since, refused: None })))
            }
            Awaits::Signal(_, Some(keyed)) => Ok(Some(keyed.clone())),
            Awaits::Signal(_, None) => {
                let at = self.case.origin.created_at.plus_millis(wait.opened_after);
                Ok(self
                    .keyed(wait.flow, to)?
                    .map(|keyed| Box::new(Keyed { since: Moment { at, ..keyed.since }, ..*keyed })))
            }
            _ => Ok(None),
        }
    }

    pub(in crate::turn) fn change_key(&mut self, id: Id, to: Option<Box<Keyed>>) -> Result<()> {
        let wait = self.assignment_mut(id)?;
        let (flow, Awaits::Signal(signal, keyed)) = (wait.flow, &mut wait.awaits) else { return Ok(()) };
        if *keyed == to {
            return Ok(());
        }
        let (signal, from) = (signal.clone(), std::mem::replace(keyed, to.clone()));
        if let Some(from) = from {
            self.send_letter(from.cancelled(&signal, &self.case.id, id, self.now))?;
        }
        to.map_or(Ok(()), |to| self.announce_wait(id, flow, &signal, &to))
    }

    /// The flow, the signal's name and the key of the wait that an offer is for, if that is still open.
    pub(in crate::turn) fn wait_for(&self, offer: &Offer) -> Result<Option<(Id, &Name, &Keyed)>> {
        let wait = self.case.assignments.get(&offer.waiter.wait)?;
        let keyed = wait.and_then(|wait| wait.signal().and_then(|(name, keyed)| Some((wait.flow, name, keyed?))));
        Ok(keyed
            .filter(|(_, name, keyed)| keyed.since == offer.waiter.since && Digest::of(name, &keyed.key) == offer.key))
    }

    /// Only the first copy of an offer is considered. Any other gets no answer, or one that the key ignores.
    pub(in crate::turn) fn answer_offer(&mut self, offer: &Offer) -> Result<()> {
        match (self.wait_for(offer)?, &offer.signal) {
            (Some(_), None) => Ok(()),
            (Some((.., keyed)), Some(signal))
                if keyed.refused.as_ref().is_some_and(|(last, _)| signal.number <= *last) =>
            {
                Ok(())
            }
            (Some((flow, name, keyed)), Some(signal)) => {
                self.consider(offer, signal, flow, name.clone(), keyed.key.clone())
            }
            (None, Some(signal)) if self.case.taken.get(&(offer.key, signal.number))?.is_some() => Ok(()),
            (None, _) => self.send_letter(offer.answer(Answer::Gone, self.now)),
        }
    }

    fn is_hidden_from(&mut self, sent: &Sent) -> Result<bool> {
        let Some(teams) = sent.teams.clone().filter(|_| sent.created != Some(self.case.id.top())) else {
            return Ok(false);
        };
        self.follow_access()?;
        Ok(!self.case.is_seen_by(&Sight { operator: Name::of(&sent.actor), teams }, None))
    }

    /// Takes the signal and ends the wait, or refuses it and goes on waiting.
    fn consider(&mut self, offer: &Offer, offered: &OfferedSignal, flow: Id, name: Name, key: Name) -> Result<()> {
        let is_hidden = self.is_hidden_from(&offered.sent)?;
        if is_hidden || offered.is_early == Some(true) {
            // It notes only the number, which nobody is shown, so that it takes no second copy of the offer.
            if let Awaits::Signal(_, Some(keyed)) = &mut self.assignment_mut(offer.waiter.wait)?.awaits {
                keyed.refused.get_or_insert_default().0 = offered.number;
            }
            return self.send_letter(offer.answer(if is_hidden { Answer::Hidden } else { Answer::Early }, self.now));
        }
        let (id, sent, taker) = (offer.waiter.wait, &offered.sent, self.taker(flow)?);
        let sending = Some(Sending { at: sent.moment.at, may_update: sent.may_update, behind_lock: false });
        let signal = Signal { data: offered.data.clone(), actor: sent.actor.clone(), sending };
        let tried = self
            .check_sender(taker, &signal)
            .and_then(|()| self.try_signal(taker, &signal.data.value(), &signal.actor));
        let tried = attempt(tried)?.map_err(|why| shorten(why, ERROR_CHARACTERS));
        let Awaits::Signal(_, keyed) = &mut self.assignment_mut(id)?.awaits else { return Ok(()) };
        match tried {
            Err(error) => {
                keyed.iter_mut().for_each(|keyed| keyed.refused = Some((offered.number, error.clone())));
                self.send_letter(offer.answer(Answer::Refused(error.clone()), self.now))?;
                self.record(Event::SignalRefused { signal: name, key, error })
            }
            Ok(edit) => {
                // Without its key, closing the wait does not tell the key that it was cancelled.
                *keyed = None;
                self.case.taken.take((offer.key, 0)..(offer.key, offered.settled))?;
                self.case.taken.insert((offer.key, offered.number), ())?;
                self.send_letter(offer.answer(Answer::Taken, self.now))?;
                self.record(Event::SignalReceived { signal: name, key: Some(key) })?;
                self.keep(edit);
                self.complete(id, "signal".into()).and_then(|flow| self.go_on(flow))
            }
        }
    }
}
