//! RabbitMQ, as one node or three.

use std::sync::LazyLock;

use crate::PASSWORD;
use crate::server::Server;
use crate::tls::Certificates;

/// A single node with no plugins. It takes some seconds to start, so prefer [`RabbitMq::shared`].
pub struct RabbitMq {
    server: Server,
    port: u16,
    url: String,
}

impl RabbitMq {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Starts with more lines of `rabbitmq.conf`.
    pub fn start_with(configuration: &[&str]) -> Self {
        Self::start_in(Server::new("rabbitmq"), configuration)
    }

    fn start_in(server: Server, configuration: &[&str]) -> Self {
        let port = server.start(configuration);
        Self { server, port, url: format!("amqp://guest:guest@127.0.0.1:{port}/%2f") }
    }

    /// Starts with TLS only, and one user, `casework`, with [`PASSWORD`].
    pub fn start_secure() -> Self {
        let server = Server::new("rabbitmq");
        let Certificates { authority, certificate, key } = Certificates::create(server.dir());
        let port = server.start(&[
            "listeners.tcp = none",
            "listeners.ssl.default = 127.0.0.1:{port}",
            "ssl_options.verify = verify_none",
            &format!("ssl_options.cacertfile = {authority}"),
            &format!("ssl_options.certfile = {certificate}"),
            &format!("ssl_options.keyfile = {key}"),
            "default_user = casework",
            &format!("default_pass = {PASSWORD}"),
        ]);
        Self { server, port, url: format!("amqps://casework:{PASSWORD}@127.0.0.1:{port}/%2f?cacert={authority}") }
    }

    /// The test binary's common server. Keep to a [`namespace`](crate::namespace), and do it no harm.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<RabbitMq> = LazyLock::new(RabbitMq::start);
        &SHARED
    }

    pub fn url(&self) -> String {
        self.url.clone()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Ends the server with SIGKILL.
    pub fn kill(&self) {
        self.server.kill();
    }

    /// Sends a signal such as `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        self.server.signal(name);
    }

    /// Kills the server if it is running, and starts it with the same port, configuration and data.
    pub fn restart(&self) {
        self.server.kill();
        self.server.start(&[]);
    }

    /// Kills the server if it is running, and starts an empty one on the same port.
    pub fn wipe(&self) {
        self.server.wipe();
        self.server.start(&[]);
    }

    /// What `rabbitmqctl ARGS` prints, trimmed, without banners or table headers.
    pub fn ctl(&self, args: &[&str]) -> String {
        self.server.client("rabbitmqctl", &[&["--silent"], args].concat())
    }
}

/// A cluster of three nodes.
pub struct RabbitCluster {
    nodes: [RabbitMq; 3],
    _epmd: Server,
}

impl RabbitCluster {
    /// Returns once all three have joined. Each has these lines in its `rabbitmq.conf`.
    pub fn start_with(configuration: &[&str]) -> Self {
        let epmd = Server::new("epmd");
        epmd.start(&[]);
        // One at a time, as on a busy machine two that start together can take minutes.
        let nodes = [(); 3].map(|()| {
            let server = Server::new("rabbitmq");
            epmd.join(&server);
            RabbitMq::start_in(server, configuration)
        });
        Self { nodes, _epmd: epmd }
    }

    pub fn url(&self) -> String {
        let hosts = self.nodes.each_ref().map(|node| format!("127.0.0.1:{}", node.port));
        format!("amqp://guest:guest@{}/%2f", hosts.join(","))
    }

    pub fn nodes(&self) -> &[RabbitMq] {
        &self.nodes
    }
}
