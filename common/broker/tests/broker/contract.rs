//! What every broker does.

use casework_broker::{Broker, MemoryBroker, Message, RabbitBroker};
use casework_servers::{RabbitMq, namespace};

use crate::{QUEUE, comes_to, ends, eventually, message, next, numbered, soon, take};

macro_rules! contract {
    ($($name:ident),* $(,)?) => {
        mod in_process {
            $(#[tokio::test]
            async fn $name() {
                super::$name(&super::MemoryBroker::new()).await;
            })*
        }
        mod on_rabbitmq {
            $(#[tokio::test]
            #[ignore = "needs Redis and RabbitMQ"]
            async fn $name() {
                let url = super::RabbitMq::shared().url();
                super::$name(&super::RabbitBroker::new(&url, &super::namespace()).unwrap()).await;
            })*
        }
    };
}

contract![
    a_large_batch_arrives_in_order_in_each_queue,
    bodies_arrive_unchanged,
    looking_creates_nothing,
    a_consumer_holds_no_more_than_its_prefetch,
    consumers_with_room_share_the_messages,
    a_delivery_dropped_without_an_ack_comes_again,
    a_dropped_stream_returns_only_what_it_had_not_yielded,
    a_purge_drops_only_ready_messages,
    deleting_a_queue_ends_its_streams_and_the_next_use_creates_it,
    callers_that_race_to_create_a_queue_all_get_through,
];

async fn a_large_batch_arrives_in_order_in_each_queue(broker: &dyn Broker) {
    let queues = ["even", "odd"];
    let batch: Vec<_> = (0..2500).map(|number| message(queues[number as usize % 2], number)).collect();
    broker.publish(&batch).await.unwrap();
    for (first, queue) in (0..).zip(queues) {
        let mut deliveries = broker.consume(queue, 200).await.unwrap();
        for number in (first..2500).step_by(2) {
            assert_eq!(take(&mut deliveries).await, number);
        }
    }
}

async fn bodies_arrive_unchanged(broker: &dyn Broker) {
    let mut deliveries = broker.consume(QUEUE, 1).await.unwrap();
    for body in [vec![], (0..=255).cycle().take(1_000_000).collect()] {
        broker.publish(&[Message { queue: QUEUE.into(), body: body.clone().into() }]).await.unwrap();
        let delivery = next(&mut deliveries).await;
        assert!(delivery.body == body);
        delivery.receipt.ack().await;
    }
}

async fn looking_creates_nothing(broker: &dyn Broker) {
    assert!(!broker.health().await.unwrap().is_empty());
    broker.publish(&[]).await.unwrap();
    broker.delete(QUEUE).await.unwrap();
    broker.purge(QUEUE).await.unwrap();
    for _ in 0..2 {
        assert_eq!(broker.inspect(QUEUE).await.unwrap(), None);
    }
}

async fn a_consumer_holds_no_more_than_its_prefetch(broker: &dyn Broker) {
    broker.publish(&numbered(0..5)).await.unwrap();
    let mut deliveries = broker.consume(QUEUE, 2).await.unwrap();
    let _unacknowledged = next(&mut deliveries).await;
    comes_to(broker, 3, 1).await;
    assert_eq!(take(&mut deliveries).await, 1);
    comes_to(broker, 2, 1).await;
}

async fn consumers_with_room_share_the_messages(broker: &dyn Broker) {
    let mut first = broker.consume(QUEUE, 10).await.unwrap();
    let mut second = broker.consume(QUEUE, 10).await.unwrap();
    comes_to(broker, 0, 2).await;
    broker.publish(&numbered(0..6)).await.unwrap();
    for _ in 0..3 {
        assert_ne!(take(&mut first).await, take(&mut second).await);
    }
}

async fn a_delivery_dropped_without_an_ack_comes_again(broker: &dyn Broker) {
    broker.publish(&numbered(7..8)).await.unwrap();
    let mut deliveries = broker.consume(QUEUE, 1).await.unwrap();
    drop(next(&mut deliveries).await);
    assert_eq!(take(&mut deliveries).await, 7);
}

async fn a_dropped_stream_returns_only_what_it_had_not_yielded(broker: &dyn Broker) {
    broker.publish(&numbered(0..4)).await.unwrap();
    let mut deliveries = broker.consume(QUEUE, 10).await.unwrap();
    let (finished, abandoned) = (next(&mut deliveries).await, next(&mut deliveries).await);
    drop(deliveries);
    eventually(async || broker.inspect(QUEUE).await.unwrap().unwrap().ready == 2).await;
    finished.receipt.ack().await;
    drop(abandoned);
    comes_to(broker, 3, 0).await;

    let mut deliveries = broker.consume(QUEUE, 10).await.unwrap();
    let mut left = [take(&mut deliveries).await, take(&mut deliveries).await, take(&mut deliveries).await];
    left.sort();
    assert_eq!(left, [1, 2, 3]);
}

async fn a_purge_drops_only_ready_messages(broker: &dyn Broker) {
    broker.publish(&numbered(0..3)).await.unwrap();
    let mut deliveries = broker.consume(QUEUE, 1).await.unwrap();
    let unacknowledged = next(&mut deliveries).await;
    broker.purge(QUEUE).await.unwrap();
    comes_to(broker, 0, 1).await;
    drop(unacknowledged);
    assert_eq!(take(&mut deliveries).await, 0);
}

async fn deleting_a_queue_ends_its_streams_and_the_next_use_creates_it(broker: &dyn Broker) {
    broker.publish(&numbered(0..2)).await.unwrap();
    let mut deliveries = broker.consume(QUEUE, 1).await.unwrap();
    let unacknowledged = next(&mut deliveries).await;
    broker.delete(QUEUE).await.unwrap();
    ends(deliveries).await;

    broker.publish(&numbered(2..3)).await.unwrap();
    drop(unacknowledged);
    assert_eq!(take(&mut broker.consume(QUEUE, 1).await.unwrap()).await, 2);
}

/// RabbitMQ may turn away whoever finds the queue half made, so each caller tries until it succeeds.
async fn callers_that_race_to_create_a_queue_all_get_through(broker: &dyn Broker) {
    for queue in ["a", "b", "c", "d", "e"] {
        let publish = |number| eventually(async move || broker.publish(&[message(queue, number)]).await.is_ok());
        let consume = soon(async {
            loop {
                if let Ok(deliveries) = broker.consume(queue, 5).await {
                    break deliveries;
                }
            }
        });
        let (mut deliveries, (), ()) = tokio::join!(consume, publish(1), publish(2));
        let first = take(&mut deliveries).await;
        while take(&mut deliveries).await == first {}
    }
}
