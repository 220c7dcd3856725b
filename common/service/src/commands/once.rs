//! `Idempotency-Key`: doing a request once, however often it is sent.
//!
//! The reply's status is kept under the key for a day, and so is its body if that is a few figures. A case is not: it may
//! be large, and must not outlive a purge. A process can die between the change and keeping its reply, so each change
//! also leaves a mark of its own, in its own commit, that is derived from the key.

use bytes::Bytes;
use casework_engine::Address;
use casework_engine::stored::Blob;
use minicbor::{Decode, Encode};

use crate::caller::Caller;
use crate::cases::drive::key_expiry;
use crate::config::Configuration;
use crate::error::{Result, conflict};
use crate::handlers::expiring::REPLY;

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

/// Does a request unless its key has been answered, and then returns that reply. If its body was not kept, `work` is
/// still called, with a caller that [is a repeat](Caller::is_repeat). Only a reply below 300 is kept: a refusal changed
/// nothing, so the request may be tried again. `fingerprint` tells one request from another.
pub async fn once<F: Future<Output = StoredReply>>(
    config: &Configuration,
    caller: Caller,
    fingerprint: u64,
    work: impl FnOnce(Caller) -> F,
) -> Result<Option<StoredReply>> {
    let Some(key) = &caller.once else {
        work(caller).await;
        return Ok(None);
    };
    let address = Address::named(REPLY, key);
    let mut batch = config.lease(&address).await?;
    let record = batch.record(&address);
    match record.value::<Kept>()? {
        Some(Kept { fingerprint: first, status, body }) if first == fingerprint => {
            batch.commit().await?;
            if body.is_none() {
                work(Caller { is_repeat: true, ..caller }).await;
            }
            return Ok(Some(StoredReply { status, body: body.map(|body| body.0) }));
        }
        Some(_) => return Err(conflict("this Idempotency-Key was used for another request")),
        None => {}
    }
    let StoredReply { status, body } = work(caller).await;
    if status < 300 {
        batch.apply(record.put(&Kept { fingerprint, status, body: body.map(Blob) }, key_expiry(&batch)));
    }
    if let Err(error) = batch.commit().await {
        tracing::warn!(%error, "a reply was not kept for its Idempotency-Key");
    }
    Ok(None)
}
