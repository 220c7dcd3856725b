//! Two people at once, each through an API of their own, on Redis and RabbitMQ.

use casework_tests::{Api, Fleet, Process};
use serde_json::json;

use super::{Browser, PROGRAM, act_as, break_invoices, break_lock, case, deploy};

/// The fleet, and a second API with a browser on it.
async fn start() -> (Fleet, Api, Process, Browser) {
    let fleet = Fleet::start(PROGRAM, 1, 1).await;
    let (first, second) = (fleet.api.api(), fleet.launch(&["api"]).start().await);
    deploy(&first).await;
    let browser = Browser::open(&second.api(), "operations").await;
    (fleet, first, second, browser)
}

#[tokio::test]
#[ignore = "needs Chromium, Redis and RabbitMQ"]
async fn the_second_of_two_clerks_is_told_who_did_what_and_when() {
    let (_fleet, api, _second, bo) = start().await;
    api.create("Payout", "P-1", json!({"amount": 100})).await;
    let ann = Browser::open(&api, "operations").await;
    for (clerk, name) in [(&ann, "ann"), (&bo, "bo")] {
        clerk.work_as(name).await;
        clerk.go("work").await;
        clerk.click("Work on it").await;
        clerk.fill("Payee", &format!("Seen by {name}")).await;
        break_lock(&api, "P-1").await;
    }
    let is_plain = |said: &str| !said.contains("revision") && !regex::Regex::new(r"\dT\d").unwrap().is_match(said);

    act_as(&api, "ann", "P-1", "lock", json!({})).await;
    bo.click("Reject").await;
    let said = bo.sees("ann has locked P-1 until ").await;
    assert!(is_plain(&said), "{said}");

    ann.click("Approve").await;
    api.resolved("P-1").await;
    bo.click("Reject").await;
    let said = bo.sees("ann finished Check of P-1 with “Approve” on ").await;
    assert!(is_plain(&said) && !said.contains("Reject"), "{said}");
    bo.holds("Payee", "Seen by bo").await;
    assert_eq!(case(&api, "P-1").await["data"], json!({"amount": 100, "payee": "Seen by ann", "decision": "approve"}));
    ann.close().await;
    bo.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium, Redis and RabbitMQ"]
async fn releasing_one_persons_lock_leaves_the_next_persons() {
    let (_fleet, api, _second, browser) = start().await;
    api.create("Payout", "P-1", json!({})).await;
    act_as(&api, "ann", "P-1", "lock", json!({})).await;
    browser.go("locks").await;
    browser.click("Release lock").await;
    browser.sees("ann holds the lock").await;

    act_as(&api, "ann", "P-1", "unlock", json!({})).await;
    act_as(&api, "bo", "P-1", "lock", json!({})).await;
    browser.click("Release lock").await;
    browser.sees("ann no longer holds this lock: bo does").await;
    assert_eq!(case(&api, "P-1").await["lock"]["operator"], "bo");
    browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium, Redis and RabbitMQ"]
async fn an_operation_that_another_got_ahead_of_claims_no_success() {
    let (_fleet, api, _second, browser) = start().await;
    break_invoices(&api, 0..3).await;
    // Behind the locks, both operations wait with the same items.
    let ids = ["I-0", "I-1", "I-2"];
    for id in ids {
        act_as(&api, "ann", id, "lock", json!({})).await;
    }
    api.post("/v1/broken/skip", json!({})).await.ok();
    browser.go("broken").await;
    browser.sees("Held by an operation").await;
    browser.click("Retry all").await;
    browser.sees("Another operation already holds 3 of them").await;
    browser.click("Retry 3 broken items").await;
    browser.sees("Retry of 3 items").await;

    for id in ids {
        api.with_header("casework-operator", "ann").post(&format!("/v1/cases/{id}/unlock"), json!({})).await.ok();
    }
    browser.sees("0 succeeded and 0 failed. 3 had gone by their turn").await;
    browser.sees("I-2\tGone").await;
    browser.close().await;
}
