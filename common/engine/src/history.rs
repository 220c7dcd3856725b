//! A case's history: the newest events in its head, the older ones in numbered rows.

use bytes::Bytes;
use casework_calendar::Instant;
use casework_model::Name;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::paged::Rows;
use crate::{Actor, CaseId, Id, Result, Version};

/// Past this size the head's events move to a row. A short life needs no row, and a long one rewrites little.
const HEAD_BYTES: usize = 384;
/// A row holds about this much at most, so that reading one page of a long history stays cheap.
const ROW_BYTES: usize = 16 * 1024;

/// Events are stored, so new variants go at the end.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    /// Not an event: who caused those that follow, and how many milliseconds after the case was created.
    Heading {
        offset: i64,
        actor: Actor,
    },
    Created {},
    StatusChanged {
        from: Name,
        to: Name,
    },
    StageEntered {
        stage: Name,
    },
    StageSkipped {
        stage: Name,
    },
    Resolved {
        status: Name,
    },
    Reopened {},
    AssignmentOpened {
        assignment: Name,
        name: Name,
        workbasket: Option<Name>,
        operator: Option<Name>,
    },
    ActionPerformed {
        assignment: Name,
        name: Name,
        action: Name,
    },
    WaitBegan {
        assignment: Name,
        name: Name,
    },
    WaitEnded {
        assignment: Name,
        name: Name,
        action: Name,
    },
    AssignmentCancelled {
        assignment: Name,
        name: Name,
    },
    Reassigned {
        assignment: Name,
        name: Name,
        workbasket: Option<Name>,
        operator: Option<Name>,
    },
    DataUpdated {
        fields: Vec<Name>,
    },
    SlaEscalated {
        sla: Name,
        milestone: Name,
        due_at: Instant,
        repeat: u32,
    },
    SlaPaused {
        sla: Name,
    },
    SlaResumed {
        sla: Name,
    },
    SlaRescheduled {
        sla: Name,
        goal_at: Option<Instant>,
        deadline_at: Option<Instant>,
    },
    TimerRescheduled {
        assignment: Name,
        name: Name,
        due_at: Instant,
    },
    ChildrenCreated {
        count: u64,
        first: CaseId,
    },
    ChildResolved {
        key: Name,
        status: Name,
    },
    DependencyAdded {
        case: CaseId,
    },
    DependencyRemoved {
        case: CaseId,
    },
    DependencySatisfied {
        case: CaseId,
        status: Name,
    },
    DependencyFailed {
        case: CaseId,
        status: Name,
    },
    TicketRaised {
        ticket: Name,
        caught: bool,
    },
    SignalReceived {
        signal: Name,
    },
    CallStarted {
        action: Name,
        step: Name,
    },
    CallSucceeded {
        action: Name,
        step: Name,
    },
    CallFailed {
        action: Name,
        step: Name,
        error: String,
        attempts: u32,
    },
    StepBroke {
        step: Name,
        error: String,
    },
    StepRetried {
        step: Name,
    },
    StepSkipped {
        step: Name,
    },
    Locked {
        expires_at: Instant,
    },
    Unlocked {
        holder: Name,
    },
    Attached {
        name: String,
    },
    Migrated {
        from: Version,
        to: Version,
    },
    UrgencyNotAdded {
        sla: Name,
        error: String,
    },
}

impl Id {
    /// An assignment's id as users see it.
    pub(crate) fn label(self) -> Name {
        Name::of(self)
    }
}

/// One event, as users see it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HistoryEntry {
    #[schema(value_type = String, format = DateTime)]
    pub at: Instant,
    pub event: String,
    pub actor: String,
    /// What else there is to say about this kind of event.
    #[serde(flatten)]
    #[schema(value_type = Object)]
    pub details: Map<String, Value>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct History {
    pub events: u64,
    pub rows: u32,
    #[serde(with = "crate::case::as_bytes")]
    pub newest: Vec<u8>,
    #[serde(skip)]
    heading: Option<(i64, Actor)>,
    #[serde(skip)]
    spilled: Rows,
}

impl History {
    pub fn record(&mut self, offset: i64, actor: &Actor, event: &Event) -> Result<()> {
        if self.newest.len() > ROW_BYTES {
            self.spill();
        }
        if self.heading.as_ref().is_none_or(|heading| (heading.0, &heading.1) != (offset, actor)) {
            self.heading = Some((offset, actor.clone()));
            postcard::to_io(&Event::Heading { offset, actor: actor.clone() }, &mut self.newest)?;
        }
        postcard::to_io(event, &mut self.newest)?;
        self.events += 1;
        Ok(())
    }

    /// The rows to add.
    pub fn close(&mut self) -> Rows {
        if self.newest.len() > HEAD_BYTES {
            self.spill();
        }
        std::mem::take(&mut self.spilled)
    }

    fn spill(&mut self) {
        self.spilled.push((Self::row(self.rows), Some(Bytes::from(std::mem::take(&mut self.newest)))));
        self.rows += 1;
        self.heading = None;
    }

    pub fn row(number: u32) -> Vec<u8> {
        number.to_be_bytes().to_vec()
    }

    pub fn read(mut bytes: &[u8], created_at: Instant) -> Result<Vec<HistoryEntry>> {
        let (mut at, mut by, mut entries) = (created_at, String::new(), Vec::new());
        while !bytes.is_empty() {
            let (event, rest) = postcard::take_from_bytes(bytes)?;
            bytes = rest;
            if let Event::Heading { offset, actor } = event {
                (at, by) = (created_at.plus_millis(offset), actor.to_string());
            } else if let Ok(Value::Object(tagged)) = serde_json::to_value(event)
                && let Some((event, Value::Object(details))) = tagged.into_iter().next()
            {
                entries.push(HistoryEntry { at, event, actor: by.clone(), details });
            }
        }
        Ok(entries)
    }
}
