//! When each lane of each partition is next worth a dispatch. An alarm that is early only costs an empty dispatch.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use casework_service::calendar::Instant;
use casework_service::engine::Lane;
use casework_service::jobs::Dispatch;
use casework_service::{Pace, Snapshot};
use casework_store::{DueTime, Partition, RealTime};

use crate::traffic::Traffic;

/// How often a pace is polled while its jobs are out, as no hint comes when workers finish them.
const PACE_POLL_MICROS: i64 = 20_000;

#[derive(Default)]
pub(crate) struct Alarms {
    snapshot: Arc<Snapshot>,
    /// The lanes that are neither paused nor paced.
    free: Vec<Lane>,
    paces: Vec<((Lane, Pace), Alarm)>,
    lanes: BTreeMap<(Partition, Lane), Alarm>,
    traffic: Traffic,
}

#[derive(Clone, Copy, Default)]
struct Alarm {
    /// On the cases' clock.
    due: Option<DueTime>,
    real: Option<RealTime>,
    /// `due` does not ring before this.
    quiet_until: RealTime,
}

fn earlier<T: Ord + Copy>(known: &mut Option<T>, other: T) {
    *known = Some(known.map_or(other, |known| known.min(other)));
}

impl Alarm {
    /// When it rings on the store's real clock. A manual clock gets to `due` only by a change of configuration.
    fn rings_at(&self, snapshot: &Snapshot, lead: u32) -> Option<RealTime> {
        let due = self.due.and_then(|due| match snapshot.manual_time() {
            Some(now) => (due <= now.millis()).then_some(RealTime(0)),
            None => Some(RealTime((due - i64::from(lead)).saturating_mul(1000)).max(self.quiet_until)),
        });
        due.into_iter().chain(self.real).min()
    }
}

impl Alarms {
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.clone()
    }

    pub fn is_for(&self, snapshot: &Snapshot) -> bool {
        self.snapshot.epoch() == snapshot.epoch()
    }

    /// Forgets all alarms, for a sweep to set them afresh. Lanes that are muted get none.
    pub fn reset(&mut self, snapshot: Arc<Snapshot>, is_muted: impl Fn(&Lane) -> bool) {
        let (mut free, mut paces) = (Vec::new(), Vec::new());
        for lane in Lane::BUILT_IN.into_iter().filter(|lane| !is_muted(lane) && !snapshot.catalog.is_paused(lane)) {
            match snapshot.pace(&lane) {
                Some(pace) => paces.push(((lane, pace), Alarm::default())),
                None => free.push(lane),
            }
        }
        *self = Self { snapshot, free, paces, lanes: BTreeMap::new(), traffic: self.traffic };
    }

    pub fn due(&mut self, partition: Partition, lane: &str, at: DueTime) {
        if let Some(alarm) = self.alarm(partition, lane) {
            earlier(&mut alarm.due, at);
        }
    }

    pub fn deferred(&mut self, partition: Partition, lane: &str, until: RealTime) {
        if let Some(alarm) = self.alarm(partition, lane) {
            earlier(&mut alarm.real, until);
        }
    }

    fn alarm(&mut self, partition: Partition, lane: &str) -> Option<&mut Alarm> {
        let lane = Lane::named(lane)?;
        if self.free.contains(&lane) {
            return Some(self.lanes.entry((partition, lane)).or_default());
        }
        self.paces.iter_mut().find(|((paced, _), _)| *paced == lane).map(|(_, alarm)| alarm)
    }

    fn lane_times(&self) -> impl Iterator<Item = (&(Partition, Lane), RealTime)> {
        let rings_at = |lane, alarm: &Alarm| alarm.rings_at(&self.snapshot, Dispatch::lead(lane, &self.snapshot));
        self.lanes.iter().filter_map(move |(key, alarm)| Some((key, rings_at(&key.1, alarm)?)))
    }

    fn pace_times(&self) -> impl Iterator<Item = (usize, RealTime)> {
        self.paces
            .iter()
            .enumerate()
            .filter_map(|(position, (_, alarm))| Some((position, alarm.rings_at(&self.snapshot, 0)?)))
    }

    pub fn time_to_next(&self, now: RealTime) -> Option<Duration> {
        let next = self.lane_times().map(|(_, at)| at).chain(self.pace_times().map(|(_, at)| at)).min()?;
        Some(Duration::from_micros(next.0.saturating_sub(now.0).max(0) as u64))
    }

    pub fn ringing(&self, now: RealTime) -> BTreeMap<Partition, Vec<Lane>> {
        let mut ringing = BTreeMap::<_, Vec<_>>::new();
        for ((partition, lane), _) in self.lane_times().filter(|(_, at)| *at <= now) {
            ringing.entry(*partition).or_default().push(lane.clone());
        }
        ringing
    }

    pub fn ringing_paces(&self, now: RealTime) -> Vec<(usize, (Lane, Pace))> {
        self.pace_times()
            .filter(|(_, at)| *at <= now)
            .map(|(position, _)| (position, self.paces[position].0.clone()))
            .collect()
    }

    pub fn dispatched(&mut self, partition: Partition, lanes: Vec<Lane>, dispatch: &Dispatch, now: RealTime) {
        self.traffic.note(dispatch.messages.iter().map(|message| message.jobs as usize).sum(), now);
        for (lane, next) in lanes.into_iter().zip(&dispatch.next) {
            let is_backlog = next.due.is_some_and(|due| due <= now.millis());
            let gathers = !is_backlog && dispatch.messages.iter().any(|message| message.lane == lane.name());
            let quiet_until = if gathers { self.traffic.next_dispatch(&lane) } else { RealTime(0) };
            self.lanes.insert((partition, lane), Alarm { due: next.due, real: next.deferred, quiet_until });
        }
    }

    /// Sets a pace's alarm after a dispatch. Hints of more work do not bring it forward while the rate allows no job.
    pub fn paced(&mut self, position: usize, next: Option<Instant>, is_out: bool, now: RealTime) {
        let due = next.map(|next| next.millis());
        let poll = RealTime(now.0 + PACE_POLL_MICROS);
        let quiet_until = RealTime(due.map_or(0, |due| due.saturating_mul(1000))).min(poll);
        self.paces[position].1 = Alarm { due, real: (is_out && due.is_none()).then_some(poll), quiet_until };
    }
}
