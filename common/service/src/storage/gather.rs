//! Sending the small leases, commits and backlog edits that are asked of a partition together as one step.
//!
//! Each step costs Redis a script, whatever is in it. An errand that is the only one in the process is sent at once. Any
//! other lets the tasks that are ready run first, and goes with what they ask.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use casework_store::{Error, Partition, Result};
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Storage;

/// With the limits on each errand, this keeps a step to about a millisecond.
const MOST_TOGETHER: usize = 16;

/// Something to ask of the store, which can share a step with others of its type.
pub(super) trait Errand: Sized + Send + Sync + 'static {
    type Reply: Send + 'static;

    fn partition(&self) -> Partition;

    /// Whether it is worth sharing a step.
    fn is_small(&self) -> bool;

    /// Whether one step for the two has the effect of a step for each.
    fn goes_with(&self, other: &Self) -> bool;

    fn send(&self, storage: &Storage) -> impl Future<Output = Result<Self::Reply>> + Send;

    /// Gives a reply for each, in order. What is wrong with one of them must not fail another.
    fn send_all(all: &[Self], storage: &Storage) -> impl Future<Output = Vec<Result<Self::Reply>>> + Send;
}

type Waiting<E> = (E, oneshot::Sender<Result<<E as Errand>::Reply>>);

/// The errands of one type that wait for company.
pub(super) struct Gathering<E: Errand>(Arc<Mutex<BTreeMap<Partition, Vec<Waiting<E>>>>>);

impl<E: Errand> Default for Gathering<E> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

/// Counts an errand as under way.
struct UnderWay<'a>(&'a AtomicU32);

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl<E: Errand> Gathering<E> {
    pub async fn ask(&self, storage: &Storage, errand: E) -> Result<E::Reply> {
        if !errand.is_small() {
            return errand.send(storage).await;
        }
        let (others, _under_way) = (storage.0.errands.fetch_add(1, Relaxed), UnderWay(&storage.0.errands));
        if others == 0 {
            return errand.send(storage).await;
        }
        let (partition, (sender, reply)) = (errand.partition(), oneshot::channel());
        let is_first = {
            let mut all = self.0.lock();
            let waiting = all.entry(partition).or_default();
            waiting.push((errand, sender));
            waiting.len() == 1
        };
        if is_first {
            // A task of its own sends them, as whoever came first may be dropped.
            let (all, storage) = (self.0.clone(), storage.clone());
            tokio::spawn(async move {
                tokio::task::yield_now().await;
                let waiting = all.lock().remove(&partition).unwrap_or_default();
                join_all(into_steps(waiting).into_iter().map(|step| send(&storage, step))).await;
            });
        }
        reply.await.unwrap_or_else(|_| Err(Error::Unreachable("a step was cut short".into())))
    }
}

fn into_steps<E: Errand>(waiting: Vec<Waiting<E>>) -> Vec<Vec<Waiting<E>>> {
    let mut steps = Vec::<Vec<Waiting<E>>>::new();
    for next in waiting {
        let fits = |step: &&mut Vec<Waiting<E>>| {
            step.len() < MOST_TOGETHER && step.iter().all(|(errand, _)| errand.goes_with(&next.0))
        };
        // Looking further back would make thousands of errands that all clash quadratic.
        match steps.iter_mut().rev().take(4).find(fits) {
            Some(step) => step.push(next),
            None => steps.push(vec![next]),
        }
    }
    steps
}

async fn send<E: Errand>(storage: &Storage, step: Vec<Waiting<E>>) {
    let (errands, senders): (Vec<_>, Vec<_>) = step.into_iter().unzip();
    let replies = match &errands[..] {
        [alone] => vec![alone.send(storage).await],
        all => E::send_all(all, storage).await,
    };
    senders.into_iter().zip(replies).for_each(|(sender, reply)| drop(sender.send(reply)));
}
