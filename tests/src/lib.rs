//! The harness of casework's whole-system tests, which run the real program and talk to it over HTTP.
//!
//! It never touches a process or a server that it did not start, and leaves none behind. Every call panics on failure.
//! Learn [`Process`] first, then [`Api`] and [`Fleet`].

mod api;
mod fleet;
mod mock;
mod process;

use std::time::{Duration, Instant};

pub use api::{Api, Reply};
pub use fleet::Fleet;
pub use mock::{Answer, Mock, Received};
pub use process::{Launch, Process};

/// Long enough for a debug build on a busy machine. A test that passes never waits it out.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Asks until there is an answer.
pub async fn eventually<T>(what: &str, mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(answer) = ask().await {
            return answer;
        }
        assert!(began.elapsed() < PATIENCE, "waited {PATIENCE:?} in vain for: {what}");
        tokio::time::sleep((began.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(200))).await;
    }
}

/// Waits until a condition holds.
pub async fn until(what: &str, mut is_met: impl AsyncFnMut() -> bool) {
    eventually(what, async || is_met().await.then_some(())).await;
}
