//! `Idempotency-Key`: doing a request once, however often it is sent.
//!
//! The reply's status is kept under the key for a day, and so is its body if that is a few figures. A case is not: it may
//! be large, and must not outlive a purge. A process can die between the change and keeping its reply, so each change
//! also leaves a mark of its own, in its own commit, that is derived from the key.
//!
//! A verb needs none of this if its caller [has the fingerprint](Caller::with_fingerprint).

use crate::caller::Caller;
use crate::cases::reply::{ReplyRecord, StoredReply};
use crate::config::Configuration;
use crate::error::Result;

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
    let record = config.storage.patiently(|| ReplyRecord::try_lease(config, key, fingerprint)).await?;
    if let Some(first) = record.first.clone() {
        record.release().await;
        if first.body.is_none() {
            work(Caller { is_repeat: true, ..caller }).await;
        }
        return Ok(Some(first));
    }
    match work(caller).await {
        reply if reply.status < 300 => record.keep(reply).await,
        _ => record.release().await,
    }
    Ok(None)
}
