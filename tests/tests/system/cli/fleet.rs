//! The commands against real servers.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use casework_servers::{Postgres, RabbitMq, Redis};
use casework_tests::{Answer, Fleet, Mock, Received, eventually};
use indicatif::HumanCount;
use serde_json::json;

use super::{PROGRAM, Shell, assert_has};

/// `CASEWORK_TEST_SCALE=10` makes it 40,000 items.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Redis and RabbitMQ"]
async fn one_retry_takes_each_broken_item_once_and_reports_the_real_outcome() {
    let total = 4000 * std::env::var("CASEWORK_TEST_SCALE").map_or(1, |scale| scale.parse::<usize>().unwrap());
    let recovered = Arc::new(AtomicBool::new(false));
    let has_recovered = recovered.clone();
    let vendor = Mock::start(move |call: &Received| match has_recovered.load(Ordering::Relaxed) {
        false => Answer::Now(503, json!({})),
        true if call.body["input"]["n"].as_u64().unwrap().is_multiple_of(80) => Answer::Now(500, json!({})),
        true => Answer::Now(200, json!({})),
    })
    .await;
    let fleet = Fleet::start(PROGRAM, 2, 2).await;
    let (api, shell) = (fleet.api.api(), Shell::at(&fleet.api.api().url));
    api.deploy(&format!(
        "case_types: {{Bill: {{stages: [{{name: Pay, steps: [{{call: {{action: pay, input: {{n: =data.n}}}}}}]}}]}}}}\n\
         actions: {{pay: {{url: '{}', queue: payments}}}}\n\
         queues: {{payments: {{max_attempts: 1}}}}",
        vendor.url
    ))
    .await;
    let cases: Vec<_> = (0..total).map(|n| json!({"type": "Bill", "id": format!("B-{n}"), "data": {"n": n}})).collect();
    for batch in cases.chunks(1000) {
        // With ids, a batch that a busy machine answered with 503 is safe to send again.
        let send = async || {
            Some(api.post("/v1/cases/batch", json!({"cases": batch})).await).filter(|reply| reply.status != 503)
        };
        eventually("a batch is taken", send).await.ok();
    }
    for reached in (4000..=total).step_by(4000) {
        api.wait_for("/v1/broken?limit=1", |broken| broken["total"].as_u64() >= Some(reached as u64)).await;
    }
    recovered.store(true, Ordering::Relaxed);

    let failed = total / 80;
    let report = shell.exits(1, "broken retry --action pay").await.stdout;
    let (succeeded, failures) = (HumanCount((total - failed) as u64), HumanCount(failed as u64));
    assert_has(&report, &format!("{succeeded} succeeded, {failures} failed COUNT ERROR FOR EXAMPLE {failed} …500"));
    let mut calls = HashMap::<String, usize>::new();
    for call in vendor.received() {
        *calls.entry(call.header("idempotency-key").into()).or_default() += 1;
    }
    assert_eq!((calls.len(), calls.values().filter(|count| **count == 2).count()), (total, total));
    assert_eq!(shell.json("broken list --limit 1").await["total"], failed);
    assert_eq!(shell.json("case list --resolved --limit 1").await["total"], total - failed);
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn queues_and_the_doctor_say_which_role_is_missing() {
    let fleet = Fleet::start(PROGRAM, 0, 0).await;
    let shell = Shell::at(&fleet.api.api().url);
    assert_has(&shell.exits(0, "queues").await.stderr, "warning: no scheduler is live…warning: no worker is live");
    let _scheduler = fleet.launch(&["scheduler"]).start().await;
    let _worker = fleet.launch(&["worker", "--queues", "sla,standard"]).start().await;
    fleet.api.api().wait_for("/v1/fleet", |fleet| fleet["members"].as_array().unwrap().len() == 3).await;
    let report = shell.exits(1, "doctor").await.stdout;
    assert_has(&report, "ok broker RabbitMQ problem fleet no live worker serves flow-dependencies…Found 1 problem.");
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn the_doctor_names_each_risk_with_its_fix_and_writes_nothing() {
    let (redis, shell) = (Redis::start(), Shell::offline());
    let doctor = format!("doctor --redis {} --amqp {}", redis.url(), RabbitMq::shared().url());
    shell.says(&doctor, "ok redis…ok durability…no namespace…BGSAVE…ok memory…ok rabbitmq…Found 0 problems.").await;
    redis.cli(&["CONFIG", "SET", "appendfsync", "everysec", "maxmemory-policy", "allkeys-lru"]);
    let report = shell.exits(1, &doctor).await.stdout;
    assert_has(&report, "set `appendfsync always`…set `maxmemory-policy noeviction`…Found 2 problems.");
    shell.says(&format!("{doctor} --durability relaxed"), "warning durability").await;
    redis.cli(&["CONFIG", "SET", "maxmemory", "1"]);
    assert_has(&shell.exits(1, &doctor).await.stdout, "problem memory…raise maxmemory");
    assert_eq!(redis.cli(&["DBSIZE"]).trim(), "0");
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn the_doctor_names_the_fix_for_a_managed_redis_a_missing_channel_and_a_lost_replica() {
    let (redis, shell) =
        (Redis::start_with(&["user default on nopass ~* resetchannels +@all -config"]), Shell::offline());
    let (doctor, forget) =
        (format!("doctor --redis {}", redis.url()), format!("forget-replicas --redis {}", redis.url()));
    assert_has(&shell.exits(1, &doctor).await.stdout, "problem durability…--durability managed…Found 1 problem.");
    let doctor = format!("{doctor} --durability managed");
    shell.says(&doctor, "ok durability…warning redis…cannot be checked…warning redis…grant it `&casework:*").await;

    shell.refuses(1, &forget, "expected the namespace \"casework\" in Redis").await;
    redis.cli(&["hset", "casework:{casework:0}:meta", "partitions", "1", "replicated", "1"]);
    assert_has(&shell.exits(1, &doctor).await.stdout, "problem outage…`casework forget-replicas`…Found 1 problem.");
    shell.says(&forget, "going on without a replica").await;
    shell.says(&doctor, "Found 0 problems.").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_doctor_refuses_a_postgresql_that_cannot_hold_the_copy() {
    let (url, shell) = (Postgres::shared().url(), Shell::offline());
    shell.says(&format!("doctor --database {url}"), "ok postgresql PostgreSQL 1…Found 0 problems.").await;
    assert_eq!(Postgres::shared().sql("SELECT count(*) FROM pg_namespace WHERE nspname = 'doctor'"), "0");
    let read_only = format!("doctor --database {url}?options=-cdefault_transaction_read_only%3Don");
    let report = shell.exits(1, &read_only).await.stdout;
    assert_has(&report, "problem postgresql…read-only…Found 1 problem.");
    assert!(!report.contains(Postgres::PASSWORD));
}
