//! Numbers in JSON, which keep the digits that they were written with. So `10` and `10.0` differ as `Value`s.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::{Number, Value};

use super::Decimal;
use super::decimal::MAX_DIGITS;

/// serde_json takes an object with one of these keys for a wrapper of its own, and reads something else in its place.
const RESERVED_KEYS: [&str; 2] = [NUMBER_KEY, "$serde_json::private::RawValue"];
pub(super) const NUMBER_KEY: &str = "$serde_json::private::Number";

/// Any of a key's characters may be written as an escape.
static RESERVED_IN_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let either_way = |byte: u8| format!(r"(?:\x{byte:02x}|\\u00(?i:{byte:02x}))");
    let keys = RESERVED_KEYS.map(|key| key.bytes().map(either_way).collect::<String>());
    Regex::new(&format!(r#"(?-u)"(?:{})"\s*:"#, keys.join("|"))).expect("the pattern is fixed")
});

/// The one text of all the numbers that equal this one: `10` for `10.0` and for `1e1`.
pub fn number_text(number: &Number) -> String {
    match number.as_i64() {
        Some(whole) => whole.to_string(),
        None => Decimal::of(number).map_or_else(|| number.to_string(), |number| number.to_string()),
    }
}

/// The number as 0.1.0 wrote a double into indexes and fingerprints: `10.0` for `10`. `None` if no double is written
/// with its value.
pub fn double_text(number: &Number) -> Option<String> {
    let double = Number::from_f64(number.as_f64()?)?;
    (Decimal::of(&double) == Decimal::of(number)).then(|| double.to_string())
}

/// The text that goes into fingerprints and imported ids. Those are stored, so a fraction is spelt as 0.1.0 spelt it
/// unless that would lose digits.
pub fn lasting_text(number: &Number) -> String {
    double_text(number).filter(|_| number.is_f64()).unwrap_or_else(|| number_text(number))
}

/// A copy whose numbers are written as [`number_text`] does, to compare or hash.
pub fn canonical(value: &Value) -> Value {
    respelt(value, number_text)
}

pub fn respelt(value: &Value, spell: fn(&Number) -> String) -> Value {
    match value {
        Value::Number(number) => spell(number).parse().map_or_else(|_| value.clone(), Value::Number),
        Value::Array(items) => items.iter().map(|item| respelt(item, spell)).collect(),
        Value::Object(map) => map.iter().map(|(key, value)| (key, respelt(value, spell))).collect(),
        _ => value.clone(),
    }
}

/// Refuses a number that is too long to work with, and a key that could not be read again.
pub fn check_storable(value: &Value) -> Result<(), String> {
    match value {
        Value::Number(number) if number.as_str().len() as i64 > MAX_DIGITS || number.as_str().contains('e') => {
            number.as_str().parse::<Decimal>().map(drop)
        }
        Value::Array(items) => items.iter().try_for_each(check_storable),
        Value::Object(map) => map.iter().try_for_each(|(key, value)| check_key(key).and(check_storable(value))),
        _ => Ok(()),
    }
}

pub fn check_key(key: &str) -> Result<(), String> {
    if RESERVED_KEYS.contains(&key) { Err(reserved()) } else { Ok(()) }
}

/// Refuses JSON from outside that parsing would alter. Once it is parsed, nothing shows that it had a reserved key.
pub fn check_json_text(text: &[u8]) -> Result<(), String> {
    if RESERVED_IN_TEXT.is_match(text) { Err(reserved()) } else { Ok(()) }
}

#[cold]
fn reserved() -> String {
    format!("expected keys that can be stored, found {}, which are reserved", RESERVED_KEYS.join(" or "))
}
