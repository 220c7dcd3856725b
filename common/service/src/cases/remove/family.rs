//! Leasing a whole family, and removing it.

use std::collections::VecDeque;

use casework_engine::{Address, Case, CaseId, FamilyLetter, Halt};
use futures::{StreamExt, TryStreamExt};

use super::seal::{self, Seal};
use super::traces::{self, Traces};
use crate::cases::{CaseReader, uncopied};
use crate::error::{Error, Result};
use crate::room::Work;
use crate::storage::{Batch, Changes, Due, Reading};

/// Cases to a lease, and so to a commit.
const CHUNK: usize = 500;
/// Cases that are read or written at once.
const WIDTH: usize = 16;

/// What archiving and purging each do to the cases of a family.
pub(super) trait Removal: Sync {
    const SEAL: Seal;

    /// Fails if a leased case keeps the family here. Else gives its children, or `None` if it has gone already.
    fn inspect(&self, batch: &Batch, id: &CaseId) -> impl Future<Output = Result<Option<Vec<CaseId>>>> + Send;

    /// Does what must be done before a leased case is erased.
    fn prepare(&self, batch: &Batch, id: &CaseId) -> impl Future<Output = Result<Prepared>> + Send;
}

#[derive(Default)]
pub(super) struct Prepared {
    /// `None` if the case is not in the store.
    pub traces: Option<Traces>,
    /// What the database must hear of.
    pub erasure: Option<uncopied::Erasure>,
}

impl Prepared {
    async fn erase(self, reader: &CaseReader, batch: &Batch) -> Result<Changes> {
        let mut changes =
            self.erasure.map(|erasure| Changes::from(erasure.done(batch)).even_if_full()).unwrap_or_default();
        if let Some(traces) = self.traces {
            changes.append(traces.erase(reader, batch).await?);
        }
        Ok(changes)
    }
}

/// A top-level case with its leased descendants, parents before their children.
pub(super) struct Family<'a> {
    reader: &'a CaseReader,
    /// The batch that leases the top-level case.
    batch: &'a Batch,
    top: &'a CaseId,
    chunks: Vec<(Batch, Vec<CaseId>)>,
    /// How many descendants were found, and how many an earlier try has removed.
    pub found: u64,
    pub gone: u64,
}

impl<'a> Family<'a> {
    /// `None` if there is no such top-level case.
    pub async fn lease(
        reader: &'a CaseReader,
        batch: &'a Batch,
        top: &'a CaseId,
        removal: &impl Removal,
    ) -> Result<Option<Self>> {
        let Some(children) = removal.inspect(batch, top).await? else { return Ok(None) };
        let mut family = Self { reader, batch, top, chunks: Vec::new(), found: 0, gone: 0 };
        let mut queue = VecDeque::from(children);
        while !queue.is_empty() {
            let ids: Vec<_> = queue.drain(..queue.len().min(CHUNK)).collect();
            let batch = reader.config.try_lease(&Vec::from_iter(ids.iter().map(Address::from))).await?;
            for children in each(ids.iter().map(|id| removal.inspect(&batch, id)).collect()).await? {
                *if children.is_some() { &mut family.found } else { &mut family.gone } += 1;
                queue.extend(children.into_iter().flatten());
            }
            family.chunks.push((batch, ids));
        }
        Ok(Some(family))
    }

    /// Removes the descendants, and returns the changes that erase the top-level case and the family's own records.
    pub async fn remove<R: Removal>(mut self, removal: &R) -> Result<Changes> {
        let Self { reader, batch, top, .. } = self;
        let room = reader.storage.room();
        if !self.chunks.is_empty() {
            seal::set(&reader.storage, top, Some(R::SEAL)).await?;
            // Leases that have lasted until now prove that nothing changed between the inspection and the seal.
            let batches = self.chunks.iter().map(|(batch, _)| batch).chain([batch]);
            each(batches.map(Batch::confirm).collect()).await?;
        }
        while let Some((mut batch, ids)) = self.chunks.pop() {
            let all =
                each(ids.iter().map(|id| room.share(Work::Removal, removal.prepare(&batch, id))).collect()).await?;
            for prepared in all {
                batch.apply(prepared.erase(reader, &batch).await?);
            }
            batch.commit().await?;
        }

        let prepared = room.share(Work::Removal, removal.prepare(batch, top)).await?;
        let (index, seal) = (FamilyLetter::address(top), seal::address(top));
        batch.lease_more(&[index.clone(), seal.clone()]).await?;
        let mut changes = traces::erase_index(batch, &index).await?;
        if batch.head(&seal).is_some() {
            changes.add(batch.record(&seal).delete(Due::UNCHANGED));
        }
        changes.append(prepared.erase(reader, batch).await?);
        Ok(changes)
    }
}

async fn each<T>(work: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    futures::stream::iter(work).buffered(WIDTH).try_collect().await
}

/// A leased case as far as its head goes, and its children. `None` if it is not in the store.
pub(super) async fn with_children(batch: &Batch, id: &CaseId) -> Result<Option<(Case, Vec<CaseId>)>> {
    let look = |case: Option<Case>| {
        let case = case.map(|case| case.named(id.clone()));
        case.map(|case| children(&case).map(|children| (case, children))).transpose()
    };
    Reading::leased(batch, batch.record(&id.into())).look(look).await
}

/// The children of a case, if it is in the archive.
pub(crate) async fn archived_children(reader: &CaseReader, id: &CaseId) -> Result<Option<Vec<CaseId>>> {
    let Some((archived, _room)) = reader.archived(id).await? else { return Ok(None) };
    let record = archived.record();
    let case = Case::read(id.clone(), &record.head.unwrap_or_default(), &record.pages);
    case.and_then(|case| children(&case)).map(Some).map_err(|halt| Error::in_record(id, halt))
}

fn children(case: &Case) -> Result<Vec<CaseId>, Halt> {
    Ok(case.children()?.into_iter().map(|(child, _)| child).collect())
}
