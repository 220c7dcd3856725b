//! What a step leaves to be done outside its partition: writes to the disk, and hints.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::{AttemptId, AttemptLease, DueTime, Entry, Lane, RealTime, RecordId, RowKey};

/// Names one durable value of a partition. Its serialised form is part of the stored format.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Key {
    Epoch,
    Head(RecordId),
    Row(RecordId, RowKey),
    /// Mail is numbered so that adding to it costs the same however long the mailbox is.
    Mail(RecordId, u64),
    Strikes(RecordId),
    Due(Lane, RecordId),
    /// The file has these only if 0.1.0 wrote it, until they have been put into chunks.
    Entry(Entry),
    Attempt(Lane, AttemptId),
    /// A queue and a group.
    Paced(CompactString, CompactString),
    /// Each has the first entry of a chunk of the index.
    ChunkLength(Vec<u8>),
    Chunk(Vec<u8>),
}

/// Some variants of [`Key`], by their positions. A serialised key starts with that.
pub(super) type Kinds = Range<u8>;

impl Key {
    pub const HEADS_AND_ROWS: Kinds = 1..3;
    pub const ENTRIES: Kinds = 6..7;
    /// All that is read when the file is opened.
    pub const IN_MEMORY: [Kinds; 3] = [0..1, 3..6, 7..10];

    pub fn serialised(&self) -> Vec<u8> {
        postcard::to_extend(self, Vec::with_capacity(64)).expect("a key can be written to memory")
    }
}

/// A durable value; its [`Key`] decides which kind. Its serialised form is part of the stored format.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Value {
    Present,
    Bytes(Bytes),
    Count(u64),
    Time(DueTime),
    Attempt { at: DueTime, is_delayed: bool },
    Lease(AttemptLease),
}

impl Value {
    pub fn into_bytes(self) -> Option<Bytes> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }
}

/// A key's new value, or with `None` its removal.
pub(super) type Update = (Key, Option<Value>);

#[derive(Default)]
pub(super) struct Effects {
    /// `None` where there is no disk to write to.
    pub updates: Option<Vec<Update>>,
    /// The number of the edit that they will be.
    pub edit: u64,
    /// The earliest due time given to a job of each lane.
    pub due: BTreeMap<Lane, DueTime>,
    pub deferred: Option<(Lane, RealTime)>,
}

impl Effects {
    pub fn persist(&mut self, update: impl FnOnce() -> Update) {
        if let Some(updates) = &mut self.updates {
            updates.push(update());
        }
    }

    pub fn wake(&mut self, lane: &Lane, at: DueTime) {
        let earliest = self.due.entry(lane.clone()).or_insert(at);
        *earliest = at.min(*earliest);
    }
}
