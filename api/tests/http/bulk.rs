use serde_json::{Value, json};

use crate::support::{Api, assert_has};

const APP: &str = "
slas: {soon: {deadline: 5d}}
case_types:
  Task:
    sla: soon
    stages:
      - {name: Work, steps: [{assignment: {operator: =data.owner}}]}
      - {name: Later, steps: [{wait: {signal: go, into: data.go}}], then: wait}
  Strict:
    locking: optimistic
    schema: {type: object, properties: {n: {type: integer, maximum: 100}}}
    stages: [{name: Work, then: wait}]
";

/// Tasks with the ids `t0`, `t1` and so on, each with its number as `n`. The even ones are Ana's, and the others Ben's.
async fn tasks(count: usize) -> Api {
    let api = Api::start().await;
    api.deploy(APP).await.ok();
    let task = |n| json!({"type": "Task", "id": format!("t{n}"), "data": {"n": n, "owner": (["ana", "ben"][n % 2])}});
    api.batch((0..count).map(task)).await.ok();
    api
}

async fn start(api: &Api, request: Value) -> String {
    let started = api.by("dora").post("/v1/cases/bulk", request).await.ok();
    api.run_due_work().await;
    format!("/v1/operations/{}", started["operation"].as_str().unwrap())
}

async fn run(api: &Api, condition: &str, verb: &str, body: Value) -> Value {
    api.get(&start(api, json!({"where": condition, "verb": verb, "body": body})).await).await.ok()
}

#[tokio::test]
async fn each_verb_is_given_to_the_cases_that_match_in_the_name_of_its_caller() {
    let api = tasks(3).await;
    for (verb, body, field, wanted) in [
        ("update", json!({"data": {"price": 19.99}}), "/data/price", json!(19.99)),
        ("set-status", json!({"status": "Pending-Bank"}), "/status", json!("Pending-Bank")),
        ("attach", json!({"name": "Notice", "url": "file"}), "/attachments/0/attached_by", json!("dora")),
        (
            "reschedule",
            json!({"sla": "soon", "deadline_at": "2027-03-01T00:00:00Z"}),
            "/slas/0/deadline_at",
            json!("2027-03-01T00:00:00.000Z"),
        ),
        ("change-stage", json!({"stage": "Later"}), "/stage", json!("Later")),
        ("signal", json!({"signal": "go", "data": {"a": 1}}), "/data/go/a", json!(1)),
        ("resolve", Value::Null, "/status", json!("Resolved-Completed")),
        ("reopen", json!({"stage": "Work"}), "/status", json!("Open")),
    ] {
        let done = run(&api, "data.n < 2", verb, body).await;
        assert_has(&done, json!({"kind": "bulk", "matched": 2, "succeeded": 2, "started_by": "dora"}));
        assert_has(&done["filter"], json!({"where": "data.n < 2", "verb": verb}));
        let case = api.case("t1").await;
        assert_eq!((case.pointer(field), &case["updated_by"]), (Some(&wanted), &json!("dora")), "{verb}");
    }
    assert_eq!(api.case("t2").await["updated_by"], "admin");
}

#[tokio::test]
async fn a_locked_case_waits_and_is_checked_again_when_its_turn_comes() {
    let api = tasks(3).await;
    let ana = api.by("ana");
    for id in ["t0", "t1"] {
        ana.verb(id, "lock", json!({})).await.ok();
    }
    let operation = start(&api, json!({"where": "data.n < 10", "verb": "resolve"})).await;
    assert_has(&api.get(&operation).await.ok(), json!({"pending": 2, "succeeded": 1}));
    ana.verb("t0", "update", json!({"data": {"n": 10}})).await.ok();
    ana.verb("t0", "unlock", json!({})).await.ok();
    api.advance("1d").await;
    assert_has(&api.get(&operation).await.ok(), json!({"pending": 0, "succeeded": 2, "gone": 1}));
    assert_eq!(api.each("id", "/v1/cases?open=true").await, ["t0"]);
}

#[tokio::test]
async fn a_case_that_refuses_the_verb_is_a_failure_and_is_left_as_it_was() {
    let api = tasks(1).await;
    api.create(json!({"type": "Strict", "id": "s", "data": {"n": 0}})).await.ok();
    assert_eq!(run(&api, "has(data.n)", "update", json!({"data": {"n": 1}})).await["succeeded"], 2);
    let updated = run(&api, "has(data.n)", "update", json!({"data": {"n": 101}})).await;
    assert_has(&updated, json!({"succeeded": 1, "failed": 1}));
    assert!(updated["failures"][0]["error"].as_str().unwrap().contains("schema of Strict"), "{updated}");

    // Reopening has changed the status by the time that it finds no such stage.
    let resolved = api.verb("s", "resolve", json!({})).await.ok();
    assert_eq!(run(&api, "case.id == 's'", "reopen", json!({"stage": "Later"})).await["failed"], 1);
    assert_eq!(api.case("s").await, resolved);
}

#[tokio::test]
async fn reassigning_moves_only_what_one_operator_has() {
    let api = tasks(5).await;
    let moved = run(&api, "data.n > 0", "reassign", json!({"from": "ana", "workbasket": "desk"})).await;
    assert_has(&moved, json!({"matched": 4, "succeeded": 2, "gone": 2}));
    assert_eq!(api.each("case", "/v1/assignments?workbasket=desk").await, ["t2", "t4"]);
    assert_eq!(api.each("case", "/v1/assignments?operator=ana").await, ["t0"]);
}

#[tokio::test]
async fn a_rate_spreads_the_cases_out_until_the_operation_is_cancelled() {
    let api = tasks(60).await;
    let operation = start(&api, json!({"where": "has(data.n)", "verb": "resolve", "rate": "2/m"})).await;
    assert_eq!(api.get(&operation).await.ok()["succeeded"], 1);
    api.advance("119s").await;
    assert_eq!(api.get(&operation).await.ok()["succeeded"], 4);
    api.post("/v1/clock", json!({"advance": "1h", "jump": true})).await.ok();
    api.post(&format!("{operation}/cancel"), json!({})).await.ok();
    api.advance("1h").await;
    assert_has(&api.get(&operation).await.ok(), json!({"succeeded": 5, "cancelled": 55, "pending": 0}));

    let faster = json!({"where": "case.resolved_at == null", "verb": "resolve", "rate": "40/s"});
    let operation = start(&api, faster).await;
    api.advance("999ms").await;
    assert_has(&api.get(&operation).await.ok(), json!({"succeeded": 40, "pending": 15}));
}

#[tokio::test]
async fn a_request_that_is_only_a_trial_or_is_refused_starts_nothing() {
    let api = tasks(3).await;
    let send = async |changes: Value| {
        let mut request = json!({"where": "has(data.n)", "verb": "resolve"});
        request.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        api.post("/v1/cases/bulk", request).await
    };
    assert_has(&send(json!({"dry_run": true})).await.ok(), json!({"matched": 3, "operation": null}));
    for (changes, status, why) in [
        (json!({"expect": 2}), 409, "at most 2 to match, found 3"),
        (json!({"expect": 2, "dry_run": true}), 409, "found 3"),
        (json!({"where": "data.n = 1"}), 422, "column 8"),
        (json!({"where": ""}), 422, "`where`"),
        (json!({"verb": "perform"}), 422, "`set-status`"),
        (json!({"body": []}), 422, "`body`"),
        (json!({"body": {"staus": "Resolved"}}), 422, "status"),
        (json!({"body": {"status": "Open"}}), 422, "Resolved"),
        (json!({"body": {"revision": 1}}), 422, "from case to case"),
        (json!({"verb": "reassign", "body": {"from": "ana"}}), 422, "exactly one"),
        (json!({"verb": "signal", "body": {"signal": "og"}}), 422, "signal"),
        (json!({"verb": "update", "body": {"data": {"a": "x".repeat(70_000)}}}), 422, "65536 bytes"),
        (json!({"rate": "0/s"}), 422, "100/s"),
    ] {
        send(changes).await.refused(status, why);
    }
    assert!(api.all("/v1/operations", 1).await.is_empty());
    api.open("Strict", "bulk").await;
    assert_eq!(api.case("bulk").await["id"], "bulk");
}
