//! The application that every run deploys.

use casework_service::model::Files;

/// The application comes in this many editions, which differ only in being different versions.
pub const EDITIONS: u64 = 2;

pub fn application(edition: u64) -> Files {
    let text = format!("{}settings: {{edition: {edition}}}\n", include_str!("workload/application.yaml"));
    [("application.yaml".to_owned(), text)].into()
}
