//! Filling an empty database, by flagging every case, some at a time.
//!
//! The store comes first and then the archive, so a case that is archived meanwhile is found in one of them. A case that
//! moves within the index has had a turn, which flagged it.

use casework_engine::CaseId;
use casework_engine::entries::{Listing, Pointer};
use casework_engine::stored::Blob;
use casework_store::{Entry, EntryRange, Partition};

use super::ROUND;
use super::record::{Copying, Fill};
use crate::cases::CaseReader;
use crate::cases::uncopied::{self, Flag};
use crate::error::Result;
use crate::storage::{Storage, index};

/// Each object is read to learn its id, so fewer are taken at once.
const OBJECTS: usize = 512;

/// Flags the next cases. Call it once those before them have been copied.
pub(super) async fn advance(reader: &CaseReader, record: &mut Copying) -> Result<()> {
    let storage = &reader.storage;
    // The configuration says whether the index has restricted cases, and whether there is an archive.
    if record.fill.is_some() {
        reader.config.refresh().await?;
    }
    let (cases, next) = match &record.fill {
        None => return Ok(()),
        Some(Fill::Store(count, partition, after)) if *count == storage.store().partitions() => {
            in_store(storage, *partition, Entry(after.to_vec())).await?
        }
        Some(Fill::Store(..)) => in_store(storage, 0, Entry(Vec::new())).await?,
        Some(Fill::Archive(after)) => {
            let (cases, last) = reader.archive.ids_after(after, OBJECTS).await?;
            (cases, last.map(Fill::Archive))
        }
    };
    let flags = cases.into_iter().map(|case| Flag::for_fill(storage, case, record.since, record.database));
    uncopied::add(storage, flags.collect()).await?;
    record.fill = next;
    Ok(())
}

async fn in_store(storage: &Storage, first: u16, mut last: Entry) -> Result<(Vec<CaseId>, Option<Fill>)> {
    let mut cases = Vec::new();
    for partition in (first..storage.store().partitions()).map(Partition) {
        let mut groups = index::groups(storage, &[Listing::Cases.group(&[])], Some(partition), None, |_| true).await?;
        groups.sort_by(|one, other| one.group.name.cmp(&other.group.name));
        for found in groups {
            let (group, (last_group, last_key)) = (found.group.name, last.split());
            if *group < *last_group {
                continue;
            }
            let after = (group == last_group).then(|| last_key.to_vec());
            let range = EntryRange { group: group.clone(), after, limit: (ROUND - cases.len()) as u32 };
            let keys = storage.store().entries(partition, &[range]).await?.concat();
            cases.extend(keys.iter().map(|key| Pointer::read(key)?.case()));
            if let Some(key) = keys.last().filter(|_| cases.len() == ROUND) {
                let next =
                    Fill::Store(storage.store().partitions(), partition.0, Blob(Entry::new(&group, key).0.into()));
                return Ok((cases.into_iter().flatten().collect(), Some(next)));
            }
        }
        last = Entry(Vec::new());
    }
    Ok((cases.into_iter().flatten().collect(), Some(Fill::Archive(String::new()))))
}
