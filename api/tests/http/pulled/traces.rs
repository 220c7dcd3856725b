//! Which trace a call is in.

use casework_worker::{Call, Worker};
use serde_json::{Value, json};

use crate::support::Api;

const APP: &str = "
actions: {score: {}, echo: {}}
case_types:
  Twice: {stages: [{name: S, steps: [{call: score}, {call: score}]}]}
  Native: {stages: [{name: S, steps: [{call: {action: echo, into: data.trace}}, {call: score}]}]}
  Parent: {stages: [{name: S, steps: [{create_case: {type: Twice}}, {wait: {children: resolved}}]}]}
  Asked: {stages: [{name: S, steps: [{wait: {signal: go, key: =case.id}}, {call: score}, {wait: {timer: 1h}}, {call: score}]}]}
";

fn header(number: u8) -> String {
    format!("00-{number:032x}-00f067aa0ba902b7-01")
}

fn traced(api: &Api, number: u8) -> Api {
    api.with("traceparent", &header(number))
}

fn trace_id(call: &Value) -> String {
    call["traceparent"].as_str().unwrap()[3..35].into()
}

async fn start() -> Api {
    let api = Api::start().await;
    api.deploy(APP).await.ok();
    api
}

#[tokio::test]
async fn every_attempt_and_the_call_after_it_continue_the_request_and_not_the_workers_own() {
    let api = start().await;
    traced(&api, 1).open("Twice", "a").await;
    let worker = traced(&api, 9);
    let first = worker.take_one().await;
    worker.fail(&first).await;
    worker.advance("1h").await;
    let second = worker.take_one().await;
    worker.succeed(&second).await;
    for call in [first, second, worker.take_one().await] {
        assert_eq!(call["traceparent"], header(1));
    }
}

#[tokio::test]
async fn results_that_are_stored_together_keep_their_own_traces() {
    let api = start().await;
    for number in 1..=20 {
        traced(&api, number).open("Twice", &number.to_string()).await;
    }
    api.open("Twice", "0").await;
    let results = Value::from_iter(api.take(json!({})).await.iter().map(|call| json!({"token": call["token"]})));
    traced(&api, 99).post("/v1/calls/finish", json!({"results": results})).await.ok();
    let calls = api.take(json!({})).await;
    assert_eq!(calls.len(), 21);
    for call in calls {
        match call["case"].as_str().unwrap().parse().unwrap() {
            0 => assert!(!trace_id(&call).starts_with("0000000000000000"), "{call}"),
            number => assert_eq!(call["traceparent"], header(number)),
        }
    }
}

#[tokio::test]
async fn a_function_a_child_and_a_batch_are_in_the_trace_too() {
    let api = start().await;
    let echo = async |call: Call| Ok(call.traceparent.into());
    tokio::spawn(Worker::new().action("echo", echo).run_on(api.node.clone()));
    traced(&api, 1).batch([json!({"type": "Native", "id": "a"}), json!({"type": "Parent"})]).await.ok();
    for _ in 0..2 {
        assert_eq!(api.take(json!({"max": 1, "wait": "60s"})).await[0]["traceparent"], header(1));
    }
    assert_eq!(api.case("a").await["data"]["trace"], header(1));
}

#[tokio::test]
async fn a_signal_by_id_or_by_key_brings_its_own_trace_and_a_timer_ends_it() {
    let api = start().await;
    for id in ["a", "b"] {
        traced(&api, 1).open("Asked", id).await;
    }
    traced(&api, 2).verb("a", "signal", json!({"signal": "go"})).await.ok();
    let by_id = api.take_one().await;
    assert_eq!(by_id["traceparent"], header(2));
    let signals =
        [json!({"signal": "go", "key": "b"}), json!({"signal": "go", "key": "c", "or_create": {"type": "Twice"}})];
    for (number, signal) in (3..).zip(signals) {
        traced(&api, number).post("/v1/signals", signal).await.ok();
        api.run_due_work().await;
        assert_eq!(api.take_one().await["traceparent"], header(number));
    }

    api.succeed(&by_id).await;
    api.advance("1h").await;
    assert_ne!(trace_id(&api.take_one().await), trace_id(&by_id));
}

#[tokio::test]
async fn a_call_with_no_valid_trace_has_one_of_its_own_for_all_its_attempts() {
    let api = start().await;
    api.with("traceparent", &header(0)).open("Twice", "a").await;
    api.open("Twice", "b").await;
    assert!(!String::from_utf8_lossy(&api.stored().await).contains(&header(0)));
    let first = api.take(json!({})).await;
    assert_ne!(trace_id(&first[0]), trace_id(&first[1]));
    api.fail(&first[0]).await;
    api.advance("1h").await;
    assert_eq!(trace_id(&api.take_one().await), trace_id(&first[0]));
}
