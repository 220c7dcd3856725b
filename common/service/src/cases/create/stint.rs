//! Letting other requests have the thread during a long piece of work.

use std::time::Duration;

use tokio::time::Instant;

/// A small request is handed from task to task about ten times, and may wait this long for each batch every time.
const LONGEST: Duration = Duration::from_micros(300);

/// The time since the work last gave way.
pub(super) struct Stint(Instant);

impl Stint {
    pub fn begin() -> Self {
        Self(Instant::now())
    }

    pub async fn give_way(&mut self) {
        if self.0.elapsed() > LONGEST {
            tokio::task::yield_now().await;
            *self = Self::begin();
        }
    }
}
