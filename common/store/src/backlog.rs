//! The part of the port that is about backlogs.
//!
//! A *backlog* is a lane whose jobs are not records, but attempts of calls that workers take straight from the store. An
//! attempt is *delayed*, then *waiting* in its group, then *taken* under a lease, until it is ended. A lease that runs
//! out changes nothing by itself. A lane has either jobs or a backlog, and a dump leaves backlogs out.

use std::time::Duration;

use bytes::Bytes;
use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::{DueTime, Epoch, Lane, Partition, RealTime, Token};

/// A group's name, a NUL, and a text by whose bytes the group's attempts are ordered.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AttemptId(pub(crate) String);

impl AttemptId {
    /// `None` without a NUL.
    pub fn parse(text: String) -> Option<Self> {
        text.contains('\0').then_some(Self(text))
    }

    /// The group's name must have no NUL.
    pub fn new(group: &str, order: impl std::fmt::Display) -> Self {
        Self(format!("{group}\0{order}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn group(&self) -> &str {
        self.parts().0
    }

    pub fn order(&self) -> &str {
        self.parts().1
    }

    fn parts(&self) -> (&str, &str) {
        self.0.split_once('\0').unwrap_or_default()
    }
}

impl From<AttemptId> for String {
    fn from(attempt: AttemptId) -> Self {
        attempt.0
    }
}

/// Changes to one backlog, applied in the order of the fields. No list names an attempt twice. It passes even when the
/// store is full, as it only points at records that are there.
#[derive(Clone, Debug, Default)]
pub struct BacklogEdit {
    /// Attempts that are removed, whatever their state.
    pub end: Vec<AttemptId>,
    /// Attempts that wait from now on, each with the time when it fell due. One that the backlog has is left as it is.
    pub add: Vec<(DueTime, AttemptId)>,
    /// The same for attempts that wait only from their time on.
    pub delay: Vec<(DueTime, AttemptId)>,
    /// Attempts that are removed unless they are taken.
    pub cancel: Vec<AttemptId>,
    pub extend: Option<Extension>,
    /// Nothing changes if an edit of the last minute had the same.
    pub receipt: Option<Token>,
    /// Nothing changes if the partition's epoch is higher than this.
    pub epoch: Option<Epoch>,
}

/// New leases for those of some attempts that are taken.
#[derive(Clone, Debug)]
pub struct Extension {
    pub attempts: Vec<AttemptId>,
    pub lease: Duration,
    /// Replaces what they had, if it is given. It is never empty.
    pub progress: Option<Bytes>,
}

#[derive(Clone, Debug)]
pub struct TakeRequest {
    pub partition: Partition,
    pub lane: Lane,
    /// Names the take's receipt, which lasts a minute: a repeat gets the same attempts.
    pub receipt: Token,
    /// The time on the caller's clock; by default the real time.
    pub now: Option<DueTime>,
    /// Nothing is taken if the partition's epoch is higher than this.
    pub epoch: Epoch,
    pub most: u32,
    pub lease: Duration,
    /// Says who takes them. It is never empty.
    pub taker: Bytes,
    pub limits: GroupLimits,
}

/// What each group may do, on all the backlogs of one queue together. These must share a partition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GroupLimits {
    pub queue: CompactString,
    pub other_lanes: Vec<Lane>,
    /// How many attempts it may have taken at once.
    pub concurrency: Option<u32>,
    /// The microseconds between its attempts on the caller's clock, and how many may go at once after a quiet time.
    pub pace: Option<(i64, u32)>,
}

#[derive(Clone, Debug, Default)]
pub struct Taken {
    pub now: RealTime,
    pub epoch: Epoch,
    /// Groups have had their turns in this order, each for its first attempts. There may be fewer than were asked for
    /// although more are ready, as one step does a bounded amount.
    pub attempts: Vec<AttemptId>,
    pub outlook: Outlook,
}

/// When a take is next worth trying.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outlook {
    /// Some group has a turn to come.
    pub is_ready: bool,
    /// When the first delay ends, of an attempt or of a group that is at its limit.
    pub next: Option<DueTime>,
    /// When the first lease runs out.
    pub expires: Option<RealTime>,
}

#[derive(Clone, Debug, Default)]
pub struct BacklogQuery {
    /// How many of the largest groups to list.
    pub groups: u32,
    /// One more group to list after those, whatever its size.
    pub group: Option<String>,
    /// How many taken attempts to list, of those whose leases run out first.
    pub leases: u32,
    /// More attempts to list, if they are taken.
    pub attempts: Vec<AttemptId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Backlog {
    pub now: RealTime,
    pub outlook: Outlook,
    /// When the last take was, to within [`ASKED_WITHIN`], and its taker.
    pub asked: Option<(RealTime, Bytes)>,
    /// Those with the most attempts waiting first, and among equals the last name first.
    pub groups: Vec<GroupSize>,
    pub leases: Vec<AttemptLease>,
}

/// A take is noted only this often, so that asking in vain seldom writes.
pub const ASKED_WITHIN: Duration = Duration::from_secs(5);
/// The most delayed attempts that one take makes wait, and about the most groups that it finds at their limits.
pub(crate) const TAKE_STEPS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupSize {
    pub name: String,
    pub waiting: u64,
    pub taken: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttemptLease {
    pub attempt: AttemptId,
    pub expires: RealTime,
    pub taker: Bytes,
    pub progress: Option<Bytes>,
}
