//! The store on Redis: standalone, behind Sentinel, or a cluster.
//!
//! Each atomic step is one Lua script over one partition's keys, and issues its commands for a whole batch at a time.
//! `lua/prelude.lua` describes the keys; `link` and `node` get a script to the right server.

mod backlog;
mod commit;
mod connections;
mod dump;
mod endpoint;
mod examine;
mod hints;
mod info;
mod inspect;
mod jobs;
mod link;
mod namespace;
mod node;
mod options;
mod outage;
mod query;
mod replicas;
mod script;
mod sizes;
mod store;
mod writes;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use tokio::time::Instant;

use self::commit::CommitArguments;
use self::endpoint::Endpoint;
use self::link::Link;
pub use self::options::{Durability, RedisOptions};
use self::script::{ANNOUNCE, Keys, RENEW, epoch_text};
pub use self::store::RedisStore;
use crate::{
    Backlog, BacklogEdit, BacklogQuery, Commit, Depths, DispatchRequest, Dispatched, DueTime, Dumped, EntryRange,
    Epoch, Error, Group, GroupQuery, Health, Hint, Lane, LeaseRequest, Leased, Partition, Read, RecoverRequest,
    Recovered, Result, Store, TakeRequest, Taken, Token,
};

/// How many partitions are told of a new epoch at once.
const ANNOUNCE_WIDTH: usize = 32;

impl RedisStore {
    /// Checks every primary, then opens the namespace or creates it. [`Error::Unreachable`] is worth another try;
    /// [`Error::Refused`] names something that the user must change.
    pub async fn connect(options: RedisOptions) -> Result<Self> {
        namespace::check_name(&options.namespace)?;
        let endpoint = Endpoint::parse(&options.url)?;
        let keys = Keys::new(&options.namespace, endpoint.login.db());
        let link = Link::open(endpoint, options.durability).await?;
        let health = inspect::health(&link, &keys, options.durability).await;
        let risks = health.map_err(|error| link.endpoint.explain(error))?.risks;
        if options.durability != Durability::Relaxed && !risks.is_empty() {
            return Err(Error::Refused(format!(
                "expected a Redis that keeps what it acknowledges. {}. To accept the risk, pass --durability relaxed",
                risks.join(". ")
            )));
        }
        let partitions = namespace::open(&link, &keys, options.partitions).await?;
        link.serve(&keys, partitions);
        let (snapshot_renewed, has_met_pieces) = (Instant::now().into(), false.into());
        Ok(Self { link, keys, partitions, snapshot_renewed, has_met_pieces, split_at: None })
    }
}

#[async_trait]
impl Store for RedisStore {
    fn partitions(&self) -> u16 {
        self.partitions
    }

    async fn lease(&self, request: &LeaseRequest) -> Result<Leased> {
        jobs::lease(self, request).await
    }

    async fn renew(&self, partition: Partition, token: Token, ttl: Duration) -> Result<()> {
        self.send(self.call(&RENEW, partition, &[])?.arg(token.to_string()).span(ttl)).await
    }

    async fn commit(&self, commit: &Commit) -> Result<()> {
        CommitArguments::of_commit(commit).apply(self, commit.partition, commit.receipt).await
    }

    async fn read_some(&self, partition: Partition, reads: &[Read], byte_limit: u32) -> Result<Vec<Option<Bytes>>> {
        query::read(self, partition, reads, byte_limit).await
    }

    async fn read_with_epoch(
        &self,
        partition: Partition,
        reads: &[Read],
        byte_limit: u32,
    ) -> Result<(Epoch, Vec<Option<Bytes>>)> {
        query::read_with_epoch(self, partition, reads, byte_limit).await
    }

    async fn dispatch(&self, request: &DispatchRequest) -> Result<Dispatched> {
        jobs::dispatch(self, request).await
    }

    async fn recover(&self, request: &RecoverRequest) -> Result<Recovered> {
        jobs::recover(self, request).await
    }

    async fn edit_backlog(&self, partition: Partition, lane: &Lane, edit: &BacklogEdit) -> Result<()> {
        backlog::edit(self, partition, lane, edit).await
    }

    async fn take(&self, request: &TakeRequest) -> Result<Taken> {
        backlog::take(self, request).await
    }

    async fn backlog(&self, partition: Partition, lane: &Lane, query: &BacklogQuery) -> Result<Backlog> {
        backlog::show(self, partition, lane, query).await
    }

    async fn depths(&self, partition: Partition, lanes: &[Lane], now: Option<DueTime>) -> Result<Depths> {
        jobs::depths(self, partition, lanes, now).await
    }

    async fn groups(&self, partition: Partition, query: &GroupQuery) -> Result<Vec<Group>> {
        query::groups(self, partition, query).await
    }

    async fn entries(&self, partition: Partition, ranges: &[EntryRange]) -> Result<Vec<Vec<Vec<u8>>>> {
        query::entries(self, partition, ranges).await
    }

    async fn announce(&self, epoch: Epoch) -> Result<()> {
        let raise = |number| async move {
            self.send(self.call(&ANNOUNCE, Partition(number), &[])?.arg(epoch_text(epoch)).replicated()).await
        };
        // In a cluster, a partition that is out of reach must not keep the others from hearing.
        let mut raised = stream::iter(0..self.partitions).map(raise).buffer_unordered(ANNOUNCE_WIDTH);
        let mut outcome = Ok(());
        while (outcome.is_ok() || self.link.is_cluster())
            && let Some(one) = raised.next().await
        {
            outcome = outcome.and(one);
        }
        outcome?;
        hints::publish_epoch(&self.link, &self.keys.channel, epoch).await;
        Ok(())
    }

    async fn raise_format(&self, format: u32) -> Result<u32> {
        Ok(namespace::register(&self.link, &self.keys, self.partitions, format).await?.0)
    }

    async fn hints(&self) -> Result<BoxStream<'static, Hint>> {
        hints::subscribe(self.link.clone(), self.keys.channel.clone()).await
    }

    async fn health(&self) -> Result<Health> {
        inspect::health(&self.link, &self.keys, self.link.durability).await
    }

    async fn snapshot(&self, token: Token) -> Result<Vec<Bytes>> {
        dump::snapshot(self, token).await
    }

    async fn dump(&self, partition: Partition, cursor: Option<Bytes>) -> Result<(Vec<Dumped>, Option<Bytes>)> {
        dump::dump(self, partition, cursor).await
    }

    async fn load(&self, partition: Partition, parts: &[Dumped]) -> Result<()> {
        CommitArguments::of_parts(parts).apply(self, partition, Token(fastrand::u64(..))).await
    }

    async fn split_keys(&self, partition: Partition) -> Result<bool> {
        sizes::split(self, partition).await
    }

    async fn destroy(&self) -> Result<()> {
        namespace::destroy(&self.link, &self.keys).await
    }
}
