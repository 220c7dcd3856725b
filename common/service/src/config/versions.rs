//! The files of each version, and compiling them when the version is first needed.
//!
//! A version was checked when it was deployed, and is never checked again: no later rule or lower limit can stop the
//! cases that are on it.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use casework_engine::{Catalog, Halt, Version, stored};
use casework_model::{App, Files, Limits, Unpinned};
use casework_store::RowKey;
use minicbor::{Decode, Encode};
use parking_lot::Mutex;

use super::record::address;
use crate::error::{Error, Result};
use crate::room::{LARGE, Work};
use crate::storage::Storage;

/// About how much memory the versions before the latest keep. Any other is compiled again when it is needed.
const KEPT_BYTES: usize = 64 << 20;

/// The applications that this process has in use, by the hash of their row, so that each is compiled once.
static COMPILED: Mutex<BTreeMap<u128, Weak<App>>> = Mutex::new(BTreeMap::new());

#[derive(Encode, Decode)]
pub(super) struct Source {
    #[n(0)]
    pub files: Files,
    /// About how much memory they take when compiled, unless 0.1.0 deployed them.
    #[n(1)]
    compiled_bytes: Option<usize>,
}

fn key(version: Version) -> RowKey {
    version.0.to_be_bytes().to_vec()
}

fn unreadable(version: Version, halt: Halt) -> Error {
    Error::reading(format_args!("version {version} of the application"), halt)
}

/// The row to write for a new version, which has been compiled to `app`.
pub(crate) fn row(version: Version, files: &Files, app: &Arc<App>) -> (RowKey, Option<Bytes>) {
    let row = stored::encode(&Source { files: files.clone(), compiled_bytes: Some(app.bytes) });
    remember(&row, app);
    (key(version), Some(row))
}

fn remember(row: &[u8], app: &Arc<App>) {
    let mut compiled = COMPILED.lock();
    compiled.retain(|_, app| app.strong_count() > 0);
    compiled.entry(xxhash_rust::xxh3::xxh3_128(row)).or_insert(Arc::downgrade(app));
}

/// A version's files, and the row that they were read from.
pub(super) async fn source(storage: &Storage, version: Version) -> Result<Option<(Source, Bytes)>> {
    let Some(row) = storage.rows(&address(), &[key(version)]).await?.pop().flatten() else { return Ok(None) };
    Ok(Some((stored::decode(&row).map_err(|halt| unreadable(version, halt))?, row)))
}

pub(super) async fn load(storage: &Storage, version: Version, limits: &Limits) -> Result<Arc<App>> {
    let missing = || unreadable(version, Halt::Damaged("its files are missing".into()));
    // Work that has a place for large cases may be waiting for this, so this must not wait for such a place.
    let reading = storage.room().share(Work::Version, source(storage, version));
    let (Source { files, compiled_bytes }, row) = reading.await?.ok_or_else(missing)?;
    let known = || COMPILED.lock().get(&xxhash_rust::xxh3::xxh3_128(&row)).and_then(Weak::upgrade);
    let is_large = compiled_bytes.unwrap_or(32 * row.len()) > LARGE;
    let _room = if is_large && known().is_none() { Some(storage.room().compile().await?) } else { None };
    let app = match known() {
        Some(app) => app,
        None => {
            let (app, errors) = casework_model::load(&files, limits);
            // What a newer release accepted and this one does not understand would be run wrongly.
            if !errors.all_understood() && stored::open(&row)?.0 > stored::VERSION {
                return Err(unreadable(version, Halt::Newer));
            }
            Arc::new(app)
        }
    };
    remember(&row, &app);
    Ok(app)
}

/// The catalog that cases run on: a snapshot's, with the older versions that were last asked for.
#[derive(Default)]
pub(super) struct Loaded {
    pub catalog: Arc<Catalog>,
    /// Those that were asked for last come first.
    older: Vec<(Version, Arc<App>)>,
}

impl Loaded {
    pub fn add(&mut self, version: Version, app: Arc<App>) {
        self.older.retain(|(other, _)| *other != version);
        self.older.insert(0, (version, app));
    }

    /// Lets go of the versions past [`KEPT_BYTES`], unless they are `wanted`.
    pub fn publish(&mut self, current: &Catalog, wanted: &[Version]) {
        self.older.retain(|(version, _)| !current.versions.contains_key(version));
        self.older.sort_by_key(|(version, _)| !wanted.contains(version));
        let mut left = KEPT_BYTES;
        self.older.retain(|(version, app)| {
            let is_kept = app.bytes <= left || wanted.contains(version);
            left = left.saturating_sub(if is_kept { app.bytes } else { 0 });
            is_kept
        });
        let mut catalog = current.clone();
        catalog.versions.extend(self.older.iter().cloned());
        self.catalog = Arc::new(catalog);
    }
}

/// The versions that have the last definition of some name, oldest first, each with those definitions. The latest is
/// always one of them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Defining(pub(super) Vec<(Version, Unpinned)>);

impl Defining {
    /// Adds a version that is later than the others.
    pub fn add(&mut self, version: Version, new: &Unpinned) {
        self.0.retain_mut(|(_, Unpinned { settings, calendars, actions, queues, schedules, workbaskets })| {
            settings.retain(|name, _| !new.settings.contains_key(name));
            calendars.retain(|name, _| !new.calendars.contains_key(name));
            actions.retain(|name, _| !new.actions.contains_key(name));
            queues.retain(|name, _| !new.queues.contains_key(name));
            workbaskets.retain(|name, _| !new.workbaskets.contains_key(name));
            schedules.clear();
            settings.len() + calendars.len() + actions.len() + queues.len() + workbaskets.len() > 0
        });
        self.0.push((version, new.clone()));
    }

    pub fn versions(&self) -> Vec<Version> {
        self.0.iter().map(|(version, _)| *version).collect()
    }

    /// The last definition of each name, as it was deployed.
    pub fn all(&self) -> Unpinned {
        let mut all = Unpinned::default();
        for (_, Unpinned { settings, calendars, actions, queues, schedules, workbaskets }) in self.0.clone() {
            all.settings.extend(settings);
            all.calendars.extend(calendars);
            all.actions.extend(actions);
            all.queues.extend(queues);
            all.workbaskets.extend(workbaskets);
            all.schedules = schedules;
        }
        all
    }
}
