use casework_api::Access;
use casework_service::model::Limits;
use serde_json::{Value, json};

use super::{app, reasons, start};
use crate::support::{Api, assert_has, node_on, until};

#[tokio::test]
async fn an_output_is_in_its_case_when_the_reply_comes_and_a_repeat_is_gone() {
    let api = start("").await;
    api.job("a", json!({})).await;
    let call = api.take_one().await;
    assert_eq!(api.finish(&call, json!({"output": {"risk": 0.2}})).await, None);
    let case = api.case("a").await;
    assert_has(&case, json!({"status": "Resolved-Completed", "data": {"reply": {"risk": 0.2}}}));

    for result in [json!({"output": 2}), json!({"error": {"message": "no", "retry": false}})] {
        assert_eq!(api.finish(&call, result).await.unwrap(), "gone");
    }
    assert_eq!(api.extend(&call, json!({"lease": "1m"})).await.unwrap(), "gone");
    assert_eq!(api.case("a").await, case);
    assert_has(&api.work().await, json!({"due": 0, "in_flight": 0, "backlogs": []}));
}

#[tokio::test]
async fn a_token_works_on_a_process_that_starts_after_the_one_that_gave_it_has_stopped() {
    let api = start("").await;
    api.job("a", json!({})).await;
    let call = api.take_one().await;
    api.node.stop.cancel();
    let other = Api::bare(node_on(api.node.service.storage.store().clone(), Limits::default()), Access::open());
    assert_eq!(other.extend(&call, json!({"lease": "1h"})).await, None);
    other.succeed(&call).await;
    assert_eq!(other.case("a").await["data"]["reply"], "done");
}

#[tokio::test]
async fn a_cancelled_call_is_gone_whether_it_was_taken_or_not() {
    let api = start("").await;
    api.grouped(&["a", "b"]).await;
    let call = api.take_one().await;
    let resolved = api.verb("a", "resolve", json!({})).await.ok();
    api.verb("b", "resolve", json!({})).await.ok();
    assert_eq!(api.extend(&call, json!({"lease": "1m"})).await.unwrap(), "gone");
    assert_eq!(api.finish(&call, json!({"output": 1})).await.unwrap(), "gone");
    assert_eq!(api.case("a").await, resolved);
    assert!(api.take_all().await.is_empty());
}

#[tokio::test]
async fn the_token_of_a_purged_case_does_nothing_to_a_new_case_of_its_id() {
    let api = start("").await;
    api.job("a", json!({})).await;
    let old = api.take_one().await;
    api.verb("a", "resolve", json!({})).await.ok();
    assert!(api.verb("a", "purge", json!({})).await.status < 300);
    api.job("a", json!({})).await;
    let new = api.take_one().await;
    assert_ne!(old["key"], new["key"]);
    assert_eq!(api.finish(&old, json!({"output": "old"})).await.unwrap(), "gone");
    api.succeed(&new).await;
}

#[tokio::test]
async fn bad_results_hold_up_no_good_one_and_an_invalid_one_can_be_sent_again() {
    let api = start("").await;
    api.grouped(&["a", "b", "c"]).await;
    let calls = api.take_all().await;
    let [a, b, c] = [0, 1, 2].map(|at| &calls[at]["token"]);
    let results = json!([
        {"token": a, "output": 1},
        {"token": b, "output": 1, "error": {"message": "both"}},
        {"token": b, "error": {"retry": true}},
        {"token": b, "error": {"message": "late", "after": "soon"}},
        {"token": b, "result": 1},
        {"output": 1},
        7,
        {"token": "nonsense", "output": 1},
        {"token": a, "output": 2},
        {"token": c},
    ]);
    let reply = api.post("/v1/calls/finish", json!({"results": results})).await.ok();
    assert_has(&reply["refused"][0], json!({"token": b, "detail": "expected `output` or `error`, found both"}));
    assert_eq!(reasons(reply), [vec!["invalid"; 6], vec!["gone"; 2]].concat());
    assert_eq!(api.case("a").await["data"]["reply"], 1);
    assert_eq!(api.case("c").await["status"], "Resolved-Completed");
    assert_has(&api.work().await, json!({"running": 1, "retrying": 0}));
    api.succeed(&calls[1]).await;
}

#[tokio::test]
async fn an_output_that_is_too_large_or_too_deep_fails_only_its_own_call_and_for_good() {
    let api = Api::limited("reply_bytes", 1000).await;
    api.deploy(&app("")).await.ok();
    api.grouped(&["a", "b", "c"]).await;
    let deep = (0..100).fold(json!(1), |value, _| json!([value]));
    let outputs = api.take_all().await.into_iter().zip([json!("x".repeat(1000)), deep, json!("x".repeat(998))]);
    let results = Value::from_iter(outputs.map(|(call, output)| json!({"token": call["token"], "output": output})));
    assert_eq!(api.post("/v1/calls/finish", json!({"results": results})).await.ok(), json!({"refused": []}));
    for (id, limit) in [("a", "reply_bytes"), ("b", "nesting")] {
        let broken = &api.case(id).await["broken"][0];
        assert!(broken["error"].as_str().unwrap().contains(limit) && broken["attempts"] == 1, "{broken}");
    }
    assert_eq!(api.case("c").await["status"], "Resolved-Completed");
}

#[tokio::test]
async fn a_request_outside_the_limits_is_refused_and_changes_nothing() {
    let api = start("").await;
    api.job("a", json!({})).await;
    let call = api.take_one().await;
    let (token, before) = (&call["token"], api.work().await);
    let results = json!({"results": vec![json!({"token": token}); 10_001]});
    api.post("/v1/calls/finish", results).await.refused(413, "10000");
    api.post("/v1/calls/extend", json!({"tokens": vec![token; 10_001], "lease": "1h"})).await.refused(413, "10000");
    for (body, says) in [
        (json!({"tokens": [token]}), "lease"),
        (json!({"tokens": [token], "lease": "31d"}), "at most 30d"),
        (json!({"tokens": [token], "lease": "0s"}), "above zero"),
        (json!({"tokens": [token], "lease": "1h", "progress": "x".repeat(1023)}), "1024 bytes"),
    ] {
        api.post("/v1/calls/extend", body).await.refused(422, says);
    }
    assert_eq!(api.work().await["backlogs"], before["backlogs"]);
    assert_eq!(api.post("/v1/calls/finish", json!({"results": []})).await.ok(), json!({"refused": []}));
    let most = json!({"tokens": vec![token; 10_000], "lease": "30d", "progress": "x".repeat(1022)});
    assert_eq!(api.post("/v1/calls/extend", most).await.ok(), json!({"refused": []}));
    let escaped = format!(r#"{{"tokens": [{token}], "lease": "1h", "progress": "{}"}}"#, r"\u00e9".repeat(500));
    assert_eq!(api.send("POST", "/v1/calls/extend", escaped).await.ok(), json!({"refused": []}));
    api.succeed(&call).await;
    assert_has(&api.work().await, json!({"running": 0}));
}

#[tokio::test]
async fn a_lease_that_runs_out_spends_an_attempt_and_its_token_is_lost_once_the_call_is_taken_again() {
    let api = start("").await;
    api.job("a", json!({})).await;
    let first = api.take_and_lose().await;
    let second = api.take_one().await;
    assert_has(&second, json!({"attempt": 2, "key": first["key"]}));
    assert_eq!(api.extend(&first, json!({"lease": "1m"})).await.unwrap(), "lost");
    assert_eq!(api.finish(&first, json!({"output": "late"})).await.unwrap(), "lost");
    assert_has(&api.work().await, json!({"running": 1}));
    api.succeed(&second).await;
    assert_eq!(api.case("a").await["data"]["reply"], "done");
    assert_eq!(api.finish(&first, json!({"output": "late"})).await.unwrap(), "gone");
}

#[tokio::test]
async fn a_late_output_counts_until_the_call_is_taken_again_and_a_late_error_does_not() {
    let api = start("").await;
    api.job("a", json!({})).await;
    let call = api.take_and_lose().await;
    assert_eq!(api.finish(&call, json!({"error": {"message": "no", "retry": false}})).await.unwrap(), "lost");
    api.succeed(&call).await;
    assert_eq!(api.case("a").await["data"]["reply"], "done");
    assert_has(&api.work().await, json!({"due": 0}));
}

#[tokio::test]
async fn a_call_whose_last_lease_runs_out_is_a_broken_item() {
    let api = start("max_attempts: 2").await;
    api.job("a", json!({})).await;
    api.take_and_lose().await;
    let last = api.take_and_lose().await;
    api.run_due_work().await;
    let error = "its lease ran out before the worker finished it";
    assert_has(&api.case("a").await["broken"][0], json!({"attempts": 2, "error": error}));
    assert_eq!(api.finish(&last, json!({"output": 1})).await.unwrap(), "gone");
}

#[tokio::test]
async fn an_extended_lease_runs_from_now_and_may_be_shorter() {
    let api = start("").await;
    api.grouped(&["a", "b"]).await;
    let calls = api.take(json!({"lease": "1h"})).await;
    assert_eq!(api.extend(&calls[0], json!({"lease": "2h"})).await, None);
    assert_eq!(api.extend(&calls[1], json!({"lease": "1ms"})).await, None);
    assert_has(&api.take(json!({"wait": "60s"})).await[0], json!({"case": "b", "attempt": 2}));
    assert_eq!(api.extend(&calls[0], json!({"lease": "1ms"})).await, None);
    until("it runs out", async || api.work().await["due"] == 1).await;
    assert_has(&api.take_one().await, json!({"case": "a", "attempt": 2}));
}

#[tokio::test]
async fn a_result_for_a_locked_case_is_kept_until_the_lock_goes() {
    let api = start("").await;
    api.job("a", json!({})).await;
    api.by("ana").verb("a", "lock", json!({})).await.ok();
    api.succeed(&api.take_one().await).await;
    assert_eq!(api.case("a").await["data"], json!({}));
    api.by("ana").verb("a", "unlock", json!({})).await.ok();
    api.run_due_work().await;
    assert_eq!(api.case("a").await["data"]["reply"], "done");
}
