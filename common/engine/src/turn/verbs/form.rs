//! Forms: showing their `fields`, and checking what is submitted to them.

use casework_calendar::Date;
use casework_model::{App, Fault, Field, FieldKind, Limits, Template, canonical};
use serde_json::{Map, Value};

use crate::error::{attempt, faulty};
use crate::json::{brief, shorten};
use crate::names::{expected, one_or_more};
use crate::turn::{Eval, Turn};
use crate::view::FieldView;
use crate::{Actor, Id, Json, Result, check_case_size, check_data, check_value};

impl Eval<'_> {
    /// A form as the person to whom the case is shown sees it. Each of many fields may have the same long list as its
    /// choices, so they are added to `bytes`, which is limited.
    pub fn show_fields(self, fields: &[Field], bytes: &mut usize) -> Result<Vec<FieldView>> {
        let to = self.cx.facts.shown_to.as_ref();
        let show = |field: &Field| {
            let choices = match field.choices.as_ref().map(Template::literal) {
                None => Json::of(&[(); 0]),
                Some(Some(fixed)) => Json::of(fixed),
                Some(None) => Json::of(&attempt(self.choices(field, to))?.unwrap_or_default().unwrap_or_default()),
            };
            *bytes += choices.bytes();
            check_case_size(*bytes, self.cx.limits.case_bytes)?;
            let (name, label) = (field.name.to_string(), field.label.clone());
            Ok(FieldView { name, kind: field.kind, required: field.required, label, choices })
        };
        fields.iter().map(show).collect()
    }

    /// Works out a field's `choices` for one person. `null` is as good as none.
    fn choices(self, field: &Field, actor: Option<&Actor>) -> Result<Option<Vec<Value>>> {
        let (Some(choices), locals) = (&field.choices, self.locals_for(actor)) else { return Ok(None) };
        let value = self.with(&locals).value(choices)?;
        check_value(&value, self.cx.limits)?;
        for choice in one_or_more(&value) {
            if let Some(wanted) = wrong_kind(self.app, field, choice) {
                return Err(expected(&format!("each choice to be {wanted}"), choice));
            }
        }
        Ok((!value.is_null()).then(|| one_or_more(&value).to_vec()))
    }
}

impl Turn<'_> {
    /// Checks what the actor of this input submits to a form, which is a flow's or else the case's.
    pub(super) fn check_form(
        &self,
        flow: Option<Id>,
        fields: &[Field],
        data: Option<&Value>,
        saved: Option<&Value>,
    ) -> Result<()> {
        let eval = flow.map_or(Ok(self.in_case()), |flow| self.in_flow(flow))?;
        check_fields(self.app, self.cx.limits, Some((eval, &self.run.actor)), fields, data, saved)
    }
}

/// Names every field at fault. With `saved`, a required field must have a value there or in the submission.
///
/// `at` is the form's place in a case, and who submits. Without it, neither files nor the choices of an expression are tested.
pub(in crate::turn) fn check_fields(
    app: &App,
    limits: &Limits,
    at: Option<(Eval, &Actor)>,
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
            && let Some(message) = misfit(app, at, field, value)?
        {
            add(name, message);
        } else if let Some(saved) = saved.filter(|_| field.required)
            && given.or(saved.get(name.as_str())).is_none_or(is_blank)
        {
            add(name, format!("{name} is required"));
        }
    }
    let messages: Vec<_> = faults.iter().map(|fault| fault.message.as_str()).collect();
    if faults.is_empty() { Ok(()) } else { Err(faulty(messages.join("; "), faults)) }
}

/// Why a field does not take a value, if it does not.
fn misfit(app: &App, at: Option<(Eval, &Actor)>, field: &Field, value: &Value) -> Result<Option<String>> {
    let name = &field.name;
    let refuse = |wanted: &str| Ok(Some(format!("expected {name} to be {wanted}, found {}", brief(value))));
    if let Some(wanted) = wrong_kind(app, field, value) {
        return refuse(wanted);
    }
    if let (FieldKind::File, Some((eval, _)), Some(file)) = (field.kind, at, value.as_str())
        && !is_blank(value)
        && eval.case.file(file)?.is_none()
    {
        return refuse("the name of one of the case's files");
    }
    let worked_out;
    let choices = match (field.choices.as_ref().map(Template::literal), at) {
        (Some(Some(fixed)), _) => one_or_more(fixed),
        (Some(None), Some((eval, actor))) => {
            worked_out = attempt(eval.choices(field, Some(actor)))?;
            match &worked_out {
                Ok(Some(choices)) => choices,
                Ok(None) => return Ok(None),
                Err(error) => return Ok(Some(format!("the `choices` of {name} cannot be worked out: {error}"))),
            }
        }
        (None, _) | (Some(None), None) => return Ok(None),
    };
    let is_choice = |choice: &Value| choice == value || (value.is_number() && canonical(choice) == canonical(value));
    match choices {
        [] => refuse("left out, as it has no choices now"),
        _ if choices.iter().any(is_choice) => Ok(None),
        _ => refuse(&format!("one of {}", shorten(Json::of(&choices).text().into(), 200))),
    }
}

/// What the field's type wants, if the value is not that.
fn wrong_kind(app: &App, field: &Field, value: &Value) -> Option<&'static str> {
    let text = value.as_str();
    let (fits, wanted) = match field.kind {
        FieldKind::Text | FieldKind::Textarea => (text.is_some(), "text"),
        FieldKind::File => (text.is_some(), "the name of a file"),
        FieldKind::Number => (value.is_number(), "a number"),
        FieldKind::Boolean => (value.is_boolean(), "true or false"),
        FieldKind::Date => (text.is_some_and(|text| text.parse::<Date>().is_ok()), "a date such as 2027-01-04"),
        FieldKind::Time => {
            (text.is_some_and(|text| app.time_zone.parse_time(text).is_ok()), "a time such as 2027-01-04T09:00:00Z")
        }
    };
    (!fits).then_some(wanted)
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}
