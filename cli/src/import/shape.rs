//! What a type's schema wants in each column.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use casework_service::model::{Name, Schema};
use serde_json::Value;

use super::entry::plain;

/// How many references, combinations and nested objects deep a schema is followed, as it may refer to itself.
const DEPTH: usize = 6;
const MOST_COLUMNS: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Want {
    Anything,
    Text,
    Number,
    Boolean,
    Date,
    Time,
    List(Box<Want>),
    Object,
    /// The first of these that fits.
    Either(Vec<Want>),
}

/// A place in the data that the schema describes.
pub struct Column {
    pub path: Vec<String>,
    pub want: Want,
}

#[derive(Default)]
pub struct Shape {
    pub schema: Option<Schema>,
    /// By path, as in `address.city`.
    columns: HashMap<Name, Column>,
    /// The paths by their [`plain`] form; `None` where two share it.
    loose: HashMap<Name, Option<Name>>,
}

impl Shape {
    pub fn of(schema: Option<Value>) -> Result<Self> {
        let Some(root) = schema else { return Ok(Self::default()) };
        let mut shape = Self::default();
        shape.add_columns(&root, &alternatives(&root, &root, DEPTH), &[]);
        Ok(Self { schema: Some(Schema::new(root).map_err(|error| anyhow!(error))?), ..shape })
    }

    fn add_columns(&mut self, root: &Value, parts: &[&Value], above: &[String]) {
        for (name, part) in parts.iter().filter_map(|part| part["properties"].as_object()).flatten() {
            let (path, parts) = ([above, std::slice::from_ref(name)].concat(), alternatives(root, part, DEPTH));
            let (dotted, want) = (Name::from(path.join(".")), want(root, &parts, DEPTH));
            if path.len() < DEPTH && self.columns.len() < MOST_COLUMNS {
                self.add_columns(root, &parts, &path);
            }
            let loose = self.loose.entry(plain(&dotted)).or_insert(Some(dotted.clone()));
            loose.take_if(|other| *other != dotted);
            if self.columns.get(&dotted).is_none_or(|known| known.want == Want::Anything) {
                self.columns.insert(dotted, Column { path, want });
            }
        }
    }

    /// A name matches a property whatever its case and spacing.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.get(name).or_else(|| self.columns.get(self.loose.get(&plain(name))?.as_ref()?))
    }

    /// Whether any text is to be read as something else.
    pub fn converts(&self) -> bool {
        self.columns.values().any(|column| !matches!(column.want, Want::Anything | Want::Text))
    }
}

/// A part of a schema, and the parts that it refers to or combines.
fn alternatives<'a>(root: &'a Value, part: &'a Value, depth: usize) -> Vec<&'a Value> {
    let target = part["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
    let combined = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|word| part[word].as_array()).flatten();
    let others = target.into_iter().chain(combined).filter(|_| depth > 0);
    std::iter::once(part).chain(others.flat_map(|other| alternatives(root, other, depth - 1))).collect()
}

fn want(root: &Value, parts: &[&Value], depth: usize) -> Want {
    let mut wants = Vec::new();
    for part in parts {
        let named = part["type"].as_array().map_or(std::slice::from_ref(&part["type"]), Vec::as_slice);
        let listed = part["enum"].as_array().into_iter().flatten().chain(part.get("const")).map(|value| match value {
            Value::Number(_) => "number",
            Value::Bool(_) => "boolean",
            Value::String(_) => "string",
            _ => "",
        });
        let formatted = part.get("format").filter(|_| part.get("type").is_none()).map(|_| "string");
        for name in named.iter().filter_map(Value::as_str).chain(listed).chain(formatted) {
            let want = match (name, parts.iter().find_map(|part| part["format"].as_str())) {
                ("string", Some("date")) => Want::Date,
                ("string", Some("date-time")) => Want::Time,
                ("string", _) => Want::Text,
                ("number" | "integer", _) => Want::Number,
                ("boolean", _) => Want::Boolean,
                ("object", _) => Want::Object,
                ("array", _) if depth > 0 => {
                    Want::List(want(root, &alternatives(root, &part["items"], depth), depth - 1).into())
                }
                _ => continue,
            };
            if !wants.contains(&want) {
                wants.push(want);
            }
        }
    }
    match wants.len() {
        0 => Want::Anything,
        1 => wants.remove(0),
        _ if wants.contains(&Want::Text) => Want::Anything,
        _ => Want::Either(wants),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn columns_are_found_through_references_and_whatever_their_spelling() {
        let shape = Shape::of(Some(json!({
            "$defs": {"money": {"type": ["number", "null"]}},
            "allOf": [{"properties": {"net_amount": {"$ref": "#/$defs/money"}}}],
            "properties": {"next": {"$ref": "#"}, "code": {"type": ["string", "integer"]}, "size": {"enum": [1, 2]}},
        })))
        .unwrap();
        let want = |name| shape.column(name).map(|column| column.want.clone());
        assert_eq!(
            ["Net Amount", "next.size", "code", "other"].map(want),
            [Some(Want::Number), Some(Want::Number), Some(Want::Anything), None]
        );
    }
}
