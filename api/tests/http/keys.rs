use casework_service::{Caller, commands};
use serde_json::{Value, json};

use crate::access::{guarded, with_token};
use crate::support::{Api, Reply, START};

const APP: &str = "
case_types:
  Free: {stages: [{name: S, steps: [{wait: {signal: free, key: =data.k}}]}]}
  Placed: {stages: [{name: S, steps: [{wait: {signal: placed, key: =data.k, into: data.got}}]}]}
  Merged: {stages: [{name: S, steps: [{wait: {signal: placed, key: =data.k}}]}]}
";

async fn deployed(api: Api) -> Api {
    api.deploy(APP).await.ok();
    api
}

async fn send(api: &Api, body: Value) -> Reply {
    let reply = api.post("/v1/signals", body).await;
    assert!(reply.status == 202 || reply.status >= 400, "{reply:?}");
    reply
}

async fn send_all(api: &Api, signals: impl IntoIterator<Item = Value>) -> Reply {
    send(api, json!({"signals": Value::from_iter(signals)})).await
}

async fn has_keys(api: &Api) -> bool {
    api.stored().await.windows(5).any(|bytes| bytes == b"!key:")
}

#[tokio::test]
async fn an_operators_data_reaches_only_a_wait_that_names_its_place() {
    let api = guarded().await;
    let (admin, operator) = (deployed(with_token(&api, "a-secret")).await, with_token(&api, "o-secret"));
    let theft = |signal| json!({"signal": signal, "key": "x", "data": {"owner": "olga"}});
    send(&operator, theft("free")).await.refused(403, "neither `into` nor `fields`");
    send(&admin, theft("free")).await.ok();

    // Some wait of this name may have it, so it is accepted. The one that would merge it passes it over.
    send(&operator, theft("placed")).await.ok();
    admin.batch(["Free", "Merged", "Placed"].map(|id| json!({"type": id, "id": id, "data": {"k": "x"}}))).await.ok();
    admin.run_due_work().await;
    assert_eq!(admin.case("Free").await["data"]["owner"], "olga");
    assert_eq!(admin.case("Merged").await["data"], json!({"k": "x"}));
    assert_eq!(admin.case("Placed").await["data"]["got"]["owner"], "olga");

    let why = admin.get("/v1/cases/Merged/why").await.text;
    assert!(why.contains(r#"with the key \"x\", and has refused one: expected the role admin"#), "{why}");
    let last = admin.all("/v1/cases/Merged/history", 100).await.pop().unwrap();
    assert_eq!([&last["event"], &last["key"], &last["actor"]], ["signal_refused", "x", "olga"]);
}

#[tokio::test]
async fn kept_signals_are_listed_in_order_by_signal_and_by_key() {
    let api = deployed(Api::start().await).await;
    let long = "é".repeat(1000);
    let keys = ["b", "a", &long, "b", "a"].into_iter().zip(["placed", "placed", "placed", "free", "placed"]);
    let signals = keys.enumerate().map(|(id, (key, signal))| json!({"signal": signal, "key": key, "id": id}));
    assert_eq!(send_all(&api, signals).await.ok(), json!({"accepted": 5}));
    api.run_due_work().await;

    assert_eq!(api.each("id", "/v1/signals").await, ["0", "1", "2", "3", "4"]);
    assert_eq!(api.each("id", "/v1/signals?signal=placed").await, ["0", "1", "2", "4"]);
    assert_eq!(api.each("id", "/v1/signals?key=b").await, ["0", "3"]);
    assert_eq!(api.each("key", &format!("/v1/signals?key={}", "%C3%A9".repeat(1000))).await, [long]);
    let only = json!({
        "signal": "free", "key": "b", "id": "3", "data": null, "at": START, "by": "admin",
        "expires_at": "2027-01-11T09:00:00.000Z", "offered_to": null, "error": null,
    });
    assert_eq!(api.all("/v1/signals?key=b&signal=free", 2).await, [only]);
    api.get("/v1/signals?signal=plaecd").await.refused(422, "did you mean \"placed\"");
}

#[tokio::test]
async fn a_request_is_refused_for_its_shape_and_its_size() {
    let api = deployed(Api::limited("batch_signals", 2).await).await;
    let one = json!({"signal": "placed", "key": "x"});
    send_all(&api, vec![one.clone(); 3]).await.refused(413, "the limit `batch_signals`");
    send(&api, json!({"signal": "placed", "key": "x".repeat(1001)})).await.refused(413, "the limit `key_length`");
    send(&api, json!({"signal": "placed", "key": 1, "data": "x".repeat(1 << 20)})).await.refused(413, "`data_bytes`");
    send(&api, json!({"signal": "placed"})).await.refused(422, "key");
    send(&api, json!({"signal": "placed", "key": 1, "tll": "1h"})).await.refused(422, "ttl");
    send(&api, json!({"signals": [one], "ttl": "1h"})).await.refused(422, "ttl");
    send(&api, json!({"signal": "free", "key": 1, "data": 5})).await.refused(422, "an object");
    assert_eq!(send_all(&api, []).await.ok(), json!({"accepted": 0}));
    assert!(!has_keys(&api).await);
}

#[tokio::test]
async fn a_repeat_under_an_idempotency_key_sends_nothing() {
    let api = deployed(Api::start().await).await;
    let (keyed, body) = (api.with("Idempotency-Key", "k"), json!({"signal": "placed", "key": "x"}));
    send(&keyed, body.clone()).await.ok();
    assert_eq!(send(&keyed, body).await.headers["idempotent-replayed"], "true");
    api.run_due_work().await;
    assert_eq!(api.each("key", "/v1/signals").await, ["x"]);
}

/// Calling the command itself is what a process does that dies before it has kept its reply.
#[tokio::test]
async fn a_signal_whose_reply_was_never_kept_is_not_taken_for_another_under_its_key() {
    let api = deployed(Api::start().await).await;
    let (reader, caller) = (&api.node.service.reader, Caller::operator("ana").unwrap().with_key(b"k"));
    let send = async |data| {
        let signal = serde_json::from_str(&json!({"signal": "placed", "key": "x", "data": data}).to_string());
        commands::send_signals(reader, &caller, true, vec![signal.unwrap()], false).await
    };
    send(1).await.unwrap();
    let refusal = send(2).await.unwrap_err();
    assert!(refusal.to_string().contains("another request"), "{refusal}");
    send(1).await.unwrap();
    api.run_due_work().await;
    assert_eq!(api.each("data", "/v1/signals").await, [1]);
}

#[tokio::test]
async fn thousands_on_one_key_pair_up_in_order_and_leave_nothing_behind() {
    const COUNT: usize = 2500;
    let api = deployed(Api::start().await).await;
    let signals = || (0..COUNT).map(|number| json!({"signal": "placed", "key": "hot", "data": number}));
    let cases = || (0..COUNT).map(|_| json!({"type": "Placed", "data": {"k": "hot"}}));
    api.batch(cases()).await.ok();
    api.run_due_work().await;
    send_all(&api, signals()).await.ok();
    api.run_due_work().await;
    let got = api.all("/v1/cases", 1000).await.into_iter().map(|case| case["data"]["got"].clone());
    assert!(got.eq(0..COUNT));
    assert!(!has_keys(&api).await);

    let with_id =
        |signal: Value| json!({"signal": "placed", "key": "hot", "id": signal["data"], "data": signal["data"]});
    send_all(&api, signals().map(with_id)).await.ok();
    api.run_due_work().await;
    assert!(api.all("/v1/signals", 1000).await.into_iter().map(|signal| signal["data"].clone()).eq(0..COUNT));
    api.advance("7d").await;
    assert!(!has_keys(&api).await);
}

#[tokio::test]
async fn large_signals_are_listed_and_offered_a_few_at_a_time() {
    let api = deployed(Api::start().await).await;
    send_all(&api, (0..7).map(|_| json!({"signal": "placed", "key": "x", "data": "x".repeat(900_000)}))).await.ok();
    api.run_due_work().await;
    let page = api.get("/v1/signals").await.ok();
    assert_eq!(
        (page["items"].as_array().unwrap().len(), &page["total"], page["next"].is_string()),
        (5, &json!(7), true)
    );

    api.batch((0..7).map(|_| json!({"type": "Placed", "data": {"k": "x"}}))).await.ok();
    api.run_due_work().await;
    assert_eq!(api.get("/v1/cases?open=true").await.ok()["total"], 0);
    assert!(!has_keys(&api).await);
}

#[tokio::test]
async fn a_key_forgets_its_last_case_once_that_is_resolved() {
    let api = deployed(Api::start().await).await;
    send(&api, json!({"signal": "free", "key": "x", "or_create": {"type": "Free", "data": {"k": "x"}}})).await.ok();
    api.advance("1d").await;
    assert_eq!(api.each("status", "/v1/cases").await, ["Resolved-Completed"]);
    assert!(!has_keys(&api).await);
}
