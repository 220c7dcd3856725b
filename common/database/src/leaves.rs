//! A case's data as one flat JSON object of texts, which both databases search alike and exactly.
//!
//! Each place in the data has a key, the hash of its path, and a *leaf*: a letter for the value's type, then text that
//! sorts as such values do. So comparing two leaves of one type compares the values, whatever a database would make of
//! long decimals, NULs or collation. A text that is a time has a second key, for its milliseconds.

use std::fmt::Write as _;

use casework_calendar::Zone;
use casework_model::{Decimal, Name, Segment};
use serde_json::{Number, Value};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::text::{escape, unescape};

pub(crate) const NULL: char = 'a';
pub(crate) const BOOL: char = 'b';
/// Followed by the [`element`] of each of its values.
pub(crate) const LIST: char = 'l';
/// Followed by a hash of its entries.
pub(crate) const MAP: char = 'm';
pub(crate) const NUMBER: char = 'n';
pub(crate) const TEXT: char = 's';

/// Added to a number's exponent, which is within a thousand of zero.
const BIAS: i64 = 5000;

/// The hash of a path. It has nothing of users' text in it, so it can stand in SQL.
#[derive(Clone, Copy)]
pub(crate) struct Place(u64);

impl Place {
    const DATA: Self = Self(0);
    const INDEX: Self = Self(1);

    pub fn of(path: &[Segment]) -> Self {
        path.iter().fold(Self::DATA, |place, segment| match segment {
            Segment::Key(key) => place.child(key),
            Segment::Index(index) => place.child(&index.to_string()),
        })
    }

    /// Where the value of one of the type's `index` is.
    pub fn of_index(name: &str) -> Self {
        Self::INDEX.child(name)
    }

    /// Callers choose keys, so the hash is one in which they cannot make a key that hides another.
    pub fn child(self, key: &str) -> Self {
        let mut hash = ring::digest::Context::new(&ring::digest::SHA256);
        hash.update(&self.0.to_be_bytes());
        hash.update(key.as_bytes());
        Self(hash.finish().as_ref()[..8].iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
    }

    pub fn key(self) -> String {
        format!("k{:016x}", self.0)
    }

    pub fn time_key(self) -> String {
        format!("t{:016x}", self.0)
    }
}

/// The leaves of a case.
pub(crate) fn of(data: &Value, indexed: &[(Name, String)], zone: &Zone) -> String {
    let mut json = String::new();
    let mut add = |key: String, leaf: &str| {
        _ = write!(json, "{}\"{key}\":{}", if json.is_empty() { '{' } else { ',' }, Value::from(leaf));
    };
    for (key, value) in data.as_object().into_iter().flatten() {
        walk(value, Place::DATA.child(key), &mut |place, value, leaf| {
            add(place.key(), leaf);
            let starts_as_a_year =
                |text: &&str| text.trim_start().starts_with(|it: char| it.is_ascii_digit() || "+-".contains(it));
            if let Some(Ok(time)) = value.as_str().filter(starts_as_a_year).map(|text| zone.parse_time(text)) {
                add(place.time_key(), &time.millis().to_string());
            }
        });
    }
    for (name, value) in indexed {
        add(Place::of_index(name).key(), &escape(value));
    }
    if json.is_empty() { "{}".into() } else { json + "}" }
}

/// Equal values have the same leaf.
pub(crate) fn leaf(value: &Value) -> String {
    walk(value, Place::DATA, &mut |_, _, _| {})
}

/// What the leaf of a list contains if the list has the value with this leaf.
pub(crate) fn element(leaf: &str) -> String {
    format!(",{:016x}", xxh3_64(leaf.as_bytes()))
}

/// Gives a value and all that is in it to `visit`, and returns its leaf.
fn walk(value: &Value, place: Place, visit: &mut impl FnMut(Place, &Value, &str)) -> String {
    let leaf = match value {
        Value::Null => NULL.into(),
        Value::Bool(flag) => format!("{BOOL}{}", u8::from(*flag)),
        Value::Number(number) => number_leaf(number),
        Value::String(text) => format!("{TEXT}{}", escape(text)),
        Value::Array(items) => items.iter().enumerate().fold(LIST.into(), |list: String, (index, item)| {
            list + &element(&walk(item, place.child(&index.to_string()), visit))
        }),
        Value::Object(map) => {
            let entry = |(key, value): (&String, _)| {
                xxh3_64_with_seed(walk(value, place.child(key), visit).as_bytes(), xxh3_64(key.as_bytes()))
            };
            format!("{MAP}{:016x}", map.iter().map(entry).fold(0, u64::wrapping_add))
        }
    };
    visit(place, value, &leaf);
    leaf
}

/// The sign, the place of the first digit, and the digits. Below zero the last two are reversed, and the digits end with
/// a character that sorts after them all, as -0.12 is above -0.123.
fn number_leaf(number: &Number) -> String {
    let text = number.as_str();
    let (mantissa, exponent) =
        text.trim_start_matches('-').split_once(['e', 'E']).unwrap_or((text.trim_start_matches('-'), "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = [whole, fraction].concat();
    let digits = all.trim_start_matches('0');
    let place = exponent.parse::<i64>().unwrap_or(0).saturating_add(digits.len() as i64 - fraction.len() as i64);
    let (place, digits) = (place.clamp(1 - BIAS, BIAS - 1), digits.trim_end_matches('0'));
    match text.starts_with('-') {
        _ if digits.is_empty() => format!("{NUMBER}1"),
        true => format!("{NUMBER}0{:04}{}~", BIAS - place, reversed(digits)),
        false => format!("{NUMBER}2{:04}{digits}", BIAS + place),
    }
}

fn reversed(digits: &str) -> String {
    digits.bytes().filter(u8::is_ascii_digit).map(|digit| char::from(b'9' - digit + b'0')).collect()
}

/// The boolean, number or text that a leaf stands for.
pub(crate) fn value(leaf: &str) -> Option<Value> {
    let mut letters = leaf.chars();
    let (kind, rest) = (letters.next()?, letters.as_str());
    let place = || rest.get(1..5)?.parse::<i64>().ok();
    let number = match (kind, rest.get(..1)) {
        (BOOL, _) => return Some((rest == "1").into()),
        (TEXT, _) => return Some(unescape(rest).into()),
        (NUMBER, Some("0")) => format!("-0.{}e{}", reversed(rest.get(5..)?), BIAS - place()?),
        (NUMBER, Some("2")) => format!("0.{}e{}", rest.get(5..)?, place()? - BIAS),
        (NUMBER, _) => "0".into(),
        _ => return None,
    };
    number.parse::<Decimal>().ok()?.to_string().parse().ok().map(Value::Number)
}
