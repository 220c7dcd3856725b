//! Reading records and the index without a lease.

use bytes::Bytes;

use super::script::{ENTRIES, GROUPS, READ, row_field};
use super::store::RedisStore;
use crate::{Entry, EntryRange, Group, GroupQuery, Partition, Read, Result};

/// A script lists this many groups in about a millisecond.
const GROUPS_AT_ONCE: usize = 250;

pub(super) async fn read(
    store: &RedisStore,
    partition: Partition,
    reads: &[Read],
    byte_limit: u32,
) -> Result<Vec<Option<Bytes>>> {
    let (mut heads, mut rows) = (Vec::new(), Vec::new());
    for read in reads {
        match read {
            Read::Head(id) => heads.push(id.as_str()),
            Read::Row(id, key) => rows.push(row_field(id, key)),
        }
    }
    let kinds: String = reads.iter().map(|read| if let Read::Head(_) = read { 'h' } else { 'r' }).collect();
    let mut call = store.call(&READ, partition, &[])?;
    store.send(call.arg((byte_limit, kinds)).run(heads).run(rows)).await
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
