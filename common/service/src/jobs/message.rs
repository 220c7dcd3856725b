//! What a scheduler sends to the workers.

use casework_calendar::Instant;
use casework_store::{Lane, Partition, Token};
use serde::{Deserialize, Serialize};

/// Says that the jobs of a flight are due. The store knows which they are, so a repeat finds nothing to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FlightMessage {
    pub partition: Partition,
    pub lane: Lane,
    pub flight: Token,
    /// When the last of its jobs is due, which may be a few milliseconds ahead.
    pub due: Instant,
    /// How often they have been put off because another lease had them.
    pub deferrals: u32,
    /// How many jobs the flight has.
    #[serde(default)]
    pub jobs: u32,
}
