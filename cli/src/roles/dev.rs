//! `casework dev`: everything in one process.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use casework_api::AccessArgs;
use casework_runtime::{Logging, Node, Process, Settings, TlsArgs};
use casework_service::calendar::Instant;
use casework_service::{commands, queries};
use casework_worker::Worker;
use clap::error::ErrorKind;

use super::redeploy::Source;
use super::together::{API_ADDRESS, serve_all};
use crate::operate::nobody_asks;
use crate::output;

const DATA: &str = ".casework/data";

#[derive(clap::Args)]
pub struct Args {
    /// The application's folder or file; without one it starts with what was deployed before
    app: Option<PathBuf>,
    /// Keep everything in this folder [default: .casework/data, unless --redis and --amqp are given]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Keep everything in memory, and lose it on exit
    #[arg(long, conflicts_with = "data")]
    memory: bool,
    /// Start a manual clock at this time, such as 2027-01-04T09:00:00Z
    #[arg(long, value_name = "TIME")]
    clock: Option<Instant>,
    /// Where to serve the API and the dashboard; port 0 takes a free one
    #[arg(long, env = "CASEWORK_LISTEN", default_value = API_ADDRESS, value_name = "ADDR")]
    listen: SocketAddr,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    access: AccessArgs,
    #[command(flatten)]
    tls: TlsArgs,
    #[command(flatten)]
    logging: Logging,
}

enum Backend<'a> {
    Servers,
    /// In a folder, or else in memory.
    Embedded(Option<&'a Path>),
}

impl Args {
    /// `--memory` and `--data` beat URLs that come from the environment, and conflict with those that were typed.
    fn backend(&self) -> Result<Backend<'_>, &'static str> {
        let Settings { redis, amqp, .. } = &self.settings;
        if self.memory || self.data.is_some() {
            let is_typed = |url: &Option<String>, variable| *url != std::env::var(variable).ok();
            if is_typed(redis, "CASEWORK_REDIS") || is_typed(amqp, "CASEWORK_AMQP") {
                return Err("expected either --redis and --amqp, or one of --data and --memory, found both kinds");
            }
            return Ok(Backend::Embedded(self.data.as_deref()));
        }
        match (redis, amqp) {
            (Some(_), Some(_)) => Ok(Backend::Servers),
            (None, None) => Ok(Backend::Embedded(Some(Path::new(DATA)))),
            _ => Err("expected both --redis and --amqp (or CASEWORK_REDIS and CASEWORK_AMQP) or neither, found one"),
        }
    }
}

pub async fn run(mut args: Args) -> Result<ExitCode> {
    // The environment's database belongs with the environment's Redis.
    if (args.memory || args.data.is_some()) && args.settings.database == std::env::var("CASEWORK_DATABASE").ok() {
        args.settings.database.take_if(|_| std::env::var_os("CASEWORK_REDIS").is_some());
    }
    let usage = |problem| clap::Error::raw(ErrorKind::ArgumentConflict, format!("{problem}\n")).exit();
    let backend = args.backend().unwrap_or_else(usage);
    let access = args.access.access(args.listen)?;
    let tls = args.tls.load()?;
    let scheme = if tls.is_some() { "https" } else { "http" };
    let limits = args.settings.limits()?;
    let source = args.app.as_deref().map(|app| Source::read(app, limits)).transpose()?;
    args.logging.install()?;

    let process = Process::start_with(args.listen, tls).await?;
    let node = match backend {
        Backend::Embedded(folder) => process.embed(&args.settings, folder).await?,
        Backend::Servers => match process.connect_alone(&args.settings).await? {
            Some(node) => node,
            None => return Ok(ExitCode::SUCCESS),
        },
    };
    if let Some(time) = args.clock {
        commands::start_manual_clock(&node.service.config, time).await?;
    }
    if let Some(time) = node.service.config.refresh().await?.manual_time() {
        tracing::info!(now = %time, "the clock is manual: POST /v1/clock moves it");
    }
    if let Some(source) = source {
        if !source.deploy(&node.service).await? {
            return Ok(ExitCode::FAILURE);
        }
        tokio::spawn(source.watch(node.clone()));
    }
    tokio::spawn(warn_of_unserved_actions(node.clone()));
    output::print(format_args!("Dashboard: {scheme}://{}/", process.address()))?;
    serve_all(process, node, Worker::new(), access).await;
    Ok(ExitCode::SUCCESS)
}

/// Warns each time that an action's calls begin to wait for a worker that is not there. Its case would just stand still.
async fn warn_of_unserved_actions(node: Node) {
    let mut known = BTreeSet::new();
    while node.stop.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await.is_some() {
        if node.service.config.snapshot().catalog.unpinned.actions.values().any(|action| action.is_pulled())
            && let Ok(queues) = queries::queues(&node.service.reader).await
        {
            let unserved = BTreeSet::from_iter(queues.into_iter().flat_map(|queue| queue.unserved_actions));
            unserved.difference(&known).for_each(|action| tracing::warn!("{}", nobody_asks(action)));
            known = unserved;
        }
    }
}
