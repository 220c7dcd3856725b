//! Checking what is submitted against an assignment's `fields`.

use casework_calendar::Date;
use casework_model::{Field, FieldKind, canonical};
use serde_json::{Map, Value};

use crate::error::invalid;
use crate::json::{brief, shorten};
use crate::turn::Turn;
use crate::{Id, Result, check_data};

impl Turn<'_> {
    /// Names every field at fault. With `complete`, a required field must have a value once the submission is merged
    /// into that flow's item or data.
    pub(super) fn check_fields(&self, fields: &[Field], data: Option<&Value>, complete: Option<Id>) -> Result<()> {
        data.map(|data| check_data(data, self.cx.limits)).transpose()?;
        let nothing = Map::new();
        let submitted = data.and_then(Value::as_object).unwrap_or(&nothing);
        let saved = complete.map(|flow| self.merge_target(Some(flow))).transpose()?;

        let strangers = submitted.keys().filter(|key| fields.iter().all(|field| field.name != **key)).take(10);
        let mut faults: Vec<_> =
            strangers.map(|key| format!("{} is not a field of this form", shorten(key.clone(), 100))).collect();
        for field in fields {
            let (name, given) = (&field.name, submitted.get(field.name.as_str()));
            if let Some(value) = given.filter(|value| !value.is_null())
                && let Some(wanted) = self.misfit(field, value)
            {
                faults.push(format!("expected {name} to be {wanted}, found {}", brief(value)));
            } else if let Some(saved) = saved.filter(|_| field.required)
                && given.or(saved.get(name.as_str())).is_none_or(is_blank)
            {
                faults.push(format!("{name} is required"));
            }
        }
        if faults.is_empty() { Ok(()) } else { Err(invalid(faults.join("; "))) }
    }

    /// What the field wants, if the value is not that.
    fn misfit(&self, field: &Field, value: &Value) -> Option<String> {
        let text = value.as_str();
        let (fits, wanted) = match field.kind {
            FieldKind::Text => (text.is_some(), "text"),
            FieldKind::Number => (value.is_number(), "a number"),
            FieldKind::Boolean => (value.is_boolean(), "true or false"),
            FieldKind::Date => (text.is_some_and(|text| text.parse::<Date>().is_ok()), "a date such as 2027-01-04"),
            FieldKind::Time => (
                text.is_some_and(|text| self.app.time_zone.parse_time(text).is_ok()),
                "a time such as 2027-01-04T09:00:00Z",
            ),
        };
        let is_choice =
            |choice: &Value| choice == value || (value.is_number() && canonical(choice) == canonical(value));
        if !fits {
            Some(wanted.into())
        } else if !field.choices.is_empty() && !field.choices.iter().any(is_choice) {
            Some(format!("one of {}", shorten(Value::from(field.choices.clone()).to_string(), 200)))
        } else {
            None
        }
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}
