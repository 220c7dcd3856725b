//! Finds out when a cancelled call that has an `undo` can have no attempt running, and tells its case.
//!
//! A worker leases an attempt first and reads the call's record afterwards. This job is due only once the record says
//! that the call is cancelled, so a worker that has missed that has a lease by now. With no lease, nothing is running and
//! nothing will. With one, the end of the attempt tells the case. The job looks again all the same, as the worker may
//! have dropped the attempt or put it back.

use async_trait::async_trait;
use casework_calendar::Instant;
use casework_engine::{CallLetter, Kind, Lane};
use casework_store::BacklogQuery;
use futures::future::try_join_all;

use super::job::{Handler, Job};
use crate::cases::call::{CANCELLED, Call, give_up};
use crate::config::Snapshot;
use crate::error::{Error, Result, unless_damaged};
use crate::storage::backlog::lane_of;
use crate::storage::{Changes, Due, Storage};

/// It looks again after as long as it has waited so far, within these milliseconds.
const PAUSE: (i64, i64) = (1000, 3_600_000);

pub(super) struct CancelledCalls;

#[async_trait]
impl Handler for CancelledCalls {
    fn kind(&self) -> Kind<'static> {
        CANCELLED
    }

    async fn run(&self, Job { record, lane, batch, cases }: Job<'_>) -> Result<Changes> {
        let (storage, now, case) = (&batch.storage, batch.now(), record.address.owner().unwrap_or_default());
        let address = CallLetter::address(&case, CallLetter::id_in(&record.address));
        let letter = match storage.peek::<Call>(&address).await {
            Ok(Some(call)) if call.is_cancelled() => {
                // A deploy that this partition has not heard of may have given the action a new queue.
                let snapshot = cases.reader.config.refresh().await?;
                if is_taken(storage, &snapshot, &call).await? {
                    let since: Instant = unless_damaged(record.value())?.unwrap_or(now);
                    let again = now.plus_millis((now.millis() - since.millis()).clamp(PAUSE.0, PAUSE.1));
                    return Ok(record.keep(Due::on(lane, again)).into());
                }
                let queue = snapshot.catalog.queue_of(&Lane::Action(call.order.action.clone()));
                Some(call.stopped(queue.unwrap_or_default()))
            }
            Ok(_) => None,
            Err(error @ Error::Damaged { .. }) => Some(give_up(&address, &error, casework_model::STANDARD_QUEUE)),
            Err(error) => return Err(error),
        };
        Ok(Changes::from(record.delete(Due::on(lane, None))).sending(letter.map(|letter| letter.to(&case, now))))
    }
}

/// It asks the partitions of all queues, as the action may have been on another when the attempt was taken.
async fn is_taken(storage: &Storage, snapshot: &Snapshot, call: &Call) -> Result<bool> {
    let queues = snapshot.catalog.unpinned.queues.keys();
    let partitions = std::collections::BTreeSet::from_iter(queues.map(|queue| storage.partition_of_queue(queue)));
    let (lane, query) =
        (lane_of(&call.order.action), BacklogQuery { attempts: vec![call.attempt()], ..Default::default() });
    match try_join_all(partitions.into_iter().map(|partition| storage.store().backlog(partition, &lane, &query))).await
    {
        Ok(backlogs) => Ok(backlogs.iter().any(|backlog| !backlog.leases.is_empty())),
        // It may be another partition that failed, so the other jobs of this one can still be committed.
        Err(error) => Err(Error::Unavailable(error.to_string())),
    }
}
