//! A run's clock, and the lines that tell what happened when.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

pub fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Clones share the lines.
#[derive(Clone)]
pub(crate) struct Trace {
    pub began: Instant,
    /// `None` unless they are wanted.
    pub lines: Arc<Mutex<Option<Vec<String>>>>,
}

impl Trace {
    pub fn note(&self, line: impl Display) {
        if let Some(lines) = &mut *self.lines.lock() {
            lines.push(format!("{:>8.3} {line}", self.began.elapsed().as_secs_f64()));
        }
    }
}
