//! Finds the primary that serves a key, and repeats a request across reconnections and failovers.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::select_ok;
use parking_lot::RwLock;
use redis::cluster_routing::Slot;
use redis::{FromRedisValue, RedisConnectionInfo, Value};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::endpoint::{Address, Endpoint, Topology};
use super::node::{Node, Request, Served, connect, connect_to_primary, within_timeout};
use super::options::Durability;
use super::outage;
use super::script::Keys;
use crate::{Error, Partition, Result};

/// No new attempt starts later than this after the first.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// Callers that fail together share one search for the primaries.
const SEARCH_INTERVAL: Duration = Duration::from_millis(100);

/// Each primary, with the first and last of a range of slots that it serves in a cluster.
type Owners = Vec<(Address, Option<(u16, u16)>)>;

#[derive(Default)]
struct Routes {
    primaries: Vec<Arc<Node>>,
    /// Positions in `primaries`; empty unless it is a cluster.
    slots: HashMap<Slot, usize>,
}

impl Routes {
    fn position(&self, slot: Slot) -> Option<usize> {
        if self.slots.is_empty() { Some(0) } else { self.slots.get(&slot).copied() }
    }

    /// Tells each primary which of the partitions it serves.
    fn deal(&self, partitions: &[Served]) {
        for (position, node) in self.primaries.iter().enumerate() {
            node.serve(
                partitions.iter().filter(|served| self.position(served.slot) == Some(position)).cloned().collect(),
            );
        }
    }
}

pub(super) struct Link {
    pub endpoint: Endpoint,
    pub durability: Durability,
    routes: RwLock<Routes>,
    /// Unknown until the namespace has been opened.
    partitions: OnceLock<Vec<Served>>,
    searched_at: Mutex<Instant>,
}

impl Link {
    pub async fn open(endpoint: Endpoint, durability: Durability) -> Result<Arc<Self>> {
        let (routes, partitions) = Default::default();
        let link = Self { endpoint, durability, routes, partitions, searched_at: Mutex::new(Instant::now()) };
        link.search().await.map_err(|error| link.endpoint.explain(error))?;
        Ok(Arc::new(link))
    }

    /// Takes the number of the namespace's partitions, once.
    pub fn serve(&self, keys: &Keys, count: u16) {
        let served = |partition| {
            let meta = keys.meta(partition);
            Served { partition, slot: Slot::for_key(&meta), meta }
        };
        self.routes.read().deal(self.partitions.get_or_init(|| (0..count).map(Partition).map(served).collect()));
    }

    pub fn is_cluster(&self) -> bool {
        matches!(self.endpoint.topology, Topology::Cluster)
    }

    pub fn primaries(&self) -> Vec<Arc<Node>> {
        self.routes.read().primaries.clone()
    }

    pub fn primary_of(&self, slot: Slot) -> Result<Arc<Node>> {
        let routes = self.routes.read();
        let node = routes.position(slot).and_then(|position| routes.primaries.get(position)).cloned();
        node.ok_or_else(|| Error::Unreachable(format!("no node of the Redis cluster serves {slot:?}")))
    }

    pub async fn send<T: FromRedisValue>(self: &Arc<Self>, request: &Request) -> Result<T> {
        // The inner error is one that is not worth another attempt.
        let attempt = || async {
            let node = self.primary_of(request.slot)?;
            if let Some(outage) = node.outages.lasting(request.slot) {
                return Ok(Err(outage));
            }
            node.send(request).await.inspect_err(|error| outage::note(self, &node, Some(request.slot), error)).map(Ok)
        };
        self.persist(attempt).await?
    }

    /// Repeats an attempt for a few seconds while Redis is unreachable.
    pub async fn persist<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        let started = Instant::now();
        loop {
            match attempt().await {
                Err(Error::Unreachable(reason)) if started.elapsed() < PATIENCE => {
                    tracing::debug!(reason, "repeating a Redis request");
                    self.pause(started.elapsed()).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// Backs off in proportion to how long the trouble has lasted, then looks for the primaries again.
    pub async fn pause(&self, trouble: Duration) {
        tokio::time::sleep(trouble.min(LONGEST_PAUSE).mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        let mut searched_at = self.searched_at.lock().await;
        if searched_at.elapsed() >= SEARCH_INTERVAL {
            if let Err(error) = self.search().await {
                tracing::debug!(%error, "cannot find Redis's primaries");
            }
            *searched_at = Instant::now();
        }
    }

    /// Asks everyone who may know at once, so that a server that hangs delays nothing.
    async fn search(&self) -> Result<()> {
        let seeds = self.endpoint.seeds.iter();
        let owners = match &self.endpoint.topology {
            Topology::Standalone => seeds.map(|seed| (seed.clone(), None)).collect(),
            Topology::Sentinel { master, login } => {
                select_ok(seeds.map(|seed| Box::pin(self.ask_sentinel(seed, master, login)))).await?.0
            }
            Topology::Cluster => {
                let known = self.primaries();
                let others = known.iter().map(|node| &node.address).filter(|&at| !self.endpoint.seeds.contains(at));
                select_ok(seeds.chain(others).map(|node| Box::pin(self.ask_cluster(node)))).await?.0
            }
        };
        let routes = self.routes_to(owners)?;
        let mut current = self.routes.write();
        routes.deal(self.partitions.get().map_or(&[], Vec::as_slice));
        *current = routes;
        Ok(())
    }

    /// A primary that stays keeps its connections and what is known of its replicas.
    fn routes_to(&self, owners: Owners) -> Result<Routes> {
        let known = self.primaries();
        let mut routes = Routes::default();
        for (address, range) in owners {
            let position = routes.primaries.iter().position(|node| node.address == address);
            let position = position.unwrap_or(routes.primaries.len());
            if position == routes.primaries.len() {
                routes.primaries.push(match known.iter().find(|node| node.address == address) {
                    Some(node) => node.clone(),
                    None => {
                        let client = self.endpoint.client(&address, &self.endpoint.login)?;
                        Arc::new(Node::new(address, client, self.durability, self.is_cluster()))
                    }
                });
            }
            let slots = range.into_iter().flat_map(|(first, last)| first..=last).filter_map(Slot::new);
            routes.slots.extend(slots.map(|slot| (slot, position)));
        }
        Ok(routes)
    }

    async fn ask_sentinel(&self, sentinel: &Address, master: &str, login: &RedisConnectionInfo) -> Result<Owners> {
        let mut question = redis::cmd("SENTINEL");
        question.arg("GET-MASTER-ADDR-BY-NAME").arg(master);
        let client = self.endpoint.client(sentinel, login)?;
        let answer = within_timeout(sentinel, async { question.query_async(&mut connect(&client).await?).await });
        let Some((host, port)) = answer.await? else {
            return Err(Error::Refused(format!("the sentinel at {sentinel} knows no master named {master:?}")));
        };
        // A sentinel that is behind the others names a server that is down or demoted.
        let primary = Address { host, port };
        within_timeout(&primary, connect_to_primary(&self.endpoint.client(&primary, &self.endpoint.login)?)).await?;
        Ok(vec![(primary, None)])
    }

    async fn ask_cluster(&self, node: &Address) -> Result<Owners> {
        let client = self.endpoint.client(node, &self.endpoint.login)?;
        let ranges: Vec<Vec<Value>> = within_timeout(node, async {
            redis::cmd("CLUSTER").arg("SLOTS").query_async(&mut connect(&client).await?).await
        })
        .await?;
        let owners: Owners = ranges.iter().filter_map(|range| slot_owner(range, node)).collect();
        if owners.is_empty() {
            return Err(Error::Unreachable(format!("the Redis cluster at {node} serves no slots yet")));
        }
        Ok(owners)
    }
}

/// Reads one range of `CLUSTER SLOTS`, in which a missing host stands for the one that was asked.
fn slot_owner(range: &[Value], asked: &Address) -> Option<(Address, Option<(u16, u16)>)> {
    let [first, last, Value::Array(primary), ..] = range else { return None };
    let [host, port, ..] = &primary[..] else { return None };
    let number = |value| u16::from_redis_value_ref(value).ok();
    let host = String::from_redis_value_ref(host).ok().filter(|host| !host.is_empty());
    let address = Address { host: host.unwrap_or_else(|| asked.host.clone()), port: number(port)? };
    Some((address, Some((number(first)?, number(last)?))))
}
