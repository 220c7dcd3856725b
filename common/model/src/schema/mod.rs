//! The JSON Schema that a case type may lay down for its data.

mod exact;
mod faults;

use std::fmt;

use casework_calendar::{Duration, Zone};
pub use faults::Fault;
use jsonschema::{ValidationOptions, Validator, formats};
use serde_json::Value;

pub struct Schema {
    source: Value,
    validator: Validator,
    /// Fails at each value that is `readOnly`, which is how they are found. Absent if the schema never says so.
    read_only: Option<Validator>,
    has_any_of: bool,
}

/// Who changes the data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writer {
    /// A schedule, or an action that a flow has called. It may set what is `readOnly`.
    Application,
    Request,
}

impl Schema {
    /// References to other documents are refused: nothing is ever fetched.
    pub fn new(source: Value) -> Result<Self, String> {
        let build = |options: ValidationOptions| {
            let built = with_formats(options).offline().build(&source);
            built.map_err(|error| format!("{}: {error}", faults::dotted("schema", error.instance_path().as_str())))
        };
        let validator = build(exact::options())?;
        let text = source.to_string();
        let (marks, has_any_of) = (text.contains("\"readOnly\":true"), text.contains("\"anyOf\":"));
        let read_only = marks.then(|| build(exact::failing_on_read_only())).transpose()?;
        Ok(Self { source, validator, read_only, has_any_of })
    }

    pub fn source(&self) -> &Value {
        &self.source
    }

    pub(crate) fn validator(&self) -> &Validator {
        &self.validator
    }

    /// Checks the data of a new case.
    pub fn check(&self, data: &Value) -> Result<(), String> {
        let faults = self.faults(None, data, Writer::Request);
        if faults.is_empty() { Ok(()) } else { Err(Fault::summary(&faults)) }
    }

    /// The faults that a change brings. Flows are not bound by the schema, so there may have been others before it.
    pub fn faults(&self, before: Option<&Value>, after: &Value, writer: Writer) -> Vec<Fault> {
        let mut found = faults::brought(&self.validator, before, after);
        if let (Some(read_only), Writer::Request) = (&self.read_only, writer) {
            found.extend(faults::read_only_changes(
                read_only,
                self.has_any_of.then_some(&self.validator),
                before,
                after,
            ));
        }
        found
    }
}

/// Times and durations may also be spelt as the rest of the language spells them.
fn with_formats(options: ValidationOptions<'_>) -> ValidationOptions<'_> {
    let is_time = |text: &str| Zone::utc().parse_time(text).is_ok();
    options
        .should_validate_formats(true)
        .with_format("date-time", move |text: &str| formats::is_valid_datetime(text) || is_time(text))
        .with_format("time", move |text: &str| {
            formats::is_valid_time(text) || (text.contains(':') && is_time(&format!("2000-01-01T{text}")))
        })
        .with_format("duration", |text: &str| formats::is_valid_duration(text) || text.parse::<Duration>().is_ok())
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schema").field(&self.source).finish()
    }
}
