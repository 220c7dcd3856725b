//! When a worker dies, all that it had in hand gets a strike, and falls due again together. If those had their last
//! tries together, the one that kills workers would take the others with it. So a process gives one last try at a time.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// What has outlived this many workers in a row is taken to be what kills them.
pub(crate) const STRIKES: u32 = 3;
pub(crate) const KILLS_WORKERS: &str = "3 workers in a row died or stalled while running it";
/// The least time between two last tries in one process.
pub(super) const BETWEEN: Duration = Duration::from_millis(500);

/// When this process last began one. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct LastTries(Arc<Mutex<Option<Instant>>>);

impl LastTries {
    /// Whether a last try may begin. If not, the job must be put off.
    pub fn begin(&self) -> bool {
        let mut last = self.0.lock();
        last.take_if(|last| last.elapsed() >= BETWEEN);
        last.is_none().then(|| *last = Some(Instant::now())).is_some()
    }

    /// Waits a moment before a last try, in which the others are put off.
    pub async fn let_others_leave(&self) {
        tokio::time::sleep(BETWEEN / 5).await;
    }
}
