//! Users' JSON kept as its text. Parsed, it can be fifty times as large, so it is parsed only where it is read.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use minicbor::{Decode, Decoder, Encode, Encoder, decode, encode};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use super::exact::NUMBER_KEY;

/// Some valid JSON. Clones share the text. Using it as a [`Value`] parses it, and keeps that until it is dropped.
#[derive(Default)]
pub struct Json {
    /// Absent for `null`.
    text: Option<Arc<Box<RawValue>>>,
    parsed: OnceLock<Box<Value>>,
}

impl Json {
    /// The text of anything that can be written as JSON; else `null`.
    pub fn of(value: &impl Serialize) -> Self {
        to_raw_value(value).map(Self::from).unwrap_or_default()
    }

    /// Checks a text without parsing it.
    pub fn from_text(text: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(text)
    }

    pub fn text(&self) -> &str {
        self.text.as_ref().map_or("null", |text| text.get())
    }

    /// The length of its text; 0 for `null`.
    pub fn bytes(&self) -> usize {
        self.text.as_ref().map_or(0, |text| text.get().len())
    }

    pub fn is_null(&self) -> bool {
        self.text.is_none()
    }

    /// Parses it, and keeps nothing. Only text from outside can fail: it may be too deep, or have half a character.
    pub fn parse(&self) -> serde_json::Result<Value> {
        Lean::parse(self.text().as_bytes())
    }

    /// As [`parse`](Self::parse), for what was once a value.
    pub fn value(&self) -> Value {
        self.parse().unwrap_or_default()
    }
}

/// How many bytes of some JSON are neither white space nor within a string. These are what parsing multiplies.
pub fn structure_bytes(text: &[u8]) -> usize {
    let (mut count, mut in_string, mut is_escaped) = (0, false, false);
    for &byte in text {
        count += usize::from(!in_string && !byte.is_ascii_whitespace());
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
    }
    count
}

impl Deref for Json {
    type Target = Value;

    fn deref(&self) -> &Value {
        if self.is_null() { &Value::Null } else { self.parsed.get_or_init(|| Box::new(self.value())) }
    }
}

impl From<Box<RawValue>> for Json {
    fn from(text: Box<RawValue>) -> Self {
        Self { text: (text.get() != "null").then(|| Arc::new(text)), parsed: OnceLock::new() }
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        if value.is_null() { Self::default() } else { Self::of(&value) }
    }
}

impl Clone for Json {
    fn clone(&self) -> Self {
        Self { text: self.text.clone(), parsed: OnceLock::new() }
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.text())
    }
}

impl AsRef<[u8]> for Json {
    fn as_ref(&self) -> &[u8] {
        self.text().as_bytes()
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(Self::from)
    }
}

/// It is stored as its text, `null` being the empty text.
impl<C> Encode<C> for Json {
    fn encode<W: encode::Write>(&self, encoder: &mut Encoder<W>, _: &mut C) -> Result<(), encode::Error<W::Error>> {
        encoder.bytes(if self.is_null() { &[] } else { self.as_ref() })?.ok()
    }

    fn is_nil(&self) -> bool {
        self.is_null()
    }
}

impl<C> Decode<'_, C> for Json {
    fn decode(decoder: &mut Decoder, _: &mut C) -> Result<Self, decode::Error> {
        match decoder.bytes()? {
            [] => Ok(Self::default()),
            text => Self::from_text(text).map_err(decode::Error::message),
        }
    }

    fn nil() -> Option<Self> {
        Some(Self::default())
    }
}

/// A value that is parsed with no spare capacity. serde_json gives every list and map room for about four entries,
/// which makes 1 MB of `[[[0]]]` 160 MB rather than 40.
pub struct Lean(pub Value);

impl Lean {
    pub fn parse(text: &[u8]) -> serde_json::Result<Value> {
        // Giving the spare capacity back takes time, which a short text does not repay.
        if text.len() < 4096 { serde_json::from_slice(text) } else { serde_json::from_slice(text).map(|Self(v)| v) }
    }
}

impl<'de> Deserialize<'de> for Lean {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LeanVisitor).map(Self)
    }
}

struct LeanVisitor;

macro_rules! visit_scalars {
    ($($visit:ident($kind:ty)),+) => {
        $(fn $visit<E>(self, scalar: $kind) -> Result<Value, E> {
            Ok(scalar.into())
        })+
    };
}

impl<'de> Visitor<'de> for LeanVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any JSON")
    }

    visit_scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Lean(item)) = access.next_element()? {
            if items.is_empty() {
                items.reserve_exact(1);
            }
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = access.next_key::<String>()? {
            if entries.is_empty() && key == NUMBER_KEY {
                return access.next_value::<String>()?.parse().map(Value::Number).map_err(de::Error::custom);
            }
            entries.push((key, access.next_value::<Lean>()?.0));
        }
        let mut map = Map::with_capacity(entries.len());
        map.extend(entries);
        Ok(Value::Object(map))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lean_value_is_the_one_that_serde_json_reads() {
        let text =
            r#"{"b": [[0], -0, 1.50, 1E400, -7, 123456789012345678901234567890], "a": {"": null}, "b": [true, "\n"]}"#;
        for text in [text, &text.replacen("\"b\"", "\"c\"", 1)] {
            let (Lean(lean), plain): (_, Value) =
                (serde_json::from_str(text).unwrap(), serde_json::from_str(text).unwrap());
            assert_eq!(lean.to_string(), plain.to_string());
        }
    }

    #[test]
    fn structure_leaves_out_white_space_and_what_strings_hold() {
        assert_eq!(structure_bytes(br#"{ "a\"[": [10, "\\"] }"#), r#"{":[10,"]}"#.len());
    }
}
