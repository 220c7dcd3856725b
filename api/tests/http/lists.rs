use serde_json::{Value, json};

use crate::support::{Api, assert_has, first_assignment};

#[tokio::test]
async fn cases_of_one_millisecond_are_paged_in_the_order_of_their_creation() {
    let api = Api::start().await;
    let ids: Vec<_> = (0..300).map(|n| format!("c{}", 1000 - n)).collect();
    api.batch(ids.iter().enumerate().map(|(n, id)| json!({"type": if n < 250 { "Task" } else { "Nap" }, "id": id})))
        .await
        .ok();
    for limit in [7, 100, 299, 300, 301] {
        let found = api.all("/v1/cases", limit).await;
        assert!(found.iter().map(|case| &case["id"]).eq(&ids), "{limit} at a time");
    }
    assert_eq!(api.get("/v1/cases").await.ok()["items"].as_array().unwrap().len(), 100);
    assert_eq!(
        api.get("/v1/cases?limit=0").await.ok(),
        json!({"items": [], "next": null, "total": 300, "left_out": []})
    );
}

#[tokio::test]
async fn a_page_is_whole_when_one_group_holds_all_of_it() {
    let api = Api::start().await;
    api.open("Task", "top").await;
    api.batch((0..150).map(|_| json!({"type": "Task", "parent": "top"}))).await.ok();
    api.batch((0..50).map(|_| json!({"type": "Nap"}))).await.ok();
    let cases = api.all("/v1/cases", 120).await;
    assert_eq!(cases.len(), 201);
    assert!((1..=150).all(|n| cases[n]["id"] == format!("top.{n}")));
}

async fn customers() -> Api {
    let api = Api::start().await;
    let task =
        |id, customer, region| json!({"type": "Task", "id": id, "data": {"customer": customer, "region": region}});
    let cases = [task("a", "x&y", 1), task("b", "z", 1), task("c", "z", 2), task("d", "z", 1), task("e", "z", 1)];
    api.batch(cases).await.ok();
    api.create(json!({"type": "Task", "parent": "a", "data": {"customer": "z", "region": 1}})).await.ok();
    api.open("Nap", "n").await;
    api
}

#[tokio::test]
async fn a_case_must_pass_every_filter() {
    let api = customers().await;
    api.verb("b", "resolve", json!({})).await.ok();
    api.verb("c", "change-stage", json!({"stage": "Aside"})).await.ok();
    for (query, ids) in [
        ("type=Nap", &["n"][..]),
        ("status=Resolved-Completed", &["b"]),
        ("stage=Aside", &["c"]),
        ("parent=a", &["a.1"]),
        ("open=false", &["b"]),
        ("open=true&type=Task&version=1&stage=Work", &["a", "d", "e", "a.1"]),
        ("version=2", &[]),
        ("index.customer=x%26y", &["a"]),
        ("index.customer=z&index.region=1", &["b", "d", "e", "a.1"]),
        ("index.customer=z&index.region=1&open=true&type=Task", &["d", "e", "a.1"]),
        ("index.customer=z&parent=a", &["a.1"]),
        ("index.customer=z&index.customer=x%26y", &[]),
    ] {
        assert_eq!(api.each("id", &format!("/v1/cases?{query}")).await, ids, "{query}");
    }
}

#[tokio::test]
async fn a_cursor_skips_nothing_when_earlier_cases_leave_the_list() {
    for query in ["index.customer=z&index.region=1", "index.customer=z"] {
        let api = customers().await;
        let list = format!("/v1/cases?{query}&open=true&limit=2");
        let expected = api.all(list.trim_end_matches("&limit=2"), 100).await;
        let first = api.get(&list).await.ok();
        api.verb("b", "resolve", json!({})).await.ok();
        let second = api.get(&format!("{list}&cursor={}", first["next"].as_str().unwrap())).await.ok();
        assert_eq!(second["items"][0]["id"], expected[2]["id"], "{query}");
    }
}

#[tokio::test]
async fn the_census_counts_cases_by_where_they_stand() {
    let census = customers().await.all("/v1/census", 1).await;
    assert_eq!(census[0], json!({"type": "Nap", "version": 1, "stage": "Rest", "status": "New", "count": 1}));
    assert_has(&census[1], json!({"type": "Task", "status": "Pending-Work", "count": 6}));
}

#[tokio::test]
async fn a_long_history_is_paged_to_its_end_even_as_it_grows() {
    let api = Api::start().await;
    api.open("Task", "a").await;
    let fields: Vec<_> = (0..200).map(|n| format!("{n:0>90}")).collect();
    for field in &fields {
        api.verb("a", "update", json!({"data": {field: 1}})).await.ok();
    }
    let events = api.all("/v1/cases/a/history", 1000).await;
    assert_has(&events[0], json!({"at": crate::support::START, "event": "created", "actor": "admin"}));
    assert!(events.iter().filter_map(|event| event["fields"].get(0)).eq(&fields));
    assert_eq!(api.all("/v1/cases/a/history", 7).await, events);

    let page = api.get(&format!("/v1/cases/a/history?limit={}", events.len() - 1)).await.ok();
    for field in &fields[..10] {
        api.verb("a", "update", json!({"data": {field: 2}})).await.ok();
    }
    let rest = api.get(&format!("/v1/cases/a/history?cursor={}", page["next"].as_str().unwrap())).await.ok();
    assert_eq!((&rest["items"][0], rest["items"].as_array().unwrap().len()), (events.last().unwrap(), 11));
}

#[tokio::test]
async fn assignments_are_most_urgent_first_then_oldest() {
    let api = Api::start().await;
    for (case_type, id) in [("Task", "z"), ("Nap", "wait"), ("Task", "y"), ("Review", "urgent")] {
        api.open(case_type, id).await;
    }
    let task = api.open("Task", "hers").await;
    api.verb("hers", "reassign", json!({"assignment": first_assignment(&task), "operator": "ana"})).await.ok();
    for (query, cases) in [
        ("", &["urgent", "z", "wait", "y", "hers"][..]),
        ("workbasket=desk", &["z", "wait", "y"]),
        ("workbasket=desk&workbasket=reviewers&workbasket=desk&kind=task", &["urgent", "z", "y"]),
        ("operator=ana", &["hers"]),
        ("operator=ana&workbasket=reviewers", &["urgent", "hers"]),
        ("workbasket=des", &[]),
    ] {
        assert_eq!(api.each("case", &format!("/v1/assignments?{query}")).await, cases, "{query}");
    }
    let counts = [json!({"name": "desk", "count": 3}), json!({"name": "reviewers", "count": 1})];
    assert_eq!(api.all("/v1/workbaskets", 1).await, counts);
}

#[tokio::test]
async fn the_many_assignments_of_one_case_are_each_listed_once() {
    let api = Api::start().await;
    api.create(json!({"type": "Split", "data": {"items": vec![json!({}); 500]}})).await.ok();
    let keys: Vec<Value> = api.all("/v1/assignments", 64).await.iter().map(|task| task["key"].clone()).collect();
    assert_eq!(keys, Vec::from_iter(0..500));
}

#[tokio::test]
async fn late_slas_are_listed_earliest_deadline_first() {
    let api = Api::start().await;
    for id in ["d", "c", "b", "a"] {
        api.advance("1h").await;
        api.open("Review", id).await;
    }
    for (query, cases) in [
        ("", &["d", "c", "b"][..]),
        ("state=past_goal", &["c", "b"]),
        ("state=past_deadline&name=review&type=Review", &["d"]),
        ("name=other", &[]),
        ("type=Task", &[]),
    ] {
        assert_eq!(api.each("case", &format!("/v1/slas?{query}")).await, cases, "{query}");
    }
    api.get("/v1/slas?state=running").await.refused(422, "past_goal");
}

#[tokio::test]
async fn locks_are_listed_until_they_expire() {
    let api = Api::start().await;
    for (id, operator) in [("d", "ana"), ("c", "ben"), ("b", "ana"), ("a", "ana")] {
        api.advance("5m").await;
        api.open("Task", id).await;
        api.by(operator).verb(id, "lock", json!({})).await.ok();
    }
    assert_eq!(api.each("case", "/v1/locks?operator=ana").await, ["d", "b", "a"]);
    api.advance("15m").await;
    assert_eq!(api.each("case", "/v1/locks").await, ["c", "b", "a"]);
}

#[tokio::test]
async fn history_is_paged_newest_first_while_it_grows() {
    let api = Api::start().await;
    api.open("Task", "a").await;
    let attach = async |count| {
        for n in 0..count {
            api.verb("a", "attach", json!({"name": format!("{n:0150}"), "url": "u"})).await.ok();
        }
    };
    attach(120).await;
    let mut events = api.all("/v1/cases/a/history", 1000).await;
    events.reverse();
    for limit in [1, 7, 1000] {
        assert_eq!(api.all("/v1/cases/a/history?order=newest", limit).await, events);
    }

    let first = api.get("/v1/cases/a/history?order=newest&limit=1").await.ok();
    attach(5).await;
    let rest = format!("/v1/cases/a/history?order=newest&limit=1000&cursor={}", first["next"].as_str().unwrap());
    assert_eq!(api.get(&rest).await.ok()["items"], json!(events[1..]));
    api.get("/v1/cases/a/history?order=newest&format=csv").await.refused(400, "order=oldest");
}
