//! Deploying an application, and loading the versions that were deployed.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use casework_engine::paged::{decode_head, encode_head};
use casework_engine::{Lane, Letter, Version, within};
use casework_model::{App, Files, Limits};
use casework_store::Read;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::snapshot::merged;
use crate::address::{self, CONFIG};
use crate::error::not_found;
use crate::{Error, Result, Service};

/// The applications that this process has in use, by the hash of their files, so that each is compiled once.
static COMPILED: Mutex<BTreeMap<[u8; 16], Weak<App>>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Deployed {
    pub version: u32,
    /// False if the files were those of the latest version already.
    pub changed: bool,
}

fn row(version: Version) -> Vec<u8> {
    version.0.to_be_bytes().to_vec()
}

fn compile(files: &Files, digest: [u8; 16], limits: &Limits) -> Result<Arc<App>> {
    let app = Arc::new(casework_model::compile(files, limits).map_err(Error::InvalidApp)?);
    let mut compiled = COMPILED.lock();
    if let Some(in_use) = compiled.get(&digest).and_then(Weak::upgrade) {
        return Ok(in_use);
    }
    compiled.retain(|_, app| app.strong_count() > 0);
    compiled.insert(digest, Arc::downgrade(&app));
    Ok(app)
}

impl Service {
    pub async fn deploy(&self, files: &Files) -> Result<Deployed> {
        let size = files.iter().map(|(name, text)| name.len() + text.len()).sum();
        within(size, self.limits().app_bytes, "app_bytes", "bytes in an application")?;
        let source = encode_head(files)?;
        let digest = xxhash_rust::xxh3::xxh3_128(&source).to_be_bytes();
        let app = compile(files, digest, self.limits())?;

        self.configure(|config, before, batch| {
            if config.versions.last().is_some_and(|(_, latest)| *latest == digest) {
                return Ok(Deployed { version: config.versions.len() as u32, changed: false });
            }
            let now = before.now(batch.real);
            config.versions.push((now, digest));
            let version = Version(config.versions.len() as u32);
            batch.record(&CONFIG).write.rows.push((row(version), Some(source.clone())));

            let (old, new) = (merged(before.catalog.versions.values()), &app.unpinned);
            let setting_stands =
                |name: &str| new.settings.get(name).is_none_or(|value| old.settings.get(name) == Some(value));
            config.settings.retain(|name, _| setting_stands(name));
            let old_rate = |name| old.queues.get(name).and_then(|queue| queue.rate);
            let changed_rates: Vec<_> =
                new.queues.iter().filter(|(name, queue)| old_rate(*name) != queue.rate).collect();
            config.rates.retain(|name, _| changed_rates.iter().all(|(changed, _)| *changed != name));
            for name in old.schedules.keys().chain(new.schedules.keys()) {
                batch.letters.push(Letter::new(address::own("schedule", name), Lane::Sla, now, &version)?);
            }
            Ok(Deployed { version: version.0, changed: true })
        })
        .await
    }

    /// The files of a version.
    pub async fn files(&self, version: Version) -> Result<Files> {
        let source =
            self.store.read(self.partition_of(&CONFIG), &[Read::Row(CONFIG, row(version))]).await?.pop().flatten();
        Ok(decode_head(&source.ok_or_else(|| not_found("version", &version.to_string()))?)?)
    }

    /// A version that was accepted stays loadable, even by a process whose limits are lower.
    pub(super) async fn load_version(&self, version: Version, digest: [u8; 16]) -> Result<Arc<App>> {
        if let Some(app) = COMPILED.lock().get(&digest).and_then(Weak::upgrade) {
            return Ok(app);
        }
        let generous = Limits { app_bytes: 1 << 30, expression_bytes: 1 << 20, ..self.limits().clone() };
        compile(&self.files(version).await?, digest, &generous)
            .map_err(|error| Error::Corrupt(format!("version {version} cannot be loaded by this release: {error}")))
    }
}
