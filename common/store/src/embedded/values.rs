//! Values of one partition that need not be in memory.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included};
use std::sync::Arc;

use bytes::Bytes;

use super::effects::{Effects, Key, Kinds, Value};
use super::file::View;
use crate::Partition;

/// The changes that the file does not have yet, over a view of the file. With no file, that is all of the values.
#[derive(Clone, Default)]
pub(super) struct Values {
    /// By serialised key, which is the file's order, each with the number of its edit. `None` hides what the file has.
    recent: BTreeMap<Vec<u8>, (Option<Bytes>, u64)>,
    file: Option<(Partition, Arc<View>)>,
    /// The size of the values, if there is no file.
    pub bytes: usize,
}

impl Values {
    pub fn get(&self, key: &Key) -> Option<Bytes> {
        let key = key.serialised();
        match self.recent.get(&key) {
            Some((value, _)) => value.clone(),
            None => self.file.as_ref().and_then(|(partition, view)| view.get(*partition, &key)?.into_bytes()),
        }
    }

    pub fn set(&mut self, key: Key, value: Option<Bytes>, effects: &mut Effects) {
        if effects.updates.is_some() {
            self.recent.insert(key.serialised(), (value.clone(), effects.edit));
        } else {
            self.bytes += value.as_ref().map_or(0, Bytes::len);
            let old = match &value {
                Some(_) => self.recent.insert(key.serialised(), (value.clone(), 0)),
                None => self.recent.remove(&key.serialised()),
            };
            self.bytes -= old.and_then(|(old, _)| old).map_or(0, |old| old.len());
        }
        effects.persist(|| (key, value.map(Value::Bytes)));
    }

    /// Reads from a newer view, and forgets the changes that it has.
    pub fn catch_up(&mut self, partition: Partition, view: &Arc<View>) {
        self.recent.retain(|_, (_, edit)| *edit > view.edit);
        self.file = Some((partition, view.clone()));
    }

    /// Those of some kinds, in order, after a key of one of those kinds.
    pub fn after(&self, kinds: Kinds, last: Option<&Key>) -> impl Iterator<Item = (Key, Bytes)> + use<'_> {
        let start = last.map_or(Included(vec![kinds.start]), |last| Excluded(last.serialised()));
        let stored = self.file.as_ref().map(|(partition, view)| view.range(*partition, start.clone(), kinds.end));
        let stored = stored.into_iter().flatten().map(|(key, value)| (key, value.into_bytes()));
        let recent = self.recent.range((start, Excluded(vec![kinds.end])));
        let recent =
            recent.filter_map(|(key, (value, _))| Some((postcard::from_bytes::<Key>(key).ok()?, value.clone())));
        let (mut stored, mut recent) = (stored.peekable(), recent.peekable());
        let merged = std::iter::from_fn(move || {
            let Some(next) = recent.peek().map(|(key, _)| key.serialised()) else { return stored.next() };
            stored.next_if(|(key, _)| key.serialised() < next).or_else(|| {
                stored.next_if(|(key, _)| key.serialised() == next);
                recent.next()
            })
        });
        merged.filter_map(|(key, value)| Some((key, value?)))
    }
}
