//! The last hour of the queues: one record whose rows are a ring, so that a sample writes one row.

use std::collections::BTreeMap;

use casework_calendar::Instant;
use casework_engine::{Address, Kind, stored};
use casework_store::RowKey;
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::beats::{self, BEAT_MS, real_instant};
use super::lateness::{Lateness, Percentiles};
use crate::cases::CaseReader;
use crate::error::{Error, Result, unless_damaged};
use crate::queries::{QueueView, queues};
use crate::storage::{Batch, Changes, Due, Storage};

pub(super) const SAMPLES: Kind = Kind("samples");
const SPAN_MS: i64 = 60 * 60 * 1000;
const SLOTS: i64 = SPAN_MS / BEAT_MS;

#[derive(Clone, Debug, Serialize, Deserialize, Encode, Decode, ToSchema)]
pub struct Sample {
    #[schema(value_type = String, format = DateTime)]
    #[n(0)]
    pub at: Instant,
    #[n(1)]
    pub queues: BTreeMap<String, QueueSample>,
    /// Of the timers and milestones that fired since the sample before; `null` if none did.
    #[n(2)]
    pub lateness_ms: Option<Percentiles>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Encode, Decode, ToSchema)]
pub struct QueueSample {
    #[n(0)]
    pub due: u64,
    #[n(1)]
    pub in_flight: u64,
    #[n(2)]
    pub broken: u64,
    #[n(3)]
    pub oldest_due_ms: Option<i64>,
    #[n(4)]
    pub done_per_s: f64,
}

/// The record's head: what the next sample is measured from.
#[derive(PartialEq, Encode, Decode)]
struct Latest {
    #[n(0)]
    at: Instant,
    #[n(1)]
    done: BTreeMap<String, u64>,
}

fn slot(at: Instant) -> i64 {
    at.millis().div_euclid(BEAT_MS)
}

fn row(slot: i64) -> RowKey {
    (slot.rem_euclid(SLOTS) as u16).to_be_bytes().to_vec()
}

/// The last hour, oldest first. There are none for times when no process ran, or whose row cannot be read.
pub async fn samples(storage: &Storage) -> Result<Vec<Sample>> {
    let rows = storage.rows(&Address::only(SAMPLES), &Vec::from_iter((0..SLOTS).map(row))).await?;
    let mut samples: Vec<Sample> = rows.iter().flatten().filter_map(|row| stored::decode(row).ok()).collect();
    let since = real_instant(storage).await?.plus_millis(-SPAN_MS);
    samples.retain(|sample| sample.at > since);
    samples.sort_by_key(|sample| sample.at);
    Ok(samples)
}

/// Takes a sample, unless there is one for this time already or another process is taking it.
pub(super) async fn take(reader: &CaseReader) -> Result<()> {
    let (storage, address) = (&reader.storage, Address::only(SAMPLES));
    let (latest, now) = (unless_damaged(storage.peek::<Latest>(&address).await)?, real_instant(storage).await?);
    if latest.as_ref().is_some_and(|latest| slot(latest.at) == slot(now)) {
        return Ok(());
    }
    let batch = match Batch::try_lease(storage, std::slice::from_ref(&address)).await {
        Err(Error::Contended) => return Ok(()),
        batch => batch?,
    };
    let (record, at) = (batch.record(&address), batch.now());
    if unless_damaged(record.value())? != latest {
        return Ok(());
    }
    let (queues, beats) = futures::try_join!(queues(reader), beats::all(storage))?;

    let is_new = |seen: Instant| seen <= at && latest.as_ref().is_none_or(|latest| seen > latest.at);
    let fresh = beats.iter().filter_map(|(_, beat)| beat.as_ref().ok()).filter(|beat| is_new(beat.member.seen_at));
    let sample = Sample {
        at,
        queues: queues.iter().map(|queue| (queue.name.clone(), measure(queue, latest.as_ref(), at))).collect(),
        lateness_ms: Lateness::percentiles(fresh.map(|beat| &beat.lateness)),
    };
    let done = queues.into_iter().map(|queue| (queue.name, queue.done)).collect();
    let update = record
        .put(&Latest { at, done }, Due::UNCHANGED)
        .with_rows(vec![(row(slot(at)), Some(stored::encode(&sample)))]);
    batch.commit_with(Changes::from(update).even_if_full()).await?;
    beats::forget_the_dead(storage, &beats, at).await
}

fn measure(queue: &QueueView, latest: Option<&Latest>, at: Instant) -> QueueSample {
    let rate = |latest: &Latest| {
        // The embedded store counts from 0 each time it is opened.
        let done = queue.done.checked_sub(*latest.done.get(&queue.name)?)?;
        Some(done as f64 * 1000.0 / (at.millis() - latest.at.millis()).max(1) as f64)
    };
    let QueueView { due, in_flight, broken, oldest_due_ms, .. } = *queue;
    QueueSample { due, in_flight, broken, oldest_due_ms, done_per_s: latest.and_then(rate).unwrap_or_default() }
}
