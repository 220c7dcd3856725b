//! Records, and changes to them as plain values.
//!
//! Every way to make an [`Update`] takes a [`Due`]. Nothing else remembers a job once it is leased, so code that changes
//! a record cannot forget to say when it runs next.

use std::collections::BTreeSet;

use bytes::Bytes;
use casework_calendar::Instant;
use casework_engine::paged::{PageId, Pages, Rows};
use casework_engine::stored::{self, Stored};
use casework_engine::{Address, Lane, Letter, Observation, read_mail};
use casework_store::{Change, Commit, DueTime, Entry, Write};
use indexmap::IndexMap;
use indexmap::map::Entry::{Occupied, Vacant};
use minicbor::Encode;
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::backlog::BacklogChange;
use crate::error::{Error, Result};

/// So many index entries weigh little beside their record. Those of a case with many teams can weigh far more.
const FEW_ENTRIES: usize = 16;
/// [`Record::first_letters`] reads no further piece of mail once it has this many.
const LETTERS: usize = 2048;

/// A record as far as it has been loaded. One that does not exist has no head, and may still have mail.
#[derive(Clone, Default)]
pub(crate) struct Record {
    pub address: Address,
    pub head: Option<Bytes>,
    pub pages: Pages,
    pub mail: Vec<Bytes>,
    /// Whether it has more mail than was loaded.
    pub more_mail: bool,
    pub strikes: u32,
}

/// When a record is next due on each of some lanes. Its times on other lanes stay as they are.
#[derive(Default)]
pub(crate) struct Due(Vec<(casework_store::Lane, Option<DueTime>)>);

impl Due {
    /// For a record that is not being run as a job, or whose job is over and has left no due time to clear.
    pub const UNCHANGED: Self = Self(Vec::new());

    pub fn on(lane: &Lane, at: impl Into<Option<Instant>>) -> Self {
        Self::UNCHANGED.and(lane, at)
    }

    pub fn never(lanes: &[Lane]) -> Self {
        lanes.iter().fold(Self::UNCHANGED, |due, lane| due.and(lane, None))
    }

    pub fn and(mut self, lane: &Lane, at: impl Into<Option<Instant>>) -> Self {
        let lane = lane.name();
        self.0.retain(|(other, _)| *other != lane);
        self.0.push((lane, at.into().map(Instant::millis)));
        self
    }

    fn then(&mut self, later: Self) {
        self.0.retain(|(lane, _)| later.0.iter().all(|(other, _)| other != lane));
        append(&mut self.0, later.0);
    }
}

/// Most updates are the first of their record, and their lists need no copying.
fn append<T>(list: &mut Vec<T>, more: Vec<T>) {
    if list.is_empty() { *list = more } else { list.extend(more) }
}

/// What to write for one record, and the record as that leaves it.
#[must_use]
#[derive(Default)]
pub(crate) struct Update {
    record: Record,
    head: Change,
    rows: Rows,
    due: Due,
    /// How many pieces of mail to drop.
    consumed: u32,
    strikes: Option<u32>,
    unindex: Vec<Vec<u8>>,
    index: Vec<Vec<u8>>,
}

impl Record {
    pub fn new(address: Address) -> Self {
        Self { address, ..Self::default() }
    }

    /// How much of it is loaded, once that is decompressed.
    pub fn bytes(&self) -> usize {
        self.values().map(|value| stored::size(value)).sum()
    }

    /// What it holds between turns.
    fn stored_bytes(&self) -> usize {
        self.values().map(Bytes::len).sum()
    }

    fn values(&self) -> impl Iterator<Item = &Bytes> {
        self.head.iter().chain(self.pages.values()).chain(&self.mail)
    }

    /// Its head, for a kind of record that has no pages.
    pub fn value<T: Stored>(&self) -> Result<Option<T>> {
        self.head
            .as_ref()
            .map(|head| stored::decode(head))
            .transpose()
            .map_err(|halt| Error::in_record(&self.address, halt))
    }

    pub fn letters<L: Stored>(&self) -> Result<Vec<(Instant, L)>> {
        read_mail(&self.mail).map_err(|halt| Error::reading(format_args!("the mail of {}", self.address), halt))
    }

    /// As many letters as one turn should read if each may need pages of its own. The others count as not loaded.
    pub fn first_letters<L: Stored>(&mut self) -> Result<Vec<(Instant, L)>> {
        let (mut letters, mut pieces) = (Vec::new(), 0);
        while let Some(piece) = self.mail.get(pieces).filter(|_| letters.len() < LETTERS) {
            letters.extend(read_mail(&[piece]).map_err(|halt| Error::in_record(&self.address, halt))?);
            pieces += 1;
        }
        self.more_mail |= pieces < self.mail.len();
        self.mail.truncate(pieces);
        Ok(letters)
    }

    /// Leaves its head as it is.
    pub fn keep(self, due: Due) -> Update {
        Update { record: self, due, ..Update::default() }
    }

    pub fn put(self, value: &impl Encode<()>, due: Due) -> Update {
        self.save((stored::encode(value), Vec::new()), due)
    }

    pub fn save(self, (head, rows): (Bytes, Rows), due: Due) -> Update {
        let mut update = self.keep(due).with_rows(rows);
        if update.record.head.as_ref() != Some(&head) {
            (update.record.head, update.head) = (Some(head.clone()), Change::Set(head));
        }
        update
    }

    /// Deletes the head, the strikes, the mail that was loaded, and the pages at hand.
    pub fn delete(mut self, due: Due) -> Update {
        let pages = std::mem::take(&mut self.pages).into_keys().map(|page| (page.row(), None)).collect();
        let consumed = std::mem::take(&mut self.mail).len() as u32;
        let update = Self { head: None, ..self }.keep(due).with_rows(pages).with_strikes(0);
        Update { head: Change::Delete, consumed, ..update }
    }
}

impl Update {
    pub fn with_rows(mut self, rows: Rows) -> Self {
        self.record.pages.extend(rows.iter().filter_map(|(key, row)| PageId::from_row(key).zip(row.clone())));
        self.add_rows(rows);
        self
    }

    pub fn with_entries(mut self, unindex: Vec<Vec<u8>>, index: Vec<Vec<u8>>) -> Self {
        self.add_entries(unindex, index);
        self
    }

    pub fn with_strikes(mut self, strikes: u32) -> Self {
        if std::mem::replace(&mut self.record.strikes, strikes) != strikes {
            self.strikes = Some(strikes);
        }
        self
    }

    /// Drops the mail that was loaded. If there is more, the record is due again at once on `lane`.
    pub fn with_mail_read(mut self, lane: &Lane, now: Instant) -> Self {
        self.consumed += std::mem::take(&mut self.record.mail).len() as u32;
        if self.record.more_mail {
            self.due = self.due.and(lane, now);
        }
        self
    }

    /// Drops all the mail, loaded or not.
    pub fn without_mail(self) -> Self {
        Self { consumed: u32::MAX, ..self }
    }

    /// The store removes and then adds, so an entry that was to be added and is now removed must be taken back here.
    fn add_entries(&mut self, unindex: Vec<Vec<u8>>, index: Vec<Vec<u8>>) {
        if !self.index.is_empty() {
            let gone: BTreeSet<_> = unindex.iter().collect();
            self.index.retain(|entry| !gone.contains(entry));
        }
        append(&mut self.unindex, unindex);
        append(&mut self.index, index);
    }

    fn add_rows(&mut self, rows: Rows) {
        if !self.rows.is_empty() {
            let replaced: BTreeSet<_> = rows.iter().map(|(key, _)| key).collect();
            self.rows.retain(|(key, _)| !replaced.contains(key));
        }
        append(&mut self.rows, rows);
    }

    /// Adds an update that was made from the record as this one leaves it.
    fn then(&mut self, later: Self) {
        self.add_rows(later.rows);
        self.add_entries(later.unindex, later.index);
        self.due.then(later.due);
        self.record = later.record;
        if later.head != Change::Unchanged {
            self.head = later.head;
        }
        self.consumed = self.consumed.saturating_add(later.consumed);
        self.strikes = later.strikes.or(self.strikes);
    }

    /// Adds the update to a commit, and returns the record.
    fn add_to(self, commit: &mut Commit) -> Record {
        let Self { record, head, rows, due: Due(due), consumed, strikes, unindex, index } = self;
        commit.unindex.extend(unindex.into_iter().map(Entry));
        commit.index.extend(index.into_iter().map(Entry));
        if head != Change::Unchanged || !rows.is_empty() || !due.is_empty() || consumed > 0 || strikes.is_some() {
            commit.writes.push(Write { id: record.address.as_str().into(), head, rows, consumed, due, strikes });
        }
        record
    }
}

/// Updates of records of one partition and the letters that they send, to be committed together or not at all.
#[must_use]
#[derive(Default)]
pub(crate) struct Changes {
    updates: IndexMap<Address, Update, Xxh3DefaultBuilder>,
    pub letters: Vec<Letter>,
    pub backlog: Vec<BacklogChange>,
    /// The commit must pass even when the store is full.
    pub even_if_full: bool,
    pub observations: Vec<Observation>,
    /// How many of the records are new cases.
    pub created: u64,
    /// About how much its records and the letters that it was [sent](Self::send) hold.
    pub bytes: usize,
}

impl From<Update> for Changes {
    fn from(update: Update) -> Self {
        let mut changes = Self::default();
        changes.add(update);
        changes
    }
}

impl Changes {
    pub fn add(&mut self, update: Update) {
        self.bytes += update.record.stored_bytes();
        if update.index.len() > FEW_ENTRIES {
            self.bytes += update.index.iter().chain(&update.unindex).map(Vec::len).sum::<usize>();
        }
        match self.updates.entry(update.record.address.clone()) {
            Occupied(mut earlier) => {
                self.bytes -= earlier.get().record.stored_bytes();
                earlier.get_mut().then(update);
            }
            Vacant(place) => _ = place.insert(update),
        }
    }

    /// Makes room for the updates of so many more records.
    pub fn reserve(&mut self, records: usize) {
        self.updates.reserve(records);
    }

    pub fn append(&mut self, mut later: Self) {
        self.reserve(later.updates.len());
        later.updates.into_values().for_each(|update| self.add(update));
        self.send(later.letters);
        self.backlog.append(&mut later.backlog);
        self.observations.append(&mut later.observations);
        self.even_if_full |= later.even_if_full;
        self.created += later.created;
    }

    pub fn send(&mut self, letters: impl IntoIterator<Item = Letter>) {
        self.letters.extend(letters.into_iter().inspect(|letter| self.bytes += letter.body.len()));
    }

    pub fn sending(mut self, letters: impl IntoIterator<Item = Letter>) -> Self {
        self.send(letters);
        self
    }

    pub fn even_if_full(self) -> Self {
        Self { even_if_full: true, ..self }
    }

    /// A record as these changes leave it, if they concern it.
    pub fn record(&self, address: &Address) -> Option<&Record> {
        self.updates.get(address).map(|update| &update.record)
    }

    pub(super) fn addresses(&self) -> Vec<Address> {
        self.updates.keys().cloned().collect()
    }

    /// Moves the updates into a commit, and gives their records.
    pub(super) fn drain_into(&mut self, commit: &mut Commit) -> impl Iterator<Item = Record> {
        commit.writes.reserve(self.updates.len());
        self.updates.drain(..).map(|(_, update)| update.add_to(commit))
    }
}
