//! The keywords that depend on a number's value. The library's own compare doubles, which cannot tell two 20-digit
//! numbers apart.

use std::cmp::Ordering;
use std::collections::HashSet;

use jsonschema::{Keyword, ValidationError, ValidationOptions};
use serde_json::{Map, Value};

use crate::{Decimal, canonical};

type Siblings = Map<String, Value>;
/// Makes a rule from a keyword's value, which the meta-schema has checked.
type Make = fn(&Value, &Siblings) -> Rule;

const KEYWORDS: [(&str, Make); 9] = [
    ("minimum", |limit, siblings| bound(limit, Ordering::Less, is_set(siblings, "exclusiveMinimum"))),
    ("maximum", |limit, siblings| bound(limit, Ordering::Greater, is_set(siblings, "exclusiveMaximum"))),
    ("exclusiveMinimum", |limit, _| bound(limit, Ordering::Less, true)),
    ("exclusiveMaximum", |limit, _| bound(limit, Ordering::Greater, true)),
    ("multipleOf", |step, _| multiple_of(step)),
    ("const", |wanted, _| one_of(std::slice::from_ref(wanted), format!("{wanted} was expected"))),
    ("enum", |all, _| one_of(all.as_array().map_or(&[], Vec::as_slice), format!("value is not one of {all}"))),
    ("uniqueItems", |wanted, _| unique(*wanted == true)),
    ("type", |names, _| of_type(names)),
];

pub(super) fn options() -> ValidationOptions<'static> {
    KEYWORDS.into_iter().fold(jsonschema::options(), |options, (name, make)| {
        options.with_keyword(name, move |siblings, value, _| Ok(Box::new(make(value, siblings))))
    })
}

pub(super) fn failing_on_read_only() -> ValidationOptions<'static> {
    options().with_keyword("readOnly", |_, value, _| {
        let is_read_only = *value == true;
        Ok(Box::new(Rule::new(String::new(), move |_| !is_read_only)))
    })
}

struct Rule {
    fault: String,
    holds: Box<dyn Fn(&Value) -> bool + Send + Sync>,
}

impl Rule {
    fn new(fault: String, holds: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Self {
        Self { fault, holds: Box::new(holds) }
    }

    /// Holds for all that is no number.
    fn for_numbers(
        fault: String,
        operand: &Value,
        holds: impl Fn(Decimal, &Decimal) -> bool + Send + Sync + 'static,
    ) -> Self {
        let operand = operand.as_number().and_then(Decimal::of);
        Self::new(fault, move |value| match (value, &operand) {
            (Value::Number(number), Some(operand)) => Decimal::of(number).is_some_and(|number| holds(number, operand)),
            _ => true,
        })
    }
}

impl<'i> Keyword<'i> for Rule {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) { Ok(()) } else { Err(ValidationError::custom(&self.fault)) }
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        (self.holds)(value)
    }
}

/// In draft 4, `exclusiveMinimum: true` changes the `minimum` beside it.
fn is_set(siblings: &Siblings, name: &str) -> bool {
    siblings.get(name).is_some_and(|flag| *flag == true)
}

fn bound(limit: &Value, beyond: Ordering, is_exclusive: bool) -> Rule {
    let (side, name) = if beyond.is_lt() { ("less", "minimum") } else { ("greater", "maximum") };
    let fault = format!("value is {side} than {}the {name} of {limit}", if is_exclusive { "or equal to " } else { "" });
    Rule::for_numbers(fault, limit, move |number, limit| match number.cmp(limit) {
        Ordering::Equal => !is_exclusive,
        order => order != beyond,
    })
}

fn multiple_of(step: &Value) -> Rule {
    let fault = format!("value is not a multiple of {step}");
    Rule::for_numbers(fault, step, |number, step| number.remainder(step) == Ok(0.into()))
}

fn one_of(allowed: &[Value], fault: String) -> Rule {
    let allowed: HashSet<_> = allowed.iter().map(canonical).collect();
    Rule::new(fault, move |value| allowed.contains(value) || allowed.contains(&canonical(value)))
}

fn unique(is_wanted: bool) -> Rule {
    Rule::new("value has non-unique elements".into(), move |value| {
        let mut seen = HashSet::new();
        !is_wanted || value.as_array().is_none_or(|items| items.iter().all(|item| seen.insert(canonical(item))))
    })
}

fn of_type(names: &Value) -> Rule {
    let names = names.as_array().cloned().unwrap_or_else(|| vec![names.clone()]);
    let quoted: Vec<_> = names.iter().map(Value::to_string).collect();
    Rule::new(format!("value is not of type {}", quoted.join(" or ")), move |value| {
        names.iter().any(|name| match (name.as_str().unwrap_or_default(), value) {
            ("integer", Value::Number(number)) => number.is_i64() || Decimal::of(number).is_some_and(|n| n.is_whole()),
            ("null", Value::Null)
            | ("boolean", Value::Bool(_))
            | ("number", Value::Number(_))
            | ("string", Value::String(_))
            | ("array", Value::Array(_))
            | ("object", Value::Object(_)) => true,
            _ => false,
        })
    })
}
