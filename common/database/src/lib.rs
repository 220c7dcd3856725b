//! The copy of a namespace's cases in PostgreSQL or SQLite: its tables, writing to them, and asking them.
//!
//! It never reads the store, and nothing that it holds is the truth: all of it can be made again. One SQL text serves
//! both databases, and users' text reaches them only as parameters. Learn [`Database`] first, then [`Query`] and [`Writer`].

mod condition;
mod driver;
mod feed;
mod leaves;
mod query;
mod readers;
mod report;
mod schema;
mod search;
mod text;
mod write;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

pub use driver::Cell;
use driver::{Driver, Purpose, Session};
pub use feed::{FeedCursor, FeedRow};
pub use query::{Query, Row};
pub use report::Scope;
pub use schema::State;
pub use search::{Hit, Search, Sort};
pub use write::{Indexes, Known, Progress, Writer};

/// The longest that a query may run.
pub const TIME_LIMIT: Duration = Duration::from_secs(10);

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// No message holds a password.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// It may well work later.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    #[error("{0}")]
    Invalid(String),
    #[error(
        "the query ran past its time limit of {TIME_LIMIT:?}: narrow it, or add the fields that it uses to the type's `index`"
    )]
    TooSlow,
    #[error(
        "this cursor is from a database that has since been rebuilt, whose feed has other positions: read again without \
         `after`, and skip the events that you have by their `case` and `sequence`"
    )]
    Rebuilt,
}

/// One namespace's database. It connects, and makes its tables, when it is first used. Clones share it.
#[derive(Clone)]
pub struct Database(Arc<Shared>);

struct Shared {
    driver: Driver,
    /// Cleared when a table turns out to be missing.
    has_tables: Arc<AtomicBool>,
}

impl Database {
    /// A namespace's tables are in the schema of its name. TLS needs the process to have installed a rustls provider.
    pub fn postgres(url: &str, namespace: &str) -> Result<Self> {
        Driver::postgres(url, namespace).map(Self::over)
    }

    /// In a file, or else in memory.
    pub fn sqlite(file: Option<&Path>) -> Self {
        Self::over(Driver::sqlite(file))
    }

    fn over(driver: Driver) -> Self {
        Self(Arc::new(Shared { driver, has_tables: Arc::default() }))
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self.0.driver, Driver::Postgres(_))
    }

    pub fn query(&self) -> Query<'_> {
        Query::new(self)
    }

    pub async fn state(&self) -> Result<State> {
        State::read(&mut self.session(Purpose::Read).await?, "").await
    }

    /// The version of a PostgreSQL that could hold the tables. It creates nothing.
    pub async fn examine(&self) -> Result<String> {
        schema::check_postgres(&mut self.0.driver.session(Purpose::Read, &self.0.has_tables).await?).await
    }

    /// Removes the namespace's tables from a PostgreSQL.
    pub async fn destroy(&self) -> Result<()> {
        let Driver::Postgres(server) = &self.0.driver else { return Ok(()) };
        let mut session = self.0.driver.session(Purpose::Write, &self.0.has_tables).await?;
        session.run(&format!("DROP SCHEMA IF EXISTS \"{}\" CASCADE", server.schema)).await
    }

    async fn session(&self, purpose: Purpose) -> Result<Session> {
        let Shared { driver, has_tables } = &*self.0;
        let mut session = driver.session(purpose, has_tables).await?;
        if !has_tables.load(Relaxed) {
            schema::migrate(driver, &mut session).await?;
            has_tables.store(true, Relaxed);
        }
        Ok(session)
    }
}
