//! Reading all events in the order in which they were copied.
//!
//! Writers take turns, and each numbers its events from where the last one stopped. So whoever sees a position sees all
//! those before it, and no event ever appears behind a cursor.

use std::fmt;
use std::str::FromStr;

use casework_calendar::Instant;
use casework_views::Sight;

use crate::{Database, Error, Result, Row};

/// One query looks through this many events for those that a caller sees, so that it never takes long.
const STRETCH: i64 = 50_000;
/// One reading makes this many queries, and then gives a cursor to go on from, though it may have found nothing.
const STRETCHES: usize = 4;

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
    /// The first events after a cursor, as far as `most_bytes` go, and the cursor after them. With a `sight`, it
    /// goes past the events of the cases that are hidden now.
    pub async fn events(
        &self,
        after: Option<FeedCursor>,
        limit: usize,
        most_bytes: usize,
        sight: Option<&Sight>,
    ) -> Result<(Vec<FeedRow>, FeedCursor)> {
        let state = self.state().await?;
        let mut cursor = after.unwrap_or(FeedCursor { database: state.id, position: 0 });
        if cursor.database != state.id || cursor.position > state.position {
            return Err(Error::Rebuilt);
        }
        let (mut rows, mut bytes) = (Vec::new(), 0);
        for _ in 0..STRETCHES {
            if cursor.position >= state.position || rows.len() >= limit || bytes >= most_bytes {
                break;
            }
            let (mut query, left) = (self.query(), limit - rows.len());
            let end = if sight.is_some() { state.position.min(cursor.position + STRETCH) } else { state.position };
            let [position, last, database] = [cursor.position, end, cursor.database].map(|it| query.bind(it));
            let is_seen = sight.map_or("true".into(), |sight| query.is_event_seen(sight));
            let sql = format!(
                "SELECT position, id, type, sequence, at, event, actor, details FROM event_rows e
                 WHERE position > {position} AND position <= {last} AND {database} = (SELECT id FROM copy_state)
                    AND {is_seen} ORDER BY position LIMIT {left}"
            );
            let found = query.first_rows(&sql, most_bytes - bytes).await?;
            bytes += found.iter().map(Row::bytes).sum::<usize>();
            let is_cut_short = found.len() == left || bytes >= most_bytes;
            cursor.position = found.last().and_then(|row| row.int(0)).filter(|_| is_cut_short).unwrap_or(end);
            rows.extend(found);
        }
        let events = rows.into_iter().map(|row| {
            let [case, case_type, event, actor, details] = [1, 2, 5, 6, 7].map(|at| row.text(at).unwrap_or_default());
            let (sequence, at) = (row.int(3).unwrap_or(0) as u64, row.time(4).unwrap_or_default());
            FeedRow { case, case_type, sequence, at, event, actor, details }
        });
        Ok((events.collect(), cursor))
    }
}
