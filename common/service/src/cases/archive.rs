//! Where resolved families go when their `retain` has passed: one object for each case.
//!
//! An object is named by a hash of the case's id, so names are short however deep the family, and ids that differ only
//! in case do not meet on a file system that ignores it. The names are part of the stored format.

use std::fmt::{Display, Write as _};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use casework_engine::paged::PageId;
use casework_engine::stored::{self, Blob};
use casework_engine::{CaseId, Halt};
use futures::future::try_join_all;
use minicbor::{Decode, Encode};
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{GetResult, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};

use crate::config::Configuration;
use crate::error::{Error, Result, invalid, unless_damaged};
use crate::storage::{Batch, Record};
use crate::{format1, room};

/// Written before the first case, so that a mistyped location or a volume that is not mounted is not taken for an
/// archive with nothing in it.
const MARK: &str = "casework-archive";
/// A request may be waiting, so a failing server is given up on long before object_store's three minutes.
const RETRY_FOR: Duration = Duration::from_secs(5);
/// Folders that are listed at once, and objects that are read.
const WIDTH: usize = 16;

/// One namespace's archive. Clones share it.
#[derive(Clone)]
pub struct Archive(Arc<Objects>);

struct Objects {
    store: Box<dyn ObjectStore>,
    /// This process has seen the [`MARK`].
    is_marked: AtomicBool,
    /// This process has told every partition that the archive is in use.
    is_announced: AtomicBool,
}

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
        let pages = self.rows.iter().filter_map(|(key, row)| Some((PageId::from_row(key)?, row.0.clone())));
        Record { head: Some(self.head.0.clone()), pages: pages.collect(), ..Record::new((&self.id).into()) }
    }
}

impl Archive {
    /// `location` is a folder, or `s3://bucket/prefix`, which the `AWS_*` variables configure. Each namespace has a
    /// folder of its own there. A bucket needs the process to have installed a rustls provider.
    pub fn open(location: &str, namespace: &str) -> Result<Self> {
        let store = match location.split_once("://") {
            Some(("s3", path)) => bucket(path)?,
            None if !location.is_empty() => {
                let unusable = |error: &dyn Display| invalid(format!("cannot keep the archive in {location}: {error}"));
                std::fs::create_dir_all(location).map_err(|error| unusable(&error))?;
                Box::new(LocalFileSystem::new_with_prefix(location).map_err(|error| unusable(&error))?.with_fsync(true))
            }
            other => {
                let found = other.map_or("an empty name".into(), |(scheme, _)| format!("{scheme}://"));
                return Err(invalid(format!(
                    "expected the archive to be a folder or s3://bucket/prefix, found {found}"
                )));
            }
        };
        Ok(Self::over(Box::new(PrefixStore::new(store, folder_name(namespace)))))
    }

    /// An archive that is lost with the process.
    pub fn in_memory() -> Self {
        Self::over(Box::new(InMemory::new()))
    }

    fn over(store: Box<dyn ObjectStore>) -> Self {
        Self(Arc::new(Objects { store, is_marked: false.into(), is_announced: false.into() }))
    }

    async fn find(&self, path: &Path) -> Result<Option<GetResult>> {
        match self.0.store.get(path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => found.map(Some).map_err(unavailable),
        }
    }

    async fn check_mark(&self) -> Result<()> {
        if !self.0.is_marked.load(Relaxed) && self.find(&MARK.into()).await?.is_none() {
            return Err(Error::Unavailable(
                "expected --archive to name this namespace's archive, found nothing of it there".into(),
            ));
        }
        self.0.is_marked.store(true, Relaxed);
        Ok(())
    }
}

fn bucket(path: &str) -> Result<Box<dyn ObjectStore>> {
    let (name, prefix) = path.split_once('/').unwrap_or((path, ""));
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte)) {
        return Err(invalid("expected a bucket's name after s3://; credentials go in the AWS_* variables"));
    }
    let retry = RetryConfig { max_retries: 3, retry_timeout: RETRY_FOR, ..RetryConfig::default() };
    let bucket = AmazonS3Builder::from_env().with_bucket_name(name).with_retry(retry).build();
    let bucket = bucket.map_err(|error| invalid(format!("cannot keep the archive in the bucket {name}: {error}")))?;
    Ok(Box::new(PrefixStore::new(bucket, prefix)))
}

/// A capital is written as `!` and its small letter.
fn folder_name(namespace: &str) -> String {
    let escape = |letter: char| letter.is_ascii_uppercase().then_some('!').into_iter().chain(letter.to_lowercase());
    namespace.chars().flat_map(escape).collect()
}

/// Callers choose ids, so the hash is one in which they cannot make two collide.
fn path(id: &CaseId) -> Path {
    let mut name = String::new();
    for byte in &ring::digest::digest(&ring::digest::SHA256, id.as_str().as_bytes()).as_ref()[..20] {
        _ = write!(name, "{byte:02x}");
    }
    name.insert(3, '/');
    name.into()
}

fn unavailable(error: object_store::Error) -> Error {
    Error::Unavailable(format!("the archive is unavailable: {error}"))
}

/// A namespace's use of its archive, which this process may not have been given.
#[derive(Clone)]
pub(crate) struct Access {
    config: Configuration,
    archive: Option<Archive>,
}

impl Access {
    pub(super) fn new(config: Configuration, archive: Option<Archive>) -> Self {
        Self { config, archive }
    }

    /// The archive, if any family has ever gone to it.
    async fn in_use(&self) -> Result<Option<&Archive>> {
        if !self.config.snapshot().has_archived() {
            return Ok(None);
        }
        let missing = "this namespace has archived cases, and this process has no archive: start it with --archive";
        let archive = self.archive.as_ref().ok_or_else(|| Error::Unavailable(missing.into()))?;
        archive.check_mark().await.map(|()| Some(archive))
    }

    pub fn is_configured(&self) -> bool {
        self.archive.is_some()
    }

    /// The archive, once every process knows to look there for a case that is not in the store.
    pub async fn for_writing(&self) -> Result<&Archive> {
        let missing = "a type has `retain`, and this worker has no archive: start it with --archive";
        let archive = self.archive.as_ref().ok_or_else(|| Error::Unavailable(missing.into()))?;
        let is_new = self.in_use().await?.is_none();
        if is_new {
            let text = "casework keeps archived cases here. It needs this file.\n";
            archive.0.store.put(&MARK.into(), text.into()).await.map_err(unavailable)?;
        }
        // Whoever set the flag may have died before every partition knew.
        if is_new || !archive.0.is_announced.load(Relaxed) {
            self.config
                .change(|config, _| {
                    config.has_archived = true;
                    Ok(())
                })
                .await?;
            archive.0.is_announced.store(true, Relaxed);
        }
        Ok(archive)
    }

    /// A case that is not in the store, if the archive has it, and the room that it takes. Keep that as long as the case.
    pub async fn get(&self, id: &CaseId) -> Result<Option<(Archived, room::Taken)>> {
        let Some(archive) = self.in_use().await? else { return Ok(None) };
        self.read(archive, &path(id), id.as_str()).await
    }

    /// The cases in the folders after the one of this name, until there are about `most`, and the last folder's name. It
    /// gives no name once there are no more. An object that is damaged is passed over.
    pub async fn ids_after(&self, after: &str, most: usize) -> Result<(Vec<CaseId>, Option<String>)> {
        let Some(archive) = self.in_use().await? else { return Ok((Vec::new(), None)) };
        // A file system lists in no order, so each folder is listed whole.
        let (store, mut paths, mut listed) = (&archive.0.store, Vec::new(), 0);
        let mut folders = store.list_with_delimiter(None).await.map_err(unavailable)?.common_prefixes;
        folders.retain(|folder| folder.as_ref() > after);
        folders.sort();
        while listed < folders.len() && paths.len() < most {
            // Folders are about equally full, so listing no more at once than so far at most doubles the objects.
            let some = &folders[listed..folders.len().min(listed + listed.clamp(1, WIDTH))];
            let lists = try_join_all(some.iter().map(|folder| store.list_with_delimiter(Some(folder)))).await;
            let objects = lists.map_err(unavailable)?.into_iter().flat_map(|list| list.objects);
            paths.extend(objects.map(|object| object.location));
            listed += some.len();
        }
        let id_in = |path| async move {
            unless_damaged(self.read(archive, path, "a case").await).map(|read| read.map(|(case, _)| case.id))
        };
        let mut ids = Vec::new();
        for some in paths.chunks(WIDTH) {
            ids.extend(try_join_all(some.iter().map(id_in)).await?.into_iter().flatten());
        }
        Ok((ids, folders[..listed].last().map(Path::to_string)))
    }

    async fn read(
        &self,
        archive: &Archive,
        object_path: &Path,
        whose: &str,
    ) -> Result<Option<(Archived, room::Taken)>> {
        let Some(found) = archive.find(object_path).await? else { return Ok(None) };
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
        match archive.0.store.delete(&path(id)).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(unavailable(error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use casework_model::Limits;
    use casework_store::EmbeddedStore;

    use super::*;
    use crate::storage::Storage;

    #[test]
    fn names_are_short_and_differ_even_where_case_is_ignored() {
        let name = |id: &str| path(&CaseId::parse(id).unwrap()).to_string();
        assert_eq!(name("abc"), "ba7/816bf8f01cfea414140de5dae2223b00361a3");
        assert_ne!(name("abc").to_lowercase(), name("ABC").to_lowercase());
        assert_eq!(name(&vec!["k".repeat(100); 16].join(".")).len(), name("abc").len());
        assert_eq!(folder_name("Prod-1"), "!prod-1");
    }

    #[tokio::test]
    async fn an_object_takes_room_until_it_is_dropped() {
        let (store, limits) = (Arc::new(EmbeddedStore::in_memory(1)), Limits::default());
        let storage = Storage::new(store, Duration::from_secs(60), limits.case_bytes, 0, Arc::new(|_| {}));
        let access = Access::new(Configuration::new(storage, limits, false), Some(Archive::in_memory()));
        let id = CaseId::parse("a").unwrap();
        let case = Archived { id: id.clone(), head: Blob(vec![0; room::LARGE].into()), rows: Vec::new() };
        access.put(&case, &access.config.lease(&(&id).into()).await.unwrap()).await.unwrap();

        let first = access.get(&id).await.unwrap();
        let mut second = std::pin::pin!(access.get(&id));
        assert!(futures::poll!(&mut second).is_pending());
        drop(first);
        assert!(second.await.unwrap().is_some());
    }

    #[test]
    fn a_location_that_is_refused_does_not_show_its_password() {
        for location in ["s3://key:hunter2@bucket", "https://key:hunter2@host/bucket", ""] {
            let error = Archive::open(location, "n").err().unwrap().to_string();
            assert!(error.starts_with("expected") && !error.contains("hunter2"), "{error}");
        }
    }
}
