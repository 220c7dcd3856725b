//! Where resolved families go when their `retain` has passed: one object for each case.
//!
//! Whether a case is there is asked of the archive itself while it answers, as a Redis that was brought back from its own
//! snapshot has an old list and cannot know it. Otherwise [the list](super::archived_ids) rules out most ids.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use casework_engine::paged::pages_among;
use casework_engine::stored::{self, Blob};
use casework_engine::{CaseId, Halt};
use futures::FutureExt;
use futures::future::try_join_all;
use minicbor::{Decode, Encode};
use object_store::path::Path;
use object_store::{GetResult, ObjectStore, ObjectStoreExt, PutMode};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::archived_ids::{self, Listed};
use super::objects::{Objects, Purpose, path};
use crate::config::{Configuration, Snapshot};
use crate::error::{Error, Result, unless_damaged};
use crate::storage::{Batch, Record};
use crate::{format1, room};

/// Folders that are listed at once, and objects that are read.
const WIDTH: usize = 16;
/// How long the archive has to begin its answer before the list is asked, and how much longer if that has the id.
const PROMPTLY: Duration = Duration::from_secs(1);
const AT_LAST: Duration = Duration::from_secs(3);
/// While the archive fails, one look-up tries it this often, and the others go straight to the list.
const RETRY: Duration = Duration::from_secs(5);

const ARCHIVE: Purpose = Purpose {
    option: "archive",
    place: "archive",
    contents: "archived cases",
    suffix: "",
    is_in_use: Snapshot::has_archived,
    start_using: |config| config.has_archived = true,
};

/// One namespace's archive. Clones share it.
#[derive(Clone)]
pub struct Archive(pub(super) Arc<Objects>);

/// A case's record, whole.
#[derive(Encode, Decode)]
pub(crate) struct Archived {
    #[n(0)]
    pub id: CaseId,
    #[n(1)]
    pub head: Blob,
    #[n(2)]
    pub rows: Vec<(Blob, Blob)>,
}

impl Archived {
    pub fn record(&self) -> Record {
        let pages = pages_among(self.rows.iter().map(|(key, row)| (&key[..], &row.0)));
        Record { head: Some(self.head.0.clone()), pages, ..Record::new((&self.id).into()) }
    }
}

impl Archive {
    /// `location` is a folder, or `s3://bucket/prefix`.
    pub fn open(location: &str, namespace: &str) -> Result<Self> {
        ARCHIVE.open(location, namespace).map(Self)
    }

    /// An archive that is lost with the process.
    pub fn in_memory() -> Self {
        Self(ARCHIVE.in_memory())
    }
}

fn unavailable(error: object_store::Error) -> Error {
    ARCHIVE.unavailable(error)
}

/// A namespace's use of its archive, which this process may not have been given.
#[derive(Clone)]
pub(crate) struct Access {
    config: Configuration,
    archive: Option<Archive>,
    /// While it fails, when it is next tried.
    retry_at: Arc<Mutex<Option<Instant>>>,
    /// This process has made sure that the configuration knows of any family that is in the archive.
    trusts_config: Arc<AtomicBool>,
}

impl Access {
    pub(super) fn new(config: Configuration, archive: Option<Archive>) -> Self {
        Self { config, archive, retry_at: Arc::default(), trusts_config: Arc::default() }
    }

    pub(super) fn given(&self) -> Option<&Objects> {
        self.archive.as_ref().map(|archive| &*archive.0)
    }

    /// Whether any family has ever gone to the archive.
    pub async fn is_in_use(&self) -> Result<bool> {
        if let Some(archive) = self.given()
            && !self.trusts_config.load(Relaxed)
            && !self.config.snapshot().has_archived()
        {
            self.check_after_restore(archive).boxed().await?;
        }
        Ok(self.config.snapshot().has_archived())
    }

    /// An export from before the first family left says that none has, so after a restore the archive itself is asked.
    async fn check_after_restore(&self, archive: &Objects) -> Result<()> {
        // A namespace with nothing deployed has no cases, and may yet be restored into.
        if self.config.snapshot().epoch().0 == 0 {
            return Ok(());
        }
        if archived_ids::is_being_filled(&self.config.storage).await? {
            let silent = |_| Err(ARCHIVE.unavailable("it does not answer"));
            let has_mark = timeout(PROMPTLY + AT_LAST, archive.has_mark()).await.unwrap_or_else(silent);
            let doubt = "families may have been archived after the export that this namespace was restored from";
            if has_mark.map_err(|error| Error::Unavailable(format!("{doubt}, and {error}")))? {
                archive.prepare_to_write(&self.config).await?;
            }
        }
        // A worker may have ended the filling since this process last read the configuration.
        self.config.acknowledged().await?;
        self.trusts_config.store(true, Relaxed);
        Ok(())
    }

    /// The archive, if any family has ever gone to it.
    pub(super) async fn in_use(&self) -> Result<Option<&Objects>> {
        self.is_in_use().await?;
        ARCHIVE.in_use(&self.config, self.given()).await
    }

    pub fn is_configured(&self) -> bool {
        self.archive.is_some()
    }

    /// The archive, once every process knows to look there for a case that is not in the store.
    async fn for_writing(&self) -> Result<&Archive> {
        let missing = "a type has `retain`, and this worker has no archive: start it with --archive";
        let archive = self.archive.as_ref().ok_or_else(|| Error::Unavailable(missing.into()))?;
        // With the list filled first, no archive that cannot be listed comes into use.
        if !self.config.snapshot().has_archived() {
            Box::pin(archived_ids::fill_some(&self.config, &archive.0, true)).await?;
        }
        archive.0.prepare_to_write(&self.config).await.map(|()| archive)
    }

    /// Must come before any member of the family is written.
    pub async fn expect(&self, top: &CaseId) -> Result<()> {
        archived_ids::add(&self.config.storage, &self.for_writing().await?.0, top).await
    }

    /// Whether the archive is failing, and the list has this id.
    pub async fn is_presumed_to_have(&self, id: &CaseId) -> Result<bool> {
        let is_failing = self.retry_at.lock().is_some();
        Ok(is_failing && archived_ids::look_up(&self.config.storage, id).await? == Listed::Yes)
    }

    /// A case that is not in the store, if the archive has it, and the room that it takes. Keep that as long as the case.
    pub async fn get(&self, id: &CaseId) -> Result<Option<(Archived, room::Taken)>> {
        if !self.is_in_use().await? {
            return Ok(None);
        }
        let found = Box::pin(self.find(id)).await?;
        self.read(found, &path(id), id.as_str()).await
    }

    /// Fails only if the archive does, and the list does not rule the id out.
    async fn find(&self, id: &CaseId) -> Result<Option<GetResult>> {
        let mut asking = pin!(async {
            let Some(archive) = self.in_use().await? else { return Ok(None) };
            archive.find(&path(id)).await.inspect(|_| *self.retry_at.lock() = None)
        });
        let mut failure = None;
        if self.is_worth_trying() {
            match timeout(PROMPTLY, &mut asking).await {
                Ok(Ok(found)) => return Ok(found),
                Ok(Err(error)) => failure = Some(error),
                Err(_) => {}
            }
            *self.retry_at.lock() = Some(Instant::now() + RETRY);
        }
        let doubt = match archived_ids::look_up(&self.config.storage, id).await? {
            Listed::No => return Ok(None),
            Listed::Unknown => "may be archived, as no worker has listed the archive yet",
            Listed::Yes => "may be archived",
        };
        let outcome = match failure {
            Some(error) => Err(error),
            None => timeout(AT_LAST, asking).await.unwrap_or_else(|_| Err(ARCHIVE.unavailable("it does not answer"))),
        };
        outcome.map_err(|error| Error::Unavailable(format!("{id} {doubt}, and {error}")))
    }

    fn is_worth_trying(&self) -> bool {
        match &mut *self.retry_at.lock() {
            Some(at) if *at > Instant::now() => return false,
            Some(at) => *at = Instant::now() + RETRY,
            None => {}
        }
        true
    }

    /// The cases in the folders after the one of this name, until there are about `most`, and the last folder's name. It
    /// gives no name once there are no more. An object that is damaged is passed over.
    pub async fn ids_after(&self, after: &str, most: usize) -> Result<(Vec<CaseId>, Option<String>)> {
        let Some(archive) = self.in_use().await? else { return Ok((Vec::new(), None)) };
        // A file system lists in no order, so each folder is listed whole.
        let (store, mut paths, mut listed) = (&archive.store, Vec::new(), 0);
        let folders = archive.folders_after(after).await?;
        while listed < folders.len() && paths.len() < most {
            // Folders are about equally full, so listing no more at once than so far at most doubles the objects.
            let some = &folders[listed..folders.len().min(listed + listed.clamp(1, WIDTH))];
            let lists = try_join_all(some.iter().map(|folder| store.list_with_delimiter(Some(folder)))).await;
            let objects = lists.map_err(unavailable)?.into_iter().flat_map(|list| list.objects);
            paths.extend(objects.map(|object| object.location));
            listed += some.len();
        }
        let id_in = |path| async move {
            let found = archive.find(path).await?;
            unless_damaged(self.read(found, path, "a case").await).map(|read| read.map(|(case, _)| case.id))
        };
        let mut ids = Vec::new();
        for some in paths.chunks(WIDTH) {
            ids.extend(try_join_all(some.iter().map(id_in)).await?.into_iter().flatten());
        }
        Ok((ids, folders[..listed].last().map(Path::to_string)))
    }

    async fn read(
        &self,
        found: Option<GetResult>,
        object_path: &Path,
        whose: &str,
    ) -> Result<Option<(Archived, room::Taken)>> {
        let Some(found) = found else { return Ok(None) };
        let bytes = found.meta.size as usize;
        room::count_loaded(bytes);
        room::reserve(bytes).await?;
        let taken = self.config.storage.room().archived.take(bytes).await?;
        let object = found.bytes().await.map_err(unavailable)?;
        let is_this_case = |case: Archived| match path(&case.id) == *object_path {
            true => Ok(Some((case, taken))),
            false => Err(Halt::Damaged(format!("it is a copy of {}", case.id))),
        };
        let case = stored::decode(&format1::archived(&object).unwrap_or(object)).and_then(is_this_case);
        case.map_err(|halt| Error::reading(format_args!("the archive's object {object_path} for {whose}"), halt))
    }

    /// `batch` leases the case. An object that is there already was usually left by an interrupted try. But if this
    /// process has slept through its lease, the object is a newer copy, so it is only replaced while the lease is live.
    pub async fn put(&self, case: &Archived, batch: &Batch) -> Result<()> {
        let (objects, path, object) = (&self.for_writing().await?.0.store, path(&case.id), stored::encode(case));
        if objects.put_opts(&path, object.clone().into(), PutMode::Create.into()).await.is_err() {
            batch.confirm().await?;
            objects.put(&path, object.into()).await.map_err(unavailable)?;
        }
        Ok(())
    }

    pub async fn delete(&self, id: &CaseId) -> Result<()> {
        let Some(archive) = self.in_use().await? else { return Ok(()) };
        archive.delete(&path(id)).await
    }
}

#[cfg(test)]
mod tests {
    use casework_model::Limits;
    use casework_store::EmbeddedStore;

    use super::*;
    use crate::storage::Storage;

    #[tokio::test]
    async fn an_object_takes_room_until_it_is_dropped() {
        let (store, limits) = (Arc::new(EmbeddedStore::in_memory(1)), Limits::default());
        let storage = Storage::new(store, Duration::from_secs(60), limits.case_bytes, 0, Arc::new(|_| {}));
        let access = Access::new(Configuration::new(storage, limits, false, false), Some(Archive::in_memory()));
        let id = CaseId::parse("a").unwrap();
        let case = Archived { id: id.clone(), head: Blob(vec![0; room::LARGE].into()), rows: Vec::new() };
        access.put(&case, &access.config.lease(&(&id).into()).await.unwrap()).await.unwrap();

        let first = access.get(&id).await.unwrap();
        let mut second = std::pin::pin!(access.get(&id));
        assert!(futures::poll!(&mut second).is_pending());
        drop(first);
        assert!(second.await.unwrap().is_some());
    }
}
