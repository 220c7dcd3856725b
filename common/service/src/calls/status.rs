//! What there is to tell of an action's backlog.

use casework_calendar::Instant;
use casework_engine::{Json, Lane, stored};
use casework_model::Action;
use casework_store::{ASKED_WITHIN, AttemptLease, Backlog, BacklogQuery, RealTime};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::token::Taker;
use crate::cases::call::Call;
use crate::config::Snapshot;
use crate::error::Result;
use crate::jobs::pace_opens;
use crate::storage::Storage;
use crate::storage::backlog::lane_of;

/// Nobody has asked lately if nobody has for this long. A worker that waits asks every second.
const LATELY_MICROS: i64 = 3 * ASKED_WITHIN.as_micros() as i64;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Backlog)]
pub struct BacklogView {
    pub action: String,
    /// When a worker last asked for its calls, to within five seconds, on the real clock.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub asked_at: Option<Instant>,
    /// Whether a worker has asked lately, or holds a call.
    pub served: bool,
    /// The groups with the most calls waiting.
    pub groups: Vec<GroupView>,
    /// Calls that workers hold: those whose leases run out first.
    pub taken: Vec<TakenView>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Group)]
pub struct GroupView {
    /// `null` for the calls that have no group.
    pub name: Option<String>,
    pub waiting: u64,
    pub running: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = TakenCall)]
pub struct TakenView {
    pub case: String,
    /// The name of a worker that pulls; `null` for one of casework's own.
    pub worker: Option<String>,
    /// When its lease runs out, on the real clock.
    #[schema(value_type = String, format = DateTime)]
    pub until: Instant,
    #[schema(value_type = Value)]
    pub progress: Json,
}

fn puller(taker: &[u8]) -> Option<String> {
    stored::decode_known::<Taker>(taker).ok()?.puller
}

/// Who has asked lately, and who holds the calls that are listed.
fn takers(backlog: &Backlog) -> impl Iterator<Item = &[u8]> {
    let asked = backlog.asked.iter().filter(|(at, _)| backlog.now.0 - at.0 < LATELY_MICROS).map(|(_, taker)| taker);
    asked.chain(backlog.leases.iter().map(|lease| &lease.taker)).map(|taker| &taker[..])
}

async fn read(storage: &Storage, action: &Action, query: &BacklogQuery) -> Result<Backlog> {
    Ok(storage.store().backlog(storage.partition_of_queue(&action.queue), &lane_of(&action.name), query).await?)
}

pub(crate) async fn show(storage: &Storage, action: &Action, query: &BacklogQuery) -> Result<BacklogView> {
    let backlog = read(storage, action, query).await?;
    let instant = |time: RealTime| Instant::from_millis(time.millis());
    let served = takers(&backlog).next().is_some() || backlog.outlook.expires.is_some();
    let taken = |lease: AttemptLease| TakenView {
        case: Call::named_by(&lease.attempt).and_then(|(record, ..)| record.owner()).unwrap_or_default().to_string(),
        worker: puller(&lease.taker),
        until: instant(lease.expires),
        progress: lease.progress.and_then(|progress| stored::decode(&progress).ok()).unwrap_or_default(),
    };
    let groups = backlog.groups.into_iter().map(|group| GroupView {
        name: Some(group.name).filter(|name| !name.is_empty()),
        waiting: group.waiting,
        running: group.taken,
    });
    Ok(BacklogView {
        action: action.name.to_string(),
        asked_at: backlog.asked.map(|(at, _)| instant(at)),
        served,
        groups: groups.collect(),
        taken: backlog.leases.into_iter().map(taken).collect(),
    })
}

pub async fn is_served(storage: &Storage, action: &Action) -> Result<bool> {
    Ok(show(storage, action, &BacklogQuery::default()).await?.served)
}

/// When casework's own workers next have an attempt of an action in hand: [`Instant::MIN`] if they have one now. Calls
/// that are left to workers that pull do not count.
pub(crate) async fn next_attempt(storage: &Storage, snapshot: &Snapshot, action: &Action) -> Result<Option<Instant>> {
    let backlog = read(storage, action, &BacklogQuery { leases: 1, ..BacklogQuery::default() }).await?;
    let lane = Lane::Action(action.name.clone());
    if backlog.leases.iter().any(|lease| puller(&lease.taker).is_none()) {
        return Ok(Some(Instant::MIN));
    }
    if snapshot.catalog.is_paused(&lane)
        || (action.url.is_none() && takers(&backlog).all(|taker| puller(taker).is_some()))
    {
        return Ok(None);
    }
    let next =
        if backlog.outlook.is_ready { Some(Instant::MIN) } else { backlog.outlook.next.map(Instant::from_millis) };
    match next.zip(snapshot.pace(&lane)) {
        Some((next, pace)) => Ok(Some(pace_opens(storage, &pace).await?.max(next))),
        None => Ok(next),
    }
}
