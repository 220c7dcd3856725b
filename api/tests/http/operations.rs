use serde_json::{Value, json};

use crate::support::{APP, Api, assert_has};

/// Three payments are declined for one reason, and an hour later one for another.
async fn declined() -> Api {
    let api = Api::start().await;
    for (id, reason, pause) in
        [("a", "no funds", "1s"), ("b", "no funds", "1s"), ("c", "no funds", "1h"), ("d", "expired", "0s")]
    {
        api.create(json!({"type": "Payment", "id": id, "data": {"decline": reason}})).await.ok();
        api.advance(pause).await;
    }
    api
}

async fn outcome(api: &Api, started: &Value) -> Value {
    api.run_due_work().await;
    api.get(&format!("/v1/operations/{}", started["operation"].as_str().unwrap())).await.ok()
}

async fn queue(api: &Api, name: &str) -> Value {
    api.all("/v1/queues", 3).await.into_iter().find(|queue| queue["name"] == name).unwrap()
}

#[tokio::test]
async fn broken_items_are_filtered_and_grouped_by_cause() {
    let api = declined().await;
    let ids = api.each("id", "/v1/broken").await;
    let two = format!("ids={},{}", ids[2].as_str().unwrap(), ids[0].as_str().unwrap());
    for (query, cases) in [
        ("type=Payment&queue=payments&action=charge&step=pay", &["a", "b", "c", "d"][..]),
        ("case=b", &["b"]),
        ("case=b&error=expired", &[]),
        ("error=funds", &["a", "b", "c"]),
        ("exact_error=funds", &[]),
        ("since=2027-01-04T09:00:01Z", &["b", "c", "d"]),
        ("queue=sla", &[]),
        (&two, &["a", "c"]),
    ] {
        assert_eq!(api.each("case", &format!("/v1/broken?{query}")).await, cases, "{query}");
    }
    let summary = api.all("/v1/broken/summary", 1).await;
    assert_has(&summary[0], json!({"action": "charge", "step": "pay", "count": 3, "queues": ["payments"]}));
    assert_eq!(api.each("count", "/v1/broken/summary?since=2027-01-04T09:00:01Z").await, [2, 1]);
    assert_eq!(queue(&api, "payments").await["broken"], 4);
}

#[tokio::test]
async fn a_retry_reports_what_came_of_each_item() {
    let api = declined().await;
    let dry = api.post("/v1/broken/retry", json!({"error": "funds", "dry_run": true})).await.ok();
    assert_has(&dry, json!({"matched": 3, "operation": null}));
    let retried = outcome(&api, &api.post("/v1/broken/retry", json!({"case": "d"})).await.ok()).await;
    assert_has(&retried, json!({"kind": "retry", "matched": 1, "pending": 0, "succeeded": 0, "failed": 1}));
    assert_eq!(retried["failures"][0]["case"], "d");
}

#[tokio::test]
async fn a_skip_goes_on_past_the_items_that_it_names() {
    let api = declined().await;
    assert_eq!(api.post("/v1/broken/skip", json!({"ids": []})).await.ok()["matched"], 0);
    let ids = api.each("id", "/v1/broken?error=funds").await;
    let skipped = outcome(&api, &api.post("/v1/broken/skip", json!({"ids": ids})).await.ok()).await;
    assert_has(&skipped, json!({"matched": 3, "succeeded": 3, "failures": []}));
    assert_eq!(api.each("id", "/v1/cases?open=true").await, ["d"]);
    assert!(api.all("/v1/operations", 1).await.contains(&skipped));
}

#[tokio::test]
async fn a_migration_moves_the_cases_that_fit() {
    let api = Api::start().await;
    api.open("Task", "fits").await;
    api.open("Nap", "misfit").await;
    api.deploy(&APP.replace("id: sleep", "id: doze")).await.ok();
    let dry = api.post("/v1/cases/migrate", json!({"from": 1, "to": 2, "dry_run": true})).await.ok();
    assert_has(&dry, json!({"matched": 2, "operation": null, "failed": 1}));
    let moved = outcome(&api, &api.post("/v1/cases/migrate", json!({"from": 1, "to": 2})).await.ok()).await;
    assert_has(&moved, json!({"succeeded": 1, "failed": 1}));
    assert_eq!(api.each("id", "/v1/cases?version=2").await, ["fits"]);
    api.post("/v1/cases/migrate", json!({"from": 1, "to": 9})).await.refused(422, "9");
}

#[tokio::test]
async fn slas_are_recalculated_after_a_calendar_has_changed() {
    let api = Api::start().await;
    api.open("Review", "a").await;
    api.open("Task", "b").await;
    api.deploy(&APP.replace("09:00-17:00", "10:00-17:00")).await.ok();
    let started = api.post("/v1/slas/recalculate", json!({"calendar": "office"})).await.ok();
    assert_has(&outcome(&api, &started).await, json!({"matched": 1, "succeeded": 1}));
    assert_eq!(api.case("a").await["slas"][0]["goal_at"], "2027-01-04T11:00:00.000Z");
    api.post("/v1/slas/recalculate", json!({"calendar": "ofice"})).await.refused(422, "office");
}

#[tokio::test]
async fn a_paused_queue_shows_its_backlog_until_it_is_resumed() {
    let api = Api::start().await;
    assert_eq!(api.send("POST", "/v1/queues/sla/pause", ()).await.ok()["paused"], true);
    api.open("Nap", "a").await;
    assert_has(&queue(&api, "sla").await, json!({"scheduled": 1, "due": 0, "oldest_due_ms": null}));
    api.advance("3h").await;
    let backlog = json!({"scheduled": 0, "due": 1, "in_flight": 0, "oldest_due_ms": 3_600_000, "broker_messages": 0});
    assert_has(&queue(&api, "sla").await, backlog);

    assert_eq!(api.send("POST", "/v1/queues/sla/resume", ()).await.ok()["paused"], false);
    api.run_due_work().await;
    assert_has(&queue(&api, "sla").await, json!({"due": 0, "done": 1, "consumers": 1}));
}

#[tokio::test]
async fn a_rate_is_set_and_lifted() {
    let api = Api::start().await;
    assert_eq!(api.put("/v1/queues/payments", json!({"rate": "5/m"})).await.ok()["rate"], "5/m");
    api.put("/v1/queues/payments", json!({"rate": "fast"})).await.refused(422, "100/s");
    api.put("/v1/queues/payments", json!({})).await.refused(422, "rate");
    assert_eq!(api.put("/v1/queues/payments", json!({"rate": null})).await.ok()["rate"], Value::Null);
}

#[tokio::test]
async fn the_fleet_describes_its_store_and_broker() {
    let fleet = Api::start().await.get("/v1/fleet").await.ok();
    assert!(fleet["store"]["description"].is_string() && fleet["members"].is_array(), "{fleet}");
    assert_eq!(fleet["broker"]["error"], Value::Null);
}
