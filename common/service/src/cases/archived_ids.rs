//! The store's list of the archive's ids, which says that a case is not there while the archive cannot.
//!
//! It has 44 bits of an object's name: one record for each of the archive's 4,096 folders, with four bytes for each id. A
//! family's top-level id is added before any member is written. Nothing is ever taken out, as two ids may share an entry.
//!
//! The archive of 0.1.0 has no list, and that of a restored namespace may have families which left after the export. So
//! the list is *filled* from the names of the archive's objects, and says nothing of a folder until that has been read.
//! A record that is damaged is filled again in the same way.

use casework_engine::stored::{self, Blob};
use casework_engine::{Address, CaseId, Halt, Kind};
use casework_store::Dumped;
use futures::{StreamExt, TryStreamExt, stream};
use minicbor::{Decode, Encode};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore};

use super::objects::{Objects, path};
use crate::config::Configuration;
use crate::error::{Error, Result, unless_damaged};
use crate::storage::{Batch, Changes, Due, Storage};

const LIST: Kind = Kind("archived");
const ALL_FOLDERS: usize = 4096;
/// Folders that one pass of filling reads, and that it reads at once.
const FOLDERS: usize = 256;
const WIDTH: usize = 16;

type Entry = [u8; 4];

/// One folder's entries, sorted.
#[derive(Encode, Decode)]
struct Entries {
    #[n(0)]
    sorted: Blob,
}

/// How far the list has been filled.
#[derive(Encode, Decode)]
#[cbor(flat)]
enum Filled {
    /// The name of the last folder that has been read.
    #[n(0)]
    UpTo(#[n(0)] String),
    #[n(1)]
    Whole,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Listed {
    No,
    /// Its part of the list is not filled yet, or is damaged.
    Unknown,
    /// Or it has been purged, or shares an entry with one that is archived.
    Yes,
}

/// The record that says how far the list is filled. It is about one archive at one time, so no export has it.
pub(crate) fn filled_address() -> Address {
    Address::only(LIST)
}

/// What a restore loads, to have the list filled again.
pub(crate) fn unfilled() -> Dumped {
    Dumped::Head { id: filled_address().as_str().into(), value: stored::encode(&Filled::UpTo(String::new())) }
}

async fn filled(storage: &Storage) -> Result<Option<Filled>> {
    unless_damaged(storage.peek(&filled_address()).await)
}

/// An object's folder and its entry. `None` if it is not named as a case's is.
fn entry_of(object: &Path) -> Option<(&str, Entry)> {
    let (folder, name) = object.as_ref().split_once('/')?;
    Some((folder, u32::from_str_radix(name.get(..8)?, 16).ok()?.to_be_bytes()))
}

pub(super) async fn look_up(storage: &Storage, id: &CaseId) -> Result<Listed> {
    // Read before the entries, so that they have all that it says has been filled.
    let filled = filled(storage).await?;
    // A move that 0.1.0 began may have left a child in the archive without its top.
    let objects = [Some(path(id)), id.parent().map(|_| path(&id.top()))];
    let mut listed = Listed::No;
    for (folder, entry) in objects.iter().flatten().filter_map(entry_of) {
        let is_filled = match &filled {
            Some(Filled::UpTo(last)) => folder <= last.as_str(),
            whole => whole.is_some(),
        };
        listed = listed.max(match storage.peek::<Entries>(&Address::named(LIST, folder)).await {
            Ok(Some(entries)) if entries.sorted.as_chunks().0.binary_search(&entry).is_ok() => Listed::Yes,
            Ok(_) if is_filled => Listed::No,
            Ok(_) | Err(Error::Damaged { .. }) => Listed::Unknown,
            Err(error) => return Err(error),
        });
    }
    Ok(listed)
}

pub(super) async fn add(storage: &Storage, archive: &Objects, top: &CaseId) -> Result<()> {
    let object = path(top);
    let Some((folder, entry)) = entry_of(&object) else { return Ok(()) };
    add_to(storage, archive, folder, vec![entry]).await
}

async fn entries_in(archive: &Objects, folder: &str) -> Result<Vec<Entry>> {
    let objects = archive.store.list(Some(&folder.into())).map_err(|error| archive.failed(error));
    let entry = |object: ObjectMeta| std::future::ready(Ok(entry_of(&object.location).map(|(_, entry)| entry)));
    objects.try_filter_map(entry).try_collect().await
}

async fn add_to(storage: &Storage, archive: &Objects, folder: &str, mut all: Vec<Entry>) -> Result<()> {
    let address = Address::named(LIST, folder);
    let batch = Batch::lease(storage, &address).await?;
    match batch.record(&address).value::<Entries>() {
        // The folder is read under the lease, so that nothing that is added meanwhile is overwritten.
        Err(Error::Damaged { .. }) => all.extend(entries_in(archive, folder).await?),
        read => all.extend(read?.iter().flat_map(|entries| entries.sorted.as_chunks::<4>().0)),
    }
    all.sort();
    all.dedup();
    let update = batch.record(&address).put(&Entries { sorted: Blob(all.concat().into()) }, Due::UNCHANGED);
    // Archiving is what makes room in a full store.
    batch.commit_with(Changes::from(update).even_if_full()).await
}

/// Reads the whole list, and fills again each record that is damaged.
pub(super) async fn mend(storage: &Storage, archive: &Objects) -> Result<()> {
    for first in (0..ALL_FOLDERS).step_by(FOLDERS) {
        let folders = Vec::from_iter((first..first + FOLDERS).map(|number| format!("{number:03x}")));
        let heads = storage.heads(&Vec::from_iter(folders.iter().map(|folder| Address::named(LIST, folder)))).await?;
        for (folder, head) in folders.iter().zip(heads) {
            if head.is_some_and(|head| matches!(stored::decode::<Entries>(&head), Err(Halt::Damaged(_)))) {
                add_to(storage, archive, folder, Vec::new()).await?;
                tracing::warn!(folder, "a damaged part of the list of archived ids was filled again from the archive");
            }
        }
    }
    Ok(())
}

/// Whether a filling has been asked for, as a restore does, and has not ended.
pub(super) async fn is_being_filled(storage: &Storage) -> Result<bool> {
    Ok(matches!(filled(storage).await?, Some(Filled::UpTo(_))))
}

/// Whether the archive may have cases that the list lacks.
pub(super) async fn needs_filling(config: &Configuration) -> Result<bool> {
    let has_archived = config.refresh().await?.has_archived();
    Ok(filled(&config.storage).await?.map_or(has_archived, |filled| matches!(filled, Filled::UpTo(_))))
}

/// Reads the archive's next folders into the list, or its first ones if it is to start `afresh`.
pub(super) async fn fill_some(config: &Configuration, archive: &Objects, afresh: bool) -> Result<()> {
    let (storage, address) = (&config.storage, filled_address());
    let batch = Batch::lease(storage, &address).await?;
    let last = match unless_damaged(batch.record(&address).value())?.filter(|_| !afresh) {
        Some(Filled::Whole) => return batch.commit().await,
        Some(Filled::UpTo(last)) => last,
        None => String::new(),
    };
    let folders = archive.folders_after(&last).await?;
    // The export that was restored was taken before any family had left.
    if !folders.is_empty() && !config.snapshot().has_archived() {
        archive.prepare_to_write(config).await?;
    }
    let fill = |folder: Path| async move {
        add_to(storage, archive, folder.as_ref(), entries_in(archive, folder.as_ref()).await?).await
    };
    let some = Vec::from_iter(folders.iter().take(FOLDERS).cloned().map(fill));
    stream::iter(some).buffer_unordered(WIDTH).try_collect::<()>().await?;
    let filled = if folders.len() > FOLDERS { Filled::UpTo(folders[FOLDERS - 1].to_string()) } else { Filled::Whole };
    let update = batch.record(&address).put(&filled, Due::UNCHANGED);
    batch.commit_with(Changes::from(update).even_if_full()).await
}
