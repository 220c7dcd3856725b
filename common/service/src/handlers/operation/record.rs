//! An operation's record: its items are fixed when it starts, and each is sent to its case once and counted once.

use casework_calendar::Instant;
use casework_engine::entries::Listing;
use casework_engine::paged::{self, Paged, Table, need, need_each};
use casework_engine::{Actor, Address, CaseId, Halt, Id, Json, Kind, Mend, OperationItem, Outcome};
use casework_model::{Name, Rate};
use minicbor::{Decode, Encode};

/// Items that one turn sends or erases.
const CHUNK: u64 = 2000;
/// An operation with a rate sends this many milliseconds' worth of items at a time, and makes up for a delay of as many.
const BEAT_MILLIS: u64 = 100;
/// How long a finished operation can still be looked up.
const KEPT_MILLIS: i64 = 7 * 24 * 60 * 60 * 1000;
pub(crate) const OPERATION: Kind = Kind("operation");
/// The index group of the retries and skips that have not finished.
pub(crate) const MENDING: &str = "mending";

/// When an item broke, its record and its id. Items are found oldest first, so a table of these grows at its end.
pub(crate) type BrokenKey = (Instant, Address, Id);

/// An item to add to an operation, with the time at which it broke, or else at which its case was created.
pub(crate) type NewItem = (Target, Instant);

/// What one item is about.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum Target {
    #[n(0)]
    Case(#[n(0)] CaseId, #[n(1)] Mend),
    /// A record that was set aside as a whole, and so reads no mail.
    #[n(1)]
    SetAside(#[n(0)] Address),
}

impl Target {
    /// The record and the id of the broken item that it is, if it is one.
    pub fn broken_item(&self) -> Option<(Address, Id)> {
        match self {
            Self::Case(case, Mend::Retry(id) | Mend::Skip(id)) => Some((case.into(), *id)),
            Self::Case(..) => None,
            Self::SetAside(record) => Some((record.clone(), Id(0))),
        }
    }
}

/// The tables of outcomes are numbered in the order in which those came, so that only their ends are touched.
#[derive(Default, Encode, Decode)]
pub(crate) struct Operation {
    #[n(0)]
    pub kind: Name,
    #[n(1)]
    pub actor: Option<Actor>,
    #[n(2)]
    pub started_at: Instant,
    #[n(3)]
    pub finished_at: Option<Instant>,
    #[n(4)]
    pub matched: u64,
    #[n(5)]
    pub succeeded: u64,
    #[n(6)]
    pub failed: u64,
    /// The position of the first item that has not been sent.
    #[n(7)]
    pub unsent: u64,
    #[n(8)]
    pub pending: Table<u64, Target>,
    #[n(9)]
    pub failures: Table<u64, (Target, String)>,
    #[n(10)]
    pub successes: Table<u64, Target>,
    #[cbor(n(11), default)]
    pub gone: u64,
    #[n(12)]
    pub gone_items: Table<u64, Target>,
    /// The position of each broken item. It never changes.
    #[n(13)]
    positions: Table<BrokenKey, u64>,
    /// What chose the items.
    #[n(14)]
    pub filter: Json,
    /// Its items are still being added, or are being erased. Nobody sees it, and a worker that gets it erases it.
    #[cbor(n(15), default)]
    pub is_partial: bool,
    /// What is pending then counts as cancelled, unless it was under way and its outcome still comes.
    #[n(16)]
    pub cancelled_by: Option<Actor>,
    /// How fast it sends its items, and when it next may.
    #[n(17)]
    pub pace: Option<(Rate, Instant)>,
}

impl paged::Record for Operation {
    fn parts(&mut self) -> impl Iterator<Item = &mut dyn Paged> {
        let Self { pending, failures, successes, gone_items, positions, .. } = self;
        [pending as &mut dyn Paged, failures, successes, gone_items, positions].into_iter()
    }
}

impl Operation {
    pub fn new(kind: &str, actor: &Actor, filter: &Json, started_at: Instant) -> Self {
        Self { kind: kind.into(), actor: Some(actor.clone()), filter: filter.clone(), started_at, ..Self::default() }
    }

    pub fn add(&mut self, items: &[NewItem]) -> Result<(), Halt> {
        need_each(items, |(target, at)| {
            let position = self.matched;
            self.matched += 1;
            if let Some((record, id)) = target.broken_item() {
                self.positions.insert((*at, record, id), position)?;
            }
            self.pending.insert(position, target.clone()).map(drop)
        })
    }

    /// Takes some items out of its tables, and returns whether none is left.
    pub(super) fn shed(&mut self) -> Result<bool, Halt> {
        self.is_partial = true;
        for _ in 0..CHUNK {
            if self.pending.pop_first(..)?.is_none()
                && self.failures.pop_first(..)?.is_none()
                && self.successes.pop_first(..)?.is_none()
                && self.gone_items.pop_first(..)?.is_none()
                && self.positions.pop_first(..)?.is_none()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn expiry(&self) -> Option<Instant> {
        self.finished_at.map(|at| at.plus_millis(KEPT_MILLIS))
    }

    pub fn entries(&self, address: &Address) -> Vec<Vec<u8>> {
        if self.is_partial {
            return Vec::new();
        }
        let mending = (self.finished_at.is_none() && !self.positions.is_empty()).then_some(MENDING);
        let entry = |group| Listing::Own.entry(&[group], 0, self.started_at, [0; 5], address.as_str(), None);
        [OPERATION.0].into_iter().chain(mending).map(entry).collect()
    }

    pub fn count_pending(&self) -> u64 {
        self.matched - self.succeeded - self.failed - self.gone
    }

    /// Whether each of some broken items is among those that are pending.
    pub fn has_pending(&self, items: &[BrokenKey]) -> Result<Vec<bool>, Halt> {
        need(items.iter().filter_map(|item| self.positions.absent_for(item)).collect())?;
        let positions = items.iter().map(|item| self.positions.get(item)).collect::<Result<Vec<_>, _>>()?;
        need(positions.iter().flatten().filter_map(|position| self.pending.absent_for(position)).collect())?;
        positions.into_iter().map(|at| at.map_or(Ok(false), |at| Ok(self.pending.get(at)?.is_some()))).collect()
    }

    pub(super) fn count(&mut self, outcomes: &[Outcome], now: Instant) -> Result<(), Halt> {
        need(outcomes.iter().filter_map(|outcome| self.pending.absent_for(&outcome.position)).collect())?;
        let next = |count: &mut u64| std::mem::replace(count, *count + 1);
        for Outcome { position, error, is_gone } in outcomes {
            match (self.pending.remove(position)?, error) {
                (None, _) => {}
                (Some(item), Some(error)) => _ = self.failures.insert(next(&mut self.failed), (item, error.clone()))?,
                (Some(item), None) if *is_gone => _ = self.gone_items.insert(next(&mut self.gone), item)?,
                (Some(item), None) => _ = self.successes.insert(next(&mut self.succeeded), item)?,
            }
        }
        if self.count_pending() == 0 {
            self.finished_at.get_or_insert(now);
        }
        Ok(())
    }

    /// When it next has items to send.
    pub(super) fn sends_at(&self, now: Instant) -> Option<Instant> {
        let at = self.pace.map_or(now, |(_, next)| next.max(now));
        (self.unsent < self.matched && self.cancelled_by.is_none()).then_some(at)
    }

    /// The next items to send.
    pub(super) fn take_unsent(
        &mut self,
        address: &Address,
        now: Instant,
    ) -> Result<Vec<(OperationItem, Target)>, Halt> {
        if self.sends_at(now).is_none_or(|at| at > now) {
            return Ok(Vec::new());
        }
        let mut most = CHUNK;
        if let Some((rate, next)) = &mut self.pace {
            let (count, per) = (u64::from(rate.count), (rate.per.as_millis() as u64).max(1));
            most = (count * BEAT_MILLIS / per).clamp(1, CHUNK);
            let since = if now.millis() - next.millis() < BEAT_MILLIS as i64 { *next } else { now };
            *next = since.plus_millis((most * per).div_ceil(count.max(1)) as i64);
        }
        let until = (self.unsent + most).min(self.matched);
        let item = |(&position, target): (_, &Target)| {
            (OperationItem { operation: address.clone(), position, started_at: Some(self.started_at) }, target.clone())
        };
        let items = self.pending.range(self.unsent..until)?.map(item).collect();
        self.unsent = until;
        Ok(items)
    }
}
