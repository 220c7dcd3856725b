//! What a node tells of the fleet, on a paused clock.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use casework_broker::{Broker, Delivery, MemoryBroker, Message, QueueState, Result};
use casework_runtime::{Member, Node, Percentiles, Role};
use casework_service::members::{HEARTBEAT, Lateness};
use casework_service::{Options, Service, commands, members};
use casework_store::{EmbeddedStore, RealTime};
use futures::future::pending;
use futures::stream::BoxStream;
use tokio::time::{Instant, advance};

fn node(broker: impl Broker) -> Node {
    let store = EmbeddedStore::simulated(4, RealTime(1_800_000_000_000_000));
    Node::new(Service::new(Arc::new(store), Options::default()), Arc::new(broker))
}

async fn member(node: &Node) -> Member {
    members::new_member(&node.service.storage, vec![Role::Worker], Vec::new(), "here".into()).await.unwrap()
}

async fn beat(node: &Node, member: &Member, late: &[i64]) {
    let mut lateness = Lateness::default();
    late.iter().for_each(|millis| lateness.note(*millis));
    members::beat(&node.service.reader, member, lateness).await.unwrap();
}

async fn alive(node: &Node) -> Vec<bool> {
    node.fleet().await.unwrap().members.iter().map(|member| member.alive).collect()
}

#[tokio::test(start_paused = true)]
async fn a_silent_member_shows_as_dead_and_is_later_forgotten() {
    let node = node(MemoryBroker::new());
    let silent = member(&node).await;
    beat(&node, &silent, &[]).await;
    advance(HEARTBEAT).await;
    let live = member(&node).await;
    for (seconds, expected) in [(5, &[true, true][..]), (10, &[false, true]), (600, &[true])] {
        advance(Duration::from_secs(seconds)).await;
        beat(&node, &live, &[]).await;
        assert_eq!(alive(&node).await, expected);
    }
    members::leave(&node.service.storage, &live).await.unwrap();
    assert_eq!(alive(&node).await, [false; 0]);
    assert_eq!(commands::wait_until_idle(&node.service.config).await.unwrap().1, None, "nothing is due");
}

#[tokio::test(start_paused = true)]
async fn each_period_has_one_sample_with_every_members_lateness_once() {
    let node = node(MemoryBroker::new());
    let (first, second) = (member(&node).await, member(&node).await);
    for (early, late) in [(&[][..], &[900][..]), (&[2, 2], &[]), (&[], &[])] {
        beat(&node, &first, early).await;
        advance(HEARTBEAT / 2).await;
        beat(&node, &second, late).await;
        advance(HEARTBEAT / 2).await;
    }
    let lateness: Vec<_> = node.samples().await.unwrap().iter().map(|sample| sample.lateness_ms).collect();
    assert_eq!(lateness, [None, Some(Percentiles { p50: 2, p99: 900 }), None]);
}

#[tokio::test(start_paused = true)]
async fn samples_older_than_an_hour_go() {
    let node = node(MemoryBroker::new());
    let member = member(&node).await;
    for _ in 0..800 {
        advance(HEARTBEAT).await;
        beat(&node, &member, &[]).await;
    }
    let samples = node.samples().await.unwrap();
    assert_eq!(samples.len(), 720);
    assert!(samples.windows(2).all(|pair| pair[1].at.millis() - pair[0].at.millis() == 5000));
    advance(Duration::from_secs(1800)).await;
    assert_eq!(node.samples().await.unwrap().len(), 360);
}

struct Frozen;

#[async_trait]
impl Broker for Frozen {
    async fn publish(&self, _: &[Message]) -> Result<()> {
        pending().await
    }
    async fn consume(&self, _: &str, _: u16) -> Result<BoxStream<'static, Delivery>> {
        pending().await
    }
    async fn inspect(&self, _: &str) -> Result<Option<QueueState>> {
        pending().await
    }
    async fn purge(&self, _: &str) -> Result<()> {
        pending().await
    }
    async fn delete(&self, _: &str) -> Result<()> {
        pending().await
    }
    async fn health(&self) -> Result<String> {
        pending().await
    }
}

#[tokio::test(start_paused = true)]
async fn a_frozen_broker_costs_all_who_ask_for_the_queues_one_second_together() {
    let (node, began) = (node(Frozen), Instant::now());
    for _ in 0..10 {
        let queue = node.queues().await.unwrap().remove(0);
        assert_eq!((queue.broker_messages, queue.consumers), (None, None));
    }
    assert_eq!(began.elapsed().as_secs(), 1);
    assert!(node.fleet().await.unwrap().broker.error.is_some());
}
