//! What waits for a sync of Redis's log, and what shares one.

use std::time::Duration;

use bytes::Bytes;
use casework_servers::{Cluster, Redis};
use casework_store::{
    Change, Commit, Durability, Error, LeaseRequest, Partition, RedisOptions, RedisStore, Store, Target, Token,
};
use futures::future::join_all;

use crate::support::*;

const WRITES: u16 = 64;

async fn lease(store: &RedisStore, id: &str, ttl: Duration) -> Option<Token> {
    let target = Target::Records(vec![id.into()]);
    let request = LeaseRequest { partition: FIRST, token: token(), ttl, target, mail_limit: 1, byte_limit: u32::MAX };
    store.lease(&request).await.unwrap().records.first().map(|_| request.token)
}

/// Sends large commits to two partitions at once. Each third names a lease that it does not have.
async fn assert_each_write_has_its_own_outcome(store: &RedisStore, prefix: &str) {
    let commit = |number: u16| {
        let mut commit = creation(Partition(number % 2), &format!("{prefix}{number}"));
        commit.writes[0].head = Change::Set(Bytes::from(vec![0; 70_000]));
        commit.leases.extend(number.is_multiple_of(3).then(token));
        commit
    };
    let commits: Vec<_> = (0..WRITES).map(commit).collect();
    for (commit, outcome) in commits.iter().zip(join_all(commits.iter().map(|commit| store.commit(commit))).await) {
        let is_applied = has(store, commit.partition, &commit.writes[0].id).await;
        match commit.leases[..] {
            [] => assert!(outcome.is_ok() && is_applied, "{outcome:?}"),
            _ => assert!(matches!(outcome, Err(Error::Fenced)) && !is_applied, "{outcome:?}"),
        }
    }
}

fn transactions(redis: &Redis) -> u16 {
    let calls = info(redis, "cmdstat_exec");
    calls.split(['=', ',']).nth(1).map_or(0, |count| count.parse().unwrap())
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn writes_that_queue_up_share_a_transaction_and_fail_alone() {
    let redis = Redis::start();
    let store = open(redis.add_documented_user()).await;
    assert_each_write_has_its_own_outcome(&store, "script-unknown").await;
    redis.cli(&["config", "resetstat"]);
    assert_each_write_has_its_own_outcome(&store, "script-known").await;
    assert!((1..WRITES / 2).contains(&transactions(&redis)), "{}", transactions(&redis));
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn small_writes_spread_over_connections_only_when_they_come_together() {
    let redis = Redis::start();
    let store = open(redis.url()).await;
    let commit = |number: u16| {
        let mut commit = creation(FIRST, &number.to_string());
        commit.writes[0].head = Change::Set(Bytes::from(vec![0; 10_000]));
        commit
    };
    // Each connection is listed with its last command.
    let used = || redis.cli(&["client", "list"]).matches("cmd=evalsha").count();
    for number in 0..8 {
        store.commit(&commit(number)).await.unwrap();
    }
    assert_eq!(used(), 1);
    let commits: Vec<_> = (8..16).map(commit).collect();
    redis.cli(&["client", "pause", "200", "write"]);
    assert!(join_all(commits.iter().map(|commit| store.commit(commit))).await.iter().all(Result::is_ok));
    assert!(used() > 1);
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn writes_go_one_by_one_without_the_right_to_a_transaction() {
    for right in ["-multi", "-exec"] {
        let redis = Redis::start_with(&[&format!("user default on nopass ~* &* +@all {right}")]);
        let store = open(redis.url()).await;
        store.commit(&creation(FIRST, "first")).await.unwrap();
        assert_each_write_has_its_own_outcome(&store, "a").await;
        assert_each_write_has_its_own_outcome(&store, "b").await;
    }
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn writes_that_queue_up_keep_to_their_slots_in_a_cluster() {
    let cluster = Cluster::start();
    assert_each_write_has_its_own_outcome(&open(cluster.url()).await, "a").await;
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn writes_that_free_memory_pass_among_others_when_redis_is_full() {
    let redis = Redis::start();
    let store = open(redis.url()).await;
    redis.cli(&["config", "set", "maxmemory", "1"]);
    let commit = |number: u16| Commit {
        frees: number.is_multiple_of(2),
        ..creation(FIRST, &format!("{number}{}", "x".repeat(10_000)))
    };
    let commits: Vec<_> = (0..WRITES).map(commit).collect();
    for (commit, outcome) in commits.iter().zip(join_all(commits.iter().map(|commit| store.commit(commit))).await) {
        assert!(if commit.frees { outcome.is_ok() } else { matches!(outcome, Err(Error::Full)) }, "{outcome:?}");
    }
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn a_lease_of_records_is_not_logged_and_cannot_commit_once_a_restart_has_lost_it() {
    let redis = Redis::start();
    let store = open(redis.url()).await;
    let size = info(&redis, "aof_current_size");
    let renewed = lease(&store, "renewed", GIVE_UP).await.unwrap();
    assert_eq!(info(&redis, "aof_current_size"), size);
    store.renew(FIRST, renewed, GIVE_UP).await.unwrap();
    lease(&store, "taken over", Duration::from_micros(1)).await.unwrap();
    until(async || lease(&store, "taken over", GIVE_UP).await.is_some()).await;

    redis.restart();
    let late = Commit { leases: vec![renewed], ..creation(FIRST, "renewed") };
    assert!(matches!(store.commit(&late).await, Err(Error::Fenced)));
    assert_eq!(store.depths(FIRST, &[], None).await.unwrap().leases, 0);
    assert!(lease(&store, "renewed", GIVE_UP).await.is_some());
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn a_primary_that_hands_over_and_takes_back_has_no_lease_that_ended_meanwhile() {
    let first = Redis::start_with(&["repl-diskless-sync-delay 0"]);
    let second = Redis::start_with(&[&format!("replicaof 127.0.0.1 {}", first.port())]);
    let hand_over = async |from: &Redis, to: &Redis| {
        until(async || from.confirming_replicas() == 1).await;
        assert_eq!(from.cli(&["failover"]), "OK");
        until(async || to.confirming_replicas() == 1 && info(from, "master_failover_state") == "no-failover").await;
    };
    until(async || first.confirming_replicas() == 1).await;
    for durability in [Durability::Strict, Durability::Relaxed] {
        let options = RedisOptions { durability, ..options(first.url()) };
        let on = async |redis: &Redis| RedisStore::connect(RedisOptions { url: redis.url(), ..options.clone() }).await;
        let store = on(&first).await.unwrap();
        insist(&store, &creation(FIRST, "a")).await;
        let held = lease(&store, "a", 10 * GIVE_UP).await.unwrap();

        hand_over(&first, &second).await;
        insist(&on(&second).await.unwrap(), &Commit { leases: vec![held], ..creation(FIRST, "a") }).await;
        hand_over(&second, &first).await;
        assert_eq!(on(&first).await.unwrap().depths(FIRST, &[], None).await.unwrap().leases, 0);
    }
}
