use serde_json::{Value, json};

use crate::support::{APP, Api, assert_has};

pub async fn queue(api: &Api, name: &str) -> Value {
    api.all("/v1/queues", 100).await.into_iter().find(|queue| queue["name"] == name).unwrap()
}

#[tokio::test]
async fn calls_that_will_be_tried_again_are_counted_apart_from_timers() {
    let api = Api::start().await;
    api.deploy(&APP.replace("max_attempts: 1", "max_attempts: 2")).await.ok();
    api.create(json!({"type": "Payment", "data": {"decline": "later"}})).await.ok();
    api.open("Nap", "nap").await;
    api.run_due_work().await;
    assert_has(&queue(&api, "payments").await, json!({"scheduled": 1, "retrying": 1, "unserved_actions": []}));
    assert_has(&queue(&api, "sla").await, json!({"scheduled": 1, "retrying": 0}));
}

#[tokio::test]
async fn an_action_that_no_worker_has_is_named_beside_one_that_is_served() {
    let api = Api::start().await;
    let app = APP.replace("  charge: {", "  refund: {queue: payments}\n  charge: {");
    api.deploy(&app.replace("action: charge", "action: refund")).await.ok();
    api.open("Payment", "pay").await;
    assert_has(&queue(&api, "payments").await, json!({"due": 1, "unserved_actions": ["refund"]}));
}

#[tokio::test]
async fn a_rate_may_spell_its_unit_out() {
    let api = Api::start().await;
    for (given, kept) in [("10/min", "10/m"), ("3/2hours", "3/2h"), ("5/sec", "5/s"), ("1/ms", "1/ms")] {
        assert_eq!(api.put("/v1/queues/payments", json!({"rate": given})).await.ok()["rate"], kept);
    }
    api.put("/v1/queues/payments", json!({"rate": "1/month"})).await.refused(422, "a rate");
}

#[tokio::test]
async fn a_part_of_an_error_is_found_in_capitals_or_not() {
    let api = Api::start().await;
    api.create(json!({"type": "Payment", "id": "pay", "data": {"decline": "No funds at the BANK"}})).await.ok();
    api.run_due_work().await;
    assert_eq!(api.each("case", "/v1/broken?error=no+FUNDS+at+the+bank").await, ["pay"]);
}
