//! The `casework` command: the fleet's roles, the tools for writing an application, and a client for operating one.
//!
//! No rule of the language is here. Learn the private `Command` first; each of its variants is one module.

mod app_files;
mod author;
mod bench;
mod client;
mod demo;
mod import;
mod operate;
mod output;
mod roles;
mod scenario;
mod transfer;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Cases that move through stages and flows, wait on timers, people and each other, and escalate under SLAs.
#[derive(Parser)]
#[command(name = "casework", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the bundled examples with a stream of cases, and serve the dashboard
    Demo(demo::Args),
    #[command(flatten)]
    Role(Box<roles::Command>),
    #[command(flatten)]
    Author(author::Command),
    /// Run scenarios on a virtual clock
    Test(scenario::Args),
    /// Create cases from a CSV or JSON Lines file
    Import(import::Args),
    #[command(flatten)]
    Operate(operate::Command),
    #[command(flatten)]
    Transfer(transfer::Command),
    /// Measure this installation, in a namespace of its own
    Bench(bench::Args),
    #[command(hide = true)]
    BenchWorker(casework_worker::WorkerArgs),
}

/// Exits with 0, 1 for a failure, or 2 for bad usage.
pub fn main() -> ExitCode {
    casework_runtime::install_tls();
    let outcome = match Cli::parse().command {
        Command::Demo(args) => block_on(demo::run(args)),
        Command::Role(command) => block_on(roles::run(*command)),
        Command::Author(command) => block_on(author::run(command, Cli::command)),
        Command::Test(args) => block_on(scenario::run(args)),
        Command::Import(args) => block_on(import::run(args)),
        Command::Operate(command) => block_on(operate::run(command)),
        Command::Transfer(command) => block_on(transfer::run(command)),
        Command::Bench(args) => block_on(bench::run(args)),
        Command::BenchWorker(args) => block_on(bench::function_worker(args)),
    };
    outcome.unwrap_or_else(|error| {
        output::note(format!("error: {error:#}"));
        ExitCode::FAILURE
    })
}

fn block_on(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_background();
    outcome
}
