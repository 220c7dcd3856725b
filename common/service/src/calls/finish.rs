//! Ending attempts. A reply and the turn of the case that takes it in are one commit.

use std::collections::BTreeMap;

use casework_calendar::Instant;
use casework_engine::{Address, CaseId, CaseLetter, Lane};
use casework_model::Name;
use casework_store::{AttemptId, BacklogQuery, Partition, Target};
use futures::future::join_all;

use super::Calls;
use super::breaker::{self, Streak};
use super::reply::Reply;
use super::rules::{self, Ending, Next, Refused};
use super::token::CallToken;
use crate::cases::call::{self, Call, SMALL_CALL};
use crate::cases::turn::{Subject, Turns};
use crate::config::Snapshot;
use crate::delay;
use crate::error::{Error, Result};
use crate::measure::Measure;
use crate::room::{self, Work};
use crate::storage::backlog::{BacklogStep, lane_of};
use crate::storage::{Batch, Changes, Due, PATIENCE, Record};

/// A batch has the replies of this many cases, or about this many bytes of them. That is about twice a partition's
/// share of a worker's full lot, so that a share is seldom split.
const CASES: usize = 512;
const BYTES: usize = 1 << 20;

/// What came of a reply: it was stored, refused, or with [`Error::Contended`] is worth another try at once.
type Verdict = Result<Option<Refused>>;

pub(super) type End = (CallToken, Ending);

/// How a case learns that a call is over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Telling {
    ByTurn,
    ByMail,
}

/// Stores replies, waiting for cases that others have leased. It fails if any one does, once the others are stored.
pub async fn finish(calls: &Calls, replies: Vec<(CallToken, Reply)>) -> Result<Vec<Option<Refused>>> {
    let ends: Vec<_> = replies.into_iter().map(|(token, reply)| (token, Ending::Reply(reply))).collect();
    let mut verdicts = vec![Err(Error::Contended); ends.len()];
    let (began, mut failures) = (tokio::time::Instant::now(), 0);
    let mut left = try_each(calls, &ends, &mut verdicts, Telling::ByTurn).await;
    while left > 0 && began.elapsed() < PATIENCE {
        let before = std::mem::replace(&mut left, try_each(calls, &ends, &mut verdicts, Telling::ByTurn).await);
        if left == before {
            tokio::time::sleep(delay::contention(failures, calls.reader.storage.jitter())).await;
            failures += 1;
        }
    }
    verdicts.into_iter().collect()
}

/// Stores what it can of some replies without waiting. It hands back each of the others, in its place, with the reason.
pub async fn try_finish(calls: &Calls, replies: Vec<(CallToken, Reply)>) -> Vec<Option<(CallToken, Reply, Error)>> {
    let ends: Vec<_> = replies.into_iter().map(|(token, reply)| (token, Ending::Reply(reply))).collect();
    let mut verdicts = vec![Err(Error::Contended); ends.len()];
    try_each(calls, &ends, &mut verdicts, Telling::ByTurn).await;
    let unstored = |((token, ending), verdict): (End, Verdict)| {
        verdict.err().and_then(|error| Some((token, ending.as_reply()?.into_owned(), error)))
    };
    ends.into_iter().zip(verdicts).map(unstored).collect()
}

/// Tries once each end whose verdict is [`Error::Contended`], and returns how many still have that.
pub(super) async fn try_each(calls: &Calls, ends: &[End], verdicts: &mut [Verdict], telling: Telling) -> usize {
    let storage = &calls.reader.storage;
    let is_open = |verdict: &Verdict| matches!(verdict, Err(Error::Contended));
    let open = ends.iter().enumerate().filter(|(at, _)| is_open(&verdicts[*at]));
    let mut open: Vec<_> = open.map(|(at, end)| (storage.partition_of(&end.0.record), at, end)).collect();
    open.sort_by(|(here, _, one), (there, _, other)| (here, &one.0.case).cmp(&(there, &other.0.case)));
    let (mut cases, mut bytes) = (1, 0);
    let batches = open.chunk_by(|(here, _, one), (there, _, next)| {
        cases += usize::from(one.0.case != next.0.case);
        bytes += if let Ending::Reply(reply) = &one.1 { reply.bytes() } else { 0 };
        let goes_on = here == there && cases <= CASES && bytes < BYTES;
        if !goes_on {
            (cases, bytes) = (1, 0);
        }
        goes_on
    });
    let batches: Vec<_> = batches.map(|batch| store(calls, batch, telling)).collect();

    let mut over = BTreeMap::<(Partition, &Name), (Vec<usize>, Vec<AttemptId>)>::new();
    let judged: Vec<_> = join_all(batches).await.into_iter().flatten().collect();
    // Failures in a row can only be told from all the batches together.
    feed_breakers(calls, judged.iter().filter(|(_, judged)| matches!(judged, Ok(None))).map(|(at, _)| &ends[*at]))
        .await;
    for (at, judged) in judged {
        let token = &ends[at].0;
        if judged.is_ok() {
            let (positions, attempts) = over.entry((token.partition, &token.action)).or_default();
            positions.push(at);
            attempts.push(token.attempt.clone());
        }
        verdicts[at] = judged;
    }
    // If this fails, the taker tries again and is refused, which comes here too. Failing that, the leases run out.
    for ((partition, action), (positions, attempts)) in over {
        if partition.0 < storage.store().partitions()
            && let Err(error) = storage.end_attempts(partition, action, attempts).await
        {
            positions.into_iter().for_each(|at| verdicts[at] = Err(error.clone()));
        }
    }
    verdicts.iter().filter(|verdict| is_open(verdict)).count()
}

type Placed<'a> = (Partition, usize, &'a End);

/// Commits the ends of one partition. Those that it leaves out are to be tried again.
async fn store(calls: &Calls, ends: &[Placed<'_>], telling: Telling) -> Vec<(usize, Verdict)> {
    use casework_store::Error::{Fenced, Full};
    let _running = calls.batches.acquire().await;
    let attempt = |telling| calls.reader.storage.room().share(Work::Flight, Box::pin(commit(calls, ends, telling)));
    let stored = match attempt(telling).await {
        Err(Error::Store(Full)) => attempt(Telling::ByMail).await,
        stored => stored,
    };
    match stored {
        Ok(judged) => judged,
        Err(Error::Store(Fenced)) => Vec::new(),
        Err(error) => ends.iter().map(|(_, at, _)| (*at, Err(error.clone()))).collect(),
    }
}

async fn commit(calls: &Calls, ends: &[Placed<'_>], telling: Telling) -> Result<Vec<(usize, Verdict)>> {
    let (storage, config) = (&calls.reader.storage, &calls.reader.config);
    let by_case = || ends.chunk_by(|(.., one), (.., next)| one.0.case == next.0.case);
    let cases = by_case().map(|of_case| of_case[0].2.0.case.as_str().into()).collect();
    let Some(batch) = Batch::begin(storage, ends[0].0, Target::Free(cases), None).await? else { return Ok(Vec::new()) };
    let mut batch = config.prepare(batch).await?;
    let mut snapshot = config.snapshot();
    // Another process may have heard of a deploy first, and handed out the calls of a new action.
    if ends.iter().any(|(.., (token, _))| !snapshot.catalog.unpinned.actions.contains_key(&token.action)) {
        snapshot = config.refresh().await?;
    }
    snapshot.check_usable()?;

    let leased: Vec<_> = by_case().filter(|of_case| batch.has(&(&of_case[0].2.0.case).into())).flatten().collect();
    let records: Vec<Address> = leased.iter().map(|(.., (token, _))| token.record.clone()).collect();
    let are_small = leased.iter().all(|(.., (token, _))| token.is_small)
        && room::try_reserve(batch.bytes() + records.len() * SMALL_CALL);
    let heads = if are_small { storage.small_heads(&records).await? } else { storage.first_heads(&records).await? };
    let (mut verdicts, mut told, mut changes) = (Vec::with_capacity(heads.len()), Vec::new(), Changes::default());
    changes.reserve(heads.len());
    for (&&(_, at, end), head) in leased.iter().zip(heads) {
        let record = changes.record(&end.0.record).cloned();
        let record = record.unwrap_or_else(|| Record { head, ..Record::new(end.0.record.clone()) });
        verdicts.push((at, judge(&batch, &snapshot, record, end, &mut changes, &mut told).await));
    }
    batch.apply(changes);
    let mut told = told.into_iter().peekable();
    while let Some((case, first)) = told.next() {
        let more = std::iter::from_fn(|| told.next_if(|(next, _)| *next == case).map(|(_, letter)| letter));
        let letters = [first].into_iter().chain(more).map(|letter| (batch.now(), letter)).collect();
        let changes = tell(calls, &batch, case, letters, telling).await?;
        batch.apply(changes);
    }

    let is_accepted = |(_, (_, judged)): &(_, &(_, Verdict))| matches!(judged, Ok(None));
    let accepted: Vec<_> = leased.iter().zip(&verdicts).filter(is_accepted).map(|((.., end), _)| *end).collect();
    if telling == Telling::ByMail {
        // A reply takes its call's place. If a full store refused it, the action would be called over and over.
        batch.apply(Changes::default().even_if_full());
    }
    let real = batch.real;
    batch.commit().await?;
    for of_action in accepted.chunk_by(|one, next| one.0.action == next.0.action) {
        let action = &of_action[0].0.action;
        let took =
            |token: &CallToken| std::time::Duration::from_micros(real.0.saturating_sub(token.taken_at.0).max(0) as u64);
        let attempts = of_action.iter().filter_map(|(token, ending)| Some((ending.as_reply()?.outcome(), took(token))));
        storage.observe(Measure::Attempts(action, &attempts.collect::<Vec<_>>()));
        storage.observe(Measure::Jobs(&Lane::Action(action.clone()), of_action.len() as u64));
    }
    Ok(verdicts)
}

/// Ends one attempt of a call whose case is leased.
async fn judge<'a>(
    batch: &Batch,
    snapshot: &Snapshot,
    record: Record,
    (token, ending): &'a End,
    changes: &mut Changes,
    told: &mut Vec<(&'a CaseId, CaseLetter)>,
) -> Verdict {
    let refused = |why| Ok(Some(why));
    let Some(queue) = snapshot.queue(&Lane::Action(token.action.clone())) else { return refused(Refused::Gone) };
    let end = |call| rules::end(call, ending, queue, token.is_probe, batch.now(), || batch.storage.jitter());
    let next = match record.value::<Call>().map(|call| rules::current(call, token)) {
        Ok(Ok(call)) => end(call),
        // A success is still welcome after its lease has run out, until the call is taken again. A take can slip in
        // before this commit, so not for a call with an `undo`, which could then overtake that attempt.
        Ok(Err((_, Some(call))))
            if call.has_expired
                && call.order.has_undo.is_none()
                && call.tries - 1 == token.tries
                && matches!(ending, Ending::Reply(Reply::Success(_))) =>
        {
            let (partition, lane) = (batch.storage.partition_of_queue(&queue.name), lane_of(&token.action));
            let query = BacklogQuery { attempts: vec![call.attempt()], ..BacklogQuery::default() };
            if !batch.storage.store().backlog(partition, &lane, &query).await?.leases.is_empty() {
                return refused(Refused::Lost);
            }
            changes.backlog.push(call.in_backlog(snapshot, BacklogStep::Cancel));
            end(*call)
        }
        Ok(Err((why, _))) => return refused(why),
        Err(error @ Error::Damaged { .. }) => Next::Tell(call::give_up(&token.record, &error, &queue.name)),
        Err(error) => return Err(error),
    };
    match next {
        Next::Attempt(call) => call.queue(record, snapshot, batch.now(), changes),
        Next::Tell(letter) => {
            changes.add(record.delete(Due::UNCHANGED));
            told.push((&token.case, letter));
        }
    }
    Ok(None)
}

/// A case that cannot take a turn here and now gets the letters as mail, and a worker deals with whatever is in the way.
async fn tell(
    calls: &Calls,
    batch: &Batch,
    case: &CaseId,
    letters: Vec<(Instant, CaseLetter)>,
    telling: Telling,
) -> Result<Changes> {
    if telling == Telling::ByTurn && batch.has_room() && batch.is_plain(&case.into()) {
        match Turns::new(&calls.reader, batch).run(Subject::Told(case, &letters), None).await {
            Ok(turned) => return Ok(turned.changes),
            Err(error @ Error::Store(_)) => return Err(error),
            Err(_) => {}
        }
    }
    Ok(Changes::default().sending(letters.iter().map(|(at, letter)| letter.to(case, *at))))
}

async fn feed_breakers(calls: &Calls, ends: impl Iterator<Item = &End>) {
    let (config, mut by_action) = (&calls.reader.config, BTreeMap::<&Name, Vec<&End>>::new());
    ends.for_each(|end| by_action.entry(&end.0.action).or_default().push(end));
    for (action, mut ends) in by_action {
        let Some(breaker) = config.snapshot().queue(&Lane::Action(action.clone())).and_then(|queue| queue.breaker)
        else {
            continue;
        };
        ends.sort_by_key(|(token, _)| (token.taken_at, token.place));
        let mut streak = Streak::default();
        ends.iter().filter_map(|(_, ending)| ending.as_reply()).for_each(|reply| streak.note(&reply));
        if let Err(error) = breaker::feed(config, action, breaker, streak).await {
            tracing::warn!(%error, "some replies were not counted by their action's breaker");
        }
    }
}
