//! One partition's whole state. Each step on it checks first and writes after, so it happens whole or not at all.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::backlogs::Backlogs;
use super::dump::Snapshot;
use super::effects::{Effects, Key, Value};
use super::file::View;
use super::flights::Flights;
use super::index::Index;
use super::jobs::{Jobs, earlier};
use super::leases::Leases;
use super::receipts::Receipts;
use super::records::Records;
use crate::{BacklogEdit, Depth, Depths, DueTime, Epoch, Lane, Partition, RealTime};

#[derive(Default)]
pub(super) struct Shard {
    pub records: Records,
    pub index: Index,
    pub lanes: Lanes,
    pub backlogs: Backlogs,
    pub leases: Leases,
    pub receipts: Receipts<()>,
    pub epoch: Epoch,
    pub commits: u64,
    pub snapshot: Option<Snapshot>,
}

#[derive(Default)]
pub(super) struct Lanes(pub BTreeMap<Lane, LaneState>);

pub(super) struct LaneState {
    pub jobs: Jobs,
    pub flights: Flights,
    pub newest_leased_sent_at: Option<RealTime>,
    pub done: u64,
}

impl Lanes {
    /// Creates the lane on first use.
    pub fn open(&mut self, lane: &Lane) -> &mut LaneState {
        self.0.entry(lane.clone()).or_insert_with(|| LaneState {
            jobs: Jobs::new(lane.clone()),
            flights: Flights::default(),
            newest_leased_sent_at: None,
            done: 0,
        })
    }
}

impl LaneState {
    fn depth(&self, now: DueTime) -> Depth {
        let oldest = self.flights.first_handed_out();
        let due_of = |flight: Option<_>| flight.and_then(|(_, token)| self.flights.earliest_due(token));
        Depth {
            oldest_sent_due: earlier(due_of(oldest), due_of(self.flights.first_deferred())),
            oldest_sent_at: oldest.map(|(at, _)| at),
            newest_leased_sent_at: self.newest_leased_sent_at,
            done: self.done,
            ..self.jobs.depth(now)
        }
    }
}

impl Shard {
    /// Reads what is not in memory from this view of the file.
    pub fn catch_up(&mut self, partition: Partition, view: &Arc<View>) {
        self.records.heads_and_rows.catch_up(partition, view);
        self.index.chunks.catch_up(partition, view);
    }

    /// The size of its heads, rows and index, if it has no file.
    pub fn bytes(&self) -> u64 {
        (self.records.heads_and_rows.bytes + self.index.chunks.bytes) as u64
    }

    pub fn edit_backlog(&mut self, lane: &Lane, edit: &BacklogEdit, now: RealTime, effects: &mut Effects) {
        let is_repeat = edit.receipt.is_some_and(|receipt| self.receipts.get(receipt, now).is_some());
        if !is_repeat && edit.epoch.is_none_or(|epoch| self.epoch <= epoch) {
            edit.receipt.into_iter().for_each(|receipt| self.receipts.add(receipt, (), now));
            self.commits += u64::from(self.backlogs.edit(lane, edit, now, effects));
        }
    }

    pub fn raise_epoch(&mut self, epoch: Epoch, effects: &mut Effects) {
        if epoch > self.epoch {
            self.epoch = epoch;
            effects.persist(|| (Key::Epoch, Some(Value::Count(epoch.0))));
        }
    }

    pub fn depths(&self, lanes: &[Lane], at: Option<DueTime>, now: RealTime) -> Depths {
        let at = at.unwrap_or(now.millis());
        let depth = |lane| match self.backlogs.lanes.get(lane) {
            Some(backlog) => backlog.depth(at),
            None => self.lanes.0.get(lane).map(|lane| lane.depth(at)).unwrap_or_default(),
        };
        Depths {
            now,
            epoch: self.epoch,
            commits: self.commits,
            leases: self.leases.len() as u32,
            lanes: lanes.iter().map(depth).collect(),
        }
    }
}
