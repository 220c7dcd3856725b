//! A condition as SQL. No piece of it is ever null, so `NOT` means what `!` does.

use casework_model::search::{Comparison, Condition, Field, FieldType, Operand};
use casework_model::{Decimal, Segment};
use serde_json::{Number, Value};

use crate::Query;
use crate::driver::Cell;
use crate::leaves::{self, BOOL, LIST, MAP, NULL, NUMBER, Place, TEXT};
use crate::text::{escape, past};

/// An index holds this many characters of a leaf, as its entries cannot be of any length. They compare with a shorter
/// text as the whole leaf does.
const START: usize = 100;

const FALSE: &str = "false";

/// The leaf that a JSON expression gives, or for an absent one the empty text.
fn or_empty(leaf: &str, is_postgres: bool) -> String {
    format!("coalesce({leaf}, ''){}", if is_postgres { " COLLATE \"C\"" } else { "" })
}

/// What an index of a field holds. A query must spell it the same way to use the index.
pub(crate) fn start_of(leaf: &str, is_postgres: bool) -> String {
    format!("substr({}, 1, {START})", or_empty(leaf, is_postgres))
}

pub(crate) fn millis_of(leaf: &str) -> String {
    format!("CAST({leaf} AS bigint)")
}

fn symbol(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Equal => "=",
        Comparison::NotEqual => "<>",
        Comparison::Less => "<",
        Comparison::LessOrEqual => "<=",
        Comparison::Greater => ">",
        Comparison::GreaterOrEqual => ">=",
    }
}

/// Joins them as a balanced tree, as SQLite limits the depth of an expression.
fn joined(parts: &[String], word: &str, of_none: &str) -> String {
    match parts {
        [] => of_none.into(),
        [one] => one.clone(),
        _ => {
            let (left, right) = parts.split_at(parts.len() / 2);
            format!("({} {word} {})", joined(left, word, of_none), joined(right, word, of_none))
        }
    }
}

impl Query<'_> {
    /// Whether the case `c` satisfies a condition.
    pub fn condition(&mut self, condition: &Condition) -> String {
        let mut each = |parts: &[Condition]| Vec::from_iter(parts.iter().map(|part| self.condition(part)));
        match condition {
            Condition::Always(answer) => answer.to_string(),
            Condition::All(parts) => joined(&each(parts), "AND", "true"),
            Condition::Any(parts) => joined(&each(parts), "OR", FALSE),
            Condition::Not(inner) => format!("(NOT {})", self.condition(inner)),
            Condition::Has(Field::Case(..)) => "true".into(),
            Condition::Has(Field::Data(path)) => format!("({} > '')", self.start(path)),
            Condition::Compare(field, comparison, Operand::Time(time)) => match self.millis(field) {
                Some(left) => format!("({left} IS NOT NULL AND {left} {} {})", symbol(*comparison), self.bind(*time)),
                None => FALSE.into(),
            },
            Condition::Compare(field, comparison, Operand::Field(other)) => {
                self.compare_fields(field, *comparison, other)
            }
            Condition::Compare(Field::Data(path), comparison, Operand::Value(value)) => {
                self.compare_leaf(path, *comparison, value)
            }
            Condition::Compare(Field::Case(name, field_type), comparison, Operand::Value(value)) => {
                self.compare_column(name, *field_type, *comparison, value)
            }
            Condition::In(_, values) if values.is_empty() => FALSE.into(),
            Condition::In(Field::Data(path), values) => {
                let wanted = Vec::from_iter(values.iter().map(leaves::leaf));
                let leaf =
                    self.beside(path, wanted.iter().max_by_key(|leaf| leaf.chars().count()).map_or("", |leaf| leaf));
                let names = Vec::from_iter(wanted.into_iter().map(|leaf| self.bind(Cell::Text(leaf))));
                format!("({leaf} IN ({}))", names.join(", "))
            }
            Condition::In(Field::Case(name, field_type), values) => {
                let equal = |value| self.compare_column(name, *field_type, Comparison::Equal, value);
                joined(&Vec::from_iter(values.iter().map(equal)), "OR", FALSE)
            }
            Condition::HasElement(Field::Data(path), value) => {
                let contains = self.contains(&self.whole(path), &leaves::element(&leaves::leaf(value)));
                format!("({} = '{LIST}' AND {contains})", self.tag(path))
            }
            Condition::HasKey(Field::Data(path), key) => {
                let entry = Place::of(path).child(key).key();
                format!("({} = '{MAP}' AND c.leaves ->> '{entry}' IS NOT NULL)", self.tag(path))
            }
            Condition::StartsWith(Field::Data(path), start) => {
                let start = leaves::leaf(&start.as_str().into());
                self.starts_with(&self.beside(path, &start), start)
            }
            Condition::StartsWith(Field::Case(name, FieldType::Text), start) => {
                let starts = self.starts_with(&format!("c.{name}"), escape(start).into());
                format!("(c.{name} IS NOT NULL AND {starts})")
            }
            Condition::Contains(Field::Data(path), part) => {
                let contains = self.contains(&format!("substr({}, 2)", self.whole(path)), part);
                format!("({} = '{TEXT}' AND {contains})", self.tag(path))
            }
            Condition::Contains(Field::Case(name, FieldType::Text), part) => {
                format!("(c.{name} IS NOT NULL AND {})", self.contains(&format!("c.{name}"), part))
            }
            Condition::HasElement(Field::Case(..), _)
            | Condition::HasKey(Field::Case(..), _)
            | Condition::StartsWith(Field::Case(..), _)
            | Condition::Contains(Field::Case(..), _) => FALSE.into(),
        }
    }

    /// What to group cases by, for [`Row::group`](crate::Row::group) to read. It has no parameter.
    pub fn group(&self, field: &Field) -> String {
        match field {
            Field::Case(name, _) => format!("c.{name}"),
            Field::Data(path) => {
                let (tag, leaf) = (self.tag(path), self.whole(path));
                format!("CASE WHEN {tag} IN ('{BOOL}', '{NUMBER}', '{TEXT}') THEN {leaf} END")
            }
        }
    }

    fn compare_leaf(&mut self, path: &[Segment], comparison: Comparison, value: &Value) -> String {
        let wanted = leaves::leaf(value);
        let (leaf, tag) = (self.beside(path, &wanted), wanted.chars().next().unwrap_or(NULL));
        if comparison.is_ordering() && ![BOOL, NUMBER, TEXT].contains(&tag) {
            return FALSE.into();
        }
        if comparison == Comparison::NotEqual && tag == NULL {
            return format!("({leaf} > '{NULL}')");
        }
        // Every leaf of the type is from its letter up to the next letter.
        let (from, to) = (format!(" AND {leaf} >= '{tag}'"), format!(" AND {leaf} < '{}'", char::from(tag as u8 + 1)));
        let bounds = match comparison {
            Comparison::Equal => String::new(),
            Comparison::NotEqual => from + &to,
            Comparison::Less | Comparison::LessOrEqual => from,
            Comparison::Greater | Comparison::GreaterOrEqual => to,
        };
        format!("({leaf} {} {}{bounds})", symbol(comparison), self.bind(Cell::Text(wanted)))
    }

    fn compare_column(&mut self, name: &str, field_type: FieldType, comparison: Comparison, value: &Value) -> String {
        let (comparison, value) = match (field_type, value, comparison) {
            (_, Value::Null, Comparison::Equal) => return format!("(c.{name} IS NULL)"),
            (_, Value::Null, Comparison::NotEqual) => return format!("(c.{name} IS NOT NULL)"),
            (FieldType::Text, Value::String(text), _) => (comparison, Cell::from(text.as_str())),
            (FieldType::Whole, Value::Number(number), _) => {
                // A fraction lies between two whole numbers, as an odd number does between their doubles.
                return format!("(c.{name} * 2 {} {})", symbol(comparison), self.bind(doubled(number)));
            }
            _ => return FALSE.into(),
        };
        format!("(c.{name} IS NOT NULL AND c.{name} {} {})", symbol(comparison), self.bind(value))
    }

    fn compare_fields(&mut self, left: &Field, comparison: Comparison, right: &Field) -> String {
        let symbol = symbol(comparison);
        if let (Field::Data(left), Field::Data(right)) = (left, right) {
            let tags =
                if comparison.is_ordering() { format!("IN ('{BOOL}', '{NUMBER}', '{TEXT}')") } else { "> ''".into() };
            let (tag, other_tag) = (self.tag(left), self.tag(right));
            return format!(
                "({tag} {tags} AND {tag} = {other_tag} AND {} {symbol} {})",
                self.whole(left),
                self.whole(right)
            );
        }
        match self.millis(left).zip(self.millis(right)) {
            Some((left, right)) => format!("coalesce({left} {symbol} {right}, false)"),
            None => FALSE.into(),
        }
    }

    /// `start` is escaped.
    fn starts_with(&mut self, text: &str, start: String) -> String {
        let end = past(&start).map(|end| format!(" AND {text} < {}", self.bind(Cell::Text(end))));
        format!("({text} >= {}{})", self.bind(Cell::Text(start)), end.unwrap_or_default())
    }

    fn contains(&mut self, text: &str, part: &str) -> String {
        format!("{}({text}, {}) > 0", if self.database.is_postgres() { "strpos" } else { "instr" }, self.bind(part))
    }

    /// `None` for a field that is never a time.
    fn millis(&self, field: &Field) -> Option<String> {
        match field {
            Field::Case(name, field_type) => (*field_type == FieldType::Time).then(|| format!("c.{name}")),
            Field::Data(path) => Some(millis_of(&self.lookup(path, Place::time_key))),
        }
    }

    /// As much of a leaf as it takes to compare it with another.
    fn beside(&self, path: &[Segment], other: &str) -> String {
        if other.chars().count() < START { self.start(path) } else { self.whole(path) }
    }

    pub(crate) fn start(&self, path: &[Segment]) -> String {
        start_of(&self.lookup(path, Place::key), self.database.is_postgres())
    }

    fn whole(&self, path: &[Segment]) -> String {
        or_empty(&self.lookup(path, Place::key), self.database.is_postgres())
    }

    /// The letter of a leaf's type.
    fn tag(&self, path: &[Segment]) -> String {
        format!("substr({}, 1, 1)", self.whole(path))
    }

    /// `[0]` finds an element or the key `'0'`, so both have one place. But `['0']` finds only the key.
    fn lookup(&self, path: &[Segment], key: fn(Place) -> String) -> String {
        let is_like_an_index = |at: &usize| matches!(&path[*at], Segment::Key(key) if key.parse::<u32>().is_ok());
        let is_in_a_map = |at| format!("substr(c.leaves ->> '{}', 1, 1) = '{MAP}'", Place::of(&path[..at]).key());
        let guards = Vec::from_iter((1..path.len()).filter(is_like_an_index).map(is_in_a_map));
        let leaf = format!("c.leaves ->> '{}'", key(Place::of(path)));
        if guards.is_empty() { leaf } else { format!("CASE WHEN {} THEN {leaf} END", guards.join(" AND ")) }
    }
}

/// Twice a whole number, or for a fraction the odd number between twice its neighbours. A huge one is cut.
fn doubled(number: &Number) -> i64 {
    const HUGE: i64 = 1 << 60;
    let Some(number) = Decimal::of(number) else { return 2 * HUGE };
    let number = number.clamp((-HUGE).into(), HUGE.into());
    let nearest = number.round(0).ok().and_then(|nearest| nearest.to_i64()).unwrap_or(0);
    2 * nearest + number.cmp(&nearest.into()) as i64
}
