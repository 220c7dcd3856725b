//! What a worker logs about its actions: enough to notice trouble, however many calls have it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use casework_service::engine::shorten;
use casework_service::model::{Action, Configured, Name};
use tokio::time::Instant;

/// How long a failure that has been logged is not logged again.
const QUIET: Duration = Duration::from_secs(60);
/// Different failures of one action that are logged in that time, as a function's errors may each name their case.
const MOST_FAILURES: usize = 10;

#[derive(Default)]
pub(crate) struct Warnings {
    failures: Mutex<BTreeMap<Name, BTreeMap<String, Instant>>>,
    /// Actions, each with a variable that it lacks.
    variables: Mutex<BTreeSet<(Name, String)>>,
}

impl Warnings {
    pub fn failed_for_good(&self, action: &Name, error: &str) {
        let error = shorten(error.into(), 300);
        if self.is_new(action, &error, Instant::now()) {
            tracing::warn!(%action, error, "a call has failed for good; more like it go unlogged for a minute");
        }
    }

    fn is_new(&self, action: &Name, error: &str, now: Instant) -> bool {
        let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
        let recent = failures.entry(action.clone()).or_default();
        recent.retain(|_, logged| now < *logged + QUIET);
        let is_new = recent.len() < MOST_FAILURES && !recent.contains_key(error);
        if is_new {
            recent.insert(error.into(), now);
        }
        is_new
    }

    pub fn check_environment(&self, action: &Action) {
        let mut known = self.variables.lock().unwrap_or_else(PoisonError::into_inner);
        let smtp = action.smtp.iter().flat_map(|smtp| [&smtp.url, &smtp.from]);
        for configured in action.url.iter().chain(smtp).chain(action.headers.iter().map(|(_, value)| value)) {
            if let Configured::Env(variable) = configured
                && std::env::var(variable).is_err()
                && known.insert((action.name.clone(), variable.to_string()))
            {
                tracing::warn!(action = %action.name, %variable, "an action needs a variable that this worker lacks");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_logged_once_a_minute() {
        let (warnings, start) = (Warnings::default(), Instant::now());
        let is_new = |error, now| warnings.is_new(&"pay".into(), error, now);
        assert!(is_new("503", start) && is_new("404", start));
        assert!(!is_new("503", start + QUIET / 2));
        assert!(is_new("503", start + QUIET));
    }
}
