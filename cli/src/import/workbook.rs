//! One sheet of an `.xlsx` workbook, as rows of values.

use std::collections::BTreeMap;
use std::io::Cursor;

use anyhow::{Context, Result, anyhow, bail, ensure};
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use casework_service::engine::unknown;
use serde_json::Value;

/// A spreadsheet keeps 15 digits of a number, and puts zeros for the rest.
const FIRST_ROUNDED: f64 = 1e15;
/// The format's own limit.
const MOST_COLUMNS: u32 = 16_384;

/// The rows by their number, from 1.
pub type Sheet = BTreeMap<u64, Vec<Value>>;

pub fn is_workbook(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04")
}

/// Without a name, the only visible sheet that has anything on it.
pub fn read(bytes: &[u8], name: Option<&str>) -> Result<Sheet> {
    let mut workbook =
        Xlsx::new(Cursor::new(bytes)).context("expected an .xlsx workbook, found another zip file or a damaged one")?;
    let mut names = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec().into_iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
        let mut cells = workbook.worksheet_cells_reader(&sheet.name)?;
        let first = std::iter::from_fn(|| cells.next_cell().transpose())
            .find(|cell| !cell.as_ref().is_ok_and(|cell| *cell.get_value() == DataRef::Empty));
        if name.is_some() || (sheet.visible == SheetVisible::Visible && first.is_some()) {
            names.push(sheet.name);
        }
    }
    let name = match (name, names.as_slice()) {
        (Some(name), _) if names.iter().any(|known| known == name) => name,
        (Some(name), _) => bail!("--sheet: {}", unknown("a sheet", name, names.iter().map(String::as_str))),
        (None, [only]) => only,
        (None, []) => return Ok(Sheet::new()),
        (None, _) => bail!("expected one sheet with cells, found {names:?}: choose one with --sheet"),
    };
    let (mut cells, mut sheet) = (workbook.worksheet_cells_reader(name)?, Sheet::new());
    while let Some(cell) = cells.next_cell_with_formula()? {
        let (line, column) = (u64::from(cell.pos.0) + 1, cell.pos.1);
        ensure!(column < MOST_COLUMNS, "line {line}: expected at most {MOST_COLUMNS} columns, found more");
        let value = value(cell.value, cell.formula.is_some())
            .map_err(|error| anyhow!("line {line}, column {}: {error}", column + 1))?;
        if !value.is_null() {
            let row = sheet.entry(line).or_default();
            row.resize(row.len().max(column as usize + 1), Value::Null);
            row[column as usize] = value;
        }
    }
    Ok(sheet)
}

fn value(cell: DataRef, is_formula: bool) -> Result<Value> {
    Ok(match cell {
        DataRef::Empty if is_formula => {
            bail!("expected a value, found a formula that was never worked out: open the workbook and save it")
        }
        DataRef::Empty => Value::Null,
        // The file has a double, whose digits past those that the spreadsheet shows are noise: 0.7 + 0.1 is saved as 0.7999…
        DataRef::Float(number) if number.abs() < FIRST_ROUNDED => {
            Value::Number(format!("{number:.14e}").parse::<f64>()?.to_string().parse()?)
        }
        DataRef::Float(number) => bail!(
            "expected a number of at most 15 digits, found {number:e}, which a spreadsheet rounds: format the column as \
             text and enter it again"
        ),
        DataRef::Int(number) => number.into(),
        DataRef::Bool(flag) => flag.into(),
        DataRef::DateTime(time) => moment(&time).into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.into(),
        DataRef::SharedString(text) => text.into(),
        DataRef::Error(error) => error.to_string().into(),
    })
}

/// A date, a date with its time, or hours, minutes and seconds.
fn moment(time: &ExcelDateTime) -> String {
    if time.is_duration() || time.as_f64() < 1.0 {
        let (sign, seconds) =
            (if time.as_f64() < 0.0 { "-" } else { "" }, (time.as_f64().abs() * 86_400.0).round() as u64);
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let whole = format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}");
    whole.trim_end_matches(".000").trim_end_matches("T00:00:00").into()
}
