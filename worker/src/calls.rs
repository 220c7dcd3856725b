//! Running an action's jobs: calls are leased only into free slots, and each is committed as soon as it is over.

use std::sync::Arc;
use std::time::Duration;

use casework_broker::Acknowledge;
use casework_runtime::TraceParent;
use casework_service::jobs::{self, FlightMessage};
use casework_service::room::Work;
use casework_service::{Measure, Result, Service};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tracing::Instrument;

use crate::action::Actions;
use crate::consumer::Consumer;
use crate::reply_room::ReplyRoom;

/// Few messages are fetched ahead, as no other worker can take them while they wait here for a slot.
const PREFETCH: u16 = 4;
/// How long a job that has one slot waits for more. Calls that get none are deferred and sent again.
const GATHER: Duration = Duration::from_millis(20);

pub(crate) struct Slots {
    pub of_queue: Arc<Semaphore>,
    pub of_action: Arc<Semaphore>,
    /// How many the action has.
    pub most: u32,
}

type Slot = [OwnedSemaphorePermit; 2];

impl Slots {
    async fn one(&self) -> Option<Slot> {
        Some([self.of_action.clone().acquire_owned().await.ok()?, self.of_queue.clone().acquire_owned().await.ok()?])
    }

    /// At least one slot, and as many of those wanted as come free soon after.
    async fn gather(&self, wanted: usize) -> Vec<Slot> {
        let mut slots = Vec::from_iter(self.one().await);
        let deadline = Instant::now() + GATHER;
        while slots.len() < wanted.min(self.most as usize)
            && let Ok(Some(slot)) = tokio::time::timeout_at(deadline, self.one()).await
        {
            slots.push(slot);
        }
        slots
    }
}

impl Consumer {
    pub(crate) async fn run_calls(mut self, slots: Slots, actions: Arc<Actions>) {
        while let Some((message, receipt, span)) = self.next(PREFETCH).await {
            let Some(taken) = self.stop.run_until_cancelled(slots.gather(message.jobs as usize)).await else { return };
            let (service, actions) = (self.node.service.clone(), actions.clone());
            let work = async move {
                if let Err(error) = make_calls(service, actions, &message, receipt, taken).await {
                    tracing::warn!(%error, "the outcome of some calls was not stored, so they will be made again");
                }
            };
            self.tasks.spawn(work.instrument(span));
        }
    }
}

async fn make_calls(
    service: Service,
    actions: Arc<Actions>,
    message: &FlightMessage,
    receipt: Box<dyn Acknowledge>,
    slots: Vec<Slot>,
) -> Result<()> {
    let taken = jobs::take_calls(&service.runner, message, slots.len() as u32).await;
    // The message is acknowledged before the calls are made, as the broker takes back one that stays unanswered for
    // long. If this worker dies, the lease expires and the calls become due again.
    receipt.ack().await;
    let Some((mut calls, attempts)) = taken? else { return Ok(()) };

    let mut running = JoinSet::new();
    for (attempt, slot) in attempts.into_iter().zip(slots) {
        let (service, actions) = (service.clone(), actions.clone());
        let trace = TraceParent::of_attempt(&attempt.idempotency_key);
        let span = tracing::info_span!(
            "call",
            case = %attempt.case,
            action = %attempt.action.name,
            attempt = attempt.number,
            traceparent = %trace,
            failed = tracing::field::Empty,
        );
        let call = async move {
            let began = Instant::now();
            let room = service.storage.room();
            let mut held = ReplyRoom::new(room.replies.clone());
            let reply = room.share(Work::Calls, actions.call(&attempt, trace, &mut held)).await;
            let taken = held.shrink(reply.bytes());
            service.storage.observe(Measure::Attempt {
                action: &attempt.action.name,
                outcome: reply.outcome(),
                took: began.elapsed(),
            });
            drop(slot);
            ((attempt.address, reply), taken)
        };
        running.spawn(call.instrument(span));
    }
    while let Some(first) = running.join_next().await {
        let over = [first].into_iter().chain(std::iter::from_fn(|| running.try_join_next()));
        let (replies, _taken): (_, Vec<_>) = over.flatten().unzip();
        calls.finish(replies).await?;
    }
    Ok(())
}
