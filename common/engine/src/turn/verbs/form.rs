//! Checking what is submitted against an assignment's `fields`.

use casework_calendar::Date;
use casework_model::{App, Fault, Field, FieldKind, Limits, canonical};
use serde_json::{Map, Value};

use crate::error::faulty;
use crate::json::{brief, shorten};
use crate::{Result, check_data};

/// Names every field at fault. With `saved`, a required field must have a value there or in the submission.
pub(in crate::turn) fn check_fields(
    app: &App,
    limits: &Limits,
    fields: &[Field],
    data: Option<&Value>,
    saved: Option<&Value>,
) -> Result<()> {
    data.map(|data| check_data(data, limits)).transpose()?;
    let nothing = Map::new();
    let submitted = data.and_then(Value::as_object).unwrap_or(&nothing);

    let mut faults = Vec::new();
    let mut add = |name: &str, message| faults.push(Fault { field: format!("data.{name}"), message });
    for key in submitted.keys().filter(|key| fields.iter().all(|field| field.name != **key)).take(10) {
        let key = shorten(key.clone(), 100);
        add(&key, format!("{key} is not a field of this form"));
    }
    for field in fields {
        let (name, given) = (&field.name, submitted.get(field.name.as_str()));
        if let Some(value) = given.filter(|value| !value.is_null())
            && let Some(wanted) = misfit(app, field, value)
        {
            add(name, format!("expected {name} to be {wanted}, found {}", brief(value)));
        } else if let Some(saved) = saved.filter(|_| field.required)
            && given.or(saved.get(name.as_str())).is_none_or(is_blank)
        {
            add(name, format!("{name} is required"));
        }
    }
    let messages: Vec<_> = faults.iter().map(|fault| fault.message.as_str()).collect();
    if faults.is_empty() { Ok(()) } else { Err(faulty(messages.join("; "), faults)) }
}

/// What the field wants, if the value is not that.
fn misfit(app: &App, field: &Field, value: &Value) -> Option<String> {
    let text = value.as_str();
    let (fits, wanted) = match field.kind {
        FieldKind::Text => (text.is_some(), "text"),
        FieldKind::Number => (value.is_number(), "a number"),
        FieldKind::Boolean => (value.is_boolean(), "true or false"),
        FieldKind::Date => (text.is_some_and(|text| text.parse::<Date>().is_ok()), "a date such as 2027-01-04"),
        FieldKind::Time => {
            (text.is_some_and(|text| app.time_zone.parse_time(text).is_ok()), "a time such as 2027-01-04T09:00:00Z")
        }
    };
    let is_choice = |choice: &Value| choice == value || (value.is_number() && canonical(choice) == canonical(value));
    if !fits {
        Some(wanted.into())
    } else if !field.choices.is_empty() && !field.choices.iter().any(is_choice) {
        Some(format!("one of {}", shorten(Value::from(field.choices.clone()).to_string(), 200)))
    } else {
        None
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}
