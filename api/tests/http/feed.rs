use casework_api::Access;
use casework_service::copy;
use serde_json::{Value, json};

use crate::support::{Api, assert_has, first_assignment, node_on, until};

/// Reads on to the end.
async fn read(api: &Api, after: &mut Option<String>) -> Vec<Value> {
    api.run_due_work().await;
    let mut events = Vec::new();
    loop {
        let cursor = after.as_ref().map(|after| format!("&after={after}")).unwrap_or_default();
        let page = api.get(&format!("/v1/events?limit=1000{cursor}")).await.ok();
        *after = Some(page["next"].as_str().unwrap().into());
        match page["items"].as_array().unwrap().as_slice() {
            [] => return events,
            items => events.extend_from_slice(items),
        }
    }
}

async fn assert_is_history(api: &Api, events: &[Value], id: &str) {
    let (mut history, case) = (api.all(&format!("/v1/cases/{id}/history"), 1000).await, api.case(id).await);
    for (event, sequence) in history.iter_mut().zip(1..) {
        (event["case"], event["type"], event["sequence"]) = (id.into(), case["type"].clone(), sequence.into());
    }
    assert_eq!(Vec::from_iter(events.iter().filter(|event| event["case"] == id).cloned()), history);
}

async fn view(api: &Api, sql: &str) -> Vec<String> {
    let rows = api.node.service.reader.database().unwrap().query().rows(sql).await.unwrap();
    rows.iter().map(|row| row.text(0).unwrap()).collect()
}

#[tokio::test]
async fn a_reader_gets_each_history_once_and_in_order() {
    let (api, mut after, mut events) = (Api::start().await, None, Vec::new());
    let task = api.open("Task", "a").await;
    api.create(json!({"type": "Split", "id": "wide", "data": {"items": vec![0; 1500]}})).await.ok();
    for number in 0..60 {
        api.verb("a", "update", json!({"data": {"n": number}})).await.ok();
        if number % 7 == 0 {
            events.extend(read(&api, &mut after).await);
        }
    }
    api.verb("a", "perform", json!({"assignment": first_assignment(&task), "action": "finish"})).await.ok();
    events.extend(read(&api, &mut after).await);
    for id in ["a", "wide"] {
        assert_is_history(&api, &events, id).await;
    }
    assert_eq!(read(&api, &mut None).await, events);
}

#[tokio::test]
async fn a_request_waits_for_the_next_event() {
    let (api, mut after) = (Api::start().await, None);
    read(&api, &mut after).await;
    let path = |wait| format!("/v1/events?wait={wait}&after={}", after.as_ref().unwrap());
    assert_has(&api.get(&path("10ms")).await.ok(), json!({"items": [], "next": after}));
    let path = path("60s");
    let (page, _) = futures::join!(api.get(&path), api.open("Task", "a"));
    assert_has(&page.ok()["items"][0], json!({"case": "a", "sequence": 1, "event": "created"}));

    api.get("/v1/events?wait=2h").await.refused(422, "at most 60s");
    api.get("/v1/events?after=7").await.refused(422, "`after`");
    api.get("/v1/events?after=0000000000000001-0").await.refused(409, "rebuilt");
}

#[tokio::test]
async fn a_purge_leaves_one_event_and_its_id_starts_again() {
    let (api, mut after) = (Api::start().await, None);
    let purge = async |id| {
        api.verb(id, "resolve", json!({"status": "Resolved-Done"})).await.ok();
        api.by("eve").verb(id, "purge", json!({})).await.ok();
    };
    api.open("Task", "a").await;
    read(&api, &mut after).await;
    purge("a").await;
    api.open("Review", "a").await;
    api.open("Task", "brief").await;
    purge("brief").await;
    let all = read(&api, &mut None).await;
    let of = |id: &str| Vec::from_iter(all.iter().filter(|event| event["case"] == id).cloned());
    assert_has(&of("a")[0], json!({"event": "purged", "type": "Task", "actor": "eve"}));
    assert_is_history(&api, &of("a")[1..], "a").await;
    assert_eq!(of("brief").len(), 1);
    assert_has(&of("brief")[0], json!({"event": "purged", "type": "Task", "actor": "eve"}));
    assert_eq!(view(&api, "SELECT id || type FROM cases").await, ["aReview"]);
}

#[tokio::test]
async fn a_redaction_reaches_the_events_that_were_copied_in_the_store_and_in_the_archive() {
    let (api, mut after) = (Api::start().await, None);
    api.deploy("case_types: {T: {retain: 1d, index: {mail: =data.mail}, stages: [{name: S, then: wait}]}}").await.ok();
    for id in ["stored", "archived"] {
        api.create(json!({"type": "T", "id": id, "data": {"mail": "secret-0"}})).await.ok();
        for number in 1..30 {
            api.verb(id, "update", json!({"data": {"mail": format!("secret-{number}")}})).await.ok();
        }
    }
    api.verb("archived", "resolve", json!({"status": "Resolved-Done"})).await.ok();
    api.advance("2d").await;
    assert_eq!(api.each("id", "/v1/cases").await, ["stored"]);
    assert_eq!(api.each("id", "/v1/cases?where=has(data.mail)").await.len(), 2);
    read(&api, &mut after).await;
    let values =
        "SELECT details FROM event_rows UNION ALL SELECT data FROM data_rows UNION ALL SELECT leaves FROM case_rows";
    assert!(view(&api, values).await.concat().contains("secret"));

    for id in ["stored", "archived"] {
        api.verb(id, "redact", json!({"paths": ["data.mail"]})).await.ok();
    }
    let new = read(&api, &mut after).await;
    assert_eq!(Vec::from_iter(new.iter().map(|event| &event["event"])), ["redacted", "redacted"]);
    assert!(!view(&api, values).await.concat().contains("secret"));
    let all = read(&api, &mut None).await;
    for id in ["stored", "archived"] {
        assert_is_history(&api, &all, id).await;
    }
}

#[tokio::test]
async fn an_sla_is_met_breached_or_running() {
    let api = Api::start().await;
    let finish = async |id| api.verb(id, "resolve", json!({"status": "Resolved-Done"})).await.ok();
    for id in ["early", "goal", "late", "overdue"] {
        api.open("Review", id).await;
    }
    finish("early").await;
    api.advance("2h").await;
    finish("goal").await;
    api.advance("2h").await;
    finish("late").await;
    api.open("Review", "young").await;
    api.run_due_work().await;
    let slas =
        view(&api, "SELECT case_id || ' ' || outcome || ' ' || missed_goal || (ended_at IS NULL) FROM slas ORDER BY 1")
            .await;
    assert_eq!(slas, ["early met 00", "goal met 10", "late breached 10", "overdue breached 11", "young running 01"]);
}

#[tokio::test]
async fn the_database_hears_that_the_store_has_its_last_round() {
    let api = Api::start().await;
    api.open("Task", "a").await;
    api.run_due_work().await;
    let behind = "SELECT CAST(round - store_round AS TEXT) FROM copy_state WHERE round > 0";
    until("it has heard", async || view(&api, behind).await == ["0"]).await;
}

#[tokio::test]
async fn a_sqlite_that_nobody_copies_to_is_detached() {
    let dev = Api::start().await;
    let fleet = Api::bare(node_on(dev.node.service.storage.store().clone(), Default::default()), Access::open());
    let (reader, mut last_look) = (&fleet.node.service.reader, None);
    let mut is_attached_after_a_change = async |id| {
        fleet.open("Task", id).await;
        copy::detach_if_abandoned(reader, &mut last_look).await.unwrap();
        copy::lag_ms(reader).await.unwrap().is_some()
    };
    for id in ["a", "b"] {
        dev.run_due_work().await;
        assert!(is_attached_after_a_change(id).await);
    }
    dev.run_due_work().await;
    dev.node.stop.cancel();
    assert!(is_attached_after_a_change("c").await);
    assert!(!is_attached_after_a_change("d").await);
}

#[tokio::test]
async fn a_task_ends_only_with_its_last_action() {
    let api = Api::start().await;
    let task = "{workbasket: w, local_actions: [save], screens: [{name: A, fields: [{name: a}]}, {name: B, fields: [{name: b}]}]}";
    api.deploy(&format!("case_types: {{T: {{stages: [{{name: S, steps: [{{assignment: {task}}}]}}]}}}}")).await.ok();
    let row =
        "SELECT coalesce(action || ' ' || duration_ms || ' ' || unclaimed_ms, 'open') FROM tasks ORDER BY case_id";
    let case = api.open("T", "a").await;
    for (action, wanted) in [("save", "open"), ("next", "open"), ("submit", "submit 3000 3000")] {
        api.advance("1s").await;
        api.verb("a", "perform", json!({"assignment": first_assignment(&case), "action": action})).await.ok();
        api.run_due_work().await;
        assert_eq!(view(&api, row).await, [wanted]);
    }
}

#[tokio::test]
async fn an_sla_has_no_row_until_it_starts() {
    let api = Api::start().await;
    let app = "slas: {later: {start: {after: 2d}, deadline: 1d}}\ncase_types: {T: {sla: later, stages: [{name: S, then: wait}]}}";
    api.deploy(app).await.ok();
    for id in ["brief", "long"] {
        api.open("T", id).await;
    }
    api.advance("1d").await;
    api.verb("brief", "resolve", json!({})).await.ok();
    for (pause, wanted) in [("0s", &[][..]), ("1d", &["long running"])] {
        api.advance(pause).await;
        assert_eq!(view(&api, "SELECT case_id || ' ' || outcome FROM slas").await, wanted);
    }
}
