//! What `why` and the queues say of calls.

use serde_json::json;

use super::start;
use crate::queues::queue;
use crate::support::assert_has;

#[track_caller]
fn assert_says(why: String, lines: &[&str]) {
    assert_eq!(why.lines().count(), lines.len(), "{why}");
    assert!(why.lines().zip(lines).all(|(line, part)| line.contains(part)), "expected {lines:?} in:\n{why}");
}

#[tokio::test]
async fn an_action_is_unserved_until_somebody_asks() {
    let api = start("").await;
    assert_has(&api.work().await, json!({"pulled": true, "unserved_actions": [], "backlogs": []}));
    api.grouped(&["a", "b"]).await;
    api.advance("1m").await;
    let nobody = "queue: score has no `url`, and no worker has asked for its calls yet";
    assert_says(api.why("a").await, &["call: a calls score at work", nobody]);
    let work = api.work().await;
    assert_has(&work, json!({"due": 2, "in_flight": 0, "oldest_due_ms": 60_000, "unserved_actions": ["score"]}));
    assert_has(&work, json!({"broker_messages": 0, "consumers": null}));
    assert_has(&work["backlogs"][0], json!({"pulled": true, "due": 2, "served": false, "asked_at": null}));

    api.succeed(&api.take(json!({"max": 1, "worker": "w1"})).await[0]).await;
    assert_says(api.why("b").await, &["call: b calls score at work: it waits for a worker to take it"]);
    assert_has(&api.work().await, json!({"due": 1, "done": 1, "unserved_actions": []}));
    assert_has(&api.work().await["backlogs"][0], json!({"served": true, "asked_by": "w1"}));
    for name in ["standard", "sla"] {
        assert_has(&queue(&api, name).await, json!({"pulled": false}));
    }
}

#[tokio::test]
async fn a_held_call_shows_its_worker_its_lease_and_its_latest_progress() {
    let api = start("rate: 100/s").await;
    api.grouped(&["a"]).await;
    api.fail(&api.take_one().await).await;
    assert_says(api.why("a").await, &["attempt 2 is due at 2027-01-04T09:01:", "limited to 100/s"]);
    api.advance("1h").await;
    let call = api.take(json!({"worker": "gpu-7"})).await.remove(0);
    api.extend(&call, json!({"lease": "1h", "progress": {"page": 1}})).await;
    api.extend(&call, json!({"lease": "1h", "progress": {"page": 2}})).await;
    api.extend(&call, json!({"lease": "3d"})).await;

    let work = api.work().await;
    assert_has(&work, json!({"due": 0, "retrying": 0, "in_flight": 1, "running": 1, "oldest_due_ms": null}));
    let taken = &work["backlogs"][0]["taken"][0];
    assert_has(taken, json!({"case": "a", "group": "a", "worker": "gpu-7", "progress": {"page": 2}}));
    let until = taken["until"].as_str().unwrap();
    let held = format!(r#"the worker gpu-7 holds attempt 2 until {until}, and its progress is {{"page":2}}"#);
    assert_says(api.why("a").await, &[&held]);
}

#[tokio::test]
async fn a_groups_limit_is_named_only_for_the_calls_that_it_holds() {
    let api = start("per_group: {concurrency: 1}").await;
    api.job("a1", json!({"group": "a", "action": "rank"})).await;
    let call = api.take_all().await.remove(0);
    api.grouped(&["a2", "b1"]).await;
    let held = "queue: the queue work limits the group a to 1 at a time, with 1 running";
    assert_says(api.why("a2").await, &["calls score", held]);
    assert_says(api.why("b1").await, &["calls score"]);
    let limited = async || api.work().await["backlogs"].as_array().unwrap().last().unwrap()["limited"].clone();
    assert_eq!(limited().await, false);
    api.take_all().await;
    assert_eq!(limited().await, true);
    api.succeed(&call).await;
    assert_eq!(limited().await, false);
    assert_says(api.why("a2").await, &["calls score"]);
    assert_eq!(api.work().await["per_group"], json!({"concurrency": 1, "rate": null}));
}

#[tokio::test]
async fn the_ten_largest_groups_are_listed_and_one_with_nothing_left_is_not() {
    let api = start("").await;
    let jobs = (1..=12).flat_map(|size| vec![json!({"type": "Job", "data": {"group": size}}); size]);
    api.batch(jobs).await.ok();
    let groups = (3..=12).rev().map(|size| json!({"name": size.to_string(), "waiting": size, "running": 0}));
    assert_eq!(api.work().await["backlogs"][0]["groups"], json!(Vec::from_iter(groups)));
    api.take_all().await;
    let backlog = &api.work().await["backlogs"][0];
    assert_has(backlog, json!({"groups": [], "due": 0, "running": 78}));
    assert_eq!(backlog["taken"].as_array().unwrap().len(), 10);
}
