//! Checking a condition on one case, with the answer that the database would give.

use std::mem::discriminant;

use casework_calendar::{Instant, Zone};
use serde_json::Value;

use super::{Comparison, Condition, Field, Operand};
use crate::value::{Decimal, Segment, canonical};

struct Subject<'a> {
    case: &'a Value,
    data: &'a Value,
    zone: &'a Zone,
}

impl Condition {
    /// `case` has all of [`CASE_FIELDS`](super::CASE_FIELDS). A time in the data that has no offset is read in `zone`.
    pub fn holds(&self, case: &Value, data: &Value, zone: &Zone) -> bool {
        Subject { case, data, zone }.satisfies(self)
    }
}

impl Subject<'_> {
    fn satisfies(&self, condition: &Condition) -> bool {
        let text = |field| self.get(field).and_then(Value::as_str);
        match condition {
            Condition::Always(answer) => *answer,
            Condition::Not(inner) => !self.satisfies(inner),
            Condition::All(parts) => parts.iter().all(|part| self.satisfies(part)),
            Condition::Any(parts) => parts.iter().any(|part| self.satisfies(part)),
            Condition::Has(field) => self.get(field).is_some(),
            Condition::Compare(field, comparison, other) => self.compare(field, *comparison, other) == Some(true),
            Condition::In(field, values) => self.get(field).is_some_and(|found| is_among(found, values)),
            Condition::HasElement(field, wanted) => {
                self.get(field).and_then(Value::as_array).is_some_and(|items| is_among(wanted, items))
            }
            Condition::HasKey(field, key) => self.get(field).is_some_and(|map| map.get(key).is_some()),
            Condition::StartsWith(field, start) => text(field).is_some_and(|text| text.starts_with(start)),
            Condition::Contains(field, part) => text(field).is_some_and(|text| text.contains(part)),
        }
    }

    fn get(&self, field: &Field) -> Option<&Value> {
        match field {
            Field::Case(name, _) => self.case.get(name),
            Field::Data(path) => path.iter().try_fold(self.data, |value, segment| match segment {
                Segment::Key(key) => value.get(key.as_str()),
                Segment::Index(index) => value.get(*index as usize).or_else(|| value.get(index.to_string())),
            }),
        }
    }

    fn time(&self, field: &Field) -> Option<Instant> {
        self.zone.parse_time(self.get(field)?.as_str()?).ok()
    }

    /// `None` if the two cannot be compared.
    fn compare(&self, field: &Field, comparison: Comparison, other: &Operand) -> Option<bool> {
        let (left, right) = match other {
            Operand::Time(time) => return Some(comparison.accepts(self.time(field)?.cmp(time))),
            Operand::Field(other) if field.is_time() || other.is_time() => {
                return Some(comparison.accepts(self.time(field)?.cmp(&self.time(other)?)));
            }
            Operand::Value(Value::Null) if comparison == Comparison::NotEqual => {
                return Some(!self.get(field)?.is_null());
            }
            Operand::Field(other) => (self.get(field)?, self.get(other)?),
            Operand::Value(value) => (self.get(field)?, value),
        };
        let order = match (left, right) {
            (Value::Bool(left), Value::Bool(right)) => left.cmp(right),
            (Value::Number(left), Value::Number(right)) => Decimal::of(left)?.cmp(&Decimal::of(right)?),
            (Value::String(left), Value::String(right)) => left.cmp(right),
            _ if comparison.is_ordering() || discriminant(left) != discriminant(right) => return None,
            _ => return Some((canonical(left) == canonical(right)) == (comparison == Comparison::Equal)),
        };
        Some(comparison.accepts(order))
    }
}

fn is_among(wanted: &Value, items: &[Value]) -> bool {
    let wanted = canonical(wanted);
    items.iter().any(|item| canonical(item) == wanted)
}
