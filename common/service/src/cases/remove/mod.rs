//! Taking resolved families out of the store: into the archive when their `retain` has passed, or for good by a purge.
//!
//! Both lease the whole family, in chunks, before they judge it. Then they remove it a chunk to a commit, children
//! before parents, so that whatever a crash leaves can still be found from the top. Before the first chunk goes the
//! family is [sealed](seal), so that what is left cannot be reopened in the meantime.

mod answers;
mod family;
pub(crate) mod purge;
pub(crate) mod retire;
mod seal;
mod traces;

pub(crate) use family::archived_children;
pub(crate) use seal::check_not_leaving;
