//! Building a query, and reading its rows.

use casework_calendar::Instant;
use casework_model::search::{Field, FieldType};
use serde_json::Value;

use crate::driver::{Cell, Purpose};
use crate::text::{escape, unescape};
use crate::{Database, Error, Result, leaves};

pub(crate) const MOST_BYTES: usize = 16 << 20;

/// The parameters of one query. Its methods give pieces of SQL, in which `c` is a row of `case_rows`.
pub struct Query<'a> {
    pub(crate) database: &'a Database,
    pub(crate) parameters: Vec<Cell>,
}

/// Its columns are whole numbers, texts or null.
#[derive(Debug)]
pub struct Row(pub(crate) Vec<Cell>);

impl<'a> Query<'a> {
    pub(crate) fn new(database: &'a Database) -> Self {
        Self { database, parameters: Vec::new() }
    }

    /// The parameter's name, which the query must use.
    pub fn bind(&mut self, value: impl Into<Cell>) -> String {
        self.parameters.push(value.into());
        format!("${}", self.parameters.len())
    }

    pub async fn rows(self, sql: &str) -> Result<Vec<Row>> {
        let rows = self.first_rows(sql, MOST_BYTES).await?;
        if rows.iter().map(Row::bytes).sum::<usize>() >= MOST_BYTES {
            return Err(Error::Invalid(
                "expected an answer of at most 16 MiB, found a longer one: narrow the query".into(),
            ));
        }
        Ok(rows)
    }

    /// It stops with the row that brings them to `most_bytes`.
    pub(crate) async fn first_rows(self, sql: &str, most_bytes: usize) -> Result<Vec<Row>> {
        self.database.session(Purpose::Read).await?.first_rows(sql, self.parameters, most_bytes).await
    }
}

impl Row {
    pub fn int(&self, column: usize) -> Option<i64> {
        if let Some(Cell::Int(number)) = self.0.get(column) { Some(*number) } else { None }
    }

    pub fn time(&self, column: usize) -> Option<Instant> {
        self.int(column).map(Instant::from_millis)
    }

    pub fn text(&self, column: usize) -> Option<String> {
        if let Some(Cell::Text(text)) = self.0.get(column) { Some(unescape(text)) } else { None }
    }

    /// The value of a column that [`Query::group`] gave. It is `null` for what is absent, a list or a map.
    pub fn group(&self, column: usize, field: &Field) -> Value {
        match (field, self.0.get(column)) {
            (Field::Data(_), Some(Cell::Text(leaf))) => leaves::value(leaf).unwrap_or_default(),
            (Field::Case(_, FieldType::Time), _) => self.time(column).map(|time| time.to_string()).into(),
            (Field::Case(_, FieldType::Whole), _) => self.int(column).into(),
            _ => self.text(column).into(),
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.iter().map(Cell::bytes).sum()
    }
}

impl From<i64> for Cell {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<bool> for Cell {
    fn from(flag: bool) -> Self {
        Self::Int(flag.into())
    }
}

impl From<Instant> for Cell {
    fn from(time: Instant) -> Self {
        Self::Int(time.millis())
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(escape(text).into_owned())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
