//! The numbers of generated ids.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use casework_engine::{Address, Kind};
use casework_model::Name;
use minicbor::{Decode, Encode};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::order::Order;
use crate::error::{Result, unless_damaged};
use crate::storage::{Batch, Due, Storage};

/// A process that comes back for numbers takes this many more than it needs, so that few creations wait for the counter.
const LEAST_SPARE: u64 = 31;
/// One that comes back within this time takes twice as many as before.
const SOON: Duration = Duration::from_millis(50);
const MOST_SPARE: u64 = 4096;

#[derive(Default)]
pub(crate) struct Numbers(Mutex<BTreeMap<Name, Block>>);

struct Block {
    free: BTreeSet<u64>,
    spare: u64,
    taken_at: Instant,
}

/// The record of one prefix.
#[derive(Encode, Decode)]
struct Counter {
    #[n(0)]
    next: u64,
}

impl Numbers {
    /// Numbers that no process has had for this prefix.
    pub(super) async fn take(&self, storage: &Storage, prefix: &Name, count: usize) -> Result<Vec<u64>> {
        let mut blocks = self.0.lock().await;
        let mut numbers: Vec<_> = std::iter::from_fn(|| blocks.get_mut(prefix)?.free.pop_first()).take(count).collect();
        let missing = (count - numbers.len()) as u64;
        if missing == 0 {
            return Ok(numbers);
        }
        let spare = match blocks.get(prefix) {
            Some(block) if block.taken_at.elapsed() < SOON => (block.spare * 2 + 1).clamp(LEAST_SPARE, MOST_SPARE),
            Some(_) => LEAST_SPARE,
            None => 0,
        };
        let address = &address(prefix);
        let reserve = || async move {
            let batch = Batch::lease(storage, address).await?;
            let counter = batch.record(address);
            // The time in milliseconds is past any number that a damaged counter had given out.
            let first = match counter.head {
                Some(_) => {
                    unless_damaged(counter.value())?.map_or(batch.now().millis() as u64, |Counter { next }| next)
                }
                None => 1,
            };
            batch
                .commit_with(counter.put(&Counter { next: first + missing + spare }, Due::UNCHANGED))
                .await
                .map(|()| first)
        };
        let first = storage.patiently(reserve).await?;
        numbers.extend(first..first + missing);
        blocks.insert(
            prefix.clone(),
            Block { free: (first + missing..first + missing + spare).collect(), spare, taken_at: Instant::now() },
        );
        Ok(numbers)
    }

    /// Takes back the numbers of cases that were not created. They return to the counter, for any process to use, unless
    /// later ones have been taken since. Then this process uses them next.
    pub(super) async fn give_back(&self, storage: &Storage, orders: &[Order]) {
        let mut unused = BTreeMap::<&str, Vec<u64>>::new();
        for order in orders.iter().filter(|order| order.generated && order.parent.is_none()) {
            if let Some((prefix, number)) = order.id.as_ref().and_then(|id| id.as_str().rsplit_once('-')) {
                unused.entry(prefix).or_default().extend(number.parse::<u64>());
            }
        }
        for (prefix, numbers) in unused {
            let mut blocks = self.0.lock().await;
            let Some(block) = blocks.get_mut(prefix) else { continue };
            block.free.extend(numbers);
            block.spare = 0;
            block.give_back(storage, prefix).await;
        }
    }

    /// Returns the spare numbers of a process that is stopping, so that a restart leaves no gap.
    pub(crate) async fn give_back_all(&self, storage: &Storage) {
        for (prefix, block) in self.0.lock().await.iter_mut().filter(|(_, block)| !block.free.is_empty()) {
            block.give_back(storage, prefix).await;
        }
    }
}

impl Block {
    async fn give_back(&mut self, storage: &Storage, prefix: &str) {
        if let Err(error) = lower_counter(storage, prefix, &mut self.free).await {
            tracing::debug!(%error, prefix, "some unused numbers did not return to their counter");
        }
    }
}

/// No process has had a higher number for this prefix.
pub(super) async fn last_taken(storage: &Storage, prefix: &str) -> Result<u64> {
    Ok(storage.peek(&address(prefix)).await?.map_or(0, |Counter { next }| next.saturating_sub(1)))
}

fn address(prefix: &str) -> Address {
    Address::named(Kind("numbers"), prefix)
}

/// The numbers leave `free` before the commit, whose outcome may be unknown, so that no two processes have one.
async fn lower_counter(storage: &Storage, prefix: &str, free: &mut BTreeSet<u64>) -> Result<()> {
    let batch = Batch::lease(storage, &address(prefix)).await?;
    let counter = batch.record(&address(prefix));
    let mut next = counter.value()?.map_or(1, |Counter { next }| next);
    while free.remove(&next.saturating_sub(1)) {
        next -= 1;
    }
    batch.commit_with(counter.put(&Counter { next }, Due::UNCHANGED)).await
}
