//! Lining up one process's requests for a case, so that they take its lease in turn rather than race and back off.

use std::time::Duration;

use casework_engine::CaseId;
use tokio::sync::{Mutex, MutexGuard};

use crate::error::Error;

/// How long a request runs the turns of a case that never stops having work of its own.
pub(super) const LONGEST_REQUEST: Duration = Duration::from_secs(60);

pub(super) struct Line(Vec<Mutex<()>>);

impl Default for Line {
    fn default() -> Self {
        Self((0..1024).map(|_| Mutex::new(())).collect())
    }
}

impl Line {
    pub async fn join(&self, case: &CaseId) -> MutexGuard<'_, ()> {
        self.0[xxhash_rust::xxh3::xxh3_64(case.as_str().as_bytes()) as usize % self.0.len()].lock().await
    }
}

pub(super) fn busy(case: &str) -> Error {
    Error::Unavailable(format!(
        "{case} has had work due without a pause for {LONGEST_REQUEST:?}: pause its queue, or wait"
    ))
}
