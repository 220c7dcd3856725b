//! Rules that hold for every schema, and that the derived ones do not state. Code generators depend on them.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use utoipa::openapi::OpenApi;

const PLACE: &str = "#/components/schemas/";

/// The document as it is served.
pub(crate) fn publish(document: &OpenApi) -> Value {
    let mut document = json!(document);
    let derived = document["components"]["schemas"].take();
    let mut schemas = derived.as_object().cloned().unwrap_or_default();
    for (name, schema) in &mut schemas {
        // A generic type holds a copy of its argument's schema, which would be generated as a second type.
        if let Some(item) = name.strip_prefix("Page_").filter(|item| derived.get(item).is_some()) {
            schema["properties"]["items"]["items"] = json!({"$ref": format!("{PLACE}{item}")});
        }
        each_object(schema, &mut |object| join_parts(object, &derived));
        each_object(schema, &mut open_if_free);
    }

    // An `Option` is derived as a field that may be missing, but a reply has it, as `null`.
    let mut in_replies = BTreeSet::new();
    each_object(&mut document["paths"], &mut |object| {
        for (_, success) in object.iter().filter(|(status, _)| status.starts_with('2')) {
            find_used(success, &schemas, &mut in_replies);
        }
    });
    for (_, schema) in schemas.iter_mut().filter(|(name, _)| in_replies.contains(*name)) {
        if let Some(fields) = schema["properties"].as_object() {
            let is_required = |name: &str| schema["required"].as_array().is_some_and(|all| all.contains(&name.into()));
            let present = fields.iter().filter(|(name, field)| is_required(name) || may_be_null(field));
            schema["required"] = present.map(|(name, _)| name.clone()).collect();
        }
    }
    document["components"]["schemas"] = schemas.into();
    document
}

fn each_object(value: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    match value {
        Value::Object(object) => {
            visit(object);
            object.values_mut().for_each(|inner| each_object(inner, visit));
        }
        Value::Array(list) => list.iter_mut().for_each(|inner| each_object(inner, visit)),
        _ => {}
    }
}

fn may_be_null(schema: &Value) -> bool {
    schema["type"][1] == "null" || schema["oneOf"].as_array().into_iter().flatten().any(|one| one["type"] == "null")
}

fn name_in(reference: &Value) -> Option<&str> {
    reference.get("$ref")?.as_str()?.strip_prefix(PLACE)
}

/// Adds the names of the schemas that a value refers to, directly or not.
fn find_used(value: &Value, schemas: &Map<String, Value>, found: &mut BTreeSet<String>) {
    if let Some((name, schema)) = name_in(value).and_then(|name| schemas.get_key_value(name))
        && found.insert(name.clone())
    {
        find_used(schema, schemas, found);
    }
    let fields = value.as_object().into_iter().flat_map(Map::values);
    fields.chain(value.as_array().into_iter().flatten()).for_each(|inner| find_used(inner, schemas, found));
}

/// Makes one object of a struct with flattened fields, which is derived as `allOf` its parts.
fn join_parts(schema: &mut Map<String, Value>, named: &Value) {
    let Some(Value::Array(parts)) = schema.remove("allOf") else { return };
    let (mut fields, mut required) = (Map::new(), Vec::new());
    for part in &parts {
        let part = name_in(part).map_or(part, |name| &named[name]);
        match part["properties"].as_object() {
            Some(own) => fields.extend(own.clone()),
            None => drop(schema.insert("additionalProperties".into(), true.into())),
        }
        required.extend(part["required"].as_array().into_iter().flatten().cloned());
    }
    let joined = [("type", "object".into()), ("properties", fields.into()), ("required", required.into())];
    schema.extend(joined.map(|(key, value)| (key.into(), value)));
}

/// Says that users' JSON may have any field. Generators take a bare `object` for one that has none.
fn open_if_free(schema: &mut Map<String, Value>) {
    let is_object = schema.get("type").is_some_and(|kind| kind == "object" || kind[0] == "object");
    if is_object && !schema.contains_key("properties") {
        schema.entry("additionalProperties").or_insert(true.into());
    }
}
