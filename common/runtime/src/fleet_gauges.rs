//! The gauges of the whole fleet, read from the store at each scrape.

use std::time::Duration;

use casework_service::queries::QueueView;
use casework_service::{copy, members};
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

use crate::metrics::{Gauge, Labels, PREFIX, new};
use crate::{Node, Role};

/// A scrape must not time out with the store, or it would lose the metric that says so.
const PATIENCE: Duration = Duration::from_secs(2);

type Gauges<const N: usize> = Family<Labels<N>, Gauge>;

/// The registry is empty if the store does not answer, as an old or a zero depth would mislead an autoscaler.
pub(crate) async fn read(node: &Node) -> Registry {
    let mut registry = Registry::with_prefix(PREFIX);
    let (storage, reader) = (&node.service.storage, &node.service.reader);
    let read = futures::future::try_join3(node.queues(), members::members(storage), copy::lag_ms(reader));
    let Ok(Ok((queues, members, lag_ms))) = tokio::time::timeout(PATIENCE, read).await else { return registry };

    if let Some(lag_ms) = lag_ms {
        let lag: Gauge =
            new(&mut registry, "database_lag_seconds", "The age of the oldest change that is not yet copied");
        lag.set(lag_ms as f64 / 1000.0);
    }
    let jobs: Gauges<2> = new(&mut registry, "queue_jobs", "Jobs in the store, by state");
    for queue in &queues {
        let QueueView { scheduled, due, in_flight, broken, .. } = *queue;
        for (state, count) in [("scheduled", scheduled), ("due", due), ("in_flight", in_flight), ("broken", broken)] {
            jobs.get_or_create(&[("queue", queue.name.clone()), ("state", state.into())]).set(count as f64);
        }
    }
    let mut by_queue = |name, help, value: fn(&QueueView) -> Option<f64>| {
        let family: Gauges<1> = new(&mut registry, name, help);
        for (queue, value) in queues.iter().filter_map(|queue| Some((queue, value(queue)?))) {
            family.get_or_create(&[("queue", queue.name.clone())]).set(value);
        }
    };
    by_queue("queue_oldest_due_seconds", "How long the oldest job that no worker has started has been due", |queue| {
        Some(queue.oldest_due_ms.unwrap_or(0) as f64 / 1000.0)
    });
    by_queue("queue_paused", "Whether the queue is paused", |queue| Some(queue.paused.into()));
    by_queue("queue_rate_limited", "Whether the queue has a rate", |queue| Some(queue.rate.is_some().into()));
    by_queue("queue_group_limited", "Whether each of its calls that is due waits for its group's limit", |queue| {
        Some(queue.is_group_limited().into())
    });
    by_queue("queue_demand", "Jobs and calls to URLs that are running, or wait only for a worker", |queue| {
        let calls: u64 = queue.backlogs.iter().map(|backlog| backlog.running).sum();
        let to_urls = queue.backlogs.iter().filter(|backlog| !backlog.pulled).map(|backlog| queue.demand(backlog));
        Some((queue.in_flight.saturating_sub(calls) + to_urls.sum::<u64>()) as f64)
    });
    by_queue("queue_open_breakers", "Actions whose breaker is open", |queue| Some(queue.held_actions.len() as f64));
    by_queue("queue_broker_messages", "Messages, of one or many jobs each, that no worker has taken", |queue| {
        queue.broker_messages.map(|messages| messages as f64)
    });
    by_queue("queue_consumers", "Workers that take the queue's messages", |queue| queue.consumers.map(f64::from));

    let demand: Gauges<1> = new(&mut registry, "action_demand", "Calls that are running, or wait only for a worker");
    let unserved: Gauges<1> = new(&mut registry, "action_unserved", "Whether its calls wait, and nobody asks for them");
    let backlogs = queues.iter().flat_map(|queue| queue.backlogs.iter().map(move |backlog| (queue, backlog)));
    for action in node.service.config.snapshot().catalog.unpinned.actions.keys().map(ToString::to_string) {
        let own = backlogs.clone().find(|(_, backlog)| backlog.action == action);
        let is_unserved = own.is_some_and(|(queue, _)| queue.unserved_actions.contains(&action));
        let labels = [("action", action)];
        demand.get_or_create(&labels).set(own.map_or(0, |(queue, backlog)| queue.demand(backlog)) as f64);
        unserved.get_or_create(&labels).set(is_unserved.into());
    }

    let live: Gauges<1> = new(&mut registry, "members", "Live processes, by role");
    for role in Role::ALL {
        let count = members.iter().filter(|member| member.alive && member.roles.contains(&role)).count();
        live.get_or_create(&[("role", role.name().into())]).set(count as f64);
    }
    registry
}
