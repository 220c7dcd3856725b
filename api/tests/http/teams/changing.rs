//! Creating cases, and reaching them by key.

use serde_json::{Value, json};

use super::{APP, NONE, Office};
use crate::access::{guarded, with_token};
use crate::support::assert_has;

#[tokio::test]
async fn only_its_teams_create_a_type_by_any_route() {
    let office = Office::open().await;
    office.add("Plain", "top", json!({})).await;
    let (aud, waiter) = (office.clerk("aud"), json!({"type": "Waiter", "data": {"team": "audit", "customer": "c"}}));
    aud.create(waiter.clone()).await.refused(403, "expected an admin or a member of portal, north, south to create");
    aud.batch([json!({"type": "Plain"}), waiter.clone()]).await.refused(403, "cases[1]");
    aud.create(json!({"type": "Waiter", "parent": "top"})).await.refused(403, "Waiter");
    aud.post("/v1/signals", json!({"signal": "paid", "key": "c", "or_create": waiter})).await.refused(403, "Waiter");
    office.clerk("all").create(json!({"type": "Internal"})).await.refused(403, "expected an admin to create");
    assert_eq!(office.seen_by("all").await, ["top"]);
    office.admin.open("Internal", "i").await;
    office.clerk("nora").create(waiter).await.ok();
}

#[tokio::test]
async fn a_creator_gets_the_reply_and_no_later_news() {
    let office = Office::open().await;
    let case = json!({"type": "Waiter", "id": "w", "data": {"team": "north", "customer": "c"}});
    let (pat, keyed) = (office.clerk("pat"), office.clerk("pat").with("Idempotency-Key", "k"));
    let first = keyed.create(case.clone()).await.ok();
    assert_has(&first, json!({"id": "w", "teams": ["north"]}));
    assert_eq!(office.seen_by("pat").await, NONE);
    assert_eq!(keyed.create(case.clone()).await.ok(), first);
    assert_eq!(pat.create(case.clone()).await.ok(), first);
    assert_has(&pat.batch([case.clone()]).await.ok(), json!({"created": 0, "existing": 1}));
    office.clerk("sam").create(case.clone()).await.refused(409, "created by another request");
    office.clerk("sam").batch([case.clone()]).await.refused(409, "created by another request");

    office.update("w", json!({"verdict": "fraud"})).await;
    for again in [pat, keyed] {
        again.create(case.clone()).await.refused(409, "this request has created w");
    }
}

#[tokio::test]
async fn a_batch_may_link_the_cases_that_it_hides_from_its_creator() {
    let (office, data) = (Office::open().await, json!({"team": "north", "customer": "c"}));
    let cases = [
        json!({"type": "Waiter", "id": "a", "data": data}),
        json!({"type": "Plain", "parent": "a", "key": "k"}),
        json!({"type": "Waiter", "id": "b", "data": data, "depends_on": ["a"]}),
    ];
    assert_eq!(office.clerk("pat").batch(cases.clone()).await.ok()["created"], 3);
    assert_eq!(office.clerk("pat").batch(cases.clone()).await.ok()["existing"], 3);
    let child = json!({"type": "Plain", "parent": "a"});
    office.clerk("pat").batch([cases[0].clone(), child]).await.refused(422, "expected a parent that exists");
    assert_eq!(office.seen_by("nora").await, ["a", "a.k", "b"]);
}

#[tokio::test]
async fn a_signal_by_key_goes_past_the_cases_that_its_sender_cannot_see() {
    let office = Office::open().await;
    let north = Vec::from_iter((0..12).map(|n| format!("n{n}")));
    for id in &north {
        office.add("Waiter", id, json!({"team": "north", "customer": "c"})).await;
    }
    office.add("Waiter", "s", json!({"team": "south", "customer": "c"})).await;
    let send = async |name: &str| {
        let signal = json!({"signal": "paid", "key": "c", "id": "same", "data": name});
        office.clerk(name).post("/v1/signals", signal).await.ok();
        office.admin.run_due_work().await;
    };
    let before = office.admin.case("n0").await;
    send("sam").await;
    assert_eq!(office.admin.case("s").await["data"]["paid"], "sam");
    send("pat").await;
    assert_eq!(office.admin.case("n0").await, before);
    assert_eq!(office.admin.each("error", "/v1/signals").await, ["n11 is hidden from its sender"]);

    // Other teams have used the id, and only a repeat within the team is ignored.
    send("nora").await;
    send("nora").await;
    assert_eq!(office.admin.case("n0").await["data"]["paid"], "nora");
    assert_eq!(office.admin.case("n1").await["data"]["paid"], Value::Null);
}

#[tokio::test]
async fn the_case_of_an_or_create_takes_its_signal_though_it_is_hidden_from_the_sender() {
    let office = Office::open().await;
    let case = json!({"type": "Waiter", "data": {"team": "north", "customer": "c"}});
    let signal = json!({"signal": "paid", "key": "c", "data": 5, "or_create": case});
    office.clerk("pat").post("/v1/signals", signal).await.ok();
    assert_eq!(office.seen_by("pat").await, NONE);
    assert_eq!(office.clerk("nora").case("Waiter-1").await["data"]["paid"], 5);
}

/// Sends `count` signals for the key `c`, with the sender's name as their data.
async fn pay(office: &Office, name: &str, id: Option<&str>, count: usize) {
    let signals = vec![json!({"signal": "paid", "key": "c", "id": id, "data": name}); count];
    office.clerk(name).post("/v1/signals", json!({"signals": signals})).await.ok();
    office.admin.run_due_work().await;
}

/// Creates a case that waits for the key `c`, and returns the data of the signal that it has taken.
async fn await_payment(office: &Office, case_type: &str, id: &str, team: &str) -> Value {
    office.add(case_type, id, json!({"team": team, "customer": "c"})).await;
    office.admin.run_due_work().await;
    office.admin.case(id).await["data"]["paid"].take()
}

#[tokio::test]
async fn only_a_wait_that_its_sender_sees_drops_a_signal_as_early() {
    let office = Office::open().await;
    pay(&office, "nora", None, 2).await;
    assert_eq!(await_payment(&office, "Late", "s", "south").await, Value::Null);
    assert_eq!(await_payment(&office, "Waiter", "n1", "north").await, "nora");
    assert_eq!(await_payment(&office, "Late", "n2", "north").await, Value::Null);
    assert_eq!(office.admin.each("by", "/v1/signals").await, NONE);
    pay(&office, "nora", None, 1).await;
    assert_eq!(office.admin.case("n2").await["data"]["paid"], "nora");
}

#[tokio::test]
async fn no_number_of_another_senders_signals_strands_a_kept_one() {
    let office = Office::open().await;
    await_payment(&office, "Waiter", "s", "south").await;
    pay(&office, "nora", None, 1).await;
    pay(&office, "pat", None, 102).await;
    assert_eq!(await_payment(&office, "Waiter", "n", "north").await, "nora");
}

#[tokio::test]
async fn a_repeat_is_ignored_though_its_senders_teams_have_changed() {
    let office = Office::open().await;
    pay(&office, "nora", Some("once"), 1).await;
    office.admin.put("/v1/people/nora", json!({"teams": ["north", "choir"]})).await.ok();
    pay(&office, "nora", Some("once"), 1).await;
    assert_eq!(office.admin.each("by", "/v1/signals").await, ["nora"]);
}

#[tokio::test]
async fn a_signal_from_before_any_access_is_taken_once() {
    let api = guarded().await;
    let (admin, olga) = (with_token(&api, "a-secret"), with_token(&api, "o-secret"));
    let signal = json!({"signal": "paid", "key": "c", "id": "once", "data": 5});
    admin
        .deploy("case_types: {T: {stages: {name: S, steps: {wait: {signal: paid, key: c, into: data.paid}}}}}")
        .await
        .ok();
    olga.post("/v1/signals", signal.clone()).await.ok();
    admin.deploy(APP).await.ok();
    olga.post("/v1/signals", signal).await.ok();
    let office = Office { api, admin };
    assert_eq!(await_payment(&office, "Waiter", "n", "north").await, 5);
    assert_eq!(office.admin.each("by", "/v1/signals").await, NONE);
}
