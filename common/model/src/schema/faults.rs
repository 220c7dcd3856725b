//! Which fields are at fault, and which of those faults a change has brought.

use std::collections::{BTreeSet, HashMap};

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{ValidationError, Validator};
use serde::Serialize;
use serde_json::Value;

use crate::canonical;

const FAULTS_NAMED: usize = 10;

/// What is wrong with one field. A schema's message leaves the value out, as it may be large or confidential.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fault {
    /// Such as `data.lines.0.price`.
    pub field: String,
    pub message: String,
}

impl Fault {
    /// The first few, on one line.
    pub fn summary(faults: &[Self]) -> String {
        let named = faults.iter().take(FAULTS_NAMED).map(|Self { field, message }| format!("{field}: {message}"));
        let more = (faults.len() > FAULTS_NAMED).then(|| format!("and {} more", faults.len() - FAULTS_NAMED));
        named.chain(more).collect::<Vec<_>>().join("; ")
    }
}

pub(super) fn dotted(root: &str, pointer: &str) -> String {
    format!("{root}{}", pointer.replace('/', ".").replace("~1", "/").replace("~0", "~"))
}

/// A fault is old if the same rule failed before on the same value, even if that has since moved within its list. A list
/// counts as the same while it keeps its length, and an object always, as work on their other parts must go on.
pub(super) fn brought(validator: &Validator, before: Option<&Value>, after: &Value) -> Vec<Fault> {
    if validator.is_valid(after) {
        return Vec::new();
    }
    let identity = |data: &Value, pointer: &str, message: &str| {
        let value = data.pointer(pointer).map(|value| match value {
            Value::Array(list) => Value::from([list.len()]),
            Value::Object(_) => Value::Object(Default::default()),
            scalar => canonical(scalar),
        });
        let keys: Vec<_> = pointer.split('/').filter(|part| part.parse::<usize>().is_err()).collect();
        (keys.join("/"), message.to_owned(), value)
    };
    let mut old = HashMap::<_, usize>::new();
    if let Some(before) = before {
        for (pointer, message) in located(validator, before) {
            *old.entry(identity(before, &pointer, &message)).or_default() += 1;
        }
    }
    let is_new = |(pointer, message): &(String, String)| {
        let left = old.get_mut(&identity(after, pointer, message)).filter(|left| **left > 0);
        left.map(|left| *left -= 1).is_none()
    };
    let new = located(validator, after).into_iter().filter(is_new);
    new.map(|(pointer, message)| Fault { field: dotted("data", &pointer), message }).collect()
}

/// The JSON pointer and the message of each fault.
fn located(validator: &Validator, data: &Value) -> Vec<(String, String)> {
    let mut found = Vec::new();
    validator.iter_errors(data).for_each(|error| locate(&error, &mut found));
    found
}

/// A missing or unwanted property is its own fault, rather than that of the object around it.
fn locate(error: &ValidationError, found: &mut Vec<(String, String)>) {
    let place = error.instance_path();
    match (error.kind(), &branches(error)[..]) {
        (_, [only]) => only.iter().for_each(|error| locate(error, found)),
        (Kind::Required { property: Value::String(name) }, _) => {
            found.push((place.join(name).as_str().into(), error.masked().to_string()));
        }
        (Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected }, _) => {
            let fault = |name: &String| (place.join(name).as_str().into(), "this property is not allowed".into());
            found.extend(unexpected.iter().map(fault));
        }
        _ => found.push((place.as_str().into(), error.masked().to_string())),
    }
}

/// The errors of those branches of a failed `anyOf` or `oneOf` that the value may be meant for: the branches that have
/// its type, and no `const` that it contradicts.
fn branches<'e>(error: &'e ValidationError) -> Vec<&'e Vec<ValidationError<'static>>> {
    let (Kind::AnyOf { context } | Kind::OneOfNotValid { context }) = error.kind() else { return Vec::new() };
    let rules_out = |inner: &ValidationError| match inner.kind().keyword() {
        "type" => inner.instance_path() == error.instance_path(),
        keyword => keyword == "const",
    };
    context.iter().filter(|branch| !branch.iter().any(rules_out)).collect()
}

/// The read-only values that a change sets, alters, moves or removes.
pub(super) fn read_only_changes(marking: &Validator, before: Option<&Value>, after: &Value) -> Vec<Fault> {
    fn note(error: &ValidationError, marked: &mut BTreeSet<String>) {
        if error.kind().keyword() == "readOnly" {
            marked.insert(error.instance_path().as_str().into());
        }
        branches(error).into_iter().flatten().for_each(|error| note(error, marked));
    }
    let mut marked = BTreeSet::new();
    for data in before.into_iter().chain([after]) {
        marking.iter_errors(data).for_each(|error| note(&error, &mut marked));
    }
    let at = |data: Option<&Value>, pointer: &str| data?.pointer(pointer).map(canonical);
    let changed = marked.iter().filter(|pointer| at(before, pointer) != at(Some(after), pointer));
    let message = "value is read-only: only the case's flows may change it";
    changed.map(|pointer| Fault { field: dotted("data", pointer), message: message.into() }).collect()
}
