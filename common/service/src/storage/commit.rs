//! Committing a batch, and getting its letters to other partitions.
//!
//! Letters within the partition are part of the commit. The rest, and changes to backlogs, are written to an outbox in the
//! same commit. The committer forwards them at once under a lease, so a worker only sees the outbox of one that died.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use casework_calendar::Instant;
use casework_engine::entries::Listing;
use casework_engine::stored::{self, Blob};
use casework_engine::{Address, Lane, Letter};
use casework_store::{Change, Commit, Keep, Mail, Partition, Write};
use futures::future::join_all;
use indexmap::IndexMap;
use minicbor::{Decode, Encode};
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::OUTBOX;
use super::backlog::BacklogChange;
use super::batch::Batch;
use super::update::{Changes, Due, Record, Update};
use crate::error::Result;
use crate::measure::Measure;

#[derive(Default, Encode, Decode)]
struct Outbox {
    #[n(0)]
    letters: Vec<Letter>,
    #[cbor(n(1), default)]
    backlog: Vec<BacklogChange>,
}

/// A batch that has been committed. Its letters to other partitions are durable, but have yet to be forwarded.
#[must_use]
pub(crate) struct Committed(Option<(Batch, Address)>);

impl Committed {
    /// A failure is only logged: it leaves the outbox due, and a worker forwards it.
    pub async fn forward(self) {
        let Some((mut batch, outbox)) = self.0 else { return };
        let forwarded = async {
            batch.apply(forward(&batch, batch.record(&outbox)).await?);
            batch.write(None).await
        };
        if let Err(error) = forwarded.await {
            tracing::warn!(%error, %outbox, "mail to other partitions is left for a worker to forward");
        }
    }
}

/// Delivers the letters of a leased outbox, and returns its deletion. If only some partitions take theirs, the outbox
/// keeps the rest and is due again.
pub(crate) async fn forward(batch: &Batch, outbox: Record) -> Result<Update> {
    let (storage, mut by_partition) = (&batch.storage, BTreeMap::<Partition, Outbox>::new());
    let Outbox { letters, backlog } = outbox.value()?.unwrap_or_default();
    for letter in letters {
        by_partition.entry(storage.partition_of(&letter.to)).or_default().letters.push(letter);
    }
    for change in backlog {
        by_partition.entry(storage.partition_of_queue(&change.queue)).or_default().backlog.push(change);
    }
    let count = by_partition.len();
    let deliveries = by_partition.into_iter().map(|(partition, part)| async move {
        deliver(batch, partition, part).await.err().map(|error| (partition, error))
    });
    let mut failed: BTreeMap<_, _> = join_all(deliveries).await.into_iter().flatten().collect();
    if failed.is_empty() {
        return Ok(outbox.delete(Due::never(&[Lane::Inbox])));
    }
    if failed.len() == count
        && let Some((_, error)) = failed.pop_first()
    {
        return Err(error);
    }
    let mut rest: Outbox = outbox.value()?.unwrap_or_default();
    rest.letters.retain(|letter| failed.contains_key(&storage.partition_of(&letter.to)));
    rest.backlog.retain(|change| failed.contains_key(&storage.partition_of_queue(&change.queue)));
    Ok(outbox.put(&rest, Due::on(&Lane::Inbox, batch.now())))
}

async fn deliver(batch: &Batch, partition: Partition, Outbox { letters, backlog }: Outbox) -> Result<()> {
    let storage = &batch.storage;
    let sending = async {
        if letters.is_empty() {
            return Ok(());
        }
        let commit = Commit { mail: mail(letters, batch.now()), ..Commit::new(partition, storage.token()) };
        storage.0.commits.ask(storage, commit.into()).await
    };
    let (sent, changed) = futures::join!(sending, storage.change_backlogs(backlog));
    sent?;
    changed
}

impl Batch {
    pub async fn commit(self) -> Result<()> {
        self.commit_unforwarded().await?.forward().await;
        Ok(())
    }

    /// Applies some last changes, and commits.
    pub async fn commit_with(mut self, changes: impl Into<Changes>) -> Result<()> {
        self.apply(changes);
        self.commit().await
    }

    pub async fn commit_unforwarded(mut self) -> Result<Committed> {
        let outbox = self.fill_outbox(Due::UNCHANGED);
        let kept = self.write(outbox.clone().map(|outbox| (Lane::Inbox, vec![outbox]))).await?;
        Ok(Committed(kept.zip(outbox)))
    }

    /// Commits, and returns a batch that goes on leasing some of the records, which become due on `lane` if this
    /// process dies. A commit keeps records on one lane only, so its outbox is then left to a worker.
    pub async fn commit_keeping(mut self, lane: Lane, kept: Vec<Address>) -> Result<Option<Self>> {
        if kept.is_empty() {
            return self.commit().await.map(|()| None);
        }
        self.fill_outbox(Due::on(&Lane::Inbox, self.now()));
        self.write(Some((lane, kept))).await
    }

    /// Moves what is for other partitions and for backlogs into a new outbox, if there is anything.
    fn fill_outbox(&mut self, due: Due) -> Option<Address> {
        let is_foreign = |letter: &mut Letter| self.storage.partition_of(&letter.to) != self.partition;
        let letters: Vec<_> = self.changes.get_mut().letters.extract_if(.., is_foreign).collect();
        let backlog = std::mem::take(&mut self.changes.get_mut().backlog);
        if letters.is_empty() && backlog.is_empty() {
            return None;
        }
        let address = self.new_address(OUTBOX);
        self.apply(Record::new(address.clone()).put(&Outbox { letters, backlog }, due));
        Some(address)
    }

    async fn write(mut self, keep: Option<(Lane, Vec<Address>)>) -> Result<Option<Self>> {
        let (mut changes, now) = (std::mem::take(self.changes.get_mut()), self.now());
        let storage = &self.storage;
        let mut commit = Commit::new(self.partition, storage.token());
        commit.leases = self.leases.tokens();
        let expected = std::mem::take(self.expected.get_mut()).into_iter();
        commit.expects = expected.map(|((address, key), row)| (address.as_str().into(), key.into(), row)).collect();
        commit.mail = mail(std::mem::take(&mut changes.letters), now);
        let is_kept: BTreeSet<_> = keep.iter().flat_map(|(_, kept)| kept).collect();
        let kept: Vec<_> = changes.drain_into(&mut commit).filter(|record| is_kept.contains(&record.address)).collect();
        let grows =
            |write: &Write| matches!(write.head, Change::Set(_)) || write.rows.iter().any(|(_, row)| row.is_some());
        commit.frees = changes.even_if_full || (commit.mail.is_empty() && !commit.writes.iter().any(grows));
        commit.keep.extend(keep.as_ref().map(|(lane, kept)| Keep {
            token: storage.token(),
            ttl: storage.0.lease,
            lane: lane.name(),
            ids: kept.iter().map(|address| address.as_str().into()).collect(),
            due: now.millis(),
        }));
        let commit = Arc::new(commit);
        storage.0.commits.ask(storage, commit.clone()).await?;
        self.leases.forget();
        if commit.index.iter().any(|entry| entry.0.first() == Some(&(Listing::Uncopied as u8))) {
            storage.flagged().notify_one();
        }
        storage.observe(Measure::Turns(&changes.observations));
        if changes.created > 0 {
            storage.observe(Measure::Created(changes.created));
        }

        let (Some((lane, _)), [Keep { token, ids, .. }]) = (keep, &commit.keep[..]) else { return Ok(None) };
        let mut next = Self::new(storage, self.partition);
        (next.real, next.epoch) = (self.real, self.epoch);
        next.set_now(now);
        next.leases.add(*token, Some((lane, now, ids.clone())));
        kept.into_iter().for_each(|record| next.apply(record.keep(Due::UNCHANGED)));
        Ok(Some(next))
    }
}

/// One piece of mail for each record, with its letters in order.
fn mail(letters: Vec<Letter>, now: Instant) -> Vec<Mail> {
    let mut by_record = IndexMap::<Address, (Vec<_>, Vec<Blob>), Xxh3DefaultBuilder>::default();
    for Letter { to, lane, body } in letters {
        let (lanes, bodies) = by_record.entry(to).or_default();
        bodies.push(body);
        if !lanes.contains(&lane.name()) {
            lanes.push(lane.name());
        }
    }
    let piece = |(to, (lanes, bodies)): (Address, (_, Vec<_>))| Mail {
        to: to.as_str().into(),
        lanes,
        at: now.millis(),
        body: stored::encode(&bodies),
    };
    by_record.into_iter().map(piece).collect()
}
