//! Watching the archive and the file store. No process is unready for their sake, as most work needs neither.

use std::time::Duration;

use casework_service::places::{self, Place, Rights};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use utoipa::ToSchema;

use crate::{Membership, Node, Role};

/// A bucket charges for each request.
const CHECK: Duration = Duration::from_secs(30);
const LOOK: Duration = Duration::from_secs(5);
/// Between searches of the whole list of archived ids for damage.
const MEND: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Place)]
pub struct PlaceView {
    /// Why this API cannot use it, with the fix.
    pub error: Option<String>,
    /// What is amiss besides.
    pub warning: Option<String>,
}

/// What a process last found of each.
#[derive(Default)]
pub struct PlaceWatch {
    archive: Mutex<Option<PlaceView>>,
    pub(crate) files: Mutex<Option<PlaceView>>,
}

impl Node {
    pub(crate) async fn watch_places(&self, Membership { roles, .. }: &Membership) {
        if roles != &[Role::Scheduler] {
            futures::join!(
                self.watch_place(Place::Archive, "--archive", &self.places.archive),
                self.watch_place(Place::Files, "--files", &self.places.files),
                self.list_archive(roles.contains(&Role::Worker)),
                self.mend_list(roles.contains(&Role::Worker)),
            );
        }
    }

    /// It tries writing only at the start and after a failure, as a bucket may keep each version of what is written.
    async fn watch_place(&self, place: Place, option: &str, found: &Mutex<Option<PlaceView>>) {
        let (mut rights, mut was_usable) = (Rights::All, true);
        loop {
            // The store has a watch of its own.
            _ = self.service.config.refresh().await;
            let outcome = place.check(&self.service.reader, rights).await;
            match &outcome {
                Ok(_) if !was_usable => tracing::info!("{option} can be used again"),
                Err(error) if was_usable => tracing::warn!(%error, "{option} cannot be used"),
                _ => {}
            }
            was_usable = outcome.is_ok();
            rights = if was_usable { Rights::Reading } else { Rights::All };
            *found.lock() = match outcome {
                Ok(false) => None,
                outcome => Some(PlaceView { error: outcome.err().map(|error| error.to_string()), warning: None }),
            };
            sleep(CHECK).await;
        }
    }

    async fn list_archive(&self, is_worker: bool) {
        if !is_worker {
            return;
        }
        loop {
            let listed = places::list_some(&self.service.reader).await;
            if !listed.inspect_err(|error| tracing::debug!(%error, "the archive was not listed")).unwrap_or(false) {
                sleep(LOOK).await;
            }
        }
    }

    async fn mend_list(&self, is_worker: bool) {
        if !is_worker {
            return;
        }
        loop {
            let mended = places::mend_list(&self.service.reader).await;
            let mended =
                mended.inspect_err(|error| tracing::debug!(%error, "the list of archived ids was not checked"));
            sleep(if mended.is_ok() { MEND } else { CHECK }).await;
        }
    }

    pub(crate) async fn archive(&self) -> Option<PlaceView> {
        let found = self.places.archive.lock().clone()?;
        let advice =
            "its ids have yet to be listed, so creating a case needs it to be up: check that a worker has --archive";
        let has_unlisted = places::has_unlisted(&self.service.reader).await.unwrap_or(false);
        Some(PlaceView { warning: has_unlisted.then(|| advice.into()), ..found })
    }
}
