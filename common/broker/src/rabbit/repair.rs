//! Deleting a quorum queue that has no leader, so that its next use creates a working one.
//!
//! If RabbitMQ (3.10 to 4.2 at least) crashes within about a second of creating a quorum queue, the queue comes back
//! without its log and never holds an election. It looks empty, and leaves every publish and consume unanswered for
//! good. Deleting it is safe even when this diagnosis is wrong, as the broker is never the record of the work.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use lapin::options::{BasicGetOptions, QueueDeclareOptions, QueueDeleteOptions};
use lapin::types::ShortString;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::address::Address;
use super::queue;
use crate::QueueState;

/// How long a queue that has already stalled one request gets to answer another.
const LAST_CHANCE: Duration = Duration::from_secs(3);
/// A starved broker takes many seconds to create a queue, and deleting that only adds to its work. So the last chance
/// also has this many times as long as the broker took over simple requests.
const SLOWNESS: u32 = 10;
/// Covers connecting, the last chance, and the 5 s that RabbitMQ waits for a leader before it deletes by force.
const LIMIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Repairs {
    under_way: Arc<Mutex<HashSet<ShortString>>>,
}

impl Repairs {
    /// Looks into a queue that left a request unanswered, in the background and on connections of its own.
    pub(super) fn suspect(&self, address: &Address, queue: &ShortString) {
        if !self.under_way.lock().insert(queue.clone()) {
            return;
        }
        let (under_way, address, queue) = (self.under_way.clone(), address.clone(), queue.clone());
        tokio::spawn(async move {
            let outcome = timeout(LIMIT, delete_if_leaderless(&address, &queue)).await;
            tracing::debug!(%queue, ?outcome, "looked into a queue that did not answer");
            under_way.lock().remove(&queue);
        });
    }
}

async fn delete_if_leaderless(address: &Address, name: &ShortString) -> lapin::Result<()> {
    let (began, purpose) = (Instant::now(), format!("casework repair of {name}"));
    let deleting = address.connect(&purpose).await?.create_channel().await?;
    // One repairer in the whole fleet: a second delete that reaches the new queue can leave RabbitMQ unable to
    // declare that name at all. Only one connection can hold an exclusive queue, which goes when it closes.
    let lock = ShortString::try_new(format!("{name}#repair")).map_err(std::io::Error::other)?;
    let exclusive = QueueDeclareOptions { exclusive: true, ..Default::default() };
    deleting.queue_declare(lock, exclusive, queue::of_type("classic")).await?;

    // The delete makes an unanswered get fail its whole connection, which must not be the one with the lock.
    let asking = address.connect(&purpose).await?.create_channel().await?;
    let last_chance = LAST_CHANCE + began.elapsed() * SLOWNESS;
    // The node answers for a leaderless queue with zeros, but only a leader answers a get. A message that the get does
    // take goes back as the connection closes.
    if queue::state(&asking, name).await? == QueueState::default()
        && timeout(last_chance, asking.basic_get(name.clone(), BasicGetOptions::default())).await.is_err()
        && queue::state(&deleting, name).await? == QueueState::default()
    {
        tracing::warn!(queue = %name, "deleting a RabbitMQ queue that has no leader");
        deleting.queue_delete(name.clone(), QueueDeleteOptions::default()).await?;
    }
    Ok(())
}
