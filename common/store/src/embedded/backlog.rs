//! One lane's backlog: its attempts in each state, and the round in which its groups take turns.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use compact_str::CompactString;

use super::effects::{Effects, Key, Value};
use super::ranked::RankedSet;
use crate::{AttemptId, AttemptLease, Backlog, BacklogQuery, Depth, DueTime, GroupSize, Lane, Outlook, RealTime};

pub(super) type GroupName = CompactString;

#[derive(Default)]
pub(super) struct BacklogState {
    lane: Lane,
    /// The attempts that are delayed or waiting, by name and by time.
    times: BTreeMap<AttemptId, DueTime>,
    due: RankedSet<(DueTime, AttemptId)>,
    delayed: BTreeSet<(DueTime, AttemptId)>,
    /// No group is empty.
    waiting: BTreeMap<GroupName, BTreeSet<AttemptId>>,
    sizes: BTreeSet<(usize, GroupName)>,
    pub round: Round,
    /// When each group that its pace holds back gets a turn.
    pub resting: BTreeSet<(DueTime, GroupName)>,
    taken: BTreeMap<AttemptId, AttemptLease>,
    deadlines: BTreeSet<(RealTime, AttemptId)>,
    running: BTreeMap<GroupName, u64>,
    done: u64,
    pub asked: Option<(RealTime, Bytes)>,
    /// The concurrency and the interval of the last take.
    pub limits: Option<(Option<u32>, Option<i64>)>,
}

/// Groups in the order of their turns.
#[derive(Default)]
pub(super) struct Round {
    places: BTreeMap<GroupName, u64>,
    order: BTreeMap<u64, GroupName>,
}

impl Round {
    /// Puts a group at the end, unless it is in the round.
    pub fn join(&mut self, group: GroupName) {
        if !self.places.contains_key(&group) {
            let place = self.order.last_key_value().map_or(0, |(last, _)| last + 1);
            self.places.insert(group.clone(), place);
            self.order.insert(place, group);
        }
    }

    pub fn pop(&mut self) -> Option<GroupName> {
        self.order.pop_first().map(|(_, group)| group).inspect(|group| _ = self.places.remove(group))
    }

    fn leave(&mut self, group: &str) {
        self.places.remove(group).and_then(|place| self.order.remove(&place));
    }
}

impl BacklogState {
    pub fn new(lane: Lane) -> Self {
        Self { lane, ..Self::default() }
    }

    fn persist(&self, attempt: &AttemptId, effects: &mut Effects, value: impl FnOnce() -> Option<Value>) {
        effects.persist(|| (Key::Attempt(self.lane.clone(), attempt.clone()), value()));
    }

    pub fn add(&mut self, attempt: &AttemptId, at: DueTime, is_delayed: bool, effects: &mut Effects) -> bool {
        if self.times.contains_key(attempt) || self.taken.contains_key(attempt) {
            return false;
        }
        self.persist(attempt, effects, || Some(Value::Attempt { at, is_delayed }));
        effects.wake(&self.lane, at);
        self.times.insert(attempt.clone(), at);
        self.due.insert((at, attempt.clone()));
        match is_delayed {
            true => _ = self.delayed.insert((at, attempt.clone())),
            false => self.make_wait(attempt.clone()),
        }
        true
    }

    /// Changes a group's waiting attempts. It joins the round with its first, and leaves it with its last.
    fn change_group(&mut self, name: &str, change: impl FnOnce(&mut BTreeSet<AttemptId>)) {
        let group = self.waiting.entry(name.into()).or_default();
        let before = group.len();
        change(group);
        let after = group.len();
        self.sizes.remove(&(before, name.into()));
        if after > 0 {
            self.sizes.insert((after, name.into()));
        } else {
            self.waiting.remove(name);
        }
        match (before, after) {
            (0, 1..) => self.round.join(name.into()),
            (1.., 0) => self.round.leave(name),
            _ => {}
        }
    }

    fn make_wait(&mut self, attempt: AttemptId) {
        self.change_group(&GroupName::from(attempt.group()), |group| _ = group.insert(attempt));
    }

    /// Removes an attempt that is delayed or waiting.
    pub fn remove(&mut self, attempt: &AttemptId, effects: &mut Effects) {
        let Some(at) = self.times.remove(attempt) else { return };
        self.persist(attempt, effects, || None);
        let timed = (at, attempt.clone());
        self.due.remove(&timed);
        if !self.delayed.remove(&timed) {
            self.change_group(attempt.group(), |group| _ = group.remove(attempt));
        }
    }

    /// Ends at most so many delays of attempts, and as many of groups.
    pub fn end_delays(&mut self, now: DueTime, most: usize) {
        let due: Vec<_> = self.delayed.iter().take_while(|(at, _)| *at <= now).take(most).cloned().collect();
        for timed in due {
            self.delayed.remove(&timed);
            self.make_wait(timed.1);
        }
        let rested: Vec<_> = self.resting.iter().take_while(|(at, _)| *at <= now).take(most).cloned().collect();
        for timed in rested {
            self.resting.remove(&timed);
            self.round.join(timed.1);
        }
    }

    pub fn restart_round(&mut self) {
        self.round = Round::default();
        self.waiting.keys().for_each(|group| self.round.join(group.clone()));
    }

    pub fn waiting(&self, group: &str) -> impl Iterator<Item = &AttemptId> {
        self.waiting.get(group).into_iter().flatten()
    }

    pub fn running(&self, group: &str) -> u64 {
        self.running.get(group).copied().unwrap_or(0)
    }

    pub fn lease_of(&self, attempt: &AttemptId) -> Option<&AttemptLease> {
        self.taken.get(attempt)
    }

    pub fn expiring_at(&self, time: RealTime) -> Vec<AttemptId> {
        let from = self.deadlines.range((time, AttemptId(String::new()))..);
        from.take_while(|(at, _)| *at == time).map(|(_, attempt)| attempt.clone()).collect()
    }

    /// Gives an attempt a lease, in place of any that it has.
    pub fn grant(&mut self, lease: AttemptLease, effects: &mut Effects) {
        let (attempt, expires) = (lease.attempt.clone(), lease.expires);
        self.remove(&attempt, &mut Effects::default());
        self.persist(&attempt, effects, || Some(Value::Lease(lease.clone())));
        match self.taken.insert(attempt.clone(), lease) {
            Some(old) => _ = self.deadlines.remove(&(old.expires, old.attempt)),
            None => *self.running.entry(attempt.group().into()).or_default() += 1,
        }
        self.deadlines.insert((expires, attempt));
    }

    /// Returns whether the attempt was taken.
    pub fn end(&mut self, attempt: &AttemptId, effects: &mut Effects) -> bool {
        let Some(lease) = self.taken.remove(attempt) else {
            self.remove(attempt, effects);
            return false;
        };
        self.persist(attempt, effects, || None);
        self.deadlines.remove(&(lease.expires, lease.attempt));
        match self.running.get_mut(attempt.group()) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.running.remove(attempt.group()),
        }
        self.done += 1;
        true
    }

    pub fn outlook(&self) -> Outlook {
        let delays = [self.delayed.first().map(|(at, _)| *at), self.resting.first().map(|(at, _)| *at)];
        Outlook {
            is_ready: !self.round.order.is_empty(),
            next: delays.into_iter().flatten().min(),
            expires: self.deadlines.first().map(|(at, _)| *at),
        }
    }

    pub fn depth(&self, now: DueTime) -> Depth {
        let due = self.due.count(|(at, _)| *at <= now);
        Depth {
            scheduled: (self.due.len() - due) as u64,
            due: due as u64,
            leased: self.taken.len() as u64,
            next_due: self.due.first().map(|(at, _)| *at),
            done: self.done,
            ..Depth::default()
        }
    }

    pub fn show(&self, query: &BacklogQuery, now: RealTime) -> Backlog {
        let size = |(waiting, name): &(usize, GroupName)| GroupSize {
            name: name.to_string(),
            waiting: *waiting as u64,
            taken: self.running(name),
        };
        let named = query.group.as_deref().map(|name| (self.waiting.get(name).map_or(0, BTreeSet::len), name.into()));
        let first = self.deadlines.iter().map(|(_, attempt)| attempt).take(query.leases as usize);
        Backlog {
            now,
            outlook: self.outlook(),
            asked: self.asked.clone(),
            groups: self.sizes.iter().rev().take(query.groups as usize).chain(&named).map(size).collect(),
            leases: first.chain(&query.attempts).filter_map(|attempt| self.taken.get(attempt).cloned()).collect(),
        }
    }
}
