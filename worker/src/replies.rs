//! Storing the replies of an action's calls.

use std::any::Any;
use std::ops::Range;
use std::time::Duration;

use casework_runtime::Node;
use casework_service::calls::{self, CallToken, Reply};
use casework_service::{Error, delay};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

/// Replies gather while this many lots are being stored.
const LOTS: usize = 2;
pub(crate) const MOST_IN_A_LOT: usize = 4096;
/// A lot waits for more replies this long for each that it has, up to a limit. Its cases are spread over the partitions,
/// so a small lot is mostly overhead. A few replies never wait.
const LINGER_EACH: Duration = Duration::from_micros(50);
const LINGER: Range<Duration> = Duration::from_millis(1)..Duration::from_millis(50);
/// A reply that the store will not take is given up after this many tries, which is about a minute. Its call is then
/// made again.
const TRIES: u32 = 36;

pub(crate) struct Unstored {
    pub token: CallToken,
    pub reply: Reply,
    /// The memory and the lease that it has until it is stored.
    pub holds: Box<dyn Any + Send>,
}

/// Returns once every sender is gone, and every reply has been stored or given up.
pub(crate) async fn store(node: Node, mut over: mpsc::UnboundedReceiver<Unstored>) {
    let (mut storing, mut retrying, mut lot) = (JoinSet::new(), JoinSet::new(), Vec::new());
    loop {
        tokio::select! {
            biased;
            Some(left) = storing.join_next() => {
                // What is left is tried again apart, so that a case that stays leased holds up no other.
                retrying.extend(left.ok().filter(|(left, _): &(Vec<_>, _)| !left.is_empty()).map(|left| retry(node.clone(), left)));
            }
            Some(_) = retrying.join_next() => {}
            1.. = over.recv_many(&mut lot, MOST_IN_A_LOT), if storing.len() < LOTS => {
                linger(&mut over, &mut lot).await;
                storing.spawn(try_once(node.clone(), std::mem::take(&mut lot)));
            }
            else => return,
        }
    }
}

async fn linger(over: &mut mpsc::UnboundedReceiver<Unstored>, lot: &mut Vec<Unstored>) {
    let began = Instant::now();
    loop {
        let (wait, room) = (LINGER.end.min(LINGER_EACH * lot.len() as u32), MOST_IN_A_LOT - lot.len());
        if wait < LINGER.start || timeout_at(began + wait, over.recv_many(lot, room)).await.unwrap_or(0) == 0 {
            return;
        }
    }
}

/// The replies that were not stored, and the error of one of them.
type Left = (Vec<Unstored>, Error);

async fn try_once(node: Node, lot: Vec<Unstored>) -> Left {
    let (replies, holds): (_, Vec<_>) = lot.into_iter().map(|one| ((one.token, one.reply), one.holds)).unzip();
    let (mut left, mut worst) = (Vec::new(), Error::Contended);
    for (outcome, holds) in calls::try_finish(&node.service.calls, replies).await.into_iter().zip(holds) {
        if let Some((token, reply, error)) = outcome {
            left.push(Unstored { token, reply, holds });
            worst = if let Error::Contended = error { worst } else { error };
        }
    }
    (left, worst)
}

async fn retry(node: Node, (mut left, mut error): Left) {
    let (mut contended, mut failures) = (0, 0);
    while !left.is_empty() {
        let jitter = node.service.storage.jitter();
        let (count, wait) = match error {
            Error::Contended => (&mut contended, delay::contention as fn(_, _) -> _),
            _ if failures < TRIES => (&mut failures, delay::reconnect as _),
            _ => return tracing::warn!(%error, "some replies were not stored, so their calls will be made again"),
        };
        tokio::time::sleep(wait(*count, jitter)).await;
        let before = left.len();
        (left, error) = try_once(node.clone(), left).await;
        *count = if left.len() < before { 0 } else { *count + 1 };
    }
}
