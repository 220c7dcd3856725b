//! An operation's record: its items are fixed when it starts, and each is sent to its case once and counted once.

use casework_calendar::Instant;
use casework_engine::entries::Listing;
use casework_engine::paged::{self, Paged, Record as _, Table, need};
use casework_engine::{Actor, Address, CaseId, Halt, Id, Json, Kind, Lane, Mend, OperationItem, Outcome, within};
use casework_model::{Limits, Name};
use minicbor::{Decode, Encode};

use crate::error::Result;
use crate::room;
use crate::storage::{Due, Record, Update};

/// Items sent in one turn.
const CHUNK: u64 = 2000;
pub(crate) const OPERATION: Kind = Kind("operation");
/// The index group of the retries and skips that have not finished.
pub(crate) const MENDING: &str = "mending";

/// About what an item takes in memory while its operation is being started, besides its id.
pub(crate) const ITEM_BYTES: usize = 300;

/// Counts the items that are found for an operation, as they are all held until it is stored.
pub(crate) struct Tally {
    most_items: usize,
    most_id_bytes: usize,
    items: usize,
    id_bytes: usize,
}

impl Tally {
    pub fn of_cases(limits: &Limits) -> Self {
        Self { most_items: limits.operation_items, most_id_bytes: limits.batch_bytes, items: 0, id_bytes: 0 }
    }

    /// An operation has each broken item in two tables, so it takes half as many.
    pub fn of_broken(limits: &Limits) -> Self {
        Self { most_items: limits.operation_items / 2, most_id_bytes: limits.batch_bytes / 2, items: 0, id_bytes: 0 }
    }

    /// Returns whether they are still few enough.
    pub fn add(&mut self, id: &str) -> bool {
        self.items += 1;
        self.id_bytes += id.len();
        self.items <= self.most_items && self.id_bytes <= self.most_id_bytes
    }

    /// Refuses too many, and waits for room for the others.
    pub async fn check(&self) -> Result<()> {
        within(self.items, self.most_items, "operation_items", "items in such an operation")?;
        within(self.id_bytes, self.most_id_bytes, "batch_bytes", "bytes in the ids of such an operation's items")?;
        room::reserve(ITEM_BYTES * self.items + 6 * self.id_bytes).await
    }
}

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
    positions: Table<(Address, Id), u64>,
    /// What chose the items.
    #[n(14)]
    pub filter: Json,
}

impl paged::Record for Operation {
    fn parts(&mut self) -> impl Iterator<Item = &mut dyn Paged> {
        let Self { pending, failures, successes, gone_items, positions, .. } = self;
        [pending as &mut dyn Paged, failures, successes, gone_items, positions].into_iter()
    }
}

impl Operation {
    pub fn new(kind: &str, actor: &Actor, filter: Json) -> Self {
        Self { kind: kind.into(), actor: Some(actor.clone()), filter, ..Self::default() }
    }

    /// The first state of an operation's record.
    pub fn start(mut self, record: Record, targets: Vec<Target>, now: Instant) -> Update {
        (self.started_at, self.finished_at, self.matched) =
            (now, targets.is_empty().then_some(now), targets.len() as u64);
        // A table that is made whole has full nodes, and so takes half the memory of one that grows.
        self.positions = targets.iter().zip(0..).filter_map(|(target, at)| Some((target.broken_item()?, at))).collect();
        self.pending = (0..).zip(targets).collect();
        let entries = self.entries(&record.address);
        record.save(self.store(), Due::on(&Lane::Inbox, now)).with_entries(Vec::new(), entries)
    }

    pub(super) fn entries(&self, address: &Address) -> Vec<Vec<u8>> {
        let mending = (self.finished_at.is_none() && !self.positions.is_empty()).then_some(MENDING);
        let entry = |group| Listing::Own.entry(&[group], 0, self.started_at, [0; 5], address.as_str(), None);
        [OPERATION.0].into_iter().chain(mending).map(entry).collect()
    }

    pub fn count_pending(&self) -> u64 {
        self.matched - self.succeeded - self.failed - self.gone
    }

    /// Whether each of some broken items is among those that are pending.
    pub fn has_pending(&self, items: &[(Address, Id)]) -> Result<Vec<bool>, Halt> {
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

    /// The next items to send.
    pub(super) fn take_unsent(&mut self, address: &Address) -> Result<Vec<(OperationItem, Target)>, Halt> {
        let until = (self.unsent + CHUNK).min(self.matched);
        let item = |(&position, target): (_, &Target)| {
            (OperationItem { operation: address.clone(), position, started_at: Some(self.started_at) }, target.clone())
        };
        let items = self.pending.range(self.unsent..until)?.map(item).collect();
        self.unsent = until;
        Ok(items)
    }
}
