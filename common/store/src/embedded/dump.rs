//! A partition's contents on their way out and in: as a dump's parts, and from the disk.

use std::collections::BTreeMap;
use std::ops::Bound::{self, Excluded, Included, Unbounded};

use bytes::Bytes;

use super::effects::{Effects, Key, Value};
use super::shard::Shard;
use crate::{Dumped, Epoch, Error, Result, Token};

/// A piece ends once it has this many parts, or this many bytes of values.
const PIECE_ITEMS: usize = 1000;
const PIECE_BYTES: usize = 4 << 20;

type Parts<'a> = Box<dyn Iterator<Item = Dumped> + 'a>;

pub(super) struct Snapshot {
    token: Token,
    /// Made only at the first change, as an export mostly has the store to itself.
    copy: Option<Box<Shard>>,
}

/// A snapshot's token, and the key of the last part given.
type Cursor = (Option<Token>, Option<Key>);

fn bad_cursor(error: postcard::Error) -> Error {
    Error::Refused(format!("expected a cursor from this store, found: {error}"))
}

fn encode(cursor: &Cursor) -> Result<Bytes> {
    Ok(postcard::to_stdvec(cursor).map_err(bad_cursor)?.into())
}

impl Shard {
    pub fn begin_snapshot(&mut self, token: Token) -> Result<Bytes> {
        self.snapshot = Some(Snapshot { token, copy: None });
        encode(&(Some(token), None))
    }

    /// Comes before a change to what a dump reads.
    pub fn copy_for_snapshot(&mut self) {
        if let Some(Snapshot { token, copy: None }) = self.snapshot {
            let mut copy = Box::<Self>::default();
            copy.load(&Vec::from_iter(self.parts_in_memory_after(None)), &mut Effects::default());
            // These keep their view of the file, which is not overwritten while they have it.
            (copy.records.heads_and_rows, copy.index) = (self.records.heads_and_rows.clone(), self.index.clone());
            self.snapshot = Some(Snapshot { token, copy: Some(copy) });
        }
    }

    pub fn dump(&mut self, cursor: Option<&[u8]>) -> Result<(Vec<Dumped>, Option<Bytes>)> {
        let (token, last): Cursor = cursor.map_or(Ok((None, None)), postcard::from_bytes).map_err(bad_cursor)?;
        let shard = match (token, &self.snapshot) {
            (None, _) => self as &Self,
            (Some(token), Some(snapshot)) if snapshot.token == token => snapshot.copy.as_deref().unwrap_or(self),
            _ => return Err(Error::Fenced),
        };
        let (piece, last) = shard.piece_after(last);
        self.snapshot.take_if(|_| token.is_some() && last.is_none());
        Ok((piece, last.map(|last| encode(&(token, Some(last)))).transpose()?))
    }

    /// Also returns the key of its last part, unless it is the last piece.
    fn piece_after(&self, last: Option<Key>) -> (Vec<Dumped>, Option<Key>) {
        let (mut piece, mut bytes) = (Vec::new(), 0);
        for part in self.parts_after(last.as_ref()) {
            let (key, size) = key_and_size(&part);
            piece.push(part);
            bytes += size;
            if piece.len() >= PIECE_ITEMS || bytes >= PIECE_BYTES {
                return (piece, Some(key));
            }
        }
        (piece, None)
    }

    /// Heads and rows come first, then what is in memory, then the index.
    fn parts_after<'a>(&'a self, last: Option<&'a Key>) -> Parts<'a> {
        let stored = |last| {
            self.records.heads_and_rows.after(Key::HEADS_AND_ROWS, last).filter_map(|(key, value)| match key {
                Key::Head(id) => Some(Dumped::Head { id, value }),
                Key::Row(id, key) => Some(Dumped::Row { id, key, value }),
                _ => None,
            })
        };
        let entries = |last| self.index.after(last).map(Dumped::Entry);
        match last {
            None | Some(Key::Head(_) | Key::Row(..)) => {
                Box::new(stored(last).chain(self.parts_in_memory_after(None)).chain(entries(None)))
            }
            Some(Key::Entry(last)) => Box::new(entries(Some(last))),
            Some(_) => Box::new(self.parts_in_memory_after(last).chain(entries(None))),
        }
    }

    fn parts_in_memory_after<'a>(&'a self, last: Option<&'a Key>) -> impl Iterator<Item = Dumped> + 'a {
        let (mut mail, mut strikes, mut due) = (Unbounded, Unbounded, None);
        let finished;
        match last {
            None => finished = 0,
            Some(Key::Epoch) => finished = 1,
            Some(Key::Mail(id, _)) => (finished, mail) = (1, Excluded(id.clone())),
            Some(Key::Strikes(id)) => (finished, strikes) = (2, Excluded(id.clone())),
            Some(Key::Due(lane, id)) => (finished, due) = (3, Some((lane, id))),
            Some(_) => finished = 4,
        }
        let records = &self.records;
        let lanes = from(&self.lanes.0, due.map_or(Unbounded, |(lane, _)| Included(lane.clone())));
        let kinds: [Parts<'a>; 4] = [
            Box::new((self.epoch > Epoch(0)).then_some(Dumped::Epoch(self.epoch)).into_iter()),
            Box::new(
                from(&records.mail, mail).map(|(id, all)| Dumped::Mail { id, bodies: all.values().cloned().collect() }),
            ),
            Box::new(from(&records.strikes, strikes).map(|(id, &count)| Dumped::Strikes { id, count })),
            Box::new(lanes.flat_map(move |(lane, state)| {
                let start = due.filter(|(last, _)| **last == lane).map_or(Unbounded, |(_, id)| Excluded(id.clone()));
                state.jobs.pending(start).map(move |(id, at)| Dumped::Due { id: id.clone(), lane: lane.clone(), at })
            })),
        ];
        kinds.into_iter().skip(finished).flatten()
    }

    pub fn load(&mut self, parts: &[Dumped], effects: &mut Effects) {
        self.copy_for_snapshot();
        let mut entries = Vec::new();
        for part in parts {
            match part {
                Dumped::Head { id, value } => self.records.set_head(id, Some(value), effects),
                Dumped::Row { id, key, value } => self.records.set_row(id, key, Some(value), effects),
                Dumped::Mail { id, bodies } => {
                    self.records.consume(id, u32::MAX, effects);
                    bodies.iter().for_each(|body| self.records.append_mail(id, body, effects));
                }
                Dumped::Due { id, lane, at } => self.lanes.open(lane).jobs.hasten(id, *at, effects),
                Dumped::Strikes { id, count } => self.records.set_strikes(id, *count, effects),
                Dumped::Entry(entry) => entries.push(entry),
                Dumped::Epoch(epoch) => self.raise_epoch(*epoch, effects),
            }
        }
        self.index.change(&[], entries, effects);
        self.commits += 1;
    }

    /// Takes back one value of the kinds that are [kept in memory](Key::IN_MEMORY), in any order.
    pub fn restore(&mut self, key: Key, value: Value) -> Result<()> {
        let effects = &mut Effects::default();
        match (key, value) {
            (Key::Epoch, Value::Count(epoch)) => self.epoch = Epoch(epoch),
            (Key::Mail(id, number), Value::Bytes(body)) => self.records.set_mail(&id, number, &body, effects),
            (Key::Strikes(id), Value::Count(count)) => self.records.set_strikes(&id, count as u32, effects),
            (Key::Due(lane, id), Value::Time(at)) => self.lanes.open(&lane).jobs.hasten(&id, at, effects),
            (Key::ChunkLength(name), Value::Count(length)) => _ = self.index.lengths.insert(name, length),
            (Key::Attempt(lane, attempt), Value::Attempt { at, is_delayed }) => {
                self.backlogs.open(&lane).add(&attempt, at, is_delayed, effects);
            }
            (Key::Attempt(lane, _), Value::Lease(lease)) => self.backlogs.open(&lane).grant(lease, effects),
            (Key::Paced(queue, group), Value::Time(last)) => {
                self.backlogs.set_paced(&queue, &group, Some(last), effects)
            }
            (key, _) => return Err(Error::Corrupt(format!("a value of the wrong kind under {key:?}"))),
        }
        Ok(())
    }
}

fn from<K: Ord + Clone, V>(map: &BTreeMap<K, V>, start: Bound<K>) -> impl Iterator<Item = (K, &V)> {
    map.range((start, Unbounded)).map(|(key, value)| (key.clone(), value))
}

fn key_and_size(part: &Dumped) -> (Key, usize) {
    match part {
        Dumped::Epoch(_) => (Key::Epoch, 0),
        Dumped::Head { id, value } => (Key::Head(id.clone()), value.len()),
        Dumped::Row { id, key, value } => (Key::Row(id.clone(), key.clone()), value.len()),
        Dumped::Mail { id, bodies } => (Key::Mail(id.clone(), 0), bodies.iter().map(Bytes::len).sum()),
        Dumped::Strikes { id, .. } => (Key::Strikes(id.clone()), 0),
        Dumped::Due { id, lane, .. } => (Key::Due(lane.clone(), id.clone()), 0),
        Dumped::Entry(entry) => (Key::Entry(entry.clone()), entry.0.len()),
    }
}
