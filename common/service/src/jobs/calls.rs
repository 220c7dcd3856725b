//! Leasing an action's calls for a worker to make, and committing their replies.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use casework_engine::{Address, Json, Lane};
use casework_model::{Action, Queue};

use super::breaker::{self, Streak};
use super::message::FlightMessage;
use super::runner::{KILLS_WORKERS, Runner, Running, STRIKES};
use crate::cases::cascades::CascadeRows;
use crate::error::{Error, Result};
use crate::handlers::call::{self, Begun, Call, Reply, Rules};
use crate::measure::Measure;
use crate::room::{self, Taken, Work};
use crate::storage::Changes;
use crate::storage::set_aside::is_set_aside;

/// One attempt of a call, for a worker to make.
#[derive(Clone, Debug)]
pub struct Attempt {
    /// Names the call to [`Calls::finish`].
    pub address: Address,
    pub case: String,
    pub action: Arc<Action>,
    pub input: Json,
    /// From 1.
    pub number: u32,
    /// The call fails for good if this attempt does.
    pub is_last: bool,
    /// The action's server may have seen the key: in a failed attempt, in one whose worker died, or before a retry.
    pub is_repeat: bool,
    pub idempotency_key: String,
}

/// Leased calls of one action. They stay leased until each is finished, or else until their lease expires.
pub struct Calls {
    running: Option<Running>,
    queue: Arc<Queue>,
    /// How long an attempt may take.
    timeout: Duration,
    is_probe: bool,
    open: BTreeMap<Address, Call>,
    _room: Vec<Taken>,
}

/// Leases up to `slots` of a flight's calls, and returns the attempts to make. The rest come again in a later flight.
pub async fn take_calls(runner: &Runner, message: &FlightMessage, slots: u32) -> Result<Option<(Calls, Vec<Attempt>)>> {
    runner.room().share(Work::Calls, take(runner, message, slots)).await
}

async fn take(runner: &Runner, message: &FlightMessage, slots: u32) -> Result<Option<(Calls, Vec<Attempt>)>> {
    let Some(mut running) = runner.lease(message, slots).await? else { return Ok(None) };
    let (snapshot, lane) = (running.config.snapshot(), running.lane.clone());
    snapshot.check_usable()?;
    // An input is held as it is stored, decoded, and as the body of its request.
    let _room = room::keep(3 * running.batch.bytes()).await?;
    let action = if let Lane::Action(name) = &lane { snapshot.catalog.unpinned.actions.get(name) } else { None };
    let (Some(action), Some(queue)) = (action, snapshot.queue(&lane)) else {
        return Err(Error::Unavailable(format!("expected a lane of a deployed action, found {lane}")));
    };
    let rules = Rules { lane: &lane, queue, is_probe: snapshot.breaker(&lane).is_some() };
    let (addresses, mut open, mut attempts) = (running.batch.addresses(), BTreeMap::new(), Vec::new());
    let cascades = CascadeRows::above_batch(&running.batch).await?;
    for address in &addresses {
        let (record, now) = (running.batch.record(address), running.batch.now());
        if is_set_aside(&record) {
            continue;
        }
        let was_cut_short = record.strikes > 0 || runner.may_have_begun(&running);
        match call::begin(&running.batch, record.clone(), &lane, &cascades).await {
            // The call fails for good, so that its case has a broken item that can be skipped as well as retried.
            Ok(Begun::Attempt(call)) if record.strikes >= STRIKES => {
                let failure = Reply::Failure {
                    message: KILLS_WORKERS.into(),
                    status: None,
                    body: Default::default(),
                    retry_after: None,
                };
                running.conclude(address, Ok(call::end(record, call, failure, &rules, now, 0.0)))?;
            }
            Ok(Begun::Attempt(call)) => {
                attempts.push(Attempt {
                    address: address.clone(),
                    case: call.order.case.to_string(),
                    action: action.clone(),
                    input: call.order.input.clone(),
                    number: call.failures + 1,
                    is_last: rules.is_last_attempt(call.failures + 1),
                    is_repeat: was_cut_short || call.waiting.is_some() || call.order.retries.is_some(),
                    idempotency_key: call.order.idempotency_key.clone(),
                });
                open.insert(address.clone(), call);
            }
            Ok(Begun::Nothing(changes)) => running.conclude(address, Ok(changes))?,
            Err(error @ Error::Damaged { .. }) => {
                running.conclude(address, Ok(call::give_up(record, &error, &rules, now)))?
            }
            Err(error) => running.conclude(address, Err(error))?,
        }
    }
    if rules.is_probe && attempts.is_empty() {
        breaker::refund_probe(&running.batch.storage, &lane).await?;
    }
    running.batch.allow(action.timeout);
    let mut calls = Calls {
        running: Some(running),
        queue: queue.clone(),
        timeout: action.timeout,
        is_probe: rules.is_probe,
        open,
        _room,
    };
    // Calls that were cancelled or are not due must not stay leased behind a slow attempt.
    if addresses.len() > attempts.len() {
        calls.finish(Vec::new()).await?;
    }
    Ok(Some((calls, attempts)))
}

impl Drop for Calls {
    /// The server may still be at work on an open call. If the lease is left to expire, the call gets a strike, which tells
    /// the next worker that it is a repeat.
    fn drop(&mut self) {
        self.running.iter().filter(|_| !self.open.is_empty()).for_each(|running| running.batch.abandon());
    }
}

impl Calls {
    /// Commits how some of the attempts went. After an error all the open calls are due again, and nothing more can be
    /// finished.
    pub async fn finish(&mut self, replies: Vec<(Address, Reply)>) -> Result<()> {
        let mut running = self.running.take().ok_or(casework_store::Error::Fenced)?;
        let (config, lane) = (running.config.clone(), running.lane.clone());
        running.batch.advance_to(config.snapshot().now(config.storage.real_now().await?));
        let (rules, now) = (Rules { lane: &lane, queue: &self.queue, is_probe: self.is_probe }, running.batch.now());
        let (count, mut streak) = (replies.len() as u64, Streak::default());
        for (address, reply) in replies {
            let Some(call) = self.open.remove(&address) else { continue };
            streak.note(&reply);
            let changes = call::end(running.batch.record(&address), call, reply, &rules, now, config.storage.jitter());
            running.conclude(&address, Ok(changes))?;
        }
        // This comes before the commit, so that a retry finds the breaker as these replies leave it.
        if let Err(error) = breaker::feed(&config, &lane, &self.queue, streak, now).await {
            tracing::warn!(%error, "some replies were not counted by their action's breaker");
        }
        // A reply takes its call's place. If a full store refused it, the action would be called over and over.
        running.batch.apply(Changes::default().even_if_full());
        self.running = running.commit_keeping(self.open.keys().cloned().collect()).await?;
        self.running.iter().for_each(|running| running.batch.allow(self.timeout));
        config.storage.observe(Measure::Jobs(&lane, count));
        Ok(())
    }
}
