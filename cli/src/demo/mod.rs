//! `casework demo`: the bundled examples, with made-up customers, staff and suppliers. All that they do goes through the API.

mod app;
mod arrivals;
mod desk;
mod past;
mod services;
mod staff;
mod story;

use std::io::{IsTerminal, stdin, stdout};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use casework_api::Access;
use casework_runtime::{Logging, Node, Process, postgres};
use casework_service::database::Database;
use casework_worker::Worker;
use tokio::time::{Instant, sleep_until, timeout};

use self::arrivals::Ledger;
use self::desk::Desk;
use crate::output::{note, print};
use crate::roles::serve_all;

const PORT: u16 = 8080;
/// Long enough for an SLA to be late and the first outage to break a call.
const SHORTEST_RUN: u32 = 10;
/// The followed cases take a few seconds. This allows for a slow machine, or a visitor's lock.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Args {
    /// End after this long, or once the followed cases have finished [default: on a terminal never, otherwise 10]
    #[arg(long, value_name = "N")]
    seconds: Option<u32>,
    /// Keep serving until Ctrl-C, even with no terminal
    #[arg(long, conflicts_with = "seconds")]
    keep: bool,
    /// The loopback address of the dashboard [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, env = "CASEWORK_LISTEN", value_name = "ADDR")]
    listen: Option<SocketAddr>,
    // This is not read from the environment, as the demo deploys over whatever is there.
    /// Drive the fleet whose API is here. Its workers must be on this machine, to reach the examples' actions
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// An admin's delegate token, if that fleet has tokens
    #[arg(long, env = "CASEWORK_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Deploy the examples even over another application
    #[arg(long, requires = "server")]
    force: bool,
    // Nor is this, as it names a fleet's database there.
    /// Copy the cases to this PostgreSQL, in place of SQLite. Its schema `casework_demo` is replaced
    #[arg(long, value_name = "URL", conflicts_with = "server")]
    database: Option<String>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    if let Some(server) = args.server.clone() {
        let desk = Desk { server, token: args.token.clone() };
        tokio::select! {
            outcome = show(&args, &desk, None) => outcome?,
            outcome = tokio::signal::ctrl_c() => outcome?,
        }
        return Ok(ExitCode::SUCCESS);
    }

    let mut logging = Logging::default();
    logging.log = std::env::var("CASEWORK_LOG").ok().or(Some("error".into()));
    logging.install()?;
    let database = args.database.as_ref().map_or(Ok(Database::sqlite(None)), |url| postgres(url, "casework_demo"))?;
    database.destroy().await?;
    let node = Node::in_memory_with(database);
    let process = listen(&node, args.listen).await?;
    let desk = Desk { server: format!("http://{}", process.address()), token: None };
    let serving = tokio::spawn(serve_all(process, node.clone(), Worker::new(), Access::open()));
    let outcome = node.stop.run_until_cancelled(show(&args, &desk, Some(&node))).await;
    node.stop.cancel();
    serving.await?;
    outcome.transpose()?;
    Ok(ExitCode::SUCCESS)
}

async fn listen(node: &Node, address: Option<SocketAddr>) -> Result<Process> {
    if let Some(address) = address {
        ensure!(
            address.ip().is_loopback(),
            "expected a loopback address, as the demo has no tokens, found {address}: to share it, start \
             `casework dev` with tokens and name that with --server"
        );
        return Ok(Process::around(node, address).await?);
    }
    match Process::around(node, (Ipv4Addr::LOCALHOST, PORT).into()).await {
        Err(casework_runtime::Error::Listen { .. }) => {
            Ok(Process::around(node, (Ipv4Addr::LOCALHOST, 0).into()).await?)
        }
        process => Ok(process?),
    }
}

/// Returns when the demo is over, which may be never. Only its `own` node gets a past, as a fleet's clock cannot be moved.
async fn show(args: &Args, desk: &Desk, own: Option<&Node>) -> Result<()> {
    let is_watched = stdin().is_terminal() && stdout().is_terminal();
    let seconds = args.seconds.or((!args.keep && !is_watched).then_some(SHORTEST_RUN));
    let client = desk.client(None)?;
    app::check_server(&client, args.force).await?;
    if let Some(node) = own {
        print("Running the last three months of cases, for the dashboard's Insights.")?;
        past::play(&node.service.config, desk).await?;
    }
    app::deploy(&client, services::start().await?).await?;

    let dashboard = format!("Dashboard: {}/", client.address());
    print(format!("Three example applications are deployed, with their days shortened to seconds.\n{dashboard}"))?;
    let (began, ledger) = (Instant::now(), Ledger::open(desk).await?);
    let narrate = async {
        let told = timeout(PATIENCE, story::tell(&client, &ledger.followed, is_watched && seconds.is_none())).await;
        let told = told.ok().with_context(|| format!("the followed cases did not finish within {PATIENCE:?}"));
        match told.flatten() {
            Err(error) if seconds.is_none() => note(format!("warning: {error:#}")),
            told => told?,
        }
        sleep_until(began + Duration::from_secs(seconds.unwrap_or(SHORTEST_RUN).into())).await;
        story::totals(&client).await?;
        if seconds.is_some() {
            return print("\nThe three cases finished. `casework demo --keep` stays up, with its dashboard.");
        }
        print(format!("\nCases keep arriving, and some tasks are left for you. Ctrl-C ends the demo.\n{dashboard}"))?;
        std::future::pending().await
    };
    tokio::select! {
        outcome = narrate => outcome,
        outcome = async { tokio::try_join!(ledger.fill(), staff::work(desk, &ledger)) } => outcome.map(drop),
    }
}
