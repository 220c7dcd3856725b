//! Calls: each is a record of its own, so no case is locked while an action runs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use casework_calendar::Instant;
use casework_engine::{CallFailure, CallLetter, CallOrder, CaseLetter, Json, Lane, read_mail, shorten};
use casework_model::{Action, Queue};
use casework_store::RecordId;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Job;
use super::breaker::Streak;
use crate::write::Batch;
use crate::{Error, Measure, Result, Service, delay};

/// A `Retry-After` beyond this is taken for a mistake.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Serialize, Deserialize)]
pub(crate) struct CallState {
    order: CallOrder,
    pub failures: u32,
    /// When the next attempt is due, and why the last one failed.
    pub waiting: Option<(Instant, String)>,
}

/// One attempt of a call, for a worker to make.
#[derive(Clone, Debug)]
pub struct Attempt {
    /// Names the call to [`Calls::finish`].
    pub id: RecordId,
    pub case: String,
    pub action: Arc<Action>,
    pub input: Value,
    /// From 1.
    pub number: u32,
    pub idempotency_key: String,
}

/// How an attempt went.
#[derive(Clone, Debug)]
pub enum Reply {
    Success(Value),
    Failure {
        message: String,
        status: Option<u16>,
        body: Value,
        /// `None` if trying again is pointless; else the least time to wait.
        retry_after: Option<Duration>,
    },
}

/// Leased calls of one action. They stay leased until each is finished, and are due again if this is dropped.
pub struct Calls {
    batch: Option<Batch>,
    lane: Lane,
    queue: Arc<Queue>,
    /// How long an attempt may take.
    timeout: Duration,
    is_probe: bool,
    open: BTreeMap<RecordId, CallState>,
}

impl Service {
    /// Leases up to `slots` of a job's calls, and returns the attempts to make. The rest come again in a later job.
    pub async fn take_calls(&self, job: &Job, slots: u32) -> Result<Option<(Calls, Vec<Attempt>)>> {
        let Some((mut batch, lane)) = self.lease_job(job, slots).await? else { return Ok(None) };
        let snapshot = batch.snapshot.clone();
        let action = if let Lane::Action(name) = &lane { snapshot.catalog.unpinned.actions.get(name) } else { None };
        let (Some(action), Some(queue)) = (action, snapshot.queue(&lane)) else {
            return Err(Error::Unavailable(format!("expected a lane of a deployed action, found {lane}")));
        };
        let (mut open, mut attempts) = (BTreeMap::new(), Vec::new());
        for id in batch.ids() {
            if !batch.admit(&id, &lane)? {
                continue;
            }
            match batch.open_call(&id, &lane) {
                Ok(None) => _ = batch.record(&id).acquit(),
                Ok(Some(state)) => {
                    attempts.push(Attempt {
                        id: id.clone(),
                        case: state.order.case.to_string(),
                        action: action.clone(),
                        input: state.order.input.0.clone(),
                        number: state.failures + 1,
                        idempotency_key: state.order.idempotency_key.clone(),
                    });
                    open.insert(id, state);
                }
                Err(error) => batch.settle(&id, &lane, job.due, Err(error))?,
            }
        }
        let is_probe = snapshot.breaker(&lane).is_some();
        if is_probe && attempts.is_empty() {
            self.refund_probe(&lane).await?;
        }
        batch.allow(action.timeout);
        let mut calls =
            Calls { batch: Some(batch), lane, queue: queue.clone(), timeout: action.timeout, is_probe, open };
        // Calls that were cancelled or are not due must not stay leased behind a slow attempt.
        if calls.batch.as_ref().is_some_and(|batch| batch.ids().len() > attempts.len()) {
            calls.finish(Vec::new()).await?;
        }
        Ok(Some((calls, attempts)))
    }
}

impl Batch {
    /// Applies a call's mail, and returns the call if an attempt is due.
    fn open_call(&mut self, id: &RecordId, lane: &Lane) -> Result<Option<CallState>> {
        let mut state = self.get::<CallState>(id)?;
        for (_, letter) in read_mail::<CallLetter>(&self.record(id).mail)? {
            state = match letter {
                CallLetter::Make(order) => Some(CallState { order, failures: 0, waiting: None }),
                CallLetter::Cancel => None,
            };
        }
        let later =
            state.as_ref().and_then(|state| state.waiting.as_ref()).map(|(at, _)| *at).filter(|at| *at > self.now);
        match (state, later) {
            (None, _) => _ = self.record(id).delete().due(lane, None),
            (Some(_), Some(at)) => _ = self.record(id).due(lane, Some(at)),
            (state, None) => return Ok(state),
        }
        Ok(None)
    }
}

impl Calls {
    /// Whether a call fails for good if its attempt of this number does. Probes use up no attempts.
    pub fn is_last_attempt(&self, number: u32) -> bool {
        !self.is_probe && number >= self.queue.max_attempts
    }

    /// Commits how some of the attempts went. After an error all the open calls are due again, and nothing more can be
    /// finished.
    pub async fn finish(&mut self, replies: Vec<(RecordId, Reply)>) -> Result<()> {
        let mut batch = self.batch.take().ok_or(casework_store::Error::Fenced)?;
        let service = batch.service.clone();
        batch.now = batch.now.max(service.snapshot().now(service.real_now().await?));
        let (count, mut streak) = (replies.len() as u64, Streak::default());
        for (id, reply) in replies {
            let Some(state) = self.open.remove(&id) else { continue };
            streak.note(&reply);
            self.conclude(&mut batch, &id, state, reply)?;
        }
        // First, while the calls still count as running: a retry must find the breaker as these replies leave it.
        if let Err(error) = service.feed_breaker(&self.lane, &self.queue, streak, batch.now).await {
            tracing::warn!(%error, "some replies were not counted by their action's breaker");
        }
        // A reply takes its call's place. If a full store refused it, the action would be called over and over.
        batch.frees = true;
        self.batch = batch.commit_keeping(self.lane.clone(), self.open.keys().cloned().collect()).await?;
        self.batch.iter().for_each(|batch| batch.allow(self.timeout));
        service.observe(Measure::Jobs(&self.lane, count));
        Ok(())
    }

    fn conclude(&self, batch: &mut Batch, id: &RecordId, mut state: CallState, reply: Reply) -> Result<()> {
        let (now, attempts) = (batch.now, state.failures + 1);
        // It is the attempt that could kill a worker, so the strikes have stood until now.
        batch.record(id).acquit();
        let result = match reply {
            Reply::Success(reply) => Ok(Json(reply)),
            Reply::Failure { message, retry_after: Some(least), .. } if !self.is_last_attempt(attempts) => {
                let mut wait = Duration::ZERO;
                if !self.is_probe {
                    state.failures = attempts;
                    wait = delay::action(&self.queue, attempts, batch.service.jitter());
                }
                let wait = wait.max(least.min(LONGEST_RETRY_AFTER)).as_micros().div_ceil(1000);
                let next = now.plus_millis(wait.try_into().unwrap_or(i64::MAX));
                state.waiting = Some((next, shorten(message, 300)));
                batch.put(id, &state)?.consume_mail().due(&self.lane, Some(next));
                return Ok(());
            }
            Reply::Failure { message, status, body, .. } => {
                Err(Box::new(CallFailure { message: shorten(message, 300), status, body: Json(body), attempts }))
            }
        };
        let ended = CaseLetter::CallEnded { call: state.order.call, queue: self.queue.name.clone(), result };
        batch.letters.push(ended.to(&state.order.case, now)?);
        batch.record(id).delete().due(&self.lane, None);
        Ok(())
    }
}
