//! The store as one process sees it.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use casework_store::*;
use futures::StreamExt;
use futures::stream::BoxStream;

use crate::link::Link;
use crate::{Fault, Phase, Step, World};

pub(crate) struct FaultyStore(pub Link);

fn unreachable<T>() -> Result<T> {
    Err(Error::Unreachable("a simulated time-out".into()))
}

impl FaultyStore {
    fn real(&self) -> &EmbeddedStore {
        &self.0.world.store
    }

    async fn ask<T, F: Future<Output = Result<T>>>(&self, step: Step<'_>, work: impl Fn() -> F) -> Result<T> {
        let fault = self.0.pass(step, Phase::Before).await;
        self.0.take(step, fault, work).await.unwrap_or_else(unreachable)
    }
}

async fn apply(world: &World, commit: &Commit) -> Result<()> {
    if world.state().is_full && !commit.frees {
        world.reach("refused by a full store");
        return Err(Error::Full);
    }
    let result = world.store.commit(commit).await;
    world.witness_commit(commit, &result);
    result
}

#[async_trait]
impl Store for FaultyStore {
    fn partitions(&self) -> u16 {
        self.real().partitions()
    }

    async fn lease(&self, request: &LeaseRequest) -> Result<Leased> {
        let lease = || async {
            let leased = self.real().lease(request).await?;
            self.0.world.witness_lease(&self.0, request, &leased);
            Ok(leased)
        };
        let leased = self.ask(Step::Lease(request), lease).await;
        self.0.world.witness_answer(&self.0, request, leased.as_ref().is_ok_and(|leased| !leased.records.is_empty()));
        leased
    }

    async fn renew(&self, partition: Partition, token: Token, ttl: Duration) -> Result<()> {
        let renew = || async {
            self.real().renew(partition, token, ttl).await.inspect(|()| self.0.world.witness_renewal(token, ttl))
        };
        self.ask(Step::Renew, renew).await
    }

    async fn commit(&self, commit: &Commit) -> Result<()> {
        let (step, world) = (Step::Commit(commit), &self.0.world);
        // A release is sent in the background, and need not be waited for.
        if commit.writes.iter().all(|write| write.head == Change::Unchanged && write.consumed == 0) {
            world.witness_outcome(&self.0, commit);
        }
        let fault = self.0.pass(step, Phase::Before).await;
        if let Some(Fault::Straggle(delay)) = fault {
            let (world, commit) = (world.clone(), commit.clone());
            tokio::spawn(async move {
                tokio::time::sleep(delay).await;
                if apply(&world, &commit).await.is_ok() {
                    world.reach("a commit was applied after its time-out");
                }
            });
        }
        let outcome = self.0.take(step, fault, || apply(world, commit)).await;
        world.witness_outcome(&self.0, commit);
        outcome.unwrap_or_else(unreachable)
    }

    async fn read_with_epoch(
        &self,
        partition: Partition,
        reads: &[Read],
        byte_limit: u32,
    ) -> Result<(Epoch, Vec<Option<Bytes>>)> {
        self.ask(Step::Read, || self.real().read_with_epoch(partition, reads, byte_limit)).await
    }

    async fn dispatch(&self, request: &DispatchRequest) -> Result<Dispatched> {
        let dispatched = self.ask(Step::Dispatch, || self.real().dispatch(request)).await;
        dispatched.inspect(|dispatched| self.0.world.witness_dispatch(&dispatched.flights))
    }

    async fn recover(&self, request: &RecoverRequest) -> Result<Recovered> {
        self.ask(Step::Recover, || self.real().recover(request)).await
    }

    async fn edit_backlog(&self, partition: Partition, lane: &Lane, edit: &BacklogEdit) -> Result<()> {
        self.0.world.state().calls.backlogs.insert((partition, lane.clone()));
        self.ask(Step::Backlog(edit), || self.real().edit_backlog(partition, lane, edit)).await
    }

    async fn take(&self, request: &TakeRequest) -> Result<Taken> {
        let take = || async {
            self.real()
                .take(request)
                .await
                .inspect(|taken| self.0.world.witness_take(&self.0, request, &taken.attempts))
        };
        self.ask(Step::Take(request), take).await
    }

    async fn backlog(&self, partition: Partition, lane: &Lane, query: &BacklogQuery) -> Result<Backlog> {
        self.ask(Step::Read, || self.real().backlog(partition, lane, query)).await
    }

    async fn depths(&self, partition: Partition, lanes: &[Lane], now: Option<DueTime>) -> Result<Depths> {
        self.ask(Step::Read, || self.real().depths(partition, lanes, now)).await
    }

    async fn groups(&self, partition: Partition, query: &GroupQuery) -> Result<Vec<Group>> {
        self.ask(Step::Read, || self.real().groups(partition, query)).await
    }

    async fn entries(&self, partition: Partition, ranges: &[EntryRange]) -> Result<Vec<Vec<Vec<u8>>>> {
        self.ask(Step::Read, || self.real().entries(partition, ranges)).await
    }

    async fn announce(&self, epoch: Epoch) -> Result<()> {
        self.ask(Step::Announce, || self.real().announce(epoch)).await
    }

    async fn raise_format(&self, format: u32) -> Result<u32> {
        self.ask(Step::Announce, || self.real().raise_format(format)).await
    }

    async fn hints(&self) -> Result<BoxStream<'static, Hint>> {
        let world = self.0.world.clone();
        let hints = self.ask(Step::Read, || self.real().hints()).await?;
        Ok(hints.filter(move |_| std::future::ready(!world.chance(|odds| odds.hint))).boxed())
    }

    async fn health(&self) -> Result<Health> {
        let health = self.ask(Step::Read, || self.real().health()).await?;
        Ok(Health { fullness: Some(if self.0.world.state().is_full { 1.0 } else { 0.1 }), ..health })
    }

    async fn snapshot(&self, token: Token) -> Result<Vec<Bytes>> {
        self.real().snapshot(token).await
    }

    async fn dump(&self, partition: Partition, cursor: Option<Bytes>) -> Result<(Vec<Dumped>, Option<Bytes>)> {
        self.real().dump(partition, cursor).await
    }

    async fn load(&self, partition: Partition, parts: &[Dumped]) -> Result<()> {
        self.real().load(partition, parts).await
    }

    async fn destroy(&self) -> Result<()> {
        self.real().destroy().await
    }
}
