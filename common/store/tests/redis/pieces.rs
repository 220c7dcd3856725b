//! Splitting large keys. The contract suite also runs on split keys.

use std::collections::BTreeSet;

use bytes::Bytes;
use casework_servers::{Cluster, Redis};
use casework_store::{Commit, Dumped, Entry, EntryRange, Error, RedisOptions, RedisStore, Store};

use crate::support::*;

const LIMIT: u64 = 4000;

fn entry(number: u32) -> Entry {
    Entry::new(b"group", &number.to_be_bytes())
}

fn head(id: impl ToString, size: usize) -> Dumped {
    Dumped::Head { id: id.to_string().into(), value: vec![7; size].into() }
}

fn parts() -> Vec<Dumped> {
    let record = |number: u32| {
        let (id, value) = (number.to_string(), Bytes::from(vec![7; 20]));
        [
            head(&id, 20),
            Dumped::Row { id: "one for all".into(), key: id.as_bytes().into(), value: value.clone() },
            Dumped::Mail { id: id.into(), bodies: vec![value] },
            Dumped::Entry(entry(number)),
        ]
    };
    (0..1000).flat_map(record).collect()
}

async fn filled(redis: &Redis) -> RedisStore {
    let store = open(redis.url()).await.splitting_at(LIMIT);
    store.load(FIRST, &parts()).await.unwrap();
    store
}

async fn split_all(store: &RedisStore) {
    while store.split_keys(FIRST).await.unwrap() {}
}

/// Checks that a dump has exactly the [`parts`], though so many steps of splitting follow each of its pieces.
async fn assert_whole(store: &RedisStore, mut cursor: Option<Bytes>, steps: u32) {
    let text = |part: &Dumped| format!("{part:?}");
    let mut found = BTreeSet::new();
    loop {
        let piece;
        (piece, cursor) = store.dump(FIRST, cursor).await.unwrap();
        found.extend(piece.iter().filter(|part| !matches!(part, Dumped::Epoch(_))).map(text));
        for _ in 0..steps {
            store.split_keys(FIRST).await.unwrap();
        }
        if cursor.is_none() {
            return assert!(found == parts().iter().map(text).collect(), "found {} parts", found.len());
        }
    }
}

fn largest_key(redis: &Redis) -> u64 {
    let script = "local most = 0
        for _, key in ipairs(redis.call('KEYS', '*')) do most = math.max(most, #redis.call('DUMP', key)) end
        return most";
    redis.cli(&["eval", script, "0"]).parse().unwrap()
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn large_keys_become_small_across_a_restart_with_two_processes_at_work() {
    let redis = Redis::start_with(&["rdbcompression no"]);
    let store = filled(&redis).await;
    assert!(largest_key(&redis) > 5 * LIMIT);
    for _ in 0..20 {
        assert!(store.split_keys(FIRST).await.unwrap());
    }
    redis.restart();
    until(async || store.split_keys(FIRST).await.is_ok()).await;
    tokio::join!(split_all(&store), split_all(&store));
    assert!(largest_key(&redis) < 2 * LIMIT);
    assert!(redis.cli(&["dbsize"]).parse::<u32>().unwrap() < 100);
    assert_whole(&store, None, 0).await;
    store.destroy().await.unwrap();
    assert_eq!(redis.cli(&["dbsize"]), "0");
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn a_dump_misses_nothing_that_moves_between_its_pieces() {
    for (has_snapshot, steps) in [(false, 7), (true, 15)] {
        let store = filled(Redis::shared()).await;
        let cursor = if has_snapshot { store.snapshot(token()).await.unwrap().into_iter().next() } else { None };
        assert_whole(&store, cursor, steps).await;
    }
    // The index alone, so that it is what moves while it is read.
    let store = open(Redis::shared().url()).await.splitting_at(LIMIT);
    let entries = BTreeSet::from_iter((0..3000).map(entry));
    store.commit(&Commit { index: entries.iter().cloned().collect(), ..Commit::new(FIRST, token()) }).await.unwrap();
    let (mut found, mut cursor) = (BTreeSet::new(), store.dump(FIRST, None).await.unwrap().1);
    while cursor.is_some() {
        let piece;
        (piece, cursor) = store.dump(FIRST, cursor).await.unwrap();
        found.extend(piece.into_iter().filter_map(|part| if let Dumped::Entry(it) = part { Some(it) } else { None }));
        for _ in 0..20 {
            store.split_keys(FIRST).await.unwrap();
        }
    }
    assert!(found == entries);
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn pieces_of_the_index_that_empty_are_dropped() {
    let redis = Redis::start();
    let store = open(redis.url()).await.splitting_at(LIMIT);
    let change = async |index: Vec<u32>, unindex: Vec<u32>| {
        let [index, unindex] = [index, unindex].map(|numbers| numbers.into_iter().map(entry).collect());
        store.commit(&Commit { index, unindex, ..Commit::new(FIRST, token()) }).await.unwrap();
        split_all(&store).await;
        redis.cli(&["zcard", &redis.cli(&["keys", "*:index:bounds"])]).parse::<u32>().unwrap()
    };
    assert!(change((0..1000).collect(), vec![]).await > 5);
    assert_eq!(change(vec![], (1..999).collect()).await, 1);
    assert_eq!(change(vec![500], vec![999]).await, 0);
    let all = [EntryRange { group: b"group".into(), after: None, limit: 10 }];
    assert_eq!(store.entries(FIRST, &all).await.unwrap(), [[0_u32, 500].map(u32::to_be_bytes)]);
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn a_small_key_is_not_split_for_one_large_value() {
    let store = open(Redis::shared().url()).await.splitting_at(100_000);
    let heads = Vec::from_iter((0..1000).map(|number| head(number, if number == 0 { 200_000 } else { 1 })));
    store.load(FIRST, &heads).await.unwrap();
    for _ in 0..50 {
        assert!(!store.split_keys(FIRST).await.unwrap());
    }
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn keys_too_large_to_move_are_named_with_their_fixes_and_no_script_runs_on_half_a_partition() {
    let cluster = Cluster::start();
    for node in cluster.nodes() {
        assert_eq!(
            node.cli(&["config", "set", "proto-max-bulk-len", "1mb", "cluster-require-full-coverage", "no"]),
            "OK"
        );
    }
    let options = RedisOptions { partitions: 1, ..options(cluster.url()) };
    let store = RedisStore::connect(options.clone()).await.unwrap();
    let warnings = async || RedisStore::examine(&options).await.unwrap().warnings;
    assert_eq!(warnings().await, [""; 0]);

    let heads = Vec::from_iter((0..200).map(|number| head(number, 10_000)));
    let jobs = (0..3000).map(|at| Dumped::Due { id: format!("{at:200}").into(), lane: LANE.into(), at });
    store.load(FIRST, &Vec::from_iter(heads.iter().cloned().chain(jobs))).await.unwrap();
    let cursor = store.snapshot(token()).await.unwrap().pop();
    store.load(FIRST, &heads).await.unwrap();
    let found = warnings().await;
    for (key, fix) in [
        (":heads is too large", "run a scheduler"),
        (":snapshot is too large", "let the export end"),
        (":due:jobs may soon be too large", "more --partitions"),
    ] {
        assert!(found.iter().any(|warning| warning.contains(key) && warning.contains(fix)), "{key}: {found:#?}");
    }
    split_all(&store).await;
    assert_eq!(warnings().await.len(), 2);

    // Every key that the script is known to use exists, so only the one that never does keeps it from running.
    let key = |name: &str| format!("casework:{{{}:0}}:{name}", options.namespace);
    let owner = |node: &&Redis| node.cli(&["exists", &key("meta")]) == "1";
    let (from, to) = (cluster.nodes().iter().find(owner), cluster.nodes().iter().find(|node| !owner(node)));
    let (from, to) = (from.unwrap(), to.unwrap());
    for name in ["rows", "mail", "mailboxes", "strikes", "index", "leased", "holds", "expiry"] {
        from.cli(&["hset", &key(name), "any", "thing"]);
    }
    begin_move(&from.cli(&["cluster", "keyslot", &key("meta")]), from, to);
    assert_eq!(from.cli(&["migrate", "127.0.0.1", &to.port().to_string(), &key("heads:1"), "0", "60000"]), "OK");
    assert!(matches!(store.dump(FIRST, cursor).await, Err(Error::Unreachable(why)) if why.contains("is moving")));
}
