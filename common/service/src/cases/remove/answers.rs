//! Keeping a case until the keys whose signals it has taken have heard so.
//!
//! An offer can come twice. If the case were gone by then, the answer would be that its wait is gone, and that could
//! overtake the first answer and give the signal to a second wait.

use casework_engine::keys::Key;
use casework_engine::paged::need_each;
use casework_engine::{Case, CaseId};

use crate::error::{Result, unless_damaged};
use crate::storage::{Batch, Reading, Record};

/// How many keys are read at once.
const KEYS: usize = 1000;

/// Whether a key has yet to hear that a leased case has taken its signal.
pub(super) async fn is_unheard(batch: &Batch, id: &CaseId) -> Result<bool> {
    let taken = |case: Option<Case>| case.map_or(Ok(Vec::new()), |case| case.taken_offers());
    let taken = Reading::leased(batch, batch.record(&id.into())).look(taken).await?;
    let by_key = Vec::from_iter(taken.chunk_by(|one, other| one.0 == other.0));
    let mut left = &by_key[..];
    while !left.is_empty() {
        let addresses = Vec::from_iter(left.iter().take(KEYS).map(|offers| offers[0].0.address()));
        let heads = batch.storage.first_heads(&addresses).await?;
        for ((offers, address), head) in left.split_off(..heads.len()).into_iter().flatten().zip(addresses).zip(heads) {
            let awaits = |key: Option<Key>| {
                let (Some(key), mut awaits) = (key, false) else { return Ok(false) };
                need_each(*offers, |(_, offer)| key.awaits_answer(*offer).map(|it| awaits |= it)).map(|()| awaits)
            };
            let mut reading = Reading::unleased(&batch.storage, Record { head, ..Record::new(address) });
            if unless_damaged(reading.look(awaits).await.map(Some))? == Some(true) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
