//! Reading the index: one ordered list out of many groups in many partitions.

use std::collections::BinaryHeap;

use casework_engine::entries::{self, Listing, Parts, Pointer};
use casework_store::{EntryRange, Group, GroupQuery, Partition};
use futures::future::try_join_all;

use super::Storage;
use crate::error::Result;
use crate::page::{Cursors, MOST, Page, Paging, bad_cursor};

impl Paging {
    pub(crate) fn after(&self) -> Result<Option<Vec<u8>>> {
        let byte = |pair: &[u8]| u8::from_str_radix(str::from_utf8(pair).ok().filter(|pair| pair.len() == 2)?, 16).ok();
        let decode =
            |cursor: &String| cursor.as_bytes().chunks(2).map(byte).collect::<Option<_>>().ok_or_else(bad_cursor);
        self.cursor.as_ref().map(decode).transpose()
    }

    /// One page of some sort keys that are all at hand, in order.
    pub(crate) fn page_of(&self, keys: &[Vec<u8>]) -> Result<Page<Pointer>> {
        let after = self.after()?;
        let left = &keys[keys.partition_point(|key| Some(key) <= after.as_ref())..];
        Ok(page(&left[..left.len().min(self.size())], left.len() as u64, keys.len() as u64))
    }
}

/// `left` counts these keys and those after them. A cursor is a key, so it stays good when earlier entries go.
fn page(keys: &[Vec<u8>], left: u64, total: u64) -> Page<Pointer> {
    let (items, cursors) = (keys.iter().filter_map(|key| Pointer::read(key)).collect(), Cursors::Keys(keys.to_vec()));
    let next = cursors.after(keys.len()).filter(|_| left > keys.len() as u64);
    Page { next, total, cursors, ..Page::whole(items) }
}

/// A group of one partition, with its fields.
pub(crate) struct Found {
    pub partition: Partition,
    pub fields: Vec<String>,
    pub group: Group,
}

impl Found {
    /// A record that is set aside has a broken item with no type, which does not say who may see it.
    fn is_set_aside(&self) -> bool {
        [Listing::Broken, Listing::Causes].iter().any(|listing| self.group.name.starts_with(&listing.group(&[""])))
    }
}

/// Some of a group's sort keys that are wanted.
struct Ask<'a> {
    found: &'a Found,
    after: Option<Vec<u8>>,
    limit: usize,
}

/// The groups under some prefixes whose fields pass a filter. Every list and count starts here, and this gives only the
/// entries of the cases that the storage's caller sees, each once.
pub(crate) async fn groups(
    storage: &Storage,
    prefixes: &[Vec<u8>],
    partitions: Option<Partition>,
    after: Option<&[u8]>,
    keep: impl Fn(&[String]) -> bool,
) -> Result<Vec<Found>> {
    let parts = storage.is_restricted().then(|| Parts::of(storage.narrowed()));
    let of_cases = prefixes.iter().filter(|prefix| Listing::is_of_cases(prefix));
    let restricted = of_cases.flat_map(|prefix| parts.iter().flat_map(|parts| parts.prefixes(prefix)));
    let prefixes = &Vec::from_iter(prefixes.iter().cloned().chain(restricted));
    let partitions = storage.partitions().filter(|partition| partitions.is_none_or(|only| only == *partition));
    let queries = partitions.flat_map(|partition| prefixes.iter().map(move |prefix| (partition, prefix.clone())));
    let queries: Vec<_> =
        queries.map(|(partition, prefix)| (partition, GroupQuery { prefix, after: after.map(Into::into) })).collect();
    let answers =
        try_join_all(queries.iter().map(|(partition, query)| storage.store().groups(*partition, query))).await?;
    let found = queries.iter().zip(answers).flat_map(|((partition, _), groups)| {
        groups.into_iter().map(|group| Found { partition: *partition, fields: entries::fields(&group.name), group })
    });
    let is_left_out = |found: &Found| {
        parts.as_ref().is_some_and(|parts| parts.is_repeat(&found.group.name))
            || (storage.narrowed().is_some() && found.is_set_aside())
    };
    Ok(found.filter(|found| !is_left_out(found) && keep(&found.fields)).collect())
}

/// One page of the entries of the groups that pass a filter, in the order of their sort keys.
pub(crate) async fn scan(
    storage: &Storage,
    prefixes: &[Vec<u8>],
    partition: Option<Partition>,
    keep: impl Fn(&[String]) -> bool,
    paging: &Paging,
) -> Result<Page<Pointer>> {
    scan_from(storage, prefixes, partition, None, keep, paging).await
}

/// As [`scan`], leaving out the entries up to a sort key.
pub(crate) async fn scan_from(
    storage: &Storage,
    prefixes: &[Vec<u8>],
    partition: Option<Partition>,
    floor: Option<Vec<u8>>,
    keep: impl Fn(&[String]) -> bool,
    paging: &Paging,
) -> Result<Page<Pointer>> {
    let after = paging.after()?.max(floor.clone());
    let found = groups(storage, prefixes, partition, after.as_deref(), &keep).await?;
    let left: u64 = found.iter().map(|found| found.group.count_after).sum();
    let total = match floor {
        None => found.iter().map(|found| found.group.count).sum(),
        _ if floor == after => left,
        _ => groups(storage, prefixes, partition, floor.as_deref(), &keep)
            .await?
            .iter()
            .map(|f| f.group.count_after)
            .sum(),
    };

    let keys = lowest_keys(storage, found, after, paging.size()).await?;
    Ok(page(&keys, left, total))
}

/// All the entries of some groups, in order. One that moves between groups meanwhile may be missed or repeated.
pub(crate) async fn scan_all(storage: &Storage, groups: &[Found], floor: Option<&[u8]>) -> Result<Vec<Pointer>> {
    Ok(all_keys(storage, groups, floor).await?.iter().filter_map(|key| Pointer::read(key)).collect())
}

pub(crate) async fn all_keys(storage: &Storage, groups: &[Found], floor: Option<&[u8]>) -> Result<Vec<Vec<u8>>> {
    let mut keys = Vec::new();
    visit(storage, groups, floor, |_, key| keys.push(key)).await?;
    keys.sort_unstable();
    keys.dedup();
    Ok(keys)
}

/// Gives each sort key of some groups to `take`, a group at a time.
pub(crate) async fn visit(
    storage: &Storage,
    groups: &[Found],
    floor: Option<&[u8]>,
    mut take: impl FnMut(&Found, Vec<u8>),
) -> Result<()> {
    for found in groups {
        let mut after = floor.map(<[u8]>::to_vec);
        loop {
            let ask = Ask { found, after, limit: MOST };
            let chunk = entries(storage, &[ask]).await?.pop().unwrap_or_default();
            after = chunk.last().cloned().filter(|_| chunk.len() == MOST);
            chunk.into_iter().for_each(|key| take(found, key));
            if after.is_none() {
                break;
            }
        }
    }
    Ok(())
}

/// One page of the entries whose sort keys pass a test. It reads them all, and keeps only those of the page.
pub(crate) async fn sift(
    storage: &Storage,
    groups: &[Found],
    floor: Option<&[u8]>,
    keep: impl Fn(&[u8]) -> bool,
    paging: &Paging,
) -> Result<Page<Pointer>> {
    let (after, mut lowest, mut left, mut total) = (paging.after()?, BinaryHeap::new(), 0, 0);
    let take = |_: &Found, key: Vec<u8>| {
        if !keep(&key) {
            return;
        }
        total += 1;
        if Some(&key) > after.as_ref() {
            left += 1;
            lowest.push(key);
            if lowest.len() > paging.size() {
                lowest.pop();
            }
        }
    };
    visit(storage, groups, floor, take).await?;
    Ok(page(&lowest.into_sorted_vec(), left, total))
}

/// The lowest `size` sort keys of some groups together.
///
/// Asking each group for a whole page would read many times what is needed. Each is asked for about twice its even
/// share, and again for more only while all that it has given is on the page.
pub(crate) async fn lowest_keys(
    storage: &Storage,
    mut groups: Vec<Found>,
    after: Option<Vec<u8>>,
    size: usize,
) -> Result<Vec<Vec<u8>>> {
    groups.retain(|found| found.group.first.is_some());
    groups.sort_by(|a, b| a.group.first.cmp(&b.group.first));
    groups.truncate(size);
    let limit = size.min(2 * size / groups.len().max(1) + 8);
    let mut asks: Vec<_> = groups.iter().map(|found| Ask { found, after: after.clone(), limit }).collect();
    let mut keys = Vec::new();
    while !asks.is_empty() {
        asks.sort_by_key(|ask| ask.found.partition);
        let answers = entries(storage, &asks).await?;
        let full = asks.iter().zip(&answers).filter(|(ask, answer)| answer.len() == ask.limit);
        let full: Vec<_> = full.map(|(ask, answer)| (ask, answer.last().cloned())).collect();
        keys.extend(answers.into_iter().flatten());
        keys.sort_unstable();
        keys.dedup();
        keys.truncate(size);
        let again = full.into_iter().map(|(ask, after)| {
            let room = size - keys.partition_point(|key| Some(key) <= after.as_ref());
            Ask { found: ask.found, after, limit: room.min(8 * ask.limit) }
        });
        asks = again.filter(|ask| ask.limit > 0).collect();
    }
    Ok(keys)
}

/// The answer to each ask, in their order. Neighbours in one partition share a call to the store.
async fn entries(storage: &Storage, asks: &[Ask<'_>]) -> Result<Vec<Vec<Vec<u8>>>> {
    let range = |ask: &Ask| EntryRange {
        group: ask.found.group.name.clone(),
        after: ask.after.clone(),
        limit: ask.limit as u32,
    };
    let calls: Vec<(_, Vec<_>)> = asks
        .chunk_by(|a, b| a.found.partition == b.found.partition)
        .map(|asks| (asks[0].found.partition, asks.iter().map(range).collect()))
        .collect();
    let answers =
        try_join_all(calls.iter().map(|(partition, ranges)| storage.store().entries(*partition, ranges))).await?;
    Ok(answers.into_iter().flatten().collect())
}
