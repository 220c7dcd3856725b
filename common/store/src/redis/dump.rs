//! Dumps a partition by scanning its keys one after another.
//!
//! Jobs move without a commit. Reading due jobs, then flights, then leases catches every job that moves forward. One
//! that moves back (by recovery, or into a deferred flight) could slip past, so those moves are counted as `returns`,
//! and the jobs are read again if there were any.

use bytes::Bytes;
use redis::FromRedisValue;
use serde::{Deserialize, Serialize};

use super::script::{SCAN, SURVEY, split_ids};
use super::store::RedisStore;
use crate::{DueTime, Dumped, Entry, Epoch, Error, Lane, Partition, Result};

#[derive(Serialize, Deserialize)]
enum Source {
    Heads,
    Rows,
    Mail,
    Index,
    Due(Lane),
    Flights(Lane),
    Leases,
    Strikes,
}

#[derive(Serialize, Deserialize)]
struct Cursor {
    /// What is left to read, last first.
    sources: Vec<Source>,
    /// Redis's cursor within the source being read.
    position: u64,
    commits: u64,
    returns: u64,
}

pub(super) async fn dump(
    store: &RedisStore,
    partition: Partition,
    cursor: Option<Bytes>,
) -> Result<(Vec<Dumped>, Option<Bytes>)> {
    let bad_cursor = |error| Error::Refused(format!("expected the cursor of a dump of Redis, found: {error}"));
    let (mut parts, mut cursor) = match cursor {
        Some(cursor) => (Vec::new(), postcard::from_bytes(&cursor).map_err(bad_cursor)?),
        None => {
            let (epoch, mut cursor) = survey(store, partition).await?;
            cursor.sources.extend([Source::Index, Source::Mail, Source::Rows, Source::Heads]);
            (vec![Dumped::Epoch(epoch)], cursor)
        }
    };
    if let Some(source) = cursor.sources.last() {
        let scan = Scan { store, partition, position: &mut cursor.position };
        parts.extend(scan.parts(source).await?);
        if cursor.position == 0 {
            cursor.sources.pop();
        }
    }
    if cursor.sources.is_empty() {
        let (_, again) = survey(store, partition).await?;
        // The jobs are read again only if some moved back and nothing was committed. After a commit the caller discards
        // the dump anyway, and reading a busy partition again would never end.
        if again.returns == cursor.returns || again.commits != cursor.commits {
            return Ok((parts, None));
        }
        cursor = again;
    }
    Ok((parts, Some(postcard::to_stdvec(&cursor).map_err(bad_cursor)?.into())))
}

/// The epoch, and a cursor over everything that changes without a commit.
async fn survey(store: &RedisStore, partition: Partition) -> Result<(Epoch, Cursor)> {
    let (epoch, commits, returns, lanes): (u64, u64, u64, Vec<String>) =
        store.send(&store.call(&SURVEY, partition, &[])?).await?;
    let mut sources = vec![Source::Strikes, Source::Leases];
    sources.extend(lanes.iter().flat_map(|lane| [Source::Flights(lane.into()), Source::Due(lane.into())]));
    Ok((Epoch(epoch), Cursor { sources, position: 0, commits, returns }))
}

struct Scan<'a> {
    store: &'a RedisStore,
    partition: Partition,
    position: &'a mut u64,
}

impl Scan<'_> {
    async fn parts(self, source: &Source) -> Result<Vec<Dumped>> {
        match source {
            Source::Heads => {
                self.each("heads", |(id, value): (String, _)| Ok(Dumped::Head { id: id.into(), value })).await
            }
            Source::Rows => self.each("rows", row).await,
            Source::Mail => {
                self.each("mail", |(id, bodies): (String, _)| Ok(Dumped::Mail { id: id.into(), bodies })).await
            }
            Source::Index => self.each("index", |entry: Bytes| Ok(Dumped::Entry(Entry(entry.into())))).await,
            Source::Due(lane) => self.jobs("due", &[lane]).await,
            Source::Flights(lane) => self.jobs("flights", &[lane]).await,
            Source::Leases => self.jobs("leases", &[]).await,
            Source::Strikes => {
                self.each("strikes", |(id, count): (String, _)| Ok(Dumped::Strikes { id: id.into(), count })).await
            }
        }
    }

    async fn each<T: FromRedisValue>(self, source: &str, part: impl Fn(T) -> Result<Dumped>) -> Result<Vec<Dumped>> {
        self.piece(source, &[]).await?.into_iter().map(part).collect()
    }

    async fn jobs(self, source: &str, lanes: &[&str]) -> Result<Vec<Dumped>> {
        let batches: Vec<(String, DueTime, String)> = self.piece(source, lanes).await?;
        let jobs = batches
            .iter()
            .flat_map(|(lane, at, ids)| split_ids(ids).map(move |id| Dumped::Due { id, lane: lane.into(), at: *at }));
        Ok(jobs.collect())
    }

    async fn piece<T: FromRedisValue>(self, source: &str, lanes: &[&str]) -> Result<Vec<T>> {
        let mut call = self.store.call(&SCAN, self.partition, lanes)?;
        let found;
        (*self.position, found) = self.store.send(call.arg(source).arg(*self.position)).await?;
        Ok(found)
    }
}

fn row((field, value): (Bytes, Bytes)) -> Result<Dumped> {
    let mut parts = field.splitn(2, |&byte| byte == 0);
    match (parts.next().map(str::from_utf8), parts.next()) {
        (Some(Ok(id)), Some(key)) => Ok(Dumped::Row { id: id.into(), key: key.to_vec(), value }),
        _ => Err(Error::Corrupt(format!("expected a record's id and a row's key, found {field:?}"))),
    }
}
