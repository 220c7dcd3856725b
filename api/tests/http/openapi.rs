//! `/openapi.json`. Every reply that any of these tests gets is also checked against it.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, Mutex};

use casework_api::Access;
use casework_runtime::Node;
use jsonschema::Validator;
use serde_json::{Value, json};

use crate::support::{Api, Reply};

/// Larger replies come from tests of memory and limits, and would be slow to check.
const CHECKED_BYTES: usize = 100_000;

/// Checks that the document describes a reply: its status, its media type and its body.
pub fn assert_describes(document: &Value, method: &str, target: &str, reply: &Reply) {
    static VALIDATORS: LazyLock<Mutex<HashMap<String, Arc<Validator>>>> = LazyLock::new(Mutex::default);

    let path = target.split('?').next().unwrap();
    let fits = |pattern: &str| {
        pattern.split('/').count() == path.split('/').count()
            && pattern.split('/').zip(path.split('/')).all(|(known, found)| known == found || known.starts_with('{'))
    };
    let paths = document["paths"].as_object().unwrap();
    let item = paths.get(path).or_else(|| paths.iter().find(|(pattern, _)| fits(pattern)).map(|(_, item)| item));
    let Some(operation) = item.and_then(|item| item.get(method.to_lowercase())) else { return };
    let status = if reply.status < 400 { reply.status.to_string() } else { format!("{}XX", reply.status / 100) };
    let described = &operation["responses"][&status];
    assert!(described.is_object(), "{method} {target}: the document has no status {status}");
    let Some(media) = reply.headers.get("content-type") else { return assert!(described["content"].is_null()) };
    let media = media.to_str().unwrap().split(';').next().unwrap();
    let schema = &described["content"][media]["schema"];
    assert!(schema.is_object() || target.contains("format=csv"), "{method} {target}: the document has no {media}");
    if !media.ends_with("json") || reply.text.len() > CHECKED_BYTES {
        return;
    }
    let compile = || Arc::new(validator(document, schema));
    let validator = VALIDATORS.lock().unwrap().entry(schema.to_string()).or_insert_with(compile).clone();
    if let Err(error) = validator.validate(&reply.json()) {
        panic!("{method} {target}: at {}, {error}", error.instance_path());
    }
}

fn validator(document: &Value, schema: &Value) -> Validator {
    jsonschema::draft202012::new(&json!({"allOf": [schema], "components": document["components"]})).unwrap()
}

async fn document() -> Value {
    Api::bare(Node::in_memory(), Access::open()).get("/openapi.json").await.ok()
}

fn objects(value: &Value) -> Vec<&Value> {
    match value {
        Value::Object(map) => map.values().flat_map(objects).chain([value]).collect(),
        Value::Array(list) => list.iter().flat_map(objects).collect(),
        _ => Vec::new(),
    }
}

#[tokio::test]
async fn the_document_describes_bodies_replies_and_parameters() {
    let document = document().await;
    for reference in objects(&document).into_iter().filter_map(|object| object["$ref"].as_str()) {
        assert!(document.pointer(&reference[1..]).is_some(), "{reference} leads nowhere");
    }
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            assert!(operation["summary"].is_string(), "{path}");
            assert!(
                ["200", "202"].iter().any(|status| operation["responses"][status]["content"].is_object()),
                "{path}"
            );
            assert!(operation["responses"]["4XX"]["content"]["application/problem+json"].is_object(), "{path}");
            let is_bodiless = method == "get"
                || method == "delete"
                || ["/pause", "/resume", "/cancel"].iter().any(|end| path.ends_with(end));
            assert_eq!(operation["requestBody"].is_null(), is_bodiless, "{path}");
            let variables = operation["parameters"].as_array().unwrap().iter().filter(|found| found["in"] == "path");
            assert_eq!(variables.count(), path.matches('{').count(), "{path}");
        }
    }
    let schemas = &document["components"]["schemas"];
    assert_eq!(schemas["Perform"]["required"], json!(["assignment", "action"]));
    assert!(schemas["Case"]["properties"]["assignments"].is_object());
    assert_eq!(document["components"]["securitySchemes"]["token"]["scheme"], "bearer");
}

#[tokio::test]
async fn each_operation_has_a_name_of_its_own_and_one_type_of_reply() {
    let (document, mut names) = (document().await, BTreeSet::new());
    for operation in objects(&document["paths"]).into_iter().filter(|object| object["responses"].is_object()) {
        let name = operation["operationId"].as_str().unwrap();
        assert!(names.insert(name), "{name} is used twice");
        let successes = operation["responses"].as_object().unwrap().iter().filter(|(code, _)| code.starts_with('2'));
        let contents = successes.filter_map(|(_, reply)| reply["content"].as_object()).flatten();
        let types: BTreeSet<_> = contents.map(|(_, content)| content["schema"].to_string()).collect();
        assert_eq!(types.len(), 1, "{name}");
        let reply: Value = types.first().unwrap().parse().unwrap();
        let reply = reply["$ref"].as_str().map_or(&reply, |place| document.pointer(&place[1..]).unwrap());
        assert!(reply["type"].is_string(), "{name} replies with {reply}");
    }
    assert!(names.contains("list_cases"));
}

#[tokio::test]
async fn users_json_admits_any_field_and_a_reply_has_all_of_its_own() {
    let document = document().await;
    for schema in objects(&document["components"]) {
        let is_object = schema["type"] == "object" || schema["type"][0] == "object";
        let has_fields = schema["properties"].is_object() || !schema["additionalProperties"].is_null();
        assert!(schema["allOf"].is_null() && (has_fields || !is_object), "{schema}");
    }
    let schemas = &document["components"]["schemas"];
    assert_eq!(schemas["NewCase"]["properties"]["data"]["additionalProperties"], true);
    assert_eq!(schemas["HistoryEntry"]["additionalProperties"], true);
    assert_eq!(schemas["NewCase"]["required"], json!(["type"]));
    assert_eq!(schemas["Page_Case"]["required"], json!(["items", "left_out", "next", "total"]));
    assert_eq!(schemas["Page_Case"]["properties"]["items"]["items"], json!({"$ref": "#/components/schemas/Case"}));
    assert!(schemas["ListedAssignment"]["required"].as_array().unwrap().contains(&json!("workbasket")));
}

#[tokio::test]
async fn the_document_admits_each_spelling_of_a_request_and_no_other() {
    let document = document().await;
    for (name, body, is_valid) in [
        ("NewCase", json!({"type": "T", "key": 7, "data": {"a": [1]}, "depends_on": ["a", 7, {"case": "b"}]}), true),
        ("NewCase", json!({"type": "T", "depends_on": [{"id": "b"}]}), false),
        ("NewCase", json!({"type": "T", "date": {}}), false),
        ("Perform", json!({"assignment": 4, "action": "go"}), true),
        ("Perform", json!({"assignment": "4", "action": "go", "data": null}), true),
        ("Dependencies", json!({"add": [{"case": "a", "status": "Resolved-Done"}], "remove": ["b"]}), true),
        ("Update", json!({"data": 1}), false),
        (
            "SendSignals",
            json!({"signal": "s", "key": 7, "data": 1, "or_create": {"type": "T", "data": {"a": 1}}}),
            true,
        ),
        ("SendSignals", json!({"signals": [{"signal": "s", "key": "k", "id": 1, "ttl": "1h"}]}), true),
        ("SendSignals", json!({"signal": "s"}), false),
    ] {
        let schema = json!({"$ref": format!("#/components/schemas/{name}")});
        assert_eq!(validator(&document, &schema).is_valid(&body), is_valid, "{name}: {body}");
    }
}

#[tokio::test]
async fn an_index_is_an_object_in_the_query_and_csv_has_routes_of_its_own() {
    let (api, document) = (Api::start().await, document().await);
    let parameters = document["paths"]["/v1/cases"]["get"]["parameters"].as_array().unwrap();
    let index = parameters.iter().find(|parameter| parameter["name"] == "index").unwrap();
    assert_eq!((&index["style"], &index["required"]), (&json!("deepObject"), &json!(false)));
    assert!(parameters.iter().all(|parameter| parameter["name"] != "format"));

    for (id, customer) in [("a", "x"), ("b", "y")] {
        api.create(json!({"type": "Task", "id": id, "data": {"customer": customer}})).await.ok();
    }
    for query in ["index[customer]=y", "index%5Bcustomer%5D=y", "index.customer=y"] {
        assert_eq!(api.each("id", &format!("/v1/cases?{query}")).await, ["b"], "{query}");
    }
    api.get("/v1/cases?index[custmer]=y").await.refused(422, "customer");
    for query in ["index=y", "index[customer=y"] {
        api.get(&format!("/v1/cases?{query}")).await.refused(400, "index.NAME");
    }
    for (route, list) in [
        ("/v1/cases.csv?index[customer]=y&fields=customer", "/v1/cases?format=csv&index.customer=y&fields=customer"),
        ("/v1/cases/a/history.csv", "/v1/cases/a/history?format=csv"),
    ] {
        let export = api.get(route).await;
        assert_eq!((export.status, export.text), (200, api.get(list).await.text));
    }
}
