//! Every route of `/openapi.json`, on two servers that differ only in the cases of another team. Requests are made up from
//! the document, so a new route is walked too.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Office;
use crate::access::with_token;
use crate::support::{Api, Reply};

const HIDDEN: [&str; 7] = ["secret", "secret.1", "secret-pay", "secret-wait", "secret-old", "secret-gone", "open.x"];

/// Values worth trying for a parameter or a field. Any other name gets one from its schema, and a hidden case's id.
fn values_for(name: &str) -> Option<Value> {
    Some(match name {
        "case" | "parent" => json!(["secret", "secret-pay", "secret-old", "open"]),
        "depends_on" => json!([["secret"], ["secret-old"]]),
        "ids" => json!(["secret-pay:0,secret-pay:1,secret-pay:2,secret-pay:3,secret-pay:4,secret-pay:5"]),
        // Ids are shared by all teams, so creating a case with a hidden one's is a conflict.
        "id" => json!(["new"]),
        "type" => json!(["Dispute", "Payment", "Waiter"]),
        "where" => json!(["true", "data.team == 'north'"]),
        "sort" | "by" => json!(["data.team"]),
        "index" => json!(["c1"]),
        "key" => json!(["c1"]),
        "signal" => json!(["paid"]),
        "data" => json!([{"team": "south"}]),
        "workbasket" => json!(["desk"]),
        "workbaskets" => json!([["desk"]]),
        "operator" => json!(["nora"]),
        "error" => json!(["no"]),
        "event" => json!(["purged", "redacted"]),
        "limit" => json!([0, 1]),
        _ => return None,
    })
}

/// Values that fit a schema. An object comes with only its required fields, and then with each value of each field.
fn examples(document: &Value, name: &str, schema: &Value) -> Vec<Value> {
    if let Some(Value::Array(values)) = values_for(name) {
        return values;
    }
    if let Some(reference) = schema["$ref"].as_str() {
        return examples(document, name, document.pointer(&reference[1..]).unwrap());
    }
    if let Some(choices) = ["oneOf", "anyOf", "allOf"].iter().find_map(|key| schema[key].as_array()) {
        return choices.iter().flat_map(|choice| examples(document, name, choice)).collect();
    }
    if let Some(words) = schema["enum"].as_array() {
        return words.clone();
    }
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("null") => Vec::new(),
        Some("boolean") => vec![json!(true)],
        Some("integer" | "number") => vec![json!(2)],
        Some("array") => examples(document, name, &schema["items"]).into_iter().map(|one| json!([one])).collect(),
        Some("object") => {
            let fields = schema["properties"].as_object().into_iter().flatten();
            let fields = Vec::from_iter(fields.map(|(name, field)| (name, examples(document, name, field))));
            let is_required = |name: &str| schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
            let least = fields.iter().filter(|(name, _)| is_required(name)).map(|(name, all)| (*name, all[0].clone()));
            let mut all = vec![Value::from_iter(least)];
            for (name, value) in fields.iter().flat_map(|(name, values)| values.iter().map(move |it| (name, it))) {
                let mut more = all[0].clone();
                more[name] = value.clone();
                all.extend((more != all[0]).then_some(more));
            }
            all
        }
        _ => vec![json!("secret")],
    }
}

/// The targets and bodies with which to try a route.
fn requests(document: &Value, pattern: &str, operation: &Value) -> Vec<(String, String)> {
    let (mut paths, mut queries) = (vec![pattern.to_owned()], vec![String::new()]);
    for parameter in operation["parameters"].as_array().unwrap() {
        let name = parameter["name"].as_str().unwrap();
        if parameter["in"] == "path" {
            let values = if name == "id" { [&HIDDEN[..], &["open", "own"]].concat() } else { vec!["secret"] };
            let variable = &format!("{{{name}}}");
            paths = paths.iter().flat_map(|path| values.iter().map(|it| path.replace(variable, it))).collect();
        } else if parameter["in"] == "query" {
            let key = if name == "index" { "index.customer" } else { name };
            queries.extend(examples(document, name, &parameter["schema"]).iter().map(|value| {
                let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
                format!("?{key}={}", text.replace(' ', "%20").replace('"', "%22"))
            }));
        }
    }
    let bodies = match &operation["requestBody"]["content"]["application/json"]["schema"] {
        Value::Null => vec![String::new()],
        schema => examples(document, "", schema).iter().map(Value::to_string).collect(),
    };
    let targets = paths.iter().flat_map(|path| queries.iter().map(move |query| format!("{path}{query}")));
    targets.flat_map(|target| bodies.iter().map(move |body| (target.clone(), body.clone()))).collect()
}

/// All of a reply but its cursor and the database's lag, which differ between any two servers.
fn told(reply: Reply) -> (u16, String) {
    let Ok(Value::Object(mut body)) = serde_json::from_str(&reply.text) else { return (reply.status, reply.text) };
    body.remove("lag_ms");
    body.entry("next").and_modify(|next| *next = next.is_string().into());
    (reply.status, Value::Object(body).to_string())
}

async fn office(has_secrets: bool) -> Office {
    let office = Office::open().await;
    let (admin, north) = (&office.admin, json!({"team": "north", "customer": "c1", "decline": "no funds"}));
    // A case's history says that it has had a child, as the manual warns, so both servers have one.
    office.add_parent("open", "x", if has_secrets { "north" } else { "elsewhere" }).await;
    office.add("Dispute", "own", json!({"team": "south", "customer": "c1"})).await;
    office.add("Payment", "own-pay", json!({"team": "south", "decline": "no card"})).await;
    if has_secrets {
        let types = ["Dispute", "Plain", "Payment", "Waiter", "Dispute", "Dispute"];
        for (id, case_type) in HIDDEN.into_iter().zip(types) {
            office.add(case_type, id, north.clone()).await;
        }
        for id in ["secret-old", "secret-gone"] {
            admin.verb(id, "resolve", json!({})).await.ok();
        }
        admin.run_due_work().await;
        admin.verb("secret-gone", "purge", json!({})).await.ok();
        admin.verb("secret", "redact", json!({"paths": ["data.decline"]})).await.ok();
        admin.post("/v1/broken/retry", json!({"case": "secret-pay"})).await.ok();
        admin.post("/v1/signals", json!({"signal": "paid", "key": "secret"})).await.ok();
    }
    admin.advance("3h").await;
    if has_secrets {
        office.clerk("nora").verb("secret", "lock", json!({})).await.ok();
        assert_eq!(admin.get("/v1/cases/secret-old/options").await.ok()["archived"], true);
        admin.run_due_work().await;
    }
    office
}

async fn secrets(admin: &Api) -> Vec<String> {
    let mut texts = Vec::new();
    for (id, part) in HIDDEN.iter().flat_map(|id| ["", "/history", "/why"].map(|part| (id, part))) {
        // The child of a case that others can lock shows that lock.
        if *id != "open.x" {
            texts.push(admin.get(&format!("/v1/cases/{id}{part}")).await.text);
        }
    }
    texts
}

/// Gives each request, with the reply of each server, to `compare`.
async fn walk(offices: &[Office; 2], token: &str, name: &str, compare: impl Fn(&str, [(u16, String); 2])) {
    let document = offices[0].api.get("/openapi.json").await.ok();
    let callers = offices.each_ref().map(|office| with_token(&office.api, token).by(name));
    for (pattern, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let (method, mut is_understood) = (method.to_uppercase(), false);
            for (target, body) in requests(&document, pattern, operation) {
                let first = told(callers[0].exchange(&method, &target, body.clone().into()).await);
                let second = told(callers[1].exchange(&method, &target, body.clone().into()).await);
                let (status, is_role) = (first.0, first.1.contains("expected a token with the role"));
                is_understood |= ![400, 422].contains(&status);
                compare(&format!("{method} {pattern} as {target} with {body}"), [first, second]);
                if is_role {
                    break;
                }
                if method != "GET" && status < 300 {
                    tokio::join!(offices[0].admin.run_due_work(), offices[1].admin.run_due_work());
                }
            }
            assert!(is_understood, "{method} {pattern} refused every request as invalid: add to `values_for`");
        }
    }
}

#[tokio::test]
async fn no_route_tells_another_team_of_a_case_or_lets_it_change_one() {
    let offices = [office(true).await, office(false).await];
    let before = secrets(&offices[0].admin).await;
    for token in ["viewer", "operator"] {
        walk(&offices, token, "sam", |request, [with, without]| assert_eq!(with, without, "{request}")).await;
    }
    assert_eq!(secrets(&offices[0].admin).await, before);
}

#[tokio::test]
async fn the_same_walk_does_find_the_cases_for_their_own_team() {
    let (offices, telling) = ([office(true).await, office(false).await], std::sync::Mutex::new(BTreeSet::new()));
    let note = |request: &str, [with, without]: [_; 2]| {
        telling.lock().unwrap().extend(request.split(' ').nth(1).filter(|_| with != without).map(String::from));
    };
    walk(&offices, "viewer", "nora", note).await;
    let expected = "app/versions assignments broken broken/summary cases cases.csv cases/{id} cases/{id}/diagram \
        cases/{id}/history cases/{id}/history.csv cases/{id}/options cases/{id}/why census events history locks \
        reports/slas reports/stages reports/tasks reports/volume slas workbaskets";
    let telling = telling.into_inner().unwrap();
    let missed = Vec::from_iter(expected.split(' ').filter(|route| !telling.contains(&format!("/v1/{route}"))));
    assert_eq!(missed, [""; 0]);
}
