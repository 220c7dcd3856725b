//! The record that keeps the reply to a request with an `Idempotency-Key`, and tells that request from others.

use bytes::Bytes;
use casework_engine::stored::Blob;
use casework_engine::{Address, Kind, Lane};
use minicbor::{Decode, Encode};

use crate::config::Configuration;
use crate::error::{Result, conflict};
use crate::storage::{Batch, Due};

pub(crate) const REPLY: Kind = Kind("reply");
/// How long an `Idempotency-Key` lasts.
pub(crate) const KEY_MILLIS: i64 = 24 * 60 * 60 * 1000;

/// When what is kept for an `Idempotency-Key` expires.
pub(crate) fn key_expiry(batch: &Batch) -> Due {
    Due::on(&Lane::Chores, batch.now().plus_millis(KEY_MILLIS))
}

#[derive(Clone, Debug)]
pub struct StoredReply {
    pub status: u16,
    /// `None` if a repeat is to work it out again.
    pub body: Option<Bytes>,
}

#[derive(Encode, Decode)]
struct Kept {
    /// Tells the request from another with the same key.
    #[n(0)]
    fingerprint: u64,
    #[n(1)]
    status: u16,
    #[n(2)]
    body: Option<Blob>,
}

/// The leased record of a key, so no other sending of its request runs meanwhile.
pub(crate) struct ReplyRecord {
    batch: Batch,
    address: Address,
    fingerprint: u64,
    /// What an earlier sending has kept.
    pub first: Option<StoredReply>,
}

impl ReplyRecord {
    /// Refuses a key that another request has used.
    pub async fn try_lease(config: &Configuration, key: &str, fingerprint: u64) -> Result<Self> {
        let address = Address::named(REPLY, key);
        let batch = config.try_lease(std::slice::from_ref(&address)).await?;
        let kept = batch.record(&address).value::<Kept>()?;
        if kept.as_ref().is_some_and(|kept| kept.fingerprint != fingerprint) {
            return Err(conflict("this Idempotency-Key was used for another request"));
        }
        let first = kept.map(|Kept { status, body, .. }| StoredReply { status, body: body.map(|body| body.0) });
        Ok(Self { batch, address, fingerprint, first })
    }

    pub async fn keep(mut self, StoredReply { status, body }: StoredReply) {
        let kept = Kept { fingerprint: self.fingerprint, status, body: body.map(Blob) };
        self.batch.apply(self.batch.record(&self.address).put(&kept, key_expiry(&self.batch)));
        self.release().await;
    }

    /// Frees the key for any request.
    pub async fn forget(mut self) {
        if self.first.is_some() {
            self.batch.apply(self.batch.record(&self.address).delete(Due::never(&[Lane::Chores])));
        }
        self.release().await;
    }

    /// A failure is only logged, as the change itself has a mark that a repeat finds.
    pub async fn release(self) {
        if let Err(error) = self.batch.commit().await {
            tracing::warn!(%error, "a reply was not kept for its Idempotency-Key");
        }
    }
}
