//! What each primary says about itself: its version, its memory, and whether it could lose acknowledged data.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use redis::RedisResult;
use redis::aio::MultiplexedConnection;

use super::endpoint::Topology;
use super::info::fields;
use super::link::Link;
use super::node::Node;
use super::options::Durability;
use super::outage;
use super::script::Keys;
use crate::{Error, Health, RealTime, Result};

/// A node of a cluster has less time than a role gives the whole check, so that one which hangs is told from the others.
const NODE_TIMEOUT: Duration = Duration::from_secs(2);
const OLDEST_MAJOR_VERSION: u32 = 7;

const EVICTION: &str = "maxmemory-policy";
const FULL_COVERAGE: &str = "cluster-require-full-coverage";
/// Each setting, the value that keeps acknowledged data, and what another value risks.
const SAFE_SETTINGS: [(&str, &str, &str); 4] = [
    ("appendonly", "yes", "a restart loses every change since the last snapshot"),
    ("appendfsync", "always", "a crash loses the latest changes"),
    ("no-appendfsync-on-rewrite", "no", "a crash during a rewrite loses the latest changes"),
    (EVICTION, "noeviction", "a full Redis discards data"),
];

type Settings = HashMap<String, String>;

/// Asks every primary once. It fails if none can be used, and refuses a server that casework cannot work with at all.
pub(super) async fn health(link: &Arc<Link>, keys: &Keys, durability: Durability) -> Result<Health> {
    let nodes = link.primaries();
    let answers = join_all(nodes.iter().map(|node| ask(link, node, keys, durability))).await;
    let (mut reports, mut outages, mut down) = (Vec::new(), Vec::new(), Vec::new());
    for (node, answer) in nodes.iter().zip(answers) {
        match answer {
            Ok(report) => {
                reports.push(report);
                for served in node.served().iter() {
                    let Some(reason) = node.outages.reason(Some(served.slot)) else { continue };
                    outages.push(reason);
                    down.push(served.partition);
                }
            }
            Err(Error::Unreachable(reason)) => {
                outages.push(reason);
                down.extend(node.served().iter().map(|served| served.partition));
            }
            Err(error) => return Err(error),
        }
    }
    if reports.is_empty() {
        // A process that only checks its health must follow a failover too.
        link.pause(Duration::ZERO).await;
        return Err(Error::Unreachable(outages.join(". ")));
    }
    let merged = reports.into_iter().reduce(|mut all, one| {
        all.used_bytes += one.used_bytes;
        all.fullness = all.fullness.into_iter().chain(one.fullness).reduce(f64::max);
        all.risks.extend(one.risks);
        all.warnings.extend(one.warnings);
        all
    });
    let mut health = Health { outages, down, ..merged.unwrap_or_default() };
    match link.endpoint.topology {
        Topology::Standalone => {}
        Topology::Sentinel { .. } => health.description += ", through Sentinel",
        Topology::Cluster => health.description += &format!(", a cluster of {} primaries", nodes.len()),
    }
    Ok(health)
}

/// A node of a cluster that is known to be out of reach is not waited for.
async fn ask(link: &Arc<Link>, node: &Arc<Node>, keys: &Keys, durability: Durability) -> Result<Health> {
    let report = inspect(link, node, keys, durability);
    if !link.is_cluster() {
        return report.await;
    }
    if let Some(reason) = node.outages.reason(None) {
        return Err(Error::Unreachable(reason));
    }
    let silent =
        |_| Err(Error::Unreachable(format!("Redis at {} did not answer within {NODE_TIMEOUT:?}", node.address)));
    let report = tokio::time::timeout(NODE_TIMEOUT, report).await.unwrap_or_else(silent);
    report.inspect_err(|error| outage::note(link, node, None, error))
}

async fn inspect(link: &Link, node: &Node, keys: &Keys, durability: Durability) -> Result<Health> {
    let info: String =
        node.attempt(|mut connection| async move { redis::cmd("INFO").query_async(&mut connection).await }).await?;
    let info = &fields(&info);
    check_server(link, node, info)?;

    let (settings, has_hints, (), (seconds, micros)): (_, _, _, (i64, i64)) = node
        .attempt(|mut connection| async move {
            let time = redis::cmd("TIME");
            futures::try_join!(
                settings(connection.clone(), info),
                node.hints.is_held(connection.clone(), &keys.channel),
                node.check_replicas(connection.clone()),
                time.query_async(&mut connection),
            )
        })
        .await?;

    let (risks, mut warnings) = judge(node, &settings, durability);
    let address = &node.address;
    if durability == Durability::Managed && !warnings.is_empty() && info.get("connected_slaves") == Some(&"0") {
        warnings.push(format!("Redis at {address} shows no replica, so one crash may lose data: give it one"));
    }
    if !has_hints {
        warnings.push(format!(
            "Redis at {address} does not let this user use the channel {}, so work is polled for and starts later: \
             grant it `&casework:* +publish +subscribe`",
            keys.channel
        ));
    }
    if link.is_cluster() && settings.get(FULL_COVERAGE).is_some_and(|value| value == "yes") {
        warnings.push(format!(
            "Redis at {address} has `{FULL_COVERAGE} yes`, so it stops while any other primary is down: set \
             `{FULL_COVERAGE} no`"
        ));
    }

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
        risks,
        warnings,
        ..Health::default()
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

/// Managed services block `CONFIG`, and then there is only what `INFO` shows.
async fn settings(mut connection: MultiplexedConnection, info: &HashMap<&str, &str>) -> RedisResult<Settings> {
    let names = SAFE_SETTINGS.map(|(name, ..)| name);
    let asked = redis::cmd("CONFIG").arg("GET").arg(&names).arg(FULL_COVERAGE).query_async(&mut connection).await;
    let mut settings: Settings = match asked {
        Err(error) if matches!(error.code(), Some("ERR" | "NOPERM")) => Settings::new(),
        settings => settings?,
    };
    let has_log = info.get("aof_enabled").map(|&enabled| if enabled == "1" { "yes" } else { "no" });
    for (name, shown) in [("appendonly", has_log), (EVICTION, info.get("maxmemory_policy").copied())] {
        if let Some(shown) = shown {
            settings.entry(name.into()).or_insert_with(|| shown.into());
        }
    }
    Ok(settings)
}

/// Returns the risks, and those that [`Durability::Managed`] leaves to whoever runs Redis.
fn judge(node: &Node, settings: &Settings, durability: Durability) -> (Vec<String>, Vec<String>) {
    let (address, is_managed) = (&node.address, durability == Durability::Managed);
    let (mut risks, mut accepted, mut is_sync_hidden) = (Vec::new(), Vec::new(), false);
    for (name, safe, danger) in SAFE_SETTINGS {
        match settings.get(name) {
            Some(value) if value == safe => {}
            Some(value) if is_managed && name != EVICTION => accepted.push(format!(
                "Redis at {address} has `{name} {value}`, so keeping data is up to its provider and its replicas"
            )),
            Some(value) => {
                risks.push(format!("Redis at {address} has `{name} {value}`, so {danger}: set `{name} {safe}`"));
            }
            None if name == EVICTION => risks.push(format!(
                "Redis at {address} shows its `{name}` in neither CONFIG GET nor INFO, so it may discard data: allow one"
            )),
            None => is_sync_hidden = true,
        }
    }
    let hidden = format!("Redis at {address} does not answer CONFIG GET, so its syncing to disk cannot be checked");
    if is_sync_hidden && !is_managed {
        risks.push(format!("{hidden}: allow it, or on a managed service pass --durability managed"));
    } else if is_sync_hidden && accepted.is_empty() {
        accepted.push(hidden);
    }
    (risks, accepted)
}
