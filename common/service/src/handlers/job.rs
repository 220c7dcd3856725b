//! What a handler is given, and what it must give back.

use async_trait::async_trait;
use casework_engine::{Kind, Lane};

use crate::cases::CaseWriter;
use crate::error::Result;
use crate::storage::{Batch, Changes, Record};

/// A record that is due on a lane, and has been leased.
pub(crate) struct Job<'a> {
    pub record: Record,
    pub lane: &'a Lane,
    /// The batch that leases it. A handler can read it and lease more records of its partition, but not change it.
    pub batch: &'a Batch,
    pub cases: &'a CaseWriter,
}

/// What one kind of record does when it is due.
#[async_trait]
pub(crate) trait Handler: Sync {
    fn kind(&self) -> Kind<'static>;

    /// Whether the job leases and commits other records or waits for a server. It then runs after the rest of its flight
    /// has been committed, so that it does not delay them.
    fn runs_apart(&self, _job: &Job) -> bool {
        false
    }

    /// Returns what to write and what to send. The changes must include the job's own record, and with it when that is
    /// next due. After an error none of them happens, and the job is put off or set aside.
    async fn run(&self, job: Job<'_>) -> Result<Changes>;
}
