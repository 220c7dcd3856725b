//! Has the store split the keys that have grown large, so that a Redis Cluster can always be resharded.

use std::time::Duration;

use casework_runtime::Node;
use casework_store::{Error, Partition, Store};
use tokio::time::{Instant, sleep};

const BETWEEN_LOOKS: Duration = Duration::from_secs(5);

pub(crate) async fn run(node: Node) {
    let storage = &node.service.storage;
    let look = async {
        loop {
            for partition in storage.partitions().filter(|partition| !storage.is_down(*partition)) {
                match split(storage.store().as_ref(), partition).await {
                    // The health check reports outages.
                    Ok(()) | Err(Error::Unreachable(_)) => {}
                    Err(error) => {
                        tracing::warn!(%error, partition = partition.0, "cannot split the store's large keys")
                    }
                }
            }
            sleep(BETWEEN_LOOKS).await;
        }
    };
    node.stop.run_until_cancelled(look).await;
}

/// It rests as long as each step took, which leaves Redis at least half of its time.
async fn split(store: &dyn Store, partition: Partition) -> Result<(), Error> {
    loop {
        let started = Instant::now();
        if !store.split_keys(partition).await? {
            return Ok(());
        }
        sleep(started.elapsed()).await;
    }
}
