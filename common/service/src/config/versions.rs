//! The files of each version, and compiling them when the version is first needed.
//!
//! A version was checked when it was deployed, and is never checked again: no later rule or lower limit can stop the
//! cases that are on it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use casework_engine::{Catalog, Halt, Version, stored};
use casework_model::{App, Files, Limits, Name, Unpinned};
use casework_store::RowKey;
use minicbor::{Decode, Encode};
use parking_lot::Mutex;

use super::record::address;
use crate::error::{Error, Result};
use crate::storage::Storage;

/// The applications that this process has in use, by the hash of their row, so that each is compiled once.
static COMPILED: Mutex<BTreeMap<u128, Weak<App>>> = Mutex::new(BTreeMap::new());

#[derive(Encode, Decode)]
struct Source {
    #[n(0)]
    files: Files,
}

fn key(version: Version) -> RowKey {
    version.0.to_be_bytes().to_vec()
}

fn unreadable(version: Version, halt: Halt) -> Error {
    Error::reading(format_args!("version {version} of the application"), halt)
}

/// The row to write for a new version, which has been compiled to `app`.
pub(crate) fn row(version: Version, files: &Files, app: &Arc<App>) -> (RowKey, Option<Bytes>) {
    let row = stored::encode(&Source { files: files.clone() });
    remember(&row, app);
    (key(version), Some(row))
}

fn remember(row: &[u8], app: &Arc<App>) {
    let mut compiled = COMPILED.lock();
    compiled.retain(|_, app| app.strong_count() > 0);
    compiled.entry(xxhash_rust::xxh3::xxh3_128(row)).or_insert(Arc::downgrade(app));
}

/// A version's files, and the row that they were read from.
pub(super) async fn source(storage: &Storage, version: Version) -> Result<Option<(Files, Bytes)>> {
    let Some(row) = storage.rows(&address(), &[key(version)]).await?.pop().flatten() else { return Ok(None) };
    let Source { files } = stored::decode(&row).map_err(|halt| unreadable(version, halt))?;
    Ok(Some((files, row)))
}

/// Fills a version's place in the catalog, unless that has been done.
pub(super) async fn load(storage: &Storage, catalog: &Catalog, version: Version, limits: &Limits) -> Result<()> {
    let missing = || unreadable(version, Halt::Damaged("its files are missing".into()));
    let place = catalog.place(version).ok_or_else(missing)?;
    if place.get().is_some() {
        return Ok(());
    }
    let (files, row) = source(storage, version).await?.ok_or_else(missing)?;
    let known = COMPILED.lock().get(&xxhash_rust::xxh3::xxh3_128(&row)).and_then(Weak::upgrade);
    let app = match known {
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
    remember(&row, place.get_or_init(|| app));
    Ok(())
}

/// Those of some versions, oldest first, that have the last definition of some name. The last is always one of them.
pub(crate) fn defining<'a>(versions: impl DoubleEndedIterator<Item = (Version, &'a App)>) -> Vec<Version> {
    let (mut defined, mut defining) = (BTreeSet::new(), Vec::new());
    for (version, app) in versions.rev() {
        let Unpinned { settings, calendars, actions, queues, schedules: _ } = &app.unpinned;
        let known = defined.len();
        defined.extend(settings.keys().map(|name| ("setting", Name::from(name))));
        defined.extend(calendars.keys().map(|name| ("calendar", name.clone())));
        defined.extend(actions.keys().map(|name| ("action", name.clone())));
        defined.extend(queues.keys().map(|name| ("queue", name.clone())));
        if defining.is_empty() || defined.len() > known {
            defining.push(version);
        }
    }
    defining.reverse();
    defining
}
