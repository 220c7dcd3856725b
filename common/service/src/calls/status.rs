//! What there is to tell of an action's backlog.

use casework_calendar::Instant;
use casework_engine::{Json, Lane, stored};
use casework_model::{Action, GroupLimits};
use casework_store::{ASKED_WITHIN, AttemptLease, Backlog, BacklogQuery, Depth, Partition, RealTime};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::token::Taker;
use crate::cases::call::Call;
use crate::config::Snapshot;
use crate::error::Result;
use crate::jobs::pace_opens;
use crate::storage::Storage;
use crate::storage::backlog::lane_of;

/// How many groups of a backlog are shown, and how many of its taken calls.
const SHOWN: u32 = 10;
/// Nobody has asked lately if nobody has for this long. A worker that waits asks every second.
const LATELY_MICROS: i64 = 3 * ASKED_WITHIN.as_micros() as i64;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Backlog)]
pub struct BacklogView {
    pub action: String,
    /// It has no `url`, so its calls are left to users' own workers.
    pub pulled: bool,
    /// Calls that are due, and that no worker has taken.
    pub due: u64,
    /// Calls that workers hold.
    pub running: u64,
    /// Each call that is due waits for a limit of its group, so more workers would not help.
    pub limited: bool,
    /// When a worker last asked for its calls, to within five seconds, on the real clock.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub asked_at: Option<Instant>,
    /// That worker's name; `null` for one of casework's own.
    pub asked_by: Option<String>,
    /// Whether a worker has asked in the last 15 seconds, or holds a call.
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
    pub group: Option<String>,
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

fn instant(time: RealTime) -> Instant {
    Instant::from_millis(time.millis())
}

fn asked_lately(backlog: &Backlog) -> Option<&[u8]> {
    backlog.asked.as_ref().filter(|(at, _)| backlog.now.0 - at.0 < LATELY_MICROS).map(|(_, taker)| &taker[..])
}

/// Who has asked lately, and who holds the calls that are listed.
fn takers(backlog: &Backlog) -> impl Iterator<Item = &[u8]> {
    asked_lately(backlog).into_iter().chain(backlog.leases.iter().map(|lease| &lease.taker[..]))
}

fn has_worker(backlog: &Backlog) -> bool {
    asked_lately(backlog).is_some() || backlog.outlook.expires.is_some()
}

fn group_name(name: &str) -> Option<String> {
    (!name.is_empty()).then(|| name.into())
}

fn group_limits(snapshot: &Snapshot, action: &Action) -> GroupLimits {
    snapshot.catalog.unpinned.queues.get(&action.queue).map(|queue| queue.per_group).unwrap_or_default()
}

impl From<AttemptLease> for TakenView {
    fn from(AttemptLease { attempt, expires, taker, progress }: AttemptLease) -> Self {
        Self {
            case: Call::named_by(&attempt).and_then(|named| named.record.owner()).unwrap_or_default().to_string(),
            group: group_name(attempt.group()),
            worker: puller(&taker),
            until: instant(expires),
            progress: progress.and_then(|progress| stored::decode(&progress).ok()).unwrap_or_default(),
        }
    }
}

async fn read(storage: &Storage, action: &Action, query: &BacklogQuery) -> Result<Backlog> {
    Ok(storage.store().backlog(storage.partition_of_queue(&action.queue), &lane_of(&action.name), query).await?)
}

/// `depth` counts the action's calls in all partitions.
pub(crate) async fn show(storage: &Storage, snapshot: &Snapshot, action: &Action, depth: Depth) -> Result<BacklogView> {
    let backlog = read(storage, action, &BacklogQuery { groups: SHOWN, leases: SHOWN, ..Default::default() }).await?;
    let (GroupLimits { concurrency, rate }, now) = (group_limits(snapshot, action), snapshot.now(backlog.now).millis());
    // The store finds a group at its limit only when somebody asks, and a worker that is busy does not.
    let full = backlog.groups.iter().filter(|group| concurrency.is_some_and(|most| group.taken >= most.into()));
    let are_all_full = full.map(|group| group.waiting).sum::<u64>() >= depth.due;
    let has_turns = backlog.outlook.is_ready || backlog.outlook.next.is_some_and(|next| next <= now);
    let groups = backlog.groups.iter().map(|group| GroupView {
        name: group_name(&group.name),
        waiting: group.waiting,
        running: group.taken,
    });
    Ok(BacklogView {
        action: action.name.to_string(),
        pulled: action.is_pulled(),
        due: depth.due,
        running: depth.leased,
        limited: depth.due > 0 && (concurrency.is_some() || rate.is_some()) && (are_all_full || !has_turns),
        asked_at: backlog.asked.as_ref().map(|(at, _)| instant(*at)),
        asked_by: backlog.asked.as_ref().and_then(|(_, taker)| puller(taker)),
        served: has_worker(&backlog),
        groups: groups.collect(),
        taken: backlog.leases.into_iter().map(TakenView::from).collect(),
    })
}

pub async fn is_served(storage: &Storage, action: &Action) -> Result<bool> {
    Ok(has_worker(&read(storage, action, &BacklogQuery::default()).await?))
}

/// Where a call's current attempt is.
pub(crate) enum Whereabouts {
    Taken(TakenView),
    Waiting {
        /// How many calls its group has running on its queue, if that has a limit on them.
        running: u64,
        /// Nobody has asked lately. It has when somebody last did.
        unasked: Option<Option<Instant>>,
    },
}

pub(crate) async fn locate(
    storage: &Storage,
    snapshot: &Snapshot,
    action: &Action,
    call: &Call,
) -> Result<Whereabouts> {
    let attempt = call.attempt();
    let query = BacklogQuery { group: Some(attempt.group().into()), attempts: vec![attempt], ..Default::default() };
    let mut backlog = read(storage, action, &query).await?;
    if let Some(lease) = backlog.leases.pop() {
        return Ok(Whereabouts::Taken(lease.into()));
    }
    let mut running = 0;
    if group_limits(snapshot, action).concurrency.is_some() {
        for other in snapshot.catalog.unpinned.actions.values().filter(|other| other.queue == action.queue) {
            running += read(storage, other, &query).await?.groups.iter().map(|group| group.taken).sum::<u64>();
        }
    }
    let unasked = asked_lately(&backlog).is_none().then(|| backlog.asked.map(|(at, _)| instant(at)));
    Ok(Whereabouts::Waiting { running, unasked })
}

/// Whether casework's own processes have taken attempts of an action in a partition, to make them or to move them.
pub(crate) async fn is_in_hand(storage: &Storage, partition: Partition, action: &Action) -> Result<bool> {
    let query = BacklogQuery { leases: 100, ..BacklogQuery::default() };
    let backlog = storage.store().backlog(partition, &lane_of(&action.name), &query).await?;
    Ok(backlog.leases.iter().any(|lease| puller(&lease.taker).is_none()))
}

/// When casework's own workers next have an attempt of an action in hand: [`Instant::MIN`] if they have one now. Calls
/// that are left to workers that pull do not count.
pub(crate) async fn next_attempt(storage: &Storage, snapshot: &Snapshot, action: &Action) -> Result<Option<Instant>> {
    let backlog = read(storage, action, &BacklogQuery { leases: 1, ..BacklogQuery::default() }).await?;
    let lane = Lane::Action(action.name.clone());
    // One may have been taken since the caller counted them, and is then no longer in the outlook.
    if backlog.leases.iter().any(|lease| puller(&lease.taker).is_none()) {
        return Ok(Some(Instant::MIN));
    }
    if snapshot.catalog.is_paused(&lane)
        || (action.is_pulled() && takers(&backlog).all(|taker| puller(taker).is_some()))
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
