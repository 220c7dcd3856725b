use casework_service::{Caller, commands};
use futures::future::join_all;
use serde_json::json;

use crate::support::Api;

#[tokio::test]
async fn a_repeat_gets_the_first_reply_and_changes_nothing() {
    let api = Api::start().await;
    let keyed = api.with("Idempotency-Key", "k");
    let replies = join_all((0..5).map(|_| keyed.create(json!({"type": "Task"})))).await;
    assert!(replies.iter().all(|reply| reply.status == 201 && reply.ok() == replies[0].ok()));
    assert_eq!(replies.iter().filter(|reply| reply.headers.contains_key("idempotent-replayed")).count(), 4);
    assert_eq!(api.all("/v1/cases", 5).await.len(), 1);
}

#[tokio::test]
async fn any_post_may_have_a_key() {
    let api = Api::start().await;
    api.open("Task", "a").await;
    for (path, body) in [
        ("/v1/cases/batch", json!({"cases": [{"type": "Task"}, {"type": "Task"}]})),
        ("/v1/cases/a/attach", json!({"name": "deed", "url": "https://example.com"})),
        ("/v1/assignments/next", json!({"workbaskets": ["desk"]})),
        ("/v1/broken/retry", json!({})),
        ("/v1/clock", json!({"advance": "1h"})),
    ] {
        let keyed = api.with("Idempotency-Key", path);
        assert_eq!(keyed.post(path, body.clone()).await.ok(), keyed.post(path, body).await.ok(), "{path}");
    }
    assert_eq!(api.all("/v1/cases", 5).await.len(), 3);
    assert_eq!(api.each("case", "/v1/assignments?operator=admin").await, ["a"]);
    assert_eq!(api.get("/v1/clock").await.ok()["now"], "2027-01-04T10:00:00.000Z");
}

#[tokio::test]
async fn a_key_belongs_to_one_request_of_one_operator() {
    let api = Api::start().await.with("Idempotency-Key", "k");
    api.open("Task", "a").await;
    api.create(json!({"type": "Task", "id": "b"})).await.refused(409, "another request");
    api.verb("a", "lock", json!({})).await.refused(409, "another request");
    assert_eq!(api.by("ana").create(json!({"type": "Task", "id": "b"})).await.status, 201);
}

#[tokio::test]
async fn a_refusal_is_not_remembered() {
    let api = Api::start().await;
    let keyed = api.with("Idempotency-Key", "k");
    keyed.verb("a", "lock", json!({})).await.refused(404, "no case");
    api.open("Task", "a").await;
    keyed.verb("a", "lock", json!({})).await.ok();
}

#[tokio::test]
async fn a_key_is_remembered_for_a_day() {
    let api = Api::start().await;
    let create = async || api.with("Idempotency-Key", "k").create(json!({"type": "Task"})).await.ok();
    let first = create().await;
    api.advance("23h").await;
    assert_eq!(create().await, first);
    api.advance("2h").await;
    assert_ne!(create().await["id"], first["id"]);
}

#[tokio::test]
async fn a_repeat_gets_the_first_status_and_the_case_as_it_now_is() {
    let api = Api::start().await;
    let create =
        async || api.with("Idempotency-Key", "a").create(json!({"type": "Task", "data": {"v": "secret"}})).await;
    let id = create().await.ok()["id"].as_str().unwrap().to_owned();
    let update = async || api.with("Idempotency-Key", "b").verb(&id, "set-status", json!({"status": "Open-B"})).await;
    update().await.ok();
    api.verb(&id, "resolve", json!({})).await.ok();
    for (reply, status) in [(create().await, 201), (update().await, 200)] {
        assert_eq!((reply.status, reply.ok()), (status, api.case(&id).await));
        assert_eq!(reply.headers["idempotent-replayed"], "true");
    }

    api.verb(&id, "purge", json!({})).await.ok();
    assert!(!String::from_utf8_lossy(&api.stored().await).contains("secret"));
    create().await.refused(404, &id);
    assert_eq!(api.all("/v1/cases", 5).await.len(), 0);
}

#[tokio::test]
async fn a_key_costs_at_most_600_bytes_however_large_the_reply() {
    let large = json!({"text": "x".repeat(50_000)});
    let mixed = |n| match n % 4 {
        0 => json!({"type": "Task", "id": format!("chosen-{n}")}),
        1 => json!({"type": "Task", "parent": "a"}),
        2 => json!({"type": "Task"}),
        _ => json!({"type": "Review"}),
    };
    let scattered =
        (0..400).flat_map(|n| vec![json!({"type": "Task", "parent": format!("chosen-{}", n / 4 * 4)}); n % 2]);
    let (keyed, plain) = (Api::start().await, Api::start().await);
    let mut cost = 0;
    for (path, body) in [
        ("/v1/cases", json!({"type": "Task", "id": "a", "data": large})),
        ("/v1/cases/batch", json!({"cases": Vec::from_iter((0..400).map(mixed))})),
        ("/v1/cases/batch", json!({"cases": Vec::from_iter(scattered)})),
        ("/v1/cases/a/lock", json!({})),
        ("/v1/assignments/next", json!({"workbaskets": ["desk"]})),
        ("/v1/queues/payments/pause", json!({})),
    ] {
        let key = format!("{path}{cost}");
        let send = async || keyed.with("Idempotency-Key", &key).post(path, body.clone()).await.ok();
        assert_eq!(send().await, send().await, "{path}");
        plain.post(path, body.clone()).await.ok();
        futures::join!(keyed.run_due_work(), plain.run_due_work());
        let before =
            std::mem::replace(&mut cost, keyed.stored().await.len() as i64 - plain.stored().await.len() as i64);
        assert!(cost - before <= 600, "{path} kept {} bytes", cost - before);
    }
}

#[tokio::test]
async fn scattered_ids_are_found_again_among_the_cases_that_came_since() {
    let api = Api::start().await;
    // Every other number is taken, and each parent has another number of children.
    api.batch((1..=60).map(|n| json!({"type": "Task", "id": format!("Task-{}", 2 * n)}))).await.ok();
    let child = |n: usize| json!({"type": "Task", "parent": format!("Task-{}", 2 * n)});
    api.batch((1..=60).flat_map(|n| vec![child(n); n % 5])).await.ok();
    let cases = Vec::from_iter((1..=60).flat_map(|n| [child(n), json!({"type": "Task"}), child(61 - n)]));
    let send = async || api.with("Idempotency-Key", "k").batch(cases.clone()).await;
    let first = send().await.ok();
    api.batch(cases.clone()).await.ok();
    assert_eq!(send().await.ok(), first);

    api.verb("Task-2", "resolve", json!({"children": "cascade"})).await.ok();
    api.run_due_work().await;
    api.verb("Task-2", "purge", json!({})).await.ok();
    send().await.refused(409, "cases[0] has been purged");
}

/// Calling the command itself is what a process does that dies before it has kept its reply.
#[tokio::test]
async fn a_request_for_the_next_task_claims_one_although_its_reply_was_never_kept() {
    let api = Api::start().await;
    api.batch(["a", "b"].map(|id| json!({"type": "Task", "id": id}))).await.ok();
    let caller = Caller::operator("ana").unwrap().with_key(b"k");
    let first = api.node.service.tasks.claim_next(&caller, &["desk".into()]).await.unwrap().unwrap();

    let ana = api.by("ana");
    let next =
        async || ana.with("Idempotency-Key", "k").post("/v1/assignments/next", json!({"workbaskets": ["desk"]})).await;
    assert_eq!(next().await.ok()["case"], first.case);
    assert_eq!(api.each("case", "/v1/assignments?operator=ana").await, [first.case.as_str()]);
    api.verb(&first.case, "resolve", json!({})).await.ok();
    next().await.refused(409, "has ended");
}

#[tokio::test]
async fn a_batch_whose_reply_was_never_kept_is_not_taken_for_another_under_its_key() {
    let api = Api::start().await;
    let (writer, caller) = (&api.node.service.writer, Caller::operator("ana").unwrap().with_key(b"k"));
    let cases = |id| vec![serde_json::from_str(&json!({"type": "Task", "id": id}).to_string()).unwrap()];
    commands::create_batch(writer, &caller, cases("a"), false).await.unwrap();
    let refusal = commands::create_batch(writer, &caller, cases("b"), false).await.unwrap_err();
    assert!(refusal.to_string().contains("another request"), "{refusal}");
}
