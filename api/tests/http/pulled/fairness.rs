use serde_json::{Value, json};

use super::{app, cases, start};
use crate::support::{Api, assert_has};

async fn one_by_one(api: &Api, count: usize) -> Vec<Value> {
    let mut calls = Vec::new();
    for _ in 0..count {
        calls.push(api.take_one().await);
    }
    calls
}

#[tokio::test]
async fn groups_take_turns_in_one_take_or_many_and_calls_with_no_group_are_one() {
    for is_one_take in [true, false] {
        let api = start("").await;
        api.grouped(&["a1", "a2", "a3", "a4", "b1", "b2"]).await;
        api.job("n1", json!({})).await;
        api.job("n2", json!({})).await;
        let calls = if is_one_take { api.take_all().await } else { one_by_one(&api, 8).await };
        assert_eq!(cases(&calls), ["a1", "b1", "n1", "a2", "b2", "n2", "a3", "a4"]);
    }
}

#[tokio::test]
async fn within_a_group_higher_priority_goes_first_and_then_the_oldest() {
    let api = start("").await;
    for (id, priority) in [("z", 5), ("y", 0), ("x", 100), ("w", 5), ("v", 900), ("u", -3), ("t", 16)] {
        api.job(id, json!({"group": "g", "priority": priority})).await;
    }
    api.job("other", json!({"group": "h", "priority": 0})).await;
    assert_eq!(cases(&one_by_one(&api, 8).await), ["x", "other", "v", "t", "z", "w", "y", "u"]);
}

#[tokio::test]
async fn a_call_that_waits_for_its_next_attempt_holds_nobody_back_and_then_has_its_old_place() {
    let api = start("per_group: {concurrency: 1}").await;
    api.grouped(&["a1", "a2", "a3"]).await;
    api.fail(&api.take_one().await).await;
    let second = api.take_one().await;
    assert_eq!(second["case"], "a2");
    api.advance("1h").await;
    assert!(api.take_all().await.is_empty());
    api.succeed(&second).await;
    assert_eq!(cases(&api.take_all().await), ["a1"]);
}

#[tokio::test]
async fn a_groups_concurrency_holds_across_the_actions_of_its_queue() {
    let api = start("per_group: {concurrency: 2}").await;
    api.grouped(&["a1", "b1"]).await;
    for id in ["a2", "a3", "a4"] {
        api.job(id, json!({"group": "a", "action": "rank"})).await;
    }
    let (scoring, rank) = (api.take(json!({})).await, json!({"actions": ["rank"]}));
    assert_eq!(cases(&scoring), ["a1", "b1"]);
    assert_eq!(cases(&api.take(rank.clone()).await), ["a2"]);
    api.succeed(&scoring[1]).await;
    assert!(api.take_all().await.is_empty());
    let (woken, ()) = tokio::join!(api.take(json!({"actions": ["rank"], "wait": "60s"})), api.succeed(&scoring[0]));
    assert_eq!(cases(&woken), ["a3"]);

    api.deploy(&app("per_group: {concurrency: 3}")).await.ok();
    assert_eq!(cases(&api.take(rank).await), ["a4"]);
}

#[tokio::test]
async fn a_cancelled_call_counts_against_its_group_until_its_worker_has_heard_or_its_lease_ends() {
    let api = start("per_group: {concurrency: 1}").await;
    api.grouped(&["a1", "a2", "a3"]).await;
    let first = api.take_one().await;
    api.verb("a1", "resolve", json!({})).await.ok();
    assert!(api.take_all().await.is_empty());
    assert_eq!(api.extend(&first, json!({"lease": "1h"})).await.unwrap(), "gone");
    assert_eq!(cases(&api.take(json!({"lease": "1s"})).await), ["a2"]);
    api.verb("a2", "resolve", json!({})).await.ok();
    assert_eq!(cases(&api.take(json!({"wait": "60s"})).await), ["a3"]);
}

#[tokio::test]
async fn a_groups_rate_holds_across_the_actions_of_its_queue_and_slows_no_other_group() {
    let api = start("per_group: {rate: 1/m}").await;
    api.grouped(&["a1", "b1"]).await;
    let first = api.take_all().await;
    assert_eq!(cases(&first), ["a1", "b1"]);
    api.succeed(&first[0]).await;
    api.job("a2", json!({"group": "a", "action": "rank"})).await;
    api.advance("59s").await;
    api.grouped(&["c1", "c2"]).await;
    assert_eq!(cases(&api.take_all().await), ["c1"]);
    api.advance("1s").await;
    assert_eq!(cases(&api.take_all().await), ["a2"]);
}

#[tokio::test]
async fn a_group_is_a_name_or_a_whole_number() {
    let api = start("per_group: {concurrency: 1}").await;
    for (id, group) in [("number", json!(7)), ("text", json!("7")), ("list", json!([7])), ("nul", json!("7\0x"))] {
        api.job(id, json!({"group": group})).await;
    }
    assert_eq!(cases(&api.take_all().await), ["number"]);
    assert_eq!(api.each("case", "/v1/broken").await.len(), 2);
    assert_has(&api.work().await["backlogs"][0], json!({"groups": [{"name": "7", "waiting": 1, "running": 1}]}));
}

async fn a_small_group_is_not_held_up_by(backlog: usize) {
    let api = start("").await;
    let job = |group| json!({"type": "Job", "data": {"group": group}});
    for batch in vec![job("large"); backlog].chunks(5000).chain([&vec![job("small"); 100][..]]) {
        api.batch(batch.iter().cloned()).await.ok();
    }
    let mut calls = Vec::new();
    for max in [1, 9, 90, 100, 800] {
        calls.extend(api.take(json!({"max": max})).await);
    }
    let small = |calls: &[Value]| calls.iter().filter(|call| call["input"]["group"] == "small").count();
    assert_eq!((calls.len(), small(&calls)), (1000, 100));
    assert_eq!(small(&calls[..210]), 100);
}

#[tokio::test]
async fn behind_one_groups_thousand_calls_anothers_hundred_have_every_second_turn() {
    a_small_group_is_not_held_up_by(1000).await;
}

#[tokio::test]
#[ignore = "slow"]
async fn behind_one_groups_fifty_thousand_calls_anothers_hundred_are_among_the_first_thousand() {
    a_small_group_is_not_held_up_by(50_000).await;
}
