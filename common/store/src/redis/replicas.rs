//! Waiting for a primary's replicas.
//!
//! A replica that stops confirming may be dead, or may just have been promoted, in which case whatever the old primary
//! accepts now will be lost. So writes fail for a grace period, in which the caller looks for a new primary. If there
//! is none, they go on without that replica until it is back.
//!
//! `WAIT` serves on every version. A replica with `appendfsync always` confirms only after its own fsync, and
//! `WAITAOF` would never be answered by a replica that has no AOF.

use std::collections::HashMap;
use std::time::Duration;

use redis::RedisResult;
use redis::aio::MultiplexedConnection;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::endpoint::Address;
use super::info::fields;

const RECOUNT_AFTER: Duration = Duration::from_secs(1);
const WAIT_MILLIS: u32 = 500;
/// Longer than Sentinel takes to name a replica that it has promoted, and shorter than a caller keeps trying.
const GRACE: Duration = Duration::from_secs(3);
/// A live replica reports every second.
const MOST_LAG_SECONDS: u64 = 1;

#[derive(Default)]
pub(super) struct Replicas(Mutex<State>);

#[derive(Default)]
struct State {
    expected: usize,
    counted_at: Option<Instant>,
    /// The first and the latest of an unbroken series of writes that too few confirmed.
    shortfall: Option<(Instant, Instant)>,
}

impl Replicas {
    /// How many replicas a write must reach. Counting only ever raises it.
    pub async fn expected(&self, connection: &mut MultiplexedConnection) -> RedisResult<usize> {
        let mut state = self.0.lock().await;
        if state.counted_at.is_none_or(|at| at.elapsed() >= RECOUNT_AFTER) {
            let info: String = redis::cmd("INFO").arg("replication").query_async(connection).await?;
            state.expected = state.expected.max(count_live(&info));
            state.counted_at = Some(Instant::now());
        }
        Ok(state.expected)
    }

    /// Waits until the replicas have everything that was written on this connection.
    pub async fn wait(&self, connection: &mut MultiplexedConnection, expected: usize, at: &Address) -> RedisResult<()> {
        let confirmed: usize = redis::cmd("WAIT").arg(expected).arg(WAIT_MILLIS).query_async(connection).await?;
        let mut state = self.0.lock().await;
        let shortfall = state.shortfall.take();
        if confirmed >= state.expected {
            return Ok(());
        }
        let now = Instant::now();
        let since = shortfall.filter(|&(_, latest)| now - latest < GRACE).map_or(now, |(first, _)| first);
        if now - since < GRACE {
            state.shortfall = Some((since, now));
            let found = format!("expected {} replicas to confirm a write, found {confirmed}", state.expected);
            return Err(std::io::Error::other(found).into());
        }
        tracing::warn!(primary = %at, expected, confirmed, "going on without a silent Redis replica");
        state.expected = confirmed;
        Ok(())
    }
}

/// Counts lines such as `slave0:ip=10.0.0.2,port=6379,state=online,offset=14,lag=0`.
fn count_live(info: &str) -> usize {
    let is_live = |line: &&str| {
        let replica: HashMap<_, _> = line.split(',').filter_map(|pair| pair.split_once('=')).collect();
        let lag = replica.get("lag").and_then(|lag| lag.parse::<u64>().ok());
        replica.get("state") == Some(&"online") && lag.is_some_and(|lag| lag <= MOST_LAG_SECONDS)
    };
    fields(info).into_values().filter(is_live).count()
}
