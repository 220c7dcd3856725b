//! Copying cases to the database. Its failures leave the worker ready, as no case's work depends on it.

use casework_runtime::Node;
use casework_service::copy;

/// Runs until the node stops. A round that is cut short leaves nothing half done.
pub(crate) async fn run(node: Node) {
    let (reader, mut failures) = (&node.service.reader, 0);
    while let Some(outcome) = node.stop.run_until_cancelled(Box::pin(copy::step(reader))).await {
        node.metrics.note_copying(outcome.is_ok());
        match outcome {
            Ok(step) => {
                if std::mem::take(&mut failures) > 0 {
                    tracing::info!("copying to the database again");
                }
                node.stop.run_until_cancelled(copy::pause(reader, step)).await;
            }
            Err(error) => {
                // About once a minute.
                if failures % 30 == 0 {
                    tracing::warn!(%error, "cannot copy to the database, and will try until it works");
                }
                node.rest(failures).await;
                failures += 1;
            }
        }
    }
}
