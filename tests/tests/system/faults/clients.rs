//! Workers that pull through the real clients, and signals by key, while each thing that they rely on is killed.

use casework_servers::RabbitMq;
use casework_tests::{Launch, Received, until};

use super::fault::Fault::*;
use super::fault::{Role, Until};
use super::outages::{PAST_THE_LEASE, TRIES};
use super::rig::{PERIOD, Rig, quick};
use super::servers::Server;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

impl Rig<'_> {
    /// Each passes its calls on to the actions' server, which so witnesses them as it does any others.
    pub fn start_clients(&mut self, concurrency: u32) {
        let (api, concurrency) = (self.fleet.api.api(), concurrency.to_string());
        let start = |(program, script)| {
            let script = format!("{ROOT}/tests/system/faults/{script}");
            let launch = Launch::new(program, &[&script, &api.url, &self.load.mock.url, &concurrency]);
            launch.env("PYTHONPATH", &format!("{ROOT}/../clients/python/src")).spawn()
        };
        self.clients = [("node", "worker.mjs"), ("python3", "worker.py")].map(start).into();
        self.load.client.is_for_clients = true;
    }

    fn begun_by_victim(&self) -> usize {
        let is_its = |call: &&Received| {
            let client = usize::from(call.header("user-agent").starts_with("Python"));
            call.path == "/pulled" && call.body["input"]["how"].is_number() && client == self.victim
        };
        self.load.mock.received().iter().filter(is_its).count()
    }

    /// How many pulled calls have had another attempt, without having failed.
    fn taken_again(&self) -> usize {
        let is_one = |call: &&Received| {
            call.path == "/pulled" && call.body["input"]["how"].is_number() && call.header("casework-attempt") != "1"
        };
        self.load.mock.received().iter().filter(is_one).count()
    }
}

#[test]
#[ignore = "needs Redis, RabbitMQ, Node and Python"]
fn each_case_takes_one_result_and_each_signal_ends_one_wait_whatever_is_killed() {
    super::run(async {
        let rabbit = RabbitMq::start();
        let mut rig = Rig::idle(quick(), &rabbit).await;
        rig.start_clients(4);
        rig.load.flow(PERIOD).await;
        rig.load.catch_up().await;
        for (victim, fault) in [0, 1].into_iter().flat_map(|it| [(it, Kill(Role::Client)), (it, Freeze(Role::Client))])
        {
            let (before, mut tries) = (rig.taken_again(), 0..TRIES);
            rig.victim = victim;
            while rig.taken_again() == before {
                assert!(tries.next().is_some(), "{fault:?} never caught client {victim} with a call");
                // A client that has just been started again may take longer than a try to get going.
                let begun = rig.begun_by_victim();
                until("the client begins a call", async || rig.begun_by_victim() > begun).await;
                rig.get_over(fault, Until::CaughtUp).await;
            }
        }
        for fault in [Kill(Role::Api), Crash(Server::Redis), Crash(Server::Rabbit), CrashEverything] {
            rig.get_over(fault, PAST_THE_LEASE).await;
            assert!(rig.clients.iter_mut().all(|client| client.status().is_none()));
        }
        rig.load.check().await;
    });
}
