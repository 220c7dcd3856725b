//! Remembering which cases the database has yet to hear of.
//!
//! Each turn of a case leaves a *flag*, an index entry, and takes away the one of the turn before. A flag is named by the
//! head that the turn wrote. So the copier needs no lease to take away the flags that it has seen: if the case has changed
//! since, its flag is another one, and stays.

use std::collections::BTreeMap;
use std::time::Duration;

use casework_calendar::Instant;
use casework_engine::entries::{Listing, Pointer};
use casework_engine::{Address, Case, CaseId, Id};
use casework_store::{Commit, Entry, EntryRange, Partition};
use futures::future::try_join_all;
use xxhash_rust::xxh3::xxh3_64;

use super::CaseReader;
use crate::config::Configuration;
use crate::error::Result;
use crate::storage::{Batch, Changes, Due, FLAGGING, Storage, Update};

const ROW: &[u8] = b"on";
/// Longer than a lease is renewed for.
const EXPECTED_MILLIS: i64 = 180_000;
/// Nearly every turn that began without flagging has been committed this much later.
const TURNS_UNDER_WAY: Duration = Duration::from_secs(1);
const SKIPPED_FOR: Duration = Duration::from_secs(2);

/// Why a case has a flag. Flags sort by this first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    /// The database is being filled.
    Fill,
    Changed,
    /// It is about to change in the archive. The flag counts only from its time, by when that has happened or failed.
    Expected,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Flag {
    pub case: CaseId,
    pub reason: Reason,
    pub at: Instant,
    /// The case's type and who purged it, if that is the change.
    pub purge: Option<(String, String)>,
    partition: Partition,
    entry: Vec<u8>,
}

fn entry(case: &CaseId, reason: Reason, at: Instant, stamp: u64, purge: Option<(&str, &str)>) -> Vec<u8> {
    let [_, _, _, stamp @ ..] = stamp.to_be_bytes();
    let mut entry = Listing::Uncopied.entry(&[], reason as u8, at, stamp, case.as_str(), purge.map(|_| Id(0)));
    entry.extend(purge.map(|purge| serde_json::json!(purge).to_string()).unwrap_or_default().bytes());
    entry
}

/// The flag of the turn that wrote a head at this time.
fn of_turn(case: &CaseId, (at, head): (Instant, &[u8])) -> Vec<u8> {
    entry(case, Reason::Changed, at, xxh3_64(head), None)
}

impl Flag {
    pub fn for_fill(storage: &Storage, case: CaseId, since: Instant, database: i64) -> Self {
        let (partition, reason) = (storage.partition_of(&(&case).into()), Reason::Fill);
        Self {
            entry: entry(&case, reason, since, database as u64, None),
            case,
            reason,
            at: since,
            purge: None,
            partition,
        }
    }

    fn read(partition: Partition, key: &[u8]) -> Option<Self> {
        let (pointer, purge) = Pointer::read_with_error(key)?;
        let reason = *[Reason::Fill, Reason::Changed, Reason::Expected].get(usize::from(*key.first()?))?;
        let (purge, entry) = (serde_json::from_str(purge).ok(), Entry::new(&Listing::Uncopied.group(&[]), key).0);
        Some(Self { case: pointer.case()?, reason, at: pointer.at, purge, partition, entry })
    }
}

/// The index entries to remove and to add for a turn, given the time and the head of the turn before it and its own.
pub(super) fn for_turn(
    config: &Configuration,
    batch: &Batch,
    case: &CaseId,
    before: Option<(Instant, &[u8])>,
    after: (Instant, &[u8]),
) -> Option<(Option<Vec<u8>>, Vec<u8>)> {
    if !config.snapshot().is_flagging() {
        // If flagging begins during this lease, a fill may have passed the case. The commit is then refused.
        batch.has_unflagged_turn.call_once(|| batch.expect(switch(batch.partition), ROW, None));
        return None;
    }
    (before != Some(after)).then(|| (before.map(|before| of_turn(case, before)), of_turn(case, after)))
}

fn switch(partition: Partition) -> Address {
    Address::named(FLAGGING, partition.0)
}

/// Has every turn from now on leave a flag, or none.
pub(crate) async fn set_flagging(config: &Configuration, is_on: bool) -> Result<()> {
    let tell_processes = || {
        config.change(move |config, _| {
            config.flagging = is_on.then_some(true);
            Ok(())
        })
    };
    // While a partition has its row, a turn that leaves no flag cannot be committed there.
    if is_on {
        let was_on = config.snapshot().is_flagging();
        tell_processes().await?;
        tokio::time::sleep(if was_on { Duration::ZERO } else { TURNS_UNDER_WAY }).await;
    }
    let set_row = |partition| async move {
        let batch = Batch::lease(&config.storage, &switch(partition)).await?;
        let row = (ROW.into(), is_on.then(|| casework_engine::stored::encode(&true)));
        let update = batch.record(&switch(partition)).keep(Due::UNCHANGED).with_rows(vec![row]);
        batch.commit_with(Changes::from(update).even_if_full()).await
    };
    try_join_all(config.storage.partitions().map(set_row)).await?;
    if is_on { Ok(()) } else { tell_processes().await }
}

/// A purge of a leased case, or a redaction of an archived one. No turn in the store leaves their flag.
#[must_use]
pub(crate) struct Erasure {
    case: CaseId,
    expected: Option<Vec<u8>>,
    flag: Option<Vec<u8>>,
}

impl Erasure {
    /// For one that the batch's own commit makes. `purge` is the case's type and who purges it.
    pub fn in_store(reader: &CaseReader, batch: &Batch, case: &CaseId, purge: Option<(&str, &str)>) -> Self {
        let flag = || entry(case, Reason::Changed, batch.now(), batch.storage.token().0, purge);
        Self { case: case.clone(), expected: None, flag: reader.config.snapshot().is_flagging().then(flag) }
    }

    /// Call it before the archive is changed, so that the database hears of that even if this process then dies.
    pub async fn in_archive(
        reader: &CaseReader,
        batch: &Batch,
        case: &CaseId,
        purge: Option<(&str, &str)>,
    ) -> Result<Self> {
        let mut erasure = Self::in_store(reader, batch, case, purge);
        if erasure.flag.is_some() {
            let at = batch.now().plus_millis(EXPECTED_MILLIS + batch.storage.lease().as_millis() as i64);
            let expected = entry(case, Reason::Expected, at, batch.storage.token().0, purge);
            let commit = Commit { index: vec![Entry(expected.clone())], ..unleased(&batch.storage, batch.partition) };
            batch.storage.store().commit(&commit).await?;
            erasure.expected = Some(expected);
        }
        Ok(erasure)
    }

    /// What to commit once the change has been made.
    pub fn done(self, batch: &Batch) -> Update {
        let record = batch.record(&(&self.case).into());
        record.keep(Due::UNCHANGED).with_entries(Vec::from_iter(self.expected), Vec::from_iter(self.flag))
    }
}

/// Whether the last turn of a leased case has yet to be copied.
pub(super) async fn is_flagged(batch: &Batch, case: &Case) -> Result<bool> {
    let head = batch.head(&case.id().into()).unwrap_or_default();
    let flag = Entry(of_turn(case.id(), (case.last_turn_at(), &head)));
    let (group, key) = flag.split();
    let range = EntryRange { group: group.into(), after: Some(key[..key.len() - 1].into()), limit: 1 };
    Ok(batch.storage.store().entries(batch.partition, &[range]).await?.concat() == [key])
}

/// The flags that a copier passes over for now, as their cases cannot be read and would fill its rounds.
#[derive(Clone, Default)]
pub(crate) struct Skipped {
    /// The sort key of the last in each partition.
    last: BTreeMap<Partition, Vec<u8>>,
    /// When they are read again. It is set once the flags after them have had their round.
    until: Option<tokio::time::Instant>,
}

impl Skipped {
    pub fn is_empty(&self) -> bool {
        self.last.is_empty()
    }

    pub fn add(&mut self, flags: Vec<Flag>) {
        for Flag { partition, entry, .. } in flags {
            let last = self.last.entry(partition).or_default();
            *last = Entry(entry).split().1.max(&last[..]).to_vec();
        }
    }

    /// Call it after each round that has read the last flags.
    pub fn expire(&mut self) {
        let now = tokio::time::Instant::now();
        if !self.is_empty() && *self.until.get_or_insert(now + SKIPPED_FOR) <= now {
            *self = Self::default();
        }
    }
}

/// About `most` of the oldest flags that count at `now`, a partition at a time.
pub(crate) async fn oldest(storage: &Storage, now: Instant, most: usize) -> Result<Vec<Flag>> {
    Ok(oldest_after(storage, &Skipped::default(), now, most).await?.0)
}

/// As [`oldest`], and whether there are no more.
pub(crate) async fn oldest_after(
    storage: &Storage,
    skipped: &Skipped,
    now: Instant,
    most: usize,
) -> Result<(Vec<Flag>, bool)> {
    let read = |partition, after, limit: usize| async move {
        let range = EntryRange { group: Listing::Uncopied.group(&[]), after, limit: limit as u32 };
        storage.store().entries(partition, &[range]).await.map(|keys| (partition, keys.concat()))
    };
    let share = most.div_ceil(storage.partitions().count());
    let first = storage.partitions().map(|partition| read(partition, skipped.last.get(&partition).cloned(), share));
    let mut found = try_join_all(Vec::from_iter(first)).await?;
    // What some partitions leave of their shares goes to those that have more.
    let left = most.saturating_sub(found.iter().map(|(_, keys)| keys.len()).sum());
    let full = Vec::from_iter(found.iter().filter(|(_, keys)| keys.len() == share));
    let mut is_all = full.is_empty();
    if !is_all && left >= share {
        let extra = left.div_ceil(full.len());
        let more = Vec::from_iter(full.iter().map(|(partition, keys)| read(*partition, keys.last().cloned(), extra)));
        let more = try_join_all(more).await?;
        is_all = more.iter().all(|(_, keys)| keys.len() < extra);
        found.extend(more);
    }
    let flags = found.iter().flat_map(|(partition, keys)| keys.iter().filter_map(|key| Flag::read(*partition, key)));
    let mut flags = Vec::from_iter(flags.filter(|flag| flag.reason != Reason::Expected || flag.at <= now));
    flags.sort_by_key(|flag| flag.partition);
    Ok((flags, is_all))
}

pub(crate) async fn add(storage: &Storage, flags: Vec<Flag>) -> Result<()> {
    commit_all(storage, flags, |commit| &mut commit.index).await
}

pub(crate) async fn remove(storage: &Storage, flags: Vec<Flag>) -> Result<()> {
    commit_all(storage, flags, |commit| &mut commit.unindex).await
}

async fn commit_all(storage: &Storage, flags: Vec<Flag>, list: fn(&mut Commit) -> &mut Vec<Entry>) -> Result<()> {
    let mut commits = BTreeMap::new();
    for Flag { partition, entry, .. } in flags {
        list(commits.entry(partition).or_insert_with(|| unleased(storage, partition))).push(Entry(entry));
    }
    Ok(try_join_all(commits.values().map(|commit| storage.store().commit(commit))).await.map(drop)?)
}

/// Copying is what lets families leave a full store, so it passes even then.
fn unleased(storage: &Storage, partition: Partition) -> Commit {
    Commit { frees: true, ..Commit::new(partition, storage.token()) }
}
