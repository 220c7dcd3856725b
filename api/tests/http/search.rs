use std::sync::Arc;

use casework_service::model::Limits;
use casework_store::EmbeddedStore;
use serde_json::{Value, json};

use crate::support::{Api, node_on};

fn encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02x}")).collect()
}

async fn ids(api: &Api, condition: &str, more: &str) -> Vec<Value> {
    api.run_due_work().await;
    api.each("id", &format!("/v1/cases?where={}{more}", encoded(condition))).await
}

async fn with_cases() -> Api {
    let api = Api::start().await;
    let amounts = [json!(700), json!(500.01), json!("9000"), json!(500), json!(12_000)];
    for (id, amount) in ["a", "b", "c", "d", "e"].into_iter().zip(amounts) {
        let case_type = if id == "e" { "Review" } else { "Task" };
        api.create(json!({"type": case_type, "id": id, "data": {"amount": amount, "customer": id}})).await.ok();
        api.advance("1d").await;
    }
    api
}

#[tokio::test]
async fn where_and_sort_combine_with_the_other_filters_and_with_paging() {
    let api = with_cases().await;
    assert_eq!(ids(&api, "data.amount > 500", "").await, ["a", "b", "e"]);
    assert_eq!(ids(&api, "data.amount > 500", "&sort=-data.amount").await, ["e", "a", "b"]);
    assert_eq!(ids(&api, "data.amount > 500", "&type=Task&stage=Work&version=1&sort=data.amount").await, ["b", "a"]);
    assert_eq!(ids(&api, "data.amount > 500", "&index.customer=b&status=Pending-Work").await, ["b"]);
    assert_eq!(ids(&api, "case.created_at >= now - duration('48h')", "").await, ["d", "e"]);
    assert_eq!(ids(&api, "case.created_at < '2027-01-05'", "").await, ["a"]);
    assert_eq!(api.each("id", "/v1/cases?sort=-case.created_at").await, ["e", "d", "c", "b", "a"]);

    api.verb("a", "resolve", json!({"status": "Resolved-Done"})).await.ok();
    api.verb("d", "update", json!({"data": {"amount": 501}})).await.ok();
    assert_eq!(ids(&api, "data.amount > 500", "&open=true").await, ["b", "d", "e"]);
    assert_eq!(ids(&api, "case.resolved_at != null && case.updated_at == now", "").await, ["a"]);
    assert_eq!(
        api.get("/v1/cases?where=true&limit=0").await.ok(),
        json!({"items": [], "next": null, "total": 5, "left_out": [], "lag_ms": 0})
    );
}

#[tokio::test]
async fn a_page_counts_up_to_ten_thousand_matches_and_a_count_is_exact() {
    let api = Api::start().await;
    api.run_due_work().await;
    api.get("/v1/cases?where=true").await.ok();
    // The rows go straight to the database, as running so many cases would take long.
    let sql = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 10002)
        INSERT INTO case_rows (number, created_at, tie, updated_at, version, urgency, leaves, id, type, status, created_by,
            updated_by, events, history_row, events_before, rewriting, data_hash, slas_hash, readers_hash)
        SELECT n, 0, 0, 0, 1, n, '{}', 'c' || n, 'Task', 'New', 'ada', 'ada', 0, 0, 0, 0, 0, 0, 0 FROM numbers";
    api.node.service.reader.database().unwrap().query().rows(sql).await.unwrap();
    for (condition, limit, total, is_capped) in
        [("case.urgency > 2", 1, 10_000, None), ("case.urgency > 1", 1, 10_000, Some(true)), ("true", 0, 10_002, None)]
    {
        let page = api.get(&format!("/v1/cases?where={}&limit={limit}", encoded(condition))).await.ok();
        assert_eq!((&page["total"], page["total_capped"].as_bool()), (&json!(total), is_capped), "{condition}");
    }
    let bulk = json!({"where": "true", "verb": "resolve", "dry_run": true});
    assert_eq!(api.post("/v1/cases/bulk", bulk).await.ok()["matched"], 10_002);
}

#[tokio::test]
async fn a_search_can_be_exported() {
    let api = with_cases().await;
    let csv = api.get(&format!("/v1/cases.csv?where={}&sort=-data.amount", encoded("data.amount > 500"))).await.text;
    assert_eq!(Vec::from_iter(csv.lines().map(|line| line.split(',').next().unwrap())), ["id", "e", "a", "b"]);
    assert_eq!(api.get("/v1/cases.csv?where=false").await.text.lines().count(), 1);
}

#[tokio::test]
async fn what_cannot_be_searched_is_refused_by_name_and_with_its_column() {
    let api = Api::start().await;
    for (condition, says) in [
        ("data.é == 1", "column 6: syntax error"),
        ("data.a == 'é' and true", "column 15: syntax error: unexpected `and`: write && for and"),
        ("true &&\n data.a = 1", "line 2, column 9"),
        ("data.a + 1 > 2", "column 8: a search cannot use `+` on a field"),
        ("true && size(data.a) > 2", "column 9: a search cannot use `size` on a field"),
        ("data.a.matches('x')", "column 8: a search cannot use `matches`"),
        ("data.a.exists(x, x > 1)", "column 8: a search cannot use `exists`"),
        ("case.staus == 'New'", "did you mean `status`"),
        ("amount > 5", "column 1: unknown name `amount`"),
        ("data.a == settings.nap", "a search cannot use `settings`"),
        ("case.created_at > 'soon'", "column 19"),
        ("data.a in lists.range(100000)", "fewer or shorter values"),
        ("1 + 1", "expected a condition, found the number 2"),
        ("=data.a", "starts with `=`"),
        ("", "found nothing"),
    ] {
        api.get(&format!("/v1/cases?where={}", encoded(condition))).await.refused(422, says);
    }
    api.get("/v1/cases?sort=amount").await.refused(422, "`sort`, column 1: expected a field such as data.amount");
    api.get("/v1/cases?sort=-case.nope").await.refused(422, "`sort`, column 2");
    for cursor in ["zz", "00", "5b2261222c312c325d"] {
        api.get(&format!("/v1/cases?where=true&cursor={cursor}")).await.refused(422, "`cursor`");
    }
}

#[tokio::test]
async fn without_a_database_the_option_is_named() {
    let api =
        Api::bare(node_on(Arc::new(EmbeddedStore::in_memory(1)), Limits::default()), casework_api::Access::open());
    let searches = ["/v1/cases?where=true", "/v1/cases?sort=case.id", "/v1/cases.csv?where=true"];
    for path in searches.into_iter().chain(["/v1/events?wait=9s", "/v1/reports/volume"]) {
        api.get(path).await.refused(501, "--database");
    }
    api.post("/v1/cases/bulk", json!({"where": "true", "verb": "resolve"})).await.refused(501, "--database");
    assert_eq!(api.get("/v1/fleet").await.ok()["database"], Value::Null);
}
