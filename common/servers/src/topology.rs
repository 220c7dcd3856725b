//! Several Redis servers that act as one.

use std::time::{Duration, Instant};

use crate::Redis;
use crate::server::free_port;

const MASTER: &str = "casework";

/// A primary and two replicas, watched by three sentinels.
pub struct Sentinel {
    sentinels: [Redis; 3],
    nodes: [Redis; 3],
}

impl Sentinel {
    /// Returns once a failover could succeed.
    pub fn start() -> Self {
        let eager = "repl-diskless-sync-delay 0";
        let primary = Redis::start_with(&[eager]);
        let replica = || Redis::start_with(&[eager, &format!("replicaof 127.0.0.1 {}", primary.port())]);
        let [first, second] = [replica(), replica()];
        // A sentinel looks for replicas as it starts, and then only every ten seconds.
        wait_until("the replicas are in sync", || primary.cli(&["role"]).matches("127.0.0.1").count() == 2);
        let sentinels = [(); 3].map(|()| {
            Redis::start_with(&[
                &format!("sentinel monitor {MASTER} 127.0.0.1 {} 2", primary.port()),
                &format!("sentinel down-after-milliseconds {MASTER} 2000"),
                &format!("sentinel failover-timeout {MASTER} 5000"),
            ])
        });
        for sentinel in &sentinels {
            wait_until("the sentinels know each other and the replicas", || {
                sentinel.cli(&["info", "sentinel"]).contains("slaves=2,sentinels=3")
            });
        }
        wait_until("the replicas confirm", || primary.confirming_replicas() == 2);
        Self { sentinels, nodes: [primary, first, second] }
    }

    pub fn url(&self) -> String {
        format!("redis+sentinel://{}/{MASTER}", addresses(&self.sentinels))
    }

    /// The node that the first sentinel names as primary now.
    pub fn primary(&self) -> &Redis {
        let address = self.sentinels[0].cli(&["sentinel", "get-master-addr-by-name", MASTER]).replace('\n', ":");
        self.nodes.iter().find(|node| node.address() == address).expect("the primary is one of the nodes")
    }

    /// Ends the primary with SIGKILL and returns it, without waiting for the failover.
    pub fn kill_primary(&self) -> &Redis {
        let primary = self.primary();
        primary.kill();
        primary
    }
}

/// A Redis Cluster of three primaries.
pub struct Cluster {
    nodes: Vec<Redis>,
    /// Of each primary.
    replicas: usize,
}

impl Cluster {
    /// Returns once every slot is served.
    pub fn start() -> Self {
        Self::start_with(0, &[])
    }

    /// Gives each primary two replicas. Returns once a failover could succeed.
    pub fn start_with_replicas() -> Self {
        let configuration = [
            "cluster-node-timeout 3000",
            "cluster-require-full-coverage no",
            "cluster-allow-replica-migration no",
            "repl-diskless-sync-delay 0",
        ];
        let cluster = Self::start_with(2, &configuration);
        cluster.primaries();
        cluster
    }

    fn start_with(replicas: usize, configuration: &[&str]) -> Self {
        let start = |_| {
            let bus = format!("cluster-port {}", free_port());
            Redis::start_with(&[&["cluster-enabled yes", &bus], configuration].concat())
        };
        let nodes = Vec::from_iter((0..3 * (1 + replicas)).map(start));
        let (all, count) = (addresses(&nodes), replicas.to_string());
        let options = ["--cluster-replicas", &count, "--cluster-yes"];
        nodes[0].cli(&Vec::from_iter(["--cluster", "create"].into_iter().chain(all.split(',')).chain(options)));
        for node in &nodes {
            wait_until("the cluster is up", || is_up(node));
        }
        Self { nodes, replicas }
    }

    /// Waits until there are three, each with all its replicas. Every node must be running.
    pub fn primaries(&self) -> Vec<&Redis> {
        let is_whole = |node: &&Redis| is_primary(node) && node.confirming_replicas() == self.replicas && is_up(node);
        let mut primaries = Vec::new();
        wait_until("each primary has its replicas", || {
            primaries = self.nodes.iter().filter(is_whole).collect();
            primaries.len() == 3
        });
        primaries
    }

    /// Does something that stops a primary, and waits until one of its replicas has taken its place.
    pub fn fail_over(&self, primary: &Redis, stop: impl FnOnce()) {
        let info = primary.cli(&["info", "replication"]);
        let replicas =
            Vec::from_iter(self.nodes.iter().filter(|node| info.contains(&format!("port={},", node.port()))));
        stop();
        wait_until("a replica is promoted", || replicas.iter().copied().any(is_primary));
    }

    pub fn url(&self) -> String {
        format!("redis+cluster://{}", addresses(&self.nodes))
    }

    /// Has the other nodes go on while one is down.
    pub fn allow_partial_coverage(&self) {
        for node in &self.nodes {
            node.cli(&["config", "set", "cluster-require-full-coverage", "no"]);
        }
    }

    /// Moves a key's slot to the next node with the commands of `redis-cli --cluster reshard`.
    pub fn move_slot_of(&self, key: &str) {
        let slot = self.nodes[0].cli(&["cluster", "keyslot", key]);
        let at = self.nodes.iter().position(|node| node.cli(&["exists", key]) == "1").expect("a node with the key");
        let [from, to, other] = [0, 1, 2].map(|step| &self.nodes[(at + step) % 3]);
        let [from_id, to_id] = [from, to].map(|node| node.cli(&["cluster", "myid"]));
        assert_eq!(to.cli(&["cluster", "setslot", &slot, "importing", &from_id]), "OK");
        assert_eq!(from.cli(&["cluster", "setslot", &slot, "migrating", &to_id]), "OK");
        let port = to.port().to_string();
        loop {
            let keys = from.cli(&["cluster", "getkeysinslot", &slot, "50"]);
            if keys.is_empty() {
                break;
            }
            let migrate = ["migrate", "127.0.0.1", &port, "", "0", "60000", "keys"];
            let reply = from.cli(&Vec::from_iter(migrate.into_iter().chain(keys.lines())));
            assert!(matches!(&*reply, "OK" | "NOKEY"), "{keys} did not move: {reply}");
        }
        for node in [to, from, other] {
            assert_eq!(node.cli(&["cluster", "setslot", &slot, "node", &to_id]), "OK");
        }
    }

    pub fn nodes(&self) -> &[Redis] {
        &self.nodes
    }
}

fn is_up(node: &Redis) -> bool {
    node.cli(&["cluster", "info"]).contains("cluster_state:ok")
}

fn is_primary(node: &Redis) -> bool {
    node.cli(&["role"]).starts_with("master")
}

fn addresses(servers: &[Redis]) -> String {
    Vec::from_iter(servers.iter().map(Redis::address)).join(",")
}

fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
