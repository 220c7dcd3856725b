//! Moving families whose `retain` has passed to the archive.

use casework_calendar::Instant;
use casework_engine::paged::Pages;
use casework_engine::{Actor, Case, CaseId, Command, Lane, Verb};
use casework_store::RecordId;
use futures::future::join_all;
use parking_lot::Mutex;

use super::family::{Departure, Descendants};
use super::traces::Traces;
use super::{Seal, seal_of};
use crate::jobs::is_quarantined;
use crate::write::Batch;
use crate::{Error, Result, Service};

/// Families that are moved at once, and whose top-level cases leave in one commit.
const TOGETHER: usize = 16;
const SECOND: i64 = 1000;
const HOUR: i64 = 3600 * SECOND;

/// One look at a family.
struct Retirement<'a> {
    service: &'a Service,
    found: Mutex<Found>,
}

#[derive(Clone, Copy, Default)]
struct Found {
    has_open: bool,
    /// A member has work left, or mail.
    is_busy: bool,
    locked_until: Option<Instant>,
    last_resolution: Option<Instant>,
}

enum Outcome {
    /// All is in the archive, and only the top is left in the store.
    Moved(Traces),
    /// The family stays, and is looked at again then.
    Stays(Instant),
}

impl Departure for Retirement<'_> {
    const SEAL: Seal = Seal::Archiving;

    async fn inspect(&self, batch: &Batch, id: &CaseId) -> Result<Option<Vec<CaseId>>> {
        let Some((held, head)) = batch.held(id.as_str()).and_then(|held| Some((held, held.head.as_ref()?))) else {
            return Ok(None);
        };
        let (case, children) = self.service.with_children(id, head).await?;
        let mut found = self.found.lock();
        found.has_open |= case.resolved_at().is_none();
        found.is_busy |= !case.is_at_rest() || !held.mail.is_empty() || is_quarantined(held.strikes);
        found.locked_until = found.locked_until.max(case.locked(batch.now).map(|(_, until)| until));
        found.last_resolution = found.last_resolution.max(case.resolved_at());
        // One open member settles it, so the rest of the family is not leased.
        Ok(Some(if found.has_open { Vec::new() } else { children }))
    }

    async fn see_off(&self, batch: &Batch, id: &CaseId) -> Result<Option<Traces>> {
        let Some(head) = batch.head(id.as_str()) else { return Ok(None) };
        let (archived, traces) = self.service.copy(id, head).await?;
        self.service.archive_for_writing().await?.put(&archived, batch).await?;
        Ok(Some(traces))
    }
}

impl Batch {
    /// Whether a record that is leased as a job is a top-level case whose family is due to be looked at.
    pub(crate) fn is_due_to_retire(&self, id: &str, lane: &Lane) -> bool {
        *lane == Lane::Chores && self.top(id).and_then(|case| case.retire_at()).is_some_and(|at| at <= self.now)
    }

    fn top(&self, id: &str) -> Option<Case> {
        Case::read(CaseId::parse(id)?, self.head(id)?, &Pages::new()).ok()
    }

    /// Archives the families of a case and of the last few `others`, which are taken off that list, or puts each off.
    pub(crate) async fn retire_some(&mut self, id: &RecordId, others: &mut Vec<RecordId>, due: Instant) -> Result<()> {
        let ids = others.split_off(others.len().saturating_sub(TOGETHER - 1));
        let tops: Vec<_> = ids.iter().chain([id]).filter_map(|id| self.top(id)).collect();
        let outcomes = join_all(tops.iter().map(|top| self.move_family(top))).await;
        // Archiving is what makes room in a full store.
        self.frees = true;
        for (top, outcome) in tops.iter().zip(outcomes) {
            let settled = match outcome {
                Ok(Outcome::Moved(traces)) => match self.erase_family_records(top.id()).await {
                    Ok(()) => Ok(self.erase(traces).await?),
                    Err(error) => Err(error),
                },
                Ok(Outcome::Stays(until)) => self.put_off_retiring(top, until).await,
                Err(error @ (Error::Unavailable(_) | Error::Corrupt(_))) => {
                    tracing::warn!(%error, case = %top.id(), "a family stays in the store past its `retain`");
                    let since = self.retained_until(top, top.resolved_at());
                    self.put_off_retiring(top, self.after_a_while(since, 24 * HOUR)).await
                }
                Err(error) => Err(error),
            };
            self.settle(&top.id().as_str().into(), &Lane::Chores, due, settled)?;
        }
        Ok(())
    }

    async fn move_family(&self, top: &Case) -> Result<Outcome> {
        let retirement = Retirement { service: &self.service, found: Mutex::default() };
        let mut descendants = Descendants::of(top.id());
        descendants.gather(self, &retirement).await?;
        let seal =
            if descendants.found + descendants.gone > 0 { self.service.peek(&seal_of(top.id())).await? } else { None };
        if seal == Some(Seal::Purging) {
            return Err(Error::Unavailable("it is partly purged: purge it again to finish".into()));
        }
        let found = *retirement.found.lock();
        if let Some(until) = self.stays_until(top, found) {
            // An earlier try lost a lease before its seal, and so removed nothing, and the family has changed.
            if seal.is_some() && descendants.gone == 0 {
                self.service.set_seal(top.id(), None).await?;
            }
            return Ok(Outcome::Stays(until));
        }
        self.service.archive_for_writing().await?;
        descendants.remove(self, &retirement).await?.map(Outcome::Moved).ok_or(Error::Contended)
    }

    fn stays_until(&self, top: &Case, found: Found) -> Option<Instant> {
        if found.has_open {
            // It cannot leave sooner than `retain` from now, and a look then finds exactly when it can. Only a `retain`
            // of less than an hour is stretched, so that a member that stays open for months is not polled.
            let soonest = self.retained_until(top, Some(self.now));
            return Some(soonest.max(self.after_a_while(top.resolved_at().unwrap_or(self.now), HOUR)));
        }
        let retained = self.retained_until(top, found.last_resolution);
        let known = found.locked_until.max(Some(retained)).filter(|until| *until > self.now);
        known.or_else(|| found.is_busy.then(|| self.after_a_while(retained, HOUR)))
    }

    /// The top's `retain` after a time.
    fn retained_until(&self, top: &Case, from: Option<Instant>) -> Instant {
        let (catalog, from) = (&self.snapshot.catalog, from.unwrap_or(self.now));
        let add = || {
            let retain = &top.retention()?;
            Some(catalog.app(top.version()).ok()?.time_zone.add(from, retain).unwrap_or(Instant::MAX))
        };
        add().unwrap_or(from)
    }

    /// The longer something has been awaited, the less often it is looked at.
    fn after_a_while(&self, since: Instant, longest: i64) -> Instant {
        self.now.plus_millis((self.now.millis() - since.millis()).clamp(SECOND, longest))
    }

    async fn put_off_retiring(&mut self, top: &Case, until: Instant) -> Result<()> {
        let command = Command { actor: Actor::FlowDependencies, revision: None, verb: Verb::RetireAt(until) };
        self.turn(top.id(), Some(&command)).await.map(drop)
    }
}
