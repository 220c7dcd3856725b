//! SQLite, over one connection that sessions take in turn.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, params_from_iter};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{Bulk, Cell, Purpose};
use crate::{Error, Result, Row, TIME_LIMIT};

/// What is redacted or purged must leave the file, and a write-ahead log would keep it.
const SETTINGS: &str = "PRAGMA secure_delete = on; PRAGMA journal_mode = truncate; PRAGMA cache_size = -32000";
/// Steps of a query between two looks at the time.
const STEPS: i32 = 10_000;

pub(crate) struct File {
    path: Option<PathBuf>,
    connection: Arc<Mutex<Option<Connection>>>,
}

pub(crate) struct Session {
    /// Absent while another thread works with it.
    connection: Option<OwnedMutexGuard<Option<Connection>>>,
    path: Option<PathBuf>,
    purpose: Purpose,
}

impl File {
    pub fn new(path: Option<&Path>) -> Self {
        Self { path: path.map(Into::into), connection: Arc::default() }
    }

    pub async fn session(&self, purpose: Purpose) -> Result<Session> {
        let connection = self.connection.clone().lock_owned().await;
        let was_abandoned = connection.as_ref().is_some_and(|connection| !connection.is_autocommit());
        let mut session = Session { connection: Some(connection), path: self.path.clone(), purpose };
        if was_abandoned {
            session.run("ROLLBACK").await?;
        }
        Ok(session)
    }
}

impl ToSql for Cell {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null => parameter.assign_null(),
            Self::Int(number) => parameter.assign_int(*number),
            Self::Text(text) => parameter.assign_transient_text(text),
        }
    }
}

impl Session {
    pub async fn run(&mut self, script: &str) -> Result<()> {
        let script = script.to_owned();
        self.with(move |connection| connection.execute_batch(&script)).await
    }

    pub async fn rows(&mut self, sql: &str, parameters: Vec<Cell>, most_bytes: usize) -> Result<Vec<Row>> {
        // SQLite would number `$2` by where it first stands.
        let sql = sql.replace('$', "?");
        self.with(move |connection| {
            let mut statement = connection.prepare(&sql)?;
            let (width, mut rows, mut bytes) = (statement.column_count(), Vec::new(), 0);
            let mut found = statement.query(params_from_iter(parameters))?;
            while bytes < most_bytes
                && let Some(row) = found.next()?
            {
                let cell = |column| match row.get_ref(column)? {
                    ValueRef::Null => Ok(Cell::Null),
                    ValueRef::Integer(number) => Ok(Cell::Int(number)),
                    _ => row.get(column).map(Cell::Text),
                };
                let row = Row((0..width).map(cell).collect::<rusqlite::Result<_>>()?);
                bytes += row.bytes();
                rows.push(row);
            }
            Ok(rows)
        })
        .await
    }

    pub async fn write(&mut self, bulk: Bulk, cells: Vec<Cell>) -> Result<()> {
        self.with(move |connection| {
            let mut statement = connection.prepare_cached(&bulk.statement("", |number, _| format!("?{number}")))?;
            cells.chunks(bulk.columns().count()).try_for_each(|row| statement.execute(params_from_iter(row)).map(drop))
        })
        .await
    }

    async fn with<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let lost = || Error::Unavailable("SQLite was interrupted".into());
        let (mut held, path) = (self.connection.take().ok_or_else(lost)?, self.path.clone());
        let deadline = (self.purpose == Purpose::Read).then(|| Instant::now() + TIME_LIMIT);
        let work = move || {
            let outcome = open(&mut held, path.as_deref()).and_then(|connection| {
                connection.progress_handler(STEPS, deadline.map(|deadline| move || Instant::now() > deadline))?;
                work(connection)
            });
            (held, outcome)
        };
        // A runtime of one thread is a scenario's, which must repeat exactly.
        let (held, outcome) = match Handle::current().runtime_flavor() {
            RuntimeFlavor::CurrentThread => work(),
            _ => tokio::task::spawn_blocking(work).await.map_err(|_| lost())?,
        };
        self.connection = Some(held);
        outcome.map_err(|error| match (error.sqlite_error_code(), &self.path) {
            (Some(ErrorCode::OperationInterrupted), _) => Error::TooSlow,
            (Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase), Some(path)) => Error::Unavailable(format!(
                "{} is damaged: delete it and start again, which rebuilds it",
                path.display()
            )),
            _ => Error::Unavailable(format!("SQLite says: {error}")),
        })
    }
}

fn open<'a>(connection: &'a mut Option<Connection>, path: Option<&Path>) -> rusqlite::Result<&'a mut Connection> {
    match connection {
        Some(connection) => Ok(connection),
        None => {
            // With no name it is in memory, and what outgrows the cache goes to a temporary file.
            let opened = Connection::open(path.unwrap_or(Path::new("")))?;
            opened.execute_batch(SETTINGS)?;
            Ok(connection.insert(opened))
        }
    }
}
