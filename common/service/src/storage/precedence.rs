//! Putting people's requests before large batches of new cases, such as an import's.
//!
//! A few such batches take every thread of a process, and Redis for tens of milliseconds. So while single requests come
//! in between them, they keep to half the threads and commit one partition at a time.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

/// How long after a single request batches go on holding back.
const LASTS: Duration = Duration::from_secs(10);
/// A batch waits no longer than this for a place, as whichever has it may be waiting for a lease.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Precedence {
    batches: AtomicUsize,
    /// When a single request last met a batch.
    met_at: Mutex<Option<Instant>>,
    places: Semaphore,
}

impl Default for Precedence {
    fn default() -> Self {
        let threads = tokio::runtime::Handle::try_current().map_or(1, |runtime| runtime.metrics().num_workers());
        Self { batches: 0.into(), met_at: None.into(), places: Semaphore::new(threads.div_ceil(2)) }
    }
}

/// A large batch that is under way.
pub(crate) struct LargeBatch<'a> {
    precedence: &'a Precedence,
    _place: Option<SemaphorePermit<'a>>,
}

impl Drop for LargeBatch<'_> {
    fn drop(&mut self) {
        self.precedence.batches.fetch_sub(1, Relaxed);
    }
}

impl Precedence {
    pub fn note_single_request(&self) {
        if self.batches.load(Relaxed) > 0 {
            *self.met_at.lock() = Some(Instant::now());
        }
    }

    /// Whether batches are to hold back.
    pub(crate) fn is_claimed(&self) -> bool {
        self.met_at.lock().is_some_and(|at| at.elapsed() < LASTS)
    }

    pub(crate) async fn admit_batch(&self) -> LargeBatch<'_> {
        let place = match self.is_claimed() {
            true => tokio::time::timeout(PATIENCE, self.places.acquire()).await.ok().and_then(Result::ok),
            false => self.places.try_acquire().ok(),
        };
        self.batches.fetch_add(1, Relaxed);
        LargeBatch { precedence: self, _place: place }
    }
}
