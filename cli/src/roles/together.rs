//! Several roles in one process.

use casework_api::Access;
use casework_runtime::{Membership, Node, Process, Role};
use casework_worker::Worker;
use futures::future::try_join_all;
use tokio::task::JoinError;

pub(super) const API_ADDRESS: &str = "127.0.0.1:8080";

/// Starts a scheduler and a worker on a node, with no socket, heartbeat or real clock. They run until the node stops,
/// and the future ends when both have.
pub(crate) fn background(node: &Node, worker: Worker) -> impl Future<Output = ()> + Send + use<> {
    let tasks = [tokio::spawn(casework_scheduler::run(node.clone())), tokio::spawn(worker.run_on(node.clone()))];
    async {
        if let Err(Ok(panic)) = try_join_all(tasks).await.map_err(JoinError::try_into_panic) {
            std::panic::resume_unwind(panic);
        }
    }
}

/// Runs all three roles in a process until its node stops.
pub(crate) async fn serve_all(process: Process, node: Node, worker: Worker, access: Access) {
    let (api, work) = (casework_api::router(node.clone(), access), background(&node, worker));
    process.run(node, Membership::of(&Role::ALL), Some(api), work).await;
}
