//! A role's life: listen, connect, work, drain.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::{Listener, ListenerExt};
use casework_broker::{Broker, MemoryBroker};
use casework_service::database::Database;
use casework_service::{Archive, FileStore, Options, Service, copy, delay, upgrade};
use casework_store::Store;
use futures::FutureExt;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::health::{BROKER, MEMBERSHIP, Membership, STORE};
use crate::probes::{Probes, Serving};
use crate::settings::upgrade_shared;
use crate::tls::TlsListener;
use crate::{Error, Metrics, Node, Readiness, Result, Settings, Tls, otlp};

/// The longest time from a stop to the exit. It is longer than a worker waits for its jobs, and shorter than the 30
/// seconds that orchestrators allow.
const DRAIN: Duration = Duration::from_secs(27);
/// Numbers that a process cannot give back in this time are only a gap in the ids.
const GIVING_BACK: Duration = Duration::from_secs(1);
/// The database beside an embedded store.
const SQLITE_FILE: &str = "casework.sqlite";

/// A process that serves its probes and heeds SIGTERM and SIGINT. It is unready until it [runs](Self::run) a node.
pub struct Process {
    address: SocketAddr,
    probes: Arc<Probes>,
    server: JoinHandle<()>,
    /// Dropping it closes the listener.
    listening: DropGuard,
}

impl Process {
    pub async fn start(listen: SocketAddr) -> Result<Self> {
        Self::start_with(listen, None).await
    }

    /// With a certificate, it serves HTTPS and nothing else.
    pub async fn start_with(listen: SocketAddr, tls: Option<Tls>) -> Result<Self> {
        Self::new(listen, tls, Readiness::default(), CancellationToken::new(), Arc::default()).await
    }

    /// For a node that exists already.
    pub async fn around(node: &Node, listen: SocketAddr) -> Result<Self> {
        Self::new(listen, None, node.readiness.clone(), node.stop.clone(), node.metrics.clone()).await
    }

    async fn new(
        address: SocketAddr,
        tls: Option<Tls>,
        readiness: Readiness,
        stop: CancellationToken,
        metrics: Arc<Metrics>,
    ) -> Result<Self> {
        let cannot_listen = |cause| Error::Listen { address, cause };
        let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        heed_signals(stop.clone()).map_err(Error::Signals)?;
        readiness.set_trouble(STORE, "starting");

        let probes = Arc::new(Probes { readiness, stop, metrics, serving: watch::Sender::new(None) });
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let closed = CancellationToken::new();
        let server = match tls {
            Some(tls) => serve(TlsListener::new(listener, tls), probes.router(), closed.clone()),
            None => serve(listener, probes.router(), closed.clone()),
        };
        tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "listening");
        Ok(Self { address, probes, server, listening: closed.drop_guard() })
    }

    /// With the port that was taken, if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A node on Redis and RabbitMQ. It keeps trying while Redis is unreachable, and is `None` if the process is
    /// stopped meanwhile.
    pub async fn connect(&self, settings: &Settings) -> Result<Option<Node>> {
        let (broker, options) = (settings.broker()?, settings.options(None)?);
        let Some(store) = self.persist("waiting for Redis", || settings.redis_store()).await? else { return Ok(None) };
        let node = self.node(settings, store, broker, options);
        let upgraded = self.persist("waiting to convert the namespace", || upgrade_shared(&node.service)).await?;
        Ok(upgraded.map(|()| node))
    }

    /// As [`connect`](Self::connect), with a database in memory if none is given. A namespace that is being copied to a
    /// PostgreSQL is left to that.
    pub async fn connect_alone(&self, settings: &Settings) -> Result<Option<Node>> {
        let Some(node) = self.connect(settings).await? else { return Ok(None) };
        if settings.database.is_some() || copy::is_to_postgres(&node.service.storage).await? {
            return Ok(Some(node));
        }
        let options = Options { database: Some(Database::sqlite(None)), ..settings.options(None)? };
        Ok(Some(self.node(settings, node.service.storage.store().clone(), node.broker, options)))
    }

    /// Repeats a step of starting for as long as its failure may pass. `None` if the process is stopped meanwhile.
    async fn persist<T, F>(&self, waiting: &str, step: impl Fn() -> F + Sync) -> Result<Option<T>>
    where
        F: Future<Output = Result<T>> + Send,
        T: Send,
    {
        let repeat = async {
            let mut failures = 0;
            loop {
                let error = match step().await {
                    Err(error) if error.may_pass() => error,
                    outcome => return outcome,
                };
                if failures == 0 {
                    tracing::warn!(%error, "{waiting}");
                }
                self.probes.readiness.set_trouble(STORE, error);
                tokio::time::sleep(delay::reconnect(failures, fastrand::f64())).await;
                failures += 1;
            }
        };
        self.probes.stop.run_until_cancelled(repeat.boxed()).await.transpose()
    }

    /// A node that needs no server: durable in a folder, or else in memory. It blocks while it reads.
    pub async fn embed(&self, settings: &Settings, folder: Option<&Path>) -> Result<Node> {
        let store = settings.embedded_store(folder)?;
        let mut options = settings.options(folder)?;
        options.archive.get_or_insert_with(Archive::in_memory);
        options.files.get_or_insert_with(FileStore::in_memory);
        if settings.database.is_none() {
            options.database = Some(Database::sqlite(folder.map(|folder| folder.join(SQLITE_FILE)).as_deref()));
        }
        let node = self.node(settings, store, Arc::new(MemoryBroker::new()), options);
        upgrade::run(&node.service.config).await?;
        Ok(node)
    }

    fn node(&self, settings: &Settings, store: Arc<dyn Store>, broker: Arc<dyn Broker>, options: Options) -> Node {
        let Probes { readiness, stop, metrics, .. } = &*self.probes;
        Node {
            readiness: readiness.clone(),
            stop: stop.clone(),
            metrics: metrics.clone(),
            namespace: settings.namespace.as_str().into(),
            ..Node::new(Service::new(store, metrics.observing(options)), broker)
        }
    }

    /// Serves `api` beside the probes, and does `work`, which must end soon after the node stops. Returns when the
    /// node has stopped and the work and the requests in hand are over.
    pub async fn run(self, node: Node, membership: Membership, api: Option<Router>, work: impl Future<Output = ()>) {
        node.readiness.set_trouble(MEMBERSHIP, "starting");
        if membership.needs_broker() {
            node.readiness.set_trouble(BROKER, "starting");
        }
        self.probes.serving.send_replace(Some(Serving::new(&node, api)));
        let roles: Vec<_> = membership.roles.iter().map(|role| role.name()).collect();
        tracing::info!(roles = roles.join(","), namespace = &*node.namespace, "started");

        let live = async {
            futures::join!(work, node.beat(&membership).boxed());
            drop(self.listening);
            self.server.await.ok();
            tokio::time::timeout(GIVING_BACK, node.service.writer.give_back_numbers().boxed()).await.ok();
        };
        let watch = async {
            futures::join!(
                node.watch_store(),
                node.watch_broker(&membership),
                node.watch_database(&membership).boxed(),
                node.watch_configuration(&membership).boxed(),
                node.watch_places(&membership).boxed(),
                node.delete_old_queues(&membership).boxed(),
            )
        };
        let overdue = async {
            node.stop.cancelled().await;
            tokio::time::sleep(DRAIN).await;
        };
        tokio::select! {
            () = live => tracing::info!("stopped"),
            () = overdue => tracing::warn!("stopped with requests or work unfinished"),
            _ = watch => {}
        }
        otlp::stop().await;
    }
}

fn serve(listener: impl Listener<Addr = SocketAddr>, routes: Router, closed: CancellationToken) -> JoinHandle<()> {
    let server = axum::serve(listener, routes).with_graceful_shutdown(closed.cancelled_owned());
    tokio::spawn(async { drop(server.await) })
}

fn heed_signals(stop: CancellationToken) -> std::io::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::spawn(async move {
        let mut next = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
        next().await;
        tracing::info!("finishing the work in hand; a second signal stops at once");
        stop.cancel();
        next().await;
        std::process::exit(1);
    });
    Ok(())
}
