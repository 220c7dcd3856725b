use casework_servers::{RabbitMq, Redis};
use casework_tests::{Answer, Fleet, Mock};

use super::*;

#[tokio::test]
async fn only_a_whole_resolved_family_that_nobody_else_has_locked_is_purged() {
    let dev = Dev::start(APP).await;
    let (api, ana) = (&dev.api, dev.api.with_header("casework-operator", "ana"));
    api.create("Task", "T", json!({})).await;
    api.post("/v1/cases", json!({"type": "Task", "parent": "T", "key": "kid"})).await.ok();
    verb(api, "T", "resolve").await.ok();
    assert_refused(verb(api, "T", "purge").await, 409, "T.kid open");
    verb(api, "T.kid", "resolve").await.ok();
    assert_refused(verb(api, "T.kid", "purge").await, 409, "top-level");
    verb(&ana, "T.kid", "lock").await.ok();
    assert_refused(verb(api, "T", "purge").await, 423, "ana");

    assert_eq!(verb(&ana, "T", "purge").await.ok()["purged"], 2);
    assert_eq!(get(api, "/v1/locks").await["total"], 0);
    assert_eq!(verb(api, "T", "purge").await.status, 404);
    assert_eq!(api.create("Task", "T", json!({"new": true})).await["children"]["total"], 0);
}

#[tokio::test]
async fn a_purge_cancels_spin_offs_calls_and_broken_items() {
    let mock = Mock::start(|_| Answer::Now(503, json!({}))).await;
    let app = r#"
actions: {tell: {url: "URL"}}
flows:
  later: [{assignment: {workbasket: desk}}]
  slow: [{wait: {timer: 9d}}]
  faulty: [{set: {data.a: =data.missing}}]
case_types:
  Job:
    stages:
      - name: Work
        steps:
          - subflow: {flow: later, spin_off: true}
          - subflow: {flow: slow, spin_off: true}
          - subflow: {flow: faulty, spin_off: true}
          - call: {action: tell, wait: false}
"#;
    let mut dev = Dev::start(&app.replace("URL", &mock.url)).await;
    let case = dev.api.create("Job", "gone-1", json!({})).await;
    advance(&dev.api, "1s").await;
    assert_eq!((case["broken"].as_array().unwrap().len(), mock.received().len()), (1, 1));
    verb(&dev.api, "gone-1", "purge").await.ok();
    advance(&dev.api, "0s").await;
    assert_eq!(dev.stores("gone-1").await, 1, "only the audit log has its id");
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn a_full_redis_and_a_damaged_member_do_not_stop_a_purge() {
    let redis = Redis::start();
    let fleet = Fleet::start_on(casework(&[]), &redis.url(), &RabbitMq::shared().url(), 1, 1).await;
    let api = fleet.api.api();
    api.deploy(APP).await;
    api.create("Bulk", "gone-1", json!({"parts": vec![0; 600]})).await;
    api.resolved("gone-1").await;
    let damage = "for _, key in ipairs(redis.call('KEYS', '*heads')) do
        if redis.call('HEXISTS', key, 'gone-1.7') == 1 then return redis.call('HSET', key, 'gone-1.7', 'junk') end end";
    assert_eq!(redis.cli(&["EVAL", damage, "0"]).trim(), "0");

    redis.cli(&["CONFIG", "SET", "maxmemory", "1"]);
    assert_eq!(verb(&api, "gone-1", "purge").await.ok()["purged"], 601);
    assert_eq!(stored(&api).await, 0);
}
