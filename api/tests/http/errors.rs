use std::sync::Arc;
use std::time::Duration;

use casework_api::Access;
use casework_service::model::Limits;
use casework_store::{Change, Commit, EmbeddedStore, LeaseRequest, Partition, Store, Target, Token, Write};
use serde_json::json;

use crate::support::{Api, node_on};

#[tokio::test]
async fn an_unknown_route_or_method_is_a_problem_too() {
    let api = Api::start().await;
    api.get("/v2/nothing").await.refused(404, "/openapi.json");
    api.get("/v1/casse").await.refused(404, "did you mean /v1/cases?");
    api.verb("a", "set_status", json!({})).await.refused(404, "did you mean /v1/cases/a/set-status?");
    let reply = api.send("DELETE", "/v1/cases", ()).await;
    reply.refused(405, "DELETE");
    assert_eq!(reply.headers["allow"], "GET,HEAD,POST");
    api.send("POST", "/", ()).await.refused(405, "POST");
}

#[tokio::test]
async fn what_does_not_exist_is_named() {
    let api = Api::start().await;
    for id in ["nobody", "a..b", "!config", "a%00b", "a%2Fb"] {
        for part in ["", "/history", "/history?format=csv", "/why", "/diagram"] {
            api.get(&format!("/v1/cases/{id}{part}")).await.refused(404, "no case");
        }
        api.verb(id, "lock", json!({})).await.refused(404, "no case");
    }
    api.get("/v1/cases/%FF").await.refused(400, "UTF-8");
    api.get("/v1/operations/abc").await.refused(404, "abc");
    api.post("/v1/queues/paymnts/pause", json!({})).await.refused(404, "payments");
}

#[tokio::test]
async fn a_body_that_is_not_a_json_object_is_malformed() {
    let api = Api::start().await;
    for body in [&b"{"[..], b"{\"type\": \"Task\"} x", b"{\"type\": \"\xff\"}", b"[\"Task\"]", b"type=Task", b"1"] {
        api.send("POST", "/v1/cases", body).await.refused(400, "JSON");
    }
}

#[tokio::test]
async fn a_wrong_field_is_named_with_its_place() {
    let api = Api::start().await;
    api.create(json!({})).await.refused(422, "missing field `type`");
    api.create(json!({"type": 7})).await.refused(422, "type: invalid type");
    api.batch([json!({"type": "Task"}), json!({"type": "Task", "id": []})]).await.refused(422, "cases[1].id");
    api.create(json!({"type": "Task", "depend_on": []})).await.refused(422, "did you mean `depends_on`?");
    api.batch([json!({"type": "Task", "dta": {}})]).await.refused(422, "cases[0]: expected a field");
    api.verb("a", "lock", json!({"revison": 1})).await.refused(422, "did you mean `revision`?");
    api.post("/v1/broken/skip", json!({"dryrun": true})).await.refused(422, "did you mean `dry_run`?");
    api.post("/v1/queues/sla/pause", json!({"for": "1h"})).await.refused(422, "`for`");
}

#[tokio::test]
async fn an_empty_body_or_null_has_no_fields_whatever_its_content_type() {
    let api = Api::start().await;
    api.open("Task", "a").await;
    for body in ["", " \n", "null", "{}"] {
        api.send("POST", "/v1/cases/a/lock", body).await.ok();
        api.with("Content-Type", "text/plain").send("POST", "/v1/cases/a/unlock", body).await.ok();
    }
}

#[tokio::test]
async fn a_wrong_query_is_malformed() {
    let api = Api::start().await;
    for (query, says) in [
        ("cases?stauts=New", "did you mean `status`?"),
        ("cases?open=maybe", "open"),
        ("cases?limit=-1", "limit"),
        ("cases?type=a&type=b", "duplicate"),
        ("cases?format=xml", "csv"),
        ("cases?fields=a", "format=csv"),
        ("history?format=json", "csv"),
        ("assignments?kind=wait", "task"),
        ("broken?since=yesterday", "since"),
        ("whoami?verbose", "no query parameter"),
    ] {
        api.get(&format!("/v1/{query}")).await.refused(400, says);
    }
    api.post("/v1/broken/skip?dry_run=true", json!({})).await.refused(400, "dry_run");
}

#[tokio::test]
async fn a_cursor_that_no_page_gave_is_refused() {
    let api = Api::start().await;
    api.open("Task", "a").await;
    for list in ["cases", "cases/a/history", "assignments", "broken", "locks", "queues", "operations"] {
        api.get(&format!("/v1/{list}?cursor=what")).await.refused(422, "cursor");
    }
}

#[tokio::test]
async fn an_item_id_that_names_no_broken_item_matches_nothing() {
    let api = Api::start().await;
    for id in ["a:1", "a:0", "!config:0", "!outbox:60000:1:0", ":0"] {
        assert_eq!(api.post("/v1/broken/retry", json!({"ids": [id]})).await.ok()["matched"], 0, "{id}");
    }
    api.get("/v1/broken?ids=a").await.refused(422, "L-7:12");
}

#[tokio::test(start_paused = true)]
async fn a_case_that_stays_leased_gives_503_and_a_damaged_one_500() {
    let store: Arc<dyn Store> = Arc::new(EmbeddedStore::in_memory(1));
    let api = Api::bare(node_on(store.clone(), Limits::default()), Access::open());
    api.deploy(crate::support::APP).await.ok();
    api.open("Task", "a").await;
    api.open("Task", "b").await;
    let lease = |id: &str, token| LeaseRequest {
        partition: Partition(0),
        token: Token(token),
        ttl: Duration::from_secs(3600),
        target: Target::Records(vec![id.into()]),
        mail_limit: 0,
        byte_limit: 0,
    };

    store.lease(&lease("a", 1)).await.unwrap();
    let busy = api.verb("a", "lock", json!({})).await;
    busy.refused(503, "try again");
    assert_eq!(busy.headers["retry-after"], "1");

    store.lease(&lease("b", 2)).await.unwrap();
    let damage = Write { id: "b".into(), head: Change::Set("?".into()), ..Write::default() };
    let commit = Commit { leases: vec![Token(2)], writes: vec![damage], ..Commit::new(Partition(0), Token(2)) };
    store.commit(&commit).await.unwrap();
    for part in ["", "/why", "/history"] {
        api.get(&format!("/v1/cases/b{part}")).await.refused(500, "damaged");
    }
    assert_eq!(api.get("/v1/cases").await.ok()["items"][0]["id"], "a");
}

#[tokio::test]
async fn data_that_the_json_parser_would_alter_is_refused() {
    let api = Api::start().await;
    let case = json!({"type": "Task", "data": {"note": {"$serde_json::private::RawValue": "1"}}});
    api.post("/v1/cases", case).await.refused(422, "reserved");
    let case = r#"{"type": "Task", "data": {"note": {"\u0024serde_json::private::Number": "1"}}}"#;
    api.send("POST", "/v1/cases", case).await.refused(422, "reserved");
}

#[tokio::test]
async fn a_number_is_kept_whole_or_refused() {
    let api = Api::start().await;
    let case = |numbers: &str| format!(r#"{{"type": "Task", "id": "a", "data": {{"n": {numbers}}}}}"#);
    for number in ["1e999999999", &"7".repeat(100_000)] {
        api.send("POST", "/v1/cases", case(number)).await.refused(422, "1000 digits");
    }
    let numbers = format!("[89014103211118510721,0.10,1e+400,0.{}]", "7".repeat(999));
    api.send("POST", "/v1/cases", case(&numbers)).await.ok();
    assert_eq!(api.case("a").await["data"]["n"].to_string(), numbers);
}
