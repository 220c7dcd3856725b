use std::time::Duration;

use bytes::Bytes;
use casework_servers::Redis;
use casework_store::{Change, Commit, Dumped, Error, Partition, RecordId, Store, Write};

use crate::support::*;

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn a_held_commit_waits_until_the_hold_runs_out() {
    let redis = Redis::start();
    let store = open(redis.url()).await;
    store.snapshot(token()).await.unwrap();
    let key = redis.cli(&["keys", "*:0}:snapshot"]);
    redis.cli(&["hset", &key, "held", "1"]);
    redis.cli(&["config", "resetstat"]);
    let let_go = async {
        until(async || info(&redis, "cmdstat_hexists").starts_with("calls=")).await;
        assert!(!has(&store, FIRST, "a").await);
        redis.cli(&["pexpire", &key, "1"]);
    };
    tokio::join!(async { store.commit(&creation(FIRST, "a")).await.unwrap() }, let_go);
    assert!(has(&store, FIRST, "a").await);
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn an_exporter_that_fails_while_it_holds_commits_holds_them_for_under_a_second() {
    let redis = Redis::start();
    let store = open(redis.url()).await;
    // Letting commits go on is the first thing that needs this right.
    redis.cli(&["acl", "setuser", "default", "-hdel"]);
    store.snapshot(token()).await.unwrap_err();
    redis.cli(&["acl", "setuser", "default", "+hdel"]);
    for key in redis.cli(&["keys", "*:snapshot"]).lines() {
        let millis: i32 = redis.cli(&["pttl", key]).parse().unwrap();
        assert!(millis != -1 && millis < 1000, "{key} lasts {millis} ms");
    }
    store.commit(&creation(FIRST, "a")).await.unwrap();
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn large_values_are_dumped_a_few_at_a_time() {
    // Redis gives a small hash whole, as that of a hundred mailboxes would be.
    let redis = Redis::start_with(&["hash-max-listpack-entries 8"]);
    let (store, value) = (open(redis.url()).await, Bytes::from(vec![7; 100_000]));
    for id in (0..100).map(|number| RecordId::from(number.to_string())) {
        let parts = [
            Dumped::Head { id: id.clone(), value: value.clone() },
            Dumped::Row { id: id.clone(), key: vec![0], value: value.clone() },
            Dumped::Mail { id, bodies: vec![value.clone()] },
        ];
        store.load(FIRST, &parts).await.unwrap();
    }
    let mut cursor = store.snapshot(token()).await.unwrap().into_iter().next();
    // The heads are then read from the snapshot's copies.
    let delete = |number: u32| Write { id: number.to_string().into(), head: Change::Delete, ..Write::default() };
    store.commit(&Commit { writes: (0..100).map(delete).collect(), ..Commit::new(FIRST, token()) }).await.unwrap();

    let mut sizes = Vec::new();
    while cursor.is_some() {
        let piece;
        (piece, cursor) = store.dump(FIRST, cursor).await.unwrap();
        sizes.push(piece.iter().filter(|part| !matches!(part, Dumped::Epoch(_))).count());
    }
    assert!(sizes.iter().sum::<usize>() >= 300 && sizes.iter().all(|&size| size < 60), "{sizes:?}");
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn a_dump_does_not_go_on_after_a_restart() {
    let redis = Redis::start();
    let store = open(redis.url()).await;
    let cursor = store.snapshot(token()).await.unwrap().into_iter().next();
    redis.kill();
    redis.restart();
    insist(&store, &creation(FIRST, "a")).await;
    assert!(matches!(store.dump(FIRST, cursor).await, Err(Error::Fenced)));
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn a_snapshot_is_renewed_once_for_all_partitions_and_outlives_one_that_fails() {
    let redis = Redis::start();
    let store = open(redis.url()).await;
    let cursors = store.snapshot(token()).await.unwrap();
    redis.cli(&["set", &redis.cli(&["keys", "*:0}:snapshot"]), "no hash"]);
    redis.cli(&["config", "resetstat"]);
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(11)).await;
    tokio::time::resume();
    for (cursor, partition) in cursors.into_iter().zip(0..).skip(1) {
        store.dump(Partition(partition), Some(cursor)).await.unwrap();
    }
    let renewals = info(&redis, "cmdstat_pexpire");
    assert!(renewals.starts_with("calls=15,"), "{renewals}");
}
