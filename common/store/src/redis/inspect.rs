//! What each primary says about itself: its version, its memory, and whether it could lose acknowledged data.

use std::collections::HashMap;
use std::time::Duration;

use futures::future::try_join_all;

use super::endpoint::Topology;
use super::info::fields;
use super::link::Link;
use super::node::Node;
use crate::{Error, Health, RealTime, Result};

const OLDEST_MAJOR_VERSION: u32 = 7;

/// Each setting, the value that keeps acknowledged data, and what another value risks.
const SAFE_SETTINGS: [(&str, &str, &str); 4] = [
    ("appendonly", "yes", "a restart loses every change since the last snapshot"),
    ("appendfsync", "always", "a crash loses the latest changes"),
    ("no-appendfsync-on-rewrite", "no", "a crash during a rewrite loses the latest changes"),
    ("maxmemory-policy", "noeviction", "a full Redis discards data"),
];

/// Asks every primary once. Refuses a server that casework cannot work with at all.
pub(super) async fn health(link: &Link) -> Result<Health> {
    let reports =
        try_join_all(link.primaries().into_iter().map(|node| async move { inspect(link, &node).await })).await;
    if let Err(Error::Unreachable(_)) = reports {
        // A process that only checks its health must follow a failover too.
        link.pause(Duration::ZERO).await;
    }
    let reports = reports?;
    let primaries = reports.len();
    let merged = reports.into_iter().reduce(|mut all, one| {
        all.used_bytes += one.used_bytes;
        all.fullness = all.fullness.into_iter().chain(one.fullness).reduce(f64::max);
        all.risks.extend(one.risks);
        all
    });
    let mut health = merged.unwrap_or_default();
    match link.endpoint.topology {
        Topology::Standalone => {}
        Topology::Sentinel { .. } => health.description += ", through Sentinel",
        Topology::Cluster => health.description += &format!(", a cluster of {primaries} primaries"),
    }
    Ok(health)
}

async fn inspect(link: &Link, node: &Node) -> Result<Health> {
    let info: String =
        node.attempt(|mut connection| async move { redis::cmd("INFO").query_async(&mut connection).await }).await?;
    let info = fields(&info);
    check_server(link, node, &info)?;

    let ((seconds, micros), settings): ((i64, i64), _) = node
        .attempt(|mut connection| async move {
            let names = SAFE_SETTINGS.map(|(name, ..)| name);
            let settings = match redis::cmd("CONFIG").arg("GET").arg(&names).query_async(&mut connection).await {
                Err(error) if matches!(error.code(), Some("ERR" | "NOPERM")) => HashMap::new(),
                settings => settings?,
            };
            Ok((redis::cmd("TIME").query_async(&mut connection).await?, settings))
        })
        .await?;

    let bytes = |name| info.get(name).and_then(|value| value.parse::<u64>().ok()).unwrap_or(0);
    let counted = bytes("used_memory").saturating_sub(bytes("mem_not_counted_for_evict"));
    Ok(Health {
        now: RealTime(seconds * 1_000_000 + micros),
        description: match info.get("valkey_version") {
            Some(version) => format!("Valkey {version}"),
            None => format!("Redis {}", info.get("redis_version").unwrap_or(&"")),
        },
        used_bytes: bytes("used_memory"),
        fullness: (bytes("maxmemory") > 0).then(|| counted as f64 / bytes("maxmemory") as f64),
        risks: risks(node, &settings),
    })
}

fn check_server(link: &Link, node: &Node, info: &HashMap<&str, &str>) -> Result<()> {
    let address = &node.address;
    let version = info.get("redis_version").unwrap_or(&"no version");
    if version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0) < OLDEST_MAJOR_VERSION {
        return Err(Error::Refused(format!(
            "expected Redis {OLDEST_MAJOR_VERSION}.0 or later at {address}, found {version}: upgrade it"
        )));
    }
    // Everything that a health check asks is answered during loading, and nothing else is.
    if info.get("loading") == Some(&"1") {
        return Err(Error::Unreachable(format!("Redis at {address} is still loading its data")));
    }
    match (info.get("redis_mode").or(info.get("server_mode")), &link.endpoint.topology) {
        (Some(&mode @ ("cluster" | "sentinel")), Topology::Standalone) => Err(Error::Refused(format!(
            "expected a standalone Redis at {address}, found one in {mode} mode: use a redis+{mode}:// URL"
        ))),
        _ => Ok(()),
    }
}

fn risks(node: &Node, settings: &HashMap<String, String>) -> Vec<String> {
    let address = &node.address;
    let mut risks = Vec::new();
    for (name, safe, danger) in SAFE_SETTINGS {
        match settings.get(name) {
            Some(value) if value == safe => {}
            Some(value) => {
                risks.push(format!("Redis at {address} has `{name} {value}`, so {danger}: set `{name} {safe}`"));
            }
            None => {
                return vec![format!(
                    "Redis at {address} does not answer CONFIG GET, so its durability cannot be checked: allow it"
                )];
            }
        }
    }
    risks
}
