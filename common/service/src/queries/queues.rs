//! Queue depths, as the store counts them.

use casework_engine::Lane;
use casework_model::{DEPENDENCY_QUEUE, Rate};
use casework_store::Depth;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::broken::broken_counts;
use crate::calls::{self, BacklogView, GroupView};
use crate::cases::CaseReader;
use crate::config::Snapshot;
use crate::error::Result;
use crate::jobs::depths;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Queue)]
pub struct QueueView {
    pub name: String,
    /// Jobs whose time has not come, or that wait behind an operator's lock.
    pub scheduled: u64,
    /// Those of `scheduled` that are calls which failed and will be tried again.
    pub retrying: u64,
    /// Jobs whose time has come and that no scheduler has sent, and calls that no worker has taken.
    pub due: u64,
    /// Jobs that are with the broker or a worker, and calls that a worker holds.
    pub in_flight: u64,
    /// Those of `in_flight` that a worker is running.
    pub running: u64,
    pub broken: u64,
    /// How long the oldest job that no worker has started has been due; `null` if there is none.
    pub oldest_due_ms: Option<i64>,
    pub paused: bool,
    pub rate: Option<String>,
    /// The limits on each group of its calls.
    pub per_group: GroupLimitsView,
    /// All its work is calls of actions with no `url`, so it needs none of `casework worker`.
    pub pulled: bool,
    /// The actions whose breaker is open.
    pub held_actions: Vec<String>,
    /// Jobs that have been run, and attempts of calls that have ended, ever.
    pub done: u64,
    /// Messages, each of one or many jobs, that no worker has taken; `null` if the broker is unreachable.
    /// Calls do not pass through the broker.
    pub broker_messages: Option<u64>,
    /// The workers that take those messages; `null` too for a queue that has only calls.
    pub consumers: Option<u32>,
    /// The actions with no `url` that have calls due, and that no worker has asked for lately or holds a call of.
    pub unserved_actions: Vec<String>,
    /// Those of its actions that have calls due or running.
    pub backlogs: Vec<BacklogView>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = GroupLimits)]
pub struct GroupLimitsView {
    pub concurrency: Option<u32>,
    pub rate: Option<String>,
}

impl QueueView {
    /// Whether something is due, and all of it waits for the limits on groups.
    pub fn is_group_limited(&self) -> bool {
        let limited = self.backlogs.iter().filter(|backlog| backlog.limited);
        limited.map(|backlog| backlog.due).sum::<u64>() >= self.due.max(1)
    }

    /// How many calls of one of its backlogs are running, or could start within a second if there were workers. A rate
    /// and a breaker leave at least one, or else workers that are scaled to none would never come back.
    pub fn demand(&self, backlog: &BacklogView) -> u64 {
        let slots = self.per_group.concurrency.map_or(u64::MAX, u64::from);
        let held = |group: &GroupView| group.waiting.saturating_sub(slots.saturating_sub(group.running));
        let ready = backlog.due.saturating_sub(backlog.groups.iter().map(held).sum());
        let most = match self.rate.as_ref().and_then(|rate| rate.parse::<Rate>().ok()) {
            _ if self.paused || backlog.limited => 0,
            _ if self.held_actions.contains(&backlog.action) => 1,
            Some(rate) => (f64::from(rate.count) / rate.per.as_secs_f64()).ceil() as u64,
            None => u64::MAX,
        };
        backlog.running + ready.min(most)
    }
}

impl Snapshot {
    /// The lanes whose jobs count towards a queue's depth: its own, and for `flow-dependencies` the inbox.
    pub fn counted_lanes(&self, queue: &str) -> Vec<Lane> {
        self.lanes_of(queue).into_iter().chain((queue == DEPENDENCY_QUEUE).then_some(Lane::Inbox)).collect()
    }
}

/// Leaves the broker's own figures for the caller to fill in.
pub async fn queues(reader: &CaseReader) -> Result<Vec<QueueView>> {
    let snapshot = reader.config.refresh().await?;
    let lanes = snapshot.lanes();
    let (depths, broken) =
        futures::try_join!(depths(&reader.config, &snapshot, &lanes), broken_counts(&reader.storage))?;
    let now = snapshot.now(depths.iter().map(|depths| depths.now).max().unwrap_or_default()).millis();

    let busy = lanes.iter().enumerate().filter_map(|(position, lane)| {
        let total = |count: fn(&Depth) -> u64| depths.iter().map(|depths| count(&depths.lanes[position])).sum();
        let depth = Depth { due: total(|depth| depth.due), leased: total(|depth| depth.leased), ..Depth::default() };
        let action = snapshot.action(lane).filter(|_| depth.due + depth.leased > 0)?;
        Some(calls::show(&reader.storage, &snapshot, action, depth))
    });
    let backlogs = try_join_all(busy.collect::<Vec<_>>()).await?;

    let view = |name: &str| {
        let counted = snapshot.counted_lanes(name);
        let held = counted.iter().filter(|lane| snapshot.breaker(lane).is_some());
        let limits = snapshot.catalog.unpinned.queues.get(name).map(|queue| queue.per_group).unwrap_or_default();
        let is_pulled = |lane| snapshot.action(lane).is_some_and(|action| action.is_pulled());
        let mut view = QueueView {
            name: name.into(),
            broken: broken.get(name).copied().unwrap_or_default(),
            paused: snapshot.catalog.paused.contains(name),
            rate: snapshot.rate(name).map(|rate| rate.to_string()),
            per_group: GroupLimitsView { concurrency: limits.concurrency, rate: limits.rate.map(String::from) },
            pulled: !counted.is_empty() && counted.iter().all(is_pulled),
            held_actions: held
                .filter_map(|lane| if let Lane::Action(action) = lane { Some(action.to_string()) } else { None })
                .collect(),
            ..QueueView::default()
        };
        for (lane, depth) in
            depths.iter().flat_map(|depths| lanes.iter().zip(&depths.lanes)).filter(|(lane, _)| counted.contains(lane))
        {
            view.scheduled += depth.scheduled;
            // A call is due as soon as it is made, so only a failure puts it off.
            view.retrying += if matches!(lane, Lane::Action(_)) { depth.scheduled } else { 0 };
            view.due += depth.due;
            view.in_flight += depth.sent + depth.leased;
            view.running += depth.leased;
            view.done += depth.done;
            let waiting = [depth.next_due, depth.oldest_sent_due].into_iter().flatten().filter(|due| *due <= now);
            view.oldest_due_ms = view.oldest_due_ms.max(waiting.map(|due| now - due).max());
        }
        view.backlogs = backlogs
            .iter()
            .filter(|backlog| counted.contains(&Lane::Action(backlog.action.as_str().into())))
            .cloned()
            .collect();
        let unserved = view.backlogs.iter().filter(|backlog| backlog.pulled && !backlog.served);
        view.unserved_actions = unserved.map(|backlog| backlog.action.clone()).collect();
        view
    };
    Ok(snapshot.queue_names().into_iter().map(view).collect())
}
