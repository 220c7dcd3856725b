//! Renewing a batch's leases while it works, and ending them if it gives up.

use std::sync::Arc;
use std::time::Duration;

use casework_calendar::Instant;
use casework_engine::Lane;
use casework_store::{Commit, Partition, RecordId, Token, Write};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Storage;
use crate::error::Result;

/// A batch that takes longer is hung: its leases are left to expire, so that its records move on without it.
const LONGEST_BATCH: Duration = Duration::from_secs(120);

/// Jobs, with the lane and the time at which they are due again if nothing comes of their lease.
pub(super) type Jobs = (Lane, Instant, Vec<RecordId>);

pub(super) struct Leases {
    storage: Storage,
    partition: Partition,
    live: Arc<Mutex<Live>>,
    /// Dropping it tells the task that renews the leases that the batch is over.
    renewer: Mutex<Option<oneshot::Sender<()>>>,
}

#[derive(Default)]
struct Live {
    tokens: Vec<Token>,
    jobs: Option<Jobs>,
}

impl Leases {
    pub fn new(storage: Storage, partition: Partition) -> Self {
        Self { storage, partition, live: Arc::default(), renewer: Mutex::default() }
    }

    pub fn add(&self, token: Token, jobs: Option<Jobs>) {
        let mut live = self.live.lock();
        live.tokens.push(token);
        live.jobs = live.jobs.take().or(jobs);
        self.renewer.lock().get_or_insert_with(|| {
            let (renewer, over) = oneshot::channel();
            tokio::spawn(keep(self.storage.clone(), self.partition, self.live.clone(), over));
            renewer
        });
    }

    pub fn tokens(&self) -> Vec<Token> {
        self.live.lock().tokens.clone()
    }

    /// Fails if a lease has been lost.
    pub async fn confirm(&self) -> Result<()> {
        renew(&self.storage, self.partition, self.tokens()).await
    }

    /// Neither renews nor releases them any more: a commit has ended them, or they are to expire.
    pub fn forget(&self) {
        *self.live.lock() = Live::default();
    }
}

impl Drop for Leases {
    /// After a panic the leases are left to expire, which gives each job a strike and makes it fly alone. If they were
    /// released, the same jobs would come back together and panic again, for ever.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.forget();
        }
    }
}

async fn renew(storage: &Storage, partition: Partition, tokens: Vec<Token>) -> Result<()> {
    for token in tokens {
        storage.store().renew(partition, token, storage.0.lease).await?;
    }
    Ok(())
}

async fn keep(storage: Storage, partition: Partition, live: Arc<Mutex<Live>>, mut over: oneshot::Receiver<()>) {
    let began = tokio::time::Instant::now();
    while tokio::time::timeout(storage.0.lease / 4, &mut over).await.is_err() {
        if began.elapsed() > LONGEST_BATCH {
            return tracing::warn!("a batch is hung, and its leases are left to expire");
        }
        let tokens = live.lock().tokens.clone();
        if let Err(error) = renew(&storage, partition, tokens).await {
            tracing::debug!(%error, "a lease was not renewed");
        }
    }
    let Live { tokens, jobs, .. } = std::mem::take(&mut *live.lock());
    if tokens.is_empty() {
        return;
    }
    // A commit of unknown outcome may still be on its way. Whichever of the two is applied first ends the leases, so
    // the other is refused.
    let mut release = Commit { leases: tokens, frees: true, ..Commit::new(partition, storage.token()) };
    if let Some((lane, due, ids)) = jobs {
        let due = vec![(lane.name(), Some(due.millis()))];
        release.writes = ids.into_iter().map(|id| Write { id, due: due.clone(), ..Write::default() }).collect();
    }
    if let Err(error) = storage.store().commit(&release).await {
        tracing::debug!(%error, "a lease was not released, and is left to expire");
    }
}
