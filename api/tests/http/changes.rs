//! Values in history.

use serde_json::{Value, json};

use crate::support::{Api, first_assignment};

const STEPS: &str = "
case_types:
  Loan:
    stages:
      - name: Work
        steps:
          - {id: total, set: {data.total: =data.amount * 2, data.amount: =data.amount}}
          - {id: same, set: {data.total: =data.total}}
          - {id: pay, call: {action: charge, input: {size: 3}, into: data.reply}}
          - {id: first, wait: {signal: first, into: data.first}}
          - {id: second, wait: {signal: second, into: data.second}}
          - {id: inner, subflow: {flow: inner, into: data.inner}}
flows:
  inner: [{end: {result: 7}}]
actions: {charge: {}}
";

/// The events that have changes, each as its name, its actor and those.
async fn changes(api: &Api, id: &str) -> Vec<Value> {
    let events = api.all(&format!("/v1/cases/{id}/history"), 7).await;
    let changing = events.iter().filter(|event| event.get("changes").is_some());
    changing.map(|event| json!([event["event"], event["actor"], event["changes"]])).collect()
}

fn change(path: &str, from: impl Into<Value>, to: impl Into<Value>) -> Value {
    json!({"path": path, "from": from.into(), "to": to.into()})
}

#[tokio::test]
async fn an_update_and_a_form_name_the_deepest_places_that_differ() {
    let api = Api::start().await;
    let data = json!({"lines": [{"amount": 1}, {"amount": 2}], "note": "a", "same": {"a": [1]}, "odd key": 1});
    let case = api.create(json!({"type": "Task", "id": "a", "data": data})).await.ok();
    let patch =
        json!({"lines": [{"amount": 1}, {"amount": 3}, 4], "note": null, "same": {"a": [1]}, "odd key": {"b": 1}});
    api.by("ana").verb("a", "update", json!({"data": patch})).await.ok();
    api.verb("a", "update", json!({"data": {"same": {"a": [1]}}})).await.ok();
    let form = json!({"assignment": first_assignment(&case), "action": "finish", "data": {"lines": []}});
    api.by("ben").verb("a", "perform", form).await.ok();

    let updated = [
        change("data.lines[1].amount", 2, 3),
        change("data.lines[2]", (), 4),
        change("data[\"odd key\"]", 1, json!({"b": 1})),
        change("data.note", "a", ()),
    ];
    let emptied = [json!({"amount": 1}), json!({"amount": 3}), json!(4)].into_iter().enumerate();
    let emptied: Vec<_> = emptied.map(|(at, line)| change(&format!("data.lines[{at}]"), line, ())).collect();
    let expected = [json!(["data_updated", "ana", updated]), json!(["data_updated", "ben", emptied])];
    assert_eq!(changes(&api, "a").await, expected);
    assert!(api.get("/v1/cases/a/history.csv").await.text.contains(r#""path"":""data.note"",""from"":""a"""#));
}

#[tokio::test]
async fn each_step_that_changes_the_data_has_an_event_that_says_how() {
    let api = Api::start().await;
    api.deploy(STEPS).await.ok();
    api.create(json!({"type": "Loan", "id": "a", "data": {"amount": 5}})).await.ok();
    api.run_due_work().await;
    api.by("ana").verb("a", "signal", json!({"signal": "second", "data": 2})).await.ok();
    api.by("ben").verb("a", "signal", json!({"signal": "first", "data": 1})).await.ok();
    let expected = [
        json!(["data_set", "admin", [change("data.total", (), 10)]]),
        json!(["call_succeeded", "queue:standard", [change("data.reply", (), "xxx")]]),
        json!(["signal_received", "ben", [change("data.first", (), 1)]]),
        json!(["data_set", "ana", [change("data.second", (), 2)]]),
        json!(["data_set", "ben", [change("data.inner", (), 7)]]),
    ];
    assert_eq!(changes(&api, "a").await, expected);
    let steps = api.each("step", "/v1/cases/a/history").await;
    assert!(steps.contains(&"total".into()) && !steps.contains(&"same".into()), "{steps:?}");
}

#[tokio::test]
async fn what_history_stores_follows_the_change_and_is_bounded() {
    let api = Api::start().await;
    let long = |letter: &str| letter.repeat(100_000);
    api.create(json!({"type": "Task", "id": "a", "data": {"text": long("a"), "n": 0}})).await.ok();
    api.run_due_work().await;
    let before = api.stored().await.len();
    api.verb("a", "update", json!({"data": {"n": 1}})).await.ok();
    api.run_due_work().await;
    assert!(api.stored().await.len() < before + 100);

    api.verb("a", "update", json!({"data": {"text": long("b"), "n": long("c")}})).await.ok();
    let many = Value::from_iter((0..5000).map(|number| (format!("k{number}"), 1)));
    api.verb("a", "update", json!({"data": many})).await.ok();
    let found = changes(&api, "a").await;
    let omitted = |path, from: Value, sides: &[&str]| json!({"path": path, "from": from, "to": null, "omitted": sides});
    let expected = [omitted("data.text", Value::Null, &["from", "to"]), omitted("data.n", 1.into(), &["to"])];
    assert_eq!(found[1][2], json!(expected));
    let listed = found[2][2].as_array().unwrap();
    assert!((500..2000).contains(&listed.len()), "{}", listed.len());
    assert_eq!(listed.last(), Some(&omitted("data", Value::Null, &["from", "to"])));

    api.create(json!({"type": "Payment", "id": "b", "data": {"size": 600}})).await.ok();
    api.run_due_work().await;
    assert_eq!(changes(&api, "b").await[0][2], json!([omitted("data.reply", Value::Null, &["to"])]));
}

#[tokio::test]
async fn a_history_full_of_values_has_short_pages_and_then_keeps_only_small_ones() {
    let api = Api::start().await;
    api.deploy(
        "case_types: {T: {stages: [{name: S, steps: [
            {id: swap, set: {data.n: =data.n + 1, data.text: =string(data.n) + data.base}},
            {set: {data.n: =data.n + 1, data.text: =string(data.n) + data.base}},
            {when: =data.n < 600, goto: swap}]}]}}",
    )
    .await
    .ok();
    api.create(json!({"type": "T", "id": "a", "data": {"n": 0, "base": "x".repeat(8000)}})).await.ok();
    api.run_due_work().await;
    assert!(api.stored().await.len() < 9 << 20);
    let page = api.get("/v1/cases/a/history?limit=1000").await;
    assert!(page.text.len() < 5 << 20 && page.ok()["next"].is_string());
    let newest = api.get("/v1/cases/a/history?order=newest&limit=2").await.ok();
    let expected = json!({"path": "data.text", "from": null, "to": null, "omitted": ["from", "to"]});
    assert_eq!(newest["items"][1]["changes"], json!([change("data.n", 599, 600), expected]));
}
