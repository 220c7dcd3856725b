use serde_json::{Value, json};

use crate::support::{Api, assert_has};

const APP: &str = r#"
actions: {charge: {}, pulled: {}}
flows:
  show: [{assignment: {workbasket: w, instructions: "='Write to ' + params.to", view: {to: =params.to}}}]
  faulty: [{wait: {timer: =data.person.email}}]
case_types:
  Claim:
    index: {email: =data.person.email}
    stages:
      - name: Work
        steps:
          - subflow: {flow: show, params: {to: =data.person.email}, spin_off: true}
          - subflow: {flow: faulty, spin_off: true}
          - call: {action: charge, input: {decline: "='no card for ' + data.person.email"}, wait: false}
          - call: {action: pulled, group: =data.person.email, input: {who: =data.person, n: 41}, wait: false}
          - split_for_each: {over: data.lines, steps: [{assignment: {workbasket: w}}]}
          - wait: {signal: moved, into: data.person}
  Family:
    retain: 1d
    stages:
      - name: Work
        steps: [{create_case: {type: Member, key: kid}}, {wait: {cases: {type: Member}}}, {wait: {children: resolved}}]
  Member:
    result: {to: =data.email, n: 1}
    stages: [{name: Work, then: wait}]
  Note:
    schema: {type: object, required: [email]}
    stages: [{name: Work, then: wait}]
"#;

async fn start() -> Api {
    let api = Api::start().await;
    api.deploy(APP).await.ok();
    api
}

async fn redact(api: &Api, id: &str, paths: Value) -> Value {
    let reply = api.by("dora").verb(id, "redact", json!({"paths": paths})).await.ok();
    api.run_due_work().await;
    reply
}

async fn stores(api: &Api, text: &str) -> bool {
    String::from_utf8_lossy(&api.stored().await).contains(text)
}

#[tokio::test]
async fn a_value_goes_from_every_part_of_an_open_case_which_then_goes_on() {
    let api = start().await;
    let person = json!({"email": "first@secret.example", "age": 41, "town": "Leeds"});
    let data = json!({"person": person, "lines": [{"iban": "secret-iban", "n": 1}]});
    api.create(json!({"type": "Claim", "id": "a", "data": data})).await.ok();
    api.run_due_work().await;
    for n in 0..30 {
        api.verb("a", "update", json!({"data": {"person": {"email": format!("{n}@secret.example")}}})).await.ok();
    }
    api.verb("a", "attach", json!({"name": "From 7@secret.example", "url": "mailto:7@secret.example"})).await.ok();
    api.verb("a", "signal", json!({"signal": "moved", "data": {"email": "next@secret.example", "town": "York"}}))
        .await
        .ok();
    api.by("dora").verb("a", "lock", json!({})).await.ok();
    api.verb("a", "signal", json!({"signal": "moved", "data": {"email": "last@secret.example"}})).await.ok();
    let events = api.all("/v1/cases/a/history", 50).await.len();
    assert!(stores(&api, "secret").await);

    let paths = json!(["data.person.email", "data.person.age", "data.lines[0].iban", "data.emial"]);
    api.verb("a", "redact", json!({"paths": paths})).await.refused(423, "dora");
    assert_eq!(redact(&api, "a", paths.clone()).await, json!({"id": "a", "not_found": ["data.emial"], "copies": []}));
    assert!(!stores(&api, "secret").await);

    let case = api.case("a").await;
    assert_eq!(case["data"], json!({"person": {"town": "Leeds"}, "lines": [{"n": 1}]}));
    assert!(case["broken"].to_string().contains("no card for [redacted]"), "{case}");
    let history = api.all("/v1/cases/a/history", 50).await;
    let update = history.iter().find(|event| event["event"] == "data_updated").unwrap();
    let gone = |omitted| json!({"path": "data.person.email", "from": null, "to": null, "omitted": omitted});
    assert_eq!(update["changes"], json!([gone(json!(["from", "to"]))]));
    assert_has(&history[events], json!({"event": "redacted", "actor": "dora", "paths": paths}));
    assert_eq!((history.len(), &history[events]["changes"][0]), (events + 1, &gone(json!(["from"]))));
    assert_has(&api.all("/v1/audit?event=redacted", 5).await[0], json!({"actor": "dora", "case": "a", "paths": paths}));

    let taken = api.post("/v1/calls/take", json!({"actions": ["pulled"], "max": 5})).await.ok();
    let inputs = Vec::from_iter(taken["calls"].as_array().unwrap().iter().map(|call| &call["input"]));
    assert_eq!(inputs, [&json!({"who": {"email": "[redacted]", "age": "[redacted]", "town": "Leeds"}, "n": 41})]);
    api.by("dora").verb("a", "unlock", json!({})).await.ok();
    let branch = case["assignments"].as_array().unwrap().iter().find(|task| task["key"] == 0).unwrap();
    let done = api.verb("a", "perform", json!({"assignment": branch["id"], "action": "submit"})).await.ok();
    assert_has(
        &done,
        json!({"status": "Resolved-Completed", "data": {"person": {"town": "York"}, "lines": [{"n": 1}]}}),
    );
}

#[tokio::test]
async fn other_fields_with_the_value_are_named_and_left_until_they_are_asked_for() {
    let api = start().await;
    let data = json!({"email": "a@secret.example", "old": ["a@secret.example"], "note": "Ask A@secret.example."});
    api.create(json!({"type": "Note", "id": "a", "data": data})).await.ok();
    api.verb(
        "a",
        "update",
        json!({"data": {"old": null, "by": {"b@secret.example": 1}, "seen": {"a@secret.example": 1}}}),
    )
    .await
    .ok();
    api.verb("a", "update", json!({"data": {"by": {"c@secret.example": 1, "d@secret.example": 1}}})).await.ok();

    let copies = redact(&api, "a", json!(["data.email", "data.by"])).await["copies"].take();
    assert_eq!(copies, json!(["data.note", "data.old[0]", "data.seen"]));
    assert_eq!(api.case("a").await["data"], json!({"note": data["note"], "seen": {"a@secret.example": 1}}));
    redact(&api, "a", copies).await;
    assert!(!stores(&api, "secret").await);
    api.verb("a", "update", json!({"data": {"n": 1}})).await.ok();
    redact(&api, "a", json!(["data"])).await;
    assert_eq!(api.case("a").await["data"], json!({}));
}

#[tokio::test]
async fn a_result_goes_from_the_parent_and_the_family_too() {
    for is_locked in [false, true] {
        let api = start().await;
        api.open("Family", "f").await;
        api.verb("f.kid", "update", json!({"data": {"email": "kid@secret.example"}})).await.ok();
        if is_locked {
            api.by("ana").verb("f", "lock", json!({})).await.ok();
        }
        api.verb("f.kid", "resolve", json!({})).await.ok();
        api.run_due_work().await;
        redact(&api, "f.kid", json!(["data.email"])).await;
        assert!(!stores(&api, "secret").await);
        assert_eq!(api.case("f.kid").await["result"], json!({"to": "[redacted]", "n": 1}));
    }
}

#[tokio::test]
async fn an_archived_case_is_redacted_where_it_is() {
    let api = start().await;
    api.open("Family", "f").await;
    let data = json!({"email": "kid@secret.example", "long": "x".repeat(9000)});
    api.verb("f.kid", "update", json!({"data": data})).await.ok();
    api.verb("f.kid", "resolve", json!({})).await.ok();
    api.advance("2d").await;
    assert_eq!(api.get("/v1/cases").await.ok()["total"], 0);

    redact(&api, "f.kid", json!(["data.email"])).await;
    let (case, history) = (api.case("f.kid").await, Value::from(api.all("/v1/cases/f.kid/history", 3).await));
    assert_has(&case, json!({"data": {"long": data["long"]}, "updated_by": "dora"}));
    assert!(!format!("{case}{history}").contains("secret") && history.to_string().contains("redacted"), "{history}");
    assert_eq!(api.get("/v1/cases").await.ok()["total"], 0);
    assert_eq!(api.case("f").await["status"], "Resolved-Completed");
}

#[tokio::test]
async fn a_redaction_that_is_refused_says_why() {
    let api = start().await;
    api.open("Member", "a").await;
    for (body, status, why) in [
        (json!({"paths": []}), 422, "1 to 100"),
        (json!({"paths": ["email"]}), 422, "data.email"),
        (json!({"paths": ["item.a"]}), 422, "starts with data"),
        (json!({"paths": [format!("data.{}", "a".repeat(500))]}), 422, "500 bytes"),
        (json!({"paths": ["data.a"], "revision": 9}), 409, "revision 9"),
    ] {
        api.verb("a", "redact", body).await.refused(status, why);
    }
    api.verb("b", "redact", json!({"paths": ["data.a"]})).await.refused(404, "b");
    assert!(api.all("/v1/audit?event=redacted", 5).await.is_empty());
}

#[tokio::test]
async fn a_kept_signal_goes_whole_if_its_place_is_redacted() {
    let api = start().await;
    api.create(json!({"type": "Claim", "id": "a", "data": {"person": {"email": "e"}, "lines": [{}]}})).await.ok();
    api.verb("a", "signal", json!({"signal": "moved", "data": {"street": "secret street"}})).await.ok();
    assert!(stores(&api, "secret").await);
    redact(&api, "a", json!(["data.person"])).await;
    assert!(!stores(&api, "secret").await);
}

const PAGED: &str = "
actions: {pulled: {}}
flows:
  person: [{subflow: {flow: home, page: item.home}}]
  home: [{wait: {signal: moved, into: item.address}}, {wait: {signal: merged}}]
case_types:
  Early:
    stages:
      - name: Work
        steps:
          - assignment: {workbasket: w}
          - split_for_each: {over: data.people, flow: person}
          - split_for_each: {over: data.lines, steps: [{wait: {signal: priced, into: item.price}}]}
  Late:
    stages:
      - name: Work
        steps:
          - split_for_each: {over: data.people, steps: [{call: {action: pulled, into: item.reply}}]}
  Keyed:
    stages:
      - name: Work
        steps:
          - split_for_each: {over: data.people, steps: [{wait: {signal: told, key: k}}]}
";

#[tokio::test]
async fn a_kept_signal_goes_whole_only_if_some_page_could_put_it_within_a_path() {
    let api = Api::start().await;
    api.deploy(PAGED).await.ok();
    for (id, path, gone) in [
        ("a", "data.people", &["moved", "merged"][..]),
        ("b", "data.people[1].home", &["moved", "merged"]),
        ("c", "data.people[0].home.address", &["moved"]),
        ("d", "data.people[0].work", &[]),
        ("e", "data.lines[3]", &["priced"]),
    ] {
        api.open("Early", id).await;
        let signals = ["moved", "merged", "priced"].map(|signal| (signal, format!("secret {id} {signal}")));
        for (signal, text) in &signals {
            api.verb(id, "signal", json!({"signal": signal, "data": {"text": text}})).await.ok();
        }
        redact(&api, id, json!([path])).await;
        for (signal, text) in &signals {
            assert_eq!(stores(&api, text).await, !gone.contains(signal), "{signal} after {path}");
        }
    }
}

#[tokio::test]
async fn what_waits_behind_a_lock_to_go_to_a_page_goes_with_that_page() {
    let api = Api::start().await;
    api.deploy(PAGED).await.ok();
    let dora = api.by("dora");
    for case_type in ["Late", "Keyed"] {
        api.create(json!({"type": case_type, "id": case_type, "data": {"people": [{}]}})).await.ok();
        dora.verb(case_type, "lock", json!({})).await.ok();
    }
    api.run_due_work().await;
    let taken = api.post("/v1/calls/take", json!({"actions": ["pulled"]})).await.ok();
    let result = json!({"token": taken["calls"][0]["token"], "output": "secret reply"});
    api.post("/v1/calls/finish", json!({"results": [result]})).await.ok();
    api.post("/v1/signals", json!({"signal": "told", "key": "k", "data": {"text": "secret signal"}})).await.ok();
    api.run_due_work().await;
    for id in ["Late", "Keyed"] {
        redact(&api, id, json!(["data.people[0]"])).await;
        dora.verb(id, "unlock", json!({})).await.ok();
        api.run_due_work().await;
        let case = api.case(id).await;
        assert!(case["resolved_at"].is_string() && !case.to_string().contains("secret"), "{case}");
    }
    assert!(!stores(&api, "secret").await);
}
