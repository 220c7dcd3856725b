//! Copying to PostgreSQL, while each thing that it relies on is killed, dropped or put back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use casework_servers::{Postgres, RabbitMq, Redis};
use casework_tests::{Api, Fleet, Launch, eventually, until};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::fault::Fault::*;
use super::fault::{Role, Until};
use super::outages::PAST_THE_LEASE;
use super::rig::{PERIOD, Rig, quick};
use super::servers::{Node, Server, Servers};
use super::{items, program};

const APP: &str = "
case_types:
  Order:
    retain: 0s
    index: {n: =data.n}
    stages: [{name: Work, steps: [{create_case: {type: Part, for_each: [a, b], key: =item}}, {wait: {signal: done}}]}]
  Part:
    stages: [{name: Work}]
";

/// Keeps every event, by case.
#[derive(Default)]
struct Reader {
    after: Option<String>,
    events: BTreeMap<String, Vec<Value>>,
}

impl Reader {
    /// Whether there was nothing more, and nothing on its way.
    async fn read(&mut self, api: &Api) -> bool {
        let request = api.request(Method::GET, "/v1/events?limit=500&wait=200ms").query(&[("after", &self.after)]);
        let Some(reply) = Api::try_send(request).await.ok().filter(|reply| reply.status != 503) else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            return false;
        };
        let page = reply.ok();
        for event in items(&page) {
            self.events.entry(event["case"].as_str().unwrap().into()).or_default().push(event.clone());
        }
        self.after = page["next"].as_str().map(Into::into);
        items(&page).is_empty() && page["lag_ms"] == 0
    }

    async fn read_to_end(mut self, api: &Api) -> Self {
        api.wait_for("/v1/cases?where=true", |page| page["lag_ms"] == 0).await;
        until("the feed is read to its end", async || self.read(api).await).await;
        self
    }

    async fn assert_has_histories(&self, api: &Api, cases: u64) {
        assert_eq!(self.events.len() as u64, cases);
        for (id, events) in &self.events {
            let mut history = items(&api.get(&format!("/v1/cases/{id}/history?limit=10000")).await.ok()).to_vec();
            for (event, sequence) in history.iter_mut().zip(1..) {
                if let Some(other) = event.get("case").cloned() {
                    event["dependency"] = other;
                }
                (event["case"], event["type"], event["sequence"]) =
                    (json!(id), events[0]["type"].clone(), json!(sequence));
            }
            assert_eq!(*events, history);
        }
    }
}

async fn total(api: &Api, query: &str) -> u64 {
    api.wait_for(&format!("/v1/cases?limit=0{query}"), |_| true).await["total"].as_u64().unwrap()
}

#[test]
#[ignore = "needs Redis, RabbitMQ and PostgreSQL"]
fn a_reader_of_the_feed_ends_with_exactly_the_histories_whatever_is_killed() {
    super::run(async {
        let (rabbit, postgres) = (RabbitMq::shared(), Arc::new(Postgres::start()));
        let mut rig = Rig::on(quick(), Servers::single(rabbit, Some(&*postgres))).await;
        rig.load.flow(PERIOD).await;
        let (api, is_over, mut reader) = (rig.fleet.api.api(), AtomicBool::new(false), Reader::default());
        let follow = async {
            while !is_over.load(Relaxed) {
                reader.read(&api).await;
            }
        };
        let harm = async {
            for (victim, fault) in [(0, Kill(Role::Worker)), (1, Freeze(Role::Worker)), (0, Crash(Server::Redis))] {
                rig.victim = victim;
                rig.get_over(fault, PAST_THE_LEASE).await;
                rig.suffer(KillNode(Node::Postgres), Until::CaughtUp).await;
            }
            // A worker waits for this lock with its round all but written. Then it is killed, or its store is.
            let (schema, waiting) = (rig.fleet.namespace.clone(), "SELECT count(*) FROM pg_locks WHERE NOT granted");
            postgres.sql("CREATE TABLE released (number int)");
            for (number, fault) in [Kill(Role::Worker), Crash(Server::Redis)].into_iter().enumerate() {
                let hold = format!(
                    "DO $$ BEGIN LOCK {schema}.copy_state IN SHARE MODE;
                     WHILE {number} NOT IN (TABLE released) LOOP PERFORM pg_sleep(0.1); END LOOP; END $$"
                );
                let holder = postgres.clone();
                let holding = std::thread::spawn(move || holder.sql(&hold));
                until("a round waits to commit", async || postgres.sql(waiting) != "0").await;
                if matches!(fault, Kill(_)) {
                    // Either may be the one that waits.
                    rig.fleet.workers[1 - rig.victim].kill();
                }
                rig.get_over(fault, PAST_THE_LEASE).await;
                postgres.sql(&format!("INSERT INTO released VALUES ({number})"));
                holding.join().unwrap();
            }
            rig.check().await;
            is_over.store(true, Relaxed);
        };
        futures::join!(follow, harm);
        let cases = total(&api, "").await;
        reader.read_to_end(&api).await.assert_has_histories(&api, cases).await;
        assert_eq!(total(&api, "&where=true").await, cases);
    });
}

struct Orders {
    fleet: Fleet,
    api: Api,
    redis: Redis,
    _archive: TempDir,
}

impl Orders {
    async fn start(settings: Launch) -> Self {
        let (redis, archive) = (Redis::start(), TempDir::new().unwrap());
        let settings = settings.env("CASEWORK_ARCHIVE", archive.path().to_str().unwrap());
        let fleet = Fleet::start_on(settings, &redis.url(), &RabbitMq::shared().url(), 1, 2).await;
        fleet.api.api().deploy(APP).await;
        Self { api: fleet.api.api(), fleet, redis, _archive: archive }
    }

    /// A slow machine may answer 503, as may any while a fleet first gets a database.
    async fn post(&self, path: &str, body: Value) {
        let keyed = self.api.with_header("idempotency-key", &fastrand::u64(..).to_string());
        let send = async || Some(keyed.post(path, body.clone()).await).filter(|reply| reply.status != 503);
        eventually("a request is taken", send).await.ok();
    }

    /// Returns once the parts have resolved, and their orders have heard of it.
    async fn create(&self, numbers: std::ops::Range<u64>) {
        let parts = total(&self.api, "&type=Part").await + 2 * (numbers.end - numbers.start);
        let cases: Value = numbers.map(|n| json!({"type": "Order", "id": format!("o{n}"), "data": {"n": n}})).collect();
        self.post("/v1/cases/batch", json!({"cases": cases})).await;
        self.api.wait_for("/v1/cases?limit=0&type=Part&open=false", |page| page["total"] == parts).await;
        let is_idle = |queue: &Value| queue["due"] == 0 && queue["in_flight"] == 0;
        self.api.wait_for("/v1/queues", |queues| items(queues).iter().all(is_idle)).await;
    }

    async fn finish(&self, numbers: std::ops::Range<u64>) {
        for n in numbers {
            self.post(&format!("/v1/cases/o{n}/signal"), json!({"signal": "done"})).await;
        }
    }

    async fn stored(&self, cases: u64) {
        self.api.wait_for("/v1/cases?limit=0", |page| page["total"] == cases).await;
    }

    fn flags(&self) -> u64 {
        let count = "local n = 0 for _, key in ipairs(redis.call('KEYS', '*index')) do
            n = n + redis.call('ZLEXCOUNT', key, '[u', '(v') end return n";
        self.redis.cli(&["EVAL", count, "0"]).parse().unwrap()
    }
}

#[tokio::test]
#[ignore = "needs Redis, RabbitMQ and PostgreSQL"]
async fn while_the_database_is_down_cases_go_on_and_stay_in_the_store_with_one_flag_each() {
    let postgres = Postgres::start();
    let mut orders = Orders::start(quick().env("CASEWORK_DATABASE", &postgres.url())).await;
    let api = orders.api.clone();
    assert_eq!(total(&api, "&where=true").await, 0);
    postgres.kill();
    orders.create(0..10).await;
    for change in 0..30 {
        orders.post("/v1/cases/o9/update", json!({"data": {"change": change}})).await;
    }
    orders.finish(0..5).await;
    for path in ["/v1/cases?where=true", "/v1/events"] {
        let reply = api.get(path).await;
        assert!(
            reply.status == 503 && reply.text.contains("database") && !reply.text.contains(Postgres::PASSWORD),
            "{reply:?}"
        );
    }
    until("the lag shows", async || api.metric("casework_database_lag_seconds").await > Some(3.0)).await;
    api.wait_for("/v1/fleet", |fleet| fleet["database"]["error"].is_string()).await;
    let mut doctor = Launch::new(program(), &["doctor", "--server", &api.url]).spawn();
    assert!(
        !doctor.exited().await.success() && doctor.log().contains("the database is unavailable"),
        "{}",
        doctor.log()
    );
    assert_eq!((total(&api, "").await, orders.flags()), (30, 30));
    for process in orders.fleet.processes() {
        process.ready().await;
        assert!(!process.log().contains(Postgres::PASSWORD));
    }

    postgres.restart();
    orders.stored(15).await;
    Reader::default().read_to_end(&api).await.assert_has_histories(&api, 30).await;
    until("no flag is left", async || orders.flags() == 0).await;
    api.wait_for("/v1/fleet", |fleet| fleet["database"]["description"] == "PostgreSQL").await;

    let sessions = || postgres.sql("SELECT sum(sessions) FROM pg_stat_database").parse::<u64>().unwrap();
    let before = sessions();
    for _ in 0..60 {
        api.wait_for("/v1/events?limit=1&wait=1s", |_| true).await;
    }
    assert!(sessions() < before + 30, "a reader of the feed keeps its connection");
}

#[tokio::test]
#[ignore = "needs Redis, RabbitMQ and PostgreSQL"]
async fn a_database_that_is_added_dropped_or_put_back_is_filled_from_the_store_and_the_archive() {
    let (postgres, mut orders) = (Postgres::shared(), Orders::start(quick()).await);
    let schema = orders.fleet.namespace.clone();
    orders.create(0..1700).await;
    orders.finish(0..200).await;
    orders.stored(4500).await;
    assert_eq!((orders.api.get("/v1/events").await.status, orders.flags()), (501, 0));

    // The first workers have no database, and go on working.
    let with_database = |role| orders.fleet.launch(&[role]).env("CASEWORK_DATABASE", &postgres.url()).start();
    let (searcher, mut copier, ()) =
        futures::join!(with_database("api"), with_database("worker"), orders.finish(200..250));
    let api = searcher.api();
    orders.stored(4350).await;
    let first = Reader::default().read_to_end(&api).await;
    assert_eq!((first.events.len(), total(&api, "&where=data.n<300").await), (5100, 300));

    postgres.sql(&format!("DROP SCHEMA {schema} CASCADE"));
    let second = Reader::default().read_to_end(&api).await;
    assert!(second.events == first.events);
    let void = api.get(&format!("/v1/events?after={}", first.after.unwrap())).await;
    assert!(void.status == 409 && void.text.contains("rebuilt"), "{void:?}");

    // An archived family is purged, and then the database loses that round, as in a failover.
    postgres.sql(&format!("CREATE TABLE {schema}.kept AS SELECT * FROM {schema}.copy_state"));
    api.post("/v1/cases/o7/purge", json!({})).await.ok();
    let purged = Reader { after: second.after, ..Reader::default() }.read_to_end(&api).await;
    assert_eq!(Vec::from_iter(purged.events.keys()), ["o7", "o7.a", "o7.b"]);
    assert_eq!(total(&api, "&where=true").await, 5097);
    postgres.sql(&format!("SET search_path = {schema}; DELETE FROM copy_state; INSERT INTO copy_state TABLE kept"));
    let is_void = async || api.get(&format!("/v1/events?after={}", purged.after.as_ref().unwrap())).await.status == 409;
    copier.logged("has gone back to an earlier state").await;
    until("the cursor is void", is_void).await;
    assert_eq!(Reader::default().read_to_end(&api).await.events.len(), 5097);

    // Once it is detached, the store keeps nothing for it, and it is no longer this store's.
    assert!(copier.stop().await.success());
    orders.create(2000..2001).await;
    assert_eq!(orders.flags(), 3);
    assert!(orders.fleet.launch(&["detach-database"]).spawn().exited().await.success());
    orders.create(2001..2002).await;
    assert_eq!(orders.flags(), 0);
    copier.restart().await;
    copier.logged("holds the cases of another store").await;
    let refused = api.get("/v1/cases?where=true").await;
    assert!(refused.status == 503 && refused.text.contains("drop the namespace's schema"), "{refused:?}");
    assert_eq!(postgres.sql(&format!("SELECT count(*) FROM {schema}.cases")), "5097");
    orders.fleet.processes().for_each(|process| assert_eq!(process.status(), None));
}
