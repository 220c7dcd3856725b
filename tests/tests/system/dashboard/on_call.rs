//! What someone on call does: seeing why work piles up, and mending it.

use casework_tests::{Answer, Fleet, Mock};
use serde_json::json;

use super::browser::{Browser, ENTER};
use super::{APP, PROGRAM, deploy, dev, server};

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_stuck_case_is_found_and_says_why_down_to_the_root_cause() {
    let (_server, api) = server().await;
    api.create("Invoice", "I-1", json!({"customer": "other"})).await;
    for (id, customer, blocker) in [("I-2", "other", "I-1"), ("I-3", "acme", "I-2")] {
        let case = json!({"type": "Invoice", "id": id, "data": {"customer": customer}, "depends_on": [blocker]});
        api.post("/v1/cases", case).await.ok();
    }

    let browser = Browser::open(&api, "cases").await;
    browser.sees("3 cases").await;
    browser.fill("Index: customer", &format!("acme{ENTER}")).await;
    browser.sees("1 case").await;
    browser.click("I-3").await;
    for said in ["It is stuck", "I-3 depends on I-2", "I-2 depends on I-1", "I-1 is broken at price"] {
        browser.sees(said).await;
    }
    let graph = browser.eval("[...document.querySelectorAll('.graph a title')].map((node) => node.textContent)").await;
    assert_eq!(graph, json!(["I-3", "I-2", "I-1"]));

    browser.click("I-1").await;
    browser.click("Skip: price").await;
    browser.click("Skip 1 broken item").await;
    browser.sees("1 succeeded and 0 failed").await;
    api.resolved("I-1").await;
    browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn one_cause_is_retried_in_bulk_and_the_real_outcome_is_shown() {
    let (_server, api) = server().await;
    // Every call is refused until the item is retried, and two are refused then too.
    let seen = std::sync::Mutex::new(std::collections::BTreeSet::new());
    let mock = Mock::start(move |call| {
        let number = call.body["input"]["number"].as_u64().unwrap();
        let is_refused = seen.lock().unwrap().insert(number) || number < 2;
        Answer::Now(if is_refused { 400 } else { 200 }, json!({}))
    })
    .await;
    api.deploy(&APP.replace("ACTION_URL", &mock.url)).await;
    let notices =
        (0..30).map(|number| json!({"type": "Notice", "id": format!("N-{number}"), "data": {"number": number}}));
    api.post("/v1/cases/batch", json!({"cases": notices.collect::<Vec<_>>()})).await.ok();
    api.create("Invoice", "I-1", json!({})).await;

    let browser = Browser::open(&api, "queues").await;
    browser.sees("31 broken items").await;
    browser.click("See the causes").await;
    browser.click("Next").await;
    browser.sees("26 to 31 of 31").await;
    browser.click("Retry: items broken at send").await;
    browser.sees("Retry 30 broken items?").await;
    assert_eq!(mock.received().len(), 30, "a preview retries nothing");

    browser.click("Retry 30 broken items").await;
    for said in ["28 succeeded and 2 failed", "N-0", "N-1", "400"] {
        browser.sees(said).await;
    }
    assert_eq!(mock.received().len(), 60);

    api.post("/v1/clock", json!({"advance": "1m"})).await.ok();
    browser.go("broken").await;
    browser.click(&format!("Tick {}", api.get("/v1/cases/I-1").await.ok()["broken"][0]["id"].as_str().unwrap())).await;
    browser.click("Skip 1 ticked").await;
    browser.click("Skip 1 broken item").await;
    browser.sees("1 succeeded and 0 failed").await;
    browser.go("operations").await;
    browser.sees("Retry of 30 items").await;
    let text = browser.text().await;
    assert!(text.find("Skip of 1 item").unwrap() < text.find("Retry of 30 items").unwrap(), "the newest is first");
    browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_queue_is_paused_limited_and_resumed_and_a_lost_server_is_announced() {
    let (mut server, api) = server().await;
    let browser = Browser::open(&api, "queues").await;
    browser.sees("Work is flowing").await;
    browser.click("Pause sla").await;
    browser.click("Pause queue").await;
    browser.sees("The queue sla is paused").await;

    browser.click("Rate of sla").await;
    browser.press(&format!("fast{ENTER}")).await;
    browser.notes("Rate", "not a rate above zero").await;
    browser.fill("Rate", &format!("5/m{ENTER}")).await;
    browser.sees("≤ 5/m").await;
    browser.click("Resume sla").await;
    browser.sees("Work is flowing").await;

    server.kill();
    browser.sees("The API is unreachable").await;
    assert!(!browser.text().await.contains("Flowing"));
    server.restart().await;
    browser.sees("Work is flowing").await;
    browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn an_open_breaker_is_named() {
    let (_server, api) = server().await;
    let mock = Mock::start(|_| Answer::Now(503, json!({}))).await;
    let queue = "queues: {standard: {breaker: {failures: 1, probe: 1h}}}";
    api.deploy(&(APP.replace("ACTION_URL", &mock.url) + queue)).await;
    api.create("Notice", "N-1", json!({})).await;

    let browser = Browser::open(&api, "queues").await;
    browser.sees("The breaker is open for post").await;
    browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium, Redis and RabbitMQ"]
async fn a_dead_scheduler_is_announced_on_every_page_although_the_broker_is_empty() {
    let mut fleet = Fleet::start(PROGRAM, 1, 1).await;
    let api = fleet.api.api();
    api.deploy("case_types: {Nap: {stages: [{name: Asleep, steps: [{wait: {timer: 1s}}]}]}}").await;
    let browser = Browser::open(&api, "queues").await;
    browser.sees("Work is flowing").await;

    fleet.schedulers[0].kill();
    api.create("Nap", "N-1", json!({})).await;
    browser.sees("No scheduler is running").await;
    browser.sees("1 job is waiting").await;
    let queues = api.get("/v1/queues").await.ok();
    assert!(queues["items"].as_array().unwrap().iter().all(|queue| queue["broker_messages"] == 0), "{queues}");
    browser.click("Locks").await;
    browser.sees("No locks are held").await;
    assert!(browser.text().await.contains("Nothing sends due jobs to the workers"));

    fleet.schedulers[0].restart().await;
    fleet.workers[0].stop().await;
    browser.sees("No worker is running").await;
    fleet.workers[0].restart().await;
    browser.go("queues").await;
    browser.sees("Work is flowing").await;
    browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_viewer_signs_in_and_sees_everything_but_no_control() {
    let server =
        dev().env("CASEWORK_TOKEN_LIST", "ada:admin:for-ada,vic:viewer:for-vic,oli:operator:for-oli").start().await;
    let api = server.api().with_header("authorization", "Bearer for-ada");
    deploy(&api).await;
    api.create("Invoice", "I-1", json!({})).await;
    api.create("Review", "R-1", json!({"note": "Read it twice"})).await;
    api.post("/v1/cases/R-1/lock", json!({})).await.ok();

    let browser = Browser::open(&api, "queues").await;
    browser.fill("Token", &format!("a-guess{ENTER}")).await;
    browser.sees("does not know the token").await;
    browser.fill("Token", &format!("for-vic{ENTER}")).await;
    for (page, content, buttons) in [
        ("queues", "flow-dependencies", &[][..]),
        ("broken", "I-1", &["Filter"]),
        ("cases", "R-1", &["Open", "Filter", "Export cases", "Export history"]),
        ("cases/I-1", "Step broke", &["Export"]),
        ("cases/R-1", "Assignment opened", &["Export"]),
        ("cases?where=true", "2 cases", &["Open", "Filter", "Export cases", "Export history"]),
        ("work", "Read it twice", &["Filter"]),
        ("locks", "R-1", &["Filter"]),
        ("application", "fee", &[]),
    ] {
        browser.go(page).await;
        browser.sees(content).await;
        browser.offers(buttons).await;
    }

    browser.click("Sign out").await;
    browser.fill("Token", &format!("for-oli{ENTER}")).await;
    api.post("/v1/cases/R-1/unlock", json!({})).await.ok();
    browser.go("cases/R-1").await;
    browser
        .offers(&["Lock", "Send signal", "Work on it", "Add note", "Export", "Upload a file", "New child", "Attach"])
        .await;
    browser.close().await;
}
