//! Reading cases: leased, in the store without a lease, or in the archive.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use casework_calendar::Instant;
use casework_engine::paged::Pages;
use casework_engine::{
    Address, Budget, Case, CaseId, Catalog, Context, Facts, Halt, Hidden, Lock, Need, People, Standing, Version, size,
};
use casework_model::Name;
use casework_store::Read;
use serde::Serialize;

use super::CaseReader;
use crate::caller::Caller;
use crate::config::Configuration;
use crate::error::{Error, Result, not_found};
use crate::page::{PAGE_BYTES, Seen};
use crate::room;
use crate::storage::{Batch, Reading, Record, Supply, rerun};

/// How many cases have their pages fetched at once: at first, and at most. In between, as many as come to about
/// `WIDTH_BYTES`, going by those before them.
const FIRST_WIDTH: usize = 8;
const WIDTH: usize = 24;
const WIDTH_BYTES: usize = 2 << 20;

/// A case's record, and the means to fetch its pages, its version and the people whom it names.
pub(super) struct CaseReading<'a> {
    pub pages: Reading<'a>,
    pub people: People,
    config: &'a Configuration,
    catalog: Arc<Catalog>,
    /// The versions that it has had to ask for.
    versions: Vec<Version>,
    /// If it is shown to a caller from whom other cases may be hidden: their reader, and what has been found to be.
    hidden: Option<(&'a CaseReader, Arc<Hidden>)>,
    /// What an archived case takes. It is given up before its relatives are judged, as they may have to wait for it.
    room: Option<room::Taken>,
}

impl<'a> CaseReading<'a> {
    pub fn new(config: &'a Configuration, pages: Reading<'a>) -> Self {
        Self {
            pages,
            people: Caller::people_at_hand(),
            config,
            catalog: config.catalog(),
            versions: Vec::new(),
            hidden: None,
            room: None,
        }
    }

    fn for_caller(reader: &'a CaseReader, pages: Reading<'a>) -> Self {
        Self { hidden: reader.storage.narrowed().map(|_| (reader, Arc::default())), ..Self::new(&reader.config, pages) }
    }

    /// As [`look`](Self::look), and `None` too if the case is hidden from the caller.
    async fn look_if_seen<T>(
        mut self,
        id: &CaseId,
        now: Instant,
        lock_of: impl Fn(&CaseId) -> Option<Lock>,
        look: impl Fn(Case, &Context) -> Result<T, Halt>,
    ) -> Result<Option<T>> {
        let Some((reader, _)) = self.hidden else { return self.look(id, now, lock_of, look).await };
        let Some(first) = self.pages.record.head.clone() else { return Ok(None) };
        if !Box::pin(reader.sees(id, &first)).await? {
            return Ok(None);
        }
        let seen = self.look(id, now, lock_of, look).await?;
        // If a writer got in between, what was seen is of a later head.
        match &self.pages.record.head {
            Some(last) if *last != first && !Box::pin(reader.sees(id, last)).await? => Ok(None),
            _ => Ok(seen),
        }
    }

    pub fn context<'c>(&'c self, now: Instant, facts: &'c Facts, budget: Budget) -> Context<'c> {
        Context { now, catalog: &self.catalog, limits: self.config.limits(), facts, people: &self.people, budget }
    }

    /// `None` if the case is gone. `lock_of` gives the lock that one of its ancestors keeps.
    async fn look<T>(
        &mut self,
        id: &CaseId,
        now: Instant,
        lock_of: impl Fn(&CaseId) -> Option<Lock>,
        look: impl Fn(Case, &Context) -> Result<T, Halt>,
    ) -> Result<Option<T>> {
        let attempt = |this: &Self| {
            let Record { head: Some(head), pages, .. } = &this.pages.record else { return Ok(None) };
            let case = Case::read(id.clone(), head, pages)?;
            let facts = Facts {
                root_lock: case.lock_root().and_then(|root| lock_of(&root)),
                shown_to: Caller::shown_to(),
                hidden: this.hidden.as_ref().map(|(_, hidden)| hidden.clone()),
                ..Facts::default()
            };
            look(case, &this.context(now, &facts, Budget::default())).map(Some)
        };
        rerun(self, |this| this.people.settle(attempt(this))).await
    }
}

/// Adds people to those at hand, while there is room.
pub(crate) async fn fetch_people(config: &Configuration, people: &mut People, mut names: &[Name]) -> Result<()> {
    while !names.is_empty() && !people.is_full() {
        let found = config.first_people(names).await?;
        names = &names[found.len()..];
        for person in found {
            room::count_loaded(person.bytes());
            if !people.is_full() {
                people.add(person);
            }
        }
        room::reserve(people.bytes()).await?;
    }
    Ok(())
}

impl Supply for CaseReading<'_> {
    fn record(&self) -> &Record {
        &self.pages.record
    }

    async fn supply(&mut self, need: Need) -> Result<()> {
        self.room.take_if(|_| matches!(need, Need::Hidden(_) | Need::HiddenChildren));
        let version = match (need, &mut self.hidden) {
            (Need::Version(version), _) => version,
            (Need::People(names), _) => return fetch_people(self.config, &mut self.people, &names).await,
            (Need::Hidden(cases), Some((reader, hidden))) => {
                let (found, hidden) = (Box::pin(reader.hidden(&cases)).await?, Arc::make_mut(hidden));
                hidden.cases.extend(found);
                hidden.asked.extend(cases);
                return Ok(());
            }
            (Need::HiddenChildren, Some((reader, hidden))) => {
                let parent = self.pages.record.address.case().unwrap_or_default();
                Arc::make_mut(hidden).children = Some(Box::pin(reader.hidden_children(&parent)).await?);
                return Ok(());
            }
            (need, _) => return self.pages.supply(need).await,
        };
        self.versions.push(version);
        // Holding the old catalog while it waits would keep versions in memory that the process has let go.
        self.catalog = Arc::default();
        self.catalog = self.config.with_versions(&self.versions).await?;
        Ok(())
    }
}

/// A case as far as its head goes.
pub(crate) fn head_of(id: &CaseId, head: &[u8]) -> Result<Case> {
    Case::read(id.clone(), head, &Pages::new()).map_err(|halt| Error::in_record(id, halt))
}

/// The lock that a case keeps, for showing. One that cannot be read shows none.
fn lock_in(root: &CaseId, head: Option<Bytes>) -> Option<Lock> {
    head_of(root, &head?).ok()?.lock().cloned()
}

impl CaseReader {
    /// Looks at a case as a batch has it. Whoever has changed it gets to see the result, even if that hides it from them.
    pub(crate) async fn leased<T>(
        &self,
        batch: &Batch,
        id: &CaseId,
        look: impl Fn(Case, &Context) -> Result<T, Halt>,
    ) -> Result<T> {
        let mut reading = CaseReading::for_caller(self, Reading::leased(batch, batch.record(&id.into())));
        let seen = reading.look(id, batch.now(), |root| lock_in(root, batch.head(&root.into())), look).await?;
        seen.ok_or_else(|| not_found("case", id.as_str()))
    }

    /// Looks at a case whose every page is at hand, such as one from the archive.
    pub(super) async fn whole<T>(
        &self,
        id: &CaseId,
        record: Record,
        now: Instant,
        look: impl Fn(Case, &Context) -> Result<T, Halt>,
    ) -> Result<T> {
        let seen = CaseReading::new(&self.config, Reading::whole(record)).look(id, now, |_| None, look).await?;
        seen.ok_or_else(|| not_found("case", id.as_str()))
    }

    /// Looks at a case, in the store or in the archive.
    pub(crate) async fn one<T>(&self, id: &CaseId, look: impl Fn(Case, &Context) -> Result<T, Halt>) -> Result<T> {
        let seen = self.each(std::slice::from_ref(id), look).await?.pop().unwrap_or(Ok(None))?;
        seen.ok_or_else(|| not_found("case", id.as_str()))
    }

    /// Looks at many cases. One that cannot be read is left out, so that it does not spoil a whole list.
    pub(crate) async fn many<T>(
        &self,
        ids: &[CaseId],
        look: impl Fn(Case, &Context) -> Result<T, Halt>,
    ) -> Result<Seen<T>> {
        Seen::of(ids, self.each(ids, look).await?)
    }

    /// As [`many`](Self::many), for something that can be large: it stops once what it has seen fills a page.
    pub(crate) async fn page<T: Serialize>(
        &self,
        ids: &[CaseId],
        look: impl Fn(Case, &Context) -> Result<T, Halt>,
    ) -> Result<Seen<T>> {
        Seen::of(ids, self.until_full(ids, look, size).await?)
    }

    pub(crate) async fn each<T>(
        &self,
        ids: &[CaseId],
        look: impl Fn(Case, &Context) -> Result<T, Halt>,
    ) -> Result<Vec<Result<Option<T>>>> {
        self.until_full(ids, look, |_| 0).await
    }

    /// Looks at cases in order, until the `size` of what it has seen comes to [`PAGE_BYTES`].
    pub(crate) async fn until_full<T>(
        &self,
        ids: &[CaseId],
        look: impl Fn(Case, &Context) -> Result<T, Halt>,
        size: impl Fn(&T) -> usize,
    ) -> Result<Vec<Result<Option<T>>>> {
        let (mut results, mut bytes, mut width) = (Vec::with_capacity(ids.len()), 0, FIRST_WIDTH);
        let addresses = Vec::from_iter(ids.iter().map(Address::from));
        while results.len() < ids.len() {
            let (rest, heads) = (&ids[results.len()..], self.storage.first_heads(&addresses[results.len()..]).await?);
            let (now, locks) = self.time_and_locks(rest, &heads).await?;
            let read = |id: CaseId, head| self.look_at(id, head, (now, &locks), &look);
            let mut wanted = rest.iter().cloned().zip(heads);
            while wanted.len() > 0 {
                room::reserve(bytes).await?;
                let before = room::count_loaded(0);
                let reads: Vec<_> = wanted.by_ref().take(width).map(|(id, head)| read(id, head)).collect();
                for result in futures::future::join_all(reads).await {
                    bytes += if let Ok(Some(seen)) = &result { size(seen) } else { 0 };
                    results.push(result);
                    if bytes >= PAGE_BYTES {
                        return Ok(results);
                    }
                }
                let fitting = (width * WIDTH_BYTES).checked_div(room::count_loaded(0) - before);
                width = fitting.unwrap_or(width).clamp(1, WIDTH);
            }
        }
        Ok(results)
    }

    /// As [`one`](Self::one), and also gives one of the case's rows, from the same round trip.
    pub(crate) async fn one_with_row<T>(
        &self,
        id: &CaseId,
        key: &[u8],
        look: impl Fn(Case, &Context) -> Result<T, Halt>,
    ) -> Result<(T, Option<Bytes>)> {
        let (storage, reads) =
            (&self.storage, [Read::Head(id.as_str().into()), Read::Row(id.as_str().into(), key.into())]);
        let mut read = Vec::new();
        while read.len() < reads.len() {
            read.extend(storage.read_first(storage.partition_of(&id.into()), &reads[read.len()..], room::LARGE).await?);
        }
        let row = read.pop().flatten();
        let (now, locks) = self.time_and_locks(std::slice::from_ref(id), &read).await?;
        let seen = self.look_at(id.clone(), read.pop().flatten(), (now, &locks), &look).await?;
        Ok((seen.ok_or_else(|| not_found("case", id.as_str()))?, row))
    }

    /// Looks at a case whose head has been read, or else in the archive.
    async fn look_at<T>(
        &self,
        id: CaseId,
        head: Option<Bytes>,
        (now, locks): (Instant, &BTreeMap<CaseId, Lock>),
        look: &impl Fn(Case, &Context) -> Result<T, Halt>,
    ) -> Result<Option<T>> {
        let lock_of = |root: &CaseId| locks.get(root).cloned();
        let stored = Reading::unleased(&self.storage, Record { head, ..Record::new((&id).into()) });
        if let Some(seen) = CaseReading::for_caller(self, stored).look_if_seen(&id, now, lock_of, look).await? {
            return Ok(Some(seen));
        }
        let Some((archived, room)) = self.archived(&id).await? else { return Ok(None) };
        let reading = CaseReading::for_caller(self, Reading::whole(archived.record()));
        CaseReading { room: Some(room), ..reading }.look_if_seen(&id, now, lock_of, look).await
    }

    /// The time at which to look at some cases, and the locks that their ancestors keep for them.
    async fn time_and_locks(
        &self,
        ids: &[CaseId],
        heads: &[Option<Bytes>],
    ) -> Result<(Instant, BTreeMap<CaseId, Lock>)> {
        // A case that is absent may have just gone to an archive whose epoch has yet to reach the partitions.
        let snapshot = match heads.contains(&None) {
            true => self.config.acknowledged().await?,
            false => self.config.snapshot_since(self.storage.epoch_read()).await?,
        };
        let now = snapshot.now(self.storage.real_now().await?);

        let children = ids.iter().zip(heads).filter(|(id, _)| id.parent().is_some());
        let roots: BTreeSet<_> =
            children.filter_map(|(id, head)| head_of(id, head.as_ref()?).ok()?.lock_root()).collect();
        let root_heads = self.storage.heads(&Vec::from_iter(roots.iter().map(Address::from))).await?;
        let locks = roots.iter().zip(root_heads).filter_map(|(root, head)| Some((root.clone(), lock_in(root, head)?)));
        Ok((now, locks.collect()))
    }

    /// Whether each case exists and how it is resolved, and the time of the latest of those resolutions. A case that is
    /// damaged counts as open, and none is hidden.
    ///
    /// One of them may have resolved after the caller's lease told it the time. The caller must move its time up to that
    /// resolution, so that what follows from it is not dated before it.
    pub(crate) async fn standings(&self, mut ids: Vec<CaseId>) -> Result<(BTreeMap<CaseId, Standing>, Instant)> {
        ids.sort_unstable();
        ids.dedup();
        let found = self.seeing_all().each(&ids, |case, _| Ok((case.standing(), case.resolved_at()))).await?;
        let (mut standings, mut latest) = (BTreeMap::new(), Instant::MIN);
        for (id, read) in ids.into_iter().zip(found) {
            let (standing, resolved_at) = match read {
                Err(Error::Damaged { .. }) => (Standing::Open, None),
                read => read?.unwrap_or((Standing::Absent, None)),
            };
            latest = latest.max(resolved_at.unwrap_or(latest));
            standings.insert(id, standing);
        }
        Ok((standings, latest))
    }
}
