//! One partition's index: its entries in order, cut into chunks.
//!
//! Only each chunk's first entry and length must be in memory. So counting a range reads two chunks, however large it is.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};

use bytes::{Buf, Bytes};

use super::effects::{Effects, Key, Value};
use super::values::Values;
use crate::{Entry, EntryRange, Group, GroupQuery};

/// With its name, a chunk of about this size fits one page of the file.
const CHUNK_BYTES: usize = 3584;
/// A chunk with fewer entries is joined to the next when it changes.
const FEW: u64 = 8;
/// A chunk has each entry behind its length, which takes so many bytes. That is part of the stored format.
const LENGTH_BYTES: usize = size_of::<u32>();

#[derive(Clone, Default)]
pub(super) struct Index {
    /// How many entries each chunk has, by the first of them.
    pub lengths: BTreeMap<Vec<u8>, u64>,
    pub chunks: Values,
}

impl Index {
    /// Removes entries and then adds others, and writes each chunk once for all its changes.
    pub fn change<'a>(&mut self, remove: &'a [Entry], add: impl IntoIterator<Item = &'a Entry>, effects: &mut Effects) {
        let added = add.into_iter().map(|entry| (&entry.0[..], true));
        let mut changes = Vec::from_iter(added.chain(remove.iter().map(|entry| (&entry.0[..], false))));
        changes.sort_by_key(|(entry, _)| *entry);
        changes.dedup_by_key(|(entry, _)| *entry);

        let mut left = &changes[..];
        while let Some((first, _)) = left.first() {
            let mut chunks = self.chunks_from(first).peekable();
            let count = 1 + usize::from(chunks.peek().is_some_and(|(_, length)| **length < FEW));
            let names = Vec::from_iter(chunks.by_ref().take(count).map(|(name, _)| name.clone()));
            let end = chunks.next().map(|(name, _)| &name[..]);
            let here;
            (here, left) = left.split_at(left.partition_point(|(entry, _)| end.is_none_or(|end| *entry < end)));

            let old = Vec::from_iter(names.iter().map(|name| self.chunk(name)));
            let mut entries = Vec::from_iter(old.iter().flat_map(|chunk| unpack(chunk)));
            entries.retain(|entry| here.binary_search_by_key(entry, |(entry, _)| *entry).is_err());
            entries.extend(here.iter().filter(|(_, is_added)| *is_added).map(|(entry, _)| *entry));
            entries.sort();
            for name in names.into_iter().filter(|name| entries.first() != Some(&&name[..])) {
                self.lengths.remove(&name);
                effects.persist(|| (Key::ChunkLength(name.clone()), None));
                self.chunks.set(Key::Chunk(name), None, effects);
            }
            self.write(&entries, effects);
        }
    }

    /// Writes entries that no chunk has, and that no chunk lies between, as chunks of about equal size.
    fn write(&mut self, entries: &[&[u8]], effects: &mut Effects) {
        let bytes: usize = entries.iter().map(|entry| LENGTH_BYTES + entry.len()).sum();
        let enough = bytes.div_ceil(bytes.div_ceil(CHUNK_BYTES).max(1));
        let mut entries = entries.iter().peekable();
        while let Some(name) = entries.peek().map(|first| first.to_vec()) {
            let (mut chunk, mut length) = (Vec::with_capacity(enough), 0);
            while let Some(entry) = entries.next_if(|_| chunk.len() < enough) {
                chunk.reserve_exact(LENGTH_BYTES + entry.len());
                chunk.extend_from_slice(&(entry.len() as u32).to_le_bytes());
                chunk.extend_from_slice(entry);
                length += 1;
            }
            if self.lengths.insert(name.clone(), length) != Some(length) {
                effects.persist(|| (Key::ChunkLength(name.clone()), Some(Value::Count(length))));
            }
            self.chunks.set(Key::Chunk(name), Some(chunk.into()), effects);
        }
    }

    pub fn groups(&self, query: &GroupQuery) -> Vec<Group> {
        let (mut groups, mut from) = (Vec::new(), query.prefix.clone());
        while let Some(entry) = self.starting_at(from).next()
            && let (name, first) = entry.split()
            && name.starts_with(&query.prefix)
        {
            let end = [name, &[1]].concat();
            let count = self.count(&entry.0, &end);
            let (count_after, first) = match query.after.as_deref() {
                None => (count, Some(first.to_vec())),
                after => (self.count(&start_of(name, after), &end), self.sort_keys(name, after).next()),
            };
            groups.push(Group { name: name.to_vec(), count, count_after, first });
            from = end;
        }
        groups
    }

    pub fn entries(&self, range: &EntryRange) -> Vec<Vec<u8>> {
        self.sort_keys(&range.group, range.after.as_deref()).take(range.limit as usize).collect()
    }

    /// Every entry after the given one, in order.
    pub fn after(&self, entry: Option<&Entry>) -> impl Iterator<Item = Entry> + use<'_> {
        self.starting_at(entry.map(|entry| [&entry.0[..], &[0]].concat()).unwrap_or_default())
    }

    fn sort_keys(&self, group: &[u8], after: Option<&[u8]>) -> impl Iterator<Item = Vec<u8>> {
        self.starting_at(start_of(group, after)).map_while(move |entry| {
            let (name, sort) = entry.split();
            (name == group).then(|| sort.to_vec())
        })
    }

    fn starting_at(&self, point: Vec<u8>) -> impl Iterator<Item = Entry> + use<'_> {
        self.chunks_from(&point).flat_map(move |(name, _)| {
            let mut chunk = self.chunk(name);
            let before = unpack(&chunk).take_while(|entry| *entry < &point[..]).map(|entry| LENGTH_BYTES + entry.len());
            let before = before.sum();
            chunk.advance(before);
            std::iter::from_fn(move || {
                let entry = unpack(&chunk).next()?.to_vec();
                chunk.advance(LENGTH_BYTES + entry.len());
                Some(Entry(entry))
            })
        })
    }

    /// How many entries there are from one point up to another.
    fn count(&self, from: &[u8], to: &[u8]) -> u64 {
        let [(first, before_from), (last, before_to)] = [from, to].map(|point| {
            let name = self.chunk_at(point);
            (name, unpack(&self.chunk(name)).take_while(|entry| *entry < point).count() as u64)
        });
        let between = self.lengths.range::<[u8], _>((Included(first), Excluded(last)));
        (between.map(|(_, length)| length).sum::<u64>() + before_to).saturating_sub(before_from)
    }

    /// The name of the last chunk that starts at or before a point. It is empty if there is none.
    fn chunk_at(&self, point: &[u8]) -> &[u8] {
        let mut earlier = self.lengths.range::<[u8], _>((Unbounded, Included(point)));
        earlier.next_back().map_or(&[], |(name, _)| name)
    }

    fn chunks_from(&self, point: &[u8]) -> std::collections::btree_map::Range<'_, Vec<u8>, u64> {
        self.lengths.range::<[u8], _>((Included(self.chunk_at(point)), Unbounded))
    }

    fn chunk(&self, name: &[u8]) -> Bytes {
        self.chunks.get(&Key::Chunk(name.to_vec())).unwrap_or_default()
    }
}

/// The lowest entry that a group can have after a sort key.
fn start_of(group: &[u8], after: Option<&[u8]>) -> Vec<u8> {
    after.map_or_else(|| [group, &[0]].concat(), |after| [group, &[0], after, &[0]].concat())
}

fn unpack(mut chunk: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = chunk.split_first_chunk::<LENGTH_BYTES>()?;
        let entry;
        (entry, chunk) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some(entry)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_agrees_with_a_plain_set_while_it_grows_and_shrinks() {
        let mut rng = fastrand::Rng::with_seed(1);
        let entry = |number: u32| {
            let padding = vec![0; if number.is_multiple_of(500) { 2 * CHUNK_BYTES } else { number as usize % 90 }];
            Entry::new(&[b'a' + (number % 5) as u8], &[&number.to_be_bytes()[..], &padding].concat())
        };
        let (mut index, mut plain, mut most_chunks) = (Index::default(), BTreeSet::new(), 0);
        for step in 0..300 {
            let counts = if step < 100 { [10, 60] } else { [200, 2] };
            let [remove, add] = counts.map(|most| Vec::from_iter((0..rng.u32(..most)).map(|_| entry(rng.u32(..3000)))));
            index.change(&remove, &add, &mut Effects::default());
            remove.iter().for_each(|entry| _ = plain.remove(entry));
            plain.extend(add);
            most_chunks = index.lengths.len().max(most_chunks);

            let point = entry(rng.u32(..3000));
            assert!(index.after(Some(&point)).eq(plain.range((Excluded(&point), Unbounded)).cloned()));
            let after = point.split().1;
            let groups = index.groups(&GroupQuery { prefix: Vec::new(), after: Some(after.to_vec()) });
            assert_eq!(groups.iter().map(|group| group.count).sum::<u64>(), plain.len() as u64);
            for Group { name, count_after, first, .. } in groups {
                let later = plain.iter().map(Entry::split).filter(|(group, sort)| *group == name && *sort > after);
                let later = Vec::from_iter(later.map(|(_, sort)| sort));
                assert_eq!((count_after, first.as_deref()), (later.len() as u64, later.first().copied()));
            }
        }
        assert!(most_chunks > 30 && index.lengths.len() < 8, "{most_chunks}, then {}", index.lengths.len());
    }
}
