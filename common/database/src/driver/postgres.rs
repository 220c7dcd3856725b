//! PostgreSQL.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures::TryStreamExt;
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgPool, PgPoolOptions, PgRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Postgres, Row as _, TypeInfo, ValueRef};
use url::Url;

use super::{Bulk, Cell, Purpose};
use crate::{Error, Result, Row, TIME_LIMIT};

/// Connections of one process for queries. The copier has one of its own, so that queries cannot hold it up.
const READERS: u32 = 8;
const CONNECTING: Duration = Duration::from_secs(3);
const WRITE_LIMIT: Duration = Duration::from_secs(60);
const LONG_LIMIT: Duration = Duration::from_secs(6 * 3600);
/// How long past a time limit the server has to say so, before it counts as gone.
const GRACE: Duration = Duration::from_secs(2);

/// The library would log the value of any other, which may be a mistyped `password`.
const PARAMETERS: [&str; 11] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];

/// A writer finds every row by its key. Statistics lag behind tables that grow fast, and would have it scan them. The
/// store forgets what a commit has copied, so the commit must be on disk.
const FOR_WRITING: &str = "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub(crate) struct Server {
    pub schema: String,
    /// The host and the port.
    address: Arc<str>,
    readers: PgPool,
    writer: PgPool,
}

pub(crate) struct Session {
    /// Absent only while it is dropped.
    connection: Option<PoolConnection<Postgres>>,
    address: Arc<str>,
    has_tables: Arc<AtomicBool>,
    purpose: Purpose,
    limit: Duration,
    in_transaction: bool,
    /// The last statement has not been read to its end.
    is_busy: bool,
}

fn options(url: &str) -> Result<PgConnectOptions> {
    let refuse = |found: &str| {
        Error::Invalid(format!("expected the database as postgres://USER:PASSWORD@HOST:PORT/NAME, found {found}"))
    };
    let unescaped = "a URL that cannot be read: write any / ? # or @ of the password as %2F %3F %23 or %40";
    let url = Url::parse(url).map_err(|_| refuse(unescaped))?;
    if !matches!(url.scheme(), "postgres" | "postgresql") || url.cannot_be_a_base() {
        return Err(refuse("another kind of URL"));
    }
    // The rest of such a password would be taken for the database's name, which the server's errors quote.
    if url.path().contains('@') || url.fragment().is_some() {
        return Err(refuse(unescaped));
    }
    if url.query_pairs().any(|(name, _)| !PARAMETERS.contains(&&*name)) {
        return Err(refuse(&format!("a parameter that is none of {}", PARAMETERS.join(", "))));
    }
    let options =
        PgConnectOptions::from_url(&url).map_err(|_| refuse("a parameter with a value that it cannot have"))?;
    let name = options.get_application_name().unwrap_or("casework").to_owned();
    Ok(options.application_name(&name).disable_statement_logging())
}

fn time_limit(purpose: Purpose) -> Duration {
    if purpose == Purpose::Read { TIME_LIMIT } else { WRITE_LIMIT }
}

impl Server {
    pub fn new(url: &str, schema: &str) -> Result<Self> {
        let options = options(url)?;
        if !(1..=63).contains(&schema.len())
            || !schema.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it))
        {
            let expected = "a namespace of 1 to 63 letters, digits, `_` and `-`, to name a schema of the database";
            return Err(Error::Invalid(format!("expected {expected}, found {schema:?}")));
        }
        let pool = |purpose, size, settings: &str| {
            // A worker that is frozen in a transaction would keep every other from copying.
            let settings: Arc<str> = format!(
                "SET search_path = \"{schema}\"; SET statement_timeout = {}; SET jit = off; SET client_min_messages = error;
                 SET idle_in_transaction_session_timeout = '30s'; SET standard_conforming_strings = on; {settings}",
                time_limit(purpose).as_millis()
            )
            .into();
            let pool = PgPoolOptions::new().max_connections(size).acquire_timeout(CONNECTING);
            pool.after_connect(move |connection, _| Box::pin(run(connection, settings.to_string())))
                .connect_lazy_with(options.clone())
        };
        Ok(Self {
            schema: schema.into(),
            address: format!("{}:{}", options.get_host(), options.get_port()).into(),
            readers: pool(Purpose::Read, READERS, ""),
            writer: pool(Purpose::Write, 1, FOR_WRITING),
        })
    }

    pub async fn session(&self, purpose: Purpose, has_tables: Arc<AtomicBool>) -> Result<Session> {
        let (pool, address) =
            (if purpose == Purpose::Read { &self.readers } else { &self.writer }, self.address.clone());
        let connection = pool.acquire().await.map_err(|error| failure(&address, error))?;
        let (connection, limit) = (Some(connection), time_limit(purpose));
        Ok(Session { connection, address, has_tables, purpose, limit, in_transaction: false, is_busy: false })
    }
}

fn failure(address: &str, error: sqlx::Error) -> Error {
    Error::Unavailable(match error {
        sqlx::Error::PoolTimedOut => format!("PostgreSQL at {address} gave no connection within {CONNECTING:?}"),
        sqlx::Error::Database(error) => format!("PostgreSQL at {address} says: {}", error.message()),
        error => format!("PostgreSQL at {address}: {error}"),
    })
}

async fn run(connection: &mut PgConnection, script: String) -> sqlx::Result<()> {
    sqlx::raw_sql(AssertSqlSafe(script)).execute(connection).await.map(drop)
}

impl Session {
    pub async fn begin(&mut self) -> Result<()> {
        self.in_transaction = true;
        self.run("BEGIN ISOLATION LEVEL READ COMMITTED").await
    }

    pub async fn commit(&mut self) -> Result<()> {
        self.run("COMMIT").await?;
        (self.in_transaction, self.limit) = (false, time_limit(self.purpose));
        Ok(())
    }

    pub async fn take_long(&mut self) -> Result<()> {
        self.limit = LONG_LIMIT;
        self.run(&format!("SET LOCAL statement_timeout = {}", LONG_LIMIT.as_millis())).await
    }

    pub async fn run(&mut self, script: &str) -> Result<()> {
        let (limit, connection) = self.start()?;
        let outcome = tokio::time::timeout(limit, run(connection, script.into())).await;
        self.finish(outcome.ok())
    }

    pub async fn rows(&mut self, sql: &str, parameters: Vec<Cell>, most_bytes: usize) -> Result<Vec<Row>> {
        let mut query = sqlx::query(AssertSqlSafe(sql.to_owned())).persistent(false);
        for parameter in parameters {
            query = match parameter {
                Cell::Null => query.bind(None::<i64>),
                Cell::Int(number) => query.bind(number),
                Cell::Text(text) => query.bind(text),
            };
        }
        let ((limit, connection), mut bytes) = (self.start()?, 0);
        let read = async {
            let (mut found, mut rows) = (query.fetch(connection), Vec::new());
            while bytes < most_bytes
                && let Some(row) = found.try_next().await?
            {
                let row = cells(&row)?;
                bytes += row.bytes();
                rows.push(row);
            }
            Ok(rows)
        };
        let outcome = tokio::time::timeout(limit, read).await;
        let rows = self.finish(outcome.ok())?;
        self.is_busy = bytes >= most_bytes;
        Ok(rows)
    }

    /// Each column travels as one array.
    pub async fn write(&mut self, bulk: Bulk, mut cells: Vec<Cell>) -> Result<()> {
        let width = bulk.columns().count();
        let list = |item: fn(usize) -> String| Vec::from_iter((1..=width).map(item)).join(", ");
        let source = format!("FROM unnest({}) AS given ({})", list(|n| format!("${n}")), list(|n| format!("c{n}")));
        let mut query =
            sqlx::query(AssertSqlSafe(bulk.statement(&source, |number, kind| format!("c{number}::{kind}"))));
        for (position, (_, kind)) in bulk.columns().enumerate() {
            let column = cells.iter_mut().skip(position).step_by(width).map(|cell| std::mem::replace(cell, Cell::Null));
            query = match kind {
                "bigint" => {
                    query.bind(Vec::from_iter(column.map(|it| if let Cell::Int(it) = it { Some(it) } else { None })))
                }
                _ => query.bind(Vec::from_iter(column.map(|it| if let Cell::Text(it) = it { Some(it) } else { None }))),
            };
        }
        let (limit, connection) = self.start()?;
        let outcome = tokio::time::timeout(limit, query.execute(connection)).await;
        self.finish(outcome.ok()).map(drop)
    }

    fn start(&mut self) -> Result<(Duration, &mut PgConnection)> {
        self.is_busy = true;
        let connection =
            self.connection.as_deref_mut().ok_or_else(|| failure(&self.address, sqlx::Error::PoolClosed))?;
        Ok((self.limit + GRACE, connection))
    }

    /// `None` stands for no answer.
    fn finish<T>(&mut self, outcome: Option<sqlx::Result<T>>) -> Result<T> {
        let Self { address, limit, .. } = &*self;
        let silent = || Error::Unavailable(format!("PostgreSQL at {address} did not answer within {limit:?}"));
        let error = match outcome.ok_or_else(silent)? {
            Ok(value) => {
                self.is_busy = false;
                return Ok(value);
            }
            Err(error) => error,
        };
        let code = error.as_database_error().and_then(|error| error.code()).unwrap_or_default().into_owned();
        self.is_busy = code.is_empty();
        match code.as_str() {
            "57014" if self.purpose == Purpose::Read => return Err(Error::TooSlow),
            // A table is missing.
            "42P01" => self.has_tables.store(false, Relaxed),
            _ => {}
        }
        Err(failure(&self.address, error))
    }
}

/// Closing the connection ends what it was doing. The pool would wait for that, and keep a transaction open.
impl Drop for Session {
    fn drop(&mut self) {
        if self.is_busy || self.in_transaction {
            drop(self.connection.take().map(PoolConnection::detach));
        }
    }
}

fn cells(row: &PgRow) -> sqlx::Result<Row> {
    let cell = |column| {
        let value = row.try_get_raw(column)?;
        Ok(match value.type_info().name() {
            _ if value.is_null() => Cell::Null,
            "INT8" => Cell::Int(row.try_get(column)?),
            "INT4" => Cell::Int(row.try_get::<i32, _>(column)?.into()),
            _ => Cell::Text(row.try_get(column)?),
        })
    };
    (0..row.len()).map(cell).collect::<sqlx::Result<_>>().map(Row)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_that_is_refused_does_not_show_its_password() {
        for url in [
            "mysql://u:hunter2@h/d",
            "postgres://u:hunter2/x@h/d",
            "postgres://u:1/hunter2@h/d",
            "postgres://u:1#hunter2@h/d",
            "postgres://u:1?hunter2@h/d",
            "postgres://u@h/d?pasword=hunter2",
            "postgres://u@h/d?sslmode=hunter2",
            "postgres:hunter2",
            "hunter2",
        ] {
            let error = options(url).unwrap_err().to_string();
            assert!(error.starts_with("expected") && !error.contains("hunter2"), "{error}");
        }
    }
}
