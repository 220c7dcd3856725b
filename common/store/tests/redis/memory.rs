use std::time::Duration;

use casework_servers::Redis;
use casework_store::{Change, Commit, Epoch, Error, RecoverRequest, RedisStore, Store, Write};

use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

fn fill(redis: &Redis) {
    assert_eq!(redis.cli(&["config", "set", "maxmemory", "1"]), "OK");
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn a_full_redis_refuses_a_new_commit_whole_but_honours_a_receipt() {
    let redis = Redis::start();
    let store = open(redis.url()).await;
    let applied = creation(FIRST, "applied");
    store.commit(&applied).await.unwrap();

    fill(&redis);
    assert!(matches!(store.commit(&creation(FIRST, "refused")).await, Err(Error::Full)));
    store.commit(&applied).await.unwrap();
    assert!(!has(&store, FIRST, "refused").await);
    assert_eq!(commits(&store).await, 1);
    assert!(store.health().await.unwrap().fullness.unwrap() > 1.0);
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn a_full_redis_can_still_be_opened_and_emptied() {
    let redis = Redis::start();
    let options = options(redis.url());
    let store = RedisStore::connect(options.clone()).await.unwrap();
    store.commit(&Commit { mail: letter("a").mail, ..creation(FIRST, "a") }).await.unwrap();

    fill(&redis);
    let store = RedisStore::connect(options).await.unwrap();
    store.announce(Epoch(1)).await.unwrap();
    store.recover(&RecoverRequest { partition: FIRST, lanes: vec![(LANE.into(), None)] }).await.unwrap();
    let lease = lease_job(&store, MINUTE).await;
    store.renew(FIRST, lease, MINUTE).await.unwrap();

    let due = vec![(LANE.into(), None)];
    let writes = vec![Write { id: "a".into(), head: Change::Delete, consumed: 1, due, ..Write::default() }];
    store.commit(&Commit { leases: vec![lease], writes, frees: true, ..Commit::new(FIRST, token()) }).await.unwrap();
    assert!(!has(&store, FIRST, "a").await);

    store.destroy().await.unwrap();
    assert_eq!(redis.cli(&["dbsize"]), "0");
}
