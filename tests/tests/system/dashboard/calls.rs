//! Pulled calls and their groups on the Queues page.

use serde_json::json;

use super::browser::Browser;
use super::dev;

const APP: &str = "
actions: {score: {queue: models}}
queues: {models: {per_group: {concurrency: 1}}}
case_types: {T: {stages: [{name: S, steps: [{call: {action: score, group: =data.group}}]}]}}";

#[tokio::test]
#[ignore = "needs Chromium"]
async fn the_page_says_who_asks_who_holds_what_and_which_limit_holds_the_rest() {
    let server = dev().start().await;
    let api = server.api();
    api.deploy(APP).await;
    for (id, group) in [("T-1", "<b>Acme</b>"), ("T-2", "<b>Acme</b>"), ("T-3", "<b>Acme</b>"), ("T-4", "Birch")] {
        api.create("T", id, json!({"group": group})).await;
    }
    let browser = Browser::open(&api, "queues").await;
    browser.sees("No worker is asking for score").await;
    let said = browser.sees("4 waiting and 0 running in models. No worker has asked for them yet.").await;
    assert!(said.contains("<b>Acme</b>\t3\t0") && said.contains("1 at a time per group"), "{said}");

    let take = json!({"actions": ["score"], "worker": "<i>gpu</i>", "lease": "1h"});
    let token = &api.post("/v1/calls/take", take).await.ok()["calls"][0]["token"];
    api.post("/v1/calls/extend", json!({"tokens": [token], "lease": "49h", "progress": "<u>half</u>"})).await.ok();
    api.post("/v1/clock", json!({"advance": "1m"})).await.ok();
    browser.sees("T-1\t<b>Acme</b>\t<i>gpu</i>\tin 2d\t<u>half</u>").await;
    let said = browser.sees("Each group is limited to 1 at a time").await;
    assert!(!said.contains("No worker") && !said.contains("add workers"), "{said}");

    browser.click("T-1").await;
    browser.sees("the worker <i>gpu</i> holds attempt 1 until").await;
    browser.close().await;
}
