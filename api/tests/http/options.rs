use casework_api::Access;
use casework_runtime::Node;
use serde_json::{Value, json};

use crate::support::{APP, Api, assert_has, first_assignment};

async fn options(api: &Api, id: &str) -> Value {
    api.get(&format!("/v1/cases/{id}/options")).await.ok()
}

#[tokio::test]
async fn each_obstacle_is_the_callers_own_and_matches_what_perform_answers() {
    let api = Api::start().await;
    api.deploy(&APP.replace("actions: [finish]", "actions: [finish], allow: =actor != 'eve'")).await.ok();
    let task = first_assignment(&api.open("Task", "a").await).clone();
    let check = async |operator: &str, obstacle: Value, status: u16| {
        let api = api.by(operator);
        assert_eq!(options(&api, "a").await["obstacles"][task.as_str().unwrap()], obstacle);
        assert_eq!(api.each("obstacle", "/v1/assignments").await, [obstacle]);
        assert_eq!(api.verb("a", "perform", json!({"assignment": task, "action": "note"})).await.status, status);
    };
    check("ana", Value::Null, 200).await;
    check("eve", json!("not_allowed"), 403).await;
    api.by("ben").verb("a", "lock", json!({})).await.ok();
    check("ana", json!("locked"), 423).await;
    check("ben", Value::Null, 200).await;
    api.by("ben").verb("a", "unlock", json!({})).await.ok();
    api.verb("a", "reassign", json!({"assignment": task, "operator": "ben"})).await.ok();
    check("ana", json!("assigned"), 403).await;
}

#[tokio::test]
async fn options_give_the_names_that_a_case_would_take() {
    let api = Api::start().await;
    api.open("Task", "task").await;
    api.open("Nap", "nap").await;
    let names = json!({"tickets": ["Hurry"], "signals": [], "workbaskets": ["branches", "desk", "reviewers"]});
    assert_has(&options(&api, "task").await, names);
    assert_has(
        &options(&api, "nap").await,
        json!({"tickets": [], "signals": ["wake"], "archived": false, "lockable": true}),
    );
    api.get("/v1/cases/nobody/options").await.refused(404, "nobody");
}

#[tokio::test]
async fn options_say_that_a_case_has_no_locks_or_is_archived() {
    let node = Node::in_memory();
    tokio::spawn(casework_scheduler::run(node.clone()));
    tokio::spawn(casework_worker::Worker::new().run_on(node.clone()));
    let api = Api::bare(node, Access::open());
    api.deploy("case_types: {Memo: {locking: optimistic, retain: 1ms, stages: [{name: Only}]}}").await.ok();
    api.open("Memo", "memo").await;
    let is_archived = async {
        while options(&api, "memo").await["archived"] != true {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), is_archived).await.unwrap();
    assert_eq!(options(&api, "memo").await["lockable"], false);
    api.verb("memo", "reopen", json!({})).await.refused(409, "archived");
}
