//! Resharding a Cluster whose partitions hold more than Redis can move in one key.

use casework_servers::{Cluster, RabbitMq, Redis};
use casework_tests::until;
use serde_json::json;

use super::rig::{PERIOD, defaults, start};
use super::run;
use super::workload::task;

/// The least that `proto-max-bulk-len` can be.
const MOVABLE: usize = 1 << 20;

#[test]
#[ignore = "needs Redis and RabbitMQ"]
fn a_cluster_with_large_partitions_is_resharded_under_load() {
    let cluster = Cluster::start();
    for node in cluster.nodes() {
        assert_eq!(node.cli(&["config", "set", "proto-max-bulk-len", &MOVABLE.to_string()]), "OK");
    }
    run(async {
        let settings = defaults().env("CASEWORK_PARTITIONS", "2");
        let (mut fleet, mut load) = start(settings, &cluster.url(), &RabbitMq::shared().url()).await;
        let doctor = fleet.launch(&["doctor"]).env("CASEWORK_SERVER", "");
        let finds = async |words: &str| {
            let mut doctor = doctor.clone().spawn();
            doctor.exited().await;
            assert!(doctor.log().contains("a cluster of 3 primaries"), "{}", doctor.log());
            doctor.log().contains(words)
        };
        let namespace = fleet.namespace.clone();
        let keys = |name| [0, 1].map(|partition| format!("casework:{{{namespace}:{partition}}}:{name}"));

        // With no scheduler the keys grow as those of 0.1.0 did. This data loses only a quarter to compression.
        for scheduler in &mut fleet.schedulers {
            assert!(scheduler.stop().await.success());
        }
        let mut rng = fastrand::Rng::with_seed(1);
        for number in 0..160 {
            let mut case = task(&format!("large-{number}"), 1);
            case["data"]["text"] = json!(String::from_iter((0..30_000).map(|_| rng.alphanumeric())));
            load.client.create(&[case]).await;
        }
        for key in keys("rows") {
            let size = |node: &Redis| node.cli(&["eval", "return #redis.call('DUMP', KEYS[1])", "1", &key]);
            assert!(cluster.nodes().iter().any(|node| size(node).parse().is_ok_and(|size: usize| size > MOVABLE)));
        }
        assert!(finds("is too large to move").await);

        for scheduler in &mut fleet.schedulers {
            scheduler.respawn();
        }
        load.flow(PERIOD).await;
        until("the keys are small", async || !finds("too large").await).await;
        for key in keys("meta") {
            cluster.move_slot_of(&key);
        }
        load.catch_up().await;
        load.check().await;
    });
}
