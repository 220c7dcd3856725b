//! One primary: its connections, one attempt at a request, and what each of Redis's errors means.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::cluster_routing::Slot;
use redis::{
    Arg, AsyncConnectionConfig, Client, Cmd, ErrorKind, FromRedisValue, RedisError, RedisResult, Script, Value,
};
use tokio::sync::Semaphore;

use super::connections::{Connection, Connections};
use super::endpoint::Address;
use super::hints::Right;
use super::options::Durability;
use super::outage::Outages;
use super::replicas::Replicas;
use super::writes::Writes;
use crate::{Error, Partition, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(3);
/// How many writes may wait for replicas at once, each on a connection of its own.
const MOST_WAITING: usize = 32;
/// Ends an error that concerns one slot, and not its whole node.
const MOVING: &str = "a partition is moving to another node, and waits until all of it has moved. If the resharding \
    has stopped, finish it with `redis-cli --cluster fix`";

/// A command that is safe to repeat.
pub(super) struct Request {
    pub command: Cmd,
    pub slot: Slot,
    /// What to load if Redis does not know the script that the command names.
    pub script: Option<&'static Script>,
    pub effect: Effect,
}

/// What a request waits for before it is done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    /// It seldom or never writes to Redis's log.
    Unlogged,
    Logged,
    /// It also waits for replicas, unless under [`Durability::Relaxed`].
    Replicated,
}

impl Request {
    pub fn plain(command: Cmd, key: &str) -> Self {
        Self { command, slot: Slot::for_key(key), script: None, effect: Effect::Unlogged }
    }

    /// About its length on the wire.
    pub fn bytes(&self) -> usize {
        let length = |argument| if let Arg::Simple(bytes) = argument { <[u8]>::len(bytes) + 6 } else { 0 };
        self.command.args_iter().map(length).sum()
    }

    pub async fn send(&self, connection: &mut MultiplexedConnection) -> RedisResult<Value> {
        match (self.command.query_async(connection).await, self.script) {
            (Err(error), Some(script)) if error.code() == Some("NOSCRIPT") => {
                script.load_async(connection).await?;
                self.command.query_async(connection).await
            }
            (reply, _) => reply,
        }
    }
}

/// A partition of the namespace, as a node that serves it knows it.
#[derive(Clone, PartialEq)]
pub(super) struct Served {
    pub partition: Partition,
    pub slot: Slot,
    pub meta: String,
}

impl Served {
    /// A command on a key that never exists, which Redis redirects for as long as the slot is moving.
    pub fn probe(&self, command: &str) -> Request {
        Request::plain(redis::cmd(command).arg(format!("{}:probe", self.meta)).take(), &self.meta)
    }
}

pub(super) struct Node {
    pub address: Address,
    pub client: Client,
    shared: Connections,
    /// `WAIT` covers only its own connection's writes and holds up everything behind it, so it cannot share one.
    idle: Mutex<Vec<MultiplexedConnection>>,
    waiting: Semaphore,
    writes: Writes,
    replicas: Option<Replicas>,
    served: Mutex<Arc<[Served]>>,
    pub outages: Outages,
    pub hints: Right,
}

impl Node {
    pub fn new(address: Address, client: Client, durability: Durability, is_cluster: bool) -> Self {
        let replicas = (durability != Durability::Relaxed).then(Replicas::default);
        let (waiting, (shared, idle, served, outages, hints)) = (Semaphore::new(MOST_WAITING), Default::default());
        Self {
            address,
            client,
            shared,
            idle,
            waiting,
            writes: Writes::new(is_cluster),
            replicas,
            served,
            outages,
            hints,
        }
    }

    pub fn served(&self) -> Arc<[Served]> {
        self.served.lock().clone()
    }

    pub fn serve(&self, partitions: Vec<Served>) {
        let mut served = self.served.lock();
        if served[..] != partitions[..] {
            *served = partitions.into();
            self.replicas.iter().for_each(Replicas::doubt);
        }
    }

    /// Fails if the node is not to be used for want of a replica.
    pub async fn check_replicas(&self, mut connection: MultiplexedConnection) -> RedisResult<()> {
        match &self.replicas {
            Some(replicas) => replicas.expected(self, &mut connection).await.map(drop),
            None => Ok(()),
        }
    }

    /// One attempt. [`Error::Unreachable`] means that another may succeed, perhaps on another node.
    pub async fn send<T: FromRedisValue>(&self, request: &Request) -> Result<T> {
        let is_replicated = request.effect == Effect::Replicated;
        let (shared, _room, is_queued) = match self.shared.with_room(request.bytes()) {
            Some((shared, room)) => (shared, Some(room), false),
            None if request.effect == Effect::Unlogged => (self.shared.first(), None, false),
            None => (self.shared.for_large_writes(), None, true),
        };
        let reply = self.attempt_on(shared, |mut connection| async move {
            if let Some(replicas) = self.replicas.as_ref().filter(|replicas| is_replicated || !replicas.is_usable()) {
                let expected = replicas.expected(self, &mut connection).await?;
                if is_replicated && expected > 0 {
                    return self.send_and_wait(request, replicas, expected).await;
                }
            }
            if is_queued {
                self.writes.send(request, &mut connection).await
            } else {
                request.send(&mut connection).await
            }
        });
        T::from_redis_value(reply.await?).map_err(|error| Error::Corrupt(error.to_string()))
    }

    /// Does some work on a shared connection within the time-out, and drops the connections if they are in doubt.
    pub async fn attempt<T, F>(&self, work: impl FnOnce(MultiplexedConnection) -> F) -> Result<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        self.attempt_on(self.shared.first(), work).await
    }

    async fn attempt_on<T, F>(&self, cell: Connection, work: impl FnOnce(MultiplexedConnection) -> F) -> Result<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let outcome = within_timeout(&self.address, async {
            let connection = cell.get_or_try_init(|| connect_to_primary(&self.client)).await?;
            work(connection.clone()).await
        })
        .await;
        if matches!(&outcome, Err(Error::Unreachable(reason) | Error::Refused(reason)) if !is_moving(reason))
            && self.shared.drop_with(&cell)
        {
            self.idle.lock().clear();
        }
        outcome
    }

    async fn send_and_wait(&self, request: &Request, replicas: &Replicas, expected: usize) -> RedisResult<Value> {
        let _turn = self.waiting.acquire().await;
        let idle = self.idle.lock().pop();
        let mut connection = match idle {
            Some(connection) => connection,
            None => connect(&self.client).await?,
        };
        let reply = request.send(&mut connection).await;
        if reply.is_ok() {
            replicas.wait(&mut connection, expected, &self.address).await?;
        }
        self.idle.lock().push(connection);
        reply
    }
}

pub(super) async fn connect(client: &Client) -> RedisResult<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new().set_connection_timeout(Some(CONNECT_TIMEOUT)).set_response_timeout(None);
    client.get_multiplexed_async_connection_with_config(&config).await
}

/// A replica would answer reads with stale data.
pub(super) async fn connect_to_primary(client: &Client) -> RedisResult<MultiplexedConnection> {
    let mut connection = connect(client).await?;
    let info: redis::InfoDict = redis::cmd("INFO").arg("replication").query_async(&mut connection).await?;
    if info.get::<String>("role").as_deref() == Some("slave") {
        return Err(std::io::Error::other("expected a primary, found a replica").into());
    }
    Ok(connection)
}

pub(super) async fn within_timeout<T>(address: &Address, work: impl Future<Output = RedisResult<T>>) -> Result<T> {
    match tokio::time::timeout(RESPONSE_TIMEOUT, work).await {
        Ok(outcome) => outcome.map_err(|error| interpret(address, &error)),
        Err(_) => Err(Error::Unreachable(format!("Redis at {address} did not answer within {RESPONSE_TIMEOUT:?}"))),
    }
}

pub(super) fn is_redirection(error: &RedisError) -> bool {
    matches!(error.code(), Some("MOVED" | "ASK" | "TRYAGAIN"))
}

/// Whether the reason why a request failed concerns only its slot.
pub(super) fn is_moving(reason: &str) -> bool {
    reason.ends_with(MOVING)
}

fn interpret(address: &Address, error: &RedisError) -> Error {
    let told = format!("Redis at {address}: {error}");
    let says = |words| error.detail().is_some_and(|detail| detail.contains(words));
    match (error.kind(), error.code()) {
        _ if says("max number of clients") => Error::Unreachable(told),
        (_, Some("DENIED" | "NOPERM")) => Error::Refused(told),
        // The server's own words are left out, as some replies to AUTH quote its arguments.
        (ErrorKind::AuthenticationFailed, _) | (_, Some("NOAUTH")) => {
            Error::Refused(format!("Redis at {address} refused to sign in: check the user and password in the URL"))
        }
        (_, Some("FENCED")) => Error::Fenced,
        (_, Some("OOM")) => Error::Full,
        (_, Some("ERR")) if !says("script") => Error::Refused(told),
        (_, Some("ERR" | "WRONGTYPE")) | (ErrorKind::UnexpectedReturnType, _) => Error::Corrupt(told),
        // A partition's keys are used together, so it is out of reach until its slot has wholly moved.
        _ if is_redirection(error) => Error::Unreachable(format!("{told}: {MOVING}")),
        // Broken connections, and LOADING, BUSY, READONLY, MISCONF, NOREPLICAS, CLUSTERDOWN and the like.
        _ => Error::Unreachable(told),
    }
}
