//! Values during an evaluation. They borrow from the scope's JSON, and are cheap to clone.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use casework_calendar::{Duration, Instant};
use indexmap::IndexMap;
use serde_json::Value;

use super::budget::{Budget, ELEMENT, ENTRY, Outcome};
use super::clipped;
use super::pattern::Pattern;

/// Comparing, copying and dropping recurse, so what an expression builds may not nest without end.
const MAX_DEPTH: usize = 64;

#[derive(Clone)]
pub(super) enum Val<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// Any other number, as JSON writes it, which may be whole too. It is read only when it is worked with, so a copy
    /// keeps its digits.
    Decimal(Text<'a>),
    Text(Text<'a>),
    Bytes(Arc<Vec<u8>>),
    Time(Instant),
    /// CEL's duration, in milliseconds.
    Elapsed(i64),
    List(List<'a>),
    Map(Map<'a>),
    Optional(Option<Rc<Built<Val<'a>>>>),
    Type(&'static str),
    Duration(&'a Duration),
    Pattern(&'a Pattern),
}

#[derive(Clone)]
pub(super) enum Text<'a> {
    Borrowed(&'a str),
    Built(Rc<str>),
}

#[derive(Clone)]
pub(super) enum List<'a> {
    Borrowed(&'a [Value]),
    Built(Rc<Built<Vec<Val<'a>>>>),
}

#[derive(Clone)]
pub(super) enum Map<'a> {
    Borrowed(&'a serde_json::Map<String, Value>),
    Built(Rc<Built<Entries<'a>>>),
}

/// Each key as it was given, and its value, by the key's text.
pub(super) type Entries<'a> = IndexMap<Text<'a>, (Val<'a>, Val<'a>)>;

pub(super) struct Built<T> {
    pub content: T,
    depth: usize,
}

/// The depth of a new value that holds these.
fn depth_around<'v, 'a: 'v>(parts: impl IntoIterator<Item = &'v Val<'a>>) -> Outcome<usize> {
    let depths = parts.into_iter().map(|part| match part {
        Val::List(List::Built(built)) => built.depth,
        Val::Map(Map::Built(built)) => built.depth,
        Val::Optional(Some(built)) => built.depth,
        _ => 0,
    });
    let depth = 1 + depths.max().unwrap_or(0);
    if depth > MAX_DEPTH {
        return Err(format!("it nests lists and maps deeper than the limit of {MAX_DEPTH}"));
    }
    Ok(depth)
}

impl<'a> Val<'a> {
    pub fn text(text: impl Into<Rc<str>>) -> Self {
        Self::Text(Text::Built(text.into()))
    }

    pub fn list(content: Vec<Self>) -> Outcome<Self> {
        List::build(content).map(Self::List)
    }

    pub fn map(content: Entries<'a>) -> Outcome<Self> {
        let depth = depth_around(content.values().map(|(_, value)| value))?;
        Ok(Self::Map(Map::Built(Rc::new(Built { depth, content }))))
    }

    pub fn optional(value: Option<Self>) -> Outcome<Self> {
        let depth = depth_around(&value)?;
        Ok(Self::Optional(value.map(|content| Rc::new(Built { depth, content }))))
    }

    /// As a key of a map. JSON has only text keys, so other scalars stand for their text, which equal numbers share.
    pub fn key(&self, budget: &Budget) -> Outcome<Text<'a>> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Int(number) => Ok(Text::Built(number.to_string().into())),
            Self::Decimal(_) => Ok(Text::Built(self.decimal(budget)?.to_string().into())),
            Self::Bool(flag) => Ok(Text::Built(flag.to_string().into())),
            _ => Err(self.unexpected("text or a number as a key")),
        }
    }

    /// The name that CEL's `type` gives it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Decimal(_) => "double",
            Self::Text(_) | Self::Duration(_) | Self::Pattern(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::Time(_) => "google.protobuf.Timestamp",
            Self::Elapsed(_) => "google.protobuf.Duration",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Type(_) => "type",
        }
    }

    /// A few words for a message, however big the value is.
    pub fn describe(&self) -> String {
        match self {
            Self::Null => "null".into(),
            Self::Bool(flag) => flag.to_string(),
            Self::Int(number) => format!("the number {number}"),
            Self::Decimal(number) => format!("the number {}", clipped(number, 60)),
            Self::Text(text) => format!("the text {:?}", clipped(text, 40)),
            Self::Time(time) => format!("the time {time}"),
            Self::Elapsed(millis) => format!("the duration {}", Duration::from_millis(*millis)),
            Self::List(list) => format!("a list of {}", list.len()),
            Self::Map(_) => "a map".into(),
            Self::Optional(_) => "an optional value (end it with .orValue(...))".into(),
            Self::Type(name) => format!("the type {name}"),
            Self::Bytes(_) | Self::Duration(_) | Self::Pattern(_) => format!("a value of type {}", self.type_name()),
        }
    }

    pub fn unexpected(&self, wanted: &str) -> String {
        format!("expected {wanted}, found {}", self.describe())
    }

    pub fn to_json(&self, budget: &Budget) -> Outcome<Value> {
        budget.spend(ELEMENT)?;
        let copy = |text: &str| budget.spend_bytes(text.len()).map(|()| text.to_owned());
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Int(number) => Value::from(*number),
            Self::Decimal(number) => Value::Number(copy(number)?.parse().map_err(|_| self.unexpected("a number"))?),
            Self::Text(text) => Value::String(copy(text)?),
            Self::Time(time) => Value::String(time.to_string()),
            Self::Elapsed(millis) => Value::String(seconds_text(*millis)),
            Self::List(list) => list.iter().map(|item| item.to_json(budget)).collect::<Outcome<_>>()?,
            Self::Map(map) => {
                budget.spend(map.len() * ENTRY)?;
                map.entries().map(|(key, value)| Ok((copy(&key)?, value.to_json(budget)?))).collect::<Outcome<_>>()?
            }
            _ => return Err(self.unexpected("a result that JSON can hold")),
        })
    }
}

/// A duration as CEL writes it, which is also a duration of the case language.
pub(super) fn seconds_text(millis: i64) -> String {
    format!("{}s", millis as f64 / 1000.0)
}

impl<'a> From<&'a Value> for Val<'a> {
    fn from(value: &'a Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(number) => {
                number.as_i64().map_or_else(|| Self::Decimal(Text::Borrowed(number.as_str())), Self::Int)
            }
            Value::String(text) => Self::Text(Text::Borrowed(text)),
            Value::Array(items) => Self::List(List::Borrowed(items)),
            Value::Object(map) => Self::Map(Map::Borrowed(map)),
        }
    }
}

impl<'a> List<'a> {
    pub fn build(content: Vec<Val<'a>>) -> Outcome<Self> {
        Ok(Self::Built(Rc::new(Built { depth: depth_around(&content)?, content })))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Borrowed(items) => items.len(),
            Self::Built(built) => built.content.len(),
        }
    }

    pub fn get(&self, index: usize) -> Option<Val<'a>> {
        match self {
            Self::Borrowed(items) => items.get(index).map(Val::from),
            Self::Built(built) => built.content.get(index).cloned(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Val<'a>> {
        (0..self.len()).filter_map(|index| self.get(index))
    }
}

impl<'a> Map<'a> {
    pub fn len(&self) -> usize {
        match self {
            Self::Borrowed(map) => map.len(),
            Self::Built(built) => built.content.len(),
        }
    }

    pub fn get(&self, key: &str) -> Option<Val<'a>> {
        match self {
            Self::Borrowed(map) => map.get(key).map(Val::from),
            Self::Built(built) => built.content.get(key).map(|(_, value)| value.clone()),
        }
    }

    /// In the order written.
    pub fn entries(&self) -> Box<dyn Iterator<Item = (Text<'a>, Val<'a>)> + '_> {
        match self {
            Self::Borrowed(map) => Box::new(map.iter().map(|(key, value)| (Text::Borrowed(key), value.into()))),
            Self::Built(built) => Box::new(built.content.iter().map(|(key, (_, value))| (key.clone(), value.clone()))),
        }
    }

    /// As they were given, in the order written.
    pub fn keys(&self) -> Vec<Val<'a>> {
        match self {
            Self::Borrowed(map) => map.keys().map(|key| Val::Text(Text::Borrowed(key))).collect(),
            Self::Built(built) => built.content.values().map(|(key, _)| key.clone()).collect(),
        }
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Built(text) => text,
        }
    }
}

impl Borrow<str> for Text<'_> {
    fn borrow(&self) -> &str {
        self
    }
}

impl PartialEq for Text<'_> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Text<'_> {}

impl Hash for Text<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

pub(super) fn elapsed<'a>(millis: i128) -> Outcome<Val<'a>> {
    let fits = i64::try_from(millis).ok().filter(|millis| Duration::from_millis(*millis).nominal_millis() == *millis);
    fits.map(Val::Elapsed).ok_or_else(|| "expected a duration of at most 10,000 years, found a longer one".into())
}
