//! Making the tables, and the one row that says how far they are.

use crate::driver::{Driver, Session};
use crate::{Error, Result};

/// Each is run once, in order. One that has been released never changes.
const MIGRATIONS: [&str; 1] = [include_str!("1.sql")];

const STATE: &str = "CREATE TABLE IF NOT EXISTS copy_state (
    version bigint NOT NULL, id bigint NOT NULL, round bigint NOT NULL, store_round bigint NOT NULL,
    position bigint NOT NULL, number bigint NOT NULL, indexes text NOT NULL)";

#[derive(Clone, Debug)]
pub struct State {
    /// Drawn at random whenever the tables start empty.
    pub id: i64,
    /// How many times cases have been written.
    pub round: i64,
    /// The round that the store knew of when they last were.
    pub store_round: i64,
    /// The last that an event has been given, and the last that a case has.
    pub(crate) position: i64,
    pub(crate) number: i64,
    /// The keys of the fields that have an index, separated by spaces.
    pub(crate) indexes: String,
}

impl State {
    pub(crate) async fn read(session: &mut Session, locking: &str) -> Result<Self> {
        let sql =
            format!("SELECT version, id, round, store_round, position, number, indexes FROM copy_state {locking}");
        let row = session.rows(&sql, Vec::new()).await?.pop();
        let row = row.ok_or_else(|| Error::Unavailable("its table copy_state is empty: drop its schema".into()))?;
        let [version, id, round, store_round, position, number] = std::array::from_fn(|at| row.int(at).unwrap_or(0));
        if version > MIGRATIONS.len() as i64 {
            return Err(Error::Unavailable("a newer release of casework has migrated it: upgrade this process".into()));
        }
        Ok(Self { id, round, store_round, position, number, indexes: row.text(6).unwrap_or_default() })
    }

    pub(crate) fn new_id() -> i64 {
        fastrand::i64(1..)
    }
}

/// Any number of processes may do this at once.
pub(crate) async fn migrate(driver: &Driver, session: &mut Session) -> Result<()> {
    if version(session).await.is_ok_and(|version| version >= Some(MIGRATIONS.len())) {
        return Ok(());
    }
    session.begin().await?;
    session.take_long().await?;
    if let Driver::Postgres(server) = driver {
        prepare_schema(session, &server.schema).await?;
    }
    session.run(STATE).await?;
    let done = version(session).await?;
    if done.is_none() {
        session.run(&format!("INSERT INTO copy_state VALUES (0, {}, 0, 0, 0, 0, '')", State::new_id())).await?;
    }
    for (migration, version) in MIGRATIONS.into_iter().zip(1..).skip(done.unwrap_or(0)) {
        let script = in_dialect(migration, session.is_postgres());
        session.run(&format!("{script}; UPDATE copy_state SET version = {version}")).await?;
    }
    session.commit().await
}

async fn version(session: &mut Session) -> Result<Option<usize>> {
    let rows = session.rows("SELECT version FROM copy_state", Vec::new()).await?;
    Ok(rows.first().and_then(|row| row.int(0)).map(|version| version as usize))
}

/// Takes the lock that makes other processes wait. A schema that exists is used as it is, which takes fewer rights.
async fn prepare_schema(session: &mut Session, schema: &str) -> Result<()> {
    session.run(&format!("SELECT pg_advisory_xact_lock(hashtext('casework {schema}'))")).await?;
    check_postgres(session).await?;
    if session.rows("SELECT 1 FROM pg_namespace WHERE nspname = $1", vec![schema.into()]).await?.is_empty() {
        session.run(&format!("CREATE SCHEMA \"{schema}\"")).await?;
    }
    Ok(())
}

/// Refuses a server that cannot hold the tables, and else gives its version.
pub(crate) async fn check_postgres(session: &mut Session) -> Result<String> {
    let sql =
        "SELECT split_part(current_setting('server_version'), ' ', 1), current_setting('server_version_num')::bigint,
        current_setting('server_encoding'), current_setting('transaction_read_only')";
    let row = session.rows(sql, Vec::new()).await?.pop();
    let [version, encoding, read_only] =
        [0, 2, 3].map(|at| row.as_ref().and_then(|row| row.text(at)).unwrap_or_default());
    Err(Error::Unavailable(if row.and_then(|row| row.int(1)) < Some(140_000) {
        format!("expected PostgreSQL 14 or later, found {version}")
    } else if encoding != "UTF8" {
        format!("expected its encoding to be UTF8, found {encoding}")
    } else if read_only == "on" {
        "expected a PostgreSQL that takes writes, found one that is read-only, such as a standby".into()
    } else {
        return Ok(version);
    }))
}

/// Fills in each `{word}` and `{word column}`.
fn in_dialect(script: &str, is_postgres: bool) -> String {
    let mut pieces = script.split(['{', '}']);
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    while let (Some(inside), Some(after)) = (pieces.next(), pieces.next()) {
        let (word, column) = inside.split_once(' ').unwrap_or((inside, ""));
        let [postgres, sqlite] = match word {
            // Texts sort by their bytes, as the evaluator's do.
            "text" => ["text COLLATE \"C\"", "text"],
            "leaves" => ["jsonb", "text"],
            // With room in its page, a row changes without its indexes.
            "often_updated" => ["WITH (fillfactor = 80)", ""],
            "time" => ["to_timestamp(@ / 1000.0)", "strftime('%Y-%m-%dT%H:%M:%fZ', @ / 1000.0, 'unixepoch')"],
            // PostgreSQL's JSON cannot hold a NUL. An escaped backslash is put out of the way first.
            "json" => [r"replace(replace(@, '\\', '\u005c'), '\u0000', '\ufffd')::jsonb", "@"],
            _ => [inside; 2],
        };
        filled += &if is_postgres { postgres } else { sqlite }.replace('@', column);
        filled += after;
    }
    filled
}
