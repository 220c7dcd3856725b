//! Deletes the content of a file that no case lists: an upload that died, or one that was replaced by a request that did.

use async_trait::async_trait;
use casework_engine::Kind;

use super::job::{Handler, Job};
use crate::cases::files::{STRAY, Stray, delete_stray};
use crate::error::Result;
use crate::storage::{Changes, Due};

pub(super) struct Strays;

#[async_trait]
impl Handler for Strays {
    fn kind(&self) -> Kind<'static> {
        STRAY
    }

    fn runs_apart(&self, _: &Job) -> bool {
        true
    }

    async fn run(&self, Job { record, lane, batch, cases }: Job<'_>) -> Result<Changes> {
        // The job may have been sent just before the upload was renewed, or taken by its case.
        match Stray::until(&record)? {
            None if record.head.is_none() => Ok(record.keep(Due::on(lane, None)).into()),
            Some(until) if until > batch.now() => Ok(record.keep(Due::on(lane, until)).into()),
            _ => delete_stray(&cases.reader, record).await,
        }
    }
}
