//! A search's `where`: the part of the expression language that a database can answer.
//!
//! It means what the evaluator makes of it, but never fails: a comparison with a field that is absent or of another
//! type is false. Learn [`Condition`] first.

mod holds;
mod parse;

use casework_calendar::Instant;
use serde_json::Value;

pub use super::tree::Comparison;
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
    Case(&'static str, FieldType),
}

/// What a field of `case` holds, unless it is `null`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldType {
    Text,
    Whole,
    Time,
}

pub const CASE_FIELDS: [(&str, FieldType); 12] = [
    ("id", FieldType::Text),
    ("type", FieldType::Text),
    ("version", FieldType::Whole),
    ("status", FieldType::Text),
    ("stage", FieldType::Text),
    ("urgency", FieldType::Whole),
    ("parent", FieldType::Text),
    ("created_at", FieldType::Time),
    ("created_by", FieldType::Text),
    ("updated_at", FieldType::Time),
    ("updated_by", FieldType::Text),
    ("resolved_at", FieldType::Time),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    Value(Value),
    /// A text beside it is read as a time.
    Time(Instant),
    /// Both sides are fields of the data, or one is a time of the case and the other may be a time.
    Field(Field),
}

impl Field {
    /// The field that an expression is, if it only reads one of the data.
    pub fn read_by(expr: &Expr) -> Option<Self> {
        expr.data_path().filter(|path| !path.is_empty()).map(Self::Data)
    }

    pub fn is_time(&self) -> bool {
        matches!(self, Self::Case(_, FieldType::Time))
    }
}
