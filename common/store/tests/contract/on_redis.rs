//! The contract on each form of Redis, and Redis against the embedded store.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use casework_servers::{Cluster, Redis, Sentinel, namespace};
use casework_store::{BacklogEdit, Durability, EmbeddedStore, RedisOptions, RedisStore, Store};

use crate::backlog_rig::*;
use crate::differential::play;
use crate::differential_backlogs;
use crate::rig::{Backend, LONG, NOW, P, PARTITIONS, Rig};

static SENTINEL: LazyLock<Sentinel> = LazyLock::new(Sentinel::start);
static CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::start);
/// Even its small keys are scanned in several steps, so a split can stop within one.
static UNPACKED: LazyLock<Redis> =
    LazyLock::new(|| Redis::start_with(&["hash-max-listpack-entries 0", "zset-max-listpack-entries 0"]));

struct Url(String);

impl Url {
    async fn connect(&self) -> RedisStore {
        let (url, namespace) = (self.0.clone(), namespace());
        let options = RedisOptions { url, namespace, partitions: PARTITIONS, durability: Durability::Strict };
        RedisStore::connect(options).await.unwrap()
    }
}

#[async_trait]
impl Backend for Url {
    async fn create(&self) -> Arc<dyn Store> {
        Arc::new(self.connect().await)
    }
}

/// Splits any key of more than this many bytes.
struct Splitting(Url, u64);

#[async_trait]
impl Backend for Splitting {
    async fn create(&self) -> Arc<dyn Store> {
        Arc::new(self.0.connect().await.splitting_at(self.1))
    }
}

contract!(
    #[ignore = "needs Redis and RabbitMQ"]
    standalone,
    Url(Redis::shared().url())
);
contract!(
    #[ignore = "needs Redis and RabbitMQ"]
    sentinel,
    Url(SENTINEL.url())
);
contract!(
    #[ignore = "needs Redis and RabbitMQ"]
    cluster,
    Url(CLUSTER.url())
);
contract!(
    #[ignore = "needs Redis and RabbitMQ"]
    split,
    Splitting(Url(UNPACKED.url()), 16)
);

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn redis_and_the_embedded_store_answer_alike() {
    for seed in 0..8 {
        let redis = Url(Redis::shared().url()).create().await;
        play(&EmbeddedStore::in_memory(PARTITIONS), &*redis, seed, 500).await;
    }
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn they_answer_alike_while_keys_are_split() {
    for seed in 0..2 {
        let redis = Splitting(Url(UNPACKED.url()), 48).create().await;
        play(&EmbeddedStore::in_memory(PARTITIONS), &*redis, seed, 500).await;
    }
    for name in ["heads", "rows", "mail", "mailboxes", "index"] {
        assert_ne!(UNPACKED.cli(&["keys", &format!("*}}:{name}:[1-9]")]), "", "{name} was never split");
    }
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn their_backlogs_answer_alike() {
    for seed in 0..8 {
        let redis = Url(Redis::shared().url()).create().await;
        differential_backlogs::play(&EmbeddedStore::in_memory(PARTITIONS), &*redis, seed, 500).await;
    }
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn a_group_with_nothing_due_or_running_leaves_nothing_in_redis() {
    let redis = Redis::start();
    let s = Rig::new(Arc::new(Url(redis.url()))).await;
    // The receipts of takes are strings, and expire.
    let left = || {
        let keys = redis.cli(&["keys", "*"]);
        let kept = keys.lines().filter(|key| redis.cli(&["pttl", key]) == "-1");
        let fields = |key: &str| if key.ends_with(":meta") { redis.cli(&["hkeys", key]) } else { key.into() };
        let text = kept.map(fields).collect::<Vec<_>>().join("\n");
        text.lines()
            .filter(|line| line.starts_with("casework:") || line.contains("group"))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let before = left();
    // The pace runs out in the first round, and is taken away in the second.
    for (now, last_pace) in [(NOW, Some((10, 1))), (NOW + 100, None)] {
        let all = "group1/1 group1/2 group2/1 group2/2 group3/1";
        for lane in [CALLS, MORE_CALLS] {
            s.edit_backlog(P, &lane, &add(all)).await.unwrap();
            s.taken(limited(lane, now, Some(1), Some((10, 1)))).await;
        }
        s.edit(BacklogEdit { end: attempts("group2/1"), ..extend(all, LONG, Some("half")) }).await;
        s.edit(delay(now + 5000, "group4/1")).await;
        s.taken(limited(CALLS, now, Some(1), Some((10, 1)))).await;
        assert_ne!(left(), before);
        s.edit(BacklogEdit { cancel: attempts("group4/1"), ..end(all) }).await;
        s.edit_backlog(P, &MORE_CALLS, &cancel(all)).await.unwrap();
        for lane in [CALLS, MORE_CALLS] {
            s.taken(limited(lane, now + 10, Some(1), last_pace)).await;
        }
        assert_eq!(left(), before);
    }
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn leases_that_are_over_are_forgotten_while_another_goes_on() {
    let redis = Redis::start();
    let s = Rig::new(Arc::new(Url(redis.url()))).await;
    s.edit(add("long/1")).await;
    s.taken(casework_store::TakeRequest { taker: "bob".into(), ..take(1) }).await;
    for _ in 0..100 {
        s.edit(add("short/1")).await;
        assert_eq!(s.taken(take(1)).await, "short/1");
        s.edit(extend("short/1", LONG, None)).await;
        s.edit(end("short/1")).await;
    }
    let takers = redis.cli(&["hvals", &redis.cli(&["keys", "*:takers:*"])]);
    assert!(takers.contains("bob") && takers.lines().count() <= 3, "{takers}");
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn the_documented_user_may_do_all_that_the_store_does() {
    let redis = Redis::start();
    let url = Url(redis.add_documented_user() + "/1");
    let (records, backlogs) = (Arc::new(url.connect().await.splitting_at(16)), url.create().await);
    play(&EmbeddedStore::in_memory(PARTITIONS), &*records, 0, 500).await;
    differential_backlogs::play(&EmbeddedStore::in_memory(PARTITIONS), &*backlogs, 0, 500).await;
    let health = records.health().await.unwrap();
    assert!(health.risks.is_empty() && health.warnings.is_empty(), "{health:?}");
    records.destroy().await.unwrap();
    for command in [&["wait", "1", "1"][..], &["cluster", "slots"], &["ping"]] {
        assert_eq!(redis.cli(&[&["acl", "dryrun", "casework"], command].concat()), "OK", "{command:?}");
    }
    for command in [&["flushall"][..], &["keys", "*"], &["hget", "other", "field"], &["config", "set", "save", ""]] {
        assert_ne!(redis.cli(&[&["acl", "dryrun", "casework"], command].concat()), "OK", "{command:?}");
    }
}
