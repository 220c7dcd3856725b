//! Writing out a namespace as it was at one moment, without stopping anything.
//!
//! A partition is read in pieces, so all must stand still from the first piece to the last. One whose count of commits
//! has not moved has. The roles' heartbeats are commits too, so one whose count has moved is read a second time, after
//! all have been read once, and must have the same contents.

use std::io::Write;

use casework_engine::stored;
use casework_store::{Dumped, Partition};
use futures::future::try_join_all;
use xxhash_rust::xxh3::xxh3_128;

use super::file::{ExportSummary, Writer};
use super::part::{Part, count_cases};
use crate::config::Configuration;
use crate::copy;
use crate::error::{Result, invalid};
use crate::storage::Storage;

/// `None` if the namespace changed meanwhile: what was written is then no export, and has no end mark. `progress`
/// is told of each number of cases written.
pub async fn export(
    config: &Configuration,
    out: impl Write,
    mut progress: impl FnMut(u64),
) -> Result<Option<ExportSummary>> {
    if config.refresh().await?.versions() == 0 {
        return Err(invalid("expected a namespace to export, found one in which nothing is deployed"));
    }
    let storage = &config.storage;
    let before = commit_counts(storage).await?;
    let mut writer = Writer::start(out, storage.store().partitions())?;
    let (mut cases, mut digests) = (0, Vec::new());
    for partition in storage.partitions() {
        let write = |parts: &[Part]| {
            let count = count_cases(parts);
            cases += count;
            progress(count);
            writer.piece(parts)
        };
        digests.push(digest(storage, partition, write).await?);
    }
    let after = commit_counts(storage).await?;
    for (partition, first) in storage.partitions().zip(digests) {
        let at = usize::from(partition.0);
        if before[at] != after[at] && digest(storage, partition, |_| Ok(())).await? != first {
            return Ok(None);
        }
    }
    writer.finish(cases).map(Some)
}

async fn commit_counts(storage: &Storage) -> Result<Vec<u64>> {
    let depths =
        try_join_all(storage.partitions().map(|partition| storage.store().depths(partition, &[], None))).await?;
    Ok(depths.iter().map(|depths| depths.commits).collect())
}

/// Gives `take` each part of a partition once, and sums them up in a way that ignores their order. The sum leaves
/// out the copier's record, which changes while the fleet is idle: a round that matters changes flags too.
async fn digest(storage: &Storage, partition: Partition, mut take: impl FnMut(&[Part]) -> Result<()>) -> Result<u128> {
    let (mut seen, mut sum) = (std::collections::HashSet::new(), 0u128);
    let mut is_new = |part: &Part| {
        let hash = xxh3_128(&stored::encode(part));
        let is_new = seen.insert(hash);
        if is_new && !matches!(part, Part::Head(address, _) if *address == copy::address()) {
            sum = sum.wrapping_add(hash);
        }
        is_new
    };
    let take_new = |piece: Vec<Dumped>| {
        let parts = Vec::from_iter(piece.into_iter().filter_map(Part::of).filter(&mut is_new));
        if parts.is_empty() { Ok(()) } else { take(&parts) }
    };
    storage.sweep(partition, take_new).await?;
    Ok(sum)
}
