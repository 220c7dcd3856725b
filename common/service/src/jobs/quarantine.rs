//! Setting aside a record that cannot be run at all, so that it holds up nothing else.
//!
//! The record and its mail stay as they are. Its strikes mark it, and a row beside it says why.

use std::time::Duration;

use casework_calendar::Instant;
use casework_engine::entries::Listing;
use casework_engine::paged::{decode_head, encode_head};
use casework_engine::view::BrokenView;
use casework_engine::{Id, Lane, shorten};
use casework_model::DEPENDENCY_QUEUE;
use casework_store::{Read, RecordId};
use serde::{Deserialize, Serialize};

use crate::write::Batch;
use crate::{Error, Measure, Result, Service, address};

/// A record whose lease has expired this often is taken to be what kills its workers.
const STRIKES: u32 = 3;
/// The least time between two records' last tries in one process.
const TRIAL: Duration = Duration::from_millis(500);
const QUARANTINED: u32 = 1000;
const ROW: &[u8] = b"quarantine";
/// The step of a broken item that is a whole record.
const QUARANTINE_STEP: &str = "(record)";

pub(crate) fn is_quarantined(strikes: u32) -> bool {
    strikes >= QUARANTINED
}

/// When this process last gave a record its last try.
#[derive(Default)]
pub(crate) struct Trials(parking_lot::Mutex<Option<tokio::time::Instant>>);

#[derive(Serialize, Deserialize)]
struct Note {
    lane: Lane,
    queue: String,
    error: String,
    at: Instant,
}

impl Note {
    fn entry(&self, id: &str) -> Vec<u8> {
        Listing::Broken.entry(&["", &self.queue, "", QUARANTINE_STEP, &self.error], 0, self.at, [0; 5], id, Some(Id(0)))
    }
}

impl Batch {
    /// Records that struck together come back together, and the one that kills its worker would take the others with it
    /// every time. So a last try waits until the others have been put back. Returns when to come again, if this is one
    /// of those.
    pub(super) async fn stand_trial(&mut self, due: Instant) -> Option<Instant> {
        self.only_record().filter(|held| held.strikes == STRIKES - 1)?;
        let is_free = {
            let mut last = self.service.trials.0.lock();
            last.take_if(|last| last.elapsed() >= TRIAL);
            last.is_none().then(|| *last = Some(tokio::time::Instant::now())).is_some()
        };
        if !is_free {
            return Some(self.later(due, 2.0 * TRIAL.as_millis() as f64));
        }
        tokio::time::sleep(TRIAL / 5).await;
        None
    }

    /// Whether a leased job is to be run.
    pub(super) fn admit(&mut self, id: &RecordId, lane: &Lane) -> Result<bool> {
        match self.record(id).strikes {
            ..STRIKES => return Ok(true),
            strikes if is_quarantined(strikes) => {}
            _ => self.quarantine(id, lane, &format!("{STRIKES} workers in a row died or stalled while running it"))?,
        }
        Ok(false)
    }

    pub(super) fn quarantine(&mut self, id: &RecordId, lane: &Lane, error: &str) -> Result<()> {
        tracing::error!(record = %id, error, "a record is set aside as a broken item");
        self.service.observe(Measure::Quarantined);
        let queue = self.snapshot.catalog.queue_of(lane).unwrap_or(DEPENDENCY_QUEUE).into();
        let note = Note { lane: lane.clone(), queue, error: shorten(error.into(), 300), at: self.now };
        let held = self.record(id);
        held.write.strikes = Some(QUARANTINED);
        held.write.rows.push((ROW.to_vec(), Some(encode_head(&note)?)));
        held.reindex(Vec::new(), vec![note.entry(id)]);
        Ok(())
    }

    /// Removes the note and the broken item of a record that is being erased.
    pub(crate) async fn forget_quarantine(&mut self, id: &RecordId) -> Result<()> {
        let entries = self.service.note(id).await?.iter().map(|note| note.entry(id)).collect();
        self.record(id).reindex(entries, Vec::new()).write.rows.push((ROW.to_vec(), None));
        Ok(())
    }
}

impl Service {
    async fn note(&self, id: &RecordId) -> Result<Option<Note>> {
        let row = self.store.read(self.partition_of(id), &[Read::Row(id.clone(), ROW.to_vec())]).await?.pop().flatten();
        Ok(row.map(|row| decode_head(&row)).transpose()?)
    }

    /// The broken item of a record that has been set aside.
    pub(crate) async fn quarantine_view(&self, id: &RecordId) -> Result<Option<BrokenView>> {
        Ok(self.note(id).await?.map(|note| BrokenView {
            id: format!("{id}:0"),
            case: id.split('!').next().unwrap_or_default().into(),
            case_type: String::new(),
            queue: note.queue,
            action: None,
            step: QUARANTINE_STEP.into(),
            error: note.error,
            attempts: 1,
            at: note.at,
        }))
    }

    /// Lets a record run again. A case gets a turn at once, and if that fails it stays aside and the error is returned.
    pub(crate) async fn end_quarantine(&self, id: &RecordId) -> Result<Option<String>> {
        let mut batch = self.try_lease(self.partition_of(id), vec![id.clone()]).await?;
        let Some(note) = self.note(id).await? else { return Ok(None) };
        let now = batch.now;
        batch.record(id).acquit();
        match address::Kind::of(id) {
            address::Kind::Case(case) if batch.head(id).is_some() => match batch.turn(&case, None).await {
                Err(error @ (Error::Corrupt(_) | Error::Rejected(_))) => return Ok(Some(error.to_string())),
                turned => drop(turned?),
            },
            address::Kind::Operation => _ = batch.record(id).due(&Lane::Inbox, Some(now)),
            _ => _ = batch.record(id).due(&note.lane, Some(now)),
        }
        let held = batch.record(id);
        held.write.rows.push((ROW.to_vec(), None));
        held.reindex(vec![note.entry(id)], Vec::new());
        batch.commit().await.map(|()| None)
    }
}
