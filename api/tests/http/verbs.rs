use serde_json::{Value, json};

use crate::support::{Api, assert_has, first_assignment};

#[tokio::test]
async fn perform_takes_the_assignments_id_as_text_or_number() {
    let api = Api::start().await;
    let id = first_assignment(&api.open("Task", "a").await).clone();
    let number: u64 = id.as_str().unwrap().parse().unwrap();
    let noted = api.verb("a", "perform", json!({"assignment": number, "action": "note", "data": {"n": 1}})).await.ok();
    assert_has(&noted, json!({"status": "Pending-Work", "data": {"n": 1}, "revision": 2}));

    api.verb("a", "perform", json!({"assignment": id, "action": "fly"})).await.refused(422, "fly");
    api.verb("a", "perform", json!({"assignment": "do", "action": "finish"})).await.refused(422, "an `id` from");
    let finish = json!({"assignment": id, "action": "finish"});
    assert_eq!(api.verb("a", "perform", finish.clone()).await.ok()["status"], "Resolved-Completed");
    assert_eq!(api.verb("a", "perform", finish).await.status, 409);
}

#[tokio::test]
async fn a_wait_ends_by_continue_if_it_allows_that_or_else_by_its_signal() {
    let api = Api::start().await;
    let sleeping = api.open("Nap", "a").await;
    let listening = api.verb("a", "continue", json!({"assignment": first_assignment(&sleeping)})).await.ok();
    api.verb("a", "continue", json!({"assignment": first_assignment(&listening)})).await.refused(409, "listen");
    let woken = api.verb("a", "signal", json!({"signal": "wake", "data": {"by": "alarm"}})).await.ok();
    assert_has(&woken, json!({"status": "Resolved-Completed", "data": {"by": "alarm"}}));
}

#[tokio::test]
async fn reassign_takes_one_route() {
    let api = Api::start().await;
    let id = first_assignment(&api.open("Task", "a").await).clone();
    let moved = api.verb("a", "reassign", json!({"assignment": id, "workbasket": "back"})).await.ok();
    assert_eq!(moved["assignments"][0]["workbasket"], "back");
    api.verb("a", "reassign", json!({"assignment": id})).await.refused(422, "exactly one");
    let both = json!({"assignment": id, "workbasket": "a", "operator": "b"});
    api.verb("a", "reassign", both).await.refused(422, "exactly one");
}

#[tokio::test]
async fn update_merges_and_a_stale_revision_is_a_conflict() {
    let api = Api::start().await;
    api.create(json!({"type": "Task", "id": "a", "data": {"old": 1, "kept": 2}})).await.ok();
    let patch = json!({"data": {"old": null, "new": 3}, "revision": 1});
    assert_eq!(api.verb("a", "update", patch.clone()).await.ok()["data"], json!({"kept": 2, "new": 3}));
    api.verb("a", "update", patch).await.refused(409, "revision");
}

#[tokio::test]
async fn a_minimal_reply_has_the_id_and_the_revision() {
    let api = Api::start().await;
    api.open("Task", "a").await;
    let reply = api.with("Prefer", "wait=5, return=minimal").verb("a", "update", json!({"data": {"n": 1}})).await;
    assert_eq!(reply.ok(), json!({"id": "a", "revision": 2}));
}

#[tokio::test]
async fn a_case_is_steered_by_hand() {
    let api = Api::start().await;
    api.open("Task", "a").await;
    let attached = api.verb("a", "attach", json!({"name": "deed", "url": "https://example.com/deed"})).await.ok();
    assert_has(&attached["attachments"][0], json!({"name": "deed", "url": "https://example.com/deed"}));
    for (verb, body, expected) in [
        ("set-status", json!({"status": "Pending-Reply"}), json!({"status": "Pending-Reply"})),
        ("change-stage", json!({"stage": "Aside"}), json!({"stage": "Aside", "assignments": []})),
        ("resolve", json!({}), json!({"status": "Resolved-Completed"})),
        ("reopen", json!({"stage": "Work"}), json!({"stage": "Work", "resolved_at": null})),
        ("raise-ticket", json!({"ticket": "Hurry"}), json!({"status": "Resolved-Completed"})),
    ] {
        assert_has(&api.verb("a", verb, body).await.ok(), expected);
    }
    api.verb("a", "update", json!({"data": {}})).await.refused(409, "resolved");
}

#[tokio::test]
async fn resolve_takes_the_steps_long_form() {
    let api = Api::start().await;
    for (id, body, child) in [
        ("a", json!({"children": "leave", "spin_offs": "cancel"}), "Pending-Work"),
        ("b", json!({"status": "Resolved-Rejected", "children": "cascade"}), "Resolved-Withdrawn"),
        ("c", json!({"children": "cascade", "child_status": "Resolved-Moot"}), "Resolved-Moot"),
    ] {
        api.open("Task", id).await;
        api.create(json!({"type": "Task", "parent": id, "key": "child"})).await.ok();
        api.verb(id, "resolve", json!({"status": "Done"})).await.refused(422, "Resolved");
        api.verb(id, "resolve", body).await.ok();
        api.run_due_work().await;
        assert_eq!(api.case(&format!("{id}.child")).await["status"], child);
    }
    api.verb("a", "resolve", json!({"children": "all"})).await.refused(422, "cascade");
}

#[tokio::test]
async fn dependencies_are_added_and_removed() {
    let api = Api::start().await;
    api.batch(["b", "c"].map(|id| json!({"type": "Task", "id": id}))).await.ok();
    api.create(json!({"type": "Task", "id": "a", "depends_on": ["b"]})).await.ok();
    let change = json!({"add": [{"case": "c", "status": "Resolved-Completed"}], "remove": ["b"]});
    let changed = api.verb("a", "dependencies", change).await.ok();
    assert_eq!(changed["dependencies"], json!([{"case": "c", "satisfied": false, "failed": false}]));
    api.verb("a", "dependencies", json!({"add": ["a"]})).await.refused(422, "cycle");
    assert_eq!(api.verb("a", "dependencies", json!({"remove": ["c"]})).await.ok()["stage"], "Work");
}

#[tokio::test]
async fn reschedule_moves_a_timer_or_an_sla() {
    let api = Api::start().await;
    let (nap, noon) = (api.open("Nap", "a").await, "2027-01-04T12:30:00.000Z");
    let moved = api.verb("a", "reschedule", json!({"assignment": first_assignment(&nap), "until": noon})).await.ok();
    assert_eq!(moved["assignments"][0]["due_at"], noon);
    api.open("Review", "b").await;
    let moved = api.verb("b", "reschedule", json!({"sla": "review", "deadline_at": noon})).await.ok();
    assert_eq!(moved["slas"][0]["deadline_at"], noon);
    api.verb("b", "reschedule", json!({"sla": "review", "until": noon})).await.refused(422, "goal_at");
}

#[tokio::test]
async fn a_lock_keeps_out_other_operators_but_not_their_signals() {
    let api = Api::start().await;
    let (ana, ben) = (api.by("ana"), api.by("ben"));
    api.open("Nap", "a").await;
    let locked = ana.verb("a", "lock", json!({})).await.ok();
    assert_eq!(locked["lock"], json!({"operator": "ana", "expires_at": "2027-01-04T09:30:00.000Z"}));
    for (verb, body) in [("lock", json!({})), ("unlock", json!({})), ("update", json!({"data": {}}))] {
        ben.verb("a", verb, body).await.refused(423, "ana");
    }
    ben.verb("a", "signal", json!({"signal": "wake"})).await.ok();
    assert_eq!(ana.verb("a", "unlock", json!({})).await.ok()["lock"], Value::Null);
}

#[tokio::test]
async fn an_unlock_that_names_a_holder_leaves_anyone_elses_lock() {
    let api = Api::start().await;
    api.open("Task", "a").await;
    api.by("ben").verb("a", "lock", json!({})).await.ok();
    api.verb("a", "unlock", json!({"force": true, "holder": "ana"})).await.refused(409, "locked by ana, found ben");
    assert_eq!(api.case("a").await["lock"]["operator"], "ben");
    assert_eq!(api.verb("a", "unlock", json!({"force": true, "holder": "ben"})).await.ok()["lock"], Value::Null);
}

#[tokio::test]
async fn one_of_the_slas_of_a_name_is_moved_by_its_id_and_each_is_listed_with_its_task() {
    let api = Api::start().await;
    api.deploy(&crate::support::APP.replace("{workbasket: branches}", "{operator: =item, sla: review}")).await.ok();
    let case = api.create(json!({"type": "Split", "id": "a", "data": {"items": ["ana", "ben"]}})).await.ok();
    let mut body = json!({"sla": "review", "id": case["slas"][1]["id"], "deadline_at": "2027-01-05T12:00:00Z"});
    api.verb("a", "reschedule", body.clone()).await.ok();
    body["id"] = json!("999");
    api.verb("a", "reschedule", body).await.refused(409, "999");

    api.advance("2h").await;
    let late = api.all("/v1/slas", 2).await;
    assert_has(&late[0], json!({"task": "assignment-1", "operator": "ana", "deadline_at": "2027-01-04T12:00:00.000Z"}));
    assert_has(&late[1], json!({"workbasket": null, "operator": "ben", "deadline_at": "2027-01-05T12:00:00.000Z"}));
}

#[tokio::test]
async fn purge_erases_a_resolved_family() {
    let api = Api::start().await;
    api.open("Task", "a").await;
    api.create(json!({"type": "Task", "parent": "a"})).await.ok();
    assert_eq!(api.verb("a", "purge", json!({})).await.status, 409);
    api.verb("a", "resolve", json!({"children": "cascade"})).await.ok();
    api.run_due_work().await;
    api.verb("a", "purge", json!({"revision": 1})).await.refused(409, "revision");
    assert_eq!(api.verb("a", "purge", json!({})).await.ok(), json!({"id": "a", "purged": 2}));
    api.get("/v1/cases/a.1/history").await.refused(404, "a.1");
    assert!(api.all("/v1/cases", 1).await.is_empty());
}

#[tokio::test]
async fn next_claims_the_most_urgent_task_that_is_not_locked() {
    let api = Api::start().await;
    for (case_type, id) in [("Nap", "wait"), ("Task", "locked"), ("Task", "plain"), ("Review", "urgent")] {
        api.open(case_type, id).await;
    }
    api.by("ben").verb("locked", "lock", json!({})).await.ok();
    let next = async || api.by("ana").post("/v1/assignments/next", json!({"workbaskets": ["desk", "reviewers"]})).await;
    assert_has(&next().await.ok(), json!({"case": "urgent", "operator": "ana"}));
    assert_eq!(next().await.ok()["case"], "plain");
    let none = next().await;
    assert_eq!((none.status, none.text.as_str()), (204, ""));
    api.post("/v1/assignments/next", json!({"workbaskets": []})).await.refused(422, "workbasket");
}

#[tokio::test]
async fn callers_who_ask_for_work_at_once_each_get_another_task() {
    let api = Api::start().await;
    for number in 0..30 {
        api.open("Task", &format!("t{number}")).await;
    }
    let next = |_| api.post("/v1/assignments/next", json!({"workbaskets": ["desk"]}));
    let replies = futures::future::join_all((0..40).map(next)).await;
    let claimed: Vec<_> =
        replies.into_iter().filter(|reply| reply.status != 204).map(|reply| reply.ok()["case"].to_string()).collect();
    assert_eq!((claimed.len(), claimed.iter().collect::<std::collections::BTreeSet<_>>().len()), (30, 30));
}
