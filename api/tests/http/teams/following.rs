//! A case's teams follow its data, its parent and its version.

use std::sync::Arc;

use casework_api::Access;
use casework_runtime::Node;
use casework_service::copy::{self, Copied};
use casework_service::database::Database;
use casework_service::model::Limits;
use casework_service::{Options, Service};
use casework_store::{EmbeddedStore, Store};
use serde_json::{Value, json};

use super::{APP, NONE, Office, TOKENS};
use crate::access::{from_file, with_token};
use crate::support::{Api, node_on, until};

#[tokio::test]
async fn descendants_follow_the_data_unless_their_type_has_teams() {
    let office = Office::open().await;
    office.add("Dispute", "d", json!({"team": "north"})).await;
    for (case_type, id) in [("Plain", "d.1"), ("Plain", "d.1.1"), ("Tied", "d.2"), ("Plain", "d.2.1")] {
        office.add(case_type, id, json!({"team": "north"})).await;
    }
    assert_eq!(office.seen_by("sam").await, NONE);
    // Neither a lock nor a paused queue holds the change up.
    office.clerk("nora").verb("d.1", "lock", json!({})).await.ok();
    office.admin.post("/v1/queues/flow-dependencies/pause", json!({})).await.ok();
    office.update("d", json!({"team": "south"})).await;
    assert_eq!(office.seen_by("sam").await, ["d", "d.1", "d.1.1"]);
    assert_eq!(office.seen_by("nora").await, ["d.2", "d.2.1"]);
    let feed = office.clerk("nora").get("/v1/events").await.ok();
    assert!(feed["items"].as_array().unwrap().iter().all(|event| event["case"].as_str().unwrap().starts_with("d.2")));
}

#[tokio::test]
async fn a_former_team_loses_a_descendant_before_any_worker_has_run() {
    let store: Arc<dyn Store> = Arc::new(EmbeddedStore::in_memory(2));
    let process = || Api::bare(node_on(store.clone(), Limits::default()), from_file(TOKENS).unwrap());
    let office = Office { admin: with_token(&process(), "admin"), api: process() };
    let (nora, other_admin) = (office.clerk("nora"), with_token(&process(), "admin"));
    office.admin.put("/v1/people/nora", json!({"teams": ["north"]})).await.ok();
    nora.get("/v1/cases").await.ok();

    office.admin.deploy(APP).await.ok();
    for (case_type, id) in [("Dispute", "d"), ("Plain", "d.1"), ("Plain", "d.1.1")] {
        office.add(case_type, id, json!({"team": "north"})).await;
    }
    // Neither of these processes has been told of the deploy.
    assert_eq!(other_admin.get("/v1/census").await.ok()["total"], 2);
    assert_eq!(nora.get("/v1/cases?limit=0").await.ok()["total"], 3);

    office.update("d", json!({"team": "south"})).await;
    nora.get("/v1/cases/d.1.1").await.refused(404, "there is no case");
    nora.verb("d.1.1", "lock", json!({})).await.refused(404, "there is no case");
    assert_eq!(nora.get("/v1/cases").await.ok()["items"], json!([]));
    assert_eq!(nora.post("/v1/assignments/next", json!({"workbaskets": ["desk"]})).await.status, 204);
}

#[tokio::test]
async fn a_verb_is_judged_after_the_work_that_was_due_before_it() {
    let api = Api::bare(Node::in_memory(), from_file(TOKENS).unwrap());
    let office = Office { admin: with_token(&api, "admin"), api };
    let steps = "[{wait: {timer: 1s}}, {set: {data.team: south}}]";
    let app = format!("case_types: {{T: {{access: {{teams: =data.team}}, stages: {{name: S, steps: {steps}}}}}}}");
    office.admin.deploy(&app).await.ok();
    office.admin.put("/v1/people/nora", json!({"teams": ["north"]})).await.ok();
    let due = office.add("T", "t", json!({"team": "north"})).await["assignments"][0]["due_at"].take();
    until("the timer is due", async || office.admin.get("/v1/clock").await.ok()["now"].as_str() > due.as_str()).await;
    office.clerk("nora").verb("t", "lock", json!({})).await.refused(404, "there is no case \"t\"");
    office.clerk("nora").send("PUT", "/v1/cases/t/files/late.txt", "text").await.refused(404, "there is no case");
    // No worker has fired the timer, so the stored case was still hers.
    assert_eq!(office.clerk("nora").case("t").await["teams"], json!(["north"]));
}

#[tokio::test]
async fn a_database_that_is_added_later_is_filled_with_restricted_cases_too() {
    let store: Arc<dyn Store> = Arc::new(EmbeddedStore::in_memory(1));
    let first = Api::bare(node_on(store.clone(), Limits::default()), Access::open());
    first.deploy(APP).await.ok();
    first.put("/v1/people/nora", json!({"teams": ["north"]})).await.ok();
    for (case_type, id, team) in [("Tied", "n", "north"), ("Tied", "s", "south"), ("Plain", "p", "")] {
        first.create(json!({"type": case_type, "id": id, "data": {"team": team}})).await.ok();
    }
    let service = Service::new(store, Options { database: Some(Database::sqlite(None)), ..Options::default() });
    while copy::step(&service.reader).await.unwrap() != Copied::Idle {}
    let api = Api::bare(Node::new(service, Node::in_memory().broker), from_file(TOKENS).unwrap());
    assert_eq!(with_token(&api, "admin").each("id", "/v1/cases?where=true").await, ["n", "s", "p"]);
    assert_eq!(with_token(&api, "viewer").by("nora").each("id", "/v1/cases?where=true").await, ["n", "p"]);
}

#[tokio::test]
async fn every_entry_of_a_case_with_many_pages_moves() {
    let office = Office::open().await;
    let items = Value::from_iter((0..120).map(|n| json!({"who": if n % 60 == 0 { "pat" } else { "ida" }})));
    let case = office.add("Wide", "w", json!({"team": "north", "items": items})).await;
    office.admin.advance("3h").await;
    let totals = async |name: &str| {
        let mut totals = Vec::new();
        for list in ["cases", "assignments", "slas"] {
            totals.push(office.clerk(name).get(&format!("/v1/{list}?limit=0")).await.ok()["total"].take());
        }
        totals
    };
    let quiet = office.admin.with("Prefer", "return=minimal");
    quiet.verb("w", "update", json!({"data": {"team": "south"}})).await.ok();
    assert_eq!(totals("nora").await, [0, 0, 0]);
    assert_eq!(totals("sam").await, [1, 120, 120]);
    assert_eq!(totals("pat").await, [1, 2, 0]);

    for (task, left) in [(0, [1, 1, 0]), (60, [0, 0, 0])] {
        let submit = json!({"assignment": case["assignments"][task]["id"], "action": "submit"});
        office.clerk("pat").with("Prefer", "return=minimal").verb("w", "perform", submit).await.ok();
        assert_eq!(totals("pat").await, left);
    }
    office.admin.verb("w", "resolve", json!({})).await.ok();
    office.admin.verb("w", "purge", json!({})).await.ok();
    office.admin.run_due_work().await;
    assert!(!office.admin.stored().await.windows(6).any(|bytes| bytes == b"Tsouth"));
}

#[tokio::test]
async fn a_migration_gives_and_takes_teams() {
    let office = Office::open().await;
    office.add("Plain", "p", json!({"team": "north"})).await;
    office.add("Internal", "p.1", json!({})).await;
    office.admin.deploy(&APP.replace("  Plain:\n", "  Plain:\n    access: {teams: =data.team}\n")).await.ok();
    assert_eq!(office.seen_by("sam").await, ["p", "p.1"]);

    office.admin.post("/v1/cases/migrate", json!({"from": 2, "to": 3})).await.ok();
    assert_eq!(office.seen_by("sam").await, NONE);
    assert_eq!(office.seen_by("nora").await, ["p", "p.1"]);
    office.admin.post("/v1/cases/migrate", json!({"from": 3, "to": 2})).await.ok();
    assert_eq!(office.seen_by("sam").await, ["p", "p.1"]);
}

#[tokio::test]
async fn a_flow_makes_children_and_depends_on_cases_whoever_has_started_it() {
    let office = Office::open().await;
    office.add("Dispute", "s", json!({"team": "south"})).await;
    let maker = json!({"type": "Maker", "id": "m", "data": {"team": "south", "needs": "s"}});
    office.clerk("nora").create(maker).await.ok();
    assert_eq!(office.seen_by("nora").await, ["m", "m.1"]);
    assert_eq!(office.seen_by("sam").await, ["s"]);
    let case = office.admin.case("m").await;
    assert_eq!((&case["dependencies"][0]["case"], &case["broken"]), (&json!("s"), &json!([])));
}

#[tokio::test]
async fn teams_from_the_directory_follow_at_the_next_change_which_ends_the_lock_of_whoever_loses_the_case() {
    let office = Office::open().await;
    let own = "  Own: {access: {teams: =person(case.created_by).teams}, stages: [{name: Work, then: wait}]}\n";
    office.admin.deploy(&format!("{APP}{own}")).await.ok();
    let (nora, all) = (office.clerk("nora"), office.clerk("all"));
    assert_eq!(nora.open("Own", "o").await["teams"], json!(["north"]));
    nora.verb("o", "lock", json!({})).await.ok();
    office.admin.put("/v1/people/nora", json!({"teams": ["south"]})).await.ok();
    assert_eq!(all.verb("o", "note", json!({"text": "moved"})).await.ok()["teams"], json!(["south"]));
    assert_eq!(office.seen_by("sam").await, ["o"]);

    office.admin.put("/v1/people/nora", json!({"teams": ["north"]})).await.ok();
    office.admin.verb("o", "unlock", json!({"force": true})).await.ok();
    office.admin.put("/v1/people/nora", json!({"teams": ["south"]})).await.ok();
    office.admin.put("/v1/people/sam", json!({"teams": ["north"]})).await.ok();
    let after = office.clerk("sam").verb("o", "lock", json!({})).await.ok();
    assert_eq!([&after["teams"], &after["lock"]], [&json!(["south"]), &Value::Null]);
}

#[tokio::test]
async fn a_holder_is_judged_after_a_reassignment_that_was_due() {
    let api = Api::bare(Node::in_memory(), from_file(TOKENS).unwrap());
    let office = Office { admin: with_token(&api, "admin"), api };
    let app = "
slas: {soon: {deadline: {after: 1s, do: [{reassign: {operator: sam}}]}}}
case_types: {T: {access: {teams: north}, stages: {name: S, steps: [{assignment: {operator: nora, sla: soon}}]}}}";
    office.admin.deploy(app).await.ok();
    let due = office.add("T", "t", json!({})).await["slas"][0]["deadline_at"].take();
    until("the SLA is due", async || office.admin.get("/v1/clock").await.ok()["now"].as_str() > due.as_str()).await;
    office.clerk("nora").case("t").await;
    office.clerk("nora").verb("t", "note", json!({"text": "late"})).await.refused(404, "there is no case");
}
