use axum::body::Body;
use futures::stream;
use serde_json::{Value, json};

use crate::support::{APP, Api};

const MIB: usize = 1 << 20;

/// A task whose data is this many bytes of compact JSON.
fn weighing(bytes: usize) -> Value {
    json!({"type": "Task", "data": {"a": "x".repeat(bytes - r#"{"a":""}"#.len())}})
}

fn nested(levels: usize) -> String {
    format!(r#"{{"type": "Task", "data": {}1{}}}"#, r#"{"a":"#.repeat(levels), "}".repeat(levels))
}

fn tasks(count: usize) -> Vec<Value> {
    vec![json!({"type": "Task"}); count]
}

/// The error of the case's broken item, once all that can run has.
async fn breakage(api: &Api, case: Value) -> Option<String> {
    let id = api.create(case).await.ok()["id"].clone();
    api.run_due_work().await;
    api.case(id.as_str().unwrap()).await["broken"][0]["error"].as_str().map(Into::into)
}

#[tokio::test]
async fn data_is_limited_however_it_is_written_or_grown() {
    let api = Api::start().await;
    let id = api.create(weighing(MIB)).await.ok()["id"].clone();
    api.verb(id.as_str().unwrap(), "update", json!({"data": {"b": 1}})).await.refused(413, "data_bytes");
    api.create(weighing(MIB + 1)).await.refused(413, "data_bytes");
    api.create(weighing(6 * MIB)).await.refused(413, "data_bytes");
    let escaped = format!(r#"{{"type": "Task", "data": {{"a": "{}"}}}}"#, r"\u00e9".repeat(MIB / 2 - 4));
    api.send("POST", "/v1/cases", escaped).await.ok();
    Api::limited("data_bytes", 6 * MIB).await.create(weighing(6 * MIB)).await.ok();
}

#[tokio::test]
async fn a_declared_length_over_the_limit_is_refused_before_any_of_the_body_arrives() {
    let api = Api::start().await.with("Content-Length", "1000000000");
    for (method, path, limit) in [
        ("POST", "/v1/cases", "data_bytes"),
        ("POST", "/v1/cases/batch", "batch_bytes"),
        ("PUT", "/v1/app", "app_bytes"),
    ] {
        let silent = Body::from_stream(stream::pending::<std::io::Result<Vec<u8>>>());
        api.send(method, path, silent).await.refused(413, limit);
    }
}

#[tokio::test]
async fn the_body_of_a_refused_request_is_read_so_that_its_sender_gets_to_the_reply() {
    let api = Api::start().await.with("Content-Length", "1000000000");
    for (path, status) in [("/v1/cases", 413), ("/v1/nothing", 404), ("/v1/census", 405)] {
        let (sent, was_read) = tokio::sync::oneshot::channel();
        let body = stream::once(async { sent.send(()).map(|()| "{").map_err(|()| "nobody listens") });
        assert_eq!(api.send("POST", path, Body::from_stream(body)).await.status, status);
        was_read.await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_that_stops_arriving_is_given_up_on() {
    let api = Api::bare(casework_runtime::Node::in_memory(), casework_api::Access::open());
    let silent = Body::from_stream(stream::pending::<std::io::Result<Vec<u8>>>());
    api.send("POST", "/v1/cases", silent).await.refused(408, "did not arrive");
}

#[tokio::test]
async fn a_batch_is_limited_in_bytes() {
    let padded = |bytes: usize| format!(r#"{{"cases": []}}{}"#, " ".repeat(bytes - 13));
    let api = Api::start().await;
    api.send("POST", "/v1/cases/batch", padded(32 * MIB)).await.ok();
    api.send("POST", "/v1/cases/batch", padded(32 * MIB + 1)).await.refused(413, "batch_bytes");
    Api::limited("batch_bytes", 33 * MIB).await.send("POST", "/v1/cases/batch", padded(33 * MIB)).await.ok();
}

#[tokio::test]
async fn a_batch_is_limited_in_cases() {
    let api = Api::start().await;
    assert_eq!(api.batch(tasks(10_000)).await.ok()["created"], 10_000);
    api.batch(tasks(10_001)).await.refused(413, "batch_cases");
    api.batch(tasks(100_000)).await.refused(413, "batch_cases");
    assert_eq!(Api::limited("batch_cases", 10_001).await.batch(tasks(10_001)).await.ok()["created"], 10_001);
}

#[tokio::test]
async fn nesting_is_limited() {
    let api = Api::start().await;
    api.send("POST", "/v1/cases", nested(64)).await.ok();
    for levels in [65, 200, 100_000] {
        api.send("POST", "/v1/cases", nested(levels)).await.refused(413, "nesting");
    }
    Api::limited("nesting", 100).await.send("POST", "/v1/cases", nested(100)).await.ok();
}

#[tokio::test]
async fn an_application_and_its_expressions_are_limited() {
    let of_size = |bytes: usize| format!("{APP}#{}", "x".repeat(bytes - APP.len() - "app.yaml#".len()));
    let api = Api::limited("app_bytes", 10_000).await;
    api.deploy(&of_size(10_000)).await.ok();
    api.deploy(&of_size(10_001)).await.refused(413, "app_bytes");

    let api = Api::start().await;
    api.deploy(&of_size(8 * MIB + 1)).await.refused(413, "app_bytes");
    Api::limited("app_bytes", 9 * MIB).await.deploy(&of_size(8 * MIB + 1)).await.ok();
    let expression = |bytes: usize| APP.replace("=data.region", &format!("='{}'", "x".repeat(bytes - 2)));
    api.deploy(&expression(4090)).await.ok();
    api.deploy(&expression(100_000)).await.refused(422, "4096");
    Api::limited("expression_bytes", 8192).await.deploy(&expression(8000)).await.ok();
}

#[tokio::test]
async fn an_actions_reply_is_limited() {
    let payment = |size: usize| json!({"type": "Payment", "data": {"size": size}});
    let api = Api::limited("reply_bytes", 1000).await;
    assert_eq!(breakage(&api, payment(998)).await, None);
    assert!(breakage(&api, payment(2 * MIB)).await.unwrap().contains("reply_bytes"));
}

#[tokio::test]
async fn children_are_limited() {
    let api = Api::limited("children", 5).await;
    let children = |count| vec![json!({"type": "Task", "parent": "top"}); count];
    api.open("Task", "top").await;
    api.batch(children(500)).await.refused(413, "children");
    api.batch(children(5)).await.ok();
    api.batch(children(1)).await.refused(413, "children");
}

#[tokio::test]
async fn the_depth_of_a_family_is_limited() {
    let line = |depth: usize| {
        let child = |level| json!({"type": "Task", "parent": format!("top{}", ".k".repeat(level)), "key": "k"});
        [json!({"type": "Task", "id": "top"})].into_iter().chain((0..depth - 1).map(child))
    };
    let api = Api::start().await;
    api.batch(line(200)).await.refused(413, "family_depth");
    api.batch(line(16)).await.ok();
    api.batch(line(17)).await.refused(413, "family_depth");
    Api::limited("family_depth", 17).await.batch(line(17)).await.ok();
}

#[tokio::test]
async fn branches_are_limited() {
    let split = |count: usize| json!({"type": "Split", "data": {"items": vec![json!({}); count]}});
    assert!(breakage(&Api::start().await, split(100_000)).await.unwrap().contains("branches"));
    let api = Api::limited("branches", 20).await;
    assert_eq!(breakage(&api, split(20)).await, None);
    assert!(breakage(&api, split(21)).await.unwrap().contains("branches"));
}

#[tokio::test]
async fn nested_subflows_are_limited() {
    let deep = |levels: usize| json!({"type": "Deep", "data": {"levels": levels}});
    let api = Api::start().await;
    assert_eq!(breakage(&api, deep(64)).await, None);
    assert!(breakage(&api, deep(100_000)).await.unwrap().contains("subflow_depth"));
    assert_eq!(breakage(&Api::limited("subflow_depth", 100).await, deep(100)).await, None);
}

#[tokio::test]
async fn dependencies_are_limited() {
    let many = Vec::from_iter((0..100_000).map(|n| n.to_string()));
    Api::start().await.create(json!({"type": "Task", "depends_on": many})).await.refused(413, "dependencies");

    let api = Api::limited("dependencies", 5).await;
    let ids = api.batch(tasks(6)).await.ok()["ids"].as_array().unwrap().clone();
    api.create(json!({"type": "Task", "id": "a", "depends_on": ids[..5]})).await.ok();
    api.verb("a", "dependencies", json!({"add": ids[5..]})).await.refused(413, "dependencies");
}

#[tokio::test]
async fn ids_and_keys_are_limited() {
    let (api, longest) = (Api::start().await, "a".repeat(100));
    api.open("Task", &longest).await;
    api.create(json!({"type": "Task", "parent": longest, "key": longest})).await.ok();
    for name in ["a".repeat(101), "a".repeat(100_000)] {
        api.create(json!({"type": "Task", "id": name})).await.refused(413, "id_length");
        api.create(json!({"type": "Task", "parent": longest, "key": name})).await.refused(413, "id_length");
    }
    Api::limited("id_length", 200).await.open("Task", &"a".repeat(200)).await;
}

#[tokio::test(start_paused = true)]
async fn stalled_uploads_give_up_their_room_before_others_tire_of_waiting() {
    let api = Api::bare(casework_runtime::Node::in_memory(), casework_api::Access::open());
    let stalled = async |path| {
        let start = stream::once(async { std::io::Result::Ok(vec![b' '; 20_000]) });
        let body = Body::from_stream(futures::StreamExt::chain(start, stream::pending()));
        api.send("POST", path, body).await.refused(408, "did not arrive");
    };
    let sound = async {
        tokio::task::yield_now().await;
        let case = json!({"type": "Task", "data": {"text": "x".repeat(20_000)}});
        assert_ne!(api.create(case.clone()).await.status, 503);
        assert_ne!(api.batch([case]).await.status, 503);
    };
    futures::join!(stalled("/v1/cases/batch"), stalled("/v1/cases/batch"), sound);
}

const FANS: &str = "
actions: {charge: {queue: payments}}
queues: {payments: {max_attempts: 1}}
case_types:
  Calls:
    stages: [{name: A, steps: [{split_for_each: {over: data.items, steps: [{call: {action: charge, input: {a: =data.a}}}]}}]}]
  Top: {stages: [{name: A, then: wait}]}
  Source: {result: =data.a, stages: [{name: A, then: wait}]}
  Waiter: {stages: [{name: A, steps: [{wait: {cases: {type: Source, scope: parent}, into: data.found}}]}]}
";

#[tokio::test]
async fn replies_to_many_large_calls_that_are_due_together_do_not_count_as_one_huge_case() {
    let api = Api::limited("case_bytes", 20 << 20).await;
    api.deploy(FANS).await.ok();
    api.post("/v1/queues/payments/pause", json!({})).await.ok();
    let data = json!({"a": "x".repeat(900_000), "items": vec![0; 40]});
    api.create(json!({"type": "Calls", "id": "a", "data": data})).await.ok();
    api.verb("a", "lock", json!({})).await.ok();
    api.post("/v1/queues/payments/resume", json!({})).await.ok();
    api.run_due_work().await;
    api.advance("1d").await;
    assert_eq!(api.case("a").await["status"], "Resolved-Completed");
}

#[tokio::test]
async fn a_large_result_reaches_more_waiting_relatives_than_one_turn_may_tell() {
    let api = Api::start().await;
    api.deploy(FANS).await.ok();
    api.open("Top", "t").await;
    api.create(json!({"type": "Source", "parent": "t", "key": "s", "data": {"a": "x".repeat(900_000)}})).await.ok();
    api.batch(vec![json!({"type": "Waiter", "parent": "t"}); 25]).await.ok();
    api.run_due_work().await;
    api.verb("t.s", "resolve", json!({})).await.ok();
    api.run_due_work().await;
    assert_eq!(api.get("/v1/cases?type=Waiter&open=false&limit=0").await.ok()["total"], 25);
}

#[tokio::test]
async fn results_past_case_bytes_break_only_the_wait_that_would_store_them_all() {
    let api = Api::limited("case_bytes", 4 << 20).await;
    let more = "
  Patient: {stages: [{name: A, steps: [{wait: {cases: {type: Source, scope: top}}}]}]}
  Greedy: {stages: [{name: A, steps: [{wait: {cases: {type: Source, scope: top}, into: data.found}}]}]}";
    api.deploy(&format!("{FANS}{more}")).await.ok();
    api.open("Top", "t").await;
    let child = async |case_type: &str, parent: &str, key: &str, a: &str| {
        api.create(json!({"type": case_type, "parent": parent, "key": key, "data": {"a": a}})).await.ok();
        api.run_due_work().await;
    };
    let a = "x".repeat(400_000);
    for key in (0..20).map(|n| n.to_string()) {
        child("Top", "t", &key, "").await;
        child("Source", &format!("t.{key}"), "s", &a).await;
        api.verb(&format!("t.{key}.s"), "resolve", json!({})).await.ok();
    }
    child("Patient", "t", "patient", "").await;
    child("Greedy", "t", "greedy", "").await;
    child("Waiter", "t.7", "near", "").await;
    assert_eq!(api.case("t.patient").await["status"], "Resolved-Completed");
    assert_eq!(api.case("t.7.near").await["data"]["found"][0]["result"], a);
    let broken = api.all("/v1/broken", 10).await;
    assert!(broken.len() == 1 && broken[0]["case"] == "t.greedy", "{broken:?}");
    assert!(broken[0]["error"].as_str().unwrap().contains("(the limit `data_bytes`)"), "{broken:?}");

    api.verb("t.8.s", "reopen", json!({})).await.ok();
    api.verb("t.8.s", "update", json!({"data": {"a": "y".repeat(400_000)}})).await.ok();
    api.verb("t.8.s", "resolve", json!({})).await.ok();
    child("Waiter", "t.8", "near", "").await;
    assert_eq!(api.case("t.8.near").await["data"]["found"][0]["result"], "y".repeat(400_000));
}
