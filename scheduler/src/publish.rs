//! Handing dispatched jobs to the broker. Those that it never gets are sent again as lost.

use std::collections::BTreeMap;
use std::time::Duration;

use casework_broker::Message;
use casework_service::{Job, Measure};
use futures::future::join_all;
use tokio::time::Instant;

use crate::state::Scheduler;

/// The part that is unready while a lane is muted.
pub(crate) const QUEUES: &str = "queues";
/// How long a queue that refuses messages is left alone, while the others go on.
const MUTE: Duration = Duration::from_secs(3);

impl Scheduler {
    /// Returns once the broker has taken the messages, or is healthy and has refused some. Until then the scheduler
    /// dispatches nothing more.
    pub(crate) async fn publish(&mut self, mut jobs: Vec<Job>) {
        jobs.sort_by_key(|job| job.due);
        if jobs.is_empty() || self.send(&jobs).await.is_ok() {
            return;
        }
        // A broker that is blocked may still take an abandoned publish later, so none is repeated until it is well.
        if self.node.persist("publishing", || self.node.broker.health()).await.is_none() {
            return;
        }
        let mut by_lane = BTreeMap::<_, Vec<_>>::new();
        for job in jobs {
            by_lane.entry(job.lane.clone()).or_default().push(job);
        }
        let outcomes = join_all(by_lane.values().map(|jobs| self.send(jobs))).await;
        for (lane, outcome) in by_lane.into_keys().zip(outcomes) {
            let Err(error) = outcome else { continue };
            tracing::warn!(%lane, %error, "a queue does not take messages, and will be tried again");
            self.node.readiness.set_trouble(QUEUES, error);
            self.muted.insert(lane, Instant::now() + MUTE);
            self.next_sweep = Instant::now();
        }
    }

    fn send(&self, jobs: &[Job]) -> impl Future<Output = casework_broker::Result<()>> + use<> {
        let message =
            |job: &Job| Some(Message { queue: job.lane.to_string(), body: serde_json::to_vec(job).ok()?.into() });
        let messages: Vec<_> = jobs.iter().filter_map(message).collect();
        let count = jobs.iter().map(|job| job.records.len() as u64).sum();
        let (broker, service) = (self.node.broker.clone(), self.node.service.clone());
        async move { broker.publish(&messages).await.inspect(|()| service.observe(Measure::Published(count))) }
    }
}
