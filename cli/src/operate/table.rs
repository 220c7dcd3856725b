//! The server's JSON as tables for people.

use casework_service::calendar::Duration;
use comfy_table::{ColumnConstraint, ContentArrangement, Table, Width, presets};
use serde_json::Value;

use crate::output::escape_except;

/// Each column is the name of a field.
pub fn table(items: &[Value], columns: &[&str]) -> String {
    let heading = |name: &&str| name.trim_end_matches("_ms").replace('_', " ").to_uppercase();
    let rows = items.iter().map(|item| columns.iter().map(|name| field(name, &item[name])).collect());
    grid(std::iter::once(columns.iter().map(heading).collect()).chain(rows).collect())
}

/// One item, with a line for each of these fields that it has.
pub fn record(item: &Value, fields: &[&str]) -> String {
    let present = fields.iter().filter(|name| !item[name].is_null());
    grid(present.map(|name| vec![name.replace('_', " "), field(name, &item[name])]).collect())
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A value on one line.
pub fn text(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::Bool(flag) => if *flag { "yes" } else { "no" }.into(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => escape_except(&text.replace(['\n', '\t'], " "), ""),
        Value::Array(items) if items.is_empty() => "-".into(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, value)| !value.is_null());
            present
                .map(|(name, value)| format!("{}={}", escape_except(name, ""), text(value)))
                .collect::<Vec<_>>()
                .join(" ")
        }
    }
}

/// Leaves out the milliseconds if there are none.
pub fn time(instant: impl ToString) -> String {
    instant.to_string().replace(".000Z", "Z")
}

/// To the second, once past one.
pub fn age(millis: i64) -> String {
    Duration::from_millis(if millis < 1000 { millis } else { millis - millis % 1000 }).to_string()
}

fn field(name: &str, value: &Value) -> String {
    match value.as_i64() {
        Some(millis) if name.ends_with("_ms") => age(millis),
        _ if name.ends_with("_at") || name == "at" => time(text(value)),
        _ => text(value),
    }
}

/// Wraps to the terminal's width between words, so that an id can be copied. In a pipe each row is one line.
fn grid(rows: Vec<Vec<String>>) -> String {
    const LONGEST_WORD: usize = 40;
    const GAP: u16 = 2;
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic).add_rows(&rows);
    for (position, column) in table.column_iter_mut().enumerate() {
        let words = rows.iter().flat_map(|row| row[position].split(' '));
        let longest = words.map(|word| word.chars().count()).max().unwrap_or(0).min(LONGEST_WORD);
        column
            .set_padding((0, GAP))
            .set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(longest as u16 + GAP)));
    }
    table.trim_fmt()
}
