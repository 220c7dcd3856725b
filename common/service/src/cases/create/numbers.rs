//! The numbers of generated ids.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use casework_engine::{Address, Kind};
use casework_model::Name;
use minicbor::{Decode, Encode};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::error::Result;
use crate::storage::{Batch, Due, Storage};

/// A process that comes back for numbers within this time takes twice as many, so a quiet fleet leaves no gaps and a
/// busy one spends few commits.
const SOON: Duration = Duration::from_millis(50);
const MOST_SPARE: u64 = 4096;

#[derive(Default)]
pub(crate) struct Numbers(Mutex<BTreeMap<Name, Block>>);

struct Block {
    free: Range<u64>,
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
        let mut numbers: Vec<_> =
            blocks.get_mut(prefix).into_iter().flat_map(|block| &mut block.free).take(count).collect();
        let missing = (count - numbers.len()) as u64;
        if missing == 0 {
            return Ok(numbers);
        }
        let busy = blocks.get(prefix).filter(|block| block.taken_at.elapsed() < SOON);
        let spare = busy.map_or(0, |block| (block.spare * 2 + 1).min(MOST_SPARE));
        let address = &Address::named(Kind("numbers"), prefix);
        let reserve = || async move {
            let batch = Batch::lease(storage, address).await?;
            let counter = batch.record(address);
            let first = counter.value()?.map_or(1, |Counter { next }| next);
            batch
                .commit_with(counter.put(&Counter { next: first + missing + spare }, Due::UNCHANGED))
                .await
                .map(|()| first)
        };
        let first = storage.patiently(reserve).await?;
        numbers.extend(first..first + missing);
        blocks.insert(
            prefix.clone(),
            Block { free: first + missing..first + missing + spare, spare, taken_at: Instant::now() },
        );
        Ok(numbers)
    }
}
