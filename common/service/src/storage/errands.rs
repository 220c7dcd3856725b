//! How leases, commits and edits of a backlog share a step of the store.

use std::sync::Arc;

use casework_store::{
    AttemptId, BacklogEdit, Change, Commit, Error, Lane, LeaseRequest, Leased, Partition, RecordId, Result, Target,
    Write,
};
use futures::future::join_all;

use super::Storage;
use super::gather::Errand;

/// A larger errand has spread the cost of its script already.
const FEW_RECORDS: usize = 8;
const FEW_BYTES: usize = 32 << 10;
const FEW_ENTRIES: usize = 128;

fn named(request: &LeaseRequest) -> &[RecordId] {
    if let Target::Records(ids) = &request.target { ids } else { &[] }
}

/// They differ only in their tokens and targets.
impl Errand for LeaseRequest {
    type Reply = Leased;

    fn partition(&self) -> Partition {
        self.partition
    }

    fn is_small(&self) -> bool {
        (1..=FEW_RECORDS).contains(&named(self).len())
    }

    fn goes_with(&self, other: &Self) -> bool {
        named(self).iter().all(|id| !named(other).contains(id))
    }

    async fn send(&self, storage: &Storage) -> Result<Leased> {
        storage.store().lease(self).await
    }

    async fn send_all(all: &[Self], storage: &Storage) -> Vec<Result<Leased>> {
        let target = Target::Each(all.iter().map(|request| (request.token, named(request).to_vec())).collect());
        let Leased { now, epoch, records, .. } =
            match (Self { target, token: storage.token(), ..all[0] }).send(storage).await {
                Ok(leased) => leased,
                Err(error) => return vec![Err(error); all.len()],
            };
        let mut loaded = records.into_iter().peekable();
        let share = |request| {
            let own = named(request).iter().map_while(|id| loaded.next_if(|record| record.id == *id));
            let records: Vec<_> = own.collect();
            Ok(Leased { now, epoch, contended: records.is_empty().into(), records })
        };
        all.iter().map(share).collect()
    }
}

fn bytes(write: &Write) -> usize {
    let head = if let Change::Set(head) = &write.head { head.len() } else { 0 };
    head + write.rows.iter().map(|(key, row)| key.len() + row.as_ref().map_or(0, |row| row.len())).sum::<usize>()
}

/// Whether one commit writes a record that the other writes or expects a row of.
fn disturbs(one: &Commit, other: &Commit) -> bool {
    let expected = other.expects.iter().map(|(id, ..)| id);
    other.writes.iter().map(|write| &write.id).chain(expected).any(|id| one.writes.iter().any(|write| write.id == *id))
}

impl Errand for Arc<Commit> {
    type Reply = ();

    fn partition(&self) -> Partition {
        self.partition
    }

    fn is_small(&self) -> bool {
        self.writes.len().max(self.mail.len()).max(self.expects.len()) <= FEW_RECORDS
            && self.index.len() + self.unindex.len() <= FEW_ENTRIES
            && self.writes.iter().map(bytes).chain(self.mail.iter().map(|mail| mail.body.len())).sum::<usize>()
                <= FEW_BYTES
    }

    fn goes_with(&self, other: &Self) -> bool {
        !disturbs(self, other) && !disturbs(other, self)
    }

    async fn send(&self, storage: &Storage) -> Result<()> {
        storage.store().commit(self).await
    }

    async fn send_all(all: &[Self], storage: &Storage) -> Vec<Result<()>> {
        let mut joint = Commit { frees: true, ..Commit::new(all[0].partition, storage.token()) };
        for commit in all {
            let Commit { partition: _, receipt: _, leases, expects, writes, mail, unindex, index, keep, frees } =
                &**commit;
            joint.leases.extend_from_slice(leases);
            joint.expects.extend_from_slice(expects);
            joint.writes.extend_from_slice(writes);
            joint.mail.extend_from_slice(mail);
            joint.unindex.extend_from_slice(unindex);
            joint.index.extend_from_slice(index);
            joint.keep.extend_from_slice(keep);
            joint.frees &= frees;
        }
        let outcome = &storage.store().commit(&joint).await;
        let own = |commit: Self| async move {
            match outcome {
                // Nothing was applied, and another of them may be the reason.
                Err(Error::Fenced) => commit.send(storage).await,
                Err(Error::Full) if commit.frees => commit.send(storage).await,
                outcome => outcome.clone(),
            }
        };
        join_all(all.iter().cloned().map(own)).await
    }
}

/// Attempts to add to a backlog, to delay there or to cancel.
pub(super) struct Additions {
    pub partition: Partition,
    pub lane: Lane,
    pub edit: BacklogEdit,
}

impl Additions {
    fn attempts(&self) -> impl Iterator<Item = &AttemptId> {
        self.edit.add.iter().chain(&self.edit.delay).map(|(_, attempt)| attempt).chain(&self.edit.cancel)
    }
}

impl Errand for Additions {
    type Reply = ();

    fn partition(&self) -> Partition {
        self.partition
    }

    fn is_small(&self) -> bool {
        self.attempts().count() <= FEW_RECORDS
    }

    fn goes_with(&self, other: &Self) -> bool {
        self.lane == other.lane && self.attempts().all(|attempt| other.attempts().all(|theirs| theirs != attempt))
    }

    async fn send(&self, storage: &Storage) -> Result<()> {
        storage.store().edit_backlog(self.partition, &self.lane, &self.edit).await
    }

    async fn send_all(all: &[Self], storage: &Storage) -> Vec<Result<()>> {
        let mut joint = BacklogEdit::default();
        for Self { edit, .. } in all {
            joint.add.extend_from_slice(&edit.add);
            joint.delay.extend_from_slice(&edit.delay);
            joint.cancel.extend_from_slice(&edit.cancel);
        }
        vec![storage.store().edit_backlog(all[0].partition, &all[0].lane, &joint).await; all.len()]
    }
}
