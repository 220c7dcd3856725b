//! A folder or a bucket, for what is too large or too old for the store.
//!
//! An object is named by a hash of its case's id, so names are short however deep the family, and ids that differ only
//! in case do not meet on a file system that ignores it. The names are part of the stored format.

use std::fmt::{Display, Write as _};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use casework_engine::CaseId;
use futures::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{GetResult, ObjectStore, ObjectStoreExt, RetryConfig};

use crate::config::{Config, Configuration, Snapshot};
use crate::error::{Error, Result, invalid};

/// A request may be waiting, so a failing server is given up on long before object_store's three minutes.
const RETRY_FOR: Duration = Duration::from_secs(5);

/// What the objects are for.
pub(super) struct Purpose {
    /// The option that names their place, without its dashes.
    pub option: &'static str,
    /// What messages call the place, and what is in it.
    pub place: &'static str,
    pub contents: &'static str,
    /// Follows the namespace's name, so that one location can serve every purpose.
    pub suffix: &'static str,
    /// Whether the namespace has ever kept anything there, and noting that it does.
    pub is_in_use: fn(&Snapshot) -> bool,
    pub start_using: fn(&mut Config),
}

/// One namespace's objects of one purpose.
pub(super) struct Objects {
    pub store: Arc<dyn ObjectStore>,
    /// Where they are, if that is on a file system.
    pub folder: Option<PathBuf>,
    purpose: &'static Purpose,
    /// This process has seen the mark.
    is_marked: AtomicBool,
    /// This process has told every partition that they are in use.
    is_announced: AtomicBool,
}

impl Purpose {
    /// `location` is a folder, or `s3://bucket/prefix`, which the `AWS_*` variables configure. Each namespace has a
    /// folder of its own there. A bucket needs the process to have installed a rustls provider.
    pub fn open(&'static self, location: &str, namespace: &str) -> Result<Arc<Objects>> {
        let Self { option, contents, .. } = self;
        let unusable =
            |place: &str, error: &dyn Display| invalid(format!("cannot keep {contents} in {place}: {error}"));
        let own = folder_name(namespace) + self.suffix;
        match location.split_once("://") {
            Some(("s3", path)) => {
                let (name, prefix) = path.split_once('/').unwrap_or((path, ""));
                if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte)) {
                    return Err(invalid("expected a bucket's name after s3://; credentials go in the AWS_* variables"));
                }
                let retry = RetryConfig { max_retries: 3, retry_timeout: RETRY_FOR, ..RetryConfig::default() };
                let bucket = AmazonS3Builder::from_env().with_bucket_name(name).with_retry(retry);
                // Google Cloud Storage refuses a bulk delete, even of one object.
                let bucket = bucket.with_disable_bulk_delete(true).build();
                let bucket = bucket.map_err(|error| unusable(&format!("the bucket {name}"), &error))?;
                Ok(self.over(PrefixStore::new(PrefixStore::new(bucket, prefix), own), None))
            }
            None if !location.is_empty() => {
                std::fs::create_dir_all(location).map_err(|error| unusable(location, &error))?;
                let all = LocalFileSystem::new_with_prefix(location).map_err(|error| unusable(location, &error))?;
                let folder =
                    all.path_to_filesystem(&own.as_str().into()).map_err(|error| unusable(location, &error))?;
                Ok(self.over(PrefixStore::new(all.with_fsync(true), own), Some(folder)))
            }
            other => {
                let found = other.map_or("an empty name".into(), |(scheme, _)| format!("{scheme}://"));
                Err(invalid(format!("expected --{option} to be a folder or s3://bucket/prefix, found {found}")))
            }
        }
    }

    pub fn in_memory(&'static self) -> Arc<Objects> {
        self.over(InMemory::new(), None)
    }

    fn over(&'static self, store: impl ObjectStore, folder: Option<PathBuf>) -> Arc<Objects> {
        let (is_marked, is_announced) = Default::default();
        Arc::new(Objects { store: Arc::new(store), folder, purpose: self, is_marked, is_announced })
    }

    /// An object that is written before any other, so that a mistyped location or a volume that is not mounted is not
    /// taken for a place with nothing in it.
    fn mark(&self) -> Path {
        format!("casework-{}", self.option).into()
    }

    pub fn unavailable(&self, error: impl Display) -> Error {
        Error::Unavailable(format!("the {} is unavailable: {error}", self.place))
    }

    /// The objects that a process was `given`, if the namespace has ever had any.
    pub async fn in_use<'a>(&self, config: &Configuration, given: Option<&'a Objects>) -> Result<Option<&'a Objects>> {
        let Self { option, place, contents, .. } = self;
        if !(self.is_in_use)(&config.snapshot()) {
            return Ok(None);
        }
        let missing =
            || format!("this namespace has {contents}, and this process has no {place}: start it with --{option}");
        let objects = given.ok_or_else(|| Error::Unavailable(missing()))?;
        if !objects.is_marked.load(Relaxed) && !objects.has_mark().await? {
            let detail = format!("expected --{option} to name this namespace's {place}, found nothing of it there");
            return Err(Error::Unavailable(detail));
        }
        objects.is_marked.store(true, Relaxed);
        Ok(Some(objects))
    }
}

impl Objects {
    /// Whether a namespace of this name has ever kept anything here.
    pub async fn has_mark(&self) -> Result<bool> {
        Ok(self.find(&self.purpose.mark()).await?.is_some())
    }

    /// Returns once every process knows that the namespace keeps something here.
    pub async fn prepare_to_write(&self, config: &Configuration) -> Result<()> {
        let purpose = self.purpose;
        let is_new = purpose.in_use(config, Some(self)).await?.is_none();
        if is_new {
            let text = format!("casework keeps {} here. It needs this file.\n", purpose.contents);
            self.store
                .put(&purpose.mark(), text.into())
                .await
                .map_err(|error| self.failed_for("s3:PutObject", error))?;
        }
        // Whoever set the flag may have died before every partition knew.
        if is_new || !self.is_announced.load(Relaxed) {
            let start_using = |config: &mut Config, _: &_| {
                (purpose.start_using)(config);
                Ok(())
            };
            config.change(start_using).await?;
            self.is_announced.store(true, Relaxed);
        }
        Ok(())
    }

    pub fn failed(&self, error: object_store::Error) -> Error {
        self.purpose.unavailable(error)
    }

    /// The failure of a request that needs a right, which is named if a bucket has denied it.
    pub fn failed_for(&self, right: &str, error: object_store::Error) -> Error {
        match error {
            object_store::Error::PermissionDenied { .. } if self.folder.is_none() => {
                self.purpose.unavailable(format_args!("check the key, and grant it {right}: {error}"))
            }
            error => self.failed(error),
        }
    }

    /// The folders after the one of this name, in order.
    pub async fn folders_after(&self, after: &str) -> Result<Vec<Path>> {
        let listed = self.store.list_with_delimiter(None).await;
        let mut folders = listed.map_err(|error| self.failed_for("s3:ListBucket", error))?.common_prefixes;
        folders.retain(|folder| folder.as_ref() > after);
        folders.sort();
        Ok(folders)
    }

    pub async fn find(&self, path: &Path) -> Result<Option<GetResult>> {
        match self.store.get(path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            // To a key that may not list, S3 answers 403 for an object that is not there.
            found => found.map(Some).map_err(|error| self.failed_for("s3:GetObject and s3:ListBucket", error)),
        }
    }

    pub async fn delete(&self, path: &Path) -> Result<()> {
        match self.store.delete(path).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.failed_for("s3:DeleteObject", error)),
        }
    }

    /// On a file system this takes unfinished objects too, which object_store neither lists nor deletes.
    pub async fn delete_folder(&self, path: &Path) -> Result<()> {
        let Some(folder) = &self.folder else {
            let listed =
                self.store.list(Some(path)).map(|object| object.map_err(|error| self.purpose.unavailable(error)));
            return listed
                .try_for_each_concurrent(16, |object| async move { self.delete(&object.location).await })
                .await;
        };
        match tokio::fs::remove_dir_all(folder.join(path.as_ref())).await {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(self.purpose.unavailable(error)),
            _ => Ok(()),
        }
    }
}

/// A capital is written as `!` and its small letter.
fn folder_name(namespace: &str) -> String {
    let escape = |letter: char| letter.is_ascii_uppercase().then_some('!').into_iter().chain(letter.to_lowercase());
    namespace.chars().flat_map(escape).collect()
}

/// Callers choose ids, so the hash is one in which they cannot make two collide.
pub(super) fn path(id: &CaseId) -> Path {
    let mut name = String::new();
    for byte in &ring::digest::digest(&ring::digest::SHA256, id.as_str().as_bytes()).as_ref()[..20] {
        _ = write!(name, "{byte:02x}");
    }
    name.insert(3, '/');
    name.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cases::Archive;

    #[test]
    fn names_are_short_and_differ_even_where_case_is_ignored() {
        let name = |id: &str| path(&CaseId::parse(id).unwrap()).to_string();
        assert_eq!(name("abc"), "ba7/816bf8f01cfea414140de5dae2223b00361a3");
        assert_ne!(name("abc").to_lowercase(), name("ABC").to_lowercase());
        assert_eq!(name(&vec!["k".repeat(100); 16].join(".")).len(), name("abc").len());
        assert_eq!(folder_name("Prod-1"), "!prod-1");
    }

    #[test]
    fn a_location_that_is_refused_does_not_show_its_password() {
        for location in ["s3://key:hunter2@bucket", "https://key:hunter2@host/bucket", ""] {
            let error = Archive::open(location, "n").err().unwrap().to_string();
            assert!(error.starts_with("expected") && !error.contains("hunter2"), "{error}");
        }
    }
}
