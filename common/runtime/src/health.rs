//! The loops that every process keeps beside its work: one on each server's health, and its heartbeat.

use std::time::Duration;

use casework_service::engine::Lane;
use casework_service::members::HEARTBEAT;
use casework_service::{copy, members};
use tokio::time::{Interval, MissedTickBehavior, timeout};

use crate::fleet::answer;
use crate::{Node, Role, otlp};

pub(crate) const STORE: &str = "store";
pub(crate) const BROKER: &str = "broker";
/// Keeps a process unready until its first heartbeat, so that one that is ready is also listed in the fleet.
pub(crate) const MEMBERSHIP: &str = "membership";
const CHECK: Duration = Duration::from_secs(1);
/// A server that is frozen rather than dead makes the process unready after this long.
const PATIENCE: Duration = Duration::from_secs(3);
const OLD_QUEUES_RETRY: Duration = Duration::from_secs(30);

/// What a process does in the fleet.
pub struct Membership {
    pub roles: Vec<Role>,
    /// The queues that a worker is limited to, if any.
    pub queues: Vec<String>,
}

impl Membership {
    pub fn of(roles: &[Role]) -> Self {
        Self { roles: roles.into(), queues: Vec::new() }
    }

    pub(crate) fn needs_broker(&self) -> bool {
        self.roles != [Role::Api]
    }
}

fn every(period: Duration) -> Interval {
    let mut interval = tokio::time::interval(period);
    interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
    interval
}

/// Logs a server's going and coming back, once each. Returns whether it is up.
fn log_change<T>(server: &str, was_up: bool, health: &Result<T, String>) -> bool {
    match health {
        Ok(_) if !was_up => tracing::info!("the {server} is back"),
        Err(error) if was_up => tracing::warn!(error, "the {server} is down, and will be tried until it is back"),
        _ => {}
    }
    health.is_ok()
}

impl Node {
    pub(crate) async fn watch_store(&self) {
        let (mut checks, mut is_up, mut told) = (every(CHECK), true, Vec::new());
        loop {
            checks.tick().await;
            let health = answer("the store", PATIENCE, self.service.storage.health()).await;
            is_up = log_change(STORE, is_up, &health);
            self.note_readiness(STORE, &health);
            self.metrics.note_store(health.as_ref().ok());
            if let Ok(health) = health {
                let findings = [health.risks, health.warnings, health.outages].concat();
                for finding in findings.iter().filter(|finding| !told.contains(*finding)) {
                    tracing::warn!("{finding}");
                }
                told = findings;
            }
        }
    }

    /// An idle API would otherwise miss a deploy, and be unable to catch up once the configuration's partition is down.
    pub(crate) async fn watch_configuration(&self, membership: &Membership) {
        if membership.roles != [Role::Api] {
            return;
        }
        let mut checks = every(CHECK);
        loop {
            checks.tick().await;
            if let Err(error) = self.service.config.acknowledged().await {
                tracing::debug!(%error, "the configuration was not read");
            }
        }
    }

    /// A process that only serves the API stays ready while the broker is down, as the API writes only to the store.
    pub(crate) async fn watch_broker(&self, membership: &Membership) {
        let (mut checks, mut is_up) = (every(CHECK), true);
        loop {
            checks.tick().await;
            // The broker bounds its own waits, and giving up sooner would never let a slow connection open.
            let health = self.broker.health().await.map_err(|error| error.to_string());
            is_up = log_change(BROKER, is_up, &health);
            if membership.needs_broker() {
                self.note_readiness(BROKER, &health);
            }
            self.metrics.note_broker(is_up);
            *self.broker_watch.health.lock() = Some(health);
        }
    }

    /// Deletes the queue that 0.1.0 kept for each action. The calls that its messages stood for are in the store.
    pub(crate) async fn delete_old_queues(&self, membership: &Membership) {
        let delete = async || {
            let lanes = self.service.config.refresh().await.map_err(|error| error.to_string())?.lanes();
            for lane in lanes.iter().filter(|lane| matches!(lane, Lane::Action(_))) {
                self.broker.delete(&lane.name()).await.map_err(|error| error.to_string())?;
            }
            Ok::<_, String>(())
        };
        while membership.roles.contains(&Role::Scheduler)
            && let Err(error) = delete().await
        {
            tracing::debug!(error, "the queues of casework 0.1.0 have yet to be deleted");
            tokio::time::sleep(OLD_QUEUES_RETRY).await;
        }
    }

    /// Only an API looks, as a worker's copier reports for itself. No process is unready for the database's sake.
    pub(crate) async fn watch_database(&self, membership: &Membership) {
        let (mut checks, mut is_up) = (every(CHECK), true);
        while membership.roles.contains(&Role::Api) && self.service.reader.database().is_some() {
            checks.tick().await;
            let health = self.check_database().await;
            is_up = log_change("database", is_up, &health);
            *self.database_health.lock() = Some(health);
        }
    }

    /// The database bounds its own waits.
    pub(crate) async fn check_database(&self) -> Result<String, String> {
        copy::health(&self.service.reader).await.map(Into::into).map_err(|error| error.to_string())
    }

    fn note_readiness<T>(&self, part: &str, health: &Result<T, String>) {
        match health {
            Ok(_) => self.readiness.clear_trouble(part),
            Err(error) => self.readiness.set_trouble(part, error),
        };
    }

    /// Beats until the node stops, and then leaves the fleet. A beat that fails is simply missed.
    pub(crate) async fn beat(&self, Membership { roles, queues }: &Membership) {
        let host = hostname::get().unwrap_or_default().to_string_lossy().into_owned();
        let join = || members::new_member(&self.service.storage, roles.clone(), queues.clone(), host.clone());
        let Some(mut member) = self.persist("joining", join).await else { return };
        let mut beats = every(HEARTBEAT);
        while self.stop.run_until_cancelled(beats.tick()).await.is_some() {
            member.telemetry_error = otlp::TROUBLE.lock().clone();
            let beat = members::beat(&self.service.reader, &member, self.metrics.take_lateness());
            if let Err(error) = answer("the store", PATIENCE, beat).await {
                tracing::debug!(error, "a heartbeat was missed");
            }
            self.readiness.clear_trouble(MEMBERSHIP);
        }
        if !matches!(timeout(CHECK, members::leave(&self.service.storage, &member)).await, Ok(Ok(()))) {
            tracing::debug!("the store was not told of this stop, so the process will show as dead");
        }
    }
}
