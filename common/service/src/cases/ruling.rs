//! What a case asks its operation when an item's turn has come, which may be long after the item's letter was sent.

use casework_calendar::Instant;
use casework_engine::paged::Rows;
use casework_engine::{OperationItem, Ruling, stored};
use minicbor::{Decode, Encode};

use crate::error::{Result, unless_damaged};
use crate::storage::Batch;

const ROW: &[u8] = b"notice";

/// A row of an operation's record, which it has only if its letters do not say all.
#[derive(Encode, Decode)]
#[cbor(flat)]
pub(crate) enum Notice {
    #[n(0)]
    Cancelled,
}

impl Notice {
    /// The row for an operation that started at this time.
    pub fn rows(&self, started_at: Instant) -> Rows {
        vec![(ROW.into(), Some(stored::encode(&(started_at, self))))]
    }

    pub fn removal() -> Rows {
        vec![(ROW.into(), None)]
    }
}

pub(super) async fn of(batch: &Batch, item: &OperationItem) -> Result<Ruling> {
    if let Some(ruling) = batch.rulings.lock().get(&item.of()) {
        return Ok(ruling.clone());
    }
    let row = unless_damaged(batch.storage.row::<(Instant, Notice)>(&item.operation, ROW).await)?;
    let ruling = match row.filter(|(started_at, _)| item.started_at.is_none_or(|own| own == *started_at)) {
        None => Ruling::Proceed,
        Some((_, Notice::Cancelled)) => Ruling::Cancelled,
    };
    batch.rulings.lock().insert(item.of(), ruling.clone());
    Ok(ruling)
}
