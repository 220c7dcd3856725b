//! What a scheduler remembers from one pass to the next.

use std::collections::BTreeMap;

use casework_runtime::Node;
use casework_store::{Hint, Lane};
use futures::stream::BoxStream;
use tokio::time::Instant;

use crate::alarms::Alarms;
use crate::evidence::Evidence;

/// The scheduler's name in the process's readiness.
pub(crate) const PART: &str = "scheduler";

pub(crate) struct Scheduler {
    pub node: Node,
    pub hints: BoxStream<'static, Hint>,
    pub alarms: Alarms,
    pub evidence: Evidence,
    /// The lanes whose queue has refused messages, and until when nothing is dispatched for them.
    pub muted: BTreeMap<Lane, Instant>,
    pub next_sweep: Instant,
}
