//! An outbox is due only if the process that wrote it died before it had forwarded the letters.

use async_trait::async_trait;
use casework_engine::Kind;

use super::job::{Handler, Job};
use crate::error::{Error, Result};
use crate::storage::{Changes, OUTBOX, forward};

pub(super) struct Outboxes;

#[async_trait]
impl Handler for Outboxes {
    fn kind(&self) -> Kind<'static> {
        OUTBOX
    }

    async fn run(&self, job: Job<'_>) -> Result<Changes> {
        match forward(job.batch, job.record).await {
            // It is another partition that failed, so the other jobs of this one can still be committed.
            Err(Error::Store(error)) => Err(Error::Unavailable(error.to_string())),
            forwarded => Ok(forwarded?.into()),
        }
    }
}
