//! Bulk operations: retrying or skipping broken items, migrating cases, and recalculating SLAs.

mod record;

use casework_calendar::Instant;
use casework_engine::entries::{Listing, Pointer};
use casework_engine::{CaseId, Lane, Mend, Version, unknown};
use casework_model::Name;
use record::{GROUP, Item, Operation};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::{invalid, not_found};
use crate::{BrokenFilter, Caller, CaseFilter, Page, Paging, Result, Service, address};

/// Cases that are read at once to see whether an operation concerns them.
const READ_CHUNK: usize = 2000;
const MISFITS_SHOWN: usize = 1000;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Started {
    pub matched: u64,
    /// The operation's id; `null` for a dry run.
    pub operation: Option<String>,
    /// For a dry run of a migration: how many of the cases do not fit, and the first thousand of them.
    pub failed: u64,
    pub failures: Vec<Failure>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Operation)]
pub struct OperationView {
    pub id: String,
    /// `retry`, `skip`, `migrate` or `recalculate`.
    pub kind: String,
    pub started_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Instant,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Instant>,
    pub matched: u64,
    pub pending: u64,
    pub succeeded: u64,
    pub failed: u64,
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

impl Service {
    pub async fn retry(&self, caller: &Caller, filter: &BrokenFilter, dry_run: bool) -> Result<Started> {
        self.start(caller, "retry", self.broken_items(filter, Mend::Retry).await?, dry_run).await
    }

    pub async fn skip(&self, caller: &Caller, filter: &BrokenFilter, dry_run: bool) -> Result<Started> {
        self.start(caller, "skip", self.broken_items(filter, Mend::Skip).await?, dry_run).await
    }

    async fn broken_items(&self, filter: &BrokenFilter, mend: fn(casework_engine::Id) -> Mend) -> Result<Vec<Item>> {
        let item = |pointer: Pointer| match pointer.case().filter(|_| pointer.part.0 > 0) {
            Some(case) => Item::Case(case, mend(pointer.part)),
            None => Item::Quarantined(pointer.record),
        };
        Ok(self.all_broken(filter).await?.into_iter().map(item).collect())
    }

    /// Moves the open cases of one version to another. Those that do not fit stay, and are the operation's failures.
    pub async fn migrate(&self, caller: &Caller, from: u32, to: u32, dry_run: bool) -> Result<Started> {
        let versions = self.refresh().await?.catalog.versions.len() as u32;
        if let Some(unknown) = [from, to].into_iter().find(|version| !(1..=versions).contains(version)) {
            return Err(invalid(format!("expected a version from 1 to {versions}, found {unknown}")));
        }
        if from == to {
            return Err(invalid(format!("expected two different versions, found {from} twice")));
        }
        let cases =
            self.all_cases(&CaseFilter { version: Some(from), open: Some(true), ..CaseFilter::default() }).await?;
        let (from, to) = (Version(from), Version(to));
        let items = cases.iter().map(|case| Item::Case(case.clone(), Mend::Migrate { from, to })).collect();
        let mut started = self.start(caller, "migrate", items, dry_run).await?;
        for chunk in cases.chunks(READ_CHUNK).filter(|_| dry_run) {
            for (case, misfit) in chunk.iter().zip(self.read_cases(chunk, |case, cx| case.misfit(cx, to)).await?) {
                let Some(error) = misfit.flatten() else { continue };
                started.failed += 1;
                if started.failures.len() < MISFITS_SHOWN {
                    started.failures.push(Failure { case: case.to_string(), item: None, error });
                }
            }
        }
        Ok(started)
    }

    /// Works out again the SLAs and timers that run on a calendar, or on any. Finding them reads every open case.
    pub async fn recalculate(&self, caller: &Caller, calendar: Option<&str>, dry_run: bool) -> Result<Started> {
        let snapshot = self.refresh().await?;
        let calendars = &snapshot.catalog.unpinned.calendars;
        if let Some(name) = calendar.filter(|name| !calendars.contains_key(*name)) {
            return Err(unknown("a calendar", name, calendars.keys().map(Name::as_str)).into());
        }
        let mut items = Vec::new();
        for chunk in self.all_cases(&CaseFilter { open: Some(true), ..CaseFilter::default() }).await?.chunks(READ_CHUNK)
        {
            let uses = self.read_cases(chunk, |case, _| case.uses_calendar(calendar)).await?;
            let item = |case: &CaseId| Item::Case(case.clone(), Mend::Recalculate(calendar.map(Name::from)));
            items.extend(chunk.iter().zip(uses).filter(|(_, uses)| *uses == Some(true)).map(|(case, _)| item(case)));
        }
        self.start(caller, "recalculate", items, dry_run).await
    }

    async fn start(&self, caller: &Caller, kind: &str, items: Vec<Item>, dry_run: bool) -> Result<Started> {
        let mut started = Started { matched: items.len() as u64, ..Started::default() };
        if dry_run {
            return Ok(started);
        }
        let name = caller.record_name(self.token());
        let id = address::own(GROUP, &name);
        let mut batch = self.lease(&id).await?;
        if let Some(earlier) = batch.get::<Operation>(&id)? {
            started.matched = earlier.matched;
        } else {
            let now = batch.now;
            let start = |operation: &mut Operation| {
                operation.start(kind, &caller.actor, &items, now).map(|()| operation.entry(&id))
            };
            let entry = batch.change(&id, start).await?;
            batch.record(&id).due(&Lane::Inbox, Some(now)).reindex(Vec::new(), vec![entry]);
        }
        batch.commit().await?;
        Ok(Started { operation: Some(name), ..started })
    }

    pub async fn operation(&self, name: &str) -> Result<OperationView> {
        let id = address::own(GROUP, name);
        let is_name = name.len() <= 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let view =
            if is_name { self.read_record(&id, |operation: Operation| operation.view(name)).await? } else { None };
        view.ok_or_else(|| not_found("operation", name))
    }

    /// The operations of the last week, newest first.
    pub async fn operations(&self, paging: &Paging) -> Result<Page<OperationView>> {
        let groups = self.groups(&[Listing::Own.group(&[GROUP])], None, None, |_| true).await?;
        let page = Page::of(self.scan_all(&groups, None).await?.into_iter().rev().collect(), paging)?;
        let mut views = Vec::new();
        for name in page.items.iter().filter_map(|pointer| pointer.record.split_once(':')).map(|(_, name)| name) {
            views.extend(
                self.read_record(&address::own(GROUP, name), |operation: Operation| operation.view(name)).await?,
            );
        }
        Ok(page.with(views))
    }
}
