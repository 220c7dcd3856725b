//! A simulated process. Its tasks cannot be killed, so one that is dead or frozen is stopped at its next step instead.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use casework_broker::{Acknowledge, Delivery};
use casework_service::Service;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::trace::Trace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Api,
    Scheduler,
    Worker,
}

#[derive(Clone)]
pub struct Process {
    pub role: Role,
    life: Arc<Life>,
    /// Absent in the copies that the service itself holds.
    pub(crate) service: Option<Service>,
}

pub struct Life {
    trace: Trace,
    pub(crate) number: usize,
    pub(crate) dead: CancellationToken,
    pub(crate) connections: Mutex<Connections>,
    pub(crate) stop: CancellationToken,
    thaws_at: Mutex<Instant>,
}

/// What a process's connections hold. The broker takes it all back when the process dies.
#[derive(Default)]
pub(crate) struct Connections {
    pub serial: u64,
    pub consumers: BTreeMap<u64, BoxStream<'static, Delivery>>,
    pub receipts: BTreeMap<u64, Box<dyn Acknowledge>>,
}

impl Deref for Process {
    type Target = Life;

    fn deref(&self) -> &Life {
        &self.life
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}#{}", self.role, self.number)
    }
}

impl Process {
    pub(crate) fn new(role: Role, number: usize, trace: Trace) -> Self {
        let (dead, stop, connections) = Default::default();
        let life = Life { trace, number, dead, connections, stop, thaws_at: Mutex::new(Instant::now()) };
        Self { role, life: Arc::new(life), service: None }
    }

    /// Runs the role, whose end is the process's.
    pub(crate) fn live(&self, role: impl Future<Output = ()> + Send + 'static) {
        let process = self.clone();
        tokio::spawn(async move {
            process.dead.run_until_cancelled(role).await;
            process.kill();
        });
    }

    pub fn service(&self) -> Service {
        self.service.clone().expect("a process that a world started")
    }

    pub fn is_alive(&self) -> bool {
        !self.dead.is_cancelled()
    }

    /// As `kill -9`.
    pub fn kill(&self) {
        if self.is_alive() {
            self.trace.note(format_args!("{self} ends"));
            self.dead.cancel();
            self.stop.cancel();
            drop(std::mem::take(&mut *self.connections.lock()));
        }
    }

    /// As SIGTERM.
    pub fn drain(&self) {
        self.stop.cancel();
    }

    /// As SIGSTOP, with SIGCONT after a while.
    pub fn freeze(&self, duration: Duration) {
        let mut thaws_at = self.thaws_at.lock();
        *thaws_at = (Instant::now() + duration).max(*thaws_at);
    }

    pub(crate) fn frozen_for(&self) -> Duration {
        self.thaws_at.lock().saturating_duration_since(Instant::now())
    }

    /// Returns when the process is running, which a dead one never is.
    pub(crate) async fn running(&self) {
        while !self.frozen_for().is_zero() {
            tokio::time::sleep(self.frozen_for()).await;
        }
        if !self.is_alive() {
            std::future::pending().await
        }
    }
}
