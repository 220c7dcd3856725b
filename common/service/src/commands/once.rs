//! `Idempotency-Key`: doing a request once, however often it is sent.
//!
//! The reply is kept under the key for a day. A process can die between the change and keeping its reply, so each
//! change also leaves a mark of its own, in its own commit, that is derived from the key.

use std::future::Future;

use bytes::Bytes;
use casework_engine::Address;
use casework_engine::stored::Blob;
use minicbor::{Decode, Encode};
use xxhash_rust::xxh3::xxh3_64;

use crate::caller::Caller;
use crate::cases::drive::key_expiry;
use crate::config::Configuration;
use crate::error::{Result, conflict};
use crate::handlers::expiring::REPLY;

#[derive(Clone, Debug)]
pub struct StoredReply {
    pub status: u16,
    pub body: Bytes,
}

#[derive(Encode, Decode)]
struct Kept {
    /// Tells the request from another with the same key.
    #[n(0)]
    fingerprint: u64,
    #[n(1)]
    status: u16,
    #[n(2)]
    body: Blob,
}

/// Answers a request with the reply that its key got before, or else by doing it. Only a reply below 300 is kept:
/// a refusal changed nothing, so the request may be tried again. `request` is whatever tells one request from another.
pub async fn once(
    config: &Configuration,
    caller: &Caller,
    request: &[u8],
    work: impl Future<Output = StoredReply>,
) -> Result<StoredReply> {
    let Some(key) = &caller.once else { return Ok(work.await) };
    let (address, fingerprint) = (Address::named(REPLY, key), xxh3_64(request));
    let mut batch = config.lease(&address).await?;
    let record = batch.record(&address);
    match record.value::<Kept>()? {
        Some(kept) if kept.fingerprint == fingerprint => {
            return Ok(StoredReply { status: kept.status, body: kept.body.0 });
        }
        Some(_) => return Err(conflict("this Idempotency-Key was used for another request")),
        None => {}
    }
    let reply = work.await;
    if reply.status < 300 {
        let kept = Kept { fingerprint, status: reply.status, body: Blob(reply.body.clone()) };
        batch.apply(record.put(&kept, key_expiry(&batch)));
    }
    if let Err(error) = batch.commit().await {
        tracing::warn!(%error, "a reply was not kept for its Idempotency-Key");
    }
    Ok(reply)
}
