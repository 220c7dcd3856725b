//! Signals by key. Each name and key has one record, with the waits for it and the signals that nobody has taken.
//!
//! The record offers a signal to one wait at a time, and keeps it until the wait's case answers. Only the case knows
//! whether its wait is still open, so a wait that was cancelled meanwhile takes nothing: the signal goes back to its place.

mod letters;
mod pairing;
mod turn;

use casework_calendar::Instant;
use casework_model::Name;
pub(crate) use letters::OfferedSignal;
pub use letters::{Answer, Digest, KeyLetter, Moment, Offer, Payload, Sent, Waiter, key_text};
use minicbor::{Decode, Encode};
pub use turn::{KeyEffects, UnsentOffer};

use crate::entries::{Listing, indexed_value};
use crate::paged::{Paged, Record, Table};
use crate::{CaseId, Id, Result};

/// How long after a wait has begun, or a case has been created, the key looks whether it is still open.
const LOOK_AFTER_MILLIS: i64 = 24 * 60 * 60 * 1000;

#[derive(Debug, Default, Encode, Decode)]
pub struct Key {
    #[n(0)]
    signal: Name,
    #[n(1)]
    key: Name,
    /// The last number that was given to a signal or an offer.
    #[n(2)]
    last: u64,
    #[n(3)]
    waits: Table<Waiter, Waiting>,
    /// The waits that have no offer to answer.
    #[n(4)]
    idle: Table<Waiter, ()>,
    /// The offers that have no answer yet.
    #[n(5)]
    offers: Table<u64, ()>,
    #[n(6)]
    signals: Table<u64, Kept>,
    /// The signals that are free to be offered: those that no wait has refused, and those that some have.
    #[n(7)]
    fresh: Table<u64, ()>,
    #[n(8)]
    refused: Table<u64, ()>,
    /// The signals whose `or_create` has yet to be decided.
    #[n(9)]
    undecided: Table<u64, ()>,
    /// When each id stops counting.
    #[n(10)]
    ids: Table<Digest, Instant>,
    #[n(11)]
    timers: Table<(Instant, Timer), ()>,
    /// The signal whose case is to be created before anything else happens.
    #[n(12)]
    creating: Option<u64>,
    /// The last case that was created, and when to look whether it has been resolved and can be forgotten.
    #[n(13)]
    created: Option<(CaseId, Instant)>,
    /// The waits that have an offer to answer, by case.
    #[n(14)]
    answering: Table<(CaseId, Id), ()>,
}

#[derive(Debug, Encode, Decode)]
struct Waiting {
    #[n(0)]
    after_wait_begins: bool,
    /// The time of its [`Timer::Look`].
    #[n(1)]
    look_at: Instant,
    /// The numbers of the offer that it has to answer, and of that signal.
    #[n(2)]
    offer: Option<(u64, u64)>,
    /// From its [`KeyLetter::Began`].
    #[n(3)]
    oldest_open: Id,
}

/// A signal that nobody has taken.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Kept {
    #[n(0)]
    pub sent: Sent,
    /// The length of the [row](Key::row) that holds its payload; 0 if it has none.
    #[n(1)]
    pub bytes: usize,
    #[n(2)]
    pub offered_to: Option<CaseId>,
    #[n(3)]
    refused_by: Vec<Waiter>,
    /// Why the last wait refused it, or why its case could not be created.
    #[n(4)]
    pub error: Option<String>,
    /// How many of `refused_by` are hidden from its sender.
    #[n(5)]
    hidden: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
#[cbor(flat)]
enum Timer {
    #[n(0)]
    Signal(#[n(0)] u64),
    #[n(1)]
    Id(#[n(0)] Digest),
    /// A `Began` that comes twice or late leaves a wait here that is over. Asking once about each wait finds those.
    #[n(2)]
    Look(#[n(0)] Waiter),
}

impl Record for Key {
    fn parts(&mut self) -> impl Iterator<Item = &mut dyn Paged> {
        [
            &mut self.waits as &mut dyn Paged,
            &mut self.idle,
            &mut self.offers,
            &mut self.signals,
            &mut self.fresh,
            &mut self.refused,
            &mut self.undecided,
            &mut self.ids,
            &mut self.timers,
            &mut self.answering,
        ]
        .into_iter()
    }
}

impl Key {
    /// The row that holds a signal's [`Payload`]. Outside the tables, it is read only to be offered or shown.
    pub fn row(signal: u64) -> Vec<u8> {
        signal.to_be_bytes().to_vec()
    }

    /// The signal's name, and the key.
    pub fn names(&self) -> (&Name, &Name) {
        (&self.signal, &self.key)
    }

    pub fn kept(&self, signal: u64) -> Result<Option<&Kept>> {
        self.signals.get(&signal)
    }

    pub fn awaits_answer(&self, offer: u64) -> Result<bool> {
        Ok(self.offers.get(&offer)?.is_some())
    }

    /// Whether the record can be deleted.
    pub fn is_empty(&self) -> bool {
        self.waits.is_empty() && self.signals.is_empty() && self.ids.is_empty() && self.created.is_none()
    }

    /// The signal whose case the caller must create, and report with [`created`](Self::created), before the next turn.
    pub fn creating(&self) -> Option<u64> {
        self.creating
    }

    pub fn created(&mut self, outcome: Result<CaseId, String>, now: Instant) -> Result<()> {
        let Some(signal) = self.creating.take() else { return Ok(()) };
        match (outcome, self.signals.get_mut(&signal)?) {
            (Ok(case), kept) => {
                kept.into_iter().for_each(|kept| kept.sent.created = Some(case.clone()));
                self.created = Some((case, now.plus_millis(LOOK_AFTER_MILLIS)));
            }
            (Err(why), Some(kept)) => kept.error = Some(format!("its case could not be created: {why}")),
            (Err(_), None) => {}
        }
        Ok(())
    }

    fn digest(&self) -> Digest {
        Digest::of(&self.signal, &self.key)
    }

    fn entries(&self, signal: u64, sent: &Sent) -> [Vec<u8>; 2] {
        let ([_, _, _, tie @ ..], address) = (sent.moment.tie.to_be_bytes(), self.digest().address());
        let entry = |listing: Listing, fields: &[&str]| {
            listing.entry(fields, 0, sent.moment.at, tie, address.as_str(), Some(Id(signal)))
        };
        [
            entry(Listing::Signals, &[&self.signal]),
            entry(Listing::SignalsByKey, &[&indexed_value(&self.key), &self.signal]),
        ]
    }
}
