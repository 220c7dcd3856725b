//! The contents of cases' files: a folder for each family, and in it one for each upload.
//!
//! Contents are written whole before their case lists them, and never change. All that no case lists is a *stray*, and has
//! a record that falls due for a worker to delete it. So whatever a crash leaves is never shown, and soon gone.

use std::sync::Arc;

use casework_calendar::Instant;
use casework_engine::{Address, Case, CaseId, FileChange, Kind, Lane};
use minicbor::{Decode, Encode};
use object_store::path::Path;

use super::CaseReader;
use super::objects::{self, Objects, Purpose};
use crate::config::Snapshot;
use crate::error::{Error, Result, conflict, unless_damaged};
use crate::storage::{Batch, Changes, Due, Record, Update};

/// Its name is that of the upload.
pub(crate) const STRAY: Kind = Kind("stray");
/// How many leases' time a stray is left to the request that has made it.
const GRACE: u32 = 4;

pub(super) const FILES: Purpose = Purpose {
    option: "files",
    place: "file store",
    contents: "cases' files",
    suffix: ".files",
    is_in_use: Snapshot::has_files,
    start_using: |config| config.has_files = Some(true),
};

/// Where one namespace keeps its cases' files. Clones share it.
#[derive(Clone)]
pub struct FileStore(pub(super) Arc<Objects>);

impl FileStore {
    /// `location` is a folder, or `s3://bucket/prefix`.
    pub fn open(location: &str, namespace: &str) -> Result<Self> {
        FILES.open(location, namespace).map(Self)
    }

    /// One that is lost with the process.
    pub fn in_memory() -> Self {
        Self(FILES.in_memory())
    }
}

#[derive(Encode, Decode)]
pub(crate) struct Stray {
    /// From then on it may have been deleted, so no case may take it.
    #[n(0)]
    until: Instant,
    /// Tells the case that it is for from a later one with the same id.
    #[cbor(n(1), with = "minicbor::bytes")]
    tie: [u8; 5],
}

impl Stray {
    pub fn put(batch: &Batch, record: Record, tie: [u8; 5]) -> Update {
        let until = batch.now().plus_millis((GRACE * batch.storage.lease()).as_millis() as i64);
        record.put(&Self { until, tie }, Due::on(&Lane::Chores, until))
    }

    /// `None` if the record is absent or damaged.
    pub fn until(record: &Record) -> Result<Option<Instant>> {
        Ok(unless_damaged(record.value::<Self>())?.map(|stray| stray.until))
    }

    pub fn check_untouched(batch: &Batch, address: &Address, tie: [u8; 5]) -> Result<()> {
        match unless_damaged(batch.record(address).value::<Self>())? {
            Some(stray) if stray.tie != tie => Err(conflict("the case was purged during the upload")),
            Some(stray) if stray.until > batch.now() => Ok(()),
            _ => Err(Error::Unavailable("the upload was given up for dead, and nothing was stored: try again".into())),
        }
    }
}

fn folder_of(stray: &Address) -> Path {
    objects::path(&stray.owner().unwrap_or_default().top()).join(stray.name())
}

/// The object of an upload, given the address that it has or had as a stray.
pub(super) fn content_of(stray: &Address) -> Path {
    folder_of(stray).join("content")
}

/// The file store, if any case has ever had a file.
pub(super) async fn in_use(reader: &CaseReader) -> Result<Option<&Objects>> {
    FILES.in_use(&reader.config, reader.files.as_ref().map(|files| &*files.0)).await
}

/// What must be committed with a change to a leased case's files: what it takes is no longer a stray, and what it lets go
/// becomes one.
pub(super) async fn swap_strays(
    reader: &CaseReader,
    batch: &Batch,
    id: &CaseId,
    change: &FileChange,
) -> Result<Changes> {
    let (tie, old) = reader.leased(batch, id, |case: Case, _| Ok((case.tie(), case.file(&change.name)?))).await?;
    let [new, old] =
        [&change.content, &old].map(|content| content.as_ref().map(|it| Address::within(id, STRAY, &it.upload)));
    batch.lease_more(&Vec::from_iter(new.iter().chain(&old).cloned())).await?;
    let mut changes = Changes::default();
    if let Some(new) = new {
        Stray::check_untouched(batch, &new, tie)?;
        changes.add(forget(batch.record(&new)));
    }
    if let Some(old) = old {
        changes.add(Stray::put(batch, batch.record(&old), tie));
    }
    Ok(changes)
}

fn forget(stray: Record) -> Update {
    stray.delete(Due::never(&[Lane::Chores]))
}

/// Deletes the content of a leased stray, and returns what ends its record.
pub(crate) async fn delete_stray(reader: &CaseReader, stray: Record) -> Result<Changes> {
    if let Some(files) = in_use(reader).await? {
        files.delete_folder(&folder_of(&stray.address)).await?;
    }
    Ok(Changes::from(forget(stray)).even_if_full())
}

/// Deletes the files of a whole family, whose top-level case is leased.
pub(super) async fn delete_family(reader: &CaseReader, batch: &Batch, top: &CaseId) -> Result<()> {
    let Some(files) = in_use(reader).await? else { return Ok(()) };
    batch.confirm().await?;
    files.delete_folder(&objects::path(top)).await
}
