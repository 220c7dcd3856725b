//! The broker as one process sees it.

use std::task::Poll;

use async_trait::async_trait;
use casework_broker::*;
use casework_service::jobs::FlightMessage;
use futures::StreamExt;
use futures::stream::BoxStream;

use crate::link::Link;
use crate::{Fault, Phase, Step, World};

pub(crate) struct FaultyBroker(pub Link);

/// Names one of a process's connections, and lets go of it when dropped.
struct Handle {
    process: Link,
    serial: u64,
    job: Option<FlightMessage>,
}

impl Handle {
    fn new(process: &Link, job: Option<FlightMessage>) -> Self {
        let mut connections = process.connections.lock();
        connections.serial += 1;
        Self { process: process.clone(), serial: connections.serial, job }
    }

    fn poll(&self, context: &mut std::task::Context) -> Poll<Option<Delivery>> {
        let polled =
            self.process.connections.lock().consumers.get_mut(&self.serial).map(|all| all.poll_next_unpin(context));
        polled.unwrap_or(Poll::Pending).map(|delivery| {
            let Delivery { body, receipt } = delivery?;
            let handle = Handle::new(&self.process, serde_json::from_slice(&body).ok());
            self.process.connections.lock().receipts.insert(handle.serial, receipt);
            Some(Delivery { body, receipt: Box::new(handle) })
        })
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let mut connections = self.process.connections.lock();
        connections.consumers.remove(&self.serial);
        connections.receipts.remove(&self.serial);
    }
}

#[async_trait]
impl Acknowledge for Handle {
    async fn ack(self: Box<Self>) {
        let process = &self.process;
        self.job.iter().for_each(|job| process.world.witness_ack(process, job));
        let ack = || async {
            let receipt = process.connections.lock().receipts.remove(&self.serial);
            if let Some(receipt) = receipt {
                receipt.ack().await;
            }
        };
        process.take(Step::Ack, process.pass(Step::Ack, Phase::Before).await, ack).await;
    }
}

fn unreachable<T>() -> Result<T> {
    Err(Error::Unreachable("a simulated time-out".into()))
}

async fn enqueue(world: &World, messages: &[Message]) -> Result<()> {
    world.witness_publish(messages);
    world.broker.publish(messages).await
}

impl FaultyBroker {
    async fn ask<T, F: Future<Output = Result<T>>>(&self, work: impl Fn() -> F) -> Result<T> {
        let fault = self.0.pass(Step::Inquire, Phase::Before).await;
        self.0.take(Step::Inquire, fault, work).await.unwrap_or_else(unreachable)
    }
}

#[async_trait]
impl Broker for FaultyBroker {
    async fn publish(&self, messages: &[Message]) -> Result<()> {
        let (step, world) = (Step::Publish(messages), &self.0.world);
        let fault = self.0.pass(step, Phase::Before).await;
        match fault {
            Some(Fault::Lose) => return Ok(()),
            Some(Fault::Straggle(delay)) => {
                let (world, reversed) = (world.clone(), Vec::from_iter(messages.iter().rev().cloned()));
                let is_confirmed = world.below(0..2) == 0;
                tokio::spawn(async move {
                    tokio::time::sleep(delay).await;
                    world.broker.publish(&reversed).await
                });
                return if is_confirmed { Ok(()) } else { unreachable() };
            }
            _ => {}
        }
        self.0.take(step, fault, || enqueue(world, messages)).await.unwrap_or_else(unreachable)
    }

    async fn consume(&self, queue: &str, prefetch: u16) -> Result<BoxStream<'static, Delivery>> {
        let consume = || async {
            let (deliveries, handle) =
                (self.0.world.broker.consume(queue, prefetch).await?, Handle::new(&self.0, None));
            self.0.connections.lock().consumers.insert(handle.serial, deliveries);
            Ok(futures::stream::poll_fn(move |context| handle.poll(context)).boxed())
        };
        self.ask(consume).await
    }

    async fn inspect(&self, queue: &str) -> Result<Option<QueueState>> {
        self.ask(|| self.0.world.broker.inspect(queue)).await
    }

    async fn purge(&self, queue: &str) -> Result<()> {
        self.ask(|| self.0.world.broker.purge(queue)).await
    }

    async fn delete(&self, queue: &str) -> Result<()> {
        self.ask(|| self.0.world.broker.delete(queue)).await
    }

    async fn health(&self) -> Result<String> {
        self.ask(|| self.0.world.broker.health()).await
    }
}
