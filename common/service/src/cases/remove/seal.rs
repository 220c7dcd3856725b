//! The record that says that a family is on its way out. It goes with the top-level case.

use casework_engine::{Address, CaseId, Kind};
use minicbor::{Decode, Encode};

use crate::cases::read::head_of;
use crate::error::{Result, conflict};
use crate::storage::{Batch, Changes, Due, Storage};

#[derive(Clone, Copy, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub(super) enum Seal {
    #[n(0)]
    Archiving,
    #[n(1)]
    Purging,
}

pub(super) fn address(member: &CaseId) -> Address {
    Address::of_family(member, Kind("seal"))
}

pub(super) async fn set(storage: &Storage, top: &CaseId, seal: Option<Seal>) -> Result<()> {
    let batch = Batch::lease(storage, &address(top)).await?;
    let record = batch.record(&address(top));
    let update = match seal {
        Some(seal) => record.put(&seal, Due::UNCHANGED),
        None => record.delete(Due::UNCHANGED),
    };
    batch.commit_with(Changes::from(update).even_if_full()).await
}

/// Refuses to change a leased case whose family has begun to leave.
pub(crate) async fn check_not_leaving(batch: &Batch, id: &CaseId) -> Result<()> {
    let case = batch.head(&id.into()).and_then(|head| head_of(id, &head).ok());
    if case.is_none_or(|case| case.resolved_at().is_none()) {
        return Ok(());
    }
    Err(conflict(match batch.storage.peek(&address(id)).await? {
        None => return Ok(()),
        Some(Seal::Archiving) => format!("{id} is being archived, so it can be read or purged but not changed"),
        Some(Seal::Purging) => format!("{id} is partly purged: purge {} again to finish", id.top()),
    }))
}
