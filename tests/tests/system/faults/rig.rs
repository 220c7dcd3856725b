//! A fleet of an API, two schedulers and two workers, with its servers and its load.

use std::time::Duration;

use casework_broker::RabbitBroker;
use casework_servers::{RabbitMq, Redis};
use casework_tests::{Fleet, Launch, Process, until};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::servers::{Server, Servers};
use super::workload::Workload;
use super::{items, program};

/// Between the stories of a scenario's load.
pub const PERIOD: Duration = Duration::from_millis(500);
/// Short, so that scenarios do not wait long for a dead process's leases.
pub const LEASE: Duration = Duration::from_secs(2);

pub struct Rig<'a> {
    pub load: Workload,
    pub fleet: Fleet,
    /// Workers that pull over HTTP. Most scenarios have none.
    pub clients: Vec<Process>,
    /// Which scheduler, worker, client, primary or replica the next fault hits, counting round and round.
    pub victim: usize,
    pub servers: Servers<'a>,
    /// Counts the cases that faults create, for their ids.
    names: u32,
}

/// Fewer partitions keep many idle fleets cheap in a debug build.
pub fn quick() -> Launch {
    defaults().env("CASEWORK_LEASE", &format!("{}s", LEASE.as_secs())).env("CASEWORK_PARTITIONS", "4")
}

pub fn defaults() -> Launch {
    Launch::new(program(), &[])
}

/// One fleet starts at a time, as creating quorum queues is RabbitMQ's heaviest work.
pub async fn start(settings: Launch, redis: &str, amqp: &str) -> (Fleet, Workload) {
    static STARTING: Mutex<()> = Mutex::const_new(());
    let _turn = STARTING.lock().await;
    let fleet = Fleet::start_on(settings, redis, amqp, 2, 2).await;
    let load = Workload::deploy(fleet.api.api()).await;
    let is_consumed = |queue: &Value| queue["name"] == "sla" && queue["consumers"].as_u64() >= Some(2);
    load.client.api.wait_for("/v1/queues", |queues| items(queues).iter().any(is_consumed)).await;
    (fleet, load)
}

impl<'a> Rig<'a> {
    /// With no load, on a Redis of its own.
    pub async fn idle(settings: Launch, rabbit: &'a RabbitMq) -> Self {
        Self::on(settings, Servers::single(rabbit, None)).await
    }

    /// With no load.
    pub async fn on(mut settings: Launch, servers: Servers<'a>) -> Self {
        if let Some(postgres) = servers.postgres {
            settings = settings.env("CASEWORK_DATABASE", &postgres.url());
        }
        let (fleet, load) = start(settings, &servers.route(Server::Redis), &servers.route(Server::Rabbit)).await;
        Self { load, fleet, clients: Vec::new(), victim: 0, servers, names: 0 }
    }

    pub async fn loaded(settings: Launch, rabbit: &'a RabbitMq) -> Self {
        let mut rig = Self::idle(settings, rabbit).await;
        rig.load.flow(PERIOD).await;
        rig
    }

    pub fn name(&mut self, kind: &str) -> String {
        self.names += 1;
        format!("{kind}-{}", self.names)
    }

    /// The fleet's queues, past the proxy.
    pub fn broker(&self) -> RabbitBroker {
        RabbitBroker::new(&self.servers.amqp, &self.fleet.namespace).unwrap()
    }

    /// For each primary, a connection past the proxy, and the keys of the hashes that hold its records by id.
    pub fn records(&self) -> Vec<(redis::Connection, Vec<String>)> {
        let open = |primary: &Redis| {
            let keys = primary.cli(&["keys", "casework:*}:meta"]);
            (connect(primary), keys.lines().map(|key| key.replace(":meta", ":heads")).collect())
        };
        self.servers.primaries().into_iter().map(open).collect()
    }

    /// Starts whichever processes have ended, and waits until all are ready.
    pub async fn revive(&mut self) {
        for process in self.fleet.processes().chain(&mut self.clients) {
            if process.status().is_some() {
                process.respawn();
            }
        }
        for process in self.fleet.processes() {
            process.ready().await;
        }
    }

    pub async fn stop_workers(&mut self) {
        for worker in &mut self.fleet.workers {
            assert!(worker.stop().await.success());
        }
    }

    /// How many jobs the running schedulers have made due again: the cause is `lease_expired` or `message_lost`.
    pub async fn recovered(&self, cause: &str) -> f64 {
        total(&self.fleet.schedulers, &format!(r#"casework_jobs_recovered_total{{cause="{cause}""#)).await
    }

    /// Holds every timer while something is set up.
    pub async fn without_timers<T>(&self, work: impl Future<Output = T>) -> T {
        self.load.client.post("/v1/queues/sla/pause", json!({})).await;
        let result = work.await;
        self.load.client.post("/v1/queues/sla/resume", json!({})).await;
        result
    }
}

pub fn connect(redis: &Redis) -> redis::Connection {
    redis::Client::open(redis.url()).unwrap().get_connection().unwrap()
}

pub async fn total(processes: &[Process], series: &str) -> f64 {
    let mut total = 0.0;
    for process in processes {
        total += process.api().metric(series).await.unwrap_or(0.0);
    }
    total
}

/// Waits until each says that it is alive but not ready.
pub async fn unready(processes: impl Iterator<Item = &mut Process>) {
    for api in processes.map(|process| process.api()) {
        until("a process is unready", async || api.get("/readyz").await.status == 503).await;
        assert_eq!(api.get("/healthz").await.status, 200);
    }
}
