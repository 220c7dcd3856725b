//! The fleet's three roles, apart or in one process.

mod dev;
mod redeploy;
mod together;

use std::process::ExitCode;

use anyhow::Result;
use casework_api::AccessArgs;
use casework_runtime::{Membership, Role, RoleArgs, TlsArgs};
use casework_worker::{Worker, WorkerArgs};

use self::together::API_ADDRESS;
pub(crate) use self::together::{background, serve_all};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the API, a scheduler and a worker in one process, and redeploy when a file changes
    Dev(dev::Args),
    /// Serve the HTTP API and the dashboard
    Api(ApiArgs),
    /// Find due jobs in Redis and publish them to RabbitMQ
    Scheduler(RoleArgs),
    /// Run jobs and call actions
    Worker(WorkerArgs),
}

#[derive(clap::Args)]
#[command(mut_arg("listen", |arg| arg.default_value(API_ADDRESS)))]
pub struct ApiArgs {
    #[command(flatten)]
    role: RoleArgs,
    #[command(flatten)]
    access: AccessArgs,
    #[command(flatten)]
    tls: TlsArgs,
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Dev(args) => return dev::run(args).await,
        Command::Api(ApiArgs { role, access, tls }) => {
            let access = access.access(role.listen)?;
            if let Some((process, node)) = role.join_with(tls.load()?).await? {
                let api = casework_api::router(node.clone(), access);
                process.run(node, Membership::of(&[Role::Api]), Some(api), async {}).await;
            }
        }
        Command::Scheduler(role) => {
            if let Some((process, node)) = role.join().await? {
                let work = casework_scheduler::run(node.clone());
                process.run(node, Membership::of(&[Role::Scheduler]), None, work).await;
            }
        }
        Command::Worker(args) => Worker::new().run_with(args).await?,
    }
    Ok(ExitCode::SUCCESS)
}
