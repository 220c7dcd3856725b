//! Stories of signals by key. Each signal's data is a number that no other has.

use casework_service::commands::{self, NewSignal, OrCreate};
use casework_service::engine::Json;
use casework_service::{Caller, NewCase, Service};
use futures::future::join_all;
use serde_json::json;

use super::new_case;
use super::stories::Story;
use crate::World;

/// A case that takes this many signals, however often its wait times out.
pub fn listener(id: Option<&str>, key: &str, count: u64) -> NewCase {
    new_case("Listener", id, json!({"key": key, "count": count}))
}

impl World {
    /// Sends a signal to each of some keys in one request. A repeat is known by the signals' ids, or else by its
    /// idempotency key.
    pub async fn send(&self, keys: &[&str], or_create: Option<&NewCase>) {
        let first = self.state().ledger.signals.len();
        self.state().ledger.signals.extend(keys.iter().map(|key| (*key).to_owned()));
        let has_ids = self.below(0..2) == 0;
        let signal = |(key, number): (&&str, usize)| NewSignal {
            signal: "answer".into(),
            key: Json::of(key),
            data: Json::of(&number),
            id: Json::of(&has_ids.then_some(number)),
            ttl: None,
            or_create: or_create.map(|case| OrCreate { case_type: case.case_type.clone(), data: case.data.clone() }),
        };
        let send = |service: Service, caller: Caller| async move {
            // The API keeps this reply, and does not run a request that it has answered.
            if !caller.is_repeat() {
                let signals = keys.iter().zip(first..).map(signal).collect();
                commands::send_signals(&service.reader, &caller, false, signals, true).await?;
            }
            Ok(Vec::new())
        };
        self.insist("sender", !has_ids, send).await.expect("a signal that some wait takes");
    }
}

impl Story<'_> {
    /// Cases share two keys with signals that come before and after them. Their waits time out and are locked, and some
    /// cases give up, which leaves signals over.
    pub(super) async fn shared_keys(&self) {
        let (world, keys) = (self.world, [self.id("a"), self.id("b")]);
        let (rounds, keys) = (world.below(1..5), &keys.each_ref().map(String::as_str));
        let wait = |number: u64| async move {
            let key = keys[number as usize % 2];
            let case = if world.below(0..3) == 0 {
                new_case("Quitter", None, json!({"key": key}))
            } else {
                listener(None, key, 1)
            };
            world.pause(0..3000).await;
            self.meddle_with(case).await;
        };
        let send = async {
            for _ in 0..rounds {
                world.pause(0..2000).await;
                world.send(keys, None).await;
            }
        };
        tokio::join!(join_all((0..2 * rounds).map(wait)), send);
    }

    /// The first signal creates the case that takes them all.
    pub(super) async fn incident(&self) {
        let (world, key, bursts) = (self.world, self.id("incident"), self.world.below(1..4));
        let case = listener(None, &key, 3 * bursts);
        for _ in 0..bursts {
            world.send(&[key.as_str(); 3], Some(&case)).await;
            world.pause(0..6000).await;
        }
    }
}
