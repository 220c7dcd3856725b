//! A plan is due if the process that was creating its cases died, and when the outcome that it keeps has expired.

use async_trait::async_trait;
use casework_engine::{Kind, Lane};

use super::expiring::expire;
use super::job::{Handler, Job};
use crate::cases::create::{PLAN, roll_forward};
use crate::error::Result;
use crate::storage::Changes;

pub(super) struct Plans;

#[async_trait]
impl Handler for Plans {
    fn kind(&self) -> Kind<'static> {
        PLAN
    }

    fn runs_apart(&self, job: &Job) -> bool {
        *job.lane != Lane::Chores
    }

    async fn run(&self, job: Job<'_>) -> Result<Changes> {
        if *job.lane == Lane::Chores { expire(job) } else { roll_forward(job.cases, job.batch, job.record).await }
    }
}
