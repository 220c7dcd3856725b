//! The steps on a partition's backlogs, and the limits on groups, which span several.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;

use super::backlog::{BacklogState, GroupName};
use super::clock::later;
use super::effects::{Effects, Key, Value};
use super::receipts::Receipts;
use crate::backlog::TAKE_STEPS;
use crate::{ASKED_WITHIN, AttemptId, AttemptLease, BacklogEdit, DueTime, Epoch, Lane, RealTime, TakeRequest, Taken};

/// The time of a turn that is to come at once.
const AT_ONCE: DueTime = -(1 << 50);

#[derive(Default)]
pub(super) struct Backlogs {
    pub lanes: BTreeMap<Lane, BacklogState>,
    /// The lanes on which each group gets a turn when one of its attempts ends.
    blocked: BTreeMap<GroupName, BTreeSet<Lane>>,
    /// By queue.
    paced: BTreeMap<CompactString, Paced>,
    /// When the leases of each take run out, which is no other take's microsecond.
    receipts: Receipts<RealTime>,
}

/// When the last attempt of each group went, in microseconds.
#[derive(Default)]
struct Paced {
    last: BTreeMap<GroupName, i64>,
    by_time: BTreeSet<(i64, GroupName)>,
}

impl Backlogs {
    /// Creates the backlog on first use.
    pub fn open(&mut self, lane: &Lane) -> &mut BacklogState {
        self.lanes.entry(lane.clone()).or_insert_with(|| BacklogState::new(lane.clone()))
    }

    pub fn set_paced(&mut self, queue: &CompactString, group: &GroupName, last: Option<i64>, effects: &mut Effects) {
        effects.persist(|| (Key::Paced(queue.clone(), group.clone()), last.map(Value::Time)));
        let paced = self.paced.entry(queue.clone()).or_default();
        paced.last.remove(group).map(|old| paced.by_time.remove(&(old, group.clone())));
        paced.last.extend(last.map(|last| (group.clone(), last)));
        paced.by_time.extend(last.map(|last| (last, group.clone())));
    }

    /// How many attempts a group's limits let it have now, up to `wanted`, and when its pace lets the first go. A group
    /// that may have none is left out of the round.
    fn allowance(&mut self, request: &TakeRequest, group: &GroupName, mut wanted: i64, time: DueTime) -> (i64, i64) {
        let TakeRequest { lane, limits, .. } = request;
        if let Some(concurrency) = limits.concurrency {
            let backlogs = limits.other_lanes.iter().chain([lane]).filter_map(|lane| self.lanes.get(lane));
            wanted =
                wanted.min(i64::from(concurrency) - backlogs.map(|other| other.running(group) as i64).sum::<i64>());
            if wanted <= 0 {
                self.blocked.entry(group.clone()).or_default().insert(lane.clone());
                return (0, 0);
            }
        }
        let Some((interval, burst)) = limits.pace else { return (wanted, 0) };
        let last = self.paced.get(&limits.queue).and_then(|paced| paced.last.get(group).copied());
        let first = last.unwrap_or(time * 1000 - i64::from(burst) * interval) + interval;
        if first > time * 1000 {
            self.open(lane).resting.insert(((first + 999).div_euclid(1000), group.clone()));
            return (0, 0);
        }
        (wanted.min((time * 1000 - first) / interval + 1), first)
    }

    fn prepare(&mut self, request: &TakeRequest, time: DueTime, now: RealTime, effects: &mut Effects) {
        let (limits, backlog) = (&request.limits, self.open(&request.lane));
        if backlog.asked.as_ref().is_none_or(|(at, _)| later(*at, ASKED_WITHIN) <= now) {
            backlog.asked = Some((now, request.taker.clone()));
        }
        let given = (limits.concurrency, limits.pace.map(|(interval, _)| interval));
        if backlog.limits.replace(given).is_some_and(|known| known != given) {
            backlog.restart_round();
        }
        backlog.end_delays(time, TAKE_STEPS);
        let forgotten = limits.pace.map_or(i64::MAX, |(interval, burst)| time * 1000 - i64::from(burst) * interval);
        while let Some((last, group)) = self.paced.get(&limits.queue).and_then(|paced| paced.by_time.first().cloned())
            && last <= forgotten
        {
            self.set_paced(&limits.queue, &group, None, effects);
        }
    }

    fn take_anew(&mut self, request: &TakeRequest, now: RealTime, effects: &mut Effects) -> Vec<AttemptId> {
        let TakeRequest { lane, limits, .. } = request;
        let (time, mut expires) = (request.now.unwrap_or(now.millis()), later(now, request.lease));
        while !self.open(lane).expiring_at(expires).is_empty() {
            expires.0 += 1;
        }
        self.prepare(request, time, now, effects);
        let (mut attempts, mut in_vain) = (Vec::new(), 0);
        while in_vain < TAKE_STEPS {
            let (left, round) = (request.most as usize - attempts.len(), &mut self.open(lane).round);
            let groups: Vec<_> = std::iter::from_fn(|| round.pop()).take(left).collect();
            let Some(share) = left.checked_div(groups.len()) else { break };
            for group in groups {
                let (allowed, first) = self.allowance(request, &group, share as i64, time);
                let backlog = self.open(lane);
                let found: Vec<_> = backlog.waiting(&group).take(allowed as usize).cloned().collect();
                if found.is_empty() {
                    in_vain += 1;
                    continue;
                }
                backlog.round.join(group.clone());
                for attempt in found.iter().cloned() {
                    backlog.grant(
                        AttemptLease { attempt, expires, taker: request.taker.clone(), progress: None },
                        effects,
                    );
                }
                if let Some((interval, _)) = limits.pace {
                    self.set_paced(&limits.queue, &group, Some(first + (found.len() as i64 - 1) * interval), effects);
                }
                attempts.extend(found);
            }
        }
        if !attempts.is_empty() {
            self.receipts.add(request.receipt, expires, now);
        }
        attempts
    }

    /// `epoch` is the partition's.
    pub fn take(&mut self, request: &TakeRequest, epoch: Epoch, now: RealTime, effects: &mut Effects) -> Taken {
        let attempts = match self.receipts.get(request.receipt, now).copied() {
            Some(expires) => self.open(&request.lane).expiring_at(expires),
            None if epoch > request.epoch => Vec::new(),
            None => self.take_anew(request, now, effects),
        };
        Taken { now, epoch, attempts, outlook: self.open(&request.lane).outlook() }
    }

    /// Returns whether it has made any attempt wait.
    pub fn edit(&mut self, lane: &Lane, edit: &BacklogEdit, now: RealTime, effects: &mut Effects) -> bool {
        for attempt in &edit.end {
            if self.open(lane).end(attempt, effects) {
                for lane in self.blocked.remove(attempt.group()).into_iter().flatten() {
                    self.open(&lane).resting.insert((AT_ONCE, attempt.group().into()));
                    effects.wake(&lane, 0);
                }
            }
        }
        let backlog = self.open(lane);
        let added = edit.add.iter().filter(|(at, attempt)| backlog.add(attempt, *at, false, effects)).count();
        edit.delay.iter().for_each(|(at, attempt)| _ = backlog.add(attempt, *at, true, effects));
        edit.cancel.iter().for_each(|attempt| backlog.remove(attempt, effects));
        let Some(extension) = &edit.extend else { return added > 0 };
        for attempt in &extension.attempts {
            if let Some(old) = backlog.lease_of(attempt).cloned() {
                let progress = extension.progress.clone().or(old.progress);
                backlog.grant(AttemptLease { expires: later(now, extension.lease), progress, ..old }, effects);
            }
        }
        added > 0
    }
}
