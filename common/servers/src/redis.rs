//! One Redis server.

use std::sync::LazyLock;

use crate::PASSWORD;
use crate::server::Server;
use crate::tls::Certificates;

/// A durable Redis: `appendonly yes`, `appendfsync always`, no eviction.
pub struct Redis {
    server: Server,
    port: u16,
    /// The path of the authority's certificate, if the server is secure.
    authority: Option<String>,
}

impl Redis {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Starts with more lines of `redis.conf`, which override the defaults.
    pub fn start_with(configuration: &[&str]) -> Self {
        let server = Server::new("redis");
        Self { port: server.start(configuration), server, authority: None }
    }

    /// Starts with TLS only and [`PASSWORD`].
    pub fn start_secure() -> Self {
        let server = Server::new("redis");
        let Certificates { authority, certificate, key } = Certificates::create(server.dir());
        let port = server.start(&[
            "port 0",
            "tls-port {port}",
            "tls-auth-clients no",
            &format!("tls-cert-file \"{certificate}\""),
            &format!("tls-key-file \"{key}\""),
            &format!("requirepass {PASSWORD}"),
        ]);
        Self { server, port, authority: Some(authority) }
    }

    /// The test binary's common server. Keep to a [`namespace`](crate::namespace), and do it no harm.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Redis> = LazyLock::new(Redis::start);
        &SHARED
    }

    pub fn url(&self) -> String {
        match &self.authority {
            None => format!("redis://{}", self.address()),
            Some(authority) => format!("rediss://:{PASSWORD}@{}?cacert={authority}", self.address()),
        }
    }

    /// Runs the manual's `ACL SETUSER` line, and returns the URL of that user.
    pub fn add_documented_user(&self) -> String {
        let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/configuration.md");
        let page = std::fs::read_to_string(page).expect("the manual");
        let line = page.lines().find(|line| line.starts_with("ACL SETUSER casework ")).expect("a documented user");
        assert_eq!(self.cli(&Vec::from_iter(line.replace("PASSWORD", PASSWORD).split(' '))), "OK");
        format!("redis://casework:{PASSWORD}@{}", self.address())
    }

    /// How many replicas have confirmed something, which is when casework begins to wait for one.
    pub fn confirming_replicas(&self) -> usize {
        // Waiting for more replicas than there are has the primary ask them all for their offsets.
        self.cli(&["wait", "9", "10"]);
        let info = self.cli(&["info", "replication"]);
        info.lines().filter(|line| line.contains("state=online") && !line.contains("offset=0,")).count()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn pid(&self) -> u32 {
        self.server.pid()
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

    /// What `redis-cli ARGS` prints, trimmed. An error reply is returned as text.
    pub fn cli(&self, args: &[&str]) -> String {
        let login = match &self.authority {
            None => vec![],
            Some(authority) => vec!["--tls", "--cacert", authority, "-a", PASSWORD],
        };
        self.server.client("redis-cli", &[&login, args].concat())
    }

    pub(crate) fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }
}
