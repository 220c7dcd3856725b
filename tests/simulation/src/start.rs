//! Starting a role in a simulated process.

use std::sync::Arc;

use casework_runtime::Node;
use casework_service::engine::Observation;
use casework_service::{Measure, Options, Service};
use casework_worker::Worker;

use crate::broker::FaultyBroker;
use crate::link::Link;
use crate::store::FaultyStore;
use crate::{Process, Role, World, workload};

impl World {
    pub fn start(&self, role: Role) -> Process {
        self.state().started += 1;
        let mut process = Process::new(role, self.state().started, self.trace.clone());
        let line = Link { world: self.clone(), process: process.clone() };
        let world = self.clone();
        let observer = Arc::new(move |measure: Measure| world.count(measure));
        let options = Options { seed: self.below(0..u64::MAX), observer, ..Options::default() };
        let service = Service::new(Arc::new(FaultyStore(line.clone())), options);
        let node =
            || Node { stop: line.stop.clone(), ..Node::new(service.clone(), Arc::new(FaultyBroker(line.clone()))) };
        let worker = workload::OWN_ACTIONS.into_iter().fold(Worker::new(), |worker, action| {
            let caller = line.clone();
            worker.action(action, move |call| workload::act(caller.clone(), call))
        });
        match role {
            Role::Api => {}
            Role::Scheduler => line.live(casework_scheduler::run(node())),
            Role::Worker => line.live(worker.run_on(node())),
        }
        process.service = Some(service);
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
