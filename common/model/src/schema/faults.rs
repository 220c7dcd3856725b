//! Which fields are at fault, and which of those faults a change has brought.

use std::collections::{BTreeSet, HashMap, HashSet};

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::paths::Location;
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

/// One fault: where it is, what it says, and for a list's length or repeats, how bad it is.
struct Located {
    pointer: String,
    message: String,
    extent: Option<i64>,
}

/// A fault is old if the same rule failed before on the same value, even if that has since moved within its list. An
/// object always counts as the same, and so does a list whose fault is no worse, as work on their other parts must go on.
pub(super) fn brought(validator: &Validator, before: Option<&Value>, after: &Value) -> Vec<Fault> {
    if validator.is_valid(after) {
        return Vec::new();
    }
    let identity = |data: &Value, Located { pointer, message, extent }: &Located| {
        let value = data.pointer(pointer).filter(|_| extent.is_none()).map(|value| match value {
            Value::Array(list) => Value::from([list.len()]),
            Value::Object(_) => Value::Object(Default::default()),
            scalar => canonical(scalar),
        });
        let keys: Vec<_> = pointer.split('/').filter(|part| part.parse::<usize>().is_err()).collect();
        (keys.join("/"), message.clone(), value)
    };
    let mut old = HashMap::<_, Vec<_>>::new();
    if let Some(before) = before {
        for fault in located(validator, before) {
            old.entry(identity(before, &fault)).or_default().push(fault.extent);
        }
    }
    // The worst of the new faults is compared with the worst of the old ones.
    old.values_mut().for_each(|extents| extents.sort_unstable());
    let mut new = located(validator, after);
    new.sort_by_key(|fault| std::cmp::Reverse(fault.extent));
    new.retain(|fault| {
        old.get_mut(&identity(after, fault)).and_then(|old| old.pop_if(|old| *old >= fault.extent)).is_none()
    });
    new.into_iter().map(|Located { pointer, message, .. }| Fault { field: dotted("data", &pointer), message }).collect()
}

fn located(validator: &Validator, data: &Value) -> Vec<Located> {
    let mut found = Vec::new();
    validator.iter_errors(data).for_each(|error| locate(&error, &mut found));
    found
}

/// A missing or unwanted property is its own fault, rather than that of the object around it.
fn locate(error: &ValidationError, found: &mut Vec<Located>) {
    let place = error.instance_path();
    let fault = |place: &Location, message| Located { pointer: place.as_str().into(), message, extent: extent(error) };
    match (error.kind(), &branches(error)[..]) {
        (_, [only]) => only.iter().for_each(|error| locate(error, found)),
        (Kind::Required { property: Value::String(name) }, _) => {
            found.push(fault(&place.join(name), error.masked().to_string()));
        }
        (Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected }, _) => {
            found.extend(unexpected.iter().map(|name| fault(&place.join(name), "this property is not allowed".into())));
        }
        _ => found.push(fault(place, error.masked().to_string())),
    }
}

fn extent(error: &ValidationError) -> Option<i64> {
    let list = error.instance().as_array()?;
    match error.kind().keyword() {
        "maxItems" => Some(list.len() as i64),
        "minItems" => Some(-(list.len() as i64)),
        "uniqueItems" => Some((list.len() - list.iter().map(canonical).collect::<HashSet<_>>().len()) as i64),
        _ => None,
    }
}

/// The errors of those branches of a failed `anyOf` or `oneOf` that the value may be meant for: the branches that have
/// its type, and no `const` or `enum` that it contradicts.
fn branches<'e>(error: &'e ValidationError) -> Vec<&'e Vec<ValidationError<'static>>> {
    let (Kind::AnyOf { context } | Kind::OneOfNotValid { context }) = error.kind() else { return Vec::new() };
    let rules_out = |inner: &ValidationError| match inner.kind().keyword() {
        "type" => inner.instance_path() == error.instance_path(),
        keyword => keyword == "const" || keyword == "enum",
    };
    context.iter().filter(|branch| !branch.iter().any(rules_out)).collect()
}

/// The read-only values that a change sets, alters, moves or removes.
///
/// `marking` fails on each of them, even in data that has other faults. It cannot fail within an `anyOf` of which another
/// branch passes, so for a schema that has one, the marks are also taken from the annotations of `plain`.
pub(super) fn read_only_changes(
    marking: &Validator,
    plain: Option<&Validator>,
    before: Option<&Value>,
    after: &Value,
) -> Vec<Fault> {
    fn note(error: &ValidationError, marked: &mut BTreeSet<String>) {
        if error.kind().keyword() == "readOnly" {
            marked.insert(error.instance_path().as_str().into());
        }
        branches(error).into_iter().flatten().for_each(|error| note(error, marked));
    }
    let mut marked = BTreeSet::new();
    for data in before.into_iter().chain([after]) {
        marking.iter_errors(data).for_each(|error| note(&error, &mut marked));
        if let Some(evaluation) = plain.map(|plain| plain.evaluate(data)) {
            let marks = evaluation.iter_annotations().filter(|entry| entry.annotations.value()["readOnly"] == true);
            marked.extend(marks.map(|entry| entry.instance_location.as_str().to_owned()));
        }
    }
    let at = |data: Option<&Value>, pointer: &str| data?.pointer(pointer).map(canonical);
    let changed = marked.iter().filter(|pointer| at(before, pointer) != at(Some(after), pointer));
    let message = "value is read-only: only the case's flows may change it";
    changed.map(|pointer| Fault { field: dotted("data", pointer), message: message.into() }).collect()
}
