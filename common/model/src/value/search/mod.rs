//! A search's `where`: the part of the expression language that a database can answer.
//!
//! It means what the evaluator makes of it, but never fails: a comparison with a field that is absent or of another
//! type is false. Learn [`Condition`] first.

mod holds;
mod parse;

use std::cmp::Ordering;

use casework_calendar::Instant;
use serde_json::Value;

use super::{Expr, Segment};

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Always(bool),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
    Has(Field),
    Compare(Field, Comparison, Operand),
    /// The field equals one of these, none of which is `null`.
    In(Field, Vec<Value>),
    /// The field is a list with this element.
    HasElement(Field, Value),
    /// The field is a map with this key.
    HasKey(Field, String),
    StartsWith(Field, String),
    /// The field is a text with this part.
    Contains(Field, String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Field {
    Data(Vec<Segment>),
    /// One of [`CASE_FIELDS`].
    Case(&'static str, Kind),
}

/// What a field of `case` holds, unless it is `null`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    Whole,
    Time,
}

pub const CASE_FIELDS: [(&str, Kind); 12] = [
    ("id", Kind::Text),
    ("type", Kind::Text),
    ("version", Kind::Whole),
    ("status", Kind::Text),
    ("stage", Kind::Text),
    ("urgency", Kind::Whole),
    ("parent", Kind::Text),
    ("created_at", Kind::Time),
    ("created_by", Kind::Text),
    ("updated_at", Kind::Time),
    ("updated_by", Kind::Text),
    ("resolved_at", Kind::Time),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    Value(Value),
    /// A text beside it is read as a time.
    Time(Instant),
    /// Both sides are fields of the data, or one is a time of the case and the other may be a time.
    Field(Field),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }

    /// Whether it asks which comes first, which only booleans, numbers, texts and times can tell.
    pub fn is_ordering(self) -> bool {
        !matches!(self, Self::Equal | Self::NotEqual)
    }

    /// The comparison that says the same with its sides swapped.
    fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            same => same,
        }
    }
}

impl Field {
    /// The field that an expression is, if it only reads one of the data.
    pub fn read_by(expr: &Expr) -> Option<Self> {
        expr.data_path().filter(|path| !path.is_empty()).map(Self::Data)
    }

    pub fn is_time(&self) -> bool {
        matches!(self, Self::Case(_, Kind::Time))
    }
}
