//! Everything that goes wrong, each with what must be seen while it lasts.

use std::time::{Duration, Instant};

use casework_broker::{Broker, Message};
use casework_service::calendar;
use casework_service::jobs::FlightMessage;
use casework_store::{Partition, Token};
use casework_tests::{Process, until};
use redis::Commands;
use serde_json::json;

use super::rig::{Rig, total, unready};
use super::workload::{caller, task};

/// The broker's queues that workers consume.
const QUEUES: [&str; 4] = ["sla", "flow-dependencies", "inbox", "chores"];

#[derive(Clone, Copy, Debug)]
pub enum Role {
    Api,
    Scheduler,
    Worker,
    Client,
}

#[derive(Clone, Copy, Debug)]
pub enum Server {
    Redis,
    Rabbit,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill(Role),
    Freeze(Role),
    RollingRestart,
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
        let mut last = async |rig: &mut Self| {
            let began = Instant::now();
            match until {
                Until::Elapsed(span) => tokio::time::sleep(span).await,
                Until::CaughtUp => rig.load.catch_up().await,
            }
            lasted = began.elapsed();
        };
        match fault {
            Fault::Kill(role) => {
                self.process(role).kill();
                last(self).await;
            }
            Fault::Freeze(role) => {
                self.process(role).signal("STOP");
                last(self).await;
                self.process(role).signal("CONT");
            }
            Fault::RollingRestart => {
                for process in self.fleet.processes() {
                    assert!(process.stop().await.success());
                    process.restart().await;
                }
            }
            Fault::Crash(server) => {
                self.either(server, |rig| rig.redis.kill(), |rig| rig.rabbit.kill());
                self.notice(server).await;
                last(self).await;
                self.either(server, |rig| rig.redis.restart(), |rig| rig.rabbit.restart());
            }
            Fault::CrashEverything => {
                self.redis.kill();
                self.fleet.processes().for_each(Process::kill);
                self.rabbit.kill();
                // They come back before their servers do.
                self.fleet.processes().for_each(Process::respawn);
                self.redis.restart();
                self.rabbit.restart();
            }
            Fault::Cut(server) | Fault::BlackHole(server) => {
                let proxy = self.either(server, |rig| &rig.to_redis, |rig| &rig.to_rabbit);
                if matches!(fault, Fault::Cut(_)) {
                    proxy.cut()
                } else {
                    proxy.black_hole()
                }
                self.notice(server).await;
                last(self).await;
                self.either(server, |rig| &rig.to_redis, |rig| &rig.to_rabbit).heal();
            }
            Fault::WipeBroker | Fault::PurgeQueues | Fault::DeleteQueues => self.lose_messages(fault).await,
            Fault::MemoryAlarm => {
                self.rabbit.ctl(&["set_vm_memory_high_watermark", "absolute", "1MB"]);
                unready(self.fleet.schedulers.iter_mut()).await;
                last(self).await;
                self.rabbit.ctl(&["set_vm_memory_high_watermark", "0.6"]);
            }
            Fault::Garbage => self.litter().await,
            Fault::FlushScripts => assert_eq!(self.redis.cli(&["script", "flush"]), "OK"),
            Fault::FullRedis => self.fill_redis(async |rig| last(rig).await).await,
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
            Role::Scheduler => &mut self.fleet.schedulers[self.victim],
            Role::Worker => &mut self.fleet.workers[self.victim],
            Role::Client => &mut self.clients[self.victim],
        }
    }

    fn either<'r, T>(&'r self, server: Server, redis: fn(&'r Self) -> T, rabbit: fn(&'r Self) -> T) -> T {
        match server {
            Server::Redis => redis(self),
            Server::Rabbit => rabbit(self),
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
            return self.rabbit.wipe();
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
    async fn fill_redis(&mut self, nearly_full: impl AsyncFnOnce(&mut Self)) {
        let (spent, api) = (self.name("spent"), self.fleet.api.api());
        self.load.client.post("/v1/cases", task(&spent, 0)).await;
        api.resolved(&spent).await;

        // With ballast, the clients' buffers are too small a share to matter.
        self.redis.cli(&["setrange", "ballast", "60000000", "x"]);
        let info: redis::InfoDict = redis::cmd("INFO").arg("memory").query(&mut self.connection()).unwrap();
        let used: u64 = info.get("used_memory").unwrap();
        let limit = |rig: &Self, bytes: u64| rig.redis.cli(&["config", "set", "maxmemory", &bytes.to_string()]);
        limit(self, used * 10 / 9);
        let refused = async || {
            let reply = api.post("/v1/cases/batch", json!({"cases": [task("refused", 0)], "dry_run": true})).await;
            reply.status == 503 && reply.text.contains("maxmemory")
        };
        until("creation is refused", refused).await;
        assert_eq!(api.post("/v1/cases", task("refused", 0)).await.status, 503);
        nearly_full(self).await;

        limit(self, used / 2);
        assert!(self.redis.cli(&["set", "more", "x"]).contains("OOM"));
        assert_eq!(self.load.client.post(&format!("/v1/cases/{spent}/purge"), json!({})).await["purged"], 1);
        limit(self, 0);
        self.redis.cli(&["del", "ballast"]);
    }

    /// Damages a case that has a timer due, and once it has been set aside puts it right, as from a backup.
    async fn corrupt_a_record(&mut self) {
        let [damaged, sound] = ["damaged", "sound"].map(|kind| self.name(kind));
        let (client, mut redis) = (self.load.client.clone(), self.connection());
        let damage = async {
            client.create(&[task(&damaged, 1), task(&sound, 1)]).await;
            let find = |key: String| Some((redis.hget::<_, _, Option<Vec<u8>>>(&key, &damaged).unwrap()?, key));
            let (record, key) = self.record_keys().into_iter().find_map(find).unwrap();
            let () = redis.hset(&key, &damaged, &record[..record.len() / 2]).unwrap();
            (record, key)
        };
        let (record, key) = self.without_timers(damage).await;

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
