//! The rows of a CSV file or a sheet, as cells of text.

use std::io::Read;

use csv::{ReaderBuilder, StringRecord};
use serde_json::Value;

use super::workbook::Sheet;

/// A last row, which only a quote that is never closed can keep from being one. No text has a NUL.
pub const END: &str = "\0";

/// As [`csv_rows`].
pub fn sheet_rows(sheet: &Sheet) -> impl Iterator<Item = (u64, StringRecord)> {
    let text = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.replace(END, ""),
        other => other.to_string(),
    };
    let rows = sheet.iter().map(move |(line, row)| (*line, row.iter().map(text).collect()));
    rows.filter(|(_, row)| width(row) > 0).chain([(u64::MAX, vec![END].into())])
}

/// The rows that are not empty, with their lines, and then [`END`].
pub fn csv_rows(text: &str, separator: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let input = text.as_bytes().chain(&b"\n"[..]).chain(END.as_bytes());
    let is_row = |row: &StringRecord| width(row) > 0 && !(row.len() == 1 && row[0].starts_with("```"));
    let reader = ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(input);
    reader.into_records().map_while(Result::ok).filter(is_row).filter_map(move |row| {
        // A row's position is where the one before it ended, so it leaves out the blank lines between.
        let position = row.position()?;
        let rest = text.as_bytes().get(position.byte() as usize..).unwrap_or_default();
        Some((position.line() + rest.iter().take_while(|byte| **byte == b'\n').count() as u64, row))
    })
}

pub fn cells(row: &StringRecord) -> impl Iterator<Item = &str> {
    row.iter().map(|cell| {
        // Quotes after a space are not the reader's to remove, and `="007"` is how a spreadsheet is told to keep zeros.
        let trimmed = cell.trim_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}');
        let marked = if cell.starts_with(' ') { Some(trimmed) } else { trimmed.strip_prefix('=') };
        let inner = marked.and_then(|marked| marked.strip_prefix('"')?.strip_suffix('"'));
        inner.filter(|inner| !inner.contains('"')).unwrap_or(trimmed)
    })
}

pub fn width(row: &StringRecord) -> usize {
    cells(row).filter(|cell| !cell.is_empty()).count()
}
