//! Hints, as pub/sub messages: `due PARTITION TIME LANE`, `deferred PARTITION TIME LANE` or `epoch NUMBER`.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use parking_lot::Mutex;
use redis::aio::{MultiplexedConnection, PubSubSink, PubSubStream};
use redis::{RedisResult, Script};
use tokio::time::{Instant, sleep, timeout};

use super::link::Link;
use super::node::{Node, Request, within_timeout};
use crate::{Epoch, Error, Hint, Partition, RealTime, Result};

/// After this much silence the connection is tested, as a dead one is silent too.
const QUIET: Duration = Duration::from_secs(2);
/// A user who may not subscribe gets a gap this often, which has the reader look for itself.
const POLL: Duration = Duration::from_millis(250);
/// How often such a user asks again, so that granting the channel needs no restart.
const ASK_AGAIN: Duration = Duration::from_secs(5);
/// How long health checks take it that a user who had the channel still has it.
const TRUSTED: Duration = Duration::from_secs(60);

/// It asks without publishing, which would be a hint, and an entry in Redis's log of refusals.
static MAY_USE: LazyLock<Script> = LazyLock::new(|| {
    Script::new("return redis.acl_check_cmd('PUBLISH', ARGV[1], '') and redis.acl_check_cmd('SUBSCRIBE', ARGV[1])")
});

/// When a node last said that the user may send hints and hear them.
#[derive(Default)]
pub(super) struct Right(Mutex<Option<Instant>>);

impl Right {
    /// A refusal is not remembered, so that its warning goes as soon as the right is granted.
    pub async fn is_held(&self, mut connection: MultiplexedConnection, channel: &str) -> RedisResult<bool> {
        if self.0.lock().is_some_and(|at| at.elapsed() < TRUSTED) {
            return Ok(true);
        }
        let is_held = match MAY_USE.arg(channel).invoke_async(&mut connection).await {
            // The server has no such command.
            Err(error) if error.code() == Some("ERR") => false,
            is_held => is_held?,
        };
        *self.0.lock() = is_held.then(Instant::now);
        Ok(is_held)
    }
}

pub(super) async fn publish_epoch(link: &Link, channel: &str, epoch: Epoch) {
    let command = redis::cmd("PUBLISH").arg(channel).arg(format!("epoch {}", epoch.0)).take();
    if let Err(error) = async { any_node(link)?.send::<()>(&Request::plain(command, channel)).await }.await {
        tracing::debug!(%error, "a hint was not sent");
    }
}

pub(super) async fn subscribe(link: Arc<Link>, channel: String) -> Result<BoxStream<'static, Hint>> {
    let source = link.persist(|| Source::open(&link, &channel)).await?;
    let hints = stream::unfold((link, channel, source), |(link, channel, mut source)| async move {
        let hint = match source.next(&link).await {
            Some(hint) => hint,
            None => {
                source = Source::reopen(&link, &channel).await;
                Hint::Gap
            }
        };
        Some((hint, (link, channel, source)))
    });
    Ok(hints.boxed())
}

/// Any primary will do, as a cluster passes every message to all of them.
fn any_node(link: &Link) -> Result<Arc<Node>> {
    let mut nodes = link.primaries();
    fastrand::shuffle(&mut nodes);
    let best = nodes.into_iter().min_by_key(|node| node.outages.reason(None).is_some());
    best.ok_or_else(|| Error::Unreachable("Redis has no primary".into()))
}

enum Source {
    Subscription { node: Arc<Node>, sink: PubSubSink, messages: PubSubStream },
    Refused { at: Instant },
}

impl Source {
    async fn open(link: &Link, channel: &str) -> Result<Self> {
        let node = any_node(link)?;
        let subscribed = within_timeout(&node.address, async {
            let mut connection = node.client.get_async_pubsub().await?;
            connection.subscribe(channel).await?;
            Ok(connection.split())
        });
        match subscribed.await {
            Ok((sink, messages)) => Ok(Self::Subscription { node, sink, messages }),
            Err(Error::Refused(_)) => Ok(Self::Refused { at: Instant::now() }),
            Err(error) => Err(error),
        }
    }

    async fn reopen(link: &Arc<Link>, channel: &str) -> Self {
        let started = Instant::now();
        loop {
            // A pause takes a lock that requests need too, and the reader of hints may stop polling to make a request.
            let pausing = link.clone();
            tokio::spawn(async move { pausing.pause(started.elapsed()).await }).await.ok();
            match Self::open(link, channel).await {
                Ok(source) => return source,
                Err(error) => tracing::debug!(%error, "cannot subscribe to hints"),
            }
        }
    }

    /// `None` once the connection is dead, its node is no longer a primary, or it is time to ask again.
    async fn next(&mut self, link: &Link) -> Option<Hint> {
        let (node, sink, messages) = match self {
            Self::Subscription { node, sink, messages } => (node, sink, messages),
            Self::Refused { at } => {
                sleep(POLL).await;
                return (at.elapsed() < ASK_AGAIN).then_some(Hint::Gap);
            }
        };
        loop {
            match timeout(QUIET, messages.next()).await {
                Ok(message) => return Some(parse(message?.get_payload_bytes()).unwrap_or(Hint::Gap)),
                Err(_) => {
                    link.primaries().iter().find(|primary| Arc::ptr_eq(primary, node))?;
                    within_timeout(&node.address, sink.ping::<()>()).await.ok()?;
                }
            }
        }
    }
}

fn parse(message: &[u8]) -> Option<Hint> {
    let (kind, rest) = str::from_utf8(message).ok()?.split_once(' ')?;
    if kind == "epoch" {
        return Some(Hint::Epoch(Epoch(rest.parse().ok()?)));
    }
    let mut words = rest.splitn(3, ' ');
    let partition = Partition(words.next()?.parse().ok()?);
    let (time, lane) = (words.next()?.parse().ok()?, words.next()?.into());
    match kind {
        "due" => Some(Hint::Due { partition, lane, at: time }),
        "deferred" => Some(Hint::Deferred { partition, lane, until: RealTime(time) }),
        _ => None,
    }
}
