//! Creating cases from outside, one or ten thousand at a time.
//!
//! All the ids are leased and every case is run in memory before anything is written. If more than one partition is
//! then to be committed, the plan is stored first, and a worker rolls it forward should this process die.

mod ids;
mod kept;
mod numbers;
mod order;
mod plan;
mod stage;
mod stint;

use casework_engine::view::CaseView;
use casework_engine::{Address, CaseId, CaseLetter, Json, Lane, Refusal, Rejection, within};
use futures::future::join_all;
use futures::{StreamExt, stream};
use kept::Generated;
pub(super) use numbers::Numbers;
pub use order::NewCase;
use order::Order;
pub use plan::BatchOutcome;
use plan::{Blamed, Plan, Progress};
pub(crate) use plan::{PLAN, planned_dependencies, unfinished_plans};
use stage::{Staged, stage};
use stint::Stint;

use super::drive::drive;
use super::reply::key_expiry;
use super::{CaseReader, CaseWriter};
use crate::caller::Caller;
use crate::error::{Error, Result, conflict, invalid};
use crate::room;
use crate::storage::{Batch, Changes, Committed, Due, Record};

/// When a plan that waits for an operator's lock is tried again.
const LOCKED_RETRY_MILLIS: i64 = 10_000;
/// A batch with more than this takes long enough to keep others waiting.
const LARGE_CASES: usize = 200;
const LARGE_BYTES: usize = 256 << 10;

/// Creates a case and runs it up to its first waits. Also returns whether it is new.
pub async fn create(writer: &CaseWriter, caller: &Caller, request: NewCase) -> Result<(CaseView, bool)> {
    let (outcome, view) = order(writer, caller, vec![request], false, false).await?;
    let id = outcome.ids.first().and_then(|id| CaseId::parse(id));
    let id = id.ok_or_else(|| invalid("the case could not be created"))?;
    let view = match view {
        Some(view) => view,
        None if outcome.created > 0 && !caller.is_repeat => {
            drive(writer, &id, None, None, |case, cx| case.view(cx)).await?
        }
        None => Box::pin(view_again(&writer.reader, caller, &id)).await?,
    };
    Ok((view, outcome.created > 0))
}

/// The reply to a creation that is sent again. If the case is hidden from its creator, they get it only while it is as
/// they left it.
async fn view_again(reader: &CaseReader, caller: &Caller, id: &CaseId) -> Result<CaseView> {
    match reader.one(id, |case, cx| case.view(cx)).await {
        Err(Error::Rejected(Rejection { kind: Refusal::NotFound, .. })) if reader.storage.narrowed().is_some() => {}
        seen => return seen,
    }
    let view = reader.seeing_all().one(id, |case, cx| case.view(cx)).await?;
    let is_as_created = view.updated_at == view.created_at && view.updated_by == caller.name();
    if is_as_created && view.created_by == caller.name() {
        return Ok(view);
    }
    Err(conflict(format!("this request has created {id}, which has changed since and which you cannot see")))
}

/// Creates all the cases or, if any is refused, none. A dry run only checks.
pub async fn create_batch(
    writer: &CaseWriter,
    caller: &Caller,
    requests: Vec<NewCase>,
    dry_run: bool,
) -> Result<BatchOutcome> {
    within(requests.len(), writer.reader.config.limits().batch_cases, "batch_cases", "cases in a batch")?;
    let is_large = requests.len() > LARGE_CASES || requests.iter().map(NewCase::bytes).sum::<usize>() > LARGE_BYTES;
    let _admitted = if is_large { Some(writer.reader.storage.precedence().admit_batch().await) } else { None };
    Ok(order(writer, caller, requests, true, dry_run).await?.0)
}

async fn order(
    writer: &CaseWriter,
    caller: &Caller,
    requests: Vec<NewCase>,
    is_batch: bool,
    dry_run: bool,
) -> Result<(BatchOutcome, Option<CaseView>)> {
    let CaseReader { storage, config, .. } = &writer.reader;
    let (name, is_kept) = (caller.record_name(storage.token()), caller.once.is_some() && !dry_run);
    let mut plan =
        Plan { actor: caller.actor.clone(), version: None, orders: Vec::new(), is_batch, is_kept, shortfall: None };
    let (limits, mut dependencies, mut stint) = (config.limits(), 0, Stint::begin());
    for (position, request) in requests.into_iter().enumerate() {
        stint.give_way().await;
        let _parsing = room::parse(request.bytes()).await?;
        let order = Order::new(position, request, &name, limits);
        let order = order.map_err(|error| plan.explain(Blamed::on(position, error)))?;
        dependencies += order.depends_on.len();
        within(dependencies, limits.batch_dependencies, "batch_dependencies", "dependencies in a batch")?;
        plan.orders.push(order);
    }
    if !caller.is_repeat {
        storage.check_room().await?;
    }

    let (address, mut plan_batch) = (Address::named(PLAN, &name), None);
    if is_kept {
        let mut batch = config.lease(&address).await?;
        if let Some(Progress::<Plan>::Planned(_)) = batch.record(&address).value()? {
            let changes = Box::pin(roll_forward(writer, &batch, batch.record(&address))).await.map_err(unfinished)?;
            batch.commit_with(changes).await.map_err(unfinished)?;
            batch = config.lease(&address).await.map_err(unfinished)?;
        }
        match batch.record(&address).value::<Progress>()? {
            Some(Progress::Done(outcome, generated)) => {
                let ids = match generated {
                    Some(generated) => Box::pin(generated.ids(&writer.reader.seeing_all(), &plan.orders)).await?,
                    None => outcome.ids,
                };
                return Ok((BatchOutcome { ids, ..outcome }, None));
            }
            Some(Progress::Short(why)) => return Err(conflict(why)),
            Some(Progress::Planned(_)) => return Err(unfinished(Error::Contended)),
            None if caller.is_repeat => {
                return Err(conflict("this request was done over a day ago, and its outcome has expired"));
            }
            None => plan_batch = Some(batch),
        }
    }
    let staged = stage(writer, &mut plan).await.map_err(|blamed| plan.explain(blamed));
    if matches!(staged, Err(Error::Rejected(_))) || (dry_run && staged.is_ok()) {
        writer.numbers.give_back(storage, &plan.orders).await;
    }
    let staged = staged?;
    if dry_run {
        return Ok((staged.outcome, None));
    }
    let view = if is_batch { None } else { staged.view(&writer.reader).await? };
    if plan_batch.is_none() && staged.batches.len() > 1 && staged.outcome.created > 0 {
        plan_batch = Some(config.lease(&address).await?);
    }
    let Some(mut batch) = plan_batch else { return Ok((commit(staged).await?, view)) };

    plan.version = Some(staged.version);
    batch.apply(plan.store(batch.record(&address), Due::UNCHANGED));
    // The data is in the stored plan and in the staged cases, and each commit makes three more copies.
    plan.orders.iter_mut().for_each(|order| order.data = Json::default());
    let batch = batch.commit_keeping(Lane::Inbox, vec![address.clone()]).await?.ok_or(Error::Contended)?;
    let outcome = commit(staged).await.map_err(unfinished)?;
    let closed = close(&batch, batch.record(&address), &plan, &outcome);
    if let Err(error) = batch.commit_with(closed).await {
        tracing::warn!(%error, plan = %address, "a finished plan is left for a worker to close");
    }
    Ok((outcome, view))
}

/// Once a plan is stored, no error may suggest that nothing was written.
fn unfinished(error: Error) -> Error {
    Error::Unavailable(format!("the request is stored, and a worker will finish it, but {error}"))
}

/// Letters to other partitions are forwarded only when every case exists, as mail for a case that does not is put off.
async fn commit(staged: Staged) -> Result<BatchOutcome> {
    // A commit copies what it writes three times, so large ones go one after another. So do those that would keep
    // single requests waiting.
    let bytes = staged.batches.values().map(Batch::bytes).sum::<usize>();
    let holds_back = staged.batches.values().any(|batch| batch.storage.precedence().is_claimed());
    let is_large =
        bytes > room::LARGE || (holds_back && (bytes > LARGE_BYTES || staged.outcome.ids.len() > LARGE_CASES));
    let commits = Vec::from_iter(staged.batches.into_values().map(Batch::commit_unforwarded));
    let committed: Vec<_> = stream::iter(commits).buffered(if is_large { 1 } else { usize::MAX }).collect().await;
    join_all(committed.into_iter().collect::<Result<Vec<_>>>()?.into_iter().map(Committed::forward)).await;
    Ok(staged.outcome)
}

/// Deletes a plan whose cases exist, or leaves its outcome in its place for a repeat of the request.
fn close(batch: &Batch, record: Record, plan: &Plan, outcome: &BatchOutcome) -> Changes {
    let entry = plan::entry(&record.address);
    let update = if plan.is_kept {
        let (counts, generated) =
            (BatchOutcome { ids: Vec::new(), ..*outcome }, Generated::of(&plan.orders, plan.version));
        let end = plan.shortfall.clone().map_or(Progress::<Plan>::Done(counts, Some(generated)), Progress::Short);
        record.put(&end, key_expiry(batch).and(&Lane::Inbox, None)).with_strikes(0)
    } else {
        record.delete(Due::never(&[Lane::Inbox]))
    };
    update.with_entries(vec![entry], Vec::new()).into()
}

/// Finishes the leased plan of a process that died.
pub(crate) async fn roll_forward(writer: &CaseWriter, batch: &Batch, record: Record) -> Result<Changes> {
    let Some(Progress::<Plan>::Planned(mut plan)) = record.value()? else {
        return Ok(record.keep(Due::never(&[Lane::Inbox])).into());
    };
    // The caller was judged before the plan was stored.
    let writer = &writer.on(writer.reader.storage.seen_by(None));
    let later = loop {
        let ids: Vec<_> = plan.orders.iter().map(|order| order.id.clone()).collect();
        match stage(writer, &mut plan).await {
            Ok(mut staged) if plan.orders.iter().map(|order| &order.id).eq(&ids) => {
                // The cases that the earlier try created asked to hear of their dependencies. 0.1.0 dropped such mail
                // for a case that did not exist yet, so it is sent again.
                let watch = |(dependant, dependency)| CaseLetter::Watch(dependant, None).to(&dependency, batch.now());
                let letters: Vec<_> = std::mem::take(&mut staged.existing).into_iter().map(watch).collect();
                plan.orders.iter_mut().for_each(|order| order.data = Json::default());
                return Ok(close(batch, record, &plan, &commit(staged).await?).sending(letters));
            }
            // A generated id was taken meanwhile. The plan is stored with its new id before that is used, or another
            // crash could create the case twice.
            Ok(_) => break 0,
            Err(Blamed { error: Error::Rejected(Rejection { kind: Refusal::Locked, .. }), .. }) => {
                break LOCKED_RETRY_MILLIS;
            }
            // Something has changed since the plan was checked, and this case is now refused. The other cases may exist
            // already, so they still go ahead. The caller never had a reply, and is told on sending the request again.
            Err(Blamed { error: error @ Error::Rejected(_), position: Some(position) }) => {
                tracing::error!(%error, plan = %record.address, position, "a case of an interrupted batch can no longer be created");
                let why = format!("the request was interrupted, and was finished without cases[{position}]: {error}");
                plan.shortfall.get_or_insert(why);
                plan.orders.retain(|order| order.position != position);
            }
            Err(Blamed { error, .. }) => return Err(error),
        }
    };
    Ok(plan.store(record, Due::on(&Lane::Inbox, batch.now().plus_millis(later))).into())
}
