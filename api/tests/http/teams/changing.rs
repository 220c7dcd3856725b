//! Creating cases, and reaching them by key.

use serde_json::{Value, json};

use super::{NONE, Office};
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
