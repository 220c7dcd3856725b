mod contract;
mod rabbit;

use std::time::Duration;

use casework_broker::{Broker, Delivery, Message, QueueState};
use futures::StreamExt;
use futures::stream::BoxStream;

type Deliveries = BoxStream<'static, Delivery>;

const QUEUE: &str = "jobs";

/// Turns a hang into a failure.
async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("it never happened")
}

async fn eventually(condition: impl AsyncFn() -> bool) {
    soon(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

async fn comes_to(broker: &dyn Broker, ready: u64, consumers: u32) {
    eventually(async || broker.inspect(QUEUE).await.unwrap() == Some(QueueState { ready, consumers })).await;
}

fn message(queue: &str, number: u32) -> Message {
    Message { queue: queue.into(), body: number.to_string().into() }
}

fn numbered(numbers: std::ops::Range<u32>) -> Vec<Message> {
    numbers.map(|number| message(QUEUE, number)).collect()
}

async fn next(deliveries: &mut Deliveries) -> Delivery {
    soon(deliveries.next()).await.expect("the stream ended")
}

/// Acknowledges the next message, and returns its number.
async fn take(deliveries: &mut Deliveries) -> u32 {
    let Delivery { body, receipt } = next(deliveries).await;
    receipt.ack().await;
    str::from_utf8(&body).unwrap().parse().unwrap()
}

async fn ends(mut deliveries: Deliveries) {
    assert!(soon(deliveries.next()).await.is_none());
}
