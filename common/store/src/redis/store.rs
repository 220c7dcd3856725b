//! An open namespace, and how a script is sent to one of its partitions.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use redis::{FromRedisValue, Script};
use tokio::time::Instant;

use super::link::Link;
use super::script::{Call, Keys};
use crate::{Error, Partition, Result};

/// One namespace on Redis.
pub struct RedisStore {
    pub(super) link: Arc<Link>,
    pub(super) keys: Keys,
    pub(super) partitions: u16,
    /// When this process last renewed a snapshot in all partitions.
    pub(super) snapshot_renewed: Mutex<Instant>,
    /// A plain read has found a key split, so reads go through a script.
    pub(super) has_met_pieces: AtomicBool,
    pub(super) split_at: Option<u64>,
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisStore").field("partitions", &self.partitions).finish_non_exhaustive()
    }
}

impl RedisStore {
    /// For tests: [`split_keys`](crate::Store::split_keys) splits at this size, and on any form of Redis.
    pub fn splitting_at(self, bytes: u64) -> Self {
        Self { split_at: Some(bytes.max(2)), ..self }
    }

    pub(super) fn check(&self, partition: Partition) -> Result<()> {
        if partition.0 < self.partitions {
            return Ok(());
        }
        Err(Error::Refused(format!("expected a partition below {}, found {}", self.partitions, partition.0)))
    }

    pub(super) fn call(&self, script: &'static Script, partition: Partition, lanes: &[&str]) -> Result<Call> {
        self.check(partition)?;
        Ok(self.keys.call(script, partition, lanes, &[]))
    }

    pub(super) async fn send<T: FromRedisValue>(&self, call: &Call) -> Result<T> {
        self.link.send(&call.0).await
    }
}
