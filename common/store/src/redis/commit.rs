//! Lays a commit, or a piece of a dump, out as the runs that `lua/commit.lua` hands to Redis's variadic commands.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::node::{Effect, Request};
use super::script::{COMMIT, COMMIT_FREEING, Call, RECEIPT_MILLIS, epoch_text, row_field};
use super::store::RedisStore;
use crate::{Change, Commit, DueTime, Dumped, Epoch, Error, Keep, Partition, Result, Token, Write};

/// Between tries of a commit that is held while a snapshot is taken.
const HELD_PAUSE: Duration = Duration::from_millis(10);

/// Fields of one hash to set and to delete.
struct Changes<K, V> {
    set: Vec<(K, V)>,
    delete: Vec<K>,
}

impl<K, V> Default for Changes<K, V> {
    fn default() -> Self {
        Self { set: Vec::new(), delete: Vec::new() }
    }
}

impl<K: redis::ToRedisArgs, V: redis::ToRedisArgs> Changes<K, V> {
    fn push(&mut self, field: K, value: Option<V>) {
        match value {
            Some(value) => self.set.push((field, value)),
            None => self.delete.push(field),
        }
    }

    fn lay_out(&self, call: &mut Call) {
        call.run(&self.set).run(&self.delete);
    }
}

#[derive(Default)]
struct DueTimes<'a> {
    set: Vec<(DueTime, &'a str)>,
    remove: Vec<&'a str>,
    no_later: Vec<(DueTime, &'a str)>,
}

#[derive(Default)]
pub(super) struct CommitArguments<'a> {
    frees: bool,
    leases: BTreeSet<Token>,
    expects: Vec<(Vec<u8>, &'a [u8])>,
    heads: Changes<&'a str, &'a [u8]>,
    rows: Changes<Vec<u8>, &'a [u8]>,
    strikes: Changes<&'a str, u32>,
    unindex: Vec<&'a [u8]>,
    index: Vec<&'a [u8]>,
    consumed: BTreeMap<&'a str, u32>,
    lanes: BTreeMap<&'a str, DueTimes<'a>>,
    mail: BTreeMap<&'a str, Vec<&'a [u8]>>,
    keep: Vec<&'a Keep>,
    epoch: Option<Epoch>,
}

impl<'a> CommitArguments<'a> {
    pub fn of_commit(commit: &'a Commit) -> Self {
        let mut plan = Self {
            frees: commit.frees,
            leases: commit.leases.iter().copied().collect(),
            expects: commit
                .expects
                .iter()
                .map(|(id, key, row)| (row_field(id, key), row.as_deref().unwrap_or(&[])))
                .collect(),
            unindex: commit.unindex.iter().map(|entry| &entry.0[..]).collect(),
            index: commit.index.iter().map(|entry| &entry.0[..]).collect(),
            keep: commit.keep.iter().filter(|keep| !keep.ids.is_empty()).collect(),
            ..Self::default()
        };
        for write in &commit.writes {
            plan.write(write);
        }
        for mail in &commit.mail {
            plan.mail.entry(&mail.to).or_default().push(&mail.body);
            for lane in &mail.lanes {
                plan.lane(lane).no_later.push((mail.at, &mail.to));
            }
        }
        plan
    }

    pub fn of_parts(parts: &'a [Dumped]) -> Self {
        let mut plan = Self::default();
        for part in parts {
            match part {
                Dumped::Head { id, value } => plan.heads.push(id, Some(value)),
                Dumped::Row { id, key, value } => plan.rows.push(row_field(id, key), Some(value)),
                Dumped::Mail { id, bodies } => {
                    plan.consumed.insert(id, u32::MAX);
                    plan.mail.insert(id, bodies.iter().map(|body| &body[..]).collect());
                }
                Dumped::Due { id, lane, at } => plan.lane(lane).no_later.push((*at, id)),
                Dumped::Strikes { id, count } => plan.strike(id, *count),
                Dumped::Entry(entry) => plan.index.push(&entry.0),
                Dumped::Epoch(epoch) => plan.epoch = plan.epoch.max(Some(*epoch)),
            }
        }
        plan.mail.retain(|_, bodies| !bodies.is_empty());
        plan
    }

    fn write(&mut self, write: &'a Write) {
        let id = write.id.as_str();
        match &write.head {
            Change::Unchanged => {}
            Change::Set(head) => self.heads.push(id, Some(head)),
            Change::Delete => self.heads.push(id, None),
        }
        // Only the last change to each row is sent, as the script sets rows and deletes rows in two separate runs.
        let rows: BTreeMap<_, _> = write.rows.iter().map(|(key, value)| (key, value.as_deref())).collect();
        for (key, value) in rows {
            self.rows.push(row_field(id, key), value);
        }
        if write.consumed > 0 {
            self.consumed.insert(id, write.consumed);
        }
        for (lane, due) in &write.due {
            match due {
                Some(due) => self.lane(lane).set.push((*due, id)),
                None => self.lane(lane).remove.push(id),
            }
        }
        if let Some(count) = write.strikes {
            self.strike(id, count);
        }
    }

    fn lane(&mut self, lane: &'a str) -> &mut DueTimes<'a> {
        self.lanes.entry(lane).or_default()
    }

    fn strike(&mut self, id: &'a str, count: u32) {
        self.strikes.push(id, (count > 0).then_some(count));
    }

    fn lay_out(&self, call: &mut Call) {
        call.arg(RECEIPT_MILLIS).run(self.leases.iter().map(Token::to_string)).run(&self.expects);
        self.heads.lay_out(call);
        self.rows.lay_out(call);
        self.strikes.lay_out(call);
        call.run(&self.unindex).run(self.index.iter().map(|entry| ("0", entry))).run(&self.consumed);
        for times in self.lanes.values() {
            let earliest = times.set.iter().chain(&times.no_later).map(|&(time, _)| time).min();
            call.run(&times.set).run(&times.remove).run(&times.no_later).optional(earliest);
        }
        call.run(self.mail.keys());
        for bodies in self.mail.values() {
            call.run(bodies);
        }
        call.arg(self.keep.len());
        for Keep { token, ttl, lane, ids, due } in &self.keep {
            call.run(ids.iter().map(|id| id.as_str())).arg(token.to_string()).span(*ttl).arg((lane.as_str(), due));
        }
        call.optional(self.epoch.map(epoch_text));
    }

    pub async fn apply(self, store: &RedisStore, partition: Partition, receipt: Token) -> Result<()> {
        store.check(partition)?;
        let script = if self.frees { &COMMIT_FREEING } else { &COMMIT };
        let lanes: Vec<_> = self.lanes.keys().copied().collect();
        let mut call = store.keys.call(script, partition, &lanes, &[receipt.to_string()]);
        self.lay_out(call.replicated());
        let mut outcome = store.send(&call).await;
        while let Ok(false) = outcome {
            tokio::time::sleep(HELD_PAUSE).await;
            outcome = store.send(&call).await;
        }
        match outcome {
            // The receipt is looked up apart, as a full Redis refuses the script before it finds it. An earlier try of
            // this commit may have been applied, and be what filled Redis.
            Err(Error::Full) => {
                let receipt = store.keys.receipt(partition, receipt);
                let command = redis::cmd("PEXPIRE").arg(&receipt).arg(RECEIPT_MILLIS).take();
                let applied = store
                    .link
                    .send(&Request { effect: Effect::Replicated, ..Request::plain(command, &receipt) })
                    .await?;
                if applied { Ok(()) } else { Err(Error::Full) }
            }
            outcome => outcome.map(drop),
        }
    }
}
