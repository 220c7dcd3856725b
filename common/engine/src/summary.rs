//! A case as a search sees it.

use casework_calendar::Instant;
use casework_model::Name;
use casework_model::search::Condition;
use casework_views::{CaseSummary, HistoryEntry, SlaLevel, SlaRun};
use minicbor::{Decode, Encode};
use serde_json::json;

use crate::case::parts::{Milestone, Sla, SlaOwner};
use crate::{Case, Context, Id, Result};

type EndedSlas = Vec<(usize, SlaRun)>;

/// What a case's history keeps of an SLA that has ended. Its times are in milliseconds from that end, which are short.
#[derive(Debug, Encode, Decode)]
pub(crate) struct EndedSla {
    #[n(0)]
    id: Id,
    #[n(1)]
    name: Name,
    #[n(2)]
    owner: SlaOwner,
    #[n(3)]
    start: i64,
    /// Each with whether it was missed.
    #[n(4)]
    goal: Option<(i64, bool)>,
    #[n(5)]
    deadline: Option<(i64, bool)>,
}

impl EndedSla {
    pub fn of(id: Id, sla: &Sla, now: Instant) -> Self {
        // A milestone that a lock or a paused queue kept from firing was missed all the same.
        let stopped = sla.paused_at.unwrap_or(now);
        let mark = |mark: &Milestone| (mark.at.millis() - now.millis(), mark.has_passed() || mark.at < stopped);
        let (goal, deadline) = (sla.goal.as_ref().map(mark), sla.deadline.as_ref().map(mark));
        let start = sla.start.at.millis() - now.millis();
        Self { id, name: sla.name.clone(), owner: sla.owner, start, goal, deadline }
    }

    pub fn run(self, ended_at: Instant) -> SlaRun {
        let time = |(after, _)| ended_at.plus_millis(after);
        let is_missed = |(_, missed)| missed;
        SlaRun {
            id: self.id.0,
            name: self.name,
            level: self.owner.level(),
            started_at: ended_at.plus_millis(self.start),
            goal_at: self.goal.map(time),
            deadline_at: self.deadline.map(time),
            ended_at: Some(ended_at),
            missed_goal: self.goal.is_some_and(is_missed),
            missed_deadline: self.deadline.is_some_and(is_missed),
        }
    }
}

impl Sla {
    /// A lock may keep its start from firing, and a pause moves that.
    pub(crate) fn has_started(&self, now: Instant) -> bool {
        self.start.fired || self.start.at <= self.paused_at.unwrap_or(now)
    }
}

impl SlaOwner {
    pub(crate) fn level(self) -> SlaLevel {
        match self {
            Self::Case => SlaLevel::Case,
            Self::Stage => SlaLevel::Stage,
            Self::Flow(_) => SlaLevel::Flow,
            Self::Assignment(_) => SlaLevel::Assignment,
        }
    }
}

impl Case {
    pub fn summary(&self, cx: &Context) -> Result<CaseSummary> {
        let running = |(id, sla): (&Id, &Sla)| SlaRun {
            id: id.0,
            name: sla.name.clone(),
            level: sla.owner.level(),
            started_at: sla.start.at,
            goal_at: sla.times().0,
            deadline_at: sla.times().1,
            ended_at: None,
            missed_goal: sla.goal.as_ref().is_some_and(Milestone::has_passed),
            missed_deadline: sla.deadline.as_ref().is_some_and(Milestone::has_passed),
        };
        let origin = &self.origin;
        Ok(CaseSummary {
            id: self.id.as_str().into(),
            case_type: origin.case_type.clone(),
            version: self.version.0,
            status: self.status.clone(),
            stage: self.stage.clone(),
            urgency: self.urgency(),
            created_at: origin.created_at,
            tie: origin.tie.iter().fold(0, |sum, &byte| sum << 8 | i64::from(byte)),
            created_by: Name::of(&origin.created_by),
            updated_at: origin.created_at.plus_millis(self.updated_after),
            updated_by: Name::of(self.updated_by.as_ref().unwrap_or(&origin.created_by)),
            resolved_at: self.resolved_at,
            data: self.data.json()?,
            indexed: self.indexed.clone(),
            zone: cx.catalog.app(self.version)?.time_zone.clone(),
            slas: self.slas.all()?.filter(|(_, sla)| sla.has_started(self.last_turn_at())).map(running).collect(),
            tasks: self.assignments.all()?.filter(|(_, assignment)| assignment.is_task()).map(|(id, _)| id.0).collect(),
            readers: self.readers(),
        })
    }

    /// Whether a search would find the case as it is now.
    pub fn satisfies(&self, condition: &Condition, cx: &Context) -> Result<bool> {
        let origin = &self.origin;
        let case = json!({
            "id": self.id,
            "type": origin.case_type,
            "version": self.version,
            "status": self.status,
            "stage": self.stage,
            "urgency": self.urgency(),
            "parent": self.id.parent(),
            "created_at": origin.created_at,
            "created_by": origin.created_by.to_string(),
            "updated_at": origin.created_at.plus_millis(self.updated_after),
            "updated_by": self.updated_by.as_ref().unwrap_or(&origin.created_by).to_string(),
            "resolved_at": self.resolved_at,
        });
        Ok(condition.holds(&case, self.data.get()?, &cx.catalog.app(self.version)?.time_zone))
    }

    /// As [`history`](Self::history), with each SLA that ended there and the number of those events before its end.
    pub fn history_with_slas(&self, row: Option<&[u8]>) -> Result<(Vec<HistoryEntry>, EndedSlas)> {
        let mut slas = Vec::new();
        let events = self.history.read(row, self.origin.created_at, |before, sla| slas.push((before, sla)))?;
        Ok((events, slas))
    }

    pub fn last_turn_at(&self) -> Instant {
        self.origin.created_at.plus_millis(self.age)
    }
}
