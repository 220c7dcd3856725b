//! Matching what a scenario expects against what was found.

use casework_service::calendar::Instant;
use casework_service::model::{Node, number_text};
use serde_json::Value;

use super::failure::{Failure, show, unknown};

/// Below these keys the fields are the user's, and one that is absent reads as null.
const FREE_FORM: [&str; 2] = ["data", "inputs"];

/// Maps match on the keys given, lists whole and in order, and times as instants. `place` names `actual`.
pub fn check(expected: &Node, actual: &Value, place: &str) -> Result<(), Failure> {
    check_within(expected, actual, place, false)
}

fn check_within(expected: &Node, actual: &Value, place: &str, is_free_form: bool) -> Result<(), Failure> {
    match (expected.entries(), expected.items(), actual) {
        (Some(entries), _, Value::Object(fields)) => entries.iter().try_for_each(|(key, value)| {
            let name = key.key();
            if !is_free_form && !fields.contains_key(name) {
                let known: Vec<_> = fields.keys().map(String::as_str).collect();
                let failure = unknown("field", key, &known);
                return Err(Failure { message: format!("{place}: {}", failure.message), ..failure });
            }
            check_within(value, &actual[name], &format!("{place}.{name}"), is_free_form || FREE_FORM.contains(&name))
        }),
        (_, Some(items), Value::Array(found)) if items.len() == found.len() => {
            let mut pairs = items.iter().zip(found).enumerate();
            pairs.try_for_each(|(at, (item, found))| check_within(item, found, &format!("{place}[{at}]"), is_free_form))
        }
        _ if same(&expected.to_json(), actual) => Ok(()),
        _ => Err(mismatch(expected, actual, place)),
    }
}

pub fn mismatch(expected: &Node, actual: &Value, place: &str) -> Failure {
    Failure::at(expected, format!("{place}: expected {}, found {}", show(&expected.to_json()), show(actual)))
}

fn same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) => number_text(one) == number_text(other),
        (Value::String(one), Value::String(other)) if one != other => {
            matches!((one.parse::<Instant>(), other.parse::<Instant>()), (Ok(one), Ok(other)) if one == other)
        }
        _ => one == other,
    }
}
