//! The options of a role in a fleet, and starting its process from them.

use std::net::SocketAddr;

use crate::{Logging, Node, Process, Result, Settings, Tls};

/// The options of a role in a fleet, which needs both servers.
#[derive(Clone, clap::Args)]
#[command(mut_arg("redis", |arg| arg.required(true)), mut_arg("amqp", |arg| arg.required(true)))]
pub struct RoleArgs {
    #[command(flatten)]
    pub settings: Settings,
    /// Where to serve HTTP, with /healthz, /readyz and /metrics; port 0 takes a free one
    #[arg(long, env = "CASEWORK_LISTEN", default_value = "127.0.0.1:0", value_name = "ADDR")]
    pub listen: SocketAddr,
    #[command(flatten)]
    pub logging: Logging,
}

impl RoleArgs {
    /// Starts logging, listens, and waits for Redis. `None` if the process is stopped meanwhile.
    pub async fn join(&self) -> Result<Option<(Process, Node)>> {
        self.join_with(None).await
    }

    /// The same, serving HTTPS if there is a certificate.
    pub async fn join_with(&self, tls: Option<Tls>) -> Result<Option<(Process, Node)>> {
        self.logging.install()?;
        let process = Process::start_with(self.listen, tls).await?;
        Ok(process.connect(&self.settings).await?.map(|node| (process, node)))
    }
}
