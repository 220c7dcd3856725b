//! Creating, opening and erasing a namespace.

use std::sync::Arc;

use super::link::Link;
use super::node::{Effect, Node, Request};
use super::script::{Keys, REGISTER};
use crate::{Error, FORMAT, Partition, Result};

/// A name is part of keys, hash tags and patterns, in which other characters have meanings.
pub(super) fn check_name(name: &str) -> Result<()> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-');
    if plain && (1..=64).contains(&name.len()) {
        return Ok(());
    }
    Err(Error::Refused(format!("expected a namespace of 1 to 64 letters, digits, `_` and `-`, found {name:?}")))
}

/// Creates the namespace with `partitions` unless it exists, and returns the number that it has.
pub(super) async fn open(link: &Arc<Link>, keys: &Keys, partitions: u16) -> Result<u16> {
    if partitions == 0 {
        return Err(Error::Refused("expected at least 1 partition, found 0".into()));
    }
    match register(link, keys, partitions, 0).await? {
        (format, _) if format > FORMAT => Err(Error::Refused(format!(
            "expected a namespace in format {FORMAT} or older, found the newer format {format}: upgrade casework"
        ))),
        (_, Some(partitions @ 1..)) => Ok(partitions),
        _ => Err(Error::Corrupt("expected the namespace's number of partitions, found none".into())),
    }
}

/// Returns the namespace's format, having raised it to `at_least`, and its number of partitions.
pub(super) async fn register(
    link: &Arc<Link>,
    keys: &Keys,
    partitions: u16,
    at_least: u32,
) -> Result<(u32, Option<u16>)> {
    let mut call = keys.call(&REGISTER, Partition(0), &[], &[]);
    call.arg(FORMAT).arg(partitions).arg(at_least).replicated();
    link.send(&call.0).await
}

/// The root goes last, so that a namespace which is half erased still knows its number of partitions.
pub(super) async fn destroy(link: &Arc<Link>, keys: &Keys) -> Result<()> {
    link.persist(|| async {
        for node in link.primaries() {
            erase_all_but_root(&node, keys).await?;
        }
        Ok(())
    })
    .await?;
    let root = keys.root();
    link.send(&Request { effect: Effect::Replicated, ..Request::plain(redis::cmd("UNLINK").arg(&root).take(), &root) })
        .await
}

async fn erase_all_but_root(node: &Node, keys: &Keys) -> Result<()> {
    let (root, pattern) = (&keys.root(), &keys.pattern());
    let mut cursor = 0_u64;
    loop {
        let step = node.attempt(|mut connection| async move {
            let scan = redis::cmd("SCAN").arg((cursor, "MATCH", pattern, "COUNT", 1000)).take();
            let (next, found): (u64, Vec<String>) = scan.query_async(&mut connection).await?;
            // One command for each key, as a cluster refuses one that spans slots.
            let mut erase = redis::pipe();
            for key in found.iter().filter(|&key| key != root) {
                erase.cmd("UNLINK").arg(key);
            }
            if !erase.is_empty() {
                erase.exec_async(&mut connection).await?;
            }
            Ok(next)
        });
        cursor = step.await?;
        if cursor == 0 {
            return Ok(());
        }
    }
}
