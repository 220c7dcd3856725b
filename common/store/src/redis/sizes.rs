//! Keeps a Cluster's keys small enough to move between nodes, and finds those that are not.
//!
//! `MIGRATE` sends a key as one argument, and Redis limits the size of an argument. `lua/pieces.lua` describes how a key is
//! spread over pieces. A single Redis moves no keys, so it is spared that cost.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use futures::{StreamExt, TryStreamExt, stream};
use redis::Script;

use super::node::{Node, Request};
use super::script::{Keys, SPLIT};
use super::store::RedisStore;
use crate::{Partition, Result};

static SAMPLE: LazyLock<Script> =
    LazyLock::new(|| Script::new(concat!("#!lua flags=no-writes\n", include_str!("lua/sample.lua"))));

/// ElastiCache moves no larger key, whatever Redis's own limit is.
const LARGEST_MOVABLE: u64 = 256 << 20;
/// A piece is split at this fraction of what can be moved, which leaves it room to grow meanwhile.
const MARGIN: u64 = 4;
/// One step moves at most this many fields, as Redis serves nobody else meanwhile.
const STEP: u64 = 500;
/// A hash gains at most this many times its pieces in one pass over its fields.
const MOST_GROWTH: u64 = 64;
/// How many elements are sampled at a routine look, at a close one, and in all before a key counts as large.
const GLANCE: u64 = 100;
const CLOSE_LOOK: u64 = 1000;
const PROOF: u64 = 20_000;

/// Does one step of the split that is under way, or begins one. Returns whether there was either to do.
pub(super) async fn split(store: &RedisStore, partition: Partition) -> Result<bool> {
    if !store.link.is_cluster() && store.split_at.is_none() {
        return Ok(false);
    }
    let mut step = store.call(&SPLIT, partition, &[])?;
    step.arg(store.split_at.map_or(STEP, |bytes| (bytes / 256).clamp(2, STEP)));
    let pieces: Vec<(String, String, u32, u64)> = store.send(&step).await?;
    if pieces.is_empty() {
        return Ok(true);
    }
    let node = &*store.link.primary_of(step.0.slot)?;
    let limit = match store.split_at {
        Some(bytes) => bytes,
        None => largest_movable(node).await? / MARGIN,
    };
    // No number of pieces makes one value smaller, so one value alone must never cause a split.
    let scale = Scale { node, limit, first_sample: GLANCE, largest_element: limit / 2 };
    for (name, key, piece, count) in pieces {
        let is_index = name == "index";
        let Some(Size { elements, bytes }) = scale.excess(&key, if is_index { "zset" } else { "hash" }).await? else {
            continue;
        };
        let goal = match is_index {
            true => (elements * (limit / 2) / bytes).max(1),
            false => count * bytes.div_ceil(limit).next_power_of_two().min(MOST_GROWTH),
        };
        store.send::<()>(step.arg((name, piece, goal))).await?;
        return Ok(true);
    }
    Ok(false)
}

/// Warns of a node's keys that have over half of what can be moved: of the largest among those with the same fix.
pub(super) async fn warnings(node: &Node, keys: &Keys) -> Result<Vec<String>> {
    let movable = largest_movable(node).await?;
    let scale = &Scale { node, limit: movable / 2, first_sample: CLOSE_LOOK, largest_element: u32::MAX.into() };
    let mut by_fix = BTreeMap::<_, Vec<_>>::new();
    for kind in ["hash", "zset", "set"] {
        let weigh = |key: String| async move { Ok(scale.excess(&key, kind).await?.map(|size| (size.bytes, key))) };
        let sizes = stream::iter(names(node, keys, kind).await?).map(weigh).buffer_unordered(8);
        let sizes: Result<Vec<_>> = sizes.try_collect().await;
        for (bytes, key) in sizes?.into_iter().flatten() {
            by_fix.entry(fix(&key)).or_default().push((bytes, key));
        }
    }
    let warning = |(fix, large): (_, Vec<(u64, String)>)| {
        let (bytes, key) = large.iter().max()?;
        let state = if *bytes > movable { "is too large" } else { "may soon be too large" };
        let others =
            if large.len() > 1 { format!(", the largest of {} such keys,", large.len()) } else { String::new() };
        let [size, movable] = [*bytes, movable].map(|bytes| bytes as f64 / f64::from(1 << 20));
        Some(format!(
            "Redis at {}: {key}{others} {state} to move to another node, with about {size:.1} MB of the {movable:.0} MB \
             allowed. Before you reshard, {fix}",
            node.address
        ))
    };
    Ok(by_fix.into_iter().filter_map(warning).collect())
}

fn fix(key: &str) -> &'static str {
    match key.split_once("}:").and_then(|(_, name)| name.split(':').next()) {
        Some("heads" | "rows" | "mail" | "mailboxes" | "strikes" | "index") => {
            "run a scheduler until it has split the key"
        }
        Some("snapshot") => "let the export end",
        _ => "let the calls or jobs in it be worked off. If they are timers, export and restore with more --partitions",
    }
}

/// The namespace's keys of one type.
async fn names(node: &Node, keys: &Keys, kind: &str) -> Result<Vec<String>> {
    let (mut names, mut cursor) = (Vec::new(), 0_u64);
    loop {
        let scan = redis::cmd("SCAN").arg((cursor, "MATCH", keys.pattern(), "COUNT", 10_000, "TYPE", kind)).take();
        let found: Vec<String>;
        (cursor, found) = node.send(&Request::plain(scan, "")).await?;
        names.extend(found);
        if cursor == 0 {
            return Ok(names);
        }
    }
}

/// Managed services block `CONFIG`.
async fn largest_movable(node: &Node) -> Result<u64> {
    let settings: HashMap<String, u64> = node
        .attempt(|mut connection| async move {
            match redis::cmd("CONFIG").arg(("GET", "proto-max-bulk-len")).query_async(&mut connection).await {
                Err(error) if matches!(error.code(), Some("ERR" | "NOPERM")) => Ok(HashMap::new()),
                settings => settings,
            }
        })
        .await?;
    Ok(settings.into_values().fold(LARGEST_MOVABLE, u64::min))
}

struct Size {
    elements: u64,
    bytes: u64,
}

/// Estimates sizes from samples, which needs no right beyond those to the keys.
struct Scale<'a> {
    node: &'a Node,
    limit: u64,
    first_sample: u64,
    /// A larger element counts as this large.
    largest_element: u64,
}

impl Scale<'_> {
    /// A key's size if it is over the limit. One large value can mislead a small sample, so sampling goes on until the
    /// estimate is under the limit or rests on many elements.
    async fn excess(&self, key: &str, kind: &str) -> Result<Option<Size>> {
        let (mut wanted, mut sampled, mut sum) = (self.first_sample, 0, 0);
        loop {
            let arguments = (SAMPLE.get_hash(), 1, key, kind, wanted, self.largest_element);
            let command = redis::cmd("EVALSHA").arg(arguments).take();
            let request = Request { script: Some(&SAMPLE), ..Request::plain(command, key) };
            let (elements, picked, bytes): (u64, u64, u64) = self.node.send(&request).await?;
            (wanted, sampled, sum) = (CLOSE_LOOK, sampled + picked, sum + bytes);
            let bytes = sum.saturating_mul(elements) / sampled.max(1);
            if bytes <= self.limit || sampled >= elements.min(PROOF) {
                return Ok((bytes > self.limit).then_some(Size { elements, bytes }));
            }
        }
    }
}
