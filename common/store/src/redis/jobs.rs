//! The steps in a job's life, other than the commit: dispatch, lease, recover, and counting them.

use bytes::Bytes;

use super::options::Durability;
use super::script::{DEPTHS, DISPATCH, LEASE, RECOVER, epoch_text, split_ids};
use super::store::RedisStore;
use crate::{
    Depth, Depths, DispatchRequest, Dispatched, DueTime, Epoch, Error, Flight, Lane, LeaseRequest, Leased, Loaded,
    Next, Partition, RealTime, RecoverRequest, Recovered, Result, Target,
};

/// A time that a script may not have.
type Time = Option<i64>;
type LeaseReply = (i64, u64, u32, String, Vec<Option<Bytes>>, Vec<(usize, u32)>, Vec<(usize, Vec<Bytes>, bool)>);
type DispatchReply = (i64, u64, Vec<(String, String, String, DueTime, u32)>, Vec<(Time, Time)>);
type DepthReply = (u64, u64, u64, u64, Time, Time, Time, Time, u64);

pub(super) async fn lease(store: &RedisStore, request: &LeaseRequest) -> Result<Leased> {
    let lane = match &request.target {
        Target::Records(_) | Target::Free(_) | Target::Each(_) => None,
        Target::Flight { lane, .. } => Some(lane.as_str()),
    };
    let mut call = store.call(&LEASE, request.partition, lane.as_slice())?;
    let is_strict = store.link.durability == Durability::Strict;
    call.arg(request.token.to_string()).span(request.ttl).arg((request.mail_limit, request.byte_limit, is_strict));
    match &request.target {
        Target::Records(ids) => call.arg("all").run(ids.iter().map(|id| id.as_str())),
        Target::Free(ids) => call.arg("free").run(ids.iter().map(|id| id.as_str())),
        Target::Each(each) => {
            call.arg("each").run(each.iter().map(|(token, _)| token.to_string()));
            each.iter().fold(&mut call, |call, (_, ids)| call.run(ids.iter().map(|id| id.as_str())))
        }
        Target::Flight { flight, backoff, .. } => call.arg(flight.to_string()).span(*backoff).logged(),
    };
    let (now, epoch, contended, ids, heads, strikes, mail): LeaseReply = store.send(&call).await?;

    let mut records: Vec<_> =
        split_ids(&ids).zip(heads).map(|(id, head)| Loaded { id, head, ..Loaded::default() }).collect();
    for (position, count) in strikes {
        record_at(&mut records, position)?.strikes = count;
    }
    for (position, bodies, more) in mail {
        let record = record_at(&mut records, position)?;
        (record.mail, record.more_mail) = (bodies, more);
    }
    Ok(Leased { now: RealTime(now), epoch: Epoch(epoch), records, contended })
}

fn record_at(records: &mut [Loaded], position: usize) -> Result<&mut Loaded> {
    let count = records.len();
    records.get_mut(position).ok_or_else(|| Error::Corrupt(format!("expected {count} leased records, found more")))
}

pub(super) async fn dispatch(store: &RedisStore, request: &DispatchRequest) -> Result<Dispatched> {
    let lanes: Vec<_> = request.lanes.iter().map(|dispatch| dispatch.lane.as_str()).collect();
    let mut call = store.call(&DISPATCH, request.partition, &lanes)?;
    call.optional(request.now).arg(epoch_text(request.epoch)).arg((request.token.0 >> 32, request.token.0 as u32));
    for dispatch in &request.lanes {
        call.arg((dispatch.ahead, dispatch.limit, dispatch.flight_size));
    }
    let (now, epoch, flights, next): DispatchReply = store.send(call.logged()).await?;

    let flights = flights.into_iter().map(|(lane, token, ids, due, deferrals)| {
        let token = token.parse().map_err(|_| Error::Corrupt(format!("expected a flight's token, found {token:?}")))?;
        Ok(Flight { lane: lane.into(), token, ids: split_ids(&ids).collect(), due, deferrals })
    });
    Ok(Dispatched {
        now: RealTime(now),
        epoch: Epoch(epoch),
        flights: flights.collect::<Result<_>>()?,
        next: next.into_iter().map(|(due, deferred)| Next { due, deferred: deferred.map(RealTime) }).collect(),
    })
}

pub(super) async fn recover(store: &RedisStore, request: &RecoverRequest) -> Result<Recovered> {
    let mut lanes = request.lanes.clone();
    let mut total = Recovered::default();
    loop {
        let names: Vec<_> = lanes.iter().map(|(lane, _)| lane.as_str()).collect();
        let mut call = store.call(&RECOVER, request.partition, &names)?;
        for (_, lost_before) in &lanes {
            call.optional(lost_before.map(|time| time.0));
        }
        let (expired, resent, more, undeclared): (u32, u32, bool, Option<String>) = store.send(&call).await?;
        total = Recovered { expired: total.expired + expired, resent: total.resent + resent, more };
        // A lease on a lane that the caller has not heard of yet must not block those that expired after it.
        match undeclared {
            Some(lane) => lanes.push((lane.into(), None)),
            None => return Ok(total),
        }
    }
}

pub(super) async fn depths(
    store: &RedisStore,
    partition: Partition,
    lanes: &[Lane],
    now: Option<DueTime>,
) -> Result<Depths> {
    let names: Vec<_> = lanes.iter().map(Lane::as_str).collect();
    let mut call = store.call(&DEPTHS, partition, &names)?;
    let (now, epoch, commits, leases, lanes): (i64, u64, u64, u32, Vec<DepthReply>) =
        store.send(call.optional(now)).await?;
    let depth = |(scheduled, due, sent, leased, next_due, oldest_sent_due, oldest, newest, done): DepthReply| Depth {
        scheduled,
        due,
        sent,
        leased,
        next_due,
        oldest_sent_due,
        oldest_sent_at: oldest.map(RealTime),
        newest_leased_sent_at: newest.map(RealTime),
        done,
    };
    Ok(Depths {
        now: RealTime(now),
        epoch: Epoch(epoch),
        commits,
        leases,
        lanes: lanes.into_iter().map(depth).collect(),
    })
}
