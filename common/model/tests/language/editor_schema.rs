//! The JSON Schema for editors.

use casework_model::{json_schema, read_yaml};
use serde_json::{Map, Value};

use crate::{EVERYTHING, with_steps};

const REFERENCE: &str = include_str!("../../../../docs/language.md");

fn is_valid(text: &str) -> bool {
    jsonschema::is_valid(&json_schema(), &read_yaml("app.yaml", text).unwrap()[0].to_json())
}

/// Each kind of map in the language, as the schemas of its keys by name.
fn records(schema: &Value) -> impl Iterator<Item = &Map<String, Value>> {
    let records = schema["definitions"].as_object().unwrap().values().chain([schema]);
    records.map(|record| record["properties"].as_object().unwrap())
}

#[test]
fn it_accepts_the_whole_language() {
    assert!(is_valid(EVERYTHING));
}

#[test]
fn it_refuses_unknown_keys_and_wrong_kinds() {
    for step in ["{asignment: {}}", "{wait: {timr: 1d}}", "{when: data.ok}", "{wait: {children: done}}"] {
        assert!(!is_valid(&with_steps(step)), "{step}");
    }
    assert!(!is_valid("case_type: {}"));
}

#[test]
fn every_key_is_described_and_tested() {
    for (name, key) in records(&json_schema()).flatten() {
        assert!(key["description"].as_str().is_some_and(|about| about.ends_with('.')), "{name}");
        assert!(EVERYTHING.contains(&format!("{name}:")), "everything.yaml lacks {name}");
    }
}

/// Many maps have a `when` or a `key`, so each map's keys must be found together.
#[test]
fn the_reference_has_the_keys_of_each_map_under_one_heading() {
    for keys in records(&json_schema()) {
        let names =
            |section: &str, key: &str| section.contains(&format!("`{key}`")) || section.contains(&format!("{{{key}:"));
        let is_listed = REFERENCE.split("\n#").any(|section| keys.keys().all(|key| names(section, key)));
        assert!(is_listed, "no section of docs/language.md has all of {:?}", Vec::from_iter(keys.keys()));
    }
}
