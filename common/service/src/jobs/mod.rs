//! Jobs: dispatching them for the broker, and running the ones that a worker receives.

mod breaker;
mod calls;
mod dispatch;
mod quarantine;
mod schedules;

pub(crate) use calls::CallState;
pub use calls::{Attempt, Calls, Reply};
use casework_calendar::Instant;
use casework_engine::{CaseId, CaseLetter, Family, FamilyLetter, Lane, Standing, read_mail};
use casework_store::{Partition, RecordId, Target, Token};
pub use dispatch::Dispatch;
pub(crate) use quarantine::{Trials, is_quarantined};
use serde::{Deserialize, Serialize};
use tracing::Instrument;

use crate::address::Kind;
use crate::write::Batch;
use crate::{Error, Measure, Result, Service, delay};

/// When a job is run again whose lock root another lease held, and one that needs something that is unavailable.
const CONTENDED_MILLIS: f64 = 40.0;
const UNAVAILABLE_MILLIS: f64 = 2000.0;

/// One broker message: these records have something due. It is only a prompt, and a repeat finds nothing to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub partition: Partition,
    pub lane: casework_store::Lane,
    pub flight: Token,
    /// When the last of them is due, which may be a few milliseconds ahead.
    pub due: Instant,
    /// How often they have been put off because another lease held them.
    pub deferrals: u32,
    /// The call may go ahead although its action's breaker is open.
    pub probe: bool,
    pub records: Vec<RecordId>,
}

impl Service {
    /// Runs a turn of each of a job's records, and commits them together. After an error they are due again.
    pub async fn run(&self, job: &Job) -> Result<()> {
        let Some((mut batch, lane)) = self.lease_job(job, u32::MAX).await? else { return Ok(()) };
        let (ids, mut apart) = (batch.ids(), Vec::new());
        for (position, id) in ids.iter().enumerate() {
            if !batch.admit(id, &lane)? {
                continue;
            }
            let reaches_out = matches!(Kind::of(id), Kind::Plan | Kind::Schedule(_) | Kind::Operation);
            if (reaches_out && lane != Lane::Chores) || batch.is_due_to_retire(id, &lane) {
                apart.push(id.clone());
            } else if position == 0 || batch.has_room() {
                let ran = batch.run_record(id, &lane).instrument(tracing::debug_span!("turn", case = %id)).await;
                batch.settle(id, &lane, job.due, ran)?;
            } else {
                batch.record(id).due(&lane, Some(job.due));
            }
        }
        // Those set apart lease and commit other records, which must not hold up this batch's.
        let mut rest = batch.commit_keeping(lane.clone(), apart.clone()).await?;
        while let (Some(mut batch), Some(id)) = (rest.take(), apart.pop()) {
            let ran = match Kind::of(&id) {
                Kind::Schedule(name) => Box::pin(batch.fire_schedule(&id, name)).await,
                Kind::Case(_) => Ok(Box::pin(batch.retire_some(&id, &mut apart, job.due)).await?),
                Kind::Operation => Box::pin(batch.run_operation(&id, &lane)).await,
                _ => Box::pin(batch.roll_forward(&id)).await,
            };
            batch.settle(&id, &lane, job.due, ran)?;
            rest = batch.commit_keeping(lane.clone(), apart.clone()).await?;
        }
        self.observe(Measure::Jobs(&lane, ids.len() as u64));
        Ok(())
    }

    /// Leases up to `take` of a job's records. `None` if there is nothing to run: the message was a repeat, all its
    /// records were contended, or its lane has been paused or held since it was sent.
    async fn lease_job(&self, job: &Job, take: u32) -> Result<Option<(Batch, Lane)>> {
        let lane = Lane::named(&job.lane).filter(|_| job.partition.0 < self.store.partitions());
        let Some(lane) = lane else {
            tracing::warn!(lane = ?job.lane, partition = job.partition.0, "a message names no lane or partition of this namespace");
            return Ok(None);
        };
        let backoff = delay::contention(job.deferrals, self.jitter());
        let target = Target::Flight { lane: job.lane.clone(), flight: job.flight, take, backoff };
        let Some(mut batch) = self.begin(job.partition, target, Some((lane.clone(), job.due))).await? else {
            return Ok(None);
        };
        let is_held =
            batch.snapshot.catalog.is_paused(&lane) || (!job.probe && batch.snapshot.breaker(&lane).is_some());
        let again = if is_held { Some(job.due) } else { batch.stand_trial(job.due).await };
        if again.is_none() {
            return Ok(Some((batch, lane)));
        }
        for id in batch.ids() {
            batch.record(&id).due(&lane, again);
        }
        batch.commit().await.map(|()| None)
    }
}

impl Batch {
    /// When a job is due that backs off for about this long. A manual clock cannot express real time, so it stays due.
    fn later(&self, due: Instant, millis: f64) -> Instant {
        let later = || self.now.plus_millis((millis * (0.5 + self.service.jitter())) as i64);
        if self.snapshot.manual_time().is_some() { due } else { later() }
    }

    /// Keeps what went wrong with one record from the others.
    pub(crate) fn settle(&mut self, id: &RecordId, lane: &Lane, due: Instant, ran: Result<()>) -> Result<()> {
        use casework_store::Error::{Fenced, Full, Unreachable};
        let Err(error) = ran else {
            self.record(id).acquit();
            return Ok(());
        };
        let again = match error {
            Error::Store(Fenced | Full | Unreachable(_)) => return Err(error),
            _ if self.is_spoilt || matches!(error, Error::Store(_)) => {
                self.abandon();
                return Err(error);
            }
            Error::Contended => self.later(due, CONTENDED_MILLIS),
            Error::Unavailable(_) if self.snapshot.manual_time().is_some() => return Err(error),
            Error::Unavailable(_) => {
                tracing::warn!(record = %id, %error, "a job is put off");
                self.later(due, UNAVAILABLE_MILLIS)
            }
            _ => return self.quarantine(id, lane, &error.to_string()),
        };
        self.record(id).due(lane, Some(again));
        Ok(())
    }

    async fn run_record(&mut self, id: &RecordId, lane: &Lane) -> Result<()> {
        match Kind::of(id) {
            Kind::Case(case) if self.head(id).is_none() => self.answer_for_absent(&case, lane).await,
            Kind::Case(case) => {
                self.record(id).due(lane, None);
                self.turn(&case, None).await.map(drop)
            }
            Kind::Family => self.run_family(id).await,
            Kind::Outbox => self.forward(id).await.map_err(|error| match error {
                // It is another partition that failed, so this one's jobs can still commit.
                Error::Store(error) => Error::Unavailable(error.to_string()),
                error => error,
            }),
            Kind::Operation => self.run_operation(id, lane).await,
            Kind::Call | Kind::Plan | Kind::Schedule(_) | Kind::Expiring => {
                self.record(id).delete().due(lane, None);
                Ok(())
            }
        }
    }

    async fn run_family(&mut self, id: &RecordId) -> Result<()> {
        let (mail, now) = (read_mail::<FamilyLetter>(&self.record(id).mail)?, self.now);
        if !mail.is_empty() {
            let letters = self.change(id, |family: &mut Family| family.turn(&mail, now)).await?;
            self.letters.extend(letters);
        }
        let held = self.record(id).consume_mail();
        held.due(&Lane::FlowDependencies, held.more_mail.then_some(now));
        Ok(())
    }

    /// Drops the mail of a case that is archived, purged or not yet created, answering what expects an answer. Its due
    /// times are left alone, as its parent may be creating it at this moment.
    pub(crate) async fn answer_for_absent(&mut self, case: &CaseId, lane: &Lane) -> Result<()> {
        let now = self.now;
        for (_, letter) in read_mail::<CaseLetter>(&self.record(case.as_str()).mail)? {
            match letter {
                CaseLetter::Operate { item, .. } => {
                    self.letters.push(item.report(Some(format!("{case} no longer exists")), now)?)
                }
                CaseLetter::Watch(dependant) => {
                    if let Some(Standing::Resolved(status)) =
                        self.service.standings(vec![case.clone()], &mut self.now).await?.remove(case)
                    {
                        self.letters
                            .push(CaseLetter::DependencyResolved { case: case.clone(), status }.to(&dependant, now)?);
                    }
                }
                _ => {}
            }
        }
        let held = self.record(case.as_str()).consume_mail();
        if held.more_mail {
            held.due(lane, Some(now));
        }
        Ok(())
    }
}
