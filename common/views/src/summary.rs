//! What the database keeps of a case, besides its events.

use casework_calendar::{Instant, Zone};
use casework_model::{Json, Name};

use crate::{Readers, SlaLevel};

#[derive(Clone, Debug)]
pub struct CaseSummary {
    pub id: Name,
    pub case_type: Name,
    pub version: u32,
    pub status: Name,
    pub stage: Option<Name>,
    pub urgency: i32,
    pub created_at: Instant,
    /// Orders the cases of one millisecond, and tells this case from a purged one of the same id.
    pub tie: i64,
    pub created_by: Name,
    pub updated_at: Instant,
    pub updated_by: Name,
    pub resolved_at: Option<Instant>,
    pub data: Json,
    /// The values of its type's `index`, in the form in which they are looked up.
    pub indexed: Vec<(Name, String)>,
    /// The zone of the times in its data that have no offset.
    pub zone: Zone,
    /// Those that have started and not ended.
    pub slas: Vec<SlaRun>,
    /// The ids of its open tasks, in order.
    pub tasks: Vec<u64>,
    /// Absent if everyone sees it.
    pub readers: Option<Readers>,
}

/// One SLA of a case, from its start to its end.
#[derive(Clone, Debug, Hash)]
pub struct SlaRun {
    pub id: u64,
    pub name: Name,
    pub level: SlaLevel,
    pub started_at: Instant,
    pub goal_at: Option<Instant>,
    pub deadline_at: Option<Instant>,
    pub ended_at: Option<Instant>,
    pub missed_goal: bool,
    pub missed_deadline: bool,
}
