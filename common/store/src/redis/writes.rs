//! Writes that share a sync.
//!
//! In each round of its loop Redis reads about 16 KB from a connection, runs the commands that are complete, and syncs its
//! log. So large writes, or more small ones than the other connections have room for, would each wait for a sync of their
//! own. Those that queue up here go as one `MULTI`, which Redis runs in one round. Each still
//! succeeds or fails by itself.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::cluster_routing::Slot;
use redis::{Cmd, Pipeline, RedisResult, Value};
use tokio::sync::{Semaphore, oneshot};

use super::node::Request;

/// The most bytes in a transaction. Redis serves nobody else while it runs one.
const MOST_BYTES: usize = 512 << 10;
/// Redis reads one transaction while the reply to the other is on its way back.
const TRANSACTIONS: usize = 2;

/// The writes to one primary.
pub(super) struct Writes {
    /// In a cluster a transaction keeps to one slot, so each has its own queue.
    queues: Mutex<HashMap<Option<Slot>, Arc<Queue>>>,
    is_cluster: bool,
    /// The user lacks the right to `MULTI`, or a proxy keeps transactions to one slot.
    is_refused: AtomicBool,
}

struct Queue {
    turns: Semaphore,
    tickets: AtomicU64,
    waiting: Mutex<BTreeMap<u64, Waiting>>,
}

struct Waiting {
    command: Cmd,
    bytes: usize,
    /// Dropping it tells the write to go by itself.
    reply: oneshot::Sender<Value>,
}

impl Writes {
    pub fn new(is_cluster: bool) -> Self {
        Self { queues: Mutex::default(), is_cluster, is_refused: false.into() }
    }

    pub async fn send(&self, request: &Request, connection: &mut MultiplexedConnection) -> RedisResult<Value> {
        let bytes = request.bytes();
        if bytes > MOST_BYTES / 2 || self.is_refused.load(Relaxed) {
            return request.send(connection).await;
        }

        let queue = self.queues.lock().entry(self.is_cluster.then_some(request.slot)).or_default().clone();
        let (ticket, (reply, mut replied)) = (queue.tickets.fetch_add(1, Relaxed), oneshot::channel());
        queue.waiting.lock().insert(ticket, Waiting { command: request.command.clone(), bytes, reply });
        let reply = tokio::select! {
            biased;
            reply = &mut replied => reply,
            turn = queue.turns.acquire() => {
                let writes = queue.take_with(ticket);
                if writes.len() == 1 {
                    return request.send(connection).await;
                }
                self.transact(writes, connection).await?;
                drop(turn);
                replied.await
            }
        };
        match reply.map(Value::extract_error) {
            Ok(reply) if !reply.as_ref().is_err_and(|error| error.code() == Some("NOSCRIPT")) => reply,
            _ => request.send(connection).await,
        }
    }

    /// Gives no replies if Redis refuses the transaction whole, as it does when it is full or a slot has moved.
    async fn transact(&self, writes: Vec<Waiting>, connection: &mut MultiplexedConnection) -> RedisResult<()> {
        if writes.is_empty() {
            return Ok(());
        }
        let (mut pipeline, mut senders) = (Pipeline::with_capacity(writes.len() + 2), Vec::new());
        pipeline.cmd("MULTI");
        for Waiting { command, reply, .. } in writes {
            pipeline.add_command(command);
            senders.push(reply);
        }
        let mut replies = connection.send_packed_commands(pipeline.cmd("EXEC"), 0, senders.len() + 2).await?;
        let has_begun = replies.first() == Some(&Value::Okay);
        if !has_begun || replies.iter().any(is_refusal) {
            self.is_refused.store(true, Relaxed);
        }
        let replies = match replies.pop() {
            Some(Value::Array(replies)) => replies,
            _ if has_begun => Vec::new(),
            // The commands have run one by one.
            _ => replies.split_off(1),
        };
        senders.into_iter().zip(replies).for_each(|(sender, reply)| _ = sender.send(reply));
        Ok(())
    }
}

/// Whether a reply says that no transaction will ever be accepted. A refused `EXEC` quotes the code in its text.
fn is_refusal(reply: &Value) -> bool {
    let Value::ServerError(error) = reply else { return false };
    ["CROSSSLOT", "NOPERM"].iter().any(|code| error.to_string().contains(code))
}

impl Default for Queue {
    fn default() -> Self {
        Self { turns: Semaphore::new(TRANSACTIONS), tickets: AtomicU64::default(), waiting: Mutex::default() }
    }
}

impl Queue {
    /// Takes a write and the oldest others, or none if that write has gone with an earlier one.
    fn take_with(&self, ticket: u64) -> Vec<Waiting> {
        let mut waiting = self.waiting.lock();
        let Some(first) = waiting.remove(&ticket) else { return Vec::new() };
        let (mut room, mut writes) = (MOST_BYTES - first.bytes, vec![first]);
        while let Some(next) = waiting.first_entry().filter(|next| next.get().bytes <= room) {
            let next = next.remove();
            // A write whose caller has given up must not arrive long after that.
            if !next.reply.is_closed() {
                room -= next.bytes;
                writes.push(next);
            }
        }
        writes
    }
}
