//! casework's only write path (lease, load, run the engine, commit) and its queries.
//!
//! It never talks to the broker or to an action's server, and holds no state that a restart would miss. Learn
//! [`Service`] first, then the private `write::Batch`, through which every change goes.

mod address;
mod archive;
mod claims;
mod clock;
mod config;
mod create;
pub mod delay;
mod error;
mod jobs;
pub mod members;
mod once;
mod operations;
mod query;
mod retention;
mod time;
mod transfer;
mod verbs;
mod write;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

pub use archive::Archive;
pub use casework_calendar as calendar;
pub use casework_engine as engine;
use casework_engine::{Lane, Observation};
pub use casework_model as model;
use casework_model::Limits;
use casework_store::{Partition, Store, Token};
pub use clock::ClockMove;
pub use config::{Deployed, Pace, Snapshot};
pub use create::{BatchOutcome, NewCase};
pub use error::{Error, Result};
pub use jobs::{Attempt, Calls, Dispatch, Job, Reply};
pub use once::{Caller, StoredReply};
pub use operations::{Failure, OperationView, Started};
pub use query::*;
pub use transfer::ExportSummary;

/// One namespace, as one process sees it. Clones share their caches.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

pub struct Shared {
    store: Arc<dyn Store>,
    options: Options,
    config: config::Cache,
    time: time::StoreTime,
    rng: parking_lot::Mutex<fastrand::Rng>,
    numbers: create::Numbers,
    turnstiles: verbs::Turnstiles,
    claims: claims::Claims,
    trials: jobs::Trials,
}

pub struct Options {
    pub limits: Limits,
    pub archive: Option<Archive>,
    /// How long a lease lasts unless it is renewed, which is how long a dead process holds up its cases.
    pub lease: Duration,
    /// Seeds tokens and jitter. No two processes may share it.
    pub seed: u64,
    pub observer: Arc<dyn Fn(Measure) + Send + Sync>,
}

impl Default for Options {
    fn default() -> Self {
        let (lease, seed) = (Duration::from_secs(8), fastrand::u64(..));
        Self { limits: Limits::default(), archive: None, lease, seed, observer: Arc::new(|_| {}) }
    }
}

/// Something for the metrics. All but contention is reported once it has been committed.
#[derive(Clone, Copy, Debug)]
pub enum Measure<'a> {
    /// What a batch of turns came to.
    Turns(&'a [Observation]),
    Created(u64),
    /// Jobs that were run to a commit.
    Jobs(&'a Lane, u64),
    /// Records that were wanted while another lease held them.
    Contended(u64),
    /// A record was set aside as a broken item because it cannot be run at all.
    Quarantined,
    /// Jobs that the broker has confirmed.
    Published(u64),
    /// Jobs that were made due again, because their lease expired or their message was lost.
    Recovered {
        expired: u64,
        resent: u64,
    },
    /// A message that is not a job was dropped.
    Garbage,
    /// One attempt of a call, and how long it took.
    Attempt {
        action: &'a str,
        reply: &'a Reply,
        took: Duration,
    },
}

impl Deref for Service {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Service {
    pub fn new(store: Arc<dyn Store>, options: Options) -> Self {
        Self(Arc::new(Shared {
            store,
            rng: fastrand::Rng::with_seed(options.seed).into(),
            options,
            config: config::Cache::default(),
            time: time::StoreTime::default(),
            numbers: create::Numbers::default(),
            turnstiles: verbs::Turnstiles::default(),
            claims: claims::Claims::default(),
            trials: jobs::Trials::default(),
        }))
    }
}

impl Shared {
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    pub fn limits(&self) -> &Limits {
        &self.options.limits
    }

    pub fn partitions(&self) -> impl Iterator<Item = Partition> + use<> {
        (0..self.store.partitions()).map(Partition)
    }

    /// A number from 0 up to 1, for spreading retries.
    pub fn jitter(&self) -> f64 {
        self.rng.lock().f64()
    }

    fn token(&self) -> Token {
        Token(self.rng.lock().u64(..))
    }

    pub fn observe(&self, measure: Measure) {
        (self.options.observer)(measure);
    }
}
