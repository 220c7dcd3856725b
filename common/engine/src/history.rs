//! A case's history: the newest events in its head, the older ones in numbered rows.

use bytes::Bytes;
use casework_calendar::Instant;
use casework_model::Name;
use casework_views::{HistoryEntry, SlaRun};
use minicbor::{Decode, Encode};
use serde::Serialize;
use serde_json::Value;

use crate::changes::{self, Change};
use crate::paged::Rows;
use crate::stored::{self, Blob};
use crate::summary::EndedSla;
use crate::{Actor, CaseId, Halt, Id, Json, Result, Version};

/// Past this size the head's events move to a row. A short life needs no row, and a long one rewrites little.
const HEAD_BYTES: usize = 384;
/// A row holds about this much at most, so that reading one page of a long history stays cheap.
const ROW_BYTES: usize = 16 * 1024;
/// What one event keeps of its changes: at first, and once all the case's events have kept `CASE_CHANGE_BYTES`. The whole
/// history is in memory when its case is archived.
const EVENT_CHANGE_BYTES: [usize; 2] = [16 * 1024, 256];
const CASE_CHANGE_BYTES: usize = 8 << 20;

/// Users see each as its JSON.
#[derive(Debug, Serialize, Encode, Decode)]
#[serde(rename_all = "snake_case")]
#[cbor(flat)]
pub(crate) enum Event {
    /// Not an event: who caused those that follow, and how many milliseconds after the case was created.
    #[serde(skip)]
    #[n(0)]
    Heading {
        #[n(0)]
        offset: i64,
        #[n(1)]
        actor: Actor,
    },
    #[n(1)]
    Created {},
    #[n(2)]
    StatusChanged {
        #[n(0)]
        from: Name,
        #[n(1)]
        to: Name,
    },
    #[n(3)]
    StageEntered {
        #[n(0)]
        stage: Name,
    },
    #[n(4)]
    StageSkipped {
        #[n(0)]
        stage: Name,
    },
    #[n(5)]
    Resolved {
        #[n(0)]
        status: Name,
    },
    #[n(6)]
    Reopened {},
    #[n(7)]
    AssignmentOpened {
        #[n(0)]
        assignment: Name,
        #[n(1)]
        name: Name,
        #[n(2)]
        workbasket: Option<Name>,
        #[n(3)]
        operator: Option<Name>,
    },
    #[n(8)]
    ActionPerformed {
        #[n(0)]
        assignment: Name,
        #[n(1)]
        name: Name,
        #[n(2)]
        action: Name,
    },
    #[n(9)]
    WaitBegan {
        #[n(0)]
        assignment: Name,
        #[n(1)]
        name: Name,
    },
    #[n(10)]
    WaitEnded {
        #[n(0)]
        assignment: Name,
        #[n(1)]
        name: Name,
        #[n(2)]
        action: Name,
    },
    #[n(11)]
    AssignmentCancelled {
        #[n(0)]
        assignment: Name,
        #[n(1)]
        name: Name,
    },
    #[n(12)]
    Reassigned {
        #[n(0)]
        assignment: Name,
        #[n(1)]
        name: Name,
        #[n(2)]
        workbasket: Option<Name>,
        #[n(3)]
        operator: Option<Name>,
    },
    /// A claimed task went back to its workbasket.
    #[n(60)]
    Released {
        #[n(0)]
        assignment: Name,
        #[n(1)]
        name: Name,
        #[n(2)]
        workbasket: Name,
        #[n(3)]
        holder: Name,
    },
    /// A flow has joined the queue for the key of a block.
    #[n(70)]
    ExclusiveRequested {
        #[n(0)]
        step: Name,
        #[n(1)]
        key: Name,
    },
    /// It has got the key.
    #[n(71)]
    ExclusiveEntered {
        #[n(0)]
        step: Name,
        #[n(1)]
        key: Name,
    },
    /// It has freed the key.
    #[n(72)]
    ExclusiveLeft {
        #[n(0)]
        step: Name,
        #[n(1)]
        key: Name,
    },
    /// It has left the queue without the key.
    #[n(73)]
    ExclusiveCancelled {
        #[n(0)]
        step: Name,
        #[n(1)]
        key: Name,
    },
    #[n(13)]
    DataUpdated {
        #[n(0)]
        fields: Vec<Name>,
    },
    #[n(14)]
    SlaEscalated {
        #[n(0)]
        sla: Name,
        #[n(1)]
        milestone: Name,
        #[n(2)]
        due_at: Instant,
        #[n(3)]
        repeat: u32,
    },
    #[n(15)]
    SlaPaused {
        #[n(0)]
        sla: Name,
        /// Its `pause_when`, if that is what stopped it.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[n(1)]
        paused_while: Option<String>,
    },
    #[n(16)]
    SlaResumed {
        #[n(0)]
        sla: Name,
    },
    #[n(17)]
    SlaRescheduled {
        #[n(0)]
        sla: Name,
        #[n(1)]
        goal_at: Option<Instant>,
        #[n(2)]
        deadline_at: Option<Instant>,
    },
    #[n(18)]
    TimerRescheduled {
        #[n(0)]
        assignment: Name,
        #[n(1)]
        name: Name,
        #[n(2)]
        due_at: Instant,
    },
    #[n(19)]
    ChildrenCreated {
        #[n(0)]
        count: u64,
        #[n(1)]
        first: CaseId,
    },
    #[n(20)]
    ChildResolved {
        #[n(0)]
        key: Name,
        #[n(1)]
        status: Name,
    },
    #[n(21)]
    DependencyAdded {
        #[n(0)]
        case: CaseId,
    },
    #[n(22)]
    DependencyRemoved {
        #[n(0)]
        case: CaseId,
    },
    #[n(23)]
    DependencySatisfied {
        #[n(0)]
        case: CaseId,
        #[n(1)]
        status: Name,
    },
    #[n(24)]
    DependencyFailed {
        #[n(0)]
        case: CaseId,
        #[n(1)]
        status: Name,
    },
    #[n(25)]
    TicketRaised {
        #[n(0)]
        ticket: Name,
        #[n(1)]
        caught: bool,
    },
    #[n(26)]
    SignalReceived {
        #[n(0)]
        signal: Name,
        #[serde(skip_serializing_if = "Option::is_none")]
        #[n(1)]
        key: Option<Name>,
    },
    #[n(27)]
    CallStarted {
        #[n(0)]
        action: Name,
        #[n(1)]
        step: Name,
    },
    #[n(28)]
    CallSucceeded {
        #[n(0)]
        action: Name,
        #[n(1)]
        step: Name,
    },
    #[n(29)]
    CallFailed {
        #[n(0)]
        action: Name,
        #[n(1)]
        step: Name,
        #[n(2)]
        error: String,
        #[n(3)]
        attempts: u32,
    },
    #[n(30)]
    StepBroke {
        #[n(0)]
        step: Name,
        #[n(1)]
        error: String,
    },
    #[n(31)]
    StepRetried {
        #[n(0)]
        step: Name,
    },
    #[n(32)]
    StepSkipped {
        #[n(0)]
        step: Name,
    },
    #[n(33)]
    Locked {
        #[n(0)]
        expires_at: Instant,
    },
    #[n(34)]
    Unlocked {
        #[n(0)]
        holder: Name,
    },
    #[n(35)]
    Attached {
        #[n(0)]
        name: String,
    },
    #[n(36)]
    Migrated {
        #[n(0)]
        from: Version,
        #[n(1)]
        to: Version,
    },
    #[n(37)]
    UrgencyNotAdded {
        #[n(0)]
        sla: Name,
        #[n(1)]
        error: String,
    },
    /// A cascade or a `compensate` stopped a call that no flow waited for.
    #[n(38)]
    CallCancelled {
        #[n(0)]
        action: Name,
        #[n(1)]
        step: Name,
    },
    /// A wait did not take a signal that its key offered it.
    #[n(39)]
    SignalRefused {
        #[n(0)]
        signal: Name,
        #[n(1)]
        key: Name,
        #[n(2)]
        error: String,
    },
    /// Not an event: what the one before it changed in the data.
    #[serde(skip)]
    #[n(40)]
    Changes(#[n(0)] Vec<Change>),
    /// A step wrote to the data, and no other event tells of it.
    #[n(41)]
    DataSet {
        #[n(0)]
        step: Name,
    },
    #[n(42)]
    Redacted {
        #[n(0)]
        paths: Vec<String>,
    },
    /// Not an event: how an SLA ended, which the database needs and no event tells.
    #[serde(skip)]
    #[n(43)]
    SlaEnded(#[n(0)] EndedSla),
    #[n(44)]
    ActionTaken {
        #[n(0)]
        action: Name,
        /// `null` if they were too long to keep.
        #[n(1)]
        params: Json,
    },
    #[n(45)]
    NoteAdded {
        #[n(0)]
        text: String,
    },
    #[n(46)]
    FileDeleted {
        #[n(0)]
        name: String,
    },
    /// A cancelled call that has an `undo` has no attempt running any more.
    #[n(47)]
    CancelledCallEnded {
        #[n(0)]
        action: Name,
        #[n(1)]
        step: Name,
        #[n(2)]
        needs_undo: bool,
    },
}

impl Id {
    /// An assignment's id as users see it.
    pub(crate) fn label(self) -> Name {
        Name::of(self.0)
    }
}

#[derive(Debug, Default, Encode, Decode)]
pub(crate) struct History {
    #[n(0)]
    pub events: u64,
    #[n(1)]
    pub rows: u32,
    #[cbor(n(2), with = "minicbor::bytes")]
    pub newest: Vec<u8>,
    /// What its events' changes take.
    #[n(3)]
    change_bytes: Option<usize>,
    #[cbor(skip)]
    heading: Option<(i64, Actor)>,
    #[cbor(skip)]
    spilled: Rows,
}

impl History {
    pub fn record(&mut self, offset: i64, actor: &Actor, event: &Event) {
        self.note(offset, actor, event);
        self.events += 1;
    }

    /// Keeps something that does not count as an event.
    pub fn note(&mut self, offset: i64, actor: &Actor, event: &Event) {
        if self.newest.len() > ROW_BYTES {
            self.spill();
        }
        if self.heading.as_ref().is_none_or(|heading| (heading.0, &heading.1) != (offset, actor)) {
            self.heading = Some((offset, actor.clone()));
            self.newest.reserve(HEAD_BYTES / 2);
            stored::append(&Event::Heading { offset, actor: actor.clone() }, &mut self.newest);
        }
        stored::append(event, &mut self.newest);
    }

    /// How many bytes of changes the next event may keep.
    pub fn room_for_changes(&self) -> usize {
        EVENT_CHANGE_BYTES[usize::from(self.change_bytes >= Some(CASE_CHANGE_BYTES))]
    }

    /// A value for the next event to keep, counted as changes are. It is `null` if there is no room for it.
    pub fn admit(&mut self, value: &Json) -> Json {
        if value.bytes() > self.room_for_changes() {
            return Json::default();
        }
        *self.change_bytes.get_or_insert_default() += value.bytes();
        value.clone()
    }

    /// Adds changes to the event that has just been recorded, and returns what they take.
    pub fn attach(&mut self, changes: Vec<Change>) -> usize {
        if changes.is_empty() {
            return 0;
        }
        let before = self.newest.len();
        stored::append(&Event::Changes(changes), &mut self.newest);
        *self.change_bytes.get_or_insert_default() += self.newest.len() - before;
        self.newest.len() - before
    }

    /// All its rows: those that are stored, and those that this turn has added. [`Self::replace_rows`] must follow.
    pub fn rows_after(&mut self, stored: &[Bytes]) -> Vec<Bytes> {
        stored.iter().cloned().chain(self.spilled.drain(..).filter_map(|(_, row)| row)).collect()
    }

    /// Gives each event in the rows and in the head to `change`, which returns whether it has changed it.
    pub fn rewrite(&mut self, rows: &mut [Bytes], mut change: impl FnMut(&mut Event) -> bool) -> Result<()> {
        let mut rewrite = |old: &[u8]| {
            let (mut events, mut new) = (minicbor::Decoder::new(old), Vec::with_capacity(old.len()));
            while events.position() < old.len() {
                let (start, mut event) = (events.position(), events.decode().map_err(|_| Halt::Newer)?);
                match change(&mut event) {
                    true => stored::append(&event, &mut new),
                    false => new.extend(&old[start..events.position()]),
                }
            }
            Ok::<_, Halt>((new != old).then_some(new))
        };
        for row in rows {
            if let Some(new) = rewrite(&stored::decode::<Blob>(row)?)? {
                *row = stored::compress(stored::encode(&Blob(new.into())));
            }
        }
        if let Some(new) = rewrite(&self.newest)? {
            self.newest = new;
        }
        Ok(())
    }

    pub fn replace_rows(&mut self, stored: &[Bytes], rows: Vec<Bytes>) {
        let changed = rows.into_iter().zip(0..).filter(|(row, number)| stored.get(*number as usize) != Some(row));
        self.spilled.extend(changed.map(|(row, number)| (Self::row(number), Some(row))));
    }

    /// The rows to add or replace.
    pub fn close(&mut self) -> Rows {
        if self.newest.len() > HEAD_BYTES {
            self.spill();
        }
        std::mem::take(&mut self.spilled)
    }

    fn spill(&mut self) {
        let events = Blob(std::mem::take(&mut self.newest).into());
        self.spilled.push((Self::row(self.rows), Some(stored::compress(stored::encode(&events)))));
        self.rows += 1;
        self.heading = None;
    }

    pub fn row(number: u32) -> Vec<u8> {
        number.to_be_bytes().to_vec()
    }

    /// Gives `visit` all that is in a row, or with `None` the newest, each with its milliseconds from the case's creation.
    pub fn visit(&self, row: Option<&[u8]>, mut visit: impl FnMut(i64, Event)) -> Result<()> {
        let row = row.map(stored::decode::<Blob>).transpose()?;
        let (mut events, mut at) = (minicbor::Decoder::new(row.as_deref().unwrap_or(&self.newest)), 0);
        while events.position() < events.input().len() {
            match events.decode().map_err(|_| Halt::Newer)? {
                Event::Heading { offset, .. } => at = offset,
                event => visit(at, event),
            }
        }
        Ok(())
    }

    /// The events in a row, or with `None` the newest. Each SLA that ended comes with the number of them before its end.
    pub fn read(
        &self,
        row: Option<&[u8]>,
        created_at: Instant,
        mut on_sla: impl FnMut(usize, SlaRun),
    ) -> Result<Vec<HistoryEntry>> {
        let row = row.map(stored::decode::<Blob>).transpose()?;
        let mut events = minicbor::Decoder::new(row.as_deref().unwrap_or(&self.newest));
        let (mut at, mut by, mut entries) = (created_at, String::new(), Vec::<HistoryEntry>::new());
        while events.position() < events.input().len() {
            // The checksum has passed, so an event that cannot be read is of a kind that came after this release.
            let mut event = events.decode().map_err(|_| Halt::Newer)?;
            if let Event::Heading { offset, actor } = event {
                (at, by) = (created_at.plus_millis(offset), actor.to_string());
            } else if let (Event::Changes(list), Some(entry)) = (&mut event, entries.last_mut()) {
                entry.changes = changes::show(std::mem::take(list));
            } else if let Event::SlaEnded(sla) = event {
                on_sla(entries.len(), sla.run(at));
            } else if let Ok(Value::Object(tagged)) = serde_json::to_value(event)
                && let Some((event, Value::Object(details))) = tagged.into_iter().next()
            {
                entries.push(HistoryEntry { at, event, actor: by.clone(), details, changes: Json::default() });
            }
        }
        Ok(entries)
    }
}
