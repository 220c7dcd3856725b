//! An action's breaker: counting failures in a row across the fleet, and holding its calls.

use casework_engine::{Address, Kind};
use casework_model::{Breaker, Name};
use minicbor::{Decode, Encode};

use super::reply::Reply;
use crate::config::Configuration;
use crate::error::{Result, unless_damaged};
use crate::storage::{Batch, Changes, Due};

/// What some replies, in order, do to the count.
#[derive(Default)]
pub(super) struct Streak {
    has_success: bool,
    /// Retryable failures since the last success. A refusal says nothing of the server's health.
    failures: u32,
}

impl Streak {
    pub fn note(&mut self, reply: &Reply) {
        match reply {
            Reply::Success(_) => *self = Self { has_success: true, failures: 0 },
            Reply::Failure { retry_after, .. } => self.failures += u32::from(retry_after.is_some()),
        }
    }
}

/// An action's record.
#[derive(Default, Encode, Decode)]
struct Count {
    #[n(0)]
    failures: u32,
}

pub(super) async fn feed(config: &Configuration, action: &Name, breaker: Breaker, streak: Streak) -> Result<()> {
    let (storage, address, mut failures) = (&config.storage, Address::named(Kind("breaker"), action), 0);
    let is_zero = async || matches!(storage.peek(&address).await, Ok(None | Some(Count { failures: 0 })));
    if streak.failures > 0 || (streak.has_success && !is_zero().await) {
        let batch = Batch::lease(storage, &address).await?;
        let record = batch.record(&address);
        let before: Count = unless_damaged(record.value())?.filter(|_| !streak.has_success).unwrap_or_default();
        failures = before.failures.saturating_add(streak.failures);
        batch.commit_with(Changes::from(record.put(&Count { failures }, Due::UNCHANGED)).even_if_full()).await?;
    }
    let is_open = config.snapshot().config.held.contains_key(action);
    if failures >= breaker.failures && !is_open {
        tracing::warn!(%action, failures, "the action's calls are held until a probe succeeds");
        let now = config.snapshot().now(storage.real_now().await?);
        config.change(|config, _| Ok(*config.held.entry(action.clone()).or_insert(now))).await?;
    } else if failures < breaker.failures && is_open && streak.has_success {
        tracing::info!(%action, "a call succeeded, so the action's calls go on");
        config.change(|config, _| Ok(config.held.remove(action))).await?;
    }
    Ok(())
}
