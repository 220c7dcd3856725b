//! Converting a namespace that 0.1.0 wrote. Each process does this before anything else, and finds it done if it is.
//!
//! Each record is converted whole in one commit, and one that is converted is left alone, so any number of processes
//! can be at it, and any can be killed. The configuration goes first: without it a process of 0.1.0 that is started by
//! mistake does nothing. The namespace's format is raised last.

use std::collections::BTreeMap;
use std::time::Duration;

use casework_calendar::Instant;
use casework_engine::paged::{Record, pages_among};
use casework_engine::{Address, Case};
use casework_store::{
    Change, Commit, Dumped, Entry, FORMAT, LeaseRequest, Mail, Partition, Read, RowKey, Target, Write,
};

use crate::config::{self, Config, Configuration, Snapshot};
use crate::error::{Error, Result};
use crate::format1::{self, Contents};
use crate::members;
use crate::requeue::requeue_calls;
use crate::storage::Storage;

/// The most records and about the most bytes in one commit.
const RECORDS: usize = 512;
const BYTES: usize = 4 << 20;
/// How long the lease of one commit's records lasts, and how many bytes add a second to that.
const LEASE: Duration = Duration::from_secs(8);
const BYTES_A_SECOND: usize = 1 << 20;

/// The rows and index entries of a record that are to be converted, and the size of all of it that is.
#[derive(Default)]
struct Wanted {
    rows: Vec<RowKey>,
    old_entries: Vec<Entry>,
    new_entries: Vec<Entry>,
    bytes: usize,
}

/// Fails while a process of 0.1.0 is still running on the namespace: it would take what is converted for damage.
pub async fn check_old_processes_stopped(storage: &Storage) -> Result<()> {
    if storage.store().raise_format(0).await? >= FORMAT {
        return Ok(());
    }
    let addresses = members::addresses(storage).await?;
    let (heads, now) = (storage.heads(&addresses).await?, Instant::from_millis(storage.health().await?.now.millis()));
    let is_alive = |(address, head): (&Address, Option<_>)| {
        let mut contents = Contents { head, ..Contents::default() };
        contents.convert(address);
        contents.head.is_some_and(|head| members::is_alive(&head, now))
    };
    match addresses.iter().zip(heads).map(is_alive).filter(|is_alive| *is_alive).count() {
        0 => Ok(()),
        alive => Err(Error::Unavailable(format!(
            "this namespace must be converted from casework 0.1.0, and {alive} of its processes sent a heartbeat in the \
             last 15 seconds: stop them"
        ))),
    }
}

pub async fn run(config: &Configuration) -> Result<()> {
    let storage = &config.storage;
    if storage.store().raise_format(0).await? >= FORMAT {
        return Ok(());
    }
    tracing::info!("converting the namespace from the format of casework 0.1.0");
    let (first, only_its_head) = ([config::address()], [Wanted::default()]);
    storage.patiently(|| convert(storage, &first, &only_its_head)).await?;
    convert_all(storage).await?;
    let manual_time = storage.peek::<Config>(&config::address()).await?.and_then(|config| config.clock);
    requeue_calls(storage, manual_time).await?;
    match note_defining_versions(config).await {
        // The namespace is half restored, and the restore does this when it is run again.
        Err(Error::Unavailable(_)) => {}
        noted => noted?,
    }
    storage.store().raise_format(FORMAT).await?;
    tracing::info!("the namespace is converted");
    Ok(())
}

/// Format 1 does not say which versions a process must load as it starts, so they are all loaded this once.
pub(crate) async fn note_defining_versions(config: &Configuration) -> Result<()> {
    let note = |config: &mut Config, before: &Snapshot| {
        if config.latest().is_some() && before.check_usable().is_ok() {
            config.defining = Some(before.defining.versions());
        }
        Ok(())
    };
    config.change(note).await
}

pub(crate) async fn convert_all(storage: &Storage) -> Result<()> {
    for partition in storage.partitions() {
        let mut left = unconverted(storage, partition).await?.into_iter().peekable();
        while left.peek().is_some() {
            let (mut addresses, mut wanted, mut bytes) = (Vec::new(), Vec::new(), 0);
            while let Some((address, one)) = left.next_if(|_| addresses.len() < RECORDS && bytes < BYTES) {
                bytes += one.bytes;
                addresses.push(address);
                wanted.push(one);
            }
            storage.patiently(|| convert(storage, &addresses, &wanted)).await?;
        }
    }
    Ok(())
}

async fn unconverted(storage: &Storage, partition: Partition) -> Result<BTreeMap<Address, Wanted>> {
    let mut found = BTreeMap::<Address, Wanted>::new();
    let note = |piece: Vec<Dumped>| {
        for dumped in piece {
            let (id, key, values) = match dumped {
                Dumped::Head { id, value } => (id, None, vec![value]),
                Dumped::Row { id, key, value } => (id, Some(key), vec![value]),
                Dumped::Mail { id, bodies } => (id, None, bodies),
                Dumped::Entry(old) => {
                    if let Some((record, new)) = format1::broken_entry(&old) {
                        let wanted = found.entry(record).or_default();
                        wanted.old_entries.push(old);
                        wanted.new_entries.extend(new.into_iter().map(Entry));
                    }
                    continue;
                }
                _ => continue,
            };
            if values.iter().any(|value| format1::may_be(value)) {
                let wanted = found.entry(Address::parse(&id)).or_default();
                wanted.rows.extend(key);
                wanted.bytes += values.iter().map(|value| value.len()).sum::<usize>();
            }
        }
        Ok(())
    };
    storage.sweep(partition, note).await?;
    Ok(found)
}

/// Converts some records of one partition. A batch would not do: it loads only the first of a record's mail.
async fn convert(storage: &Storage, addresses: &[Address], wanted: &[Wanted]) -> Result<()> {
    let (store, partition, token) = (storage.store(), storage.partition_of(&addresses[0]), storage.token());
    let ttl = LEASE + Duration::from_secs((wanted.iter().map(|one| one.bytes).sum::<usize>() / BYTES_A_SECOND) as u64);
    let target = Target::Records(addresses.iter().map(|address| address.as_str().into()).collect());
    let leased = store
        .lease(&LeaseRequest { partition, token, ttl, target, mail_limit: u32::MAX, byte_limit: u32::MAX })
        .await?;
    if leased.records.is_empty() {
        return Err(Error::Contended);
    }
    let rows_of = leased.records.iter().zip(wanted);
    let reads = rows_of.flat_map(|(record, one)| one.rows.iter().map(|key| Read::Row(record.id.clone(), key.clone())));
    let mut rows = store.read(partition, &reads.collect::<Vec<_>>()).await?.into_iter();

    let mut commit = Commit { leases: vec![token], frees: true, ..Commit::new(partition, storage.token()) };
    for ((record, address), one) in leased.records.into_iter().zip(addresses).zip(wanted) {
        let rows = one.rows.iter().cloned().zip(&mut rows).filter_map(|(key, row)| Some((key, row?))).collect();
        let old = Contents { head: record.head, rows, mail: record.mail };
        let mut new = old.clone();
        new.convert(address);
        if new.head != old.head {
            mark_times_set_by_hand(address, &mut new);
        }

        // If another process has converted the record, it has done so with its entries, which may have gone since.
        if new.head != old.head || new.rows != old.rows {
            commit.unindex.extend_from_slice(&one.old_entries);
            commit.index.extend_from_slice(&one.new_entries);
        }
        let mut write = Write { id: record.id, ..Write::default() };
        if new.head != old.head {
            write.head = Change::Set(new.head.unwrap_or_default());
        }
        write.rows =
            old.rows.keys().filter(|key| !new.rows.contains_key(*key)).map(|key| (key.clone(), None)).collect();
        let changed = new.rows.into_iter().filter(|(key, row)| old.rows.get(key) != Some(row));
        write.rows.extend(changed.map(|(key, row)| (key, Some(row))));
        if new.mail != old.mail {
            write.consumed = old.mail.len() as u32;
            let mail = |body| Mail { to: write.id.clone(), lanes: Vec::new(), at: 0, body };
            commit.mail.extend(new.mail.into_iter().map(mail));
        }
        commit.writes.push(write);
    }
    Ok(store.commit(&commit).await?)
}

/// Leaves any record but a case as it is, and a case that cannot be read.
fn mark_times_set_by_hand(address: &Address, Contents { head, rows, .. }: &mut Contents) {
    let (Some(id), Some(head)) = (address.case(), head) else { return };
    let pages = pages_among(rows.iter().map(|(key, row)| (&key[..], row)));
    let Ok(mut case) = Case::read(id, head, &pages) else { return };
    if !matches!(case.mark_times_set_by_hand(|key| rows.get(key).map(|row| &row[..])), Ok(true)) {
        return;
    }
    let changed;
    (*head, changed) = case.store();
    for (key, row) in changed {
        match row {
            Some(row) => rows.insert(key, row),
            None => rows.remove(&key),
        };
    }
}
