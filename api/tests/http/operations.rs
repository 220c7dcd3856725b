use casework_service::engine::Address;
use casework_service::engine::entries::Listing;
use casework_store::{Dumped, GroupQuery};
use serde_json::{Value, json};

use crate::support::{APP, Api, assert_has};

/// Three payments are declined for one reason, and an hour later one for another.
async fn declined() -> Api {
    let api = Api::start().await;
    for (id, reason, pause) in
        [("a", "no funds", "1s"), ("b", "no funds", "1s"), ("c", "no funds", "1h"), ("d", "expired", "0s")]
    {
        api.create(json!({"type": "Payment", "id": id, "data": {"decline": reason}})).await.ok();
        api.advance(pause).await;
    }
    api
}

async fn outcome(api: &Api, started: &Value) -> Value {
    api.run_due_work().await;
    api.get(&format!("/v1/operations/{}", started["operation"].as_str().unwrap())).await.ok()
}

async fn queue(api: &Api, name: &str) -> Value {
    api.all("/v1/queues", 3).await.into_iter().find(|queue| queue["name"] == name).unwrap()
}

#[tokio::test]
async fn broken_items_are_filtered_and_grouped_by_cause() {
    let api = declined().await;
    let ids = api.each("id", "/v1/broken").await;
    let two = format!("ids={},{}", ids[2].as_str().unwrap(), ids[0].as_str().unwrap());
    for (query, cases) in [
        ("type=Payment&queue=payments&action=charge&step=pay", &["a", "b", "c", "d"][..]),
        ("case=b", &["b"]),
        ("case=b&error=expired", &[]),
        ("error=funds", &["a", "b", "c"]),
        ("exact_error=funds", &[]),
        ("since=2027-01-04T09:00:01Z", &["b", "c", "d"]),
        ("queue=sla", &[]),
        (&two, &["a", "c"]),
    ] {
        assert_eq!(api.each("case", &format!("/v1/broken?{query}")).await, cases, "{query}");
    }
    let summary = api.all("/v1/broken/summary", 1).await;
    assert_has(&summary[0], json!({"action": "charge", "step": "pay", "count": 3, "queues": ["payments"]}));
    assert_eq!(api.each("count", "/v1/broken/summary?since=2027-01-04T09:00:01Z").await, [2, 1]);
    assert_eq!(queue(&api, "payments").await["broken"], 4);
}

#[tokio::test]
async fn a_retry_reports_what_came_of_each_item() {
    let api = declined().await;
    let dry = api.post("/v1/broken/retry", json!({"error": "funds", "dry_run": true})).await.ok();
    assert_has(&dry, json!({"matched": 3, "operation": null}));
    let retried = outcome(&api, &api.post("/v1/broken/retry", json!({"case": "d"})).await.ok()).await;
    assert_has(&retried, json!({"kind": "retry", "matched": 1, "pending": 0, "succeeded": 0, "failed": 1}));
    assert_eq!(retried["failures"][0]["case"], "d");
}

#[tokio::test]
async fn a_skip_goes_on_past_the_items_that_it_names() {
    let api = declined().await;
    assert_eq!(api.post("/v1/broken/skip", json!({"ids": []})).await.ok()["matched"], 0);
    let ids = api.each("id", "/v1/broken?error=funds").await;
    let skipped = outcome(&api, &api.post("/v1/broken/skip", json!({"ids": ids})).await.ok()).await;
    assert_has(&skipped, json!({"matched": 3, "succeeded": 3, "failures": []}));
    assert_eq!(api.each("id", "/v1/cases?open=true").await, ["d"]);
    assert!(api.all("/v1/operations", 1).await.contains(&skipped));
}

#[tokio::test]
async fn a_migration_moves_the_cases_that_fit() {
    let api = Api::start().await;
    api.open("Task", "fits").await;
    api.open("Nap", "misfit").await;
    api.deploy(&APP.replace("id: sleep", "id: doze")).await.ok();
    let dry = api.post("/v1/cases/migrate", json!({"from": 1, "to": 2, "dry_run": true})).await.ok();
    assert_has(&dry, json!({"matched": 2, "operation": null, "failed": 1}));
    let moved = outcome(&api, &api.post("/v1/cases/migrate", json!({"from": 1, "to": 2})).await.ok()).await;
    assert_has(&moved, json!({"succeeded": 1, "failed": 1}));
    assert_eq!(api.each("id", "/v1/cases?version=2").await, ["fits"]);
    api.post("/v1/cases/migrate", json!({"from": 1, "to": 9})).await.refused(422, "9");
}

#[tokio::test]
async fn slas_are_recalculated_after_a_calendar_has_changed() {
    let api = Api::start().await;
    api.open("Review", "a").await;
    api.open("Task", "b").await;
    api.deploy(&APP.replace("09:00-17:00", "10:00-17:00")).await.ok();
    let started = api.post("/v1/slas/recalculate", json!({"calendar": "office"})).await.ok();
    assert_has(&outcome(&api, &started).await, json!({"matched": 1, "succeeded": 1}));
    assert_eq!(api.case("a").await["slas"][0]["goal_at"], "2027-01-04T11:00:00.000Z");
    api.post("/v1/slas/recalculate", json!({"calendar": "ofice"})).await.refused(422, "office");
}

#[tokio::test]
async fn a_paused_queue_shows_its_backlog_until_it_is_resumed() {
    let api = Api::start().await;
    assert_eq!(api.send("POST", "/v1/queues/sla/pause", ()).await.ok()["paused"], true);
    api.open("Nap", "a").await;
    assert_has(&queue(&api, "sla").await, json!({"scheduled": 1, "due": 0, "oldest_due_ms": null}));
    api.advance("3h").await;
    let backlog = json!({"scheduled": 0, "due": 1, "in_flight": 0, "oldest_due_ms": 3_600_000, "broker_messages": 0});
    assert_has(&queue(&api, "sla").await, backlog);

    assert_eq!(api.send("POST", "/v1/queues/sla/resume", ()).await.ok()["paused"], false);
    api.run_due_work().await;
    assert_has(&queue(&api, "sla").await, json!({"due": 0, "done": 1, "consumers": 1}));
}

#[tokio::test]
async fn a_rate_is_set_and_lifted() {
    let api = Api::start().await;
    assert_eq!(api.put("/v1/queues/payments", json!({"rate": "5/m"})).await.ok()["rate"], "5/m");
    api.put("/v1/queues/payments", json!({"rate": "fast"})).await.refused(422, "100/s");
    api.put("/v1/queues/payments", json!({})).await.refused(422, "rate");
    assert_eq!(api.put("/v1/queues/payments", json!({"rate": null})).await.ok()["rate"], Value::Null);
}

#[tokio::test]
async fn the_fleet_describes_its_store_and_broker() {
    let fleet = Api::start().await.get("/v1/fleet").await.ok();
    assert!(fleet["store"]["description"].is_string() && fleet["members"].is_array(), "{fleet}");
    assert_eq!(fleet["broker"]["error"], Value::Null);
}

#[tokio::test]
async fn an_item_that_another_operation_dealt_with_is_gone_and_no_success() {
    let api = declined().await;
    for id in ["a", "b", "c"] {
        api.by("ana").verb(id, "lock", json!({})).await.ok();
    }
    let retry = api.post("/v1/broken/retry", json!({"error": "funds"})).await.ok();
    api.advance("1s").await;
    let skip = api.post("/v1/broken/skip", json!({"action": "charge", "error": "no"})).await.ok();
    assert_has(&outcome(&api, &skip).await, json!({"pending": 3, "filter": {"action": "charge", "error": "no"}}));
    let holder = &retry["operation"];
    assert_eq!(
        api.each("operation", "/v1/broken").await,
        [holder.clone(), holder.clone(), holder.clone(), Value::Null]
    );

    for id in ["a", "b"] {
        api.by("ana").verb(id, "unlock", json!({})).await.ok();
    }
    assert_has(&outcome(&api, &retry).await, json!({"pending": 1, "succeeded": 0, "gone": 0, "failed": 2}));
    assert_has(&outcome(&api, &skip).await, json!({"pending": 1, "succeeded": 0, "gone": 2, "failed": 0}));
    assert_eq!(api.each("operation", "/v1/broken?case=a").await, [Value::Null]);

    let items = format!("/v1/operations/{}/items", skip["operation"].as_str().unwrap());
    assert_eq!(api.each("outcome", &items).await, ["pending", "gone", "gone"]);
    assert_eq!(api.each("case", &format!("{items}?outcome=pending")).await, ["c"]);
    let failed = api.all(&format!("/v1/operations/{}/items?outcome=failed", holder.as_str().unwrap()), 1).await;
    assert_has(&failed[0], json!({"outcome": "failed", "error": "no funds"}));
}

#[tokio::test]
async fn a_cancelled_operation_leaves_the_items_whose_letters_are_waiting() {
    let api = declined().await;
    for id in ["a", "b"] {
        api.by("ana").verb(id, "lock", json!({})).await.ok();
    }
    let skip = api.post("/v1/broken/skip", json!({})).await.ok();
    assert_has(&outcome(&api, &skip).await, json!({"pending": 2, "cancelled": 0, "cancelled_by": null}));
    let path = format!("/v1/operations/{}", skip["operation"].as_str().unwrap());
    let cancelled = api.by("ben").post(&format!("{path}/cancel"), json!({})).await.ok();
    assert_has(&cancelled, json!({"pending": 0, "succeeded": 2, "cancelled": 2, "cancelled_by": "ben"}));
    for id in ["a", "b"] {
        api.by("ana").verb(id, "unlock", json!({})).await.ok();
    }
    api.advance("1h").await;

    assert_eq!(api.post(&format!("{path}/cancel"), json!({})).await.ok(), cancelled);
    assert_eq!(api.each("operation", "/v1/broken").await, [Value::Null, Value::Null]);
    assert_eq!(
        api.each("outcome", &format!("{path}/items")).await,
        ["succeeded", "succeeded", "cancelled", "cancelled"]
    );
    assert_eq!(api.each("case", &format!("{path}/items?outcome=cancelled")).await, ["a", "b"]);
    api.advance("8d").await;
    assert!(!String::from_utf8_lossy(&api.stored().await).contains("!operation:"));
    api.post(&format!("{path}/cancel"), json!({})).await.refused(404, "operation");
}

#[tokio::test]
async fn an_item_that_outwaits_its_cancelled_operation_is_not_done() {
    for is_name_reused in [false, true] {
        let (api, migration) = migration_behind_a_lock().await;
        api.post(&format!("/v1/operations/{migration}/cancel"), json!({})).await.ok();
        api.advance("8d").await;
        if is_name_reused {
            let other = api.with("Idempotency-Key", "k").post("/v1/cases/migrate", json!({"from": 1, "to": 3})).await;
            assert_eq!(other.ok()["operation"], migration);
        }
        api.advance("6d 1h").await;
        assert_eq!(api.case("a").await["version"], 2);
    }
}

#[tokio::test]
async fn an_item_fails_if_it_cannot_tell_whether_its_operation_was_cancelled() {
    let (api, migration) = migration_behind_a_lock().await;
    let (storage, id) = (&api.node.service.storage, format!("!operation:{migration}"));
    let damaged = Dumped::Row { id: id.as_str().into(), key: b"notice".into(), value: "damaged".into() };
    storage.store().load(storage.partition_of(&Address::parse(&id)), &[damaged]).await.unwrap();
    api.by("ana").verb("a", "unlock", json!({})).await.ok();
    assert_has(&outcome(&api, &json!({"operation": migration})).await, json!({"failed": 1}));
    assert_eq!(api.case("a").await["version"], 2);
}

async fn migration_behind_a_lock() -> (Api, String) {
    let api = Api::start().await;
    let app = "case_types: {Slow: {lock_timeout: 14d, stages: [{name: S, then: wait}]}}";
    api.deploy(app).await.ok();
    api.open("Slow", "a").await;
    api.by("ana").verb("a", "lock", json!({})).await.ok();
    api.deploy(&format!("x-n: 2\n{app}")).await.ok();
    let migration = api.with("Idempotency-Key", "k").post("/v1/cases/migrate", json!({"from": 2, "to": 3})).await.ok();
    assert_has(&outcome(&api, &migration).await, json!({"pending": 1}));
    (api, migration["operation"].as_str().unwrap().into())
}

#[tokio::test]
async fn a_case_that_another_migration_moved_is_gone() {
    let api = Api::start().await;
    api.open("Task", "a").await;
    api.deploy(&APP.replace("nap: 2h", "nap: 3h")).await.ok();
    api.by("ana").verb("a", "lock", json!({})).await.ok();
    let migrate = async || api.post("/v1/cases/migrate", json!({"from": 1, "to": 2})).await.ok();
    let first = migrate().await;
    api.run_due_work().await;
    let second = migrate().await;
    api.by("ana").verb("a", "unlock", json!({})).await.ok();
    assert_has(&outcome(&api, &first).await, json!({"succeeded": 1, "gone": 0, "filter": {"from": 1, "to": 2}}));
    assert_has(&outcome(&api, &second).await, json!({"succeeded": 0, "gone": 1}));
}

#[tokio::test]
async fn more_items_than_were_confirmed_are_a_conflict() {
    let api = declined().await;
    for verb in ["retry", "skip"] {
        api.post(&format!("/v1/broken/{verb}"), json!({"expect": 3})).await.refused(409, "at most 3 to match, found 4");
    }
    assert_eq!(api.all("/v1/operations", 1).await.len(), 0);
    assert_eq!(api.post("/v1/broken/skip", json!({"expect": 5})).await.ok()["matched"], 4);
}

#[tokio::test]
async fn a_key_that_is_used_again_after_a_day_starts_another_operation() {
    let api = Api::start().await;
    api.open("Task", "a").await;
    api.deploy(&APP.replace("nap: 2h", "nap: 3h")).await.ok();
    for (from, to, pause) in [(1, 2, "25h"), (2, 1, "25h"), (1, 2, "0s"), (1, 2, "8d"), (2, 1, "0s")] {
        let started = api.with("Idempotency-Key", "k").post("/v1/cases/migrate", json!({"from": from, "to": to})).await;
        assert_has(&outcome(&api, &started.ok()).await, json!({"succeeded": 1}));
        assert_eq!(api.case("a").await["version"], to);
        api.advance(pause).await;
    }
}

#[tokio::test]
async fn errors_that_differ_only_in_their_values_are_one_cause() {
    let api = Api::start().await;
    let errors = (0..30).map(|n| format!("card {n} of \"c{n}\" has expired")).chain(["no funds".into()]);
    for error in errors {
        api.create(json!({"type": "Payment", "data": {"decline": error}})).await.ok();
        api.advance("1s").await;
    }
    let summary = api.all("/v1/broken/summary", 5).await;
    let cause = "card … of … has expired";
    assert_has(&summary[0], json!({"error": cause, "count": 30, "example": "card 0 of \"c0\" has expired"}));
    assert_eq!(summary.len(), 2);
    assert_eq!(api.each("count", "/v1/broken/summary?error=CARD+2").await, [11]);
    assert_eq!(api.all("/v1/broken?error=CARD+2", 4).await.len(), 11);
    for (error, matched) in [(cause, 30), ("card 7 of \"c7\" has expired", 1)] {
        let found = api.post("/v1/broken/retry", json!({"exact_error": error, "dry_run": true})).await.ok();
        assert_eq!(found["matched"], matched);
    }

    let (store, query) =
        (api.node.service.storage.store(), GroupQuery { prefix: Listing::Broken.group(&[]), after: None });
    for partition in api.node.service.storage.partitions() {
        assert!(store.groups(partition, &query).await.unwrap().len() <= 1, "depths read these groups");
    }
}

#[tokio::test]
async fn families_that_are_resolved_can_be_archived_sooner() {
    let api = Api::start().await;
    let kept = APP.replace("  Task:\n", "  Task:\n    retain: 90d\n");
    api.deploy(&kept).await.ok();
    for (id, case_type, pause) in [("old", "Task", "0s"), ("never", "Nap", "10d"), ("young", "Task", "0s")] {
        api.open(case_type, id).await;
        api.create(json!({"type": "Task", "parent": id, "key": "child"})).await.ok();
        api.verb(id, "resolve", json!({"children": "cascade"})).await.ok();
        api.advance(pause).await;
    }
    api.open("Task", "open").await;
    let tops = async || {
        Vec::from_iter(api.each("id", "/v1/cases").await.into_iter().filter(|id| !id.to_string().contains('.')))
    };

    let started = api.post("/v1/retain", json!({"type": "Task", "retain": "7d"})).await.ok();
    assert_has(&outcome(&api, &started).await, json!({"kind": "retain", "matched": 2, "succeeded": 2}));
    assert_eq!(tops().await, ["never", "young", "open"]);
    api.post("/v1/retain", json!({"retain": "9d"})).await.ok();
    api.advance("7d").await;
    assert_eq!(tops().await, ["open"]);

    assert_eq!(api.case("old").await["status"], "Resolved-Completed");
    let children = api.get("/v1/cases?parent=old&format=csv").await.text;
    assert!(children.lines().nth(1).is_some_and(|row| row.starts_with("old.child,")), "{children}");
    api.post("/v1/retain", json!({"type": "Tsak", "retain": "1d"})).await.refused(422, "Task");
    api.post("/v1/retain", json!({"retain": "soon"})).await.refused(422, "retain");
    let without_archive = Api::limited("batch_cases", 9).await;
    without_archive.post("/v1/retain", json!({"retain": "1d"})).await.refused(409, "--archive");
}

#[tokio::test]
async fn a_migration_or_a_recalculation_of_more_than_was_confirmed_does_not_start() {
    let api = Api::start().await;
    api.open("Review", "a").await;
    api.open("Review", "b").await;
    api.deploy(&crate::support::APP.replace("urgency: 50", "urgency: 60")).await.ok();
    for (path, mut body) in [("/v1/cases/migrate", json!({"from": 1, "to": 2})), ("/v1/slas/recalculate", json!({}))] {
        body["expect"] = json!(1);
        api.post(path, body.clone()).await.refused(409, "2");
        body["expect"] = json!(2);
        assert_eq!(api.post(path, body).await.ok()["matched"], 2);
    }
    assert_eq!(api.all("/v1/operations", 10).await.len(), 2);
}

/// 2,100 broken cases, whose ids take more than `case_bytes` in an operation's tables.
async fn many_broken() -> Api {
    let (api, key) = (Api::limited("case_bytes", 1 << 20).await, "k".repeat(100));
    api.deploy(
        "case_types: {T: {stages: {name: A, then: wait}}, F: {stages: {name: A, steps: {set: {data.a: =1 / data.n}}}}}",
    )
    .await
    .ok();
    api.open("T", &key).await;
    api.create(json!({"type": "T", "parent": key, "key": key})).await.ok();
    let parent = format!("{key}.{key}");
    let faulty = |n| json!({"type": "F", "parent": parent, "key": format!("{n:0100}"), "data": {"n": 0}});
    api.batch((0..2100).map(faulty)).await.ok();
    api.run_due_work().await;
    api
}

#[tokio::test]
async fn a_large_operation_is_stored_and_erased_in_pieces() {
    let api = many_broken().await;
    let is_any_stored = async || String::from_utf8_lossy(&api.stored().await).contains("!operation:");
    let retry = async |body| api.with("Idempotency-Key", "k").post("/v1/broken/retry", body).await;
    retry(json!({"expect": 1500})).await.refused(409, "found 2100");
    assert!(api.all("/v1/operations", 1).await.is_empty());
    assert_eq!(api.post("/v1/broken/skip", json!({"error": "zero", "dry_run": true})).await.ok()["matched"], 2100);
    api.run_due_work().await;
    assert!(!is_any_stored().await);

    retry(json!({"expect": 2099})).await.refused(409, "found 2100");
    let started = retry(json!({"expect": 2100})).await.ok();
    assert_has(&outcome(&api, &started).await, json!({"matched": 2100, "pending": 0, "failed": 2100}));
    api.advance("8d").await;
    assert!(!is_any_stored().await);
    assert_eq!(api.get("/v1/broken?limit=0").await.ok()["total"], 2100);
}
