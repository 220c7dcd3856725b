//! Dumps a partition by scanning its keys one after another, and takes snapshots to dump.
//!
//! A snapshot is a hash in each partition, to which scripts copy a field before they first change it. A dump of it passes
//! over the fields that have a copy, and reads the copies last. Each partition holds its commits from the start of its
//! snapshot until all have started, so all are of one moment. The hash expires, so an exporter that dies leaves nothing.

use std::time::Duration;

use bytes::Bytes;
use futures::future::{join_all, try_join_all};
use redis::{FromRedisValue, Value};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::script::{SCAN, SNAPSHOT, SURVEY, split_ids};
use super::store::RedisStore;
use crate::{DueTime, Dumped, Entry, Epoch, Error, Partition, Result, Token};

const LONGEST_HOLD: Duration = Duration::from_millis(500);
const TRIES: u32 = 10;
const LIFE: Duration = Duration::from_secs(70);
const RENEWAL: Duration = Duration::from_secs(10);
/// The position at which a scan starts, and to which it comes back at its end.
const START: &str = "0";

#[derive(Serialize, Deserialize)]
struct Cursor {
    server: String,
    /// Until the first piece has given it.
    epoch: Option<Epoch>,
    snapshot: Option<Token>,
    /// The names of the keys that are left to read, last first.
    keys: Vec<String>,
    /// The script's cursor within the key being read.
    position: String,
}

impl Cursor {
    async fn first(store: &RedisStore, partition: Partition, snapshot: Option<Token>) -> Result<Self> {
        let mut call = store.call(&SURVEY, partition, &[])?;
        call.optional(snapshot.map(|token| token.to_string())).arg(LONGEST_HOLD.as_millis() as u64);
        let (server, epoch, lanes): (_, _, Vec<String>) = store.send(&call).await?;
        let mut keys = Vec::from_iter(snapshot.map(|_| "snapshot".into()));
        keys.extend(["strikes", "holds"].map(String::from));
        keys.extend(lanes.iter().flat_map(|lane| [format!("flights:{lane}"), format!("due:{lane}")]));
        keys.extend(["index", "mailboxes", "rows", "heads"].map(String::from));
        Ok(Self { server, epoch: Some(Epoch(epoch)), snapshot, keys, position: START.into() })
    }

    fn encode(&self) -> Result<Bytes> {
        Ok(postcard::to_stdvec(self).map_err(bad_cursor)?.into())
    }
}

fn bad_cursor(error: postcard::Error) -> Error {
    Error::Refused(format!("expected the cursor of a dump of Redis, found: {error}"))
}

pub(super) async fn snapshot(store: &RedisStore, token: Token) -> Result<Vec<Bytes>> {
    for _ in 0..TRIES {
        let begin = |number| Cursor::first(store, Partition(number), Some(token));
        let cursors = try_join_all((0..store.partitions).map(begin)).await?;
        if keep_all(store, token, LIFE).await? {
            return cursors.iter().map(Cursor::encode).collect();
        }
        keep_all(store, token, Duration::ZERO).await?;
        tokio::time::sleep(LONGEST_HOLD).await;
    }
    Err(Error::Unreachable(format!("in {TRIES} tries, Redis's partitions never all answered within {LONGEST_HOLD:?}")))
}

/// Whether every partition still had the snapshot.
async fn keep_all(store: &RedisStore, token: Token, life: Duration) -> Result<bool> {
    let kept = try_join_all((0..store.partitions).map(|number| keep(store, Partition(number), token, life))).await?;
    Ok(!kept.contains(&false))
}

/// Keeps the snapshot alive in the partitions that have yet to be read. One that has been read may be down by now, so
/// errors are ignored: a partition that has lost its snapshot says so when it is read.
async fn renew(store: &RedisStore, token: Token) {
    if store.snapshot_renewed.lock().elapsed() >= RENEWAL {
        *store.snapshot_renewed.lock() = Instant::now();
        join_all((0..store.partitions).map(|number| keep(store, Partition(number), token, LIFE))).await;
    }
}

async fn keep(store: &RedisStore, partition: Partition, token: Token, life: Duration) -> Result<bool> {
    store.send(store.call(&SNAPSHOT, partition, &[])?.arg(token.to_string()).arg(life.as_millis() as u64)).await
}

pub(super) async fn dump(
    store: &RedisStore,
    partition: Partition,
    cursor: Option<Bytes>,
) -> Result<(Vec<Dumped>, Option<Bytes>)> {
    let mut cursor = match cursor {
        Some(cursor) => postcard::from_bytes(&cursor).map_err(bad_cursor)?,
        None => Cursor::first(store, partition, None).await?,
    };
    let (token, key) = (cursor.snapshot, cursor.keys.last().map_or("", String::as_str));
    if let Some(token) = token {
        renew(store, token).await;
    }
    let lane = key.split_once(':').map(|(_, lane)| lane);
    let mut call = store.call(&SCAN, partition, lane.as_slice())?;
    call.arg(&cursor.server).optional(token.map(|token| token.to_string())).arg(key).arg(&cursor.position);
    let found: Vec<(String, Value)>;
    (cursor.position, found) = store.send(&call).await?;

    let mut parts = Vec::from_iter(cursor.epoch.take().map(Dumped::Epoch));
    for (kind, value) in found {
        add(&mut parts, &kind, value)?;
    }
    if cursor.position == START {
        cursor.keys.pop();
    }
    if !cursor.keys.is_empty() {
        return Ok((parts, Some(cursor.encode()?)));
    }
    if let Some(token) = token {
        keep(store, partition, token, Duration::ZERO).await?;
    }
    Ok((parts, None))
}

fn add(parts: &mut Vec<Dumped>, kind: &str, value: Value) -> Result<()> {
    fn read<T: FromRedisValue>(value: Value) -> Result<T> {
        T::from_redis_value(value).map_err(|error| Error::Corrupt(error.to_string()))
    }
    parts.push(match kind {
        "heads" => read(value).map(|(id, value): (String, _)| Dumped::Head { id: id.into(), value })?,
        "rows" => row(read(value)?)?,
        "mailboxes" => read(value).map(|(id, bodies): (String, _)| Dumped::Mail { id: id.into(), bodies })?,
        "strikes" => read(value).map(|(id, count): (String, _)| Dumped::Strikes { id: id.into(), count })?,
        "index" => Dumped::Entry(Entry(read::<Bytes>(value)?.into())),
        _ => {
            let (lane, at, ids): (String, DueTime, String) = read(value)?;
            parts.extend(split_ids(&ids).map(|id| Dumped::Due { id, lane: lane.as_str().into(), at }));
            return Ok(());
        }
    });
    Ok(())
}

fn row((field, value): (Bytes, Bytes)) -> Result<Dumped> {
    let mut parts = field.splitn(2, |&byte| byte == 0);
    match (parts.next().map(str::from_utf8), parts.next()) {
        (Some(Ok(id)), Some(key)) => Ok(Dumped::Row { id: id.into(), key: key.to_vec(), value }),
        _ => Err(Error::Corrupt(format!("expected a record's id and a row's key, found {field:?}"))),
    }
}
