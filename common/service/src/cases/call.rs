//! A call's record, which a turn of its case writes and a cancellation deletes, or marks if the call has an `undo`.
//!
//! It is never leased itself: it changes only under the lease of its case. It says which attempt is the current one. The
//! action's backlog only points at that, so an attempt is checked against the record when it is taken and when it ends.

use casework_calendar::Instant;
use casework_engine::{
    Address, CallFailure, CallLetter, CallOrder, CaseLetter, Json, Kind, Lane, Letter, Trace, stored,
};
use casework_store::AttemptId;
use compact_str::format_compact;
use minicbor::{Decode, Encode};

use crate::config::Snapshot;
use crate::error::{Error, Result, unless_damaged};
use crate::storage::backlog::{BacklogChange, BacklogStep};
use crate::storage::{Batch, Changes, Due, Record};

#[derive(Encode, Decode)]
pub(crate) struct Call {
    #[n(0)]
    pub order: CallOrder,
    #[n(1)]
    pub failures: u32,
    /// When the next attempt is due, and why the last one failed.
    #[n(2)]
    pub waiting: Option<(Instant, String)>,
    /// Orders it among the calls of its group and priority, and tells it from one that a purged case had.
    #[cbor(n(3), default)]
    pub place: u64,
    /// How many attempts it has had, with those that were not counted as failures.
    #[cbor(n(4), default)]
    pub tries: u32,
    /// How many of casework's workers in a row have died while they made it.
    #[cbor(n(5), default)]
    pub strikes: u32,
    /// The last attempt ended because its lease ran out.
    #[cbor(n(6), default)]
    pub has_expired: bool,
    /// The last attempt that failed was a breaker's probe.
    #[cbor(n(7), default)]
    pub was_probe: bool,
    #[n(8)]
    pub trace: Option<Trace>,
    /// Until an attempt has failed, the record has no more than [`SMALL_CALL`] bytes.
    #[cbor(n(9), default)]
    is_small: bool,
    /// Present once an attempt has failed in a way that leaves its effect unknown.
    #[n(10)]
    pub may_have_effect: Option<bool>,
    /// Present if it has an `undo` and is cancelled. No attempt begins, and the end of one that is running ends the call.
    #[n(11)]
    cancelled: Option<bool>,
}

pub(crate) const SMALL_CALL: usize = 1024;
/// The job that watches a cancelled call until it has no attempt running. It holds the time of the cancellation.
pub(crate) const CANCELLED: Kind = Kind("cancelled");

/// What an attempt's name tells.
pub(crate) struct AttemptName {
    pub record: Address,
    pub place: u64,
    pub tries: u32,
    /// The record has no more than [`SMALL_CALL`] bytes.
    pub is_small: bool,
}

impl Call {
    pub fn new(order: CallOrder, place: u64) -> Self {
        Self {
            is_small: stored::length(&order) < SMALL_CALL - 128,
            order,
            failures: 0,
            waiting: None,
            place,
            tries: 0,
            strikes: 0,
            has_expired: false,
            was_probe: false,
            trace: None,
            may_have_effect: None,
            cancelled: None,
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.is_some()
    }

    /// The letter that tells its case how it has ended.
    pub fn ended(self, queue: &str, result: Result<Json, Box<CallFailure>>) -> CaseLetter {
        let (call, idempotency_key) = (self.order.call, Some(self.order.idempotency_key));
        CaseLetter::CallEnded { call, queue: queue.into(), result, idempotency_key, trace: self.trace }
    }

    /// That letter for a cancelled call with no attempt running.
    pub fn stopped(self, queue: &str) -> CaseLetter {
        let had_no_effect = self.may_have_effect.is_none();
        self.ended(queue, Err(CallFailure { had_no_effect, ..CallFailure::new("it was cancelled".into()) }.into()))
    }

    /// The name of its current attempt. Within a group these sort by priority, and then by age. A call whose probe has
    /// failed goes behind all others, as the breaker would never close if the fault were in that call alone.
    pub fn attempt(&self) -> AttemptId {
        let CallOrder { case, call, group, priority, .. } = &self.order;
        let rank = match &self.waiting {
            Some((since, _)) if self.was_probe => format_compact!("~{:013x}", since.millis().max(0)),
            _ => format_compact!("{:02x}", 100 - priority.unwrap_or(100).min(100)),
        };
        let (tries, address) = (self.tries, CallLetter::address(case, *call));
        let size = if self.is_small && self.waiting.is_none() { "s" } else { "" };
        let order = format_args!("{rank}{:014x}{tries:x}{size}:{address}", self.place);
        AttemptId::new(group.as_deref().unwrap_or_default(), order)
    }

    pub fn named_by(attempt: &AttemptId) -> Option<AttemptName> {
        let (numbers, address) = attempt.order().split_once(':')?;
        let (place, tries) = numbers.get(if numbers.starts_with('~') { 14 } else { 2 }..)?.split_at_checked(14)?;
        let (tries, is_small) = tries.strip_suffix('s').map_or((tries, false), |tries| (tries, true));
        let (place, tries) = (u64::from_str_radix(place, 16).ok()?, u32::from_str_radix(tries, 16).ok()?);
        Some(AttemptName { record: Address::parse(address), place, tries, is_small })
    }

    /// How its current attempt enters a backlog.
    pub fn entry(&self, now: Instant) -> BacklogStep {
        self.waiting
            .as_ref()
            .filter(|(at, _)| *at > now)
            .map_or(BacklogStep::Add(now), |(at, _)| BacklogStep::Delay(*at))
    }

    pub fn in_backlog(&self, snapshot: &Snapshot, step: BacklogStep) -> BacklogChange {
        let action = self.order.action.clone();
        let queue = snapshot.catalog.queue_of(&Lane::Action(action.clone())).unwrap_or_default().into();
        BacklogChange { queue, action, attempt: self.attempt().into(), step }
    }

    /// Writes it, and puts its current attempt in its action's backlog.
    pub fn queue(&self, record: Record, snapshot: &Snapshot, now: Instant, changes: &mut Changes) {
        changes.add(record.put(self, Due::UNCHANGED));
        changes.backlog.push(self.in_backlog(snapshot, self.entry(now)));
    }
}

/// The letter that fails the step of a call that cannot be read. The case has the call's input, so a
/// retry makes it anew.
pub(crate) fn give_up(address: &Address, error: &Error, queue: &str) -> CaseLetter {
    let failure = CallFailure::new(error.to_string());
    let call = CallLetter::id_in(address);
    CaseLetter::CallEnded { call, queue: queue.into(), result: Err(failure.into()), idempotency_key: None, trace: None }
}

/// Lets a call go on that 0.1.0 set aside.
pub(crate) fn resume(record: Record, queue: &str, snapshot: &Snapshot, now: Instant) -> Result<Changes> {
    let mut changes = Changes::default();
    match record.value::<Call>() {
        Ok(call) => changes.backlog.extend(call.map(|call| call.in_backlog(snapshot, call.entry(now)))),
        Err(error @ Error::Damaged { .. }) => {
            changes.send(record.address.owner().map(|case| give_up(&record.address, &error, queue).to(&case, now)));
            changes.add(record.delete(Due::UNCHANGED));
        }
        Err(error) => return Err(error),
    }
    Ok(changes)
}

/// Applies the letters that a leased case sends to its calls. `before` has changes that the batch does not have yet.
pub(crate) async fn obey(
    batch: &Batch,
    before: &Changes,
    snapshot: &Snapshot,
    letters: Vec<Letter>,
    trace: Option<&Trace>,
    changes: &mut Changes,
) -> Result<()> {
    let (mut stopped, mut cancelled) = (Vec::new(), Vec::new());
    for Letter { to, body, .. } in letters {
        match stored::decode::<(Instant, CallLetter)>(&body).map_err(|halt| Error::in_record(&to, halt))?.1 {
            CallLetter::Make(order) => {
                let call = Call { trace: trace.cloned(), ..Call::new(order, batch.storage.time().tie(batch.real)) };
                call.queue(Record::new(to), snapshot, batch.now(), changes);
            }
            CallLetter::Cancel => cancelled.push(to),
            CallLetter::Stop => stopped.push(to),
        }
    }
    if !stopped.is_empty() {
        Box::pin(each(batch, before, &stopped, changes, |record, changes| {
            stop(record, snapshot, batch.now(), changes)
        }))
        .await?;
    }
    cancel(batch, before, snapshot, cancelled, changes).await
}

/// A call that has no record has ended, and the letter that says so is on its way to the case.
fn stop(record: Record, snapshot: &Snapshot, now: Instant, changes: &mut Changes) -> Result<()> {
    if record.head.is_none() {
        return Ok(());
    }
    let watch = Address::within(&record.address.owner().unwrap_or_default(), CANCELLED, record.address.name());
    changes.add(Record::new(watch).put(&now, Due::on(&Lane::Inbox, now)));
    if let Some(call) = unless_damaged(record.value::<Call>())? {
        changes.backlog.push(call.in_backlog(snapshot, BacklogStep::Cancel));
        changes.add(record.put(&Call { cancelled: Some(true), ..call }, Due::UNCHANGED));
    }
    Ok(())
}

/// Deletes calls of a leased case. An attempt that is taken stays in its backlog, and so counts against its group's
/// limit, until its taker has heard or its lease has run out.
pub(crate) async fn cancel(
    batch: &Batch,
    before: &Changes,
    snapshot: &Snapshot,
    calls: Vec<Address>,
    changes: &mut Changes,
) -> Result<()> {
    let delete = |record: Record, changes: &mut Changes| {
        if let Ok(Some(call)) = record.value::<Call>() {
            changes.backlog.push(call.in_backlog(snapshot, BacklogStep::Cancel));
        }
        changes.add(record.delete(Due::UNCHANGED));
        Ok(())
    };
    each(batch, before, &calls, changes, delete).await
}

/// Changes the records of some calls of a leased case, each as the changes so far leave it.
async fn each(
    batch: &Batch,
    before: &Changes,
    mut left: &[Address],
    changes: &mut Changes,
    change: impl Fn(Record, &mut Changes) -> Result<()>,
) -> Result<()> {
    while !left.is_empty() {
        let heads = batch.storage.first_heads(left).await?;
        let addresses = left.split_off(..heads.len()).unwrap_or_default();
        for (address, head) in addresses.iter().zip(heads) {
            let at_hand = [&*changes, before].into_iter().find_map(|changes| changes.record(address).cloned());
            let at_hand = at_hand.or_else(|| batch.has(address).then(|| batch.record(address)));
            change(at_hand.unwrap_or_else(|| Record { head, ..Record::new(address.clone()) }), changes)?;
        }
    }
    Ok(())
}
