//! The processes that a benchmark measures, and removing all that they stored.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use casework_broker::{Broker, RabbitBroker};
use casework_service::engine::Lane;
use casework_store::{Durability, RedisOptions, RedisStore, Store};
use reqwest::Method;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::client::{Client, ClientArgs};

const START: Duration = Duration::from_secs(60);
pub const ADMIN: &str = "bench";
pub const CLERK: &str = "clerk";

#[derive(clap::Args)]
pub struct FleetArgs {
    /// The Redis to measure; without it, the embedded backend in a temporary folder
    #[arg(long, env = "CASEWORK_REDIS", hide_env_values = true, value_name = "URL", requires = "amqp")]
    redis: Option<String>,
    /// The RabbitMQ to measure
    #[arg(long, env = "CASEWORK_AMQP", hide_env_values = true, value_name = "URL", requires = "redis")]
    amqp: Option<String>,
    /// The PostgreSQL to copy to; on the embedded backend, SQLite by default
    #[arg(long, env = "CASEWORK_DATABASE", hide_env_values = true, value_name = "URL")]
    database: Option<String>,
    /// Copy to the database, which otherwise only the workloads that need it do
    #[arg(long)]
    pub copying: bool,
    /// Passed on to the roles
    #[arg(long, env = "CASEWORK_DURABILITY", default_value = "strict", value_parser = casework_runtime::durability())]
    durability: Durability,
    /// Another build of casework to measure, in place of this one
    #[arg(long, value_name = "PATH")]
    program: Option<PathBuf>,
    /// How many API processes to start; only `next` uses more than the first
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    apis: u16,
    /// How many worker processes to start
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    workers: u16,
    /// How many scheduler processes to start
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    schedulers: u16,
    /// Also report the processor time of this local process, such as redis=1234
    #[arg(long = "process", value_name = "NAME=PID", value_parser = named_process)]
    processes: Vec<(String, u32)>,
}

fn named_process(text: &str) -> Result<(String, u32), String> {
    let parts = text.split_once('=').and_then(|(name, pid)| Some((name.into(), pid.parse().ok()?)));
    parts.ok_or_else(|| "expected a name and a process id, such as redis=1234".into())
}

impl FleetArgs {
    fn database(&self) -> Option<&str> {
        if self.copying { self.database.as_deref() } else { Some("none") }
    }

    pub fn backend(&self) -> &'static str {
        if self.redis.is_some() { "redis and rabbitmq" } else { "embedded" }
    }
}

pub struct Fleet<'a> {
    args: &'a FleetArgs,
    namespace: String,
    folder: TempDir,
    /// What its tokens start with. Without any, every caller is an admin.
    secret: Option<String>,
    /// Each with its role and its address. The first serves the API.
    members: Vec<(&'static str, String, Child)>,
    /// Whether any process has become ready, and so has something stored.
    has_started: bool,
}

impl<'a> Fleet<'a> {
    pub fn new(args: &'a FleetArgs, has_tokens: bool) -> Result<Self> {
        let secret = has_tokens.then(|| format!("{:032x}", fastrand::u128(..)));
        let namespace = format!("bench-{:016x}", fastrand::u64(..));
        Ok(Self { args, namespace, folder: tempfile::tempdir()?, secret, members: Vec::new(), has_started: false })
    }

    /// With `has_function` the workers have a Rust function for the action `work`.
    pub async fn start(&mut self, has_function: bool) -> Result<()> {
        if self.args.redis.is_none() {
            ensure!(!has_function, "expected --redis and --amqp for a Rust function, or else --url or a command");
            ensure!(self.args.apis == 1, "expected --redis and --amqp for more than one API");
            return self.add("dev", "dev").await;
        }
        for (role, count) in
            [("api", self.args.apis), ("scheduler", self.args.schedulers), ("worker", self.args.workers)]
        {
            for _ in 0..count {
                self.add(role, if role == "worker" && has_function { "bench-worker" } else { role }).await?;
            }
        }
        Ok(())
    }

    /// The program that is measured. It runs with default settings, whatever this environment says.
    pub fn program(&self) -> Result<Command> {
        let mut command = Command::new(self.args.program.clone().map_or_else(std::env::current_exe, Ok)?);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"CASEWORK_")) {
            command.env_remove(name);
        }
        command.stdin(Stdio::null()).stdout(Stdio::null()).kill_on_drop(true);
        Ok(command)
    }

    async fn add(&mut self, role: &'static str, subcommand: &str) -> Result<()> {
        let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
        let mut command = self.program()?;
        command.args([subcommand, "--listen", &address, "--namespace", &self.namespace, "--log", "warn"]);
        match self.args.redis.as_ref().zip(self.args.amqp.as_ref()) {
            Some((redis, amqp)) => command
                .env("CASEWORK_REDIS", redis)
                .env("CASEWORK_AMQP", amqp)
                .args(["--durability", &format!("{:?}", self.args.durability).to_lowercase()]),
            None => command.arg("--data").arg(self.folder.path()),
        };
        command.envs(self.args.database().map(|database| ("CASEWORK_DATABASE", database)));
        let tokens = |secret| format!("{ADMIN}:admin:{secret}-{ADMIN},{CLERK}:operator:{secret}-{CLERK}");
        command.envs(self.secret.as_ref().map(|secret| ("CASEWORK_TOKEN_LIST", tokens(secret))));
        let mut child =
            command.spawn().with_context(|| format!("{:?} did not start", command.as_std().get_program()))?;

        let (url, began) = (format!("http://{address}"), Instant::now());
        let probe = Client::local(&url, "bench")?;
        while let Err(error) = probe.send(probe.request(Method::GET, "/readyz")).await {
            if child.try_wait()?.is_some() || began.elapsed() > START {
                bail!("`casework {role}` did not become ready: {error:#}");
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        self.members.push((role, url, child));
        self.has_started = true;
        Ok(())
    }

    /// For [`ADMIN`] or [`CLERK`].
    pub fn client(&self, operator: &str) -> Result<Client> {
        let token = self.secret.as_ref().map(|secret| format!("{secret}-{operator}"));
        Client::new(&ClientArgs { server: self.url().into(), token, acting_as: Some(operator.into()), json: false })
    }

    pub fn url(&self) -> &str {
        self.members.first().map_or("", |(_, url, _)| url)
    }

    pub fn api_urls(&self) -> Vec<&str> {
        self.members.iter().take(self.args.apis.into()).map(|(_, url, _)| url.as_str()).collect()
    }

    /// The processes whose use of the machine is reported, by name.
    pub fn processes(&self) -> Vec<(String, u32)> {
        let own = self.members.iter().filter_map(|(role, _, child)| Some((role.to_string(), child.id()?)));
        own.chain(self.args.processes.iter().cloned()).collect()
    }

    /// Ends the processes as a crash would.
    pub async fn kill(&mut self) -> Result<()> {
        for (.., mut child) in self.members.drain(..) {
            child.kill().await?;
        }
        Ok(())
    }

    pub async fn remove(mut self) -> Result<()> {
        self.kill().await?;
        if let Some(url) = self.args.database().filter(|url| self.has_started && *url != "none") {
            let dropped = casework_runtime::postgres(url, &self.namespace)?.destroy().await;
            dropped.with_context(|| format!("the namespace {} was not removed", self.namespace))?;
        }
        let Some((url, amqp)) = self.args.redis.clone().zip(self.args.amqp.as_ref()).filter(|_| self.has_started)
        else {
            return Ok(());
        };
        let remove = async {
            let options =
                RedisOptions { url, namespace: self.namespace.clone(), partitions: 1, durability: Durability::Relaxed };
            RedisStore::connect(options).await?.destroy().await?;
            let broker = RabbitBroker::new(amqp, &self.namespace)?;
            // A build of 0.1.0 also has a queue for each action.
            let actions = ["ping", "cover", "pay"].map(|action| Lane::Action(action.into()));
            for lane in Lane::BUILT_IN.into_iter().chain(actions) {
                broker.delete(&lane.name()).await?;
            }
            anyhow::Ok(())
        };
        remove.await.with_context(|| format!("the namespace {} was not removed", self.namespace))
    }
}
