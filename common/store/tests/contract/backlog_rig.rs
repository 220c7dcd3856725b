//! Short ways to ask things of a backlog. An attempt is written `group/order`.

use std::time::Duration;

use casework_store::*;

use crate::rig::*;

pub const CALLS: Lane = Lane::const_new("calls");
/// The other backlog of the same queue.
pub const MORE_CALLS: Lane = Lane::const_new("more calls");

pub fn attempts(names: &str) -> Vec<AttemptId> {
    names.split_whitespace().map(|name| AttemptId::parse(name.replacen('/', "\0", 1)).unwrap()).collect()
}

pub fn spell<'a>(attempts: impl IntoIterator<Item = &'a AttemptId>) -> String {
    let names = attempts.into_iter().map(|attempt| format!("{}/{}", attempt.group(), attempt.order()));
    names.collect::<Vec<_>>().join(" ")
}

fn timed(at: DueTime, names: &str) -> Vec<(DueTime, AttemptId)> {
    attempts(names).into_iter().map(|attempt| (at, attempt)).collect()
}

pub fn add(names: &str) -> BacklogEdit {
    BacklogEdit { add: timed(NOW, names), ..BacklogEdit::default() }
}

pub fn delay(until: DueTime, names: &str) -> BacklogEdit {
    BacklogEdit { delay: timed(until, names), ..BacklogEdit::default() }
}

pub fn end(names: &str) -> BacklogEdit {
    BacklogEdit { end: attempts(names), ..BacklogEdit::default() }
}

pub fn cancel(names: &str) -> BacklogEdit {
    BacklogEdit { cancel: attempts(names), ..BacklogEdit::default() }
}

pub fn extend(names: &str, lease: Duration, progress: Option<&str>) -> BacklogEdit {
    let extend = Some(Extension { attempts: attempts(names), lease, progress: progress.map(bytes) });
    BacklogEdit { extend, ..BacklogEdit::default() }
}

pub fn take(most: u32) -> TakeRequest {
    TakeRequest {
        partition: P,
        lane: CALLS,
        receipt: token(),
        now: Some(NOW),
        epoch: Epoch(0),
        most,
        lease: LONG,
        taker: bytes("ana"),
        limits: GroupLimits { queue: "queue".into(), ..GroupLimits::default() },
    }
}

/// A take from one of the queue's two backlogs, within a concurrency and a pace of milliseconds and a burst.
pub fn limited(lane: Lane, now: DueTime, concurrency: Option<u32>, pace: Option<(i64, u32)>) -> TakeRequest {
    let other_lanes = [CALLS, MORE_CALLS].into_iter().filter(|other| *other != lane).collect();
    let pace = pace.map(|(millis, burst)| (millis * 1000, burst));
    let limits = GroupLimits { queue: "queue".into(), other_lanes, concurrency, pace };
    TakeRequest { lane, now: Some(now), limits, ..take(100) }
}

pub fn everything() -> BacklogQuery {
    BacklogQuery { groups: 100, leases: 100, ..BacklogQuery::default() }
}

pub async fn edit(store: &dyn Store, edit: BacklogEdit) {
    store.edit_backlog(P, &CALLS, &edit).await.unwrap();
}

impl Rig {
    pub async fn edit(&self, change: BacklogEdit) {
        edit(&**self, change).await;
    }

    pub async fn taken(&self, request: TakeRequest) -> String {
        spell(&self.take(&request).await.unwrap().attempts)
    }

    pub async fn shown(&self) -> Backlog {
        self.backlog(P, &CALLS, &everything()).await.unwrap()
    }

    /// Delayed past now, due, taken, done.
    pub async fn attempt_counts(&self) -> [u64; 4] {
        let depth = self.depths(P, &[CALLS], Some(NOW)).await.unwrap().lanes[0];
        [depth.scheduled, depth.due, depth.leased, depth.done]
    }
}
