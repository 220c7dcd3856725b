//! Writing out a namespace as it was at one moment, without stopping anything.
//!
//! A partition is read in pieces, so all must stand still from the first piece to the last. One whose count of commits
//! has not moved has. The roles' heartbeats are commits too, so one whose count has moved is read a second time, after
//! all have been read once, and must have the same contents.

use std::io::Write;

use casework_store::{Dumped, Partition};
use futures::future::try_join_all;
use xxhash_rust::xxh3::xxh3_128;

use super::file::{ExportSummary, Writer};
use super::{is_case, is_content};
use crate::error::invalid;
use crate::{Result, Service};

impl Service {
    /// `None` if the namespace changed meanwhile: what was written is then no export, and has no end mark. `progress`
    /// is told of each number of cases written.
    pub async fn export(&self, out: impl Write, mut progress: impl FnMut(u64)) -> Result<Option<ExportSummary>> {
        if self.refresh().await?.latest().is_none() {
            return Err(invalid("expected a namespace to export, found one in which nothing is deployed"));
        }
        let before = self.commit_counts().await?;
        let mut writer = Writer::start(out, self.store.partitions())?;
        let (mut cases, mut digests) = (0, Vec::new());
        for partition in self.partitions() {
            let write = |items: &[Dumped]| {
                let count = items.iter().filter(|item| is_case(item)).count() as u64;
                cases += count;
                progress(count);
                writer.piece(items)
            };
            digests.push(self.digest(partition, write).await?);
        }
        let after = self.commit_counts().await?;
        for (partition, digest) in self.partitions().zip(digests) {
            let at = usize::from(partition.0);
            if before[at] != after[at] && self.digest(partition, |_| Ok(())).await? != digest {
                return Ok(None);
            }
        }
        writer.finish(cases).map(Some)
    }

    async fn commit_counts(&self) -> Result<Vec<u64>> {
        let depths = try_join_all(self.partitions().map(|partition| self.store.depths(partition, &[], None))).await?;
        Ok(depths.iter().map(|depths| depths.commits).collect())
    }

    /// Gives `take` each of a partition's items once, and sums them up in a way that ignores their order.
    async fn digest(&self, partition: Partition, mut take: impl FnMut(&[Dumped]) -> Result<()>) -> Result<u128> {
        let mut seen = std::collections::HashSet::new();
        self.sweep(partition, |mut items| {
            items.retain(|item| is_content(item) && hash(item).is_none_or(|hash| seen.insert(hash)));
            if items.is_empty() { Ok(()) } else { take(&items) }
        })
        .await?;
        Ok(seen.into_iter().fold(0, u128::wrapping_add))
    }
}

fn hash(item: &Dumped) -> Option<u128> {
    postcard::to_stdvec(item).ok().map(|bytes| xxh3_128(&bytes))
}
