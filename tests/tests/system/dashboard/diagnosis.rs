//! The Queues page names the real cause, or none.

use casework_service::calendar::Instant;
use casework_tests::{Answer, Fleet, Mock};
use serde_json::{Value, json};

use super::{APP, Browser, Desk, Gateway, PROGRAM};

fn ago(seconds: i64) -> Value {
    json!(Instant::now().plus_millis(-1000 * seconds))
}

/// Shows a sample of the queue `standard` at each of these ages, in seconds.
fn show_samples(gateway: &Gateway, ages: &'static [i64], due: u64, done_per_s: u64) {
    let queues = json!({"standard": {"due": due, "in_flight": 0, "broken": 0, "done_per_s": done_per_s}});
    gateway.edit("/v1/fleet/samples", move |page| {
        page["items"] =
            ages.iter().map(|age| json!({"at": ago(*age), "queues": queues, "lateness_ms": null})).collect();
    });
}

/// Shows 1,000 jobs in the queue `standard`, which have been due for a minute.
fn show_backlog(gateway: &Gateway, rate: &'static str, with_workers: u64) {
    gateway.edit("/v1/queues", move |page| {
        let queue = page["items"].as_array_mut().unwrap().iter_mut().find(|queue| queue["name"] == "standard").unwrap();
        (queue["due"], queue["in_flight"]) = (json!(1000 - with_workers), json!(with_workers));
        (queue["oldest_due_ms"], queue["rate"]) = (json!(60_000), json!(rate));
    });
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_rate_is_blamed_only_if_it_is_the_limit_and_a_shrinking_backlog_is_catching_up() {
    let desk = Desk::new().await;
    let Desk { browser, gateway, .. } = &desk;
    show_backlog(gateway, "500/s", 250);
    show_samples(gateway, &[12, 7, 2], 900, 3);
    browser.go("queues").await;
    let said = browser.sees("The queue standard is falling behind").await;
    assert!(said.contains("add workers") && !said.contains("raise its rate"), "{said}");

    show_backlog(gateway, "20/s", 0);
    show_samples(gateway, &[12, 7, 2], 1140, 20);
    browser.reload().await;
    let said = browser.sees("The queue standard is catching up").await;
    assert!(said.contains("It is limited to 20/s") && !said.contains("falling behind"), "{said}");
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn failing_calls_are_shown_apart_from_scheduled_jobs() {
    let desk = Desk::new().await;
    let Desk { browser, api, .. } = &desk;
    let mock = Mock::start(|_| Answer::Now(503, json!({}))).await;
    api.deploy(&APP.replace("ACTION_URL", &mock.url)).await;
    for id in ["N-1", "N-2"] {
        api.create("Notice", id, json!({})).await;
    }
    api.create("Hold", "H-1", json!({"until": "2041-01-01"})).await;
    browser.go("queues").await;
    let said = browser.sees("2 calls in standard failed and will be tried again").await;
    assert!(
        said.contains("Scheduled\n1\n") && said.contains("Retrying\n2\n") && !said.contains("is flowing"),
        "{said}"
    );
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium, Redis and RabbitMQ"]
async fn an_action_that_no_worker_has_is_named() {
    let fleet = Fleet::start(PROGRAM, 1, 1).await;
    let api = fleet.api.api();
    api.deploy(&APP.replace("  post: {url", "  post: {}\n  other: {url").replace("ACTION_URL", &api.url)).await;
    api.create("Notice", "N-1", json!({})).await;
    let browser = Browser::open(&api, "queues").await;
    let said = browser.sees("No worker is asking for post").await;
    assert!(!said.contains("add workers"), "{said}");
    browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn an_outage_is_put_down_to_the_part_that_failed() {
    let mut desk = Desk::new().await;
    let Desk { browser, gateway, server, .. } = &mut desk;
    gateway.edit("/v1/fleet", |fleet| {
        (fleet["members"][0]["alive"], fleet["members"][0]["seen_at"]) = (json!(false), ago(40));
        (fleet["store"]["memory"], fleet["store"]["memory_advice"]) = (json!("full"), json!("Buy more memory."));
    });
    // The store was down until a moment ago, so nobody's heartbeat could be recorded.
    show_samples(gateway, &[45, 40, 1], 0, 0);
    browser.go("queues").await;
    let said = browser.sees("Waiting to hear from the schedulers and workers").await;
    assert!(!said.contains("No scheduler") && said.contains("The store is full\n\nBuy more memory."), "{said}");

    show_samples(gateway, &[21, 16, 11, 6, 1], 0, 0);
    browser.reload().await;
    browser.sees("No scheduler is running").await;

    server.kill();
    let said = browser.sees("is unreachable").await;
    assert!(said.contains("The API is unreachable"), "{said}");
    desk.browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn each_of_seven_queues_has_a_colour_of_its_own() {
    let desk = Desk::new().await;
    let Desk { browser, gateway, .. } = &desk;
    gateway.edit("/v1/fleet/samples", |page| {
        let queues =
            Value::from_iter((0..7).map(|n| (format!("q{n}"), json!({"due": n, "in_flight": 0, "done_per_s": 0}))));
        page["items"] = json!([{"at": ago(1), "queues": queues, "lateness_ms": null}]);
    });
    browser.go("queues").await;
    let keys = "[...document.querySelector('.legend')?.querySelectorAll('i') ?? []]";
    browser.finds(&format!("new Set({keys}.map((key) => getComputedStyle(key).color)).size"), json!(7)).await;
    desk.browser.close().await;
}
