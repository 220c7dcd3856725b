//! The trace that running work is part of, which the calls that it orders continue.
//!
//! A request's trace goes to the records of its calls and to its signals by key, and comes back to a case with a call's
//! reply or an offered signal. Nothing is stored for work that has none.

use casework_engine::Trace;

tokio::task_local! {
    static CAUSE: Option<Trace>;
}

/// Runs work as a part of a trace, if there is one.
pub fn within<F: Future>(trace: Option<Trace>, work: F) -> impl Future<Output = F::Output> {
    CAUSE.scope(trace, work)
}

pub(crate) fn current() -> Option<Trace> {
    CAUSE.try_with(Clone::clone).ok().flatten()
}
