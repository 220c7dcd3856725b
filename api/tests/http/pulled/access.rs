//! The role `worker`.

use serde_json::json;

use super::start;
use crate::access::{from_file, with_token};
use crate::support::Api;

const TOKENS: &str = "
- {token: s-secret, operator: scorer, role: worker, actions: [score]}
- {token: r-secret, operator: ranker, role: worker, actions: [rank]}";

/// An admin, the worker of `score` and that of `rank`.
async fn clients() -> [Api; 3] {
    let api = start("").await;
    let guarded = Api::bare(api.node.clone(), from_file(TOKENS).unwrap());
    [api, with_token(&guarded, "s-secret"), with_token(&guarded, "r-secret")]
}

#[tokio::test]
async fn a_worker_can_use_no_other_route() {
    let [api, scorer, _] = clients().await;
    let document = api.get("/openapi.json").await.ok();
    let mut allowed = Vec::new();
    for (pattern, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let reply = scorer.send(&method.to_uppercase(), &pattern.replace(['{', '}'], ""), ()).await;
            allowed.extend((reply.status != 403).then_some(pattern));
        }
    }
    allowed.sort();
    assert_eq!(allowed, ["/v1/calls/extend", "/v1/calls/finish", "/v1/calls/take"]);
}

#[tokio::test]
async fn a_worker_has_only_the_actions_of_its_token_and_goes_by_its_operators_name() {
    let [api, scorer, ranker] = clients().await;
    api.job("a", json!({})).await;
    for actions in [json!(["rank", "score"]), json!(["unknown"])] {
        ranker.post("/v1/calls/take", json!({"actions": actions})).await.refused(403, "this token's actions (rank)");
    }
    let call = scorer.take_one().await;
    assert!(api.why("a").await.contains("the worker scorer holds"));
    ranker.post("/v1/calls/finish", json!({"results": [{"token": call["token"]}]})).await.refused(403, "score");
    ranker.post("/v1/calls/extend", json!({"tokens": [call["token"]], "lease": "1ms"})).await.refused(403, "score");
    assert_eq!(scorer.extend(&call, json!({"lease": "1h"})).await, None);
    scorer.succeed(&call).await;
}

#[test]
fn a_workers_token_must_name_actions_and_no_other_may() {
    for entry in ["role: worker", "role: worker, actions: []", "role: operator, actions: [score]"] {
        let error = from_file(&format!("- {{token: t, operator: o, {entry}}}")).err().unwrap();
        assert!(error.contains("expected `actions` with the role worker"), "{error}");
    }
}
