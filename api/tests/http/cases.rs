use serde_json::json;

use crate::support::{Api, START, assert_has};

#[tokio::test]
async fn a_new_case_has_every_field_and_has_run_to_its_first_wait() {
    let api = Api::start().await;
    let reply = api.by("ana").create(json!({"type": "Task", "data": {"b": 1, "a": 2}})).await;
    assert_eq!(reply.status, 201);
    let case = reply.ok();
    let expected = json!({
        "type": "Task", "version": 1, "revision": 1, "status": "Pending-Work", "stage": "Work", "urgency": 10,
        "parent": null, "data": {"b": 1, "a": 2}, "created_at": START, "resolved_at": null, "created_by": "ana",
        "updated_at": START, "updated_by": "ana", "result": null, "attachments": [], "files": [], "slas": [], "dependencies": [],
        "children": {"total": 0, "open": 0}, "broken": [], "lock": null,
    });
    assert_has(&case, expected);
    let task = json!({
        "name": "do", "kind": "task", "key": null, "workbasket": "desk", "operator": null, "actions": ["finish"],
        "local_actions": ["note"], "instructions": null, "due_at": null, "view": null, "screen": null, "fields": [],
        "values": {},
    });
    assert_has(&case["assignments"][0], task);
    assert_eq!(api.case(case["id"].as_str().unwrap()).await, case);
}

#[tokio::test]
async fn the_same_id_again_is_a_repeat_or_a_conflict() {
    let api = Api::start().await;
    let request = json!({"type": "Task", "id": "a", "data": {"n": 1}});
    assert_eq!(api.create(request.clone()).await.status, 201);
    assert_eq!(api.create(request).await.status, 200);
    api.create(json!({"type": "Task", "id": "a", "data": {"n": 2}})).await.refused(409, "a");
}

#[tokio::test]
async fn what_cannot_be_created_is_refused_with_its_cause() {
    let api = Api::start().await;
    for (case, says) in [
        (json!({"type": "Tsak"}), "did you mean"),
        (json!({"type": "Task", "id": "a b"}), "letters"),
        (json!({"type": "Task", "data": [1]}), "object"),
        (json!({"type": "Task", "parent": "nobody"}), "nobody"),
        (json!({"type": "Task", "depends_on": ["nobody"]}), "nobody"),
        (json!({"type": "Nap", "data": {"pillows": "two"}}), "data.pillows"),
    ] {
        api.create(case).await.refused(422, says);
    }
    assert!(api.all("/v1/cases", 1).await.is_empty());
}

#[tokio::test]
async fn a_batch_is_checked_whole_and_is_safe_to_send_again() {
    let api = Api::start().await;
    let task = |id: &str, needs: &[&str]| json!({"type": "Task", "id": id, "depends_on": needs});
    api.batch([task("a", &[]), json!({"type": "Nothing"})]).await.refused(422, "cases[1]");
    api.batch([task("a", &["b"]), task("b", &["a"])]).await.refused(422, "cycle");
    let dry = api.post("/v1/cases/batch", json!({"cases": [task("a", &[])], "dry_run": true})).await.ok();
    assert_eq!(dry["created"], 1);
    assert!(api.all("/v1/cases", 1).await.is_empty());

    let cases = [task("a", &["b"]), task("b", &[])];
    assert_eq!(api.batch(cases.clone()).await.ok(), json!({"created": 2, "existing": 0, "ids": ["a", "b"]}));
    assert_eq!(api.batch(cases).await.ok(), json!({"created": 0, "existing": 2, "ids": ["a", "b"]}));
    assert_eq!(api.batch([]).await.ok(), json!({"created": 0, "existing": 0, "ids": []}));
}

#[tokio::test]
async fn a_case_may_be_named_like_a_route() {
    let api = Api::start().await;
    for id in ["batch", "migrate"] {
        api.get(&format!("/v1/cases/{id}")).await.refused(404, "no case");
        assert_eq!(api.open("Task", id).await, api.case(id).await);
        api.verb(id, "lock", json!({})).await.ok();
        assert_eq!(api.each("event", &format!("/v1/cases/{id}/history")).await.last().unwrap(), "locked");
    }
}

#[tokio::test]
async fn a_diagram_is_svg_that_can_run_no_script() {
    let api = Api::start().await;
    api.open("Task", "a").await;
    let diagram = api.get("/v1/cases/a/diagram").await;
    assert_eq!(diagram.headers["content-type"], "image/svg+xml");
    assert_eq!(diagram.headers["content-security-policy"], "default-src 'none'; style-src 'unsafe-inline'; sandbox");
    assert!(diagram.text.starts_with("<svg") && diagram.text.contains("Aside"));
}

#[tokio::test]
async fn a_change_runs_to_its_end_after_the_client_has_gone() {
    let api = Api::start().await;
    let request = api.batch((0..50).map(|_| json!({"type": "Task"})));
    assert!(futures::FutureExt::now_or_never(request).is_none());
    let is_done = async || api.get("/v1/cases?limit=0").await.ok()["total"] == 50;
    let wait = async {
        while !is_done().await {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), wait).await.unwrap();
}

/// Its leases are renewed by other tasks, and would expire on a busy machine if those never ran.
#[tokio::test]
async fn a_big_batch_lets_other_tasks_run() {
    let api = Api::bare(casework_runtime::Node::in_memory(), casework_api::Access::open());
    api.deploy(crate::support::APP).await.ok();
    let turns_during = async |count: usize| {
        let (api, body) = (api.clone(), json!({"cases": vec![json!({"type": "Task"}); count], "dry_run": true}));
        let (batch, mut turns) = (tokio::spawn(async move { api.post("/v1/cases/batch", body).await.ok() }), 0);
        while !batch.is_finished() {
            tokio::task::yield_now().await;
            turns += 1;
        }
        assert_eq!(batch.await.unwrap()["created"], count);
        turns
    };
    let (small, big) = (turns_during(100).await, turns_during(3000).await);
    assert!(big >= small + 10, "{small} turns beside a small batch, {big} beside a big one");
}
