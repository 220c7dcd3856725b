//! Schemas for values whose own types cannot derive one: those of the language, and JSON that is read by hand.

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FieldType {
    Text,
    Number,
    Boolean,
    Date,
    Time,
    Textarea,
    File,
}

/// A place in a case's data that an event changed. `null` stands for a value that is absent.
#[derive(Serialize, ToSchema)]
pub struct DataChange {
    /// Such as `data.lines[2].amount`.
    path: String,
    from: Value,
    to: Value,
    /// Which of `from` and `to` were too long to keep or have been redacted, and are `null` for that reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    omitted: Vec<String>,
}

/// `7` and `"7"` mean the same.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum TextOrNumber {
    Text(String),
    Number(f64),
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum IndexValue {
    Text(String),
    Number(f64),
    Boolean(bool),
}

/// A case to depend on.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum Prerequisite {
    Id(TextOrNumber),
    WithStatus(RequiredStatus),
}

#[derive(Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RequiredStatus {
    case: TextOrNumber,
    /// The status with which it must be resolved.
    status: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OperationKind {
    Retry,
    Skip,
    Migrate,
    Recalculate,
    Retain,
    Bulk,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum LateState {
    PastGoal,
    PastDeadline,
}

/// A fault in data, which has a `field`, or an error in an application, which has the rest.
#[derive(Serialize, ToSchema)]
pub struct Fault {
    message: String,
    /// Such as `data.lines.0.price`.
    field: Option<String>,
    file: Option<String>,
    line: Option<u32>,
    column: Option<u32>,
    length: Option<u32>,
    /// What was probably meant.
    suggestion: Option<String>,
}
