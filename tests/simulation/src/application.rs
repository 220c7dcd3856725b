//! The application that every run deploys.

use casework_service::model::Files;

/// The application comes in this many editions, which differ in the queue of the action `roam`.
pub const EDITIONS: u64 = 2;

pub fn application(edition: u64) -> Files {
    let text = include_str!("workload/application.yaml").replace("ROAMING", ["metered", "guarded"][edition as usize]);
    [("application.yaml".to_owned(), text)].into()
}
