//! Copying cases to the database. Its failures leave the worker ready, as no case's work depends on it.

use std::time::Duration;

use casework_runtime::Node;
use casework_service::copy;

/// How often a worker with no database looks whether the namespace still has one.
const LOOK: Duration = Duration::from_secs(60);

/// Runs until the node stops. A round that is cut short leaves nothing half done.
pub(crate) async fn run(node: Node) {
    let (reader, mut failures) = (&node.service.reader, 0);
    if reader.database().is_none() {
        return node.stop.run_until_cancelled(watch(&node)).await.unwrap_or_default();
    }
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

async fn watch(node: &Node) {
    let mut last_look = None;
    loop {
        tokio::time::sleep(LOOK).await;
        if let Err(error) = Box::pin(copy::detach_if_abandoned(&node.service.reader, &mut last_look)).await {
            tracing::debug!(%error, "an abandoned database was not looked for");
        }
    }
}
