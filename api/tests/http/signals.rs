use serde_json::{Value, json};

use crate::access::{guarded, with_token};
use crate::support::{Api, Reply, START, assert_has, first_assignment};

const APP: &str = "
case_types:
  T:
    schema: {required: [owner], properties: {amount: {type: number}, lines: {items: {type: string}}}}
    stages:
      - name: S
        steps:
          - assignment: {workbasket: desk, fields: [{name: note, required: true}, {name: amount, type: number}]}
          - wait: {signal: free}
          - wait: {signal: placed, into: data.answer}
          - wait: {signal: formed, fields: [{name: amount, type: number}]}
          - wait: {signal: placed}
";

async fn with_a_case(api: Api) -> Api {
    api.deploy(APP).await.ok();
    api.create(json!({"type": "T", "id": "a", "data": {"owner": "ana"}})).await.ok();
    api
}

async fn send(api: &Api, signal: &str, data: Value) -> Reply {
    api.verb("a", "signal", json!({"signal": signal, "data": data})).await
}

async fn submit(api: &Api, data: Value) -> Reply {
    let task = first_assignment(&api.case("a").await).clone();
    api.verb("a", "perform", json!({"assignment": task, "action": "submit", "data": data})).await
}

#[tokio::test]
async fn an_operators_signal_changes_only_what_its_wait_names() {
    let api = guarded().await;
    let (admin, operator) = (with_a_case(with_token(&api, "a-secret")).await, with_token(&api, "o-secret"));
    let theft = json!({"owner": "olga"});

    send(&operator, "free", theft.clone()).await.refused(403, "neither `into` nor `fields`");
    send(&operator, "placed", theft.clone()).await.ok();
    send(&operator, "placed", theft.clone()).await.ok();
    send(&operator, "formed", theft.clone()).await.refused(422, "owner is not a field");
    send(&operator, "formed", json!({"amount": 5})).await.ok();
    submit(&operator, json!({"note": "n"})).await.ok();
    send(&operator, "free", theft.clone()).await.refused(403, "role admin");

    // The last wait would merge the second `placed`, so it leaves it.
    let case = send(&operator, "free", json!({})).await.ok();
    assert_has(&case, json!({"data": {"owner": "ana", "note": "n", "answer": theft, "amount": 5}, "broken": []}));
    assert_eq!(case["signals"], json!([{"signal": "placed", "at": START, "by": "olga"}]));
    let case = send(&admin, "placed", json!({"owner": "ada"})).await.ok();
    assert_has(&case, json!({"status": "Resolved-Completed", "signals": []}));
    assert_eq!(case["data"]["owner"], "ada");
}

#[tokio::test]
async fn unused_signals_are_limited_behind_a_lock_too_but_an_awaited_one_always_gets_in() {
    let api = with_a_case(Api::limited("signals", 2).await).await;
    send(&api, "formed", Value::Null).await.ok();
    assert!(api.get("/v1/cases/a/why").await.text.contains("received and not yet used: formed"));
    api.verb("a", "lock", json!({})).await.ok();
    send(&api, "formed", Value::Null).await.ok();
    send(&api, "formed", Value::Null).await.refused(413, "the limit `signals`");
    submit(&api, json!({"note": "n"})).await.ok();
    send(&api, "free", Value::Null).await.ok();

    let api = with_a_case(Api::limited("data_bytes", 1000).await).await;
    send(&api, "placed", "x".repeat(600).into()).await.ok();
    send(&api, "placed", "x".repeat(600).into()).await.refused(413, "bytes in unused signals (the limit `data_bytes`)");
}

#[tokio::test]
async fn refused_data_is_explained_field_by_field() {
    let api = with_a_case(Api::start().await).await;
    let fields = |reply: Reply| {
        reply.refused(422, "");
        let errors = reply.json()["errors"].as_array().unwrap().clone();
        assert!(errors.iter().all(|error| error["message"].is_string()));
        let mut fields: Vec<_> = errors.iter().map(|error| error["field"].as_str().unwrap().to_owned()).collect();
        fields.sort();
        fields
    };
    let data = json!({"owner": null, "amount": "much", "lines": ["a", 2]});
    let update = api.verb("a", "update", json!({"data": data})).await;
    assert_eq!(fields(update), ["data.amount", "data.lines.1", "data.owner"]);
    assert_eq!(fields(submit(&api, json!({"amount": "much", "x": 1})).await), ["data.amount", "data.note", "data.x"]);
    assert_eq!(fields(send(&api, "free", json!({"amount": "much"})).await), ["data.amount"]);
    assert_eq!(fields(api.create(json!({"type": "T"})).await), ["data.owner"]);
    assert_eq!(fields(api.batch([json!({"type": "T"})]).await), ["cases.0.data.owner"]);
}
