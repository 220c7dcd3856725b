//! A file as a run of entries, whichever its format.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use casework_service::model::{Name, check_json_text};
use encoding_rs::Encoding;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value};

use super::entry::Entry;
use super::report::Faults;
use super::table::{Layout, Table};
use super::{text, workbook};

#[derive(clap::Args)]
pub struct Format {
    #[command(flatten)]
    layout: Layout,
    /// The file's encoding, if it is not found by itself
    #[arg(long, value_name = "NAME", value_parser = text::encoding_named)]
    encoding: Option<&'static Encoding>,
    /// The sheet to read, if a workbook has several
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
}

pub enum Source {
    Table(Table),
    /// Objects one after another, or in one list.
    Json(String),
}

impl Source {
    /// `is_known` says whether a name is one that a header could be expected to have.
    pub fn open(bytes: Vec<u8>, format: &Format, is_known: impl Fn(&str) -> bool) -> Result<Self> {
        if workbook::is_workbook(&bytes) {
            let sheet = workbook::read(&bytes, format.sheet.as_deref())?;
            return Table::of_sheet(sheet, format.layout, is_known).map(Self::Table);
        }
        ensure!(format.sheet.is_none(), "expected an .xlsx workbook with --sheet, found another kind of file");
        let text = text::decode(&bytes, format.encoding)?;
        let start = text.trim_start();
        let is_object = |line: &str| serde_json::from_str::<Map<_, _>>(line).is_ok();
        if start.strip_prefix('[').unwrap_or(start).trim_start().starts_with('{')
            || start.lines().take(20).any(is_object)
        {
            return Ok(Self::Json(text));
        }
        Table::of_csv(text, format.layout, is_known).map(Self::Table)
    }

    pub fn each(&self, faults: &mut Faults, take: impl FnMut(Entry, &mut Faults)) {
        match self {
            Self::Table(table) => table.each(faults, take),
            Self::Json(text) => each_object(text, faults, take),
        }
    }

    pub fn columns(&self) -> BTreeSet<Name> {
        let mut names = BTreeSet::new();
        match self {
            Self::Table(table) => names.extend(table.columns.iter().map(Name::from)),
            Self::Json(_) => self.each(&mut Faults::default(), |entry, _| {
                names.extend(entry.fields.into_iter().map(|(name, _)| name));
            }),
        }
        names
    }
}

fn each_object(text: &str, faults: &mut Faults, mut take: impl FnMut(Entry, &mut Faults)) {
    let (mut counted, mut line) = (0, 1);
    let mut line_of = |part: &str| {
        let at = part.as_ptr().addr() - text.as_ptr().addr();
        line += text[std::mem::replace(&mut counted, at)..at].matches('\n').count() as u64;
        line
    };
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|letter: char| letter.is_whitespace() || matches!(letter, ',' | '\u{feff}'));
        let mut values = Deserializer::from_str(rest).into_iter::<&RawValue>();
        match values.next() {
            None => return,
            Some(Ok(value)) => {
                let list = Some(value.get()).filter(|text| text.starts_with('['));
                for value in list.and_then(|list| serde_json::from_str(list).ok()).unwrap_or_else(|| vec![value]) {
                    let line = line_of(value.get());
                    let object = serde_json::from_str::<Map<_, _>>(value.get()).map_err(|error| cause(&error));
                    match check_json_text(value.get().as_bytes()).and(object) {
                        Ok(object) => take(Entry { line, fields: fields(object) }, faults),
                        Err(why) => faults.add(line, format_args!("expected a JSON object: {why}")),
                    }
                }
                rest = &rest[values.byte_offset()..];
            }
            Some(Err(error)) if rest.starts_with('[') || rest.lines().next().is_some_and(|line| line.trim() == "{") => {
                let line = line_of(rest) + error.line().saturating_sub(1) as u64;
                return faults.add(line, format_args!("not valid JSON: {}", cause(&error)));
            }
            Some(Err(error)) => {
                if !["#", "//", "```"].iter().any(|remark| rest.starts_with(remark)) {
                    faults.add(line_of(rest), format_args!("not valid JSON: {}", cause(&error)));
                }
                rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
            }
        }
    }
}

/// Without its position, which counts from the start of the value.
fn cause(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause).into()
}

fn fields(object: Map<String, Value>) -> Vec<(Name, Value)> {
    object.into_iter().map(|(name, value)| (name.into(), value)).collect()
}
