//! Taking calls for a worker that pulls them, which may name several actions, wait, and go away at any moment.

use std::pin::pin;
use std::time::Duration;

use casework_engine::unknown;
use casework_model::{Action, Name};
use futures::future::{Either, select};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::take::{Attempt, BYTES, Terms, take};
use super::{Calls, upkeep, wake};
use crate::config::Snapshot;
use crate::error::{Error, Result, invalid};
use crate::room;

/// What a take may hold before it has to ask for more.
const WEIGHT: usize = 256 << 10;

pub struct Pull {
    pub actions: Vec<String>,
    pub most: usize,
    pub wait: Duration,
    /// By default each action's timeout.
    pub lease: Option<Duration>,
    pub worker: String,
}

pub struct Pulled {
    pub attempt: Attempt,
    pub lease: Duration,
}

/// Waits until there is a call, the wait is over or `stop` comes. If it is dropped, it takes nothing.
pub async fn pull(calls: &Calls, pull: Pull, stop: impl Future<Output = ()>) -> Result<Vec<Pulled>> {
    let config = &calls.reader.config;
    let mut leases = match leases_of(&config.snapshot(), &pull) {
        Err(_) => leases_of(&*config.refresh().await?, &pull)?,
        Ok(leases) => leases,
    };
    // Each action is first as often as any other, which matters when `most` is less than their number.
    let first = (calls.reader.storage.jitter() * leases.len() as f64) as usize;
    leases.rotate_left(first);
    let (deadline, mut stop) = (Instant::now() + pull.wait, pin!(stop));
    let actions: Vec<_> = leases.iter().map(|(action, _)| action.clone()).collect();
    loop {
        // The take runs apart, so that it can give the calls back if this is dropped meanwhile.
        let (sender, receiver) = oneshot::channel();
        let (owner, leases, worker) = (calls.clone(), leases.clone(), pull.worker.clone());
        tokio::spawn(async move {
            if let Err(Ok((unwanted, ..))) = sender.send(take_from(&owner, &leases, pull.most, &worker).await) {
                let tokens = unwanted.into_iter().map(|pulled| pulled.attempt.token).collect();
                _ = upkeep::give_back(&owner, tokens)
                    .await
                    .inspect_err(|error| tracing::debug!(%error, "calls stay leased"));
            }
        });
        let (pulled, rest, held) =
            receiver.await.map_err(|_| Error::Unavailable("the take was cut short".into()))??;
        let left = deadline.saturating_duration_since(Instant::now());
        if !pulled.is_empty() || left.is_zero() {
            room::adopt(held).await;
            return Ok(pulled);
        }
        drop(held);
        if let Either::Left(_) = select(&mut stop, pin!(wake::wait(calls, &actions, rest.min(left)))).await {
            return Ok(Vec::new());
        }
    }
}

fn leases_of(snapshot: &Snapshot, pull: &Pull) -> Result<Vec<(Name, Duration)>> {
    let (actions, mut names) = (&snapshot.catalog.unpinned.actions, Vec::from_iter(&pull.actions));
    if names.is_empty() {
        return Err(invalid("expected at least one of `actions`, found none"));
    }
    names.sort();
    names.dedup();
    let lease = |name: &String| match actions.get(name.as_str()).map(|action| &**action) {
        Some(Action { url: None, name, timeout, .. }) => Ok((name.clone(), pull.lease.unwrap_or(*timeout))),
        Some(_) => Err(invalid(format!("expected an action with no `url`, found {name}, which casework calls itself"))),
        None => Err(invalid(unknown("an action", name, actions.keys().map(Name::as_str)))),
    };
    names.into_iter().map(lease).collect()
}

/// Gives each action an equal share, and then what is left to those that have more. Also returns how long to rest, and
/// the room that the calls take.
async fn take_from(
    calls: &Calls,
    leases: &[(Name, Duration)],
    most: usize,
    worker: &str,
) -> Result<(Vec<Pulled>, Duration, Vec<room::Taken>)> {
    let mut held = vec![calls.reader.storage.room().requests.take(WEIGHT).await?];
    let (mut pulled, mut bytes, mut least_rest) = (Vec::new(), 0, Duration::MAX);
    let mut open = std::collections::VecDeque::from_iter(leases);
    while pulled.len() < most
        && bytes < BYTES
        && let Some(next @ (action, lease)) = open.pop_front()
    {
        let terms = Terms { most: (most - pulled.len()).div_ceil(open.len() + 1), lease: *lease, puller: Some(worker) };
        let took = match take(calls, action, terms).await {
            Err(_) if !pulled.is_empty() => break,
            took => took?,
        };
        bytes += took.attempts.iter().map(|attempt| attempt.input.bytes()).sum::<usize>();
        pulled.extend(took.attempts.into_iter().map(|attempt| Pulled { attempt, lease: *lease }));
        held.extend(took.room);
        least_rest = least_rest.min(took.rest);
        open.extend(took.rest.is_zero().then_some(next));
    }
    // The hint that woke this taker may have been about an action that it did not get to.
    open.iter().for_each(|(action, _)| calls.backlogs.of(action).wake.notify_one());
    Ok((pulled, least_rest, held))
}
