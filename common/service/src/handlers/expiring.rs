//! Records that are kept for a time, and deleted when they are due.

use async_trait::async_trait;
use casework_engine::{Halt, Kind, stored};

use super::job::{Handler, Job};
use crate::error::{Error, Result};
use crate::storage::{Changes, Due};

/// The task that a request for the next one, with an `Idempotency-Key`, last tried to claim.
pub(crate) const CLAIM: Kind = Kind("claim");

pub(super) struct Expiring(pub Kind<'static>);

#[async_trait]
impl Handler for Expiring {
    fn kind(&self) -> Kind<'static> {
        self.0
    }

    async fn run(&self, job: Job<'_>) -> Result<Changes> {
        expire(job)
    }
}

/// The record is not decoded, so one that a newer release wrote is left to that release, whatever it holds.
pub(super) fn expire(Job { record, lane, .. }: Job) -> Result<Changes> {
    if record.head.as_ref().is_some_and(|head| stored::open(head).is_ok_and(|(version, _)| version > stored::VERSION)) {
        return Err(Error::in_record(&record.address, Halt::Newer));
    }
    Ok(record.delete(Due::on(lane, None)).into())
}
