//! Reading all events in the order in which they were copied.
//!
//! Writers take turns, and each numbers its events from where the last one stopped. So whoever sees a position sees all
//! those before it, and no event ever appears behind a cursor.

use std::fmt;
use std::str::FromStr;

use casework_calendar::Instant;

use crate::{Database, Error, Result};

/// A place in the feed of one filling of the database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FeedCursor {
    database: i64,
    position: i64,
}

#[derive(Debug)]
pub struct FeedRow {
    pub case: String,
    pub case_type: String,
    pub sequence: u64,
    pub at: Instant,
    pub event: String,
    pub actor: String,
    /// A JSON object.
    pub details: String,
}

impl fmt::Display for FeedCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{}", self.database, self.position)
    }
}

impl FromStr for FeedCursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = |(database, position): (&str, &str)| {
            let position = position.parse().ok().filter(|position| database.len() == 16 && *position >= 0)?;
            Some(Self { database: i64::from_str_radix(database, 16).ok()?, position })
        };
        let cursor = text.split_once('-').and_then(read);
        cursor.ok_or_else(|| Error::Invalid("expected `after` to be the `next` of an earlier reply".into()))
    }
}

impl Database {
    /// The first events after a cursor, as far as `most_bytes` go, and the cursor after them.
    pub async fn events(
        &self,
        after: Option<FeedCursor>,
        limit: usize,
        most_bytes: usize,
    ) -> Result<(Vec<FeedRow>, FeedCursor)> {
        let state = self.state().await?;
        let mut cursor = after.unwrap_or(FeedCursor { database: state.id, position: 0 });
        if cursor.database != state.id || cursor.position > state.position {
            return Err(Error::Rebuilt);
        }
        let mut query = self.query();
        let (position, database) = (query.bind(cursor.position), query.bind(cursor.database));
        let sql = format!(
            "SELECT position, id, type, sequence, at, event, actor, details FROM event_rows
             WHERE position > {position} AND {database} = (SELECT id FROM copy_state) ORDER BY position LIMIT {limit}"
        );
        let rows =
            if cursor.position < state.position { query.first_rows(&sql, most_bytes).await? } else { Vec::new() };
        cursor.position = rows.last().and_then(|row| row.int(0)).unwrap_or(cursor.position);
        let events = rows.into_iter().map(|row| {
            let [case, case_type, event, actor, details] = [1, 2, 5, 6, 7].map(|at| row.text(at).unwrap_or_default());
            let (sequence, at) = (row.int(3).unwrap_or(0) as u64, row.time(4).unwrap_or_default());
            FeedRow { case, case_type, sequence, at, event, actor, details }
        });
        Ok((events.collect(), cursor))
    }
}
