//! casework's scheduler: dispatches the jobs that are due, publishes them, and sends again what was lost.
//!
//! It also ends the attempts of calls whose leases have run out. It never runs a case and needs no leader: a dispatch is atomic, so any number of schedulers can race. Learn [`run`]
//! first, then the private `Scheduler::pass`.

mod alarms;
mod evidence;
mod publish;
mod split;
mod state;
mod sweep;
mod traffic;

use std::collections::BTreeMap;

use alarms::Alarms;
use casework_runtime::Node;
use casework_service::{Result, jobs};
use casework_store::Hint;
use evidence::Evidence;
use futures::future::join_all;
use futures::{FutureExt, StreamExt};
use state::{PART, Scheduler};
use sweep::SWEEP;
use tokio::time::Instant;

/// Runs a scheduler until the node stops. It is unready until it has seen the store.
pub fn run(node: Node) -> impl Future<Output = ()> + Send {
    node.readiness.set_trouble(PART, "starting");
    let splitting = split::run(node.clone());
    let scheduling = async move {
        let Some(hints) = node.persist(PART, || node.service.storage.store().hints()).await else { return };
        let (alarms, evidence, muted) = (Alarms::default(), Evidence::default(), BTreeMap::new());
        let mut scheduler =
            Scheduler { node: node.clone(), hints, alarms, evidence, muted, next_sweep: Instant::now() };
        let mut failures = 0;
        while !node.stop.is_cancelled() {
            match scheduler.pass().await {
                Ok(()) => {
                    if std::mem::take(&mut failures) > 0 {
                        node.readiness.clear_trouble(PART);
                    }
                    scheduler.wait().await;
                }
                Err(error) => {
                    if node.readiness.set_trouble(PART, &error) {
                        tracing::warn!(%error, "the scheduler cannot work, and keeps trying");
                    }
                    scheduler.next_sweep = Instant::now();
                    node.rest(failures).await;
                    failures += 1;
                }
            }
        }
    };
    futures::future::join(scheduling, splitting).map(drop)
}

impl Scheduler {
    /// One bounded round: at most one dispatch for each partition and each pace, and the publishing of what they gave.
    async fn pass(&mut self) -> Result<()> {
        while let Some(Some(hint)) = self.hints.next().now_or_never() {
            self.hear(hint);
        }
        if self.next_sweep <= Instant::now() || !self.alarms.is_for(&self.node.service.config.snapshot()) {
            self.next_sweep = Instant::now() + SWEEP;
            self.sweep().await?;
        }

        let (service, snapshot) = (&self.node.service, self.alarms.snapshot());
        let real = service.storage.real_time().unwrap_or_default();
        let ringing = self.alarms.ringing(real);
        let dispatches = join_all(
            ringing.iter().map(|(partition, lanes)| jobs::dispatch_due(&service.config, &snapshot, *partition, lanes)),
        )
        .await;
        let (mut messages, mut outcome) = (Vec::new(), Ok(()));
        for ((partition, lanes), dispatch) in ringing.into_iter().zip(dispatches) {
            match dispatch {
                Ok(mut dispatch) => {
                    self.alarms.dispatched(partition, lanes, &dispatch, real);
                    messages.append(&mut dispatch.messages);
                }
                Err(error) => outcome = Err(error),
            }
        }
        for (position, (lane, pace)) in self.alarms.ringing_paces(real) {
            match jobs::dispatch_paced(&service.config, &snapshot, &lane, &pace).await {
                Ok((mut paced, next, is_out)) => {
                    self.alarms.paced(position, next, is_out, real);
                    messages.append(&mut paced);
                }
                Err(error) => outcome = Err(error),
            }
        }
        self.publish(messages).await;
        outcome
    }

    /// Sleeps until something may be due.
    async fn wait(&mut self) {
        let mut snapshots = self.node.service.config.snapshots();
        while self.alarms.is_for(&snapshots.borrow_and_update()) {
            let now = Instant::now();
            let alarm = self.alarms.time_to_next(self.node.service.storage.real_time().unwrap_or_default());
            let wake = alarm.map_or(self.next_sweep, |alarm| self.next_sweep.min(now + alarm.min(SWEEP)));
            if wake <= now {
                return tokio::task::yield_now().await;
            }
            tokio::select! {
                biased;
                () = self.node.stop.cancelled() => return,
                () = tokio::time::sleep_until(wake) => return,
                _ = snapshots.changed() => return,
                Some(hint) = self.hints.next() => self.hear(hint),
            }
        }
    }

    fn hear(&mut self, hint: Hint) {
        match hint {
            Hint::Due { partition, lane, at } => self.alarms.due(partition, &lane, at),
            Hint::Deferred { partition, lane, until } => self.alarms.deferred(partition, &lane, until),
            Hint::Epoch(epoch) if epoch <= self.alarms.snapshot().epoch() => {}
            Hint::Epoch(_) | Hint::Gap => self.next_sweep = Instant::now(),
        }
    }
}
