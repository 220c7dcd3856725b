//! Keeping a case until the keys whose signals it has taken have heard so.
//!
//! An offer can come twice. If the case were gone by then, the answer would be that its wait is gone, and that could
//! overtake the first answer and give the signal to a second wait.

use casework_engine::keys::Key;
use casework_engine::paged::need_each;
use casework_engine::{Case, CaseId};

use crate::error::{Result, unless_damaged};
use crate::storage::{Batch, Reading};

/// Whether a key has yet to hear that a leased case has taken its signal.
pub(super) async fn is_unheard(batch: &Batch, id: &CaseId) -> Result<bool> {
    let taken = |case: Option<Case>| case.map_or(Ok(Vec::new()), |case| case.taken_offers());
    let taken = Reading::leased(batch, batch.record(&id.into())).look(taken).await?;
    for offers in taken.chunk_by(|one, other| one.0 == other.0) {
        let awaits = |key: Key| {
            let mut awaits = false;
            need_each(offers, |(_, offer)| key.awaits_answer(*offer).map(|it| awaits |= it)).map(|()| awaits)
        };
        if unless_damaged(Reading::peek(&batch.storage, &offers[0].0.address(), awaits).await)? == Some(true) {
            return Ok(true);
        }
    }
    Ok(false)
}
