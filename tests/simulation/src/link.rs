//! A process's way to the store and the broker, on which it meets faults.

use std::ops::Deref;

use crate::fault::{Fault, Phase, Point, Step};
use crate::process::Process;
use crate::trace::millis;
use crate::world::World;

#[derive(Clone)]
pub(crate) struct Link {
    pub world: World,
    pub process: Process,
}

impl Deref for Link {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Link {
    /// Takes the process through a point. Returns a fault that is the step's own to act out.
    pub(crate) async fn pass(&self, step: Step<'_>, phase: Phase) -> Option<Fault> {
        self.running().await;
        // Writes take time, so that they interleave and no loop of them can stop the clock.
        if phase == Phase::Before && !matches!(step, Step::Read | Step::Inquire) {
            tokio::time::sleep(millis(self.world.below(1..3))).await;
            self.running().await;
        }
        let (fault, released) = self.world.fault_at(&Point { process: self, step, phase })?;
        self.world.note(format_args!("{} meets {fault:?}", self.process));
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
            self.world.note(format_args!("{} {step}", self.process));
        }
        let result = work().await;
        self.pass(step, Phase::After).await.is_none().then_some(result)
    }
}
