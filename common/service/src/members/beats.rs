//! One record for each process, which it writes at each heartbeat.

use std::time::Duration;

use bytes::Bytes;
use casework_calendar::Instant;
use casework_engine::entries::Listing;
use casework_engine::{Address, Kind, stored};
use futures::future::try_join_all;
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::lateness::Lateness;
use crate::error::{Error, Result};
use crate::storage::{Batch, Changes, Due, Storage, index};

/// The time between a process's heartbeats, and between the fleet's samples.
pub const HEARTBEAT: Duration = Duration::from_secs(5);
pub(super) const BEAT_MS: i64 = HEARTBEAT.as_millis() as i64;
const DEAD_AFTER_MS: i64 = 3 * BEAT_MS;
/// Long enough for someone who was paged to see which process died.
const FORGOTTEN_AFTER_MS: i64 = 10 * 60 * 1000;
pub(super) const MEMBER: Kind = Kind("member");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Encode, Decode, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = MemberRole)]
#[cbor(flat)]
pub enum Role {
    #[n(0)]
    Api,
    #[n(1)]
    Scheduler,
    #[n(2)]
    Worker,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Api, Self::Scheduler, Self::Worker];

    pub fn name(self) -> &'static str {
        match self {
            Self::Api => "api",
            Self::Scheduler => "scheduler",
            Self::Worker => "worker",
        }
    }
}

/// One process.
#[derive(Clone, Debug, Serialize, Deserialize, Encode, Decode, ToSchema)]
pub struct Member {
    #[n(0)]
    pub id: String,
    #[n(1)]
    pub roles: Vec<Role>,
    #[n(2)]
    pub host: String,
    #[n(3)]
    pub pid: u32,
    #[n(4)]
    pub version: String,
    /// The queues that a worker is limited to; empty if it takes from all.
    #[n(5)]
    pub queues: Vec<String>,
    #[schema(value_type = String, format = DateTime)]
    #[n(6)]
    pub started_at: Instant,
    #[schema(value_type = String, format = DateTime)]
    #[n(7)]
    pub seen_at: Instant,
    /// False once it has missed three heartbeats.
    #[n(8)]
    pub alive: bool,
    /// Why its spans do not reach the collector, with the fix.
    #[n(9)]
    pub telemetry_error: Option<String>,
}

#[derive(Encode, Decode)]
pub(super) struct Beat {
    #[n(0)]
    pub member: Member,
    /// Of what it fired since the beat before.
    #[n(1)]
    pub lateness: Lateness,
}

fn entry(address: &Address) -> Vec<Vec<u8>> {
    vec![Listing::Own.entry(&[MEMBER.0], 0, Instant::MIN, [0; 5], address.as_str(), None)]
}

/// This process, as it will show once it beats.
pub async fn new_member(storage: &Storage, roles: Vec<Role>, queues: Vec<String>, host: String) -> Result<Member> {
    let now = real_instant(storage).await?;
    let (id, pid, version) = (storage.token().to_string(), std::process::id(), env!("CARGO_PKG_VERSION").into());
    Ok(Member {
        id,
        roles,
        host,
        pid,
        version,
        queues,
        started_at: now,
        seen_at: now,
        alive: true,
        telemetry_error: None,
    })
}

pub(super) async fn write(storage: &Storage, member: &Member, lateness: Lateness) -> Result<()> {
    let address = Address::named(MEMBER, &member.id);
    let batch = Batch::lease(storage, &address).await?;
    let beat = Beat { member: Member { seen_at: batch.now(), ..member.clone() }, lateness };
    let update = batch.record(&address).put(&beat, Due::UNCHANGED).with_entries(Vec::new(), entry(&address));
    // A full store is when the fleet is most looked at.
    batch.commit_with(Changes::from(update).even_if_full()).await
}

/// Forgets a member.
pub async fn leave(storage: &Storage, member: &Member) -> Result<()> {
    forget(storage, &Address::named(MEMBER, &member.id)).await
}

async fn forget(storage: &Storage, address: &Address) -> Result<()> {
    let batch = Batch::lease(storage, address).await?;
    let update = batch.record(address).delete(Due::UNCHANGED).with_entries(entry(address), Vec::new());
    batch.commit_with(update).await
}

/// The live members and those that died lately, oldest first.
pub async fn members(storage: &Storage) -> Result<Vec<Member>> {
    let (beats, now) = (all(storage).await?, real_instant(storage).await?);
    let judge = |Beat { member, .. }| Member { alive: silence(&member, now) <= DEAD_AFTER_MS, ..member };
    let mut members: Vec<_> = beats.into_iter().filter_map(|(_, beat)| beat.ok()).map(judge).collect();
    members.sort_by_key(|member| member.started_at);
    Ok(members)
}

/// Whether a member's head says that it is alive.
pub(crate) fn is_alive(head: &[u8], now: Instant) -> bool {
    stored::decode(head).is_ok_and(|Beat { member, .. }| silence(&member, now) <= DEAD_AFTER_MS)
}

pub(crate) async fn addresses(storage: &Storage) -> Result<Vec<Address>> {
    let groups = index::groups(storage, &[Listing::Own.group(&[MEMBER.0])], None, None, |_| true).await?;
    Ok(index::scan_all(storage, &groups, None).await?.into_iter().map(|found| found.record).collect())
}

/// Each member's last beat, or why it cannot be read.
pub(super) async fn all(storage: &Storage) -> Result<Vec<(Address, Result<Beat>)>> {
    let addresses = addresses(storage).await?;
    let heads = storage.heads(&addresses).await?;
    let read = |(address, head): (Address, Option<Bytes>)| {
        Some((address.clone(), stored::decode_known(&head?).map_err(|halt| Error::in_record(address, halt))))
    };
    Ok(addresses.into_iter().zip(heads).filter_map(read).collect())
}

/// Forgets those that are long dead, and those whose record is damaged. One that is alive writes its record afresh.
pub(super) async fn forget_the_dead(storage: &Storage, beats: &[(Address, Result<Beat>)], now: Instant) -> Result<()> {
    let is_gone = |(_, beat): &&(Address, Result<Beat>)| match beat {
        Ok(beat) => silence(&beat.member, now) > FORGOTTEN_AFTER_MS,
        Err(error) => matches!(error, Error::Damaged { .. }),
    };
    let gone: Vec<_> = beats.iter().filter(is_gone).map(|(address, _)| forget(storage, address)).collect();
    try_join_all(gone).await.map(drop)
}

pub(super) async fn real_instant(storage: &Storage) -> Result<Instant> {
    Ok(Instant::from_millis(storage.real_now().await?.millis()))
}

fn silence(member: &Member, now: Instant) -> i64 {
    now.millis() - member.seen_at.millis()
}
