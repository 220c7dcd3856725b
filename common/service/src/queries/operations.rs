//! Bulk operations, and how far each has got.

use casework_calendar::Instant;
use casework_engine::entries::{Listing, Pointer};
use casework_engine::paged::Table;
use casework_engine::stored::Stored;
use casework_engine::view::BrokenView;
use casework_engine::{Address, Halt};
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::broken::pointer;
use crate::error::{Result, not_found};
use crate::handlers::operation::{MENDING, OPERATION, Operation, Target};
use crate::page::{Page, Paging, Seen, bad_cursor};
use crate::storage::{Reading, Storage, index};

/// Failures that a view lists.
const FAILURES_SHOWN: usize = 1000;
/// Operations that are read at once.
const READS: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Operation)]
pub struct OperationView {
    pub id: String,
    #[schema(value_type = casework_views::shapes::OperationKind)]
    pub kind: String,
    /// The request's fields that chose the items, with at most 100 `ids`.
    #[schema(value_type = Option<Object>)]
    pub filter: Value,
    pub started_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Instant,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Instant>,
    pub matched: u64,
    pub pending: u64,
    pub succeeded: u64,
    /// Items that something else had dealt with by the time that their turn came.
    pub gone: u64,
    pub failed: u64,
    /// Items that it never got to. One that was under way leaves this count when its outcome comes.
    #[serde(default)]
    #[schema(required)]
    pub cancelled: u64,
    pub cancelled_by: Option<String>,
    /// The first thousand.
    pub failures: Vec<Failure>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub case: String,
    /// The broken item that was retried or skipped.
    pub item: Option<String>,
    pub error: String,
}

/// In the order in which an operation's items are listed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ItemOutcome {
    Pending,
    Failed,
    Gone,
    Succeeded,
    Cancelled,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = OperationItem)]
pub struct ItemView {
    pub case: String,
    /// The broken item that is retried or skipped.
    pub item: Option<String>,
    pub outcome: ItemOutcome,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ListedBroken {
    #[serde(flatten)]
    pub item: BrokenView,
    /// The retry or skip that has taken the item, and has yet to get to it.
    pub operation: Option<String>,
}

pub async fn operation(storage: &Storage, name: &str) -> Result<OperationView> {
    named(storage, name, |operation| view(&operation, name)).await
}

/// The operations of the last week, newest first.
pub async fn operations(storage: &Storage, paging: &Paging) -> Result<Page<OperationView>> {
    let page = Page::of(listed(storage, OPERATION.0).await?.into_iter().rev().collect(), paging)?;
    let mut seen = Seen::default();
    for Pointer { record, .. } in &page.items {
        seen.add(record.name(), Reading::peek(storage, record, |found| view(&found, record.name())).await)?;
    }
    Ok(page.showing(seen))
}

/// A cursor is an outcome's number and a key in its table. An item that ends between two pages comes again.
pub async fn operation_items(
    storage: &Storage,
    name: &str,
    only: Option<ItemOutcome>,
    paging: &Paging,
) -> Result<Page<ItemView>> {
    use ItemOutcome::{Cancelled, Failed, Gone, Pending, Succeeded};
    let place = |cursor: &String| cursor.split_once('-').and_then(|(a, b)| Some((a.parse().ok()?, b.parse().ok()?)));
    let start: (usize, u64) = paging.cursor.as_ref().map_or(Some((0, 0)), place).ok_or_else(bad_cursor)?;
    let page = |operation: Operation| {
        let (pending, cancelled) = pending_and_cancelled(&operation);
        let counts = [pending, operation.failed, operation.gone, operation.succeeded, cancelled];
        let (mut found, mut total) = (Vec::new(), 0);
        for outcome in
            [Pending, Failed, Gone, Succeeded, Cancelled].into_iter().filter(|one| only.is_none_or(|only| only == *one))
        {
            let number = outcome as usize;
            total += counts[number];
            let room = if number < start.0 || counts[number] == 0 { 0 } else { paging.size() + 1 - found.len() };
            let items = items(&operation, outcome, if number == start.0 { start.1 } else { 0 }, room)?;
            found.extend(items.into_iter().map(|(key, item)| (format!("{number}-{key}"), item)));
        }
        let next = found.split_off(found.len().min(paging.size())).pop().map(|(cursor, _)| cursor);
        Ok(Page { next, total, ..Page::whole(found.into_iter().map(|(_, item)| item).collect()) })
    };
    named(storage, name, page).await
}

/// Adds to each broken item the oldest operation that has yet to get to it.
pub async fn with_operations(storage: &Storage, mut page: Page<BrokenView>) -> Result<Page<ListedBroken>> {
    let key = |item: &BrokenView| pointer(&item.id, item.at).map(|Pointer { at, record, part }| (at, record, part));
    let keys = &page.items.iter().map(key).collect::<Result<Vec<_>>>()?;
    let mut items: Vec<_> = page.items.drain(..).map(|item| ListedBroken { item, operation: None }).collect();
    let ask = |Pointer { record, .. }| async move {
        (Reading::peek(storage, &record, |operation: Operation| operation.has_pending(keys)).await, record)
    };
    let mending = if items.is_empty() { Vec::new() } else { listed(storage, MENDING).await? };
    let mut answers = futures::stream::iter(mending).map(ask).buffered(READS);
    while let Some((pending, operation)) = answers.next().await {
        let pending = if pending.as_ref().is_err_and(|error| error.is_unreadable()) { None } else { pending? };
        for (item, _) in items.iter_mut().zip(pending.unwrap_or_default()).filter(|(_, is_pending)| *is_pending) {
            item.operation.get_or_insert_with(|| operation.name().into());
        }
    }
    Ok(page.with(items))
}

async fn listed(storage: &Storage, group: &str) -> Result<Vec<Pointer>> {
    let groups = index::groups(storage, &[Listing::Own.group(&[group])], None, None, |_| true).await?;
    index::scan_all(storage, &groups, None).await
}

async fn named<T>(storage: &Storage, name: &str, look: impl Fn(Operation) -> Result<T, Halt>) -> Result<T> {
    let look = |operation: Operation| (!operation.is_partial).then(|| look(operation)).transpose();
    let found = Reading::peek(storage, &operation_address(name)?, look).await?;
    found.flatten().ok_or_else(|| not_found("operation", name))
}

pub(crate) fn operation_address(name: &str) -> Result<Address> {
    let is_name = name.len() <= 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_name.then(|| Address::named(OPERATION, name)).ok_or_else(|| not_found("operation", name))
}

fn pending_and_cancelled(operation: &Operation) -> (u64, u64) {
    if operation.cancelled_by.is_some() { (0, operation.count_pending()) } else { (operation.count_pending(), 0) }
}

fn view(operation: &Operation, id: &str) -> Result<OperationView, Halt> {
    let failure = |(_, ItemView { case, item, error, .. })| Failure { case, item, error: error.unwrap_or_default() };
    let (pending, cancelled) = pending_and_cancelled(operation);
    Ok(OperationView {
        id: id.into(),
        kind: operation.kind.to_string(),
        filter: operation.filter.value(),
        started_by: operation.actor.as_ref().map(ToString::to_string).unwrap_or_default(),
        started_at: operation.started_at,
        finished_at: operation.finished_at,
        matched: operation.matched,
        pending,
        succeeded: operation.succeeded,
        gone: operation.gone,
        failed: operation.failed,
        cancelled,
        cancelled_by: operation.cancelled_by.as_ref().map(ToString::to_string),
        failures: items(operation, ItemOutcome::Failed, 0, FAILURES_SHOWN)?.into_iter().map(failure).collect(),
    })
}

/// Up to `most` of the items with one outcome, from a key on, each with its key.
fn items(operation: &Operation, outcome: ItemOutcome, from: u64, most: usize) -> Result<Vec<(u64, ItemView)>, Halt> {
    let show = |target: &Target, error: Option<&String>| {
        let case = match target {
            Target::Case(case, _) => case.to_string(),
            Target::SetAside(record) => record.to_string(),
        };
        let item = target.broken_item().map(|(record, id)| format!("{record}:{id}"));
        ItemView { case, item, outcome, error: error.cloned() }
    };
    let table = match outcome {
        ItemOutcome::Failed => {
            return run(&operation.failures, from, most, |(target, error)| show(target, Some(error)));
        }
        ItemOutcome::Pending | ItemOutcome::Cancelled => &operation.pending,
        ItemOutcome::Gone => &operation.gone_items,
        ItemOutcome::Succeeded => &operation.successes,
    };
    run(table, from, most, |target| show(target, None))
}

fn run<V: Stored>(
    table: &Table<u64, V>,
    from: u64,
    most: usize,
    show: impl Fn(&V) -> ItemView,
) -> Result<Vec<(u64, ItemView)>, Halt> {
    let mut found = Vec::new();
    while found.len() < most
        && let Some((key, value)) = table.first(found.last().map_or(from, |(key, _)| key + 1)..)?
    {
        found.push((*key, show(value)));
    }
    Ok(found)
}
