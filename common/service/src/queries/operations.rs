//! Bulk operations, and how far each has got.

use casework_engine::Address;
use casework_engine::entries::Listing;

use crate::error::{Result, not_found};
use crate::handlers::operation::{OPERATION, Operation, OperationView};
use crate::page::{Page, Paging, Seen};
use crate::storage::{Reading, Storage, index};

pub async fn operation(storage: &Storage, name: &str) -> Result<OperationView> {
    let is_name = name.len() <= 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let view = if is_name { view(storage, &Address::named(OPERATION, name)).await? } else { None };
    view.ok_or_else(|| not_found("operation", name))
}

/// The operations of the last week, newest first.
pub async fn operations(storage: &Storage, paging: &Paging) -> Result<Page<OperationView>> {
    let groups = index::groups(storage, &[Listing::Own.group(&[OPERATION.0])], None, None, |_| true).await?;
    let page = Page::of(index::scan_all(storage, &groups, None).await?.into_iter().rev().collect(), paging)?;
    let mut seen = Seen::default();
    for pointer in &page.items {
        seen.add(pointer.record.name(), view(storage, &pointer.record).await)?;
    }
    Ok(page.showing(seen))
}

async fn view(storage: &Storage, address: &Address) -> Result<Option<OperationView>> {
    Reading::peek(storage, address, |operation: Operation| operation.view(address.name())).await
}
