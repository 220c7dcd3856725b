//! The servers under a fleet: one of each, or clusters. Where it can be, each is behind a network that can fail.

use casework_servers::{Cluster, Postgres, Proxy, RabbitCluster, RabbitMq, Redis};

/// All the nodes of one kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Server {
    Redis,
    Rabbit,
}

/// One node, without which the others go on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Node {
    Primary,
    Replica,
    Rabbit(usize),
    Postgres,
}

enum Store {
    One(Redis, Proxy),
    /// Its nodes give out their own addresses, so no proxy can stand between them and the fleet.
    Cluster(Cluster),
}

pub struct Servers<'a> {
    store: Store,
    pub rabbits: &'a [RabbitMq],
    to_rabbits: Vec<Proxy>,
    /// RabbitMQ's URL, past the proxies.
    pub amqp: String,
    pub postgres: Option<&'a Postgres>,
}

impl<'a> Servers<'a> {
    /// With a Redis of its own.
    pub fn single(rabbit: &'a RabbitMq, postgres: Option<&'a Postgres>) -> Self {
        let redis = Redis::start();
        let proxy = Proxy::to(redis.port());
        Self::new(Store::One(redis, proxy), std::slice::from_ref(rabbit), rabbit.url(), postgres)
    }

    /// With a Redis Cluster of its own, set up as the manual advises.
    pub fn clusters(rabbit: &'a RabbitCluster, postgres: &'a Postgres) -> Self {
        Self::new(Store::Cluster(Cluster::start_with_replicas()), rabbit.nodes(), rabbit.url(), Some(postgres))
    }

    fn new(store: Store, rabbits: &'a [RabbitMq], amqp: String, postgres: Option<&'a Postgres>) -> Self {
        let to_rabbits = rabbits.iter().map(|node| Proxy::to(node.port())).collect();
        Self { store, rabbits, to_rabbits, amqp, postgres }
    }

    /// The URL that the fleet is given.
    pub fn route(&self, server: Server) -> String {
        match (server, &self.store) {
            (Server::Redis, Store::One(redis, proxy)) => proxy.route(&redis.url()),
            (Server::Redis, Store::Cluster(cluster)) => cluster.url(),
            (Server::Rabbit, _) => self.to_rabbits.iter().fold(self.amqp.clone(), |url, proxy| proxy.route(&url)),
        }
    }

    pub fn proxies(&self, server: Server) -> &[Proxy] {
        match (server, &self.store) {
            (Server::Redis, Store::One(_, proxy)) => std::slice::from_ref(proxy),
            (Server::Redis, Store::Cluster(_)) => panic!("a Cluster has no proxy"),
            (Server::Rabbit, _) => &self.to_rabbits,
        }
    }

    /// On a Cluster, it first waits until each has all its replicas again.
    pub fn primaries(&self) -> Vec<&Redis> {
        match &self.store {
            Store::One(redis, _) => vec![redis],
            Store::Cluster(cluster) => cluster.primaries(),
        }
    }

    fn redises(&self) -> &[Redis] {
        match &self.store {
            Store::One(redis, _) => std::slice::from_ref(redis),
            Store::Cluster(cluster) => cluster.nodes(),
        }
    }

    pub fn kill(&self, server: Server) {
        match server {
            Server::Redis => each_at_once(self.redises(), Redis::kill),
            Server::Rabbit => each_at_once(self.rabbits, RabbitMq::kill),
        }
    }

    /// A node of RabbitMQ does not finish starting until the others are there.
    pub fn restart(&self, server: Server) {
        match server {
            Server::Redis => each_at_once(self.redises(), Redis::restart),
            Server::Rabbit => each_at_once(self.rabbits, RabbitMq::restart),
        }
    }

    /// `choice` picks among the primaries or the replicas.
    pub fn node(&self, node: Node, choice: usize) -> Target<'_> {
        match node {
            Node::Primary | Node::Replica => {
                let Store::Cluster(cluster) = &self.store else { panic!("one Redis has no {node:?} to spare") };
                let primaries = Vec::from_iter(cluster.primaries().into_iter().map(Redis::port));
                let fits = |redis: &&Redis| primaries.contains(&redis.port()) == matches!(node, Node::Primary);
                let redis = cluster.nodes().iter().filter(fits).cycle().nth(choice).unwrap();
                if matches!(node, Node::Primary) { Target::Primary(redis, cluster) } else { Target::Replica(redis) }
            }
            Node::Rabbit(position) => Target::Rabbit(&self.rabbits[position]),
            Node::Postgres => Target::Postgres(self.postgres.expect("a database")),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Target<'s> {
    Primary(&'s Redis, &'s Cluster),
    Replica(&'s Redis),
    Rabbit(&'s RabbitMq),
    Postgres(&'s Postgres),
}

impl Target<'_> {
    /// Sends `KILL`, `STOP` or `CONT`. A primary has been replaced by the time that the first two return.
    pub fn signal(self, name: &str) {
        match (self, name) {
            // It leaves files that would keep the next from starting.
            (Self::Postgres(postgres), "KILL") => postgres.kill(),
            (Self::Postgres(postgres), _) => postgres.signal(name),
            (Self::Primary(redis, cluster), "KILL" | "STOP") => cluster.fail_over(redis, || redis.signal(name)),
            (Self::Primary(redis, _) | Self::Replica(redis), _) => redis.signal(name),
            (Self::Rabbit(rabbit), _) => rabbit.signal(name),
        }
    }

    pub fn restart(self) {
        match self {
            Self::Primary(redis, _) | Self::Replica(redis) => redis.restart(),
            Self::Rabbit(rabbit) => rabbit.restart(),
            Self::Postgres(postgres) => postgres.restart(),
        }
    }
}

fn each_at_once<T: Sync>(nodes: &[T], act: fn(&T)) {
    std::thread::scope(|scope| nodes.iter().for_each(|node| drop(scope.spawn(move || act(node)))));
}
