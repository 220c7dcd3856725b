//! The grammar as a JSON Schema.

use serde_json::{Map, Value, json};

use super::{APP, DEPENDENCY, Record, ValueKind};

/// A JSON Schema (draft 7, which editors support best) for an application's files.
///
/// It knows the keys and the kinds of their values. Names and expressions are checked by [`crate::compile`] alone.
pub fn json_schema() -> Value {
    let mut definitions = Map::new();
    let mut schema = object(&APP, &mut definitions);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "casework application".into();
    schema["patternProperties"] = json!({"^x-": {"description": "Ignored: a place for YAML anchors."}});
    schema["definitions"] = definitions.into();
    schema
}

fn object(record: &Record, definitions: &mut Map<String, Value>) -> Value {
    let mut properties = Map::new();
    for key in record.keys {
        let mut value = of_kind(key.kind, definitions);
        value["description"] = key.about.into();
        properties.insert(key.name.into(), value);
    }
    let required: Vec<_> = record.keys.iter().filter(|key| key.required).map(|key| key.name).collect();
    let mut types = vec!["object"];
    types.extend(required.is_empty().then_some("null"));
    types.extend(record.short.iter().flat_map(|_| ["string", "number"]));
    json!({"type": types, "properties": properties, "required": required, "additionalProperties": false})
}

fn reference(record: &Record, definitions: &mut Map<String, Value>) -> Value {
    let words = record.title.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| word.len() > 2);
    let name = words.collect::<Vec<_>>().join("-");
    if !definitions.contains_key(&name) {
        // Claimed first, because steps hold steps.
        definitions.insert(name.clone(), Value::Null);
        definitions[&name] = object(record, definitions);
    }
    // Draft 7 ignores whatever stands beside a `$ref`, descriptions too.
    json!({"allOf": [{"$ref": format!("#/definitions/{name}")}]})
}

fn of_kind(kind: ValueKind, definitions: &mut Map<String, Value>) -> Value {
    let or_expression = |literal: Value| json!({"anyOf": [literal, {"type": "string", "pattern": "^="}]});
    match kind {
        ValueKind::Any => json!({}),
        ValueKind::Map => or_expression(json!({"type": ["object", "null"]})),
        ValueKind::List => or_expression(json!({"type": ["array", "object"]})),
        ValueKind::Condition => or_expression(json!({"type": "boolean"})),
        ValueKind::Count => or_expression(json!({"type": "integer", "minimum": 1})),
        ValueKind::Resolution => or_expression(json!({"type": "string", "pattern": "^Resolved(-|$)"})),
        ValueKind::Text | ValueKind::Name | ValueKind::Status | ValueKind::Key | ValueKind::Known(_) => {
            json!({"type": ["string", "number", "boolean", "null"]})
        }
        ValueKind::Duration | ValueKind::Time | ValueKind::Path => json!({"type": ["string", "null"]}),
        ValueKind::Dependency => reference(&DEPENDENCY, definitions),
        ValueKind::Many(element) => {
            let element = of_kind(*element, definitions);
            json!({"anyOf": [{"type": ["array", "null"], "items": element}, element]})
        }
        ValueKind::Flag => json!({"type": "boolean"}),
        ValueKind::Integer(least, most) => or_expression(json!({"type": "integer", "minimum": least, "maximum": most})),
        ValueKind::Number => json!({"type": "number"}),
        ValueKind::Choice(words) => json!({"enum": words}),
        ValueKind::Record(record) => reference(record, definitions),
        ValueKind::Named(value) => {
            json!({"type": ["object", "null"], "additionalProperties": of_kind(*value, definitions)})
        }
        ValueKind::Either(first, second) => {
            json!({"anyOf": [of_kind(*first, definitions), of_kind(*second, definitions)]})
        }
    }
}
