//! Small requests that lead to much work in memory, and the memory that each role takes for it.

use futures::future::join_all;
use redis::Commands;
use reqwest::Method;
use serde_json::{Value, json};

use super::memory::Rig;
use super::rig::defaults;

const APP: &str = r#"
case_types:
  Builder:
    stages: [{name: Only, steps: [{set: {data.b: &square "=data.a.map(x, data.a.map(y, {'abcde': y}))"}}]}]
  LateBuilder:
    stages: [{name: Only, steps: [{wait: {timer: 10ms}}, {set: {data.b: *square}}]}]
  Top: {stages: [{name: Only, steps: [{wait: {children: resolved}}]}]}
  Source: {stages: [{name: Only, then: wait}]}
  Waiter:
    stages:
      - name: Only
        steps: [{split_for_each: {over: data.a, steps: [{wait: {cases: {type: Source, scope: parent}}}]}}]
"#;

async fn start() -> Rig {
    let rig =
        Rig::start_as(defaults().env("CASEWORK_LEASE", "1m").env("TOKIO_WORKER_THREADS", "16"), String::new()).await;
    rig.api.deploy(APP).await;
    rig
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn expressions_build_large_values_on_every_thread() {
    let (rig, count, a) = (start().await, 12, vec![0; 320]);
    rig.pause("sla", "pause").await;
    let create = async |case_type| {
        rig.send(Method::POST, "/v1/cases", &json!({"type": case_type, "data": {"a": a}}).to_string()).await
    };
    join_all(["LateBuilder", "Builder"].repeat(count).into_iter().map(create)).await;
    rig.pause("sla", "resume").await;
    for broken in count..2 * count {
        rig.api.wait_for("/v1/broken?limit=0", |page| page["total"].as_u64() > Some(broken as u64)).await;
    }
    let errors = rig.list("/v1/broken", "error").await;
    assert!(errors.iter().all(|error| error.contains("data_bytes")), "{errors:?}");
    rig.assert_bounded();
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn why_is_asked_of_a_family_in_which_many_waits_are_for_many_cases() {
    let (rig, top) = (start().await, "t".repeat(100));
    let child =
        |case_type, key: String| json!({"type": case_type, "parent": top, "key": key, "data": {"a": vec![0; 20]}});
    let waiters = (0..100).map(|n| child("Waiter", format!("w{n}")));
    let sources = (0..1000).map(|n| child("Source", format!("{n:s>100}")));
    let cases = Value::from_iter([json!({"type": "Top", "id": top})].into_iter().chain(waiters).chain(sources));
    rig.send(Method::POST, "/v1/cases/batch", &json!({"cases": cases}).to_string()).await;
    let awaits_all = |page: &Value| page["reasons"][19]["blockers"][0].is_string();
    rig.api.wait_for(&format!("/v1/cases/{top}.w99/why"), awaits_all).await;

    let why = rig.send(Method::GET, &format!("/v1/cases/{top}/why"), "").await;
    assert!(why.contains("too many cases are involved") && why.contains(".w0 waits at"), "{why:.500}");
    rig.assert_bounded();
}

/// So many cases would take minutes to create, so the index entry of one is copied under other ids.
#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn a_migration_is_started_on_more_ids_than_a_batch_may_hold() {
    let (rig, count) = (start().await, 35_000);
    rig.api.post("/v1/cases", json!({"type": "Source", "id": "original"})).await.ok();
    rig.api.deploy(&format!("{APP}# The next version.")).await;
    let mut redis = redis::Client::open(rig.redis.url()).unwrap().get_connection().unwrap();
    let parent = format!("{}.", "p".repeat(99)).repeat(10);
    for key in redis.keys::<_, Vec<String>>("casework:*:index").unwrap() {
        let entries: Vec<Vec<u8>> = redis.zrange(&key, 0, -1).unwrap();
        for start in entries.iter().filter_map(|entry| entry.strip_suffix(b"original")) {
            let copies = Vec::from_iter((1..count).map(|n| (0, [start, format!("{parent}{n}").as_bytes()].concat())));
            copies.chunks(1000).for_each(|copies| redis.zadd_multiple(&key, copies).unwrap());
        }
    }
    let started = rig.send(Method::POST, "/v1/cases/migrate", r#"{"from": 2, "to": 3}"#).await;
    assert_eq!(serde_json::from_str::<Value>(&started).unwrap()["matched"], count);
    rig.assert_bounded();
}
