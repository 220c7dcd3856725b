//! A whole namespace to a file and back, between any two backends.

mod export;
mod file;
mod restore;

use casework_engine::entries::Pointer;
use casework_store::{Dumped, Partition, RecordId};
pub use file::ExportSummary;
pub(crate) use restore::check_not_restoring;

use crate::address::Kind;
use crate::{Result, Service};

impl Service {
    /// Goes through all of a partition, in bounded pieces.
    pub(crate) async fn sweep(
        &self,
        partition: Partition,
        mut take: impl FnMut(Vec<Dumped>) -> Result<()>,
    ) -> Result<()> {
        let mut cursor = None;
        loop {
            let (items, next) = self.store.dump(partition, cursor).await?;
            take(items)?;
            cursor = next;
            if cursor.is_none() {
                return Ok(());
            }
        }
    }
}

/// The record that an item is part of, or that an index entry points at.
fn record_of(item: &Dumped) -> Option<RecordId> {
    match item {
        Dumped::Head { id, .. }
        | Dumped::Row { id, .. }
        | Dumped::Mail { id, .. }
        | Dumped::Due { id, .. }
        | Dumped::Strikes { id, .. } => Some(id.clone()),
        Dumped::Entry(entry) => Pointer::read(entry.split().1).map(|pointer| pointer.record),
        Dumped::Epoch(_) => None,
    }
}

/// What running processes say about themselves is no part of a namespace's contents. Nor are the partitions' epochs,
/// which follow the configuration's.
fn is_content(item: &Dumped) -> bool {
    record_of(item).is_some_and(|id| !id.starts_with("!member:") && id != "!samples")
}

fn is_case(item: &Dumped) -> bool {
    matches!(item, Dumped::Head { id, .. } if matches!(Kind::of(id), Kind::Case(_)))
}
