//! A simulated process. Its tasks cannot be killed, so one that is dead or frozen is stopped at its next step instead.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use casework_runtime::Node;
use casework_service::engine::Observation;
use casework_service::{Measure, Options, Service};
use casework_worker::Worker;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::broker::{Connections, FaultyBroker};
use crate::store::FaultyStore;
use crate::{Fault, Phase, Point, Step, World, millis, workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Api,
    Scheduler,
    Worker,
}

/// One process's way to the store and the broker.
#[derive(Clone)]
pub struct Process {
    pub role: Role,
    life: Arc<Life>,
    /// Absent in the copies that the service itself holds.
    service: Option<Service>,
}

pub struct Life {
    pub(crate) world: World,
    pub(crate) number: usize,
    pub(crate) dead: CancellationToken,
    pub(crate) connections: Mutex<Connections>,
    stop: CancellationToken,
    thaws_at: Mutex<Instant>,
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

impl World {
    pub fn start(&self, role: Role) -> Process {
        self.state().started += 1;
        let life = Life {
            world: self.clone(),
            number: self.state().started,
            dead: CancellationToken::new(),
            connections: Mutex::default(),
            stop: CancellationToken::new(),
            thaws_at: Mutex::new(Instant::now()),
        };
        let line = Process { role, life: Arc::new(life), service: None };
        let world = self.clone();
        let observer = Arc::new(move |measure: Measure| world.count(measure));
        let options = Options { seed: self.below(0..u64::MAX), observer, ..Options::default() };
        let service = Service::new(Arc::new(FaultyStore(line.clone())), options);
        let node =
            || Node { stop: line.stop.clone(), ..Node::new(service.clone(), Arc::new(FaultyBroker(line.clone()))) };
        let caller = line.clone();
        let worker = Worker::new().other_actions(move |call| workload::act(caller.clone(), call));
        match role {
            Role::Api => {}
            Role::Scheduler => line.live(casework_scheduler::run(node())),
            Role::Worker => line.live(worker.run_on(node())),
        }
        let process = Process { service: Some(service), ..line };
        self.note(format_args!("{process} starts"));
        self.state().processes.push(process.clone());
        process
    }

    fn count(&self, measure: Measure) {
        match measure {
            Measure::Turns(turns) if turns.contains(&Observation::Parked) => self.reach("parked behind a lock"),
            Measure::Contended(_) => self.reach("contended"),
            Measure::SetAside => self.reach("set aside"),
            Measure::Garbage => self.reach("garbage"),
            Measure::Recovered { expired, resent } => {
                (0..expired).for_each(|_| self.reach("lease expired"));
                (0..resent).for_each(|_| self.reach("resent"));
            }
            _ => {}
        }
    }
}

impl Process {
    /// Runs the role, whose end is the process's.
    fn live(&self, role: impl Future<Output = ()> + Send + 'static) {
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
            self.world.note(format_args!("{self} ends"));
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

    /// Takes the process through a point. Returns a fault that is the step's own to act out.
    pub(crate) async fn pass(&self, step: Step<'_>, phase: Phase) -> Option<Fault> {
        self.running().await;
        // Writes take time, so that they interleave and no loop of them can stop the clock.
        if phase == Phase::Before && !matches!(step, Step::Read | Step::Inquire) {
            tokio::time::sleep(millis(self.world.below(1..3))).await;
            self.running().await;
        }
        let (fault, released) = self.world.fault_at(&Point { process: self, step, phase })?;
        self.world.note(format_args!("{self} meets {fault:?}"));
        self.world.reach(&format!("{} {phase:?} {}", fault.name(), step.name()).to_lowercase());
        match fault {
            Fault::Crash => self.kill(),
            Fault::Freeze(duration) => self.freeze(duration),
            Fault::Delay(duration) => tokio::time::sleep(duration).await,
            Fault::Block => released?.cancelled().await,
            Fault::Fail | Fault::Repeat | Fault::Straggle(_) | Fault::Lose => return Some(fault),
        }
        self.running().await;
        None
    }

    /// Takes a step with the faults that apply to any. `None` if the process is to be told that it failed.
    pub(crate) async fn take<T, F: Future<Output = T>>(
        &self,
        step: Step<'_>,
        fault: Option<Fault>,
        work: impl Fn() -> F,
    ) -> Option<T> {
        match fault {
            Some(Fault::Repeat) => drop(work().await),
            Some(_) => return None,
            None => {}
        }
        if !matches!(step, Step::Read | Step::Inquire) {
            self.world.note(format_args!("{self} {step}"));
        }
        let result = work().await;
        self.pass(step, Phase::After).await.is_none().then_some(result)
    }
}
