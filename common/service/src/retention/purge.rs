//! Erasing a resolved family on request, from the store and the archive.

use casework_engine::entries::{self, Listing};
use casework_engine::{CaseId, Refusal};
use casework_model::is_resolved;
use casework_store::Entry;

use super::Seal;
use super::family::{Departure, Descendants};
use super::traces::{Salvage, Traces};
use crate::error::{case_id, not_found};
use crate::jobs::is_quarantined;
use crate::write::Batch;
use crate::{Caller, Error, Result, Service};

struct Purge<'a> {
    service: &'a Service,
    operator: String,
}

impl Service {
    /// Erases a wholly resolved family with its history, and returns how many cases went. If it is interrupted, the
    /// rest of the family can no longer be changed, and purging again finishes it.
    pub async fn purge(&self, caller: &Caller, id: &str) -> Result<u64> {
        let id = case_id(id)?;
        if id.parent().is_some() {
            self.read_case(&id, |_, _| Ok(())).await?.ok_or_else(|| not_found("case", id.as_str()))?;
            let detail = format!("expected a top-level case, found a member of {}: a family is purged whole", id.top());
            return Err(Refusal::Conflict.because(detail).into());
        }
        let purge = Purge { service: self, operator: caller.name() };
        let purged = self.patiently(|| purge.attempt(&id)).await?;
        tracing::info!(case = %id, operator = purge.operator, purged, "a family was purged");
        Ok(purged)
    }
}

impl Purge<'_> {
    async fn attempt(&self, top: &CaseId) -> Result<u64> {
        let mut batch =
            self.service.try_lease(self.service.partition_of(top.as_str()), vec![top.as_str().into()]).await?;
        let mut descendants = Descendants::of(top);
        if !descendants.gather(&batch, self).await? {
            return Err(not_found("case", top.as_str()));
        }
        let count = descendants.found + 1;
        let traces = descendants.remove(&batch, self).await?;
        batch.erase_family_records(top).await?;
        if let Some(traces) = traces {
            batch.erase(traces).await?;
        }
        batch.frees = true;
        batch.commit().await.map(|()| count)
    }

    /// The index still has the status of a case that cannot be read.
    async fn inspect_damaged(&self, id: &CaseId) -> Result<Vec<CaseId>> {
        let Salvage { traces, children } = self.service.salvage(id.as_str()).await?;
        let listed = traces.entries().iter().find(|entry| entry.starts_with(&Listing::Cases.group(&[])));
        match listed.and_then(|entry| entries::fields(Entry(entry.clone()).split().0).pop()) {
            Some(status) if !is_resolved(&status) => Err(still_open(id)),
            _ => Ok(children.into_iter().collect()),
        }
    }
}

fn still_open(id: &CaseId) -> Error {
    Refusal::Conflict.because(format!("expected every case of the family to be resolved, found {id} open")).into()
}

impl Departure for Purge<'_> {
    const SEAL: Seal = Seal::Purging;

    async fn inspect(&self, batch: &Batch, id: &CaseId) -> Result<Option<Vec<CaseId>>> {
        let Some((held, head)) = batch.held(id.as_str()).and_then(|held| Some((held, held.head.as_ref()?))) else {
            return self.service.archived_children(id).await;
        };
        let (case, children) = match self.service.with_children(id, head).await {
            Err(Error::Corrupt(_)) => return self.inspect_damaged(id).await.map(Some),
            read => read?,
        };
        if case.resolved_at().is_none() {
            return Err(still_open(id));
        }
        if let Some((operator, until)) = case.locked(batch.now).filter(|(operator, _)| *operator != self.operator) {
            return Err(Refusal::Locked.because(format!("{id} is locked by {operator} until {until}")).into());
        }
        // Its dependants have yet to hear of its resolution, or it has children yet to be born.
        if case.is_sending() && !is_quarantined(held.strikes) {
            return Err(Error::Contended);
        }
        Ok(Some(children))
    }

    async fn see_off(&self, batch: &Batch, id: &CaseId) -> Result<Option<Traces>> {
        // A case in the store may have a copy there too, from a move that was interrupted.
        if let Some(archive) = self.service.archive_in_use().await? {
            archive.delete(id).await?;
        }
        let Some(head) = batch.head(id.as_str()) else { return Ok(None) };
        match self.service.traces(id, head).await {
            Err(Error::Corrupt(_)) => Ok(Some(self.service.salvage(id.as_str()).await?.traces)),
            read => Ok(Some(read?.0)),
        }
    }
}
