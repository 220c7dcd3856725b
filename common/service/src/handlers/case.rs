//! A case that is due takes a turn, or if its `retain` has passed leaves for the archive with its family.

use async_trait::async_trait;
use casework_engine::{Case, Kind, Lane};

use super::job::{Handler, Job};
use crate::cases::absent::answer_for_absent;
use crate::cases::read::head_of;
use crate::cases::remove::retire::retire;
use crate::cases::turn::{Subject, Turns};
use crate::error::{Error, Result};
use crate::storage::Changes;

pub(super) struct Cases;

#[async_trait]
impl Handler for Cases {
    fn kind(&self) -> Kind<'static> {
        Kind::CASE
    }

    fn runs_apart(&self, job: &Job) -> bool {
        due_to_retire(job).is_some()
    }

    async fn run(&self, job: Job<'_>) -> Result<Changes> {
        let (reader, batch) = (&job.cases.reader, job.batch);
        let id = job.record.address.case().ok_or_else(|| Error::Newer(format!("the record {}", job.record.address)))?;
        if job.record.head.is_none() {
            return Box::pin(answer_for_absent(reader, batch, &id, job.lane)).await;
        }
        match due_to_retire(&job).map(Box::new) {
            Some(top) => Box::pin(retire(reader, batch, &top)).await,
            None => Ok(Turns::new(reader, batch).run(Subject::Job(&id, job.lane), None).await?.changes),
        }
    }
}

fn due_to_retire(job: &Job) -> Option<Case> {
    let head = job.record.head.as_ref().filter(|_| *job.lane == Lane::Chores)?;
    let case = head_of(&job.record.address.case()?, head).ok()?;
    (case.retire_at()? <= job.batch.now()).then_some(case)
}
