//! A case type's schema, where it depends on the value of a number.

use casework_model::Schema;
use serde_json::{Value, json};

fn schema(text: &str) -> Schema {
    Schema::new(text.parse().unwrap()).unwrap()
}

#[test]
fn numbers_are_checked_exactly() {
    let draft_4 = r#"{"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 1, "exclusiveMinimum": true}"#;
    let cases = [
        (r#"{"minimum": 0.1}"#, r#"[0.10, 1e400, "0"]"#, "[0.09999999999999999999999, -1e400]"),
        (r#"{"maximum": 89014103211118510720}"#, "[89014103211118510720.0]", "[89014103211118510721]"),
        (r#"{"exclusiveMinimum": 0}"#, "[1e-400]", "[0.0, -0]"),
        (r#"{"exclusiveMaximum": 1}"#, "[0.99999999999999999999]", "[1.0]"),
        (draft_4, "[1.00000000000000000001]", "[1]"),
        (r#"{"multipleOf": 0.01}"#, "[19.99, -0.07, 0, 1e308]", "[19.991, 12345678901234567890.001]"),
        (r#"{"type": "integer"}"#, "[10.0, 1e400, 89014103211118510721]", r#"[1.00000000000000000001, 1e-400, "1"]"#),
        (r#"{"type": ["null", "array"]}"#, "[null, []]", "[{}, 0, false]"),
        (r#"{"const": {"a": 1, "b": [0.5]}}"#, r#"[{"b": [0.50], "a": 1.0}]"#, r#"[{"a": 1}]"#),
        (
            r#"{"enum": [89014103211118510720, 2.50]}"#,
            "[2.5, 89014103211118510720]",
            r#"[89014103211118510721, "2.5"]"#,
        ),
        (r#"{"uniqueItems": true}"#, r#"[[89014103211118510720, 89014103211118510721], [1, "1"]]"#, "[[[1], [1.0]]]"),
        (r#"{"items": {"type": "integer"}}"#, "[[1.0]]", "[[1.00000000000000000001]]"),
        (r#"{"propertyNames": {"enum": ["a"]}}"#, r#"[{"a": 1}]"#, r#"[{"b": 1}]"#),
    ];
    for (source, good, bad) in cases {
        for (values, is_valid) in [(good, true), (bad, false)] {
            for value in serde_json::from_str::<Vec<Value>>(values).unwrap() {
                assert_eq!(schema(source).check(&value).is_ok(), is_valid, "{value} against {source}");
            }
        }
    }
}

#[test]
fn a_fault_names_the_field_and_the_limit() {
    let found = schema(r#"{"properties": {"amount": {"minimum": 0.01}}}"#).check(&json!({"amount": 0}));
    assert_eq!(found.unwrap_err(), "data.amount: value is less than the minimum of 0.01");
}

#[test]
fn a_keyword_that_makes_no_sense_is_refused() {
    for source in [json!({"minimum": "1"}), json!({"multipleOf": 0}), json!({"type": "text"}), json!({"enum": 1})] {
        assert!(Schema::new(source.clone()).is_err(), "{source}");
    }
}
