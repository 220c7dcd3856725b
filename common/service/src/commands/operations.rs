//! Bulk operations: retrying or skipping broken items, migrating cases, and recalculating SLAs.

use casework_engine::entries::Pointer;
use casework_engine::{Address, Id, Mend, Version, unknown};
use casework_model::Name;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::caller::Caller;
use crate::cases::CaseReader;
use crate::error::{Result, invalid};
use crate::handlers::operation::{Failure, OPERATION, Operation, Target};
use crate::queries::{BrokenFilter, CaseFilter, all_broken, all_cases};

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

pub async fn retry(reader: &CaseReader, caller: &Caller, filter: &BrokenFilter, dry_run: bool) -> Result<Started> {
    start(reader, caller, "retry", broken_items(reader, filter, Mend::Retry).await?, dry_run).await
}

pub async fn skip(reader: &CaseReader, caller: &Caller, filter: &BrokenFilter, dry_run: bool) -> Result<Started> {
    start(reader, caller, "skip", broken_items(reader, filter, Mend::Skip).await?, dry_run).await
}

async fn broken_items(reader: &CaseReader, filter: &BrokenFilter, mend: fn(Id) -> Mend) -> Result<Vec<Target>> {
    let item = |pointer: Pointer| match pointer.case().filter(|_| pointer.part.0 > 0) {
        Some(case) => Target::Case(case, mend(pointer.part)),
        None => Target::Quarantined(pointer.record),
    };
    Ok(all_broken(reader, filter).await?.into_iter().map(item).collect())
}

/// Moves the open cases of one version to another. Those that do not fit stay, and are the operation's failures.
pub async fn migrate(reader: &CaseReader, caller: &Caller, from: u32, to: u32, dry_run: bool) -> Result<Started> {
    let versions = reader.config.refresh().await?.versions();
    if let Some(unknown) = [from, to].into_iter().find(|version| !(1..=versions).contains(version)) {
        return Err(invalid(format!("expected a version from 1 to {versions}, found {unknown}")));
    }
    if from == to {
        return Err(invalid(format!("expected two different versions, found {from} twice")));
    }
    let cases =
        all_cases(reader, &CaseFilter { version: Some(from), open: Some(true), ..CaseFilter::default() }).await?;
    let (from, to) = (Version(from), Version(to));
    let items = cases.iter().map(|case| Target::Case(case.clone(), Mend::Migrate { from, to })).collect();
    let mut started = start(reader, caller, "migrate", items, dry_run).await?;
    for chunk in cases.chunks(READ_CHUNK).filter(|_| dry_run) {
        for (case, misfit) in chunk.iter().zip(reader.each(chunk, |case, cx| case.misfit(cx, to)).await?) {
            let misfit = match misfit {
                Err(error) if error.is_unreadable() => Some(error.to_string()),
                misfit => misfit?.flatten(),
            };
            let Some(error) = misfit else { continue };
            started.failed += 1;
            if started.failures.len() < MISFITS_SHOWN {
                started.failures.push(Failure { case: case.to_string(), item: None, error });
            }
        }
    }
    Ok(started)
}

/// Works out again the SLAs and timers that run on a calendar, or on any. Finding them reads every open case.
pub async fn recalculate(
    reader: &CaseReader,
    caller: &Caller,
    calendar: Option<&str>,
    dry_run: bool,
) -> Result<Started> {
    let snapshot = reader.config.refresh().await?;
    let calendars = &snapshot.catalog.unpinned.calendars;
    if let Some(name) = calendar.filter(|name| !calendars.contains_key(*name)) {
        return Err(unknown("a calendar", name, calendars.keys().map(Name::as_str)).into());
    }
    let mut items = Vec::new();
    for chunk in all_cases(reader, &CaseFilter { open: Some(true), ..CaseFilter::default() }).await?.chunks(READ_CHUNK)
    {
        for (case, uses) in chunk.iter().zip(reader.each(chunk, |case, _| case.uses_calendar(calendar)).await?) {
            // A case that cannot be read here may use the calendar, so it is not passed over.
            if uses.as_ref().is_err_and(|error| error.is_unreadable()) || uses? == Some(true) {
                items.push(Target::Case(case.clone(), Mend::Recalculate(calendar.map(Name::from))));
            }
        }
    }
    start(reader, caller, "recalculate", items, dry_run).await
}

async fn start(reader: &CaseReader, caller: &Caller, kind: &str, items: Vec<Target>, dry_run: bool) -> Result<Started> {
    let mut started = Started { matched: items.len() as u64, ..Started::default() };
    if dry_run {
        return Ok(started);
    }
    let name = caller.record_name(reader.storage.token());
    let address = Address::named(OPERATION, &name);
    let mut batch = reader.config.lease(&address).await?;
    let record = batch.record(&address);
    match record.value::<Operation>()? {
        Some(earlier) => started.matched = earlier.matched,
        None => batch.apply(Operation::start(record, kind, &caller.actor, items, batch.now())?),
    }
    batch.commit().await?;
    Ok(Started { operation: Some(name), ..started })
}
