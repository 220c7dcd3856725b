//! The jobs of one lane in one partition, each of them due, sent or leased.

use std::collections::BTreeMap;
use std::ops::Bound;

use super::effects::{Effects, Key, Value};
use super::ranked::RankedSet;
use crate::{Depth, DueTime, Lane, RecordId};

/// A record's due time in each state. It can be in all three at once, as mail makes a sent or leased job due again.
#[derive(Clone, Copy, Default)]
pub(super) struct JobState {
    pub due: Option<DueTime>,
    pub sent: Option<DueTime>,
    pub leased: Option<DueTime>,
}

impl JobState {
    /// What is left of the job once flights and leases are forgotten, which is all that the disk holds. Sending and
    /// leasing leave it the same, so they write nothing.
    fn pending(self) -> Option<DueTime> {
        earlier(self.due, earlier(self.sent, self.leased))
    }
}

pub(super) fn earlier(one: Option<DueTime>, other: Option<DueTime>) -> Option<DueTime> {
    match (one, other) {
        (Some(one), Some(other)) => Some(one.min(other)),
        _ => one.or(other),
    }
}

pub(super) struct Jobs {
    lane: Lane,
    jobs: BTreeMap<RecordId, JobState>,
    /// The jobs that are not yet sent.
    queue: RankedSet<(DueTime, RecordId)>,
    sent: u64,
    leased: u64,
}

impl Jobs {
    pub fn new(lane: Lane) -> Self {
        Self { lane, jobs: BTreeMap::new(), queue: RankedSet::default(), sent: 0, leased: 0 }
    }

    /// Changes a job, and keeps the queue, the counts and the disk in step with it.
    pub fn update<T>(&mut self, id: &RecordId, effects: &mut Effects, change: impl FnOnce(&mut JobState) -> T) -> T {
        let job = self.jobs.entry(id.clone()).or_default();
        let old = *job;
        let result = change(job);
        let new = *job;
        if new.due != old.due {
            if let Some(at) = old.due {
                self.queue.remove(&(at, id.clone()));
            }
            if let Some(at) = new.due {
                self.queue.insert((at, id.clone()));
            }
        }
        self.sent = self.sent + u64::from(new.sent.is_some()) - u64::from(old.sent.is_some());
        self.leased = self.leased + u64::from(new.leased.is_some()) - u64::from(old.leased.is_some());
        let pending = new.pending();
        if pending != old.pending() {
            effects.persist(|| (Key::Due(self.lane.clone(), id.clone()), pending.map(Value::Time)));
        }
        if pending.is_none() {
            self.jobs.remove(id);
        }
        result
    }

    /// Makes a record due no later than `at`.
    pub fn hasten(&mut self, id: &RecordId, at: DueTime, effects: &mut Effects) {
        self.update(id, effects, |job| job.due = earlier(job.due, Some(at)));
        effects.wake(&self.lane, at);
    }

    /// The earliest job that is not yet sent.
    pub fn next(&self) -> Option<&(DueTime, RecordId)> {
        self.queue.first()
    }

    /// The part of a [`Depth`] that does not depend on flights.
    pub fn depth(&self, now: DueTime) -> Depth {
        let due = self.queue.count(|(at, _)| *at <= now);
        Depth {
            scheduled: (self.queue.len() - due) as u64,
            due: due as u64,
            sent: self.sent,
            leased: self.leased,
            next_due: self.next().map(|(at, _)| *at),
            ..Depth::default()
        }
    }

    /// Jobs in any state, by name.
    pub fn pending(&self, from: Bound<RecordId>) -> impl Iterator<Item = (&RecordId, DueTime)> {
        self.jobs.range((from, Bound::Unbounded)).filter_map(|(id, job)| Some((id, job.pending()?)))
    }
}
