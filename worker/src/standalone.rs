//! A worker as a whole program.

use std::process::ExitCode;

use casework_runtime::{Membership, Node, Result, Role, RoleArgs};
use clap::Parser;
use futures::FutureExt;

use crate::Worker;

/// Runs jobs and calls actions
#[derive(Parser)]
pub struct WorkerArgs {
    #[command(flatten)]
    role: RoleArgs,
    /// Take work from these queues only
    #[arg(long, env = "CASEWORK_QUEUES", value_delimiter = ',', value_name = "A,B")]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    queues: Vec<String>,
}

impl Worker {
    /// Runs as `casework worker` does: with the same options and variables, the same probes and metrics, and the same
    /// draining on SIGTERM. Return the result from `main`.
    pub async fn run(self) -> ExitCode {
        match self.run_with(WorkerArgs::parse()).await {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("error: {error}");
                ExitCode::FAILURE
            }
        }
    }

    /// As [`run`](Self::run), for a program that has options of its own. `--queues` replaces [`queues`](Self::queues).
    pub async fn run_with(self, WorkerArgs { role, queues }: WorkerArgs) -> Result<()> {
        let worker = if queues.is_empty() { self } else { self.queues(queues) };
        let Some((process, node)) = role.join().await? else { return Ok(()) };
        let membership =
            Membership { queues: worker.queues.clone().unwrap_or_default(), ..Membership::of(&[Role::Worker]) };
        warn_of_unknown(&node, &membership.queues).await;
        process.run(node.clone(), membership, None, worker.run_on(node).boxed()).await;
        Ok(())
    }
}

/// Warns of queues that are not deployed. That is no error, as workers may be rolled out before the
/// application that has their queue.
async fn warn_of_unknown(node: &Node, queues: &[String]) {
    let Ok(snapshot) = node.service.config.refresh().await else { return };
    for error in queues.iter().filter_map(|queue| snapshot.check_queue(queue).err()) {
        tracing::warn!(%error, "a queue will be served only once it is deployed");
    }
}
