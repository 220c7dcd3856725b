use serde_json::{Value, json};

use crate::access::{guarded, with_token};
use crate::support::{Api, assert_has};

const APP: &str = r#"
actions: {charge: {}}
case_types:
  Claim:
    retain: 1d
    case_actions:
      ask:
        fields: [to, pin]
        steps:
          - call: {action: charge, input: =params, wait: false}
          - {id: chase, assignment: {workbasket: post, instructions: "='Ring ' + params.?to.orValue('')"}}
      keep: {allow: =actor == 'olga', fields: [to], steps: [{set: {data.kept: =params.to}}]}
    stages: [{name: Work, then: wait}]
"#;

async fn with_claim(api: Api) -> Api {
    api.deploy(APP).await.ok();
    api.create(json!({"type": "Claim", "id": "a", "data": {"email": "data@secret.example"}})).await.ok();
    api
}

async fn note(api: &Api, text: &str) -> Value {
    api.verb("a", "note", json!({"text": text})).await.ok()
}

fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[tokio::test]
async fn every_reply_with_a_case_has_the_actions_of_its_caller() {
    let api = guarded().await;
    let admin = with_claim(with_token(&api, "a-secret")).await;
    let (olga, viewer) = (with_token(&api, "o-secret"), with_token(&api, "v-secret"));
    for case in [
        olga.case("a").await,
        olga.open("Claim", "b").await,
        note(&olga, "Hello.").await,
        olga.all("/v1/cases", 5).await.remove(0),
    ] {
        assert_eq!(column(&case["actions"], "name"), json!(["ask", "keep"]));
    }
    assert_eq!(column(&admin.case("a").await["actions"], "name"), json!(["ask"]));
    assert_eq!(viewer.case("a").await["actions"], json!([]));
}

#[tokio::test]
async fn an_action_and_a_note_are_made_once_for_a_key_and_show_in_the_history_and_in_why() {
    let api = with_claim(Api::start().await).await.by("ana");
    for _ in 0..2 {
        api.with("Idempotency-Key", "1").verb("a", "act", json!({"action": "ask", "data": {"to": "Bo"}})).await.ok();
        note(&api.with("Idempotency-Key", "2"), "=1+1").await;
    }
    assert_has(&api.case("a").await, json!({"updated_by": "ana"}));
    assert_eq!(column(&api.case("a").await["assignments"], "name"), json!(["chase"]));
    let history = api.all("/v1/cases/a/history", 50).await;
    let of = |event: &str| Vec::from_iter(history.iter().filter(|entry| entry["event"] == event));
    let ([taken], [noted]) = (&of("action_taken")[..], &of("note_added")[..]) else { panic!("{history:?}") };
    assert_has(taken, json!({"actor": "ana", "action": "ask", "params": {"to": "Bo"}}));
    assert_has(noted, json!({"actor": "ana", "text": "=1+1"}));
    assert!(api.get("/v1/cases/a/history.csv").await.text.contains("\na,ask,"));
    assert!(api.get("/v1/cases/a/why").await.text.contains("a waits at chase, in the action ask, for someone"));
    assert!(api.get("/v1/cases/a/diagram").await.text.contains(r#"class="step task current""#));
}

#[tokio::test]
async fn open_actions_and_notes_are_limited() {
    let api = with_claim(Api::limited("open_actions", 2).await).await;
    let ask = async || api.verb("a", "act", json!({"action": "ask"})).await;
    ask().await.ok();
    let full = ask().await.ok();
    assert_eq!(full["actions"], json!([]));
    ask().await.refused(413, "`open_actions`");
    api.verb("a", "perform", json!({"assignment": full["assignments"][0]["id"], "action": "submit"})).await.ok();
    ask().await.ok();

    let api = with_claim(Api::limited("case_note_bytes", 20_000).await).await;
    api.verb("a", "note", json!({"text": "x".repeat(16_385)})).await.refused(413, "`note_bytes`");
    note(&api, &"x".repeat(16_384)).await;
    api.verb("a", "note", json!({"text": "x".repeat(4000)})).await.refused(413, "`case_note_bytes`");
    api.verb("a", "redact", json!({"paths": ["notes"]})).await.ok();
    note(&api, &"x".repeat(4000)).await;
}

#[tokio::test]
async fn a_redaction_reaches_notes_and_params_as_copies_and_by_their_own_paths() {
    let api = with_claim(Api::start().await).await.by("olga");
    let act = async |action, data| api.verb("a", "act", json!({"action": action, "data": data})).await.ok();
    act("ask", json!({"to": "data@secret.example"})).await;
    act("ask", json!({"to": "form@secret.example", "pin": "123"})).await;
    act("keep", json!({"to": "kept@secret.example"})).await;
    for text in ["Wrote to DATA@secret.example.", "A secret diagnosis.", "Rang form@secret.example", "Fine."] {
        note(&api, text).await;
    }
    api.run_due_work().await;
    let feed = async || api.get("/v1/events?limit=100").await.text;
    assert!(feed().await.contains("A secret diagnosis.") && feed().await.contains("form@secret.example"));

    let redact = async |paths: Value| api.verb("a", "redact", json!({"paths": paths})).await;
    redact(json!(["notes.text"])).await.refused(422, "such as notes[0]");
    redact(json!(["params.to.x"])).await.refused(422, "such as params.email");
    assert_eq!(redact(json!(["data.email"])).await.ok()["not_found"], json!([]));
    assert_eq!(api.case("a").await["assignments"][0]["instructions"], "Ring [redacted]");
    let reply = redact(json!(["params.to", "params.pin", "params.cc", "notes[1]", "notes[4]"])).await.ok();
    assert_has(&reply, json!({"not_found": ["params.cc", "notes[4]"], "copies": ["data.kept"]}));
    redact(reply["copies"].clone()).await.ok();
    api.run_due_work().await;

    let notes = json!(["Wrote to [redacted].", "[redacted]", "Rang [redacted]", "Fine."]);
    assert_eq!(column(&api.case("a").await["notes"], "text"), notes);
    assert!(!String::from_utf8_lossy(&api.stored().await).contains("secret"));
    let events = feed().await;
    assert!(!events.contains("secret") && events.contains(r#""pin":"[redacted]""#) && events.contains("Fine."));

    api.verb("a", "resolve", json!({})).await.ok();
    api.advance("2d").await;
    api.verb("a", "note", json!({"text": "Late."})).await.refused(409, "archived");
    redact(json!(["notes[3]"])).await.ok();
    assert_eq!(api.case("a").await["notes"][3]["text"], "[redacted]");
}
