//! Reading records and the index without a lease.

use std::mem::discriminant;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;

use super::script::{Call, ENTRIES, GROUPS, READ, row_field};
use super::store::RedisStore;
use crate::{Entry, EntryRange, Epoch, Group, GroupQuery, Partition, Read, Result};

/// A script lists this many groups in about a millisecond.
const GROUPS_AT_ONCE: usize = 250;
/// The field that a hash has once it is split: see `lua/pieces.lua`.
const SPLIT_MARK: &[u8] = &[0xff];

fn runs(reads: &[Read]) -> Vec<&[Read]> {
    reads.chunk_by(|one, next| discriminant(one) == discriminant(next)).collect()
}

fn hash(run: &[Read]) -> &'static str {
    if let Read::Head(_) = run[0] { "heads" } else { "rows" }
}

fn add_fields(call: &mut Call, run: &[Read]) {
    for read in run {
        match read {
            Read::Head(id) => call.arg(id.as_str()),
            Read::Row(id, key) => call.arg(row_field(id, key)),
        };
    }
}

pub(super) async fn read(
    store: &RedisStore,
    partition: Partition,
    reads: &[Read],
    byte_limit: u32,
) -> Result<Vec<Option<Bytes>>> {
    if let ([run], u32::MAX) = (&runs(reads)[..], byte_limit)
        && !store.has_met_pieces.load(Relaxed)
    {
        store.check(partition)?;
        let mut call = store.keys.command("HMGET", partition, hash(run));
        add_fields(&mut call, run);
        let mut values: Vec<Option<Bytes>> = store.send(call.arg(SPLIT_MARK)).await?;
        if values.pop().flatten().is_none() {
            return Ok(values);
        }
        store.has_met_pieces.store(true, Relaxed);
    }
    Ok(read_with_epoch(store, partition, reads, byte_limit).await?.1)
}

pub(super) async fn read_with_epoch(
    store: &RedisStore,
    partition: Partition,
    reads: &[Read],
    byte_limit: u32,
) -> Result<(Epoch, Vec<Option<Bytes>>)> {
    let mut call = store.call(&READ, partition, &[])?;
    call.arg(byte_limit);
    for run in runs(reads) {
        add_fields(call.arg((hash(run), run.len())), run);
    }
    store.send(&call).await.map(|(epoch, answers)| (Epoch(epoch), answers))
}

pub(super) async fn groups(store: &RedisStore, partition: Partition, query: &GroupQuery) -> Result<Vec<Group>> {
    let (mut found, mut start) = (Vec::new(), Some(query.prefix.clone()));
    while let Some(name) = start {
        let mut call = store.call(&GROUPS, partition, &[])?;
        call.arg(&query.prefix).arg(name).arg(GROUPS_AT_ONCE).arg(query.after.is_some()).optional(query.after.as_ref());
        let piece: Vec<(Bytes, u64, u64, Option<Bytes>)> = store.send(&call).await?;
        start = piece.get(GROUPS_AT_ONCE - 1).map(|(last, ..)| [&last[..], &[1]].concat());
        found.extend(piece);
    }
    let groups = found.into_iter().map(|(name, count, count_after, first)| Group {
        name: name.into(),
        count,
        count_after,
        first: first.map(sort_key),
    });
    // A prefix with a NUL in it matches entries, but no name.
    Ok(groups.filter(|group| group.name.starts_with(&query.prefix)).collect())
}

pub(super) async fn entries(
    store: &RedisStore,
    partition: Partition,
    ranges: &[EntryRange],
) -> Result<Vec<Vec<Vec<u8>>>> {
    let bounds = ranges.iter().map(|EntryRange { group, after, limit }| {
        let from = match after {
            Some(after) => [b"(", &group[..], &[0], after].concat(),
            None => [b"[", &group[..], &[0]].concat(),
        };
        (from, [b"(", &group[..], &[1]].concat(), limit)
    });
    let mut call = store.call(&ENTRIES, partition, &[])?;
    let found: Vec<Vec<Bytes>> = store.send(call.run(bounds)).await?;
    Ok(found.into_iter().map(|entries| entries.into_iter().map(sort_key).collect()).collect())
}

fn sort_key(entry: Bytes) -> Vec<u8> {
    Entry(entry.into()).split().1.to_vec()
}
