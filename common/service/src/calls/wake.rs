//! Waiting for an action to have a call.
//!
//! A hint wakes one of the process's waiters, and a take that leaves calls behind wakes the next.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use casework_model::Name;
use casework_store::{Hint, Lane, Store};
use futures::StreamExt;
use futures::future::select_all;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::Calls;
use crate::storage::backlog::lane_of;

/// What a process knows of the backlogs that it takes from.
#[derive(Default)]
pub(super) struct Backlogs {
    by_lane: Mutex<BTreeMap<Lane, Arc<Backlog>>>,
    /// It starts with the first wait, so a process that takes no calls hears no hints.
    listener: OnceLock<JoinSet<()>>,
}

#[derive(Default)]
pub(super) struct Backlog {
    pub wake: Notify,
    /// The mean size of the calls that were last taken.
    pub call_bytes: AtomicUsize,
}

impl Backlogs {
    pub fn of(&self, action: &str) -> Arc<Backlog> {
        self.by_lane.lock().entry(lane_of(action)).or_default().clone()
    }
}

/// Returns when one of the actions may have a call, and after `most` at the latest.
pub async fn wait(calls: &Calls, actions: &[Name], most: Duration) {
    let backlogs: Vec<_> = actions.iter().map(|action| calls.backlogs.of(action)).collect();
    calls.backlogs.listener.get_or_init(|| {
        JoinSet::from_iter([listen(calls.reader.storage.store().clone(), Arc::downgrade(&calls.backlogs))])
    });
    if !backlogs.is_empty() {
        _ = tokio::time::timeout(most, select_all(backlogs.iter().map(|backlog| Box::pin(backlog.wake.notified()))))
            .await;
    }
}

async fn listen(store: Arc<dyn Store>, backlogs: Weak<Backlogs>) {
    let hints = loop {
        match store.hints().await {
            Ok(hints) => break hints,
            Err(error) => tracing::debug!(%error, "calls are polled for, as there are no hints"),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    };
    let mut hints = futures::stream::iter([Hint::Gap]).chain(hints);
    while let Some((hint, backlogs)) = hints.next().await.zip(backlogs.upgrade()) {
        let by_lane = backlogs.by_lane.lock();
        match hint {
            Hint::Due { lane, .. } => by_lane.get(&lane).into_iter().for_each(|backlog| backlog.wake.notify_one()),
            Hint::Epoch(_) | Hint::Gap => by_lane.values().for_each(|backlog| backlog.wake.notify_one()),
            Hint::Deferred { .. } => {}
        }
    }
}
