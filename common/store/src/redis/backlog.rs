//! Editing a backlog, taking from it and looking at it. `lua/backlog.lua` describes its keys.

use std::collections::BTreeSet;

use bytes::Bytes;
use redis::Script;

use super::script::{Call, EDIT_BACKLOG, RECEIPT_MILLIS, SHOW_BACKLOG, TAKE, epoch_text};
use super::store::RedisStore;
use crate::backlog::TAKE_STEPS;
use crate::{
    ASKED_WITHIN, AttemptId, AttemptLease, Backlog, BacklogEdit, BacklogQuery, DueTime, Epoch, Error, GroupSize,
    Outlook, Partition, RealTime, Result, TakeRequest, Taken,
};

const LANE_KEYS: [&str; 8] = ["delayed", "waiting", "sizes", "turns", "taken", "takers", "progress", "running"];
const PARTITION_KEYS: [&str; 2] = ["resting", "blocked"];

type OutlookReply = (bool, Option<DueTime>, Option<i64>);
type LeaseReply = (String, i64, Bytes, Option<Bytes>);
type BacklogReply = (i64, OutlookReply, Option<(i64, Bytes)>, Vec<(String, u64, u64)>, Vec<LeaseReply>);

fn call(
    store: &RedisStore,
    script: &'static Script,
    partition: Partition,
    lane: &str,
    more: &[String],
) -> Result<Call> {
    store.check(partition)?;
    let own = LANE_KEYS.iter().map(|key| [key, ":", lane].concat()).chain(PARTITION_KEYS.map(String::from));
    Ok(store.keys.call(script, partition, &[lane], &own.chain(more.iter().cloned()).collect::<Vec<_>>()))
}

fn outlook((is_ready, next, expires): OutlookReply) -> Outlook {
    Outlook { is_ready, next, expires: expires.map(RealTime) }
}

fn texts(attempts: &[AttemptId]) -> impl ExactSizeIterator<Item = &str> {
    attempts.iter().map(AttemptId::as_str)
}

pub(super) async fn edit(store: &RedisStore, partition: Partition, lane: &str, edit: &BacklogEdit) -> Result<()> {
    let receipt = edit.receipt.map(|receipt| receipt.to_string());
    let mut call = call(store, &EDIT_BACKLOG, partition, lane, receipt.as_slice())?;
    call.optional(edit.epoch.map(epoch_text)).arg(RECEIPT_MILLIS);
    let groups = Vec::from_iter(edit.end.chunk_by(|one, next| one.group() == next.group()));
    call.arg(groups.len());
    for attempts in groups {
        call.arg(attempts[0].group()).run(texts(attempts));
    }
    for timed in [&edit.add, &edit.delay] {
        call.run(timed.iter().map(|(at, attempt)| (at, attempt.as_str())));
    }
    call.run(texts(&edit.cancel));
    match &edit.extend {
        Some(extend) => call
            .run(BTreeSet::from_iter(texts(&extend.attempts)))
            .span(extend.lease)
            .optional(extend.progress.as_deref()),
        None => call.arg(0),
    };
    store.send(call.replicated()).await
}

pub(super) async fn take(store: &RedisStore, request: &TakeRequest) -> Result<Taken> {
    let limits = &request.limits;
    let mut more = vec![request.receipt.to_string(), format!("paced:{}", limits.queue)];
    more.extend(limits.other_lanes.iter().map(|lane| format!("running:{lane}")));
    let mut call = call(store, &TAKE, request.partition, &request.lane, &more)?;
    call.optional(request.now).arg((epoch_text(request.epoch), RECEIPT_MILLIS)).span(ASKED_WITHIN).arg(TAKE_STEPS);
    call.arg(request.most).span(request.lease).arg(&request.taker[..]).optional(limits.concurrency);
    call.optional(limits.pace.map(|(interval, _)| interval)).optional(limits.pace.map(|(_, burst)| burst));
    let (now, epoch, joined, rest): (i64, u64, Bytes, OutlookReply) = store.send(call.replicated()).await?;

    let attempts = joined.split(|byte| *byte == 0xff).filter(|attempt| !attempt.is_empty());
    let attempts = attempts.map(|attempt| String::from_utf8(attempt.into()).map(AttemptId)).collect::<Result<_, _>>();
    let attempts = attempts.map_err(|error| Error::Corrupt(format!("expected an attempt's name, found {error}")))?;
    Ok(Taken { now: RealTime(now), epoch: Epoch(epoch), attempts, outlook: outlook(rest) })
}

pub(super) async fn show(
    store: &RedisStore,
    partition: Partition,
    lane: &str,
    query: &BacklogQuery,
) -> Result<Backlog> {
    let mut call = call(store, &SHOW_BACKLOG, partition, lane, &[])?;
    call.arg((query.groups, query.leases)).run(query.group.as_deref()).run(texts(&query.attempts));
    let (now, rest, asked, groups, leases): BacklogReply = store.send(&call).await?;
    let lease = |(attempt, expires, taker, progress): LeaseReply| AttemptLease {
        attempt: AttemptId(attempt),
        expires: RealTime(expires),
        taker,
        progress,
    };
    Ok(Backlog {
        now: RealTime(now),
        outlook: outlook(rest),
        asked: asked.map(|(at, taker)| (RealTime(at), taker)),
        groups: groups.into_iter().map(|(name, waiting, taken)| GroupSize { name, waiting, taken }).collect(),
        leases: leases.into_iter().map(lease).collect(),
    })
}
