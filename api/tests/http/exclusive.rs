//! `exclusive` blocks, as far as scenarios cannot see.

use std::sync::Arc;

use casework_service::engine::mutex::MutexId;
use casework_service::model::Limits;
use casework_service::transfer;
use casework_store::EmbeddedStore;
use serde_json::{Value, json};

use crate::stored::{damage, mend, strike_out};
use crate::support::{Api, assert_has, node_on};

const APP: &str = "
case_types:
  T:
    stages:
      - name: S
        steps: [{id: block, exclusive: {key: =data.account, steps: [{id: edit, when: =data.holds, assignment: {}}]}}]
  Spinner: {stages: [{name: S, steps: [{subflow: {flow: hold, spin_off: true}}]}]}
flows:
  hold: [{exclusive: {key: =data.account, steps: [{assignment: {}}]}}]
";

async fn start() -> Api {
    let api = Api::start().await;
    api.deploy(APP).await.ok();
    api
}

async fn add(api: &Api, case_type: &str, id: &str, account: &str) {
    api.create(json!({"type": case_type, "id": id, "data": {"account": account, "holds": true}})).await.ok();
    api.run_due_work().await;
}

async fn resolve(api: &Api, id: &str) {
    api.verb(id, "resolve", json!({})).await.ok();
    api.run_due_work().await;
}

async fn reasons(api: &Api, id: &str) -> Value {
    api.get(&format!("/v1/cases/{id}/why")).await.ok()["reasons"].take()
}

async fn stores(api: &Api, text: &str) -> bool {
    String::from_utf8_lossy(&api.stored().await).contains(text)
}

#[tokio::test]
async fn why_names_the_holder_and_history_tells_of_each_turn_and_an_idle_key_leaves_nothing() {
    let api = start().await;
    add(&api, "T", "a", "k").await;
    add(&api, "T", "b", "k").await;
    let reasons = reasons(&api, "b").await;
    let text = r#"b waits at block for the exclusive key "k", which a holds"#;
    assert_has(&reasons[0], json!({"kind": "exclusive", "text": text, "blockers": ["a"], "stuck": false}));
    assert_has(&reasons[1], json!({"kind": "assignment", "case": "a", "depth": 1}));

    assert!(stores(&api, "!mutex").await);
    for (id, expected) in [("b", &["requested", "cancelled"][..]), ("a", &["requested", "entered", "left"])] {
        resolve(&api, id).await;
        let events = api.each("event", &format!("/v1/cases/{id}/history")).await;
        let events = Vec::from_iter(events.iter().filter_map(|event| event.as_str()?.strip_prefix("exclusive_")));
        assert_eq!(events, expected);
    }
    assert!(!stores(&api, "!mutex").await);
}

#[tokio::test]
async fn a_key_that_is_too_long_breaks_its_flow() {
    let api = start().await;
    add(&api, "T", "fits", &"é".repeat(1000)).await;
    add(&api, "T", "long", &"é".repeat(1001)).await;
    assert_eq!(api.case("fits").await["exclusive"][0]["state"], "inside");
    assert!(api.case("long").await["broken"][0]["error"].as_str().unwrap().contains("key_length"));
}

#[tokio::test]
async fn a_redacted_key_is_stored_nowhere_and_still_takes_its_turn() {
    let api = start().await;
    for id in ["a", "b"] {
        add(&api, "T", id, "secret-account").await;
        api.verb(id, "redact", json!({"paths": ["data.account"]})).await.ok();
    }
    api.run_due_work().await;
    assert!(!stores(&api, "secret").await);
    assert_eq!(api.case("b").await["exclusive"][0]["state"], "waiting");
    resolve(&api, "a").await;
    assert_eq!(api.case("b").await["exclusive"][0]["state"], "inside");
}

#[tokio::test]
async fn a_holder_that_is_purged_while_damaged_frees_its_key_within_a_day_even_if_its_id_is_used_again() {
    let api = start().await;
    add(&api, "Spinner", "a", "k").await;
    add(&api, "T", "b", "k").await;
    damage(&api, "a").await;
    api.verb("a", "purge", json!({})).await.ok();
    add(&api, "Spinner", "a", "k").await;
    assert_eq!(api.case("b").await["exclusive"][0]["state"], "waiting");
    api.advance("1d").await;
    assert_eq!(api.case("b").await["exclusive"][0]["state"], "inside");
    assert_eq!(api.case("a").await["exclusive"][0]["state"], "waiting");
}

#[tokio::test]
async fn a_flow_whose_mutex_is_set_aside_is_stuck_until_that_is_retried() {
    let api = start().await;
    strike_out(&api, MutexId::of("k").address().as_str()).await;
    add(&api, "T", "a", "k").await;
    assert_has(&reasons(&api, "a").await[0], json!({"kind": "exclusive", "stuck": true}));
    mend(&api, "retry").await;
    assert_eq!(api.case("a").await["exclusive"][0]["state"], "inside");
}

#[tokio::test]
async fn the_holder_and_the_queue_are_restored_from_an_export_into_other_partitions() {
    let (old, mut file) = (start().await, Vec::new());
    for id in ["c", "b", "a"] {
        add(&old, "T", id, "k").await;
    }
    let summary = transfer::export(&old.node.service.config, &mut file, drop).await.unwrap();
    let node = node_on(Arc::new(EmbeddedStore::in_memory(7)), Limits::default());
    transfer::restore(&node.service.config, summary, &file[..], drop).await.unwrap();
    tokio::spawn(casework_scheduler::run(node.clone()));
    tokio::spawn(casework_worker::Worker::new().run_on(node.clone()));
    let new = Api::bare(node, casework_api::Access::open());

    for (holder, next) in [("c", "b"), ("b", "a")] {
        assert_has(&reasons(&new, "a").await[0], json!({"blockers": [holder]}));
        resolve(&new, holder).await;
        assert_eq!(new.case(next).await["exclusive"][0]["state"], "inside");
    }
}

#[tokio::test]
async fn each_case_in_a_queue_costs_a_few_commits() {
    const CASES: u64 = 200;
    let api = start().await;
    let commits = async || {
        let (storage, mut sum) = (&api.node.service.storage, 0);
        for partition in storage.partitions() {
            sum += storage.store().depths(partition, &[], None).await.unwrap().commits;
        }
        sum
    };
    add(&api, "T", "first", "k").await;
    let before = commits().await;
    api.batch((0..CASES).map(|_| json!({"type": "T", "data": {"account": "k", "holds": false}}))).await.ok();
    api.run_due_work().await;
    resolve(&api, "first").await;
    assert_eq!(api.get("/v1/cases?open=true&limit=0").await.ok()["total"], 0);
    // A turn of the case and one of the mutex, each with its letter forwarded and its outbox deleted.
    let spent = commits().await - before;
    assert!((2 * CASES..10 * CASES).contains(&spent), "{spent}");
    assert!(!stores(&api, "!mutex").await);
}
