//! The fleet's processes, as their heartbeats show them.
//!
//! Nothing here is ever due, so a heartbeat cannot hold up a manual clock, and nothing else depends on it. Its times
//! are real ones.

mod lateness;
mod samples;

use std::time::Duration;

use casework_calendar::Instant;
use casework_engine::entries::Listing;
use casework_store::RecordId;
use futures::future::try_join_all;
pub use lateness::{Lateness, Percentiles};
pub use samples::{QueueSample, Sample};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Result, Service, address};

/// The time between a process's heartbeats, and between the fleet's samples.
pub const HEARTBEAT: Duration = Duration::from_secs(5);
const BEAT_MS: i64 = HEARTBEAT.as_millis() as i64;
const DEAD_AFTER_MS: i64 = 3 * BEAT_MS;
/// Long enough for someone who was paged to see which process died.
const FORGOTTEN_AFTER_MS: i64 = 10 * 60 * 1000;
const MEMBER: &str = "member";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = MemberRole)]
pub enum Role {
    Api,
    Scheduler,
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
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Member {
    pub id: String,
    pub roles: Vec<Role>,
    pub host: String,
    pub pid: u32,
    pub version: String,
    /// The queues that a worker is limited to; empty if it takes from all.
    pub queues: Vec<String>,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Instant,
    #[schema(value_type = String, format = DateTime)]
    pub seen_at: Instant,
    /// False once it has missed three heartbeats.
    pub alive: bool,
}

#[derive(Serialize, Deserialize)]
struct Beat {
    member: Member,
    /// Of what it fired since the beat before.
    lateness: Lateness,
}

fn entry(record: &str) -> Vec<u8> {
    Listing::Own.entry(&[MEMBER], 0, Instant::MIN, [0; 5], record, None)
}

impl Service {
    /// This process, as it will show once it beats.
    pub async fn new_member(&self, roles: Vec<Role>, queues: Vec<String>, host: String) -> Result<Member> {
        let now = self.real_instant().await?;
        let (id, pid, version) = (self.token().to_string(), std::process::id(), env!("CARGO_PKG_VERSION").into());
        Ok(Member { id, roles, host, pid, version, queues, started_at: now, seen_at: now, alive: true })
    }

    /// Records that a member is alive, and takes the fleet's sample if it is time and nobody else has.
    pub async fn beat(&self, member: &Member, lateness: Lateness) -> Result<()> {
        let id = address::own(MEMBER, &member.id);
        let mut batch = self.lease(&id).await?;
        let member = Member { seen_at: Instant::from_millis(batch.real.millis()), ..member.clone() };
        batch.put(&id, &Beat { member, lateness })?.reindex(Vec::new(), vec![entry(&id)]);
        // A full store is when the fleet is most looked at.
        batch.frees = true;
        batch.commit().await?;
        self.sample().await
    }

    /// Forgets a member.
    pub async fn leave(&self, member: &Member) -> Result<()> {
        let id = address::own(MEMBER, &member.id);
        let mut batch = self.lease(&id).await?;
        batch.record(&id).delete().reindex(vec![entry(&id)], Vec::new());
        batch.commit().await
    }

    /// The live members and those that died lately, oldest first.
    pub async fn members(&self) -> Result<Vec<Member>> {
        let (beats, now) = (self.beats().await?, self.real_instant().await?);
        let judge = |Beat { member, .. }| Member { alive: silence(&member, now) <= DEAD_AFTER_MS, ..member };
        let mut members: Vec<_> = beats.into_iter().map(judge).collect();
        members.sort_by_key(|member| member.started_at);
        Ok(members)
    }

    async fn beats(&self) -> Result<Vec<Beat>> {
        let groups = self.groups(&[Listing::Own.group(&[MEMBER])], None, None, |_| true).await?;
        let ids: Vec<RecordId> = self.scan_all(&groups, None).await?.into_iter().map(|found| found.record).collect();
        Ok(try_join_all(ids.iter().map(|id| self.peek(id))).await?.into_iter().flatten().collect())
    }

    /// One that comes back after all writes its record afresh.
    async fn forget_the_dead(&self, beats: &[Beat], now: Instant) -> Result<()> {
        let dead = beats.iter().filter(|beat| silence(&beat.member, now) > FORGOTTEN_AFTER_MS);
        try_join_all(dead.map(|beat| self.leave(&beat.member))).await.map(drop)
    }

    async fn real_instant(&self) -> Result<Instant> {
        Ok(Instant::from_millis(self.real_now().await?.millis()))
    }
}

fn silence(member: &Member, now: Instant) -> i64 {
    now.millis() - member.seen_at.millis()
}
