//! Running SQL on either database. Parameters are written `$1`, and every value is a whole number, a text or null.

mod postgres;
mod sqlite;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::{Result, Row};

/// Keys in one statement.
const KEYS: usize = 1000;

pub(crate) enum Driver {
    Postgres(postgres::Server),
    Sqlite(sqlite::File),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Read,
    Write,
}

/// A connection. Dropping it rolls back its transaction.
pub(crate) enum Session {
    Postgres(postgres::Session),
    Sqlite(sqlite::Session),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    Null,
    Int(i64),
    Text(String),
}

impl Cell {
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>() + if let Self::Text(text) = self { text.len() } else { 0 }
    }
}

/// One statement for many rows.
#[derive(Clone, Copy)]
pub(crate) struct Bulk {
    pub table: &'static str,
    /// Separated by commas. One that is not a `bigint` is followed by `text` or `jsonb`.
    pub columns: &'static str,
    pub action: Action,
}

/// The numbers say how many of the first columns are the key.
#[derive(Clone, Copy)]
pub(crate) enum Action {
    Insert,
    Update(usize),
    Upsert(usize),
}

impl Bulk {
    fn columns(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.columns.split(',').map(str::trim).map(|column| column.split_once(' ').unwrap_or((column, "bigint")))
    }

    /// `source` is the `FROM` that gives the rows, and `value` is how a column of one is written, given its number from 1.
    fn statement(&self, source: &str, value: impl Fn(usize, &str) -> String) -> String {
        let (table, names) = (self.table, Vec::from_iter(self.columns().map(|(name, _)| name)));
        let values = Vec::from_iter(self.columns().zip(1..).map(|((_, kind), number)| value(number, kind)));
        let insert = format!("INSERT INTO {table} ({}) SELECT {} {source}", names.join(", "), values.join(", "));
        match self.action {
            Action::Insert => insert,
            Action::Upsert(key) => {
                let set = Vec::from_iter(names[key..].iter().map(|name| format!("{name} = excluded.{name}")));
                format!(
                    "{insert} WHERE true ON CONFLICT ({}) DO UPDATE SET {}",
                    names[..key].join(", "),
                    set.join(", ")
                )
            }
            Action::Update(key) => {
                let pairs = Vec::from_iter(names.iter().zip(&values).map(|(name, value)| format!("{name} = {value}")));
                format!("UPDATE {table} SET {} {source} WHERE {}", pairs[key..].join(", "), pairs[..key].join(" AND "))
            }
        }
    }
}

impl Driver {
    pub fn postgres(url: &str, namespace: &str) -> Result<Self> {
        postgres::Server::new(url, namespace).map(Self::Postgres)
    }

    pub fn sqlite(file: Option<&Path>) -> Self {
        Self::Sqlite(sqlite::File::new(file))
    }

    /// The session clears `has_tables` if it finds one missing.
    pub async fn session(&self, purpose: Purpose, has_tables: &Arc<AtomicBool>) -> Result<Session> {
        match self {
            Self::Postgres(server) => server.session(purpose, has_tables.clone()).await.map(Session::Postgres),
            Self::Sqlite(file) => file.session(purpose).await.map(Session::Sqlite),
        }
    }
}

impl Session {
    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    pub async fn begin(&mut self) -> Result<()> {
        match self {
            Self::Postgres(session) => session.begin().await,
            Self::Sqlite(session) => session.run("BEGIN IMMEDIATE").await,
        }
    }

    pub async fn commit(&mut self) -> Result<()> {
        match self {
            Self::Postgres(session) => session.commit().await,
            Self::Sqlite(session) => session.run("COMMIT").await,
        }
    }

    /// Lifts the time limit until the transaction ends, for work on a whole table.
    pub async fn take_long(&mut self) -> Result<()> {
        if let Self::Postgres(session) = self { session.take_long().await } else { Ok(()) }
    }

    /// Runs statements that have no parameters.
    pub async fn run(&mut self, script: &str) -> Result<()> {
        match self {
            Self::Postgres(session) => session.run(script).await,
            Self::Sqlite(session) => session.run(script).await,
        }
    }

    pub async fn rows(&mut self, sql: &str, parameters: Vec<Cell>) -> Result<Vec<Row>> {
        self.first_rows(sql, parameters, usize::MAX).await
    }

    /// It stops with the row that brings them to `most_bytes`.
    pub async fn first_rows(&mut self, sql: &str, parameters: Vec<Cell>, most_bytes: usize) -> Result<Vec<Row>> {
        match self {
            Self::Postgres(session) => session.rows(sql, parameters, most_bytes).await,
            Self::Sqlite(session) => session.rows(sql, parameters, most_bytes).await,
        }
    }

    /// Runs a statement in which `KEYS` stands for a table of the keys, with the columns `column1` and so on.
    pub async fn for_keys<const N: usize>(&mut self, sql: &str, keys: &[[Cell; N]]) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for keys in keys.chunks(KEYS) {
            let tuple = |key| Vec::from_iter((1..=N).map(|column| format!("${}", key * N + column))).join(", ");
            let table = format!("(VALUES ({}))", Vec::from_iter((0..keys.len()).map(tuple)).join("), ("));
            rows.append(&mut self.rows(&sql.replace("KEYS", &table), keys.concat()).await?);
        }
        Ok(rows)
    }

    /// `cells` are the rows, one after the other.
    pub async fn write(&mut self, bulk: Bulk, cells: Vec<Cell>) -> Result<()> {
        match self {
            _ if cells.is_empty() => Ok(()),
            Self::Postgres(session) => session.write(bulk, cells).await,
            Self::Sqlite(session) => session.write(bulk, cells).await,
        }
    }
}
