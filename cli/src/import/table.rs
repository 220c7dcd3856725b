//! A CSV file or a sheet as entries, each cell under the name of its column.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use casework_service::model::Name;
use csv::StringRecord;
use serde_json::Value;

use super::entry::{Entry, plain};
use super::header::Header;
use super::records::{END, cells, csv_rows, sheet_rows};
use super::report::Faults;
use super::workbook::Sheet;
use crate::output::note;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The most bytes by which the separator is found.
const SAMPLE_BYTES: usize = 4 << 20;
const NO_HEADER: &str = "expected a line that names the columns, found none";

#[derive(Clone, Copy, Default, clap::Args)]
pub struct Layout {
    /// What separates a CSV file's cells, if it is not found by itself: one character, or `tab`
    #[arg(long, value_name = "CHAR", value_parser = separator)]
    separator: Option<u8>,
    /// The line or row that names the columns, if it is not found by itself
    #[arg(long, value_name = "LINE")]
    header_line: Option<u64>,
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] => Ok(*byte),
        _ => Err("expected one ASCII character, or `tab`"),
    }
}

pub struct Table {
    grid: Grid,
    header_line: u64,
    pub columns: Vec<String>,
}

enum Grid {
    Csv { text: String, separator: u8 },
    Sheet(Sheet),
}

impl Table {
    pub fn of_csv(text: String, layout: Layout, is_known: impl Fn(&str) -> bool) -> Result<Self> {
        let first = text.lines().next().unwrap_or_default().trim_matches('"');
        let declared = first.get(..4).filter(|start| start.eq_ignore_ascii_case("sep=")).and(first.as_bytes().get(4));
        let separators = layout.separator.or(declared.copied()).map_or(SEPARATORS.into(), |separator| vec![separator]);
        let (sample, from) = (&text[..text.floor_char_boundary(SAMPLE_BYTES)], 1 + u64::from(declared.is_some()));
        let readings = separators.into_iter().rev().filter_map(|separator| {
            Some((Header::find(csv_rows(sample, separator), from, layout.header_line, &is_known)?, separator))
        });
        let best = readings.max_by_key(|(header, _)| (header.known_names, header.rows_alike, header.columns.len()));
        let (header, separator) = best.context(NO_HEADER)?;
        Self::new(Grid::Csv { text, separator }, header, layout)
    }

    pub fn of_sheet(sheet: Sheet, layout: Layout, is_known: impl Fn(&str) -> bool) -> Result<Self> {
        let header = Header::find(sheet_rows(&sheet), 1, layout.header_line, is_known).context(NO_HEADER)?;
        Self::new(Grid::Sheet(sheet), header, layout)
    }

    fn new(grid: Grid, Header { line, columns, is_first, known_names, .. }: Header, layout: Layout) -> Result<Self> {
        let is_number = |name: &&String| {
            name.starts_with(|first: char| first.is_ascii_digit()) && plain(name).parse::<f64>().is_ok()
        };
        if let Some(number) =
            columns.iter().find(is_number).filter(|_| known_names == 0 && layout.header_line.is_none())
        {
            bail!(
                "line {line}: expected the names of the columns, found {number:?}: add a header, or pass --header-line"
            );
        }
        if !is_first {
            note(format_args!("note: the header is taken to be line {line}; --header-line names another"));
        }
        Ok(Self { grid, header_line: line, columns })
    }

    /// Gives `take` each row that is not empty, without its empty cells. Columns that share a name give one list.
    pub fn each(&self, faults: &mut Faults, mut take: impl FnMut(Entry, &mut Faults)) {
        let rows: Box<dyn Iterator<Item = _>> = match &self.grid {
            Grid::Csv { text, separator } => Box::new(csv_rows(text, *separator)),
            Grid::Sheet(sheet) => Box::new(sheet_rows(sheet)),
        };
        let mut seen = HashSet::new();
        let repeated: HashSet<_> = self.columns.iter().filter(|name| !seen.insert(*name)).collect();
        let mut rows = rows.filter(|(line, _)| *line > self.header_line).peekable();
        while let Some((line, row)) = rows.next() {
            let is_last = rows.peek().is_some_and(|(_, next)| next.get(0) == Some(END));
            match row.iter().next_back() {
                Some(END) => return,
                Some(last) if last.ends_with(END) => return faults.add(line, "a quote is opened and never closed"),
                // Files that were joined end to end repeat their header.
                _ if cells(&row).eq(&self.columns) => continue,
                _ if is_last && is_total(&row) => {
                    return faults
                        .add(line, "this looks like a row of totals: remove it, or move it up if it is a case");
                }
                _ => {}
            }
            let mut fields: Vec<(Name, Value)> = Vec::with_capacity(row.len());
            for (at, cell) in cells(&row).enumerate().filter(|(_, cell)| !cell.is_empty()) {
                let Some(name) = self.columns.get(at).filter(|name| !name.is_empty()) else {
                    faults.add(line, self.grid.unnamed(at, cell));
                    break;
                };
                let value = self.grid.typed(line, at).unwrap_or_else(|| cell.into());
                if !repeated.contains(name) {
                    fields.push((name.into(), value));
                } else if let Some((_, Value::Array(list))) = fields.iter_mut().find(|(known, _)| known == name) {
                    list.push(value);
                } else {
                    fields.push((name.into(), vec![value].into()));
                }
            }
            take(Entry { line, fields }, faults);
        }
    }
}

impl Grid {
    /// A sheet's number or boolean, which needs no reading.
    fn typed(&self, line: u64, column: usize) -> Option<Value> {
        let Self::Sheet(sheet) = self else { return None };
        sheet.get(&line)?.get(column).filter(|value| !value.is_string()).cloned()
    }

    fn unnamed(&self, column: usize, cell: &str) -> String {
        let fault = format!("column {} has the value {cell:?} and no name: name it in the header", column + 1);
        let Self::Csv { separator, .. } = self else { return fault };
        format!("{fault}, or put quotes around a value that holds {:?}", char::from(*separator))
    }
}

fn is_total(row: &StringRecord) -> bool {
    let label = cells(row).find(|cell| !cell.is_empty()).map(|cell| plain(cell.trim_end_matches(':')));
    label.is_some_and(|label| ["total", "totals", "grandtotal", "sum", "summe", "gesamt"].contains(&label.as_str()))
}
