//! What an operator asks of a Redis that the fleet may be unable to use. Neither request creates a namespace.

use std::sync::Arc;

use futures::future::join_all;

use super::endpoint::Endpoint;
use super::info::fields;
use super::link::Link;
use super::node::{Node, Request, Served, is_moving};
use super::replicas::{MARK_FIELD, NO_REPLICA, count_live};
use super::script::Keys;
use super::{Durability, RedisOptions, RedisStore, inspect, namespace, sizes};
use crate::{Error, Health, Result};

impl RedisStore {
    /// What Redis says about itself and the namespace. It writes nothing.
    pub async fn examine(options: &RedisOptions) -> Result<Health> {
        let (link, keys) = open(options).await?;
        let health = inspect::health(&link, &keys, options.durability).await;
        let mut health = health.map_err(|error| link.endpoint.explain(error))?;
        let mut outages = Vec::new();
        match find_partitions(&link, &keys).await {
            Ok(false) => health.warnings.push(format!(
                "there is no namespace {:?} here, so a role would start an empty one. If it was to come from a BGSAVE \
                 file, Redis ignores that under `appendonly yes`: use `casework restore` on an export",
                options.namespace
            )),
            Ok(true) => {
                let nodes = link.primaries();
                outages = join_all(nodes.iter().map(|node| check(node, options.durability))).await.concat();
            }
            Err(error) => outages.push(error),
        }
        for outage in outages {
            match outage {
                Error::Unreachable(reason)
                    if is_moving(&reason) || health.outages.is_empty() || reason.ends_with(NO_REPLICA) =>
                {
                    health.outages.push(reason)
                }
                // The health check has named the nodes that do not answer.
                Error::Unreachable(_) => {}
                error => return Err(error),
            }
        }
        health.outages.dedup();
        if link.is_cluster() {
            let nodes = link.primaries();
            for found in join_all(nodes.iter().map(|node| sizes::warnings(node, &keys))).await {
                match found {
                    Ok(warnings) => health.warnings.extend(warnings),
                    Err(Error::Unreachable(_)) if !health.outages.is_empty() => {}
                    Err(error) => health.warnings.push(format!("the sizes of keys could not be checked: {error}")),
                }
            }
        }
        Ok(health)
    }

    /// Lets each primary that has no live replica go on without one, until one attaches again. Returns their addresses.
    pub async fn forget_replicas(options: &RedisOptions) -> Result<Vec<String>> {
        let (link, keys) = open(options).await?;
        if !find_partitions(&link, &keys).await? {
            return Err(Error::Refused(format!("expected the namespace {:?} in Redis, found none", options.namespace)));
        }
        let (mut freed, mut failure) = (Vec::new(), None);
        for node in link.primaries() {
            match marks_without_replica(&node, "HDEL").await {
                Ok(0) => {}
                Ok(_) => freed.push(node.address.to_string()),
                Err(error) => failure = Some(error),
            }
        }
        // A dead node of a cluster must not keep the others from going on.
        failure.filter(|_| freed.is_empty()).map_or(Ok(freed), Err)
    }
}

/// The link neither waits for replicas nor marks partitions.
async fn open(options: &RedisOptions) -> Result<(Arc<Link>, Keys)> {
    namespace::check_name(&options.namespace)?;
    let endpoint = Endpoint::parse(&options.url)?;
    let keys = Keys::new(&options.namespace, endpoint.login.db());
    Ok((Link::open(endpoint, Durability::Relaxed).await?, keys))
}

/// Tells the link of the namespace's partitions, and returns whether there are any.
async fn find_partitions(link: &Link, keys: &Keys) -> Result<bool> {
    let root = keys.root();
    let request = Request::plain(redis::cmd("HGET").arg((&root, "partitions")).take(), &root);
    let partitions: Option<u16> = link.primary_of(request.slot)?.send(&request).await?;
    link.serve(keys, partitions.unwrap_or(0));
    Ok(partitions.is_some())
}

/// Why the fleet cannot use a node's partitions.
async fn check(node: &Node, durability: Durability) -> Vec<Error> {
    let probes: Vec<_> = node.served().iter().map(|served| served.probe("EXISTS")).collect();
    let answers = join_all(probes.iter().map(|probe| node.send::<()>(probe))).await;
    let mut outages: Vec<_> = answers.into_iter().filter_map(Result::err).collect();
    if durability != Durability::Relaxed && matches!(marks_without_replica(node, "HEXISTS").await, Ok(1..)) {
        outages.push(Error::Unreachable(format!("Redis at {}: {NO_REPLICA}", node.address)));
    }
    outages
}

/// Sends a command for each mark of a node, unless it has a live replica, and adds up the answers.
async fn marks_without_replica(node: &Node, command: &str) -> Result<usize> {
    let info: String = node.send(&Request::plain(redis::cmd("INFO").arg("replication").take(), "")).await?;
    if count_live(&fields(&info)) > 0 {
        return Ok(0);
    }
    let request =
        |Served { meta, .. }: &Served| Request::plain(redis::cmd(command).arg((meta, MARK_FIELD)).take(), meta);
    let requests: Vec<_> = node.served().iter().map(request).collect();
    join_all(requests.iter().map(|request| node.send::<usize>(request))).await.into_iter().sum()
}
