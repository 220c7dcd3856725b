//! The embedded backend: one process's store, in memory or on disk.
//!
//! Every step runs under one lock. On disk, a step also queues its durable changes for a writer thread, and no answer
//! leaves before all that it could have seen is flushed. Heads, rows and the index are then read from the file, and stay
//! in memory only until they are written. Due times, mail and backlogs are in both. Records' leases, flights,
//! receipts and counters are never written: they end with the process, as does everyone who could have one.

mod backlog;
mod backlogs;
mod clock;
mod commit;
mod dispatch;
mod dump;
mod effects;
mod file;
mod flights;
mod index;
mod jobs;
mod leases;
mod leasing;
mod opening;
mod ranked;
mod receipts;
mod records;
mod recover;
mod shard;
mod values;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use futures::future::OptionFuture;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use tokio::sync::broadcast::{self, error::RecvError};

use self::clock::Clock;
use self::effects::Effects;
use self::file::{Edit, File};
use self::shard::Shard;
use self::writer::Writer;
use crate::backlog::*;
use crate::port::*;
use crate::{Error, FORMAT, Result};

/// A listener that falls this far behind gets [`Hint::Gap`].
const HINT_BACKLOG: usize = 1024;

/// A [`Store`] that needs no server.
pub struct EmbeddedStore {
    partitions: u16,
    clock: Clock,
    dir: Option<PathBuf>,
    state: Mutex<State>,
    hints: OnceLock<broadcast::Sender<Hint>>,
}

struct State {
    /// Each partition, and the number of its last edit.
    shards: Vec<(Shard, u64)>,
    writer: Option<Writer>,
    format: u32,
    /// The number of the last edit that erases the file. No earlier view may be read.
    erased: u64,
}

impl State {
    /// Lets go of the changes that have been written since the last step.
    fn catch_up(&mut self) {
        let Some(view) = self.writer.as_mut().and_then(Writer::new_view) else { return };
        if view.edit >= self.erased {
            self.shards.iter_mut().zip(0..).for_each(|((shard, _), number)| shard.catch_up(Partition(number), view));
        }
    }

    fn check(&self) -> Result<()> {
        self.writer.as_ref().map_or(Ok(()), |writer| writer.view.check())
    }
}

impl EmbeddedStore {
    /// A store that is lost when it is dropped.
    pub fn in_memory(partitions: u16) -> Self {
        Self::new((0..partitions).map(|_| Shard::default()).collect(), FORMAT, None)
    }

    /// A store in memory whose real clock is `start` plus the time that has passed on tokio's. With that clock paused,
    /// the same calls always get the same answers.
    pub fn simulated(partitions: u16, start: RealTime) -> Self {
        Self { clock: Clock::Simulated { start, at: tokio::time::Instant::now() }, ..Self::in_memory(partitions) }
    }

    /// Opens the store in a folder, or creates it with `partitions`; one that exists keeps its own number. It blocks
    /// while it reads. Jobs that were sent or leased are due again, with no strike.
    pub fn open(dir: &Path, partitions: u16) -> Result<Self> {
        if partitions == 0 {
            return Err(Error::Refused("expected at least 1 partition, found 0".into()));
        }
        Ok(Self { dir: Some(dir.into()), ..Self::over(file::open_database(dir)?, partitions)? })
    }

    fn over(database: redb::Database, partitions: u16) -> Result<Self> {
        let mut file = File::open(database, partitions)?;
        let (shards, view) = opening::read(&mut file)?;
        Ok(Self::new(shards, file.format, Some(Writer::start(file, view)?)))
    }

    fn new(shards: Vec<Shard>, format: u32, writer: Option<Writer>) -> Self {
        Self {
            partitions: shards.len() as u16,
            clock: Clock::System,
            dir: None,
            state: Mutex::new(State {
                shards: shards.into_iter().map(|shard| (shard, 0)).collect(),
                writer,
                format,
                erased: 0,
            }),
            hints: OnceLock::new(),
        }
    }

    /// Runs `action` under the lock, then waits for the edit whose number it returns.
    async fn locked<T>(&self, action: impl FnOnce(&mut State) -> Result<(T, u64)>) -> Result<T> {
        // This gives other tasks a turn. A store in memory never waits otherwise, so a caller's loop would starve them.
        tokio::task::coop::consume_budget().await;
        let (answer, durable) = {
            let mut state = self.state.lock();
            state.check()?;
            state.catch_up();
            let (answer, edit) = action(&mut state)?;
            (answer, state.writer.as_ref().map(|writer| writer.durable(edit)))
        };
        OptionFuture::from(durable).await.transpose()?;
        Ok(answer)
    }

    /// One atomic step on a partition.
    async fn step<T>(
        &self,
        partition: Partition,
        action: impl FnOnce(&mut Shard, RealTime, &mut Effects) -> T,
    ) -> Result<T> {
        self.locked(|state| self.apply(state, partition, action)).await
    }

    fn apply<T>(
        &self,
        state: &mut State,
        partition: Partition,
        action: impl FnOnce(&mut Shard, RealTime, &mut Effects) -> T,
    ) -> Result<(T, u64)> {
        let (shard, edit) = state.shards.get_mut(usize::from(partition.0)).ok_or_else(|| {
            Error::Refused(format!("expected a partition below {}, found {}", self.partitions, partition.0))
        })?;
        let mut effects = Effects::default();
        if let Some(writer) = &state.writer {
            (effects.updates, effects.edit) = (Some(Vec::new()), writer.submitted + 1);
        }
        let answer = action(shard, self.clock.now(), &mut effects);
        if let Some(writer) = &mut state.writer {
            writer.view.check()?;
            if let Some(updates) = effects.updates.filter(|all| !all.is_empty()) {
                *edit = writer.submit(Edit::Update(partition, updates));
            }
        }
        // Hints are sent before the change is durable. That is safe, as the dispatch that one prompts waits for the
        // disk.
        for (lane, at) in effects.due {
            self.hint(Hint::Due { partition, lane, at });
        }
        if let Some((lane, until)) = effects.deferred {
            self.hint(Hint::Deferred { partition, lane, until });
        }
        Ok((answer, *edit))
    }

    fn hint(&self, hint: Hint) {
        if let Some(listeners) = self.hints.get() {
            // It fails only when nobody listens.
            let _ = listeners.send(hint);
        }
    }
}

#[async_trait]
impl Store for EmbeddedStore {
    fn partitions(&self) -> u16 {
        self.partitions
    }

    async fn lease(&self, request: &LeaseRequest) -> Result<Leased> {
        self.step(request.partition, |shard, now, effects| shard.lease(request, now, effects)).await?
    }

    async fn renew(&self, partition: Partition, token: Token, ttl: Duration) -> Result<()> {
        self.step(partition, |shard, now, _| shard.leases.renew(token, ttl, now)).await?
    }

    async fn commit(&self, commit: &Commit) -> Result<()> {
        self.step(commit.partition, |shard, now, effects| shard.commit(commit, now, effects)).await?
    }

    async fn read_with_epoch(
        &self,
        partition: Partition,
        reads: &[Read],
        byte_limit: u32,
    ) -> Result<(Epoch, Vec<Option<Bytes>>)> {
        self.step(partition, |shard, _, _| (shard.epoch, shard.records.read_some(reads, byte_limit))).await
    }

    async fn dispatch(&self, request: &DispatchRequest) -> Result<Dispatched> {
        self.step(request.partition, |shard, now, effects| shard.dispatch(request, now, effects)).await
    }

    async fn recover(&self, request: &RecoverRequest) -> Result<Recovered> {
        self.step(request.partition, |shard, now, effects| shard.recover(request, now, effects)).await
    }

    async fn edit_backlog(&self, partition: Partition, lane: &Lane, edit: &BacklogEdit) -> Result<()> {
        self.step(partition, |shard, now, effects| shard.edit_backlog(lane, edit, now, effects)).await
    }

    async fn take(&self, request: &TakeRequest) -> Result<Taken> {
        self.step(request.partition, |shard, now, effects| shard.backlogs.take(request, shard.epoch, now, effects))
            .await
    }

    async fn backlog(&self, partition: Partition, lane: &Lane, query: &BacklogQuery) -> Result<Backlog> {
        self.step(partition, |shard, now, _| shard.backlogs.open(lane).show(query, now)).await
    }

    async fn depths(&self, partition: Partition, lanes: &[Lane], at: Option<DueTime>) -> Result<Depths> {
        self.step(partition, |shard, now, _| shard.depths(lanes, at, now)).await
    }

    async fn groups(&self, partition: Partition, query: &GroupQuery) -> Result<Vec<Group>> {
        self.step(partition, |shard, _, _| shard.index.groups(query)).await
    }

    async fn entries(&self, partition: Partition, ranges: &[EntryRange]) -> Result<Vec<Vec<Vec<u8>>>> {
        self.step(partition, |shard, _, _| ranges.iter().map(|range| shard.index.entries(range)).collect()).await
    }

    async fn announce(&self, epoch: Epoch) -> Result<()> {
        self.locked(|state| {
            let mut last = 0;
            for partition in (0..self.partitions).map(Partition) {
                let ((), edit) = self.apply(state, partition, |shard, _, effects| shard.raise_epoch(epoch, effects))?;
                last = edit.max(last);
            }
            self.hint(Hint::Epoch(epoch));
            Ok(((), last))
        })
        .await
    }

    async fn raise_format(&self, format: u32) -> Result<u32> {
        self.locked(|state| {
            let writer = state.writer.as_mut().filter(|_| format > state.format);
            let edit = writer.map_or(0, |writer| writer.submit(Edit::SetFormat(format)));
            state.format = state.format.max(format);
            Ok((state.format, edit))
        })
        .await
    }

    async fn hints(&self) -> Result<BoxStream<'static, Hint>> {
        let subscribe = || self.hints.get_or_init(|| broadcast::Sender::new(HINT_BACKLOG)).subscribe();
        let listener = self.locked(|_| Ok((subscribe(), 0))).await?;
        let hints = futures::stream::unfold(listener, |mut listener| async move {
            match listener.recv().await {
                Ok(hint) => Some((hint, listener)),
                Err(RecvError::Lagged(_)) => Some((Hint::Gap, listener)),
                Err(RecvError::Closed) => None,
            }
        });
        Ok(hints.fuse().boxed())
    }

    async fn health(&self) -> Result<Health> {
        let bytes = |state: &mut State| match &state.writer {
            Some(writer) => writer.view.bytes,
            None => state.shards.iter().map(|(shard, _)| shard.bytes()).sum(),
        };
        let used_bytes = self.locked(|state| Ok((bytes(state), 0))).await?;
        let (description, risks) = match &self.dir {
            Some(dir) => (format!("embedded, in {}", dir.display()), Vec::new()),
            None => {
                let risk = "everything is lost when the process ends: keep the store in a folder";
                ("embedded, in memory".into(), vec![risk.into()])
            }
        };
        Ok(Health { now: self.clock.now(), description, used_bytes, risks, ..Health::default() })
    }

    async fn snapshot(&self, token: Token) -> Result<Vec<Bytes>> {
        self.locked(|state| {
            let cursors = state.shards.iter_mut().map(|(shard, _)| shard.begin_snapshot(token));
            Ok((cursors.collect::<Result<_>>()?, 0))
        })
        .await
    }

    async fn dump(&self, partition: Partition, cursor: Option<Bytes>) -> Result<(Vec<Dumped>, Option<Bytes>)> {
        self.step(partition, |shard, _, _| shard.dump(cursor.as_deref())).await?
    }

    async fn load(&self, partition: Partition, parts: &[Dumped]) -> Result<()> {
        self.step(partition, |shard, _, effects| shard.load(parts, effects)).await
    }

    async fn destroy(&self) -> Result<()> {
        self.locked(|state| {
            let edit = state.writer.as_mut().map_or(0, |writer| writer.submit(Edit::Erase));
            state.shards.fill_with(|| (Shard::default(), edit));
            state.erased = edit;
            Ok(((), edit))
        })
        .await
    }
}
