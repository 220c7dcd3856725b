//! Everything that goes wrong, each with what must be seen while it lasts.

use std::time::{Duration, Instant};

use casework_broker::{Broker, Message};
use casework_servers::Proxy;
use casework_service::calendar;
use casework_service::jobs::FlightMessage;
use casework_store::{Partition, Token};
use casework_tests::{Process, until};
use redis::Commands;
use serde_json::json;

use super::rig::{Rig, connect, total, unready};
use super::servers::{Node, Server};
use super::workload::{Workload, caller, task};

/// The broker's queues that workers consume.
const QUEUES: [&str; 4] = ["sla", "flow-dependencies", "inbox", "chores"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Api,
    Scheduler,
    Worker,
    Client,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Kill(Role),
    Freeze(Role),
    RollingRestart,
    KillNode(Node),
    FreezeNode(Node),
    Crash(Server),
    CrashEverything,
    Cut(Server),
    BlackHole(Server),
    WipeBroker,
    PurgeQueues,
    DeleteQueues,
    MemoryAlarm,
    Garbage,
    FlushScripts,
    FullRedis,
    CorruptRecord,
    SlowCalls,
    HalfBatch,
    HalfFanOut,
}

/// When a fault ends.
#[derive(Clone, Copy)]
pub enum Until {
    Elapsed(Duration),
    /// The rest of the fleet has finished all the work that there was.
    CaughtUp,
}

impl Rig<'_> {
    /// Causes a fault and ends it. It returns how long the work took to catch up, if it waited for that, once every
    /// process is ready again.
    pub async fn suffer(&mut self, fault: Fault, until: Until) -> Duration {
        let mut lasted = Duration::ZERO;
        let mut last = async |load: &mut Workload| {
            let began = Instant::now();
            match until {
                Until::Elapsed(span) => tokio::time::sleep(span).await,
                Until::CaughtUp => load.catch_up().await,
            }
            lasted = began.elapsed();
        };
        match fault {
            Fault::Kill(role) => {
                self.process(role).kill();
                last(&mut self.load).await;
            }
            Fault::Freeze(role) => {
                self.process(role).signal("STOP");
                last(&mut self.load).await;
                self.process(role).signal("CONT");
            }
            Fault::RollingRestart => {
                for process in self.fleet.processes() {
                    assert!(process.stop().await.success());
                    process.restart().await;
                }
            }
            Fault::KillNode(node) => {
                let target = self.servers.node(node, self.victim);
                target.signal("KILL");
                last(&mut self.load).await;
                target.restart();
            }
            Fault::FreezeNode(node) => {
                let target = self.servers.node(node, self.victim);
                target.signal("STOP");
                last(&mut self.load).await;
                target.signal("CONT");
            }
            Fault::Crash(server) => {
                self.servers.kill(server);
                self.notice(server).await;
                last(&mut self.load).await;
                self.servers.restart(server);
            }
            Fault::CrashEverything => {
                self.servers.kill(Server::Redis);
                self.fleet.processes().for_each(Process::kill);
                self.servers.kill(Server::Rabbit);
                // They come back before their servers do.
                self.fleet.processes().for_each(Process::respawn);
                self.servers.postgres.inspect(|postgres| postgres.restart());
                self.servers.restart(Server::Redis);
                self.servers.restart(Server::Rabbit);
            }
            Fault::Cut(server) | Fault::BlackHole(server) => {
                let harm = if matches!(fault, Fault::Cut(_)) { Proxy::cut } else { Proxy::black_hole };
                self.servers.proxies(server).iter().for_each(harm);
                self.notice(server).await;
                last(&mut self.load).await;
                self.servers.proxies(server).iter().for_each(Proxy::heal);
            }
            Fault::WipeBroker | Fault::PurgeQueues | Fault::DeleteQueues => self.lose_messages(fault).await,
            Fault::MemoryAlarm => {
                self.servers.rabbits[0].ctl(&["set_vm_memory_high_watermark", "absolute", "1MB"]);
                unready(self.fleet.schedulers.iter_mut()).await;
                last(&mut self.load).await;
                self.servers.rabbits[0].ctl(&["set_vm_memory_high_watermark", "0.6"]);
            }
            Fault::Garbage => self.litter().await,
            Fault::FlushScripts => {
                for primary in self.servers.primaries() {
                    assert_eq!(primary.cli(&["script", "flush"]), "OK");
                }
            }
            Fault::FullRedis => self.fill_redis(&mut last).await,
            Fault::CorruptRecord => self.corrupt_a_record().await,
            Fault::SlowCalls => {
                let slow: Vec<_> = (0..20).map(|_| caller(Some(&self.name("slow")), "other", json!(8000))).collect();
                self.load.client.create(&slow).await;
            }
            Fault::HalfBatch => _ = self.kill_during_a_batch().await,
            Fault::HalfFanOut => _ = self.kill_during_a_fan_out().await,
        }
        self.revive().await;
        lasted
    }

    fn process(&mut self, role: Role) -> &mut Process {
        match role {
            Role::Api => &mut self.fleet.api,
            Role::Scheduler => &mut self.fleet.schedulers[self.victim % 2],
            Role::Worker => &mut self.fleet.workers[self.victim % 2],
            Role::Client => &mut self.clients[self.victim % 2],
        }
    }

    /// Waits until every process that needs a server is unready. The API has no need of the broker.
    async fn notice(&mut self, server: Server) {
        unready(self.fleet.processes().skip(usize::from(matches!(server, Server::Rabbit)))).await;
    }

    /// The workers stop first, so that there is something to lose.
    async fn lose_messages(&mut self, how: Fault) {
        self.stop_workers().await;
        let broker = self.broker();
        let has_messages = async || broker.inspect("sla").await.ok().flatten().is_some_and(|queue| queue.ready > 0);
        until("the broker holds messages", has_messages).await;
        if matches!(how, Fault::WipeBroker) {
            return self.servers.rabbits[0].wipe();
        }
        self.remove_queues(matches!(how, Fault::DeleteQueues)).await;
        if matches!(how, Fault::DeleteQueues) {
            // Consumers must get over it too.
            self.revive().await;
            self.remove_queues(true).await;
        }
    }

    async fn remove_queues(&self, wholly: bool) {
        let broker = self.broker();
        for queue in QUEUES {
            let removal = async || if wholly { broker.delete(queue).await } else { broker.purge(queue).await };
            until("the broker drops a queue's messages", async || removal().await.is_ok()).await;
        }
    }

    async fn litter(&mut self) {
        let junk = [vec![], vec![0xff, 0, 0xfe], b"{}".to_vec(), vec![b'['; 100_000], vec![b'7'; 2 << 20]];
        let mut messages = Vec::new();
        for queue in QUEUES {
            // These look like jobs, but no scheduler sent them.
            let forged = [0, 9999].map(|partition| FlightMessage {
                partition: Partition(partition),
                lane: queue.into(),
                flight: Token(7),
                due: calendar::Instant::now().plus_millis(86_400_000),
                deferrals: u32::MAX,
                jobs: u32::MAX,
            });
            let bodies = junk.iter().cloned().chain(forged.iter().map(|job| serde_json::to_vec(job).unwrap()));
            messages.extend(bodies.map(|body| Message { queue: queue.into(), body: body.into() }));
        }
        let (broker, dropped) =
            (self.broker(), async || total(&self.fleet.workers, "casework_garbage_messages_total").await);
        let expected = dropped().await + (junk.len() * QUEUES.len()) as f64;
        until("the broker takes the garbage", async || broker.publish(&messages).await.is_ok()).await;
        until("the garbage is dropped", async || dropped().await >= expected).await;
    }

    /// Takes Redis to 90% of its `maxmemory`, and then past all of it.
    async fn fill_redis(&mut self, nearly_full: impl AsyncFnOnce(&mut Workload)) {
        let (spent, api) = (self.name("spent"), self.fleet.api.api());
        self.load.client.post("/v1/cases", task(&spent, 0)).await;
        api.resolved(&spent).await;

        let [redis] = self.servers.primaries()[..] else { panic!("expected one Redis") };
        // With ballast, the clients' buffers are too small a share to matter.
        redis.cli(&["setrange", "ballast", "60000000", "x"]);
        let info: redis::InfoDict = redis::cmd("INFO").arg("memory").query(&mut connect(redis)).unwrap();
        let used: u64 = info.get("used_memory").unwrap();
        let limit = |bytes: u64| redis.cli(&["config", "set", "maxmemory", &bytes.to_string()]);
        limit(used * 10 / 9);
        let refused = async || {
            let reply = api.post("/v1/cases/batch", json!({"cases": [task("refused", 0)], "dry_run": true})).await;
            reply.status == 503 && reply.text.contains("maxmemory")
        };
        until("creation is refused", refused).await;
        assert_eq!(api.post("/v1/cases", task("refused", 0)).await.status, 503);
        nearly_full(&mut self.load).await;

        limit(used / 2);
        assert!(redis.cli(&["set", "more", "x"]).contains("OOM"));
        assert_eq!(self.load.client.post(&format!("/v1/cases/{spent}/purge"), json!({})).await["purged"], 1);
        limit(0);
        redis.cli(&["del", "ballast"]);
    }

    /// Damages a case that has a timer due, and once it has been set aside puts it right, as from a backup.
    async fn corrupt_a_record(&mut self) {
        let [damaged, sound] = ["damaged", "sound"].map(|kind| self.name(kind));
        let (client, records) = (self.load.client.clone(), self.records());
        let damage = async {
            client.create(&[task(&damaged, 1), task(&sound, 1)]).await;
            let find = |(mut redis, keys): (redis::Connection, Vec<String>)| {
                let key = keys.into_iter().find(|key| redis.hexists(key, &damaged).unwrap())?;
                Some((redis, key))
            };
            let (mut redis, key) = records.into_iter().find_map(find).unwrap();
            let record: Vec<u8> = redis.hget(&key, &damaged).unwrap();
            let () = redis.hset(&key, &damaged, &record[..record.len() / 2]).unwrap();
            (redis, key, record)
        };
        let (mut redis, key, record) = self.without_timers(damage).await;

        let broken = format!("/v1/broken?case={damaged}");
        client.api.wait_for(&broken, |broken| broken["total"] == 1).await;
        client.api.resolved(&sound).await;
        assert_eq!(client.api.get(&format!("/v1/cases/{damaged}")).await.status, 500);
        client.get("/v1/cases?open=true&limit=10000").await;

        let () = redis.hset(&key, &damaged, record).unwrap();
        client.post("/v1/broken/retry", json!({"case": damaged})).await;
        client.api.wait_for(&broken, |broken| broken["total"] == 0).await;
    }
}
