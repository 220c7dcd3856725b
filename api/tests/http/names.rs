use casework_api::AccessArgs;
use serde_json::json;

use crate::support::Api;

#[tokio::test]
async fn a_filter_is_refused_for_a_type_or_an_index_that_no_version_in_use_has() {
    let api = Api::start().await;
    api.open("Task", "a").await;
    api.verb("a", "resolve", json!({})).await.ok();
    api.deploy("case_types: {Unused: {index: {idle: =data.x}, stages: [S]}}").await.ok();
    api.deploy("case_types: {Latest: {stages: [S]}}").await.ok();

    for list in ["cases", "history", "slas", "broken", "broken/summary"] {
        api.get(&format!("/v1/{list}?type=Tsak")).await.refused(422, r#"did you mean "Task"?"#);
        assert_eq!(api.get(&format!("/v1/{list}?type=Task")).await.status, 200);
    }
    api.post("/v1/broken/retry", json!({"type": "Lastest"})).await.refused(422, r#"did you mean "Latest"?"#);
    api.get("/v1/cases?index.custmer=1").await.refused(422, r#"did you mean "customer"?"#);
    api.get("/v1/cases?index.customer=1").await.ok();
    api.get("/v1/cases?index.idle=1").await.refused(422, "idle");
    api.get("/v1/cases?type=Unused").await.refused(422, "Unused");
}

#[tokio::test]
async fn tokens_headers_and_worklists_agree_on_a_name() {
    let open = Api::start().await;
    open.open("Task", "a").await;
    let tokens = AccessArgs { token_list: Some("Jose\u{301} :operator:t".into()), ..AccessArgs::default() };
    let api = Api::bare(open.node.clone(), tokens.access(([127, 0, 0, 1], 0).into()).unwrap());
    let api = api.with("Authorization", "Bearer t").by("Jos\u{e9}");

    let task = api.post("/v1/assignments/next", json!({"workbaskets": [" desk "]})).await.ok();
    assert_eq!(task["operator"], "Jos\u{e9}");
    assert_eq!(api.each("case", "/v1/assignments?operator=Jose%CC%81%20").await, ["a"]);
    assert!(api.each("case", "/v1/assignments?operator=Jos").await.is_empty());
}
