//! The fleet's processes, as their heartbeats show them.
//!
//! Nothing here is ever due, so a heartbeat cannot delay a manual clock, and nothing else depends on it. Its times
//! are real ones.

mod beats;
mod lateness;
mod samples;

pub use beats::{HEARTBEAT, Member, Role, leave, members, new_member};
pub(crate) use beats::{addresses, is_alive};
pub use lateness::{Lateness, Percentiles};
pub use samples::{QueueSample, Sample, samples};

use casework_engine::Address;

use crate::cases::CaseReader;
use crate::error::Result;

/// Records that a member is alive, and takes the fleet's sample if it is time and nobody else has.
pub async fn beat(reader: &CaseReader, member: &Member, lateness: Lateness) -> Result<()> {
    beats::write(&reader.storage, member, lateness).await?;
    samples::take(reader).await
}

/// Whether a record is what running processes say about themselves, and so no part of a namespace's contents.
pub(crate) fn is_about_members(address: &Address) -> bool {
    [beats::MEMBER, samples::SAMPLES].contains(&address.kind())
}
