//! A file as a run of entries, whichever its format.

use anyhow::Result;
use casework_service::model::Name;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value};

use super::report::Faults;
use super::table::{Layout, Table};

/// A row or a JSON object, as it was written.
pub struct Entry {
    pub line: u64,
    pub fields: Vec<(Name, Value)>,
}

pub enum Source<'a> {
    Csv(Table<'a>),
    /// Objects one after another, or in one list.
    Json(&'a str),
}

/// A name without its case, spacing and word marks: `Depends On` is `dependson`.
pub fn plain(name: &str) -> Name {
    let letters = name.chars().filter(|letter| !letter.is_whitespace() && !matches!(letter, '_' | '-'));
    letters.flat_map(char::to_lowercase).collect::<String>().into()
}

impl<'a> Source<'a> {
    pub fn open(text: &'a str, layout: Layout, is_known: impl Fn(&str) -> bool) -> Result<Self> {
        let start = text.trim_start();
        let is_object = |line: &str| serde_json::from_str::<Map<_, _>>(line).is_ok();
        if start.strip_prefix('[').unwrap_or(start).trim_start().starts_with('{')
            || start.lines().take(20).any(is_object)
        {
            return Ok(Self::Json(text));
        }
        Table::find(text, layout, is_known).map(Self::Csv)
    }

    pub fn each(&self, faults: &mut Faults, take: impl FnMut(Entry, &mut Faults)) {
        match self {
            Self::Csv(table) => table.each(faults, take),
            Self::Json(text) => each_object(text, faults, take),
        }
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
                    match serde_json::from_str::<Map<_, _>>(value.get()) {
                        Ok(object) => take(Entry { line, fields: fields(object) }, faults),
                        Err(error) => faults.add(line, format_args!("expected a JSON object: {}", cause(&error))),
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
