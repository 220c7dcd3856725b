//! Bulk operations: giving cases a verb, retrying or skipping broken items, migrating cases, recalculating SLAs, and
//! archiving sooner.

use casework_calendar::{Duration, Instant};
use casework_engine::entries::Pointer;
use casework_engine::paged::Record as _;
use casework_engine::{Address, Case, CaseId, Context, Halt, Id, Json, Lane, Mend, Verb, Version, check_verb, unknown};
use casework_model::{Name, Rate};
use casework_views::MigrationEffects;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;
use xxhash_rust::xxh3::xxh3_128;

use crate::caller::Caller;
use crate::cases::CaseReader;
use crate::cases::reply::KEY_MILLIS;
use crate::cases::ruling::Notice;
use crate::error::{Error, Result, conflict, invalid, not_found};
use crate::handlers::operation::{NewItem, OPERATION, Operation, SKIP, Target, erase_some};
use crate::queries::{
    BrokenFilter, CaseFilter, Caveat, Failure, Rehearsed, broken_pointers, case_ids, check_type, dry_run,
    operation_address, search,
};
use crate::storage::{Batch, Changes, Due, Reading, Record};
use crate::{copy, room};

/// The filter is in the head, which each turn of the operation writes.
const IDS_RECORDED: usize = 100;
/// So is a verb's body.
const BODY_BYTES: usize = 64 << 10;
/// About what an item takes in memory while it is being added.
const ITEM_BYTES: usize = 1000;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Started {
    pub matched: u64,
    /// The operation's id; `null` for a dry run.
    pub operation: Option<String>,
    /// For a dry run of a migration: how many of the cases do not fit, and the first thousand of them.
    pub failed: u64,
    pub failures: Vec<Failure>,
    /// Only for a dry run of a migration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub effects: Option<MigrationEffects>,
    /// Only if there may be more `effects` than were seen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<Caveat>,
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
    notice: Notice,
    rate: Option<Rate>,
}

/// A verb for the cases that satisfy a condition. Its JSON is the operation's `filter`.
#[derive(Serialize)]
pub struct Bulk {
    #[serde(rename = "where")]
    pub condition: String,
    /// The verb's name and body, as they were given.
    #[serde(rename = "verb")]
    pub name: String,
    pub body: Json,
    #[serde(skip)]
    pub verb: Verb,
    pub rate: Option<Rate>,
}

/// The database chooses the cases, once it has all that changed before the request. Each is checked again at its turn.
pub async fn bulk(reader: &CaseReader, caller: &Caller, bulk: Bulk, precautions: Precautions) -> Result<Started> {
    if bulk.body.bytes() > BODY_BYTES {
        return Err(invalid(format!("expected a `body` of at most {BODY_BYTES} bytes, found {}", bulk.body.bytes())));
    }
    check_verb(&bulk.verb, reader.config.limits())?;
    let cases = CaseFilter { condition: Some(search::condition(reader, &bulk.condition).await?), ..Default::default() };
    copy::for_reading(reader).await?;
    copy::until_copied(reader).await?;
    if precautions.dry_run {
        let matched = search::count(reader, &cases).await?;
        return precautions.check(matched).map(|()| Started { matched, ..Started::default() });
    }
    let (filter, notice) = (json!(bulk), Notice::Verb(bulk.condition, bulk.verb));
    let request = Request { notice, rate: bulk.rate, ..Request::new(reader, caller, precautions) };
    request.start_on("bulk", filter, search::ids(reader, &cases), Mend::Verb).await
}

pub async fn retry(
    reader: &CaseReader,
    caller: &Caller,
    filter: &BrokenFilter,
    precautions: Precautions,
) -> Result<Started> {
    Request::new(reader, caller, precautions).mend("retry", filter, Mend::Retry).await
}

pub async fn skip(
    reader: &CaseReader,
    caller: &Caller,
    filter: &BrokenFilter,
    precautions: Precautions,
) -> Result<Started> {
    Request::new(reader, caller, precautions).mend(SKIP, filter, Mend::Skip).await
}

/// Moves the open cases of one version to another. Those that do not fit stay, and are the operation's failures.
pub async fn migrate(
    reader: &CaseReader,
    caller: &Caller,
    from: u32,
    to: u32,
    condition: Option<&str>,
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
    let (filter, from, to) = (json!({"from": from, "to": to, "where": condition}), Version(from), Version(to));
    if precautions.dry_run {
        let Rehearsed { matched, failed, failures, effects, caveats, .. } =
            dry_run(reader, from, to, condition).await?;
        let started = Started { matched, operation: None, failed, failures, effects: Some(effects), caveats };
        return precautions.check(matched).map(|()| started);
    }
    let (request, pages, mend) =
        (Request::new(reader, caller, precautions), case_ids(reader, open), Mend::Migrate { from, to });
    let Some(text) = condition else { return request.start_on("migrate", filter, pages, mend).await };
    // Each case is read, as the dry run reads it, so that this needs no database and both choose the same cases.
    let condition = &search::condition(reader, text).await?;
    let pages = pages.and_then(|cases| those_that(reader, cases, |case, cx| case.satisfies(condition, cx)));
    Request { notice: Notice::ProceedIf(text.into()), ..request }.start_on("migrate", filter, pages, mend).await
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
    let concerned = |cases| those_that(reader, cases, move |case, _| case.uses_calendar(calendar));
    let pages = case_ids(reader, CaseFilter { open: Some(true), ..CaseFilter::default() }).and_then(concerned);
    let (filter, mend) = (json!({"calendar": calendar}), Mend::Recalculate(calendar.map(Name::from)));
    Request::new(reader, caller, precautions).start_on("recalculate", filter, pages, mend).await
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
        case_ids(reader, resolved).map_ok(|all| all.into_iter().filter(|(case, _)| case.parent().is_none()).collect());
    let filter = json!({"type": case_type, "retain": longest});
    Request::new(reader, caller, precautions).start_on("retain", filter, tops, Mend::Retain(longest.into())).await
}

/// Stops an operation, unless it has finished. The letters that it has sent are dropped by their cases.
pub async fn cancel(reader: &CaseReader, caller: &Caller, name: &str) -> Result<()> {
    let address = operation_address(name)?;
    let attempt = || async {
        let batch = reader.config.try_lease(std::slice::from_ref(&address)).await?;
        let found = batch.record(&address).value::<Operation>()?.filter(|operation| !operation.is_partial);
        let mut operation = found.ok_or_else(|| not_found("operation", name))?;
        if operation.finished_at.is_some() {
            return batch.commit().await;
        }
        let before = operation.entries(&address);
        (operation.cancelled_by, operation.finished_at) = (Some(caller.actor.clone()), Some(batch.now()));
        let (entries, notice) = (operation.entries(&address), Notice::Cancelled.rows(operation.started_at));
        let due = Due::on(&Lane::Chores, operation.expiry());
        let update =
            batch.record(&address).save(operation.store(), due).with_rows(notice).with_entries(before, entries);
        batch.commit_with(Changes::from(update).even_if_full()).await
    };
    reader.storage.patiently(attempt).await
}

/// The cases that pass a test. One that cannot be read here might pass it, so it is not left out.
async fn those_that(
    reader: &CaseReader,
    cases: Vec<(CaseId, Instant)>,
    test: impl Fn(Case, &Context) -> Result<bool, Halt>,
) -> Result<Vec<(CaseId, Instant)>> {
    let (ids, mut passed) = (Vec::from_iter(cases.iter().map(|(case, _)| case.clone())), Vec::new());
    for (case, passes) in cases.into_iter().zip(reader.each(&ids, test).await?) {
        if passes.as_ref().is_err_and(|error| error.is_unreadable()) || passes? == Some(true) {
            passed.push(case);
        }
    }
    Ok(passed)
}

impl<'a> Request<'a> {
    fn new(reader: &'a CaseReader, caller: &'a Caller, precautions: Precautions) -> Self {
        Self { reader, caller, precautions, notice: Notice::Proceed, rate: None }
    }

    async fn start_on(
        self,
        kind: &str,
        filter: Value,
        pages: impl Stream<Item = Result<Vec<(CaseId, Instant)>>> + Send,
        mend: Mend,
    ) -> Result<Started> {
        let item = move |(case, created_at)| (Target::Case(case, mend.clone()), created_at);
        self.start(kind, filter, pages.map_ok(move |cases| cases.into_iter().map(&item).collect()).boxed()).await
    }

    async fn mend(self, kind: &str, filter: &BrokenFilter, mend: fn(Id) -> Mend) -> Result<Started> {
        let item = move |pointer: Pointer| match pointer.case().filter(|_| pointer.part.0 > 0) {
            Some(case) => (Target::Case(case, mend(pointer.part)), pointer.at),
            None => (Target::SetAside(pointer.record), pointer.at),
        };
        let pages =
            broken_pointers(self.reader, filter).await?.map_ok(move |page| page.into_iter().map(item).collect());
        let ids = filter.ids.as_ref().map(|ids| ids.iter().take(IDS_RECORDED).cloned().collect());
        self.start(kind, json!(BrokenFilter { ids, ..filter.clone() }), pages.boxed()).await
    }

    /// Stores the items a page at a time, and the last commit starts the operation. If that never comes, the lease ends
    /// and a worker erases what was stored.
    async fn start(self, kind: &str, mut filter: Value, pages: BoxStream<'_, Result<Vec<NewItem>>>) -> Result<Started> {
        let (mut pages, mut matched, mut leased) = (std::pin::pin!(pages.peekable()), 0, None);
        let started =
            |matched, at: &Address| Started { matched, operation: Some(at.name().into()), ..Started::default() };
        if !self.precautions.dry_run {
            let (batch, address) = self.lease().await?;
            if let Some(Operation { matched, .. }) = batch.record(&address).value()? {
                return batch.commit().await.map(|()| started(matched, &address));
            }
            leased = Some((batch, address));
        }
        filter.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        let filter = Json::from(filter);
        loop {
            let mut items = pages.try_next().await?.unwrap_or_default();
            if let Some(started_at) = leased.as_ref().map(|(batch, _)| batch.now()) {
                self.leave_out_later(&mut items, started_at).await?;
            }
            room::reserve(ITEM_BYTES * items.len()).await?;
            matched += items.len() as u64;
            let (is_partial, allowed) = (pages.as_mut().peek().await.is_some(), self.precautions.check(matched));
            // A dry run only counts, and so does a request that has passed what it expects.
            let Some((mut batch, address)) = leased.take().filter(|_| allowed.is_ok()) else {
                if is_partial {
                    continue;
                }
                return allowed.map(|()| Started { matched, ..Started::default() });
            };
            let now = batch.now();
            let add = |operation: Option<Operation>| {
                let mut operation = operation.unwrap_or_else(|| Operation::new(kind, &self.caller.actor, &filter, now));
                operation.add(&items)?;
                operation.pace = self.rate.map(|rate| (rate, now));
                (operation.is_partial, operation.finished_at) =
                    (is_partial, (!is_partial && matched == 0).then_some(now));
                Ok((operation.entries(&address), operation.store()))
            };
            // The pages of earlier commits are let go.
            let mut reading = Reading::leased(&batch, Record { pages: Default::default(), ..batch.record(&address) });
            let (entries, stored) = reading.look(add).await?;
            let due = if is_partial { Due::UNCHANGED } else { Due::on(&Lane::Inbox, now) };
            let update = reading.record.save(stored, due).with_entries(Vec::new(), entries);
            batch.apply(if is_partial { update } else { update.with_rows(self.notice.rows(now)) });
            if !is_partial {
                return batch.commit().await.map(|()| started(matched, &address));
            }
            let kept = batch.commit_keeping(Lane::Inbox, vec![address.clone()]).await?;
            leased = Some((kept.ok_or(Error::Contended)?, address));
        }
    }

    /// Leaves out the items that have come into being since the operation began to list them. Its letters are dated by its
    /// start, and a case that is younger takes them for those of a purged case with the same id. An item that is ahead of
    /// the clock stays: the clock has been set back, and its case allows for that.
    async fn leave_out_later(&self, items: &mut Vec<NewItem>, started_at: Instant) -> Result<()> {
        if items.iter().any(|(_, at)| *at > started_at) {
            let now = self.reader.config.refresh().await?.now(self.reader.storage.health().await?.now);
            items.retain(|(_, at)| *at <= started_at || *at > now);
        }
        Ok(())
    }

    /// Leases the request's record. That exists only if this is a repeat of a request that started its operation.
    async fn lease(&self) -> Result<(Batch, Address)> {
        let mut name = self.caller.record_name(self.reader.storage.token());
        loop {
            let address = Address::named(OPERATION, &name);
            let mut batch = self.reader.config.lease(&address).await?;
            match batch.record(&address).value::<Operation>()? {
                Some(earlier) if earlier.is_partial => batch.apply(erase_some(&batch, batch.record(&address)).await?),
                // An operation outlasts its `Idempotency-Key`, which has now been used again.
                Some(earlier) if batch.now() >= earlier.started_at.plus_millis(KEY_MILLIS) => {
                    name = format!("{:032x}", xxh3_128(name.as_bytes()));
                }
                _ => return Ok((batch, address)),
            }
            batch.commit().await?;
        }
    }
}
