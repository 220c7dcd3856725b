//! Bulk operations: retrying or skipping broken items, migrating cases, recalculating SLAs, and archiving sooner.

use casework_calendar::Duration;
use casework_engine::entries::Pointer;
use casework_engine::{Address, CaseId, Id, Mend, Version, unknown};
use casework_model::Name;
use futures::{Stream, TryStreamExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;
use xxhash_rust::xxh3::xxh3_128;

use crate::caller::Caller;
use crate::cases::CaseReader;
use crate::cases::drive::KEY_MILLIS;
use crate::error::{Result, conflict, invalid};
use crate::handlers::operation::{OPERATION, Operation, SKIP, Tally, Target};
use crate::queries::{BrokenFilter, CaseFilter, Failure, all_broken, case_ids, check_type};

const MISFITS_SHOWN: usize = 1000;
/// The filter is in the head, which each turn of the operation writes.
const IDS_RECORDED: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Started {
    pub matched: u64,
    /// The operation's id; `null` for a dry run.
    pub operation: Option<String>,
    /// For a dry run of a migration: how many of the cases do not fit, and the first thousand of them.
    pub failed: u64,
    pub failures: Vec<Failure>,
}

/// What every request for an operation says besides what it is to work on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Precautions {
    /// Only counts.
    pub dry_run: bool,
    /// Refuses the request if more match than this.
    pub expect: Option<u64>,
}

impl Precautions {
    fn check(self, matched: u64) -> Result<()> {
        match self.expect.filter(|expected| matched > *expected) {
            Some(expected) => Err(conflict(format!("expected at most {expected} to match, found {matched}"))),
            None => Ok(()),
        }
    }
}

/// A request for an operation.
struct Request<'a> {
    reader: &'a CaseReader,
    caller: &'a Caller,
    precautions: Precautions,
}

pub async fn retry(
    reader: &CaseReader,
    caller: &Caller,
    filter: &BrokenFilter,
    precautions: Precautions,
) -> Result<Started> {
    Request { reader, caller, precautions }.mend("retry", filter, Mend::Retry).await
}

pub async fn skip(
    reader: &CaseReader,
    caller: &Caller,
    filter: &BrokenFilter,
    precautions: Precautions,
) -> Result<Started> {
    Request { reader, caller, precautions }.mend(SKIP, filter, Mend::Skip).await
}

/// Moves the open cases of one version to another. Those that do not fit stay, and are the operation's failures.
pub async fn migrate(
    reader: &CaseReader,
    caller: &Caller,
    from: u32,
    to: u32,
    precautions: Precautions,
) -> Result<Started> {
    let versions = reader.config.refresh().await?.versions();
    if let Some(unknown) = [from, to].into_iter().find(|version| !(1..=versions).contains(version)) {
        return Err(invalid(format!("expected a version from 1 to {versions}, found {unknown}")));
    }
    if from == to {
        return Err(invalid(format!("expected two different versions, found {from} twice")));
    }
    let open = CaseFilter { version: Some(from), open: Some(true), ..CaseFilter::default() };
    let (filter, from, to) = (json!({"from": from, "to": to}), Version(from), Version(to));
    let (request, mut pages) = (Request { reader, caller, precautions }, case_ids(reader, open));
    if !precautions.dry_run {
        return request.start_on("migrate", filter, pages, Mend::Migrate { from, to }).await;
    }
    let mut started = Started::default();
    while let Some(cases) = pages.try_next().await? {
        started.matched += cases.len() as u64;
        for (case, misfit) in cases.iter().zip(reader.each(&cases, |case, cx| case.misfit(cx, to)).await?) {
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
    precautions.check(started.matched).map(|()| started)
}

/// Works out again the SLAs and timers that run on a calendar, or on any. Finding them reads every open case.
pub async fn recalculate(
    reader: &CaseReader,
    caller: &Caller,
    calendar: Option<&str>,
    precautions: Precautions,
) -> Result<Started> {
    let snapshot = reader.config.refresh().await?;
    let calendars = &snapshot.catalog.unpinned.calendars;
    if let Some(name) = calendar.filter(|name| !calendars.contains_key(*name)) {
        return Err(unknown("a calendar", name, calendars.keys().map(Name::as_str)).into());
    }
    let concerned = |cases: Vec<CaseId>| async move {
        let (found, mut concerned) = (reader.each(&cases, |case, _| case.uses_calendar(calendar)).await?, Vec::new());
        for (case, uses) in cases.into_iter().zip(found) {
            // A case that cannot be read here may use the calendar, so it is not passed over.
            if uses.as_ref().is_err_and(|error| error.is_unreadable()) || uses? == Some(true) {
                concerned.push(case);
            }
        }
        Ok(concerned)
    };
    let pages = case_ids(reader, CaseFilter { open: Some(true), ..CaseFilter::default() }).and_then(concerned);
    let (filter, mend) = (json!({"calendar": calendar}), Mend::Recalculate(calendar.map(Name::from)));
    Request { reader, caller, precautions }.start_on("recalculate", filter, pages, mend).await
}

/// Has the families that are resolved now archived `longest` after their resolution, unless they were to go sooner.
pub async fn retain(
    reader: &CaseReader,
    caller: &Caller,
    case_type: Option<&str>,
    longest: &str,
    precautions: Precautions,
) -> Result<Started> {
    longest.parse::<Duration>().map_err(|error| invalid(format!("`retain`: {error}")))?;
    if !reader.archive.is_configured() {
        return Err(conflict(
            "expected an archive to move cases to, found none: start the API and workers with --archive",
        ));
    }
    check_type(reader, case_type).await?;
    let resolved = CaseFilter { case_type: case_type.map(Into::into), open: Some(false), ..CaseFilter::default() };
    let tops =
        case_ids(reader, resolved).map_ok(|all| all.into_iter().filter(|case| case.parent().is_none()).collect());
    let filter = json!({"type": case_type, "retain": longest});
    Request { reader, caller, precautions }.start_on("retain", filter, tops, Mend::Retain(longest.into())).await
}

impl Request<'_> {
    async fn start_on(
        self,
        kind: &str,
        filter: Value,
        pages: impl Stream<Item = Result<Vec<CaseId>>>,
        mend: Mend,
    ) -> Result<Started> {
        let (mut pages, mut items, mut tally) =
            (std::pin::pin!(pages), Vec::new(), Tally::of_cases(self.reader.config.limits()));
        while let Some(cases) = pages.try_next().await? {
            cases.iter().for_each(|case| _ = tally.add(case.as_str()));
            tally.check().await?;
            items.extend(cases.into_iter().map(|case| Target::Case(case, mend.clone())));
        }
        self.start(kind, filter, items).await
    }

    async fn mend(self, kind: &str, filter: &BrokenFilter, mend: fn(Id) -> Mend) -> Result<Started> {
        let item = |pointer: Pointer| match pointer.case().filter(|_| pointer.part.0 > 0) {
            Some(case) => Target::Case(case, mend(pointer.part)),
            None => Target::SetAside(pointer.record),
        };
        let items = all_broken(self.reader, filter).await?.into_iter().map(item).collect();
        let ids = filter.ids.as_ref().map(|ids| ids.iter().take(IDS_RECORDED).cloned().collect());
        self.start(kind, json!(BrokenFilter { ids, ..filter.clone() }), items).await
    }

    async fn start(self, kind: &str, mut filter: Value, items: Vec<Target>) -> Result<Started> {
        let (Self { reader, caller, precautions }, matched) = (self, items.len() as u64);
        if precautions.dry_run {
            return precautions.check(matched).map(|()| Started { matched, ..Started::default() });
        }
        filter.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        let mut name = caller.record_name(reader.storage.token());
        loop {
            let address = Address::named(OPERATION, &name);
            let mut batch = reader.config.lease(&address).await?;
            let (record, now) = (batch.record(&address), batch.now());
            let matched = match record.value::<Operation>()? {
                None => {
                    precautions.check(matched)?;
                    batch.apply(Operation::new(kind, &caller.actor, filter.into()).start(record, items, now));
                    matched
                }
                Some(earlier) if now < earlier.started_at.plus_millis(KEY_MILLIS) => earlier.matched,
                // An operation outlasts its `Idempotency-Key`, which has now been used again.
                Some(_) => {
                    name = format!("{:032x}", xxh3_128(name.as_bytes()));
                    batch.commit().await?;
                    continue;
                }
            };
            return batch.commit().await.map(|()| Started { matched, operation: Some(name), ..Started::default() });
        }
    }
}
