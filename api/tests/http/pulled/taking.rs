use std::collections::BTreeSet;
use std::time::Duration;

use casework_api::Access;
use casework_service::room::{self, Work};
use futures::future::join_all;
use serde_json::{Value, json};

use super::{app, cases, start};
use crate::support::{Api, assert_has, until};

/// Starts a request that waits for a call, and returns once it has asked.
async fn waiter(api: &Api) -> tokio::task::JoinHandle<Vec<Value>> {
    let client = api.clone();
    let waiter = tokio::spawn(async move { client.take(json!({"wait": "60s"})).await });
    let action = api.node.service.config.snapshot().catalog.unpinned.actions["score"].clone();
    until("it has asked", async || {
        casework_service::calls::is_served(&api.node.service.storage, &action).await.unwrap()
    })
    .await;
    waiter
}

#[tokio::test]
async fn a_call_is_handed_out_once_with_all_that_a_worker_needs() {
    let api = start("").await;
    assert!(api.take_all().await.is_empty());
    api.job("a", json!({"amount": 5})).await;
    let call = api.take_one().await;
    assert_has(&call, json!({"case": "a", "action": "score", "input": {"amount": 5}, "attempt": 1}));
    assert!(["token", "key", "traceparent"].iter().all(|field| call[field].is_string()), "{call}");
    assert!(api.take_all().await.is_empty());
}

#[tokio::test]
async fn a_request_outside_the_limits_is_refused_and_takes_nothing() {
    let api = start("").await;
    api.job("a", json!({})).await;
    for (mut body, says) in [
        (json!({"actions": []}), "at least one of `actions`"),
        (json!({"actions": ["score", "scor"]}), "did you mean \"score\""),
        (json!({"actions": ["score", "posted"]}), "expected an action with no `url`"),
        (json!({"max": 0}), "from 1 to 10000"),
        (json!({"max": 10_001}), "from 1 to 10000"),
        (json!({"wait": "61s"}), "`wait` to be at most 60s"),
        (json!({"wait": "soon"}), "`wait` to be a duration"),
        (json!({"wait": "-1s"}), "`wait` to be a duration"),
        (json!({"lease": "31d"}), "`lease` to be at most 30d"),
        (json!({"lease": "0s"}), "above zero"),
        (json!({"lease": "1mo"}), "`lease` to be a duration"),
        (json!({"limit": 5}), "limit"),
    ] {
        body.as_object_mut().unwrap().entry("actions").or_insert(json!(["score"]));
        api.post("/v1/calls/take", body).await.refused(422, says);
    }
    let calls = api.take(json!({"max": 10_000, "wait": "60s", "lease": "30d"})).await;
    assert_has(&calls[0], json!({"attempt": 1, "lease_ms": 30 * 86_400_000_u64}));
}

#[tokio::test]
async fn a_take_has_a_hundred_calls_by_default_shared_among_its_actions_and_leased_for_their_timeouts() {
    let api = start("").await;
    let job = |action| json!({"type": "Job", "data": {"action": action}});
    api.batch([vec![job("score"); 120], vec![job("rank"); 30]].concat()).await.ok();
    let calls = api.take_all().await;
    let count = |action, minutes: u64| {
        calls.iter().filter(|call| call["action"] == action && call["lease_ms"] == minutes * 60_000).count()
    };
    assert_eq!((count("score", 10), count("rank", 20), calls.len()), (70, 30, 100));
    assert_eq!(api.take(json!({"actions": ["score", "score"], "max": 7})).await.len(), 7);
}

#[tokio::test]
async fn a_reply_ends_early_if_the_inputs_are_large_and_the_rest_come_next() {
    let api = start("").await;
    for id in 0..12 {
        api.job(&format!("j{id}"), json!({"text": "x".repeat(400_000)})).await;
    }
    let mut seen = Vec::new();
    while seen.len() < 12 {
        let calls = api.take_all().await;
        assert!((1..9).contains(&calls.len()) && calls.iter().all(|call| call["attempt"] == 1), "{}", calls.len());
        seen.extend(calls);
    }
    assert_eq!(cases(&seen), Vec::from_iter((0..12).map(|id| format!("j{id}"))));
}

#[tokio::test]
async fn a_wait_ends_with_the_first_call_or_empty() {
    let api = start("").await;
    let waiter = waiter(&api).await;
    assert!(api.take(json!({"wait": "20ms"})).await.is_empty() && !waiter.is_finished());
    api.job("a", json!({})).await;
    assert_eq!(cases(&waiter.await.unwrap()), ["a"]);
}

#[tokio::test]
async fn a_wait_ends_when_its_process_stops() {
    let api = start("").await;
    let waiter = waiter(&api).await;
    api.node.stop.cancel();
    assert!(tokio::time::timeout(Duration::from_secs(50), waiter).await.unwrap().unwrap().is_empty());
}

#[tokio::test]
async fn a_client_that_goes_away_while_it_waits_takes_nothing() {
    let api = start("").await;
    let waiter = waiter(&api).await;
    waiter.abort();
    assert!(waiter.await.unwrap_err().is_cancelled());
    api.job("a", json!({})).await;
    api.run_due_work().await;
    assert_has(&api.take(json!({"wait": "60s"})).await[0], json!({"case": "a", "attempt": 1}));
}

#[tokio::test]
async fn a_call_that_was_being_taken_for_a_client_that_went_away_is_given_back() {
    let api = start("").await;
    api.job("a", json!({})).await;
    api.take(json!({"actions": ["rank"]})).await;
    // One poll starts the take, which goes on apart.
    assert!(futures::poll!(Box::pin(api.take(json!({"lease": "30d"})))).is_pending());
    until("it has been taken and given back", async || api.work().await["done"] == 1).await;
    assert_has(&api.take_one().await, json!({"case": "a", "attempt": 1}));
}

#[tokio::test]
async fn a_thousand_waiters_leave_room_for_other_requests_and_each_gets_a_call_of_its_own() {
    let api = start("").await;
    let others = Api::bare(api.node.clone(), Access::open()).with("Prefer", "return=minimal");
    let waiter = |api: Api| tokio::spawn(async move { api.take(json!({"max": 1, "wait": "60s"})).await });
    let waiters = Vec::from_iter(std::iter::repeat_n(others, 1000).map(waiter));
    tokio::task::yield_now().await;
    // All of the pool is free only if no waiter holds any of it.
    drop(api.node.service.storage.room().requests.take(usize::MAX).await.unwrap());
    assert!(waiters.iter().all(|waiter| !waiter.is_finished()));
    api.batch(vec![json!({"type": "Job"}); 1000]).await.ok();
    let calls = Vec::from_iter(join_all(waiters).await.into_iter().flat_map(Result::unwrap));
    assert_eq!(BTreeSet::from_iter(cases(&calls)).len(), 1000);
}

#[tokio::test]
async fn a_manual_clock_does_not_wait_for_pulled_calls_and_ends_no_lease() {
    let api = start("").await;
    api.grouped(&["a", "b"]).await;
    let call = api.take_one().await;
    api.advance("90d").await;
    assert_has(&api.work().await, json!({"due": 1, "running": 1}));
    assert_eq!(cases(&api.take_all().await), ["b"]);
    api.succeed(&call).await;
}

#[tokio::test]
async fn the_calls_of_an_action_follow_it_to_another_queue() {
    let api = start("").await;
    // With four partitions or more, one of these moves is to another partition.
    for queue in ["north", "south", "east", "west"] {
        let ids = ["a", "b", "c"].map(|id| format!("{id}-{queue}"));
        api.grouped(&ids.each_ref().map(String::as_str)).await;
        let (held, failed) = (api.take_one().await, api.take_one().await);
        api.fail(&failed).await;
        let moved =
            app(&format!("}}\n  {queue}: {{")).replace("score: {queue: work", &format!("score: {{queue: {queue}"));
        api.deploy(&moved).await.ok();
        api.advance("1h").await;
        assert_has(&crate::queues::queue(&api, queue).await, json!({"due": 2, "running": 1}));
        assert_eq!(api.extend(&held, json!({"lease": "1h"})).await, None);
        let calls = api.take_all().await;
        assert_eq!(BTreeSet::from_iter(cases(&calls)), BTreeSet::from([&*ids[1], &*ids[2]]));
        for call in calls.iter().chain([&held]) {
            api.succeed(call).await;
        }
    }
    assert_eq!(api.get("/v1/cases?open=true").await.ok()["total"], 0);
}

#[tokio::test]
async fn a_take_that_waits_for_room_holds_no_call_meanwhile() {
    let api = start("").await;
    api.job("a", json!({"text": "x".repeat(500_000)})).await;
    let mut places = Vec::new();
    for _ in 0..6 {
        places.push(api.node.service.storage.room().share(Work::Calls, room::keep(room::LARGE)).await.unwrap());
    }
    let waiter = waiter(&api).await;
    until("the call is back", async || api.work().await["due"] == 1).await;
    assert!(!waiter.is_finished());
    drop(places);
    assert_has(&waiter.await.unwrap()[0], json!({"case": "a", "attempt": 1}));
}
