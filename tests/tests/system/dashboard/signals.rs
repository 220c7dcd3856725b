//! Signals by key: the key of a case's wait, and the signals that nobody has taken.

use serde_json::json;

use super::browser::Browser;
use super::server;

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_wait_shows_its_key_which_leads_to_the_signals_that_it_has_refused() {
    let (_server, api) = server().await;
    api.create("Dispute", "D-1", json!({"reference": "<R&1>"})).await;
    let ruling = |key| json!({"signal": "ruling", "key": key, "data": {"won": true}});
    api.with_header("casework-operator", "intern").post("/v1/signals", ruling("<R&1>")).await.ok();
    api.post("/v1/signals", ruling("R-2")).await.ok();

    let browser = Browser::open(&api, "signals").await;
    browser.sees("R-2").await;
    browser.sees("Nothing waits for it").await;
    browser.go("cases/D-1").await;
    browser.sees("Waits for ruling with the key <R&1>").await;
    browser.click("<R&1>").await;
    browser.holds("Key", "<R&1>").await;
    assert!(!browser.sees("D-1 refused it").await.contains("R-2"));

    browser.go("signals?key=R-2").await;
    browser.sees("Nothing waits for it").await;
    api.create("Dispute", "D-2", json!({"reference": "R-2"})).await;
    browser.sees("No signal is kept").await;
    browser.close().await;
}
