//! Reading values from expressions and requests as names and statuses.

use casework_model::{Decimal, Name, check_name, is_resolved, normalize, number_text};
use minicbor::{Decoder, decode};
use serde_json::Value;

use crate::error::invalid;
use crate::json::brief;
use crate::{Halt, Result};

pub(crate) fn expected(what: &str, found: &Value) -> Halt {
    invalid(format!("expected {what}, found {}", brief(found)))
}

/// A list's elements; none for `null`; else the value alone.
pub(crate) fn one_or_more(value: &Value) -> &[Value] {
    match value {
        Value::Array(values) => values,
        Value::Null => &[],
        value => std::slice::from_ref(value),
    }
}

/// Whole numbers pass as names, since keys and operators often are.
pub(crate) fn name(value: &Value, what: &str) -> Result<Name> {
    match value {
        Value::String(text) => checked_name(text, what),
        Value::Number(number) if Decimal::of(number).is_some_and(|number| number.is_whole()) => {
            checked_name(&number_text(number), what)
        }
        value => Err(expected(&format!("the name of {what}"), value)),
    }
}

pub(crate) fn checked_name(text: &str, what: &str) -> Result<Name> {
    check_name(text).map_err(|why| invalid(format!("not a valid name for {what}: {why}")))?;
    Ok(text.into())
}

/// For people, workbaskets, statuses and signals, which no definition spells for all to copy.
pub(crate) fn normal_name(text: &str, what: &str) -> Result<Name> {
    checked_name(&normalize(text), what)
}

/// As [`name`], for what [`normal_name`] takes.
pub(crate) fn normal_name_in(value: &Value, what: &str) -> Result<Name> {
    value.as_str().map_or_else(|| name(value, what), |text| normal_name(text, what))
}

/// 0.1.0 stored names as they were typed.
pub(crate) fn decode_normal<C>(decoder: &mut Decoder, _: &mut C) -> Result<Name, decode::Error> {
    Ok(normalize(decoder.str()?).as_ref().into())
}

pub(crate) fn decode_optional_normal<C>(decoder: &mut Decoder, _: &mut C) -> Result<Option<Name>, decode::Error> {
    Ok(decoder.decode::<Option<&str>>()?.map(|name| normalize(name).as_ref().into()))
}

pub(crate) fn open_status(status: &str) -> Result<Name> {
    let status = normal_name(status, "a status")?;
    if is_resolved(&status) {
        return Err(invalid(format!("expected an open status, found {status:?}, which only resolving can set")));
    }
    Ok(status)
}

pub(crate) fn resolved_status(status: &str) -> Result<Name> {
    let status = normal_name(status, "a status")?;
    if !is_resolved(&status) {
        return Err(invalid(format!(
            "expected the status Resolved or one that starts with Resolved-, found {status:?}"
        )));
    }
    Ok(status)
}
