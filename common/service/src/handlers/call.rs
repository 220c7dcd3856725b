//! A call is a record of its own, so that no case is leased while an action runs. A worker makes the attempt between
//! [`begin`] and [`end`].

use std::time::Duration;

use casework_calendar::Instant;
use casework_engine::{CallFailure, CallLetter, CallOrder, CaseLetter, Id, Json, Lane, shorten};
use casework_model::Queue;
use minicbor::{Decode, Encode};

use crate::cases::cascades::CascadeRows;
use crate::delay;
use crate::error::{Error, Result};
use crate::storage::{Batch, Changes, Due, Record, Update};

/// A `Retry-After` beyond this is taken for a mistake.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Encode, Decode)]
pub(crate) struct Call {
    #[n(0)]
    pub order: CallOrder,
    #[n(1)]
    pub failures: u32,
    /// When the next attempt is due, and why the last one failed.
    #[n(2)]
    pub waiting: Option<(Instant, String)>,
}

/// How an attempt went.
#[derive(Clone, Debug)]
pub enum Reply {
    Success(Json),
    Failure {
        message: String,
        status: Option<u16>,
        body: Json,
        /// `None` if trying again is pointless; else the least time to wait.
        retry_after: Option<Duration>,
    },
}

impl Reply {
    /// The length of what it carries.
    pub fn bytes(&self) -> usize {
        let (Self::Success(body) | Self::Failure { body, .. }) = self;
        body.bytes()
    }

    /// As the metrics name it.
    pub fn outcome(&self) -> &'static str {
        match self {
            Self::Success(_) => "success",
            Self::Failure { retry_after: Some(_), .. } => "retryable",
            Self::Failure { retry_after: None, .. } => "permanent",
        }
    }
}

pub(crate) enum Begun {
    /// An attempt is to be made now.
    Attempt(Call),
    /// The call has been cancelled, or is not due here yet.
    Nothing(Changes),
}

/// The rules for the attempts of one action's calls.
pub(crate) struct Rules<'a> {
    pub lane: &'a Lane,
    pub queue: &'a Queue,
    /// The action's breaker is open. A probe uses up no attempt.
    pub is_probe: bool,
}

impl Rules<'_> {
    /// Whether a call fails for good if its attempt of this number does.
    pub fn is_last_attempt(&self, number: u32) -> bool {
        !self.is_probe && number >= self.queue.max_attempts
    }
}

/// Applies a call's mail. The mail stays in the store until the attempt has ended.
pub(crate) async fn begin(batch: &Batch, record: Record, lane: &Lane, cascades: &CascadeRows) -> Result<Begun> {
    let (mut call, now) = (record.value::<Call>()?, batch.now());
    for (_, letter) in record.letters::<CallLetter>()? {
        call = match letter {
            CallLetter::Make(order) => Some(Call { order, failures: 0, waiting: None }),
            CallLetter::Cancel => None,
        };
    }
    let Some(call) = call else { return Ok(Begun::Nothing(delete(record, lane, now).into())) };
    let own_lane = Lane::Action(call.order.action.clone());
    let update = match &call.waiting {
        // A purged case of the same id had a call of the same number, to this lane's action.
        _ if own_lane != *lane => record.put(&call, Due::on(lane, None).and(&own_lane, now)).with_mail_read(lane, now),
        Some((at, _)) if *at > now => record.keep(Due::on(lane, *at)),
        // The case is not told, as its withdrawal cancels the call.
        _ if cascades.stop(batch, &call.order).await? => delete(record, lane, now),
        _ => return Ok(Begun::Attempt(call)),
    };
    Ok(Begun::Nothing(update.into()))
}

/// Deletes a call that cannot be read, and tells its case that it failed. The case has its input, so a retry makes it anew.
pub(crate) fn give_up(record: Record, error: &Error, rules: &Rules, now: Instant) -> Changes {
    let (case, call) = (record.address.owner().unwrap_or_default(), Id(record.address.name().parse().unwrap_or(0)));
    let failure = CallFailure { message: error.to_string(), status: None, body: Default::default(), attempts: 1 };
    let (queue, result) = (rules.queue.name.clone(), Err(Box::new(failure)));
    let ended = CaseLetter::CallEnded { call, queue, result, idempotency_key: None };
    Changes::from(delete(record, rules.lane, now)).sending([ended.to(&case, now)])
}

/// Sets the time of the next attempt, or else deletes the call and tells its case how it went.
pub(crate) fn end(record: Record, mut call: Call, reply: Reply, rules: &Rules, now: Instant, jitter: f64) -> Changes {
    let (attempts, Rules { lane, queue, is_probe }) = (call.failures + 1, rules);
    let result = match reply {
        Reply::Success(reply) => Ok(reply),
        Reply::Failure { message, retry_after: Some(least), .. } if !rules.is_last_attempt(attempts) => {
            let mut wait = Duration::ZERO;
            if !is_probe {
                (call.failures, wait) = (attempts, delay::action(queue, attempts, jitter));
            }
            let wait = wait.max(least.min(LONGEST_RETRY_AFTER)).as_micros().div_ceil(1000);
            let next = now.plus_millis(wait.try_into().unwrap_or(i64::MAX));
            call.waiting = Some((next, shorten(message, 300)));
            return record.put(&call, Due::on(lane, next)).with_mail_read(lane, now).into();
        }
        Reply::Failure { message, status, body, .. } => {
            Err(Box::new(CallFailure { message: shorten(message, 300), status, body, attempts }))
        }
    };
    let idempotency_key = Some(call.order.idempotency_key);
    let ended = CaseLetter::CallEnded { call: call.order.call, queue: queue.name.clone(), result, idempotency_key };
    Changes::from(delete(record, lane, now)).sending([ended.to(&call.order.case, now)])
}

/// Mail that was not loaded may order the call anew, so the record then stays due.
fn delete(record: Record, lane: &Lane, now: Instant) -> Update {
    record.delete(Due::on(lane, None)).with_mail_read(lane, now)
}
