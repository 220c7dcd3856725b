//! The connections that a primary's requests share.
//!
//! In each round of its loop Redis reads about 16 KB from every connection, and then syncs its log. One connection would
//! carry only that much for each sync, so small requests spread over as many as they fill. Large writes keep to one of
//! their own, so that a small request waits for one of them and not for all that are queued.

use std::sync::Arc;

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

const ROUND_BYTES: usize = 16 << 10;
/// The most connections for small requests. Each is opened when it is first needed.
const MOST: usize = 32;
/// A longer request is large.
const SMALL_BYTES: usize = 64 << 10;

/// Each is replaced after a failure, so that many failing callers cause one reconnection.
pub(super) type Connection = Arc<OnceCell<MultiplexedConnection>>;

pub(super) struct Connections {
    /// Those for small requests, and then the one for large writes.
    all: Mutex<[Connection; MOST + 1]>,
    /// How many more bytes may be on their way on each of the former.
    room: [Semaphore; MOST],
}

impl Default for Connections {
    fn default() -> Self {
        let all = Mutex::new(std::array::from_fn(|_| Connection::default()));
        Self { all, room: std::array::from_fn(|_| Semaphore::new(ROUND_BYTES)) }
    }
}

impl Connections {
    pub fn first(&self) -> Connection {
        self.all.lock()[0].clone()
    }

    pub fn for_large_writes(&self) -> Connection {
        self.all.lock()[MOST].clone()
    }

    /// The first with room for a small request, and that room. `None` if the request is large, or all are full.
    pub fn with_room(&self, bytes: usize) -> Option<(Connection, SemaphorePermit<'_>)> {
        let wanted = (bytes <= SMALL_BYTES).then_some(bytes.min(ROUND_BYTES) as u32)?;
        let mut rooms = self.room.iter().enumerate();
        let (at, room) = rooms.find_map(|(at, room)| Some((at, room.try_acquire_many(wanted).ok()?)))?;
        Some((self.all.lock()[at].clone(), room))
    }

    /// Drops them all because one has failed. Returns false if that one had been dropped already.
    pub fn drop_with(&self, failed: &Connection) -> bool {
        let mut all = self.all.lock();
        let is_current = all.iter().any(|connection| Arc::ptr_eq(connection, failed));
        if is_current {
            all.fill_with(Connection::default);
        }
        is_current
    }
}
