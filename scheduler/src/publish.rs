//! Handing dispatched jobs to the broker. Those that it never gets are sent again as lost.

use std::collections::BTreeMap;
use std::time::Duration;

use casework_broker::Message;
use casework_service::Measure;
use casework_service::jobs::FlightMessage;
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
    pub(crate) async fn publish(&mut self, mut flights: Vec<FlightMessage>) {
        flights.sort_by_key(|flight| flight.due);
        if flights.is_empty() || self.send(&flights).await.is_ok() {
            return;
        }
        // A broker that is blocked may still take an abandoned publish later, so none is repeated until it is well.
        if self.node.persist("publishing", || self.node.broker.health()).await.is_none() {
            return;
        }
        let mut by_lane = BTreeMap::<_, Vec<_>>::new();
        for flight in flights {
            by_lane.entry(flight.lane.clone()).or_default().push(flight);
        }
        let outcomes = join_all(by_lane.values().map(|flights| self.send(flights))).await;
        for (lane, outcome) in by_lane.into_keys().zip(outcomes) {
            let Err(error) = outcome else { continue };
            tracing::warn!(%lane, %error, "a queue does not take messages, and will be tried again");
            self.node.readiness.set_trouble(QUEUES, error);
            self.muted.insert(lane, Instant::now() + MUTE);
            self.next_sweep = Instant::now();
        }
    }

    fn send(&self, flights: &[FlightMessage]) -> impl Future<Output = casework_broker::Result<()>> + use<> {
        let message = |flight: &FlightMessage| {
            Some(Message { queue: flight.lane.to_string(), body: serde_json::to_vec(flight).ok()?.into() })
        };
        let messages: Vec<_> = flights.iter().filter_map(message).collect();
        let count = flights.iter().map(|flight| u64::from(flight.jobs)).sum();
        let (broker, service) = (self.node.broker.clone(), self.node.service.clone());
        async move { broker.publish(&messages).await.inspect(|()| service.storage.observe(Measure::Published(count))) }
    }
}
