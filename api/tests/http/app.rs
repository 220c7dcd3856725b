use casework_api::Access;
use casework_runtime::Node;
use serde_json::json;

use crate::support::{APP, Api, START, assert_has};

#[tokio::test]
async fn an_empty_namespace_has_empty_lists_and_no_application() {
    let api = Api::bare(Node::in_memory(), Access::open());
    for list in ["app/versions", "app/types", "settings", "cases", "census", "assignments", "broken", "fleet/samples"] {
        assert_eq!(
            api.get(&format!("/v1/{list}")).await.ok(),
            json!({"items": [], "next": null, "total": 0, "left_out": []})
        );
    }
    api.get("/v1/app").await.refused(404, "no application");
    api.create(json!({"type": "Task"})).await.refused(422, "deploy");
}

#[tokio::test]
async fn only_a_deploy_that_changes_something_makes_a_version() {
    let api = Api::start().await;
    api.open("Task", "a").await;
    assert_eq!(api.deploy(APP).await.ok(), json!({"version": 1, "changed": false}));
    assert_eq!(api.deploy(&APP.replace("Nap:", "Doze:")).await.ok(), json!({"version": 2, "changed": true}));

    assert_eq!(api.each("open_cases", "/v1/app/versions").await, [1, 0]);
    assert_eq!(api.get("/v1/app").await.ok()["version"], 2);
    assert_eq!(api.get("/v1/app?version=1").await.ok(), json!({"version": 1, "files": {"app.yaml": APP}}));
    assert!(api.each("name", "/v1/app/types").await.contains(&json!("Doze")));
    assert!(api.each("name", "/v1/app/types?version=1").await.contains(&json!("Nap")));
    api.get("/v1/app/types?version=3").await.refused(404, "version 3");
}

#[tokio::test]
async fn a_type_shows_its_stages_schema_and_index() {
    let types = Api::start().await.all("/v1/app/types", 100).await;
    let named = |name: &str| types.iter().find(|found| found["name"] == name).unwrap();
    assert_has(named("Task"), json!({"schema": null, "index": ["customer", "region"]}));
    assert_eq!(named("Task")["stages"][0], json!({"name": "Work", "alternate": false}));
    assert_eq!(named("Task")["stages"][1], json!({"name": "Aside", "alternate": true}));
    assert_eq!(named("Nap")["schema"]["type"], "object");
}

#[tokio::test]
async fn an_invalid_application_is_refused_with_its_errors() {
    let api = Api::start().await;
    let reply = api.deploy("settings: {}\ncase_typs: {}").await;
    reply.refused(422, "app.yaml:2");
    assert_has(&reply.json()["errors"][0], json!({"file": "app.yaml", "line": 2, "suggestion": "case_types"}));
    assert_eq!(api.each("version", "/v1/app/versions").await, [1]);
}

#[tokio::test]
async fn a_setting_changes_what_new_steps_do() {
    let api = Api::start().await;
    api.put("/v1/settings/nap", json!({"value": "1d"})).await.ok();
    assert_eq!(api.all("/v1/settings", 5).await, [json!({"name": "nap", "value": "1d"})]);
    assert_eq!(api.open("Nap", "a").await["assignments"][0]["due_at"], "2027-01-05T09:00:00.000Z");
    api.put("/v1/settings/nop", json!({"value": 1})).await.refused(404, "did you mean");
    api.put("/v1/settings/nap", json!({})).await.refused(422, "value");
}

#[tokio::test]
async fn a_manual_clock_moves_forwards_only() {
    let api = Api::start().await;
    assert_eq!(api.get("/v1/clock").await.ok(), json!({"now": START, "manual": true}));
    api.open("Nap", "a").await;
    api.open("Nap", "b").await;
    api.verb(
        "b",
        "reschedule",
        json!({"assignment": api.case("b").await["assignments"][0]["id"], "until": "2027-01-06"}),
    )
    .await
    .ok();

    assert_eq!(api.post("/v1/clock", json!({"advance": "1d"})).await.ok()["now"], "2027-01-05T09:00:00.000Z");
    assert_eq!(api.case("a").await["updated_at"], "2027-01-04T11:00:00.000Z");
    api.post("/v1/clock", json!({"to": "2027-01-07", "jump": true})).await.ok();
    assert_eq!(api.case("b").await["updated_at"], "2027-01-07T00:00:00.000Z");

    api.post("/v1/clock", json!({"to": START})).await.refused(422, "never goes back");
    api.post("/v1/clock", json!({"advance": "soon"})).await.refused(422, "soon");
    api.post("/v1/clock", json!({})).await.refused(422, "exactly one");
}

#[tokio::test]
async fn the_real_clock_cannot_be_moved() {
    let api = Api::bare(Node::in_memory(), Access::open());
    assert_eq!(api.get("/v1/clock").await.ok()["manual"], false);
    api.post("/v1/clock", json!({"advance": "1d"})).await.refused(409, "real");
}
