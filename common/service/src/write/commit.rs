//! Committing a batch, and getting its mail to other partitions.
//!
//! Mail within the partition is part of the commit. The rest is written to an outbox in the same commit, and the
//! committer forwards it at once under a lease, so a worker only ever sees the outbox of a committer that died.

use std::collections::BTreeMap;

use casework_calendar::Instant;
use casework_engine::{Lane, Letter};
use casework_store::{Change, Commit, Entry, Keep, Mail, Partition, RecordId, Write};
use futures::future::try_join_all;
use indexmap::IndexMap;
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::lease::Leases;
use super::{Batch, Held};
use crate::{Measure, Result, Service, address};

/// A batch that has been committed. Its mail to other partitions is durable, but has yet to be forwarded.
#[must_use]
pub(crate) struct Landed(Option<(Batch, RecordId)>);

impl Landed {
    /// A failure leaves the outbox due, so it is not the caller's.
    pub async fn forward(self) {
        let Some((mut batch, outbox)) = self.0 else { return };
        let forwarded = async {
            batch.forward(&outbox).await?;
            batch.send(None).await
        };
        if let Err(error) = forwarded.await {
            tracing::warn!(%error, %outbox, "mail to other partitions is left for a worker to forward");
        }
    }
}

impl Batch {
    pub async fn commit(self) -> Result<()> {
        self.land().await?.forward().await;
        Ok(())
    }

    pub async fn land(mut self) -> Result<Landed> {
        let outbox = self.fill_outbox()?;
        let kept = self.send(outbox.clone().map(|outbox| (Lane::Inbox, vec![outbox]))).await?;
        Ok(Landed(kept.zip(outbox)))
    }

    /// Commits, and goes on holding some records, which become due on the lane if this process dies. A commit keeps
    /// records on one lane only, so in that case its outbox is left to a worker.
    pub async fn commit_keeping(mut self, lane: Lane, ids: Vec<RecordId>) -> Result<Option<Self>> {
        if ids.is_empty() {
            return self.commit().await.map(|()| None);
        }
        let now = self.now;
        self.fill_outbox()?.map(|outbox| self.record(&outbox).due(&Lane::Inbox, Some(now)));
        self.send(Some((lane, ids))).await
    }

    fn fill_outbox(&mut self) -> Result<Option<RecordId>> {
        let (service, partition) = (&self.service, self.partition);
        let foreign: Vec<_> = self.letters.extract_if(.., |post| service.partition_of(&post.to) != partition).collect();
        if foreign.is_empty() {
            return Ok(None);
        }
        let outbox = address::outbox(partition, service.token());
        self.put(&outbox, &foreign)?;
        Ok(Some(outbox))
    }

    /// Delivers an outbox's mail and deletes it.
    pub async fn forward(&mut self, outbox: &RecordId) -> Result<()> {
        let mut by_partition = BTreeMap::<Partition, Vec<Letter>>::new();
        for post in self.get::<Vec<Letter>>(outbox)?.unwrap_or_default() {
            by_partition.entry(self.service.partition_of(&post.to)).or_default().push(post);
        }
        let (service, now) = (&self.service, self.now);
        try_join_all(by_partition.into_iter().map(|(partition, letters)| service.deliver(partition, letters, now)))
            .await?;
        self.record(outbox).delete().due(&Lane::Inbox, None);
        Ok(())
    }

    async fn send(mut self, keep: Option<(Lane, Vec<RecordId>)>) -> Result<Option<Self>> {
        let service = self.service.clone();
        let mut commit = Commit::new(self.partition, service.token());
        commit.leases = self.leases.tokens();
        commit.mail = parcels(std::mem::take(&mut self.letters), self.now);
        commit.writes.reserve(self.records.len());
        for (id, held) in &mut self.records {
            commit.unindex.extend(held.unindex.drain(..).map(Entry));
            commit.index.extend(held.index.drain(..).map(Entry));
            let write = std::mem::take(&mut held.write);
            let is_empty = write.head == Change::Unchanged && write.rows.is_empty() && write.due.is_empty();
            if !is_empty || write.consumed > 0 || write.strikes.is_some() {
                commit.writes.push(Write { id: id.clone(), ..write });
            }
        }
        let grows =
            |write: &Write| matches!(write.head, Change::Set(_)) || write.rows.iter().any(|(_, row)| row.is_some());
        commit.frees = self.frees || (commit.mail.is_empty() && !commit.writes.iter().any(grows));
        commit.keep = keep.as_ref().map(|(lane, ids)| Keep {
            token: service.token(),
            ttl: service.options.lease,
            lane: lane.name(),
            ids: ids.clone(),
            due: self.now.millis(),
        });
        service.store.commit(&commit).await?;
        self.leases.forget();
        service.observe(Measure::Turns(&self.observations));
        if self.created > 0 {
            service.observe(Measure::Created(self.created));
        }

        let (Some((lane, ids)), Some(Keep { token, .. })) = (keep, commit.keep) else { return Ok(None) };
        let mut leases = Leases::new(service.clone(), self.partition);
        leases.add(token, Some((lane, self.now, ids.clone())));
        let mut kept = Self::new(service, self.partition, self.snapshot, self.real, leases);
        for id in ids {
            let held: Held = self.records.swap_remove(&id).unwrap_or_default();
            kept.records.insert(id, held);
        }
        Ok(Some(kept))
    }
}

impl Service {
    /// Posts mail for one partition, outside any batch.
    pub(crate) async fn deliver(&self, partition: Partition, letters: Vec<Letter>, now: Instant) -> Result<()> {
        Ok(self.store.commit(&Commit { mail: parcels(letters, now), ..Commit::new(partition, self.token()) }).await?)
    }
}

/// One parcel for each record, with its letters in order.
fn parcels(letters: Vec<Letter>, now: Instant) -> Vec<Mail> {
    let mut by_record = IndexMap::<RecordId, (Vec<_>, Vec<u8>), Xxh3DefaultBuilder>::default();
    for Letter { to, lane, body } in letters {
        let (lanes, bodies) = by_record.entry(to).or_default();
        bodies.extend(body);
        if !lanes.contains(&lane.name()) {
            lanes.push(lane.name());
        }
    }
    by_record.into_iter().map(|(to, (lanes, body))| Mail { to, lanes, at: now.millis(), body: body.into() }).collect()
}
