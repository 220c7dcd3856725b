use std::collections::BTreeSet;
use std::time::Duration;

use casework_api::{Access, AccessArgs};
use casework_runtime::Node;
use casework_service::engine::Address;
use casework_store::{LeaseRequest, Target, Token};
use serde_json::{Value, json};

use crate::access::with_token;
use crate::people::beside;
use crate::support::{Api, assert_has, first_assignment};

const APP: &str = "
workbaskets: {north: {teams: [north]}, south: {teams: [south]}}
case_types:
  T:
    urgency: =data.?urgency.orValue(10)
    stages:
      - name: S
        steps:
          - id: t
            assignment:
              workbasket: =data.basket
              allow: \"=!has(data.owner) || person(data.owner).manager == actor\"
  Many:
    stages:
      - name: S
        steps:
          - set: {data.managers: \"=data.staff.map(it, person(it.name).manager)\"}
          - split_for_each: {over: data.staff, steps: [{assignment: {operator: =person(item.name).manager}}]}
";

/// No role runs beside it, so only its requests lease and commit.
async fn start() -> Api {
    let api = Api::bare(Node::in_memory(), Access::open());
    api.deploy(APP).await.ok();
    let people = json!([{"name": "ana", "teams": ["north"]}, {"name": "bob", "teams": ["south"], "manager": "ana"}]);
    api.post("/v1/people", json!({"people": people})).await.ok();
    api
}

/// Clients for ana and bob, who are no admins.
fn clerks(api: &Api) -> [Api; 2] {
    let args = AccessArgs { token_list: Some("ana:operator:a,bob:operator:b".into()), ..AccessArgs::default() };
    let guarded = Api::bare(api.node.clone(), args.access(([127, 0, 0, 1], 0).into()).unwrap());
    ["a", "b"].map(|token| with_token(&guarded, token))
}

fn task(id: impl ToString, data: Value) -> Value {
    json!({"type": "T", "id": id.to_string(), "data": data})
}

/// The case of the task that is given, or `null`.
async fn next(api: &Api, workbaskets: &[&str]) -> Value {
    let reply = api.post("/v1/assignments/next", json!({"workbaskets": workbaskets})).await;
    if reply.status == 204 { Value::Null } else { reply.ok()["case"].take() }
}

async fn commits(api: &Api) -> u64 {
    let (storage, mut count) = (&api.node.service.storage, 0);
    for partition in storage.partitions() {
        count += storage.store().depths(partition, &[], None).await.unwrap().commits;
    }
    count
}

#[tokio::test]
async fn a_declared_workbasket_is_listed_counted_and_given_only_to_its_teams() {
    let admin = start().await;
    let [ana, bob] = clerks(&admin);
    for basket in ["north", "south", "open"] {
        admin.create(task(basket, json!({"basket": basket}))).await.ok();
    }
    assert_has(&ana.get("/v1/whoami").await.ok(), json!({"teams": ["north"], "workbaskets": ["north"]}));
    assert_eq!(ana.each("name", "/v1/workbaskets").await, ["north", "open"]);
    assert_eq!(ana.each("case", "/v1/assignments").await, ["north", "open"]);
    assert_eq!(ana.each("case", "/v1/assignments?workbasket=south&workbasket=open").await, ["open"]);
    assert_eq!(admin.each("name", "/v1/workbaskets").await, ["north", "open", "south"]);
    assert_eq!(
        admin.each("obstacle", "/v1/assignments").await,
        [json!("not_allowed"), json!("not_allowed"), Value::Null]
    );

    let south = first_assignment(&admin.case("south").await).clone();
    let obstacles = async |api: &Api| api.get("/v1/cases/south/options").await.ok()["obstacles"].take();
    assert_eq!(obstacles(&ana).await, json!({south.as_str().unwrap(): "not_allowed"}));
    assert_eq!(obstacles(&bob).await, json!({}));
    for outsider in [&ana, &admin] {
        assert_eq!(next(outsider, &["south"]).await, Value::Null);
        let perform = outsider.verb("south", "perform", json!({"assignment": south, "action": "submit"})).await;
        perform.refused(403, "teams of the workbasket south");
    }
    assert_eq!(next(&bob, &["north", "south"]).await, "south");
}

#[tokio::test]
async fn a_deploy_closes_a_workbasket_for_the_next_request_on_every_process() {
    let admin = start().await;
    let [ana, _] = clerks(&beside(&admin));
    admin.create(task("a", json!({"basket": "open"}))).await.ok();
    assert_eq!(ana.each("name", "/v1/workbaskets").await, ["open"]);
    admin.deploy(&APP.replace("{north: ", "{open: {teams: [south]}, north: ")).await.ok();
    assert_eq!(ana.get("/v1/workbaskets").await.ok()["total"], 0);
}

#[tokio::test]
async fn a_tokens_team_admits_its_bearer_in_a_turn() {
    let api = start().await;
    api.create(task("a", json!({"basket": "south"}))).await.ok();
    let service = &api.node.service;
    let caller = service.config.caller("ana", false, &["south".into()]).await.unwrap();
    let claimed = caller.clone().during(service.tasks.claim_next(&caller, &["south".into()])).await.unwrap();
    assert_eq!(claimed.unwrap().case, "a");
}

#[tokio::test]
async fn only_its_holder_or_an_admin_releases_a_task() {
    let admin = start().await;
    let [ana, bob] = clerks(&admin);
    let id = first_assignment(&admin.create(task("a", json!({"basket": "north"}))).await.ok()).clone();
    let release = json!({"assignment": id});
    for releaser in [&ana, &admin] {
        assert_eq!(next(&ana, &["north"]).await, "a");
        assert_eq!(ana.each("workbasket", "/v1/assignments?operator=ana").await, ["north"]);
        assert_eq!(ana.get("/v1/assignments?workbasket=north").await.ok()["total"], 0);
        bob.verb("a", "release", release.clone()).await.refused(403, "assigned to ana");
        releaser.verb("a", "release", release.clone()).await.ok();
        assert_eq!(ana.each("operator", "/v1/assignments?workbasket=north").await, [Value::Null]);
    }
    let released = admin.all("/v1/cases/a/history", 100).await.pop().unwrap();
    assert_has(&released, json!({"event": "released", "actor": "admin", "workbasket": "north", "holder": "ana"}));

    // Someone who has left the team can only give the task back.
    next(&ana, &["north"]).await;
    admin.put("/v1/people/ana", json!({})).await.ok();
    ana.verb("a", "perform", json!({"assignment": id, "action": "submit"})).await.refused(403, "teams");
    ana.verb("a", "release", release).await.ok();
}

#[tokio::test]
async fn next_leases_none_of_the_tasks_that_it_cannot_give_and_keeps_their_order() {
    let admin = start().await;
    let [ana, _] = clerks(&admin);
    let refused =
        (0..700).map(|n| task(n, json!({"basket": "open", "owner": format!("p{n}"), "urgency": 90 - n / 10})));
    admin.batch(refused).await.ok();
    for (id, urgency) in [("last", 1), ("first", 80), ("locked", 99), ("second", 30)] {
        admin.create(task(id, json!({"basket": "open", "owner": "bob", "urgency": urgency}))).await.ok();
    }
    admin.verb("locked", "lock", json!({})).await.ok();
    let before = commits(&admin).await;
    for expected in [json!("first"), json!("second"), json!("last"), Value::Null] {
        assert_eq!(next(&ana, &["open"]).await, expected);
    }
    assert_eq!(commits(&admin).await - before, 3);
}

#[tokio::test]
async fn next_passes_over_a_case_that_is_leased_and_comes_back_to_it() {
    let api = start().await;
    for id in ["busy", "free"] {
        api.create(task(id, json!({"basket": "open"}))).await.ok();
    }
    let (storage, token) = (&api.node.service.storage, Token(1));
    let (partition, target) = (storage.partition_of(&Address::parse("busy")), Target::Records(vec!["busy".into()]));
    let lease = LeaseRequest { partition, token, ttl: Duration::from_secs(600), target, mail_limit: 1, byte_limit: 1 };
    storage.store().lease(&lease).await.unwrap();
    assert_eq!(next(&api, &["open"]).await, "free");
    storage.store().renew(partition, token, Duration::from_millis(200)).await.unwrap();
    assert_eq!(next(&api, &["open"]).await, "busy");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn several_processes_together_give_each_task_once_and_miss_none() {
    const TASKS: usize = 600;
    let api = start().await;
    api.batch((0..TASKS).map(|n| task(n, json!({"basket": "open"})))).await.ok();
    let apis = [beside(&api), beside(&api), api];
    let clerk = |api: Api| async move {
        let mut given = Vec::new();
        for _ in 0..TASKS / 12 {
            given.push(next(&api, &["open"]).await.as_str().expect("a task is left").to_owned());
        }
        given
    };
    let clerks = (0..12).map(|n| tokio::spawn(clerk(apis[n % 3].by(&format!("clerk{n}")))));
    let given = futures::future::try_join_all(clerks).await.unwrap();
    assert_eq!(BTreeSet::from_iter(given.concat()).len(), TASKS);
    assert_eq!(next(&apis[0], &["open"]).await, Value::Null);
}

/// A run for each would take minutes.
#[tokio::test]
async fn a_turn_finds_thousands_of_people_in_a_few_runs() {
    let api = start().await;
    let people =
        Value::from_iter((0..2000).map(|n| json!({"name": format!("p{n}"), "manager": format!("m{}", n % 2)})));
    api.post("/v1/people", json!({"people": people})).await.ok();
    let staff = Value::from_iter((0..2000).map(|n| json!({"name": format!("p{n}")})));
    let case = api.create(json!({"type": "Many", "data": {"staff": staff}})).await.ok();
    assert_eq!(case["data"]["managers"][1999], "m1");
    assert_eq!(api.get("/v1/assignments?operator=m1&limit=0").await.ok()["total"], 1000);
}

#[tokio::test]
async fn a_step_that_reads_more_people_than_a_turn_may_hold_breaks() {
    let api = start().await;
    let staff = Vec::from_iter((0..120).map(|n| json!({"name": format!("p{n}")})));
    for half in staff.chunks(60) {
        let large = half.iter().map(|person| json!({"name": person["name"], "attributes": {"a": vec![0; 4000]}}));
        api.post("/v1/people", json!({"people": Value::from_iter(large)})).await.ok();
    }
    let case = api.create(json!({"type": "Many", "data": {"staff": staff}})).await.ok();
    assert!(case["broken"][0]["error"].as_str().unwrap().contains("32 MiB of people"), "{}", case["broken"]);
}
