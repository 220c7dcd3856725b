//! Checking that the archive and the file store can be used, before a case needs them.

use std::time::Duration;

use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};

use super::objects::Objects;
use super::{Archive, CaseReader, FileStore, archived_ids, files};
use crate::error::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Archive,
    Files,
}

/// Which rights a check tries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rights {
    Reading,
    /// It writes one small object, and deletes it.
    All,
}

impl Place {
    /// Tries every right in a namespace's folder of a location.
    pub async fn examine(self, location: &str, namespace: &str) -> Result<()> {
        let objects = match self {
            Self::Archive => Archive::open(location, namespace)?.0,
            Self::Files => FileStore::open(location, namespace)?.0,
        };
        within_patience(try_rights(&objects, Rights::All)).await
    }

    /// Checks the place that a process was given, and that it is the namespace's. False if it has none and needs none.
    pub async fn check(self, reader: &CaseReader, rights: Rights) -> Result<bool> {
        let given = match self {
            Self::Archive => reader.archive.given(),
            Self::Files => reader.files.as_ref().map(|files| &*files.0),
        };
        let check = async {
            if let Some(objects) = given {
                try_rights(objects, rights).await?;
            }
            match self {
                Self::Archive => reader.archive.in_use().await,
                Self::Files => files::in_use(reader).await,
            }
        };
        within_patience(check).await.map(|_| given.is_some())
    }
}

/// Whether the store's list of archived ids is incomplete, so that creating a case may need the archive.
pub async fn has_unlisted(reader: &CaseReader) -> Result<bool> {
    Ok(archived_ids::needs_filling(&reader.config).await? && reader.config.snapshot().has_archived())
}

/// One bounded pass of completing that list. False if there was nothing that this process could do.
pub async fn list_some(reader: &CaseReader) -> Result<bool> {
    let Some(archive) = reader.archive.given() else { return Ok(false) };
    if !archived_ids::needs_filling(&reader.config).await? {
        return Ok(false);
    }
    // The wrong archive would be listed as empty.
    reader.archive.in_use().await?;
    archived_ids::fill_some(&reader.config, archive, false).await.map(|()| true)
}

/// Fills again the parts of that list that are damaged, if this process has the archive.
pub async fn mend_list(reader: &CaseReader) -> Result<()> {
    if !reader.archive.is_configured() {
        return Ok(());
    }
    reader.config.refresh().await?;
    let Some(archive) = reader.archive.in_use().await? else { return Ok(()) };
    archived_ids::mend(&reader.storage, archive).await
}

async fn within_patience<T>(check: impl Future<Output = Result<T>>) -> Result<T> {
    let silent =
        |_| Error::Unavailable(format!("expected an answer within {PATIENCE:?}, found none: check its address"));
    tokio::time::timeout(PATIENCE, check).await.map_err(silent)?
}

async fn try_rights(objects: &Objects, rights: Rights) -> Result<()> {
    // Every process uses one name, so that none pile up where deleting is refused. Any may find the object gone.
    let (store, object) = (&objects.store, Path::from("casework-check"));
    let needs = |right| move |error| objects.failed_for(right, error);
    let unless_gone = |outcome| match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(()),
        outcome => outcome,
    };
    store.list_with_delimiter(Some(&"casework-absent".into())).await.map_err(needs("s3:ListBucket"))?;
    if rights == Rights::All {
        store.put(&object, "a check of casework's rights\n".into()).await.map_err(needs("s3:PutObject"))?;
        unless_gone(store.head(&object).await.map(drop)).map_err(needs("s3:GetObject"))?;
        unless_gone(store.delete(&object).await).map_err(needs("s3:DeleteObject"))?;
    }
    objects.find(&"casework-absent".into()).await.map(drop)
}
