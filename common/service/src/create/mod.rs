//! Creating cases from outside, one or ten thousand at a time.
//!
//! All the ids are leased and every case is run in memory before anything is written. If more than one partition is
//! then to be committed, the plan is stored first, and a worker rolls it forward should this process die.

mod numbers;
mod order;
mod stage;

use casework_engine::view::CaseView;
use casework_engine::{Actor, CaseId, CaseLetter, Lane, Refusal, Rejection, Version, within};
use casework_store::RecordId;
use futures::future::join_all;
pub(crate) use numbers::Numbers;
pub use order::NewCase;
use order::Order;
use serde::{Deserialize, Serialize};
use stage::{Setback, Staged};
use utoipa::ToSchema;

use crate::error::invalid;
use crate::write::{Batch, Landed};
use crate::{Caller, Error, Result, Service, address};

/// When a plan that an operator's lock holds up is tried again.
const LOCKED_RETRY_MILLIS: i64 = 10_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct BatchOutcome {
    pub created: u64,
    /// Cases that the same request had created before.
    pub existing: u64,
    /// The id of each case, in the request's order.
    pub ids: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Plan {
    actor: Actor,
    /// The latest version, until the plan is stored.
    version: Option<Version>,
    orders: Vec<Order>,
    /// Whether errors name the position of the case that they are about.
    is_batch: bool,
    /// The request has an idempotency key, so the outcome is kept in the plan's place.
    is_kept: bool,
    /// Why a case could no longer be created when the plan was rolled forward.
    shortfall: Option<String>,
}

#[derive(Serialize, Deserialize)]
enum Stored<P = Plan> {
    Planned(P),
    Done(BatchOutcome),
    /// Done but for some cases, with the reason.
    Short(String),
}

impl Service {
    /// Creates a case and runs it up to its first waits. Also returns whether it is new.
    pub async fn create(&self, caller: &Caller, request: NewCase) -> Result<(CaseView, bool)> {
        let (outcome, view) = self.order(caller, vec![request], false, false).await?;
        let id = outcome
            .ids
            .first()
            .and_then(|id| CaseId::parse(id))
            .ok_or_else(|| invalid("the case could not be created"))?;
        let view = match view {
            Some(view) => view,
            None if outcome.created > 0 => self.drive(&id, None, None, |case, cx| case.view(cx)).await?,
            None => self.case(id.as_str()).await?,
        };
        Ok((view, outcome.created > 0))
    }

    /// Creates all the cases or, if any is refused, none. A dry run only checks.
    pub async fn create_batch(&self, caller: &Caller, requests: Vec<NewCase>, dry_run: bool) -> Result<BatchOutcome> {
        within(requests.len(), self.limits().batch_cases, "batch_cases", "cases in a batch")?;
        Ok(self.order(caller, requests, true, dry_run).await?.0)
    }

    async fn order(
        &self,
        caller: &Caller,
        requests: Vec<NewCase>,
        is_batch: bool,
        dry_run: bool,
    ) -> Result<(BatchOutcome, Option<CaseView>)> {
        let name = caller.record_name(self.token());
        let is_kept = caller.once.is_some() && !dry_run;
        let mut plan =
            Plan { actor: caller.actor.clone(), version: None, orders: Vec::new(), is_batch, is_kept, shortfall: None };
        for (position, request) in requests.into_iter().enumerate() {
            let order = Order::new(position, request, &name, self.limits());
            plan.orders.push(order.map_err(|error| plan.blame(Some(position), error))?);
        }
        self.check_room().await?;

        let id = address::own("plan", &name);
        let mut record = None;
        if is_kept {
            let mut batch = self.lease(&id).await?;
            if let Some(Stored::<Plan>::Planned(_)) = batch.get(&id)? {
                Box::pin(batch.roll_forward(&id)).await.map_err(unfinished)?;
                batch.commit().await.map_err(unfinished)?;
                batch = self.lease(&id).await.map_err(unfinished)?;
            }
            match batch.get::<Stored>(&id)? {
                Some(Stored::Done(outcome)) => return Ok((outcome, None)),
                Some(Stored::Short(why)) => return Err(Refusal::Conflict.because(why).into()),
                Some(Stored::Planned(_)) => return Err(unfinished(Error::Contended)),
                None => record = Some(batch),
            }
        }
        let mut staged =
            self.stage(&mut plan).await.map_err(|Setback { position, error }| plan.blame(position, error))?;
        if dry_run {
            return Ok((staged.outcome, None));
        }
        let view = if is_batch { None } else { staged.view().await? };
        if record.is_none() && staged.batches.len() > 1 && staged.outcome.created > 0 {
            record = Some(self.lease(&id).await?);
        }
        let Some(mut record) = record else { return Ok((staged.commit().await?, view)) };

        plan.version = Some(staged.version);
        record.put(&id, &Stored::Planned(&plan))?;
        let mut record = record.commit_keeping(Lane::Inbox, vec![id.clone()]).await?.ok_or(Error::Contended)?;
        let outcome = record.carry_out(&id, &plan, staged, false).await.map_err(unfinished)?;
        if let Err(error) = record.commit().await {
            tracing::warn!(%error, plan = %id, "a finished plan is left for a worker to close");
        }
        Ok((outcome, view))
    }
}

/// Once a plan is stored, no error may suggest that nothing was written.
fn unfinished(error: Error) -> Error {
    Error::Unavailable(format!("the request is stored, and a worker will finish it, but {error}"))
}

impl Staged {
    /// Mail is forwarded only when every case exists, as mail for a case that does not is dropped.
    async fn commit(self) -> Result<BatchOutcome> {
        let landed = join_all(self.batches.into_values().map(Batch::land)).await;
        join_all(landed.into_iter().collect::<Result<Vec<_>>>()?.into_iter().map(Landed::forward)).await;
        Ok(self.outcome)
    }
}

impl Batch {
    /// Commits the cases of the stored plan that this batch holds, and closes the plan.
    async fn carry_out(
        &mut self,
        id: &RecordId,
        plan: &Plan,
        mut staged: Staged,
        is_resumed: bool,
    ) -> Result<BatchOutcome> {
        let existing = std::mem::take(&mut staged.existing);
        let outcome = staged.commit().await?;
        // What the cases of an earlier try asked of cases that did not exist yet is asked again.
        for (dependant, dependency) in existing.into_iter().filter(|_| is_resumed) {
            self.letters.push(CaseLetter::Watch(dependant).to(&dependency, self.now)?);
        }
        self.record(id).delete().due(&Lane::Inbox, None);
        if plan.is_kept {
            let end = plan.shortfall.clone().map_or_else(|| Stored::<Plan>::Done(outcome.clone()), Stored::Short);
            self.remember(id, &end)?;
        }
        Ok(outcome)
    }

    /// Finishes the plan of a process that died.
    pub(crate) async fn roll_forward(&mut self, id: &RecordId) -> Result<()> {
        let Some(Stored::<Plan>::Planned(mut plan)) = self.get(id)? else {
            self.record(id).due(&Lane::Inbox, None);
            return Ok(());
        };
        loop {
            let ids: Vec<_> = plan.orders.iter().map(|order| order.id.clone()).collect();
            let Setback { position, error } = match self.service.stage(&mut plan).await {
                Ok(staged) if plan.orders.iter().map(|order| &order.id).eq(&ids) => {
                    return self.carry_out(id, &plan, staged, true).await.map(drop);
                }
                // A generated id was taken meanwhile. Its successor must be on record before it is used.
                Ok(_) => return self.put_off(id, &plan, 0),
                Err(setback) => setback,
            };
            match (&error, position) {
                (Error::Rejected(Rejection { kind: Refusal::Locked, .. }), _) => {
                    return self.put_off(id, &plan, LOCKED_RETRY_MILLIS);
                }
                // The world has moved on since the plan was checked. The other cases may exist already, so they still
                // go ahead. The caller never had a reply, and is told on sending the request again.
                (Error::Rejected(_), Some(position)) => {
                    tracing::error!(%error, plan = %id, position, "a case of an interrupted batch can no longer be created");
                    let why =
                        format!("the request was interrupted, and was finished without cases[{position}]: {error}");
                    plan.shortfall.get_or_insert(why);
                    plan.orders.retain(|order| order.position != position);
                }
                _ => return Err(error),
            }
        }
    }

    fn put_off(&mut self, id: &RecordId, plan: &Plan, millis: i64) -> Result<()> {
        let later = self.now.plus_millis(millis);
        self.put(id, &Stored::Planned(plan))?.due(&Lane::Inbox, Some(later));
        Ok(())
    }
}

impl Plan {
    fn blame(&self, position: Option<usize>, error: Error) -> Error {
        match (error, position.filter(|_| self.is_batch)) {
            (Error::Rejected(Rejection { kind, detail }), Some(position)) => {
                kind.because(format!("cases[{position}]: {detail}")).into()
            }
            (error, _) => error,
        }
    }
}
