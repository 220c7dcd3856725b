//! Offering the oldest signals to the oldest waits, and taking in the answers.

use std::ops::Bound::{Excluded, Unbounded};

use super::turn::{STEPS, Turn};
use super::{Answer, Key, Offer, OfferedSignal, Timer, UnsentOffer, Waiter};
use crate::paged::{need, need_each};
use crate::{Id, Json, Result, SignalFate};

/// About the most data that one turn offers.
const OFFERED_BYTES: usize = 2 << 20;
/// A signal is offered until this many waits have refused it, and only the latest so many that were refused are offered
/// again. Otherwise each bad signal would cost a turn of every wait. The others are still listed until they expire.
const REFUSALS: usize = 10;
const REFUSED_SIGNALS: usize = 100;
/// Besides, it goes past this many waits whose cases are hidden from its sender.
const HIDDEN_WAITS: usize = 100;

impl Turn<'_> {
    /// Returns whether it has made all that it could.
    pub fn make_offers(&mut self) -> Result<bool> {
        if self.key.idle.is_empty() {
            return Ok(true);
        }
        let (refused, mut bytes) = (self.key.refused.keys(..)?, 0);
        need_each(&refused, |signal| self.key.kept(*signal).map(drop))?;
        for signal in refused {
            if let Some(waiter) = self.yet_to_refuse(signal)? {
                bytes += self.offer(signal, waiter)?;
            }
            if bytes >= OFFERED_BYTES {
                return Ok(false);
            }
        }
        self.fetch_ahead()?;
        for _ in 0..STEPS {
            let Some((signal, waiter)) = self.next_pair()? else { return Ok(true) };
            if self.follows_an_unanswered(&waiter)? {
                return Ok(true);
            }
            bytes += self.offer(signal, waiter)?;
            if bytes >= OFFERED_BYTES {
                break;
            }
        }
        Ok(false)
    }

    fn next_pair(&self) -> Result<Option<(u64, Waiter)>> {
        let Key { fresh, idle, .. } = &*self.key;
        if fresh.is_empty() || idle.is_empty() {
            return Ok(None);
        }
        Ok(fresh.first(..)?.zip(idle.first(..)?).map(|((signal, ()), (waiter, ()))| (*signal, waiter.clone())))
    }

    /// Whether a wait of the same case that is known to be over still has an offer. That signal may be about to come back,
    /// and must go first, or a case that waits in a loop would take its signals out of order.
    fn follows_an_unanswered(&self, waiter @ Waiter { case, .. }: &Waiter) -> Result<bool> {
        let oldest_open = self.key.waits.get(waiter)?.map_or(Id::MIN, |waiting| waiting.oldest_open);
        Ok(self.key.answering.first((case.clone(), Id::MIN)..(case.clone(), oldest_open))?.is_some())
    }

    /// Asks in one go for the pages of the pairs at hand. Finding them one by one would run the turn again for each.
    fn fetch_ahead(&self) -> Result<()> {
        self.next_pair()?;
        let key = &*self.key;
        let pairs = key.fresh.loaded().keys().zip(key.idle.loaded().keys()).take(STEPS);
        need(
            pairs
                .flat_map(|(signal, waiter)| {
                    [
                        key.signals.absent_for(signal),
                        key.waits.absent_for(waiter),
                        key.answering.absent_for(&(waiter.case.clone(), waiter.wait)),
                    ]
                })
                .flatten()
                .collect(),
        )
    }

    /// The oldest idle wait that has not refused a signal.
    fn yet_to_refuse(&self, signal: u64) -> Result<Option<Waiter>> {
        let Some(kept) = self.key.kept(signal)? else { return Ok(None) };
        let mut after = Unbounded;
        while let Some((waiter, ())) = self.key.idle.first((after, Unbounded))? {
            if !kept.refused_by.contains(waiter) {
                return Ok(Some(waiter.clone()));
            }
            after = Excluded(waiter);
        }
        Ok(None)
    }

    /// Offers a signal, or drops it if it came too early for the wait. Returns the length of what was offered.
    fn offer(&mut self, signal: u64, waiter: Waiter) -> Result<usize> {
        let number = self.next_number();
        let key = &mut *self.key;
        key.fresh.remove(&signal)?;
        key.refused.remove(&signal)?;
        let (Some(kept), Some(waiting)) = (key.signals.get_mut(&signal)?, key.waits.get_mut(&waiter)?) else {
            return Ok(0);
        };
        // The times are those of the sending and of the wait, so no signal expires because the fleet is behind.
        if kept.sent.expires_at < waiter.since.at {
            return self.remove(signal, SignalFate::Expired).map(|()| 0);
        }
        let is_early = (waiting.after_wait_begins && kept.sent.moment < waiter.since).then_some(true);
        if is_early.is_some() && kept.sent.teams.is_none() {
            return self.remove(signal, SignalFate::Early).map(|()| 0);
        }
        (kept.offered_to, waiting.offer) = (Some(waiter.case.clone()), Some((number, signal)));
        let (sent, bytes) = (kept.sent.clone(), kept.bytes);
        key.idle.remove(&waiter)?;
        key.offers.insert(number, ())?;
        key.answering.insert((waiter.case.clone(), waiter.wait), ())?;
        let settled = key.offers.first(..)?.map_or(number, |(first, ())| *first);
        let offered = OfferedSignal { number, settled, sent, data: Json::default(), is_early };
        let offer = Offer { signal: Some(offered), ..self.offer_to(&waiter) };
        self.effects.offers.push(UnsentOffer { offer, row: (bytes > 0).then(|| Key::row(signal)) });
        Ok(bytes)
    }

    /// Takes in what became of a wait, and so of the signal that it was offered, if any.
    pub fn settle(&mut self, waiter: &Waiter, answer: &Answer) -> Result<()> {
        let Some(waiting) = self.key.waits.get_mut(waiter)? else { return Ok(()) };
        let (offer, look_at) = (waiting.offer.take(), waiting.look_at);
        if let Answer::Refused(_) | Answer::Hidden | Answer::Early = answer {
            self.key.idle.insert(waiter.clone(), ())?;
        } else {
            self.key.waits.remove(waiter)?;
            self.key.idle.remove(waiter)?;
            self.key.timers.remove(&(look_at, Timer::Look(waiter.clone())))?;
        }
        let Some((offer, signal)) = offer else { return Ok(()) };
        self.key.offers.remove(&offer)?;
        self.key.answering.remove(&(waiter.case.clone(), waiter.wait))?;
        match answer {
            Answer::Taken => return self.remove(signal, SignalFate::Taken),
            Answer::Early => return self.remove(signal, SignalFate::Early),
            Answer::Gone => {}
            Answer::Hidden => {
                if let Some(kept) = self.key.signals.get_mut(&signal)? {
                    kept.refused_by.push(waiter.clone());
                    *kept.hidden.get_or_insert(0) += 1;
                    kept.error = Some(format!("{} is hidden from its sender", waiter.case));
                }
            }
            Answer::Refused(why) => {
                self.observe(SignalFate::Refused);
                self.key.undecided.remove(&signal)?;
                if let Some(kept) = self.key.signals.get_mut(&signal)? {
                    kept.refused_by.push(waiter.clone());
                    kept.error = Some(format!("{} refused it: {why}", waiter.case));
                }
            }
        }
        self.free(signal)
    }

    /// Puts a signal in its place among those that can be offered.
    pub fn free(&mut self, signal: u64) -> Result<()> {
        let key = &mut *self.key;
        let Some(kept) = key.signals.get_mut(&signal)? else { return Ok(()) };
        kept.offered_to = None;
        key.timers.insert((kept.sent.expires_at, Timer::Signal(signal)), ())?;
        let hidden = kept.hidden.unwrap_or(0);
        if kept.refused_by.is_empty() {
            key.fresh.insert(signal, ())?;
        } else if kept.refused_by.len() < REFUSALS + hidden && hidden < HIDDEN_WAITS {
            key.refused.insert(signal, ())?;
            self.limit_refused(signal)?;
        }
        Ok(())
    }

    /// Each sender from whom cases are hidden has a limit of their own, so that none can push out another team's signals.
    fn limit_refused(&mut self, latest: u64) -> Result<()> {
        let (key, mut alike) = (&mut *self.key, Vec::new());
        let refused = key.refused.keys(..)?;
        if refused.len() <= REFUSED_SIGNALS {
            return Ok(());
        }
        let sender = |signal: u64| {
            Result::<_>::Ok(key.kept(signal)?.and_then(|kept| kept.sent.teams.as_ref().map(|_| &kept.sent.actor)))
        };
        let own = sender(latest)?;
        need_each(refused, |signal| sender(signal).map(|sender| alike.extend((sender == own).then_some(signal))))?;
        if alike.len() > REFUSED_SIGNALS {
            key.refused.remove(&alike[0])?;
        }
        Ok(())
    }
}
