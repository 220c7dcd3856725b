//! Reading from the file what the partitions keep in memory.

use std::num::NonZero;
use std::sync::Arc;

use super::effects::{Effects, Key};
use super::file::{Edit, File, View};
use super::shard::Shard;
use crate::{Error, Partition, Result};

/// So many of 0.1.0's index entries are put into chunks in one write.
const ENTRIES_AT_ONCE: usize = 100_000;

/// Every partition, and the view that they read the rest from.
pub(super) fn read(file: &mut File) -> Result<(Vec<Shard>, Arc<View>)> {
    let mut view = file.view(0).map_err(Error::Unreachable)?;
    let mut shards = Vec::from_iter((0..file.partitions).map(|_| Shard::default()));
    restore_all(&mut shards, &view)?;
    for (shard, partition) in shards.iter_mut().zip((0..).map(Partition)) {
        while let Some(edit) = chunk_entries(shard, partition, &view)? {
            view = file.write([edit]).and_then(|()| file.view(0)).map_err(Error::Unreachable)?;
        }
        // A view that is kept stops the file from using again the pages that later writes free.
        shard.index.chunks = Default::default();
    }
    shards.iter_mut().zip(0..).for_each(|(shard, number)| shard.catch_up(Partition(number), &view));
    Ok((shards, view))
}

/// It uses every core, as nothing else runs yet.
fn restore_all(shards: &mut [Shard], view: &View) -> Result<()> {
    let each = shards.len().div_ceil(std::thread::available_parallelism().map_or(1, NonZero::get)).max(1);
    let restore = |some: &mut [Shard], first: usize| {
        some.iter_mut().zip(first..).try_for_each(|(shard, number)| {
            let mut values = Key::IN_MEMORY.into_iter().flat_map(|kinds| view.all_of(Partition(number as u16), kinds));
            values.try_for_each(|(key, value)| shard.restore(key, value))
        })
    };
    std::thread::scope(|scope| {
        let shares = shards.chunks_mut(each).enumerate();
        let threads = Vec::from_iter(shares.map(|(share, some)| scope.spawn(move || restore(some, share * each))));
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;
    view.check()
}

/// The edit that moves some of a partition's loose entries into chunks, if it has any left.
fn chunk_entries(shard: &mut Shard, partition: Partition, view: &Arc<View>) -> Result<Option<Edit>> {
    let loose = Vec::from_iter(view.all_of(partition, Key::ENTRIES).take(ENTRIES_AT_ONCE).map(|(key, _)| key));
    let entries = loose.iter().filter_map(|key| if let Key::Entry(entry) = key { Some(entry) } else { None });
    let mut effects = Effects { updates: Some(Vec::new()), ..Effects::default() };
    shard.index.chunks.catch_up(partition, view);
    shard.index.change(&[], entries, &mut effects);
    view.check()?;
    let updates = Vec::from_iter(effects.updates.into_iter().flatten().chain(loose.into_iter().map(|key| (key, None))));
    Ok((!updates.is_empty()).then_some(Edit::Update(partition, updates)))
}
