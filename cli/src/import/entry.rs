//! A row or a JSON object as it was written, and the options that rename its columns or empty its cells.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use casework_service::engine::unknown;
use casework_service::model::Name;
use serde_json::Value;

pub struct Entry {
    pub line: u64,
    pub fields: Vec<(Name, Value)>,
}

/// A name without its case, spacing and word marks: `Depends On` is `dependson`.
pub fn plain(name: &str) -> Name {
    let letters = name.chars().filter(|letter| !letter.is_whitespace() && !matches!(letter, '_' | '-'));
    letters.flat_map(char::to_lowercase).collect::<String>().into()
}

#[derive(clap::Args)]
pub struct Mapping {
    /// Read a column under another name, as in 'Issue id=id' or Type=data.Type. With no NAME it is left out
    #[arg(long = "column", value_name = "COLUMN=NAME", value_parser = renaming)]
    renamings: Vec<Renaming>,
    /// A text that stands for an empty cell, such as ? or N/A
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    empty: Vec<String>,
}

#[derive(Clone)]
struct Renaming {
    column: Name,
    name: Name,
}

fn renaming(text: &str) -> Result<Renaming, &'static str> {
    let (column, name) = text.rsplit_once('=').ok_or("expected COLUMN=NAME, as in 'Issue id=id'")?;
    Ok(Renaming { column: column.trim().into(), name: name.trim().into() })
}

impl Mapping {
    pub fn renames(&self, column: &str) -> bool {
        self.renaming(column).is_some()
    }

    fn renaming(&self, column: &str) -> Option<&Renaming> {
        let alike = || self.renamings.iter().find(|one| plain(&one.column) == plain(column));
        self.renamings.iter().find(|one| one.column == column).or_else(alike)
    }

    /// Refuses a `--column` that names none of these.
    pub fn check(&self, columns: impl FnOnce() -> BTreeSet<Name>) -> Result<()> {
        if self.renamings.is_empty() {
            return Ok(());
        }
        let columns = columns();
        match self.renamings.iter().find(|one| !columns.iter().any(|column| plain(column) == plain(&one.column))) {
            Some(one) => bail!("--column: {}", unknown("a column", &one.column, columns.iter().map(Name::as_str))),
            None => Ok(()),
        }
    }

    pub fn apply(&self, mut entry: Entry) -> Entry {
        entry.fields.retain_mut(|(column, value)| {
            let Some(renaming) = self.renaming(column) else { return self.keeps(value) };
            *column = renaming.name.clone();
            !column.is_empty() && self.keeps(value)
        });
        entry
    }

    /// Whether there is a value, once the empty fields and cells inside it are taken out.
    fn keeps(&self, value: &mut Value) -> bool {
        let is_empty =
            |value: &Value| value.as_str().is_some_and(|text| self.empty.iter().any(|one| one == text.trim()));
        match value {
            Value::Null => return false,
            Value::Object(fields) => fields.retain(|_, value| self.keeps(value)),
            Value::Array(cells) if cells.iter().any(is_empty) => {
                cells.retain(|cell| !is_empty(cell));
                return !cells.is_empty();
            }
            _ => {}
        }
        !is_empty(value)
    }
}
