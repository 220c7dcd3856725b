//! One PostgreSQL server.

use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::sync::LazyLock;

use crate::server::Server;
use crate::tls::Certificates;

pub struct Postgres {
    server: Server,
    port: u16,
    /// The path of the authority's certificate, if the server is secure.
    authority: Option<String>,
}

impl Postgres {
    /// That of every server that `deploy/local` starts.
    pub const PASSWORD: &str = "local-only";

    pub fn start() -> Self {
        let server = Server::new("postgres");
        Self { port: server.start(&["shared_buffers = 32MB"]), server, authority: None }
    }

    /// Starts with TLS, which its URL insists on.
    pub fn start_secure() -> Self {
        let Self { server, port, .. } = Self::start();
        let Certificates { authority, certificate, key } = Certificates::create(server.dir());
        // The key must be the server's user's alone.
        let owner = server.dir().join("postgres/data").metadata().expect("a folder").uid();
        for file in [&certificate, &key] {
            chown(file, Some(owner), None).expect("a file to give away");
            std::fs::set_permissions(file, PermissionsExt::from_mode(0o600)).expect("a file");
        }
        server.kill();
        server.start(&["ssl = on", &format!("ssl_cert_file = '{certificate}'"), &format!("ssl_key_file = '{key}'")]);
        Self { server, port, authority: Some(authority) }
    }

    /// The test binary's common server. Keep to a [`namespace`](crate::namespace), and do it no harm.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(Postgres::start);
        &SHARED
    }

    pub fn url(&self) -> String {
        let tls = self.authority.as_ref().map(|authority| format!("?sslmode=verify-full&sslrootcert={authority}"));
        format!("postgres://casework:{}@127.0.0.1:{}/postgres{}", Self::PASSWORD, self.port, tls.unwrap_or_default())
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Ends all its processes with SIGKILL.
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

    /// What some statements give, with a line for each row and `|` between its columns.
    pub fn sql(&self, script: &str) -> String {
        self.server.client("psql", &["--quiet", "--tuples-only", "--no-align", "--command", script])
    }
}
