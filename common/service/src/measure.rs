//! What the service and the roles tell the metrics.

use std::sync::Arc;
use std::time::Duration;

use casework_engine::{Lane, Observation};

pub type Observer = Arc<dyn Fn(Measure) + Send + Sync>;

/// All but contention is reported once it has been committed.
#[derive(Clone, Copy, Debug)]
pub enum Measure<'a> {
    /// What a batch of turns came to.
    Turns(&'a [Observation]),
    Created(u64),
    /// Jobs that were run to a commit.
    Jobs(&'a Lane, u64),
    /// Records that were wanted while another lease had them.
    Contended(u64),
    /// A record was set aside as a broken item because it cannot be run at all.
    SetAside,
    /// Jobs that were put off because only a newer release can run them.
    LeftToNewer(u64),
    /// Jobs that the broker has confirmed.
    Published(u64),
    /// Jobs and calls that were made due again, because their lease expired or their message was lost.
    Recovered {
        expired: u64,
        resent: u64,
    },
    /// A message that is not a flight's was dropped.
    Garbage,
    /// Attempts of an action's calls: each one's outcome (`success`, `retryable` or `permanent`) and how long it took.
    Attempts(&'a str, &'a [(&'static str, Duration)]),
}
