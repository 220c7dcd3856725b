use std::fmt;
use std::str::FromStr;

use minicbor::{Decode, Encode};

use super::{ExprError, clipped};

const MAX_SEGMENTS: usize = 64;

/// A place that a step can write to, such as `data.lines[0].total`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Path {
    pub root: Root,
    pub segments: Vec<Segment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    Data,
    Item,
    Params,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
#[cbor(flat)]
pub enum Segment {
    #[n(0)]
    Key(#[n(0)] crate::Name),
    #[n(1)]
    Index(#[n(0)] u32),
}

impl Root {
    const ALL: [Self; 3] = [Self::Data, Self::Item, Self::Params];

    pub fn name(self) -> &'static str {
        match self {
            Self::Data => "data",
            Self::Item => "item",
            Self::Params => "params",
        }
    }
}

impl FromStr for Path {
    type Err = ExprError;

    fn from_str(text: &str) -> Result<Self, ExprError> {
        if text.starts_with('=') {
            return Err(ExprError::new("expected a path such as data.total, found an expression: remove the `=`", 0));
        }
        let (name, mut rest) = word(text);
        let Some(root) = Root::ALL.into_iter().find(|root| root.name() == name) else {
            let found = clipped(text, 60);
            let message = format!("expected a path that starts with data, item or params, found `{found}`");
            let mut error = ExprError::new(message, 0).suggesting(name, Root::ALL.map(Root::name));
            error.suggestion = error.suggestion.or_else(|| (!name.is_empty()).then(|| format!("data.{found}")));
            return Err(error);
        };
        let mut segments = Vec::new();
        while !rest.is_empty() {
            let error = |message: String| ExprError::new(message, text.len() - rest.len());
            if segments.len() == MAX_SEGMENTS {
                return Err(error(format!("expected a path of at most {MAX_SEGMENTS} parts, found more")));
            }
            let (next, after) = segment(rest).ok_or_else(|| {
                error(format!("expected .name, [0] or [\"a name\"] in a path, found `{}`", clipped(rest, 60)))
            })?;
            segments.push(next);
            rest = after;
        }
        Ok(Self { root, segments })
    }
}

/// The plain name that a text starts with, and the rest.
fn word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').unwrap_or(text.len()))
}

fn segment(text: &str) -> Option<(Segment, &str)> {
    if let Some(after) = text.strip_prefix('.') {
        let (name, rest) = word(after);
        return (!name.is_empty()).then(|| (Segment::Key(name.into()), rest));
    }
    let inside = text.strip_prefix('[')?;
    if inside.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(inside).into_iter();
        let key = strings.next()?.ok()?;
        return Some((Segment::Key(key), inside[strings.byte_offset()..].strip_prefix(']')?));
    }
    if let Some(quoted) = inside.strip_prefix('\'') {
        let (key, rest) = quoted.split_once("']")?;
        return Some((Segment::Key(key.into()), rest));
    }
    let (index, rest) = inside.split_once(']')?;
    Some((Segment::Index(index.parse().ok()?), rest))
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) if !key.is_empty() && word(key).1.is_empty() => write!(f, ".{key}"),
            Self::Key(key) => write!(f, "[{}]", serde_json::Value::from(key.as_str())),
            Self::Index(index) => write!(f, "[{index}]"),
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.root.name())?;
        self.segments.iter().try_for_each(|segment| segment.fmt(f))
    }
}
