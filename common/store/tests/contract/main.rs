//! What every [`Store`](casework_store::Store) must do, run against each backend.
//!
//! To cover a backend, implement [`rig::Backend`] and name it in a `contract!`.

#[macro_use]
mod suite;

mod backlog_rig;
mod backlogs;
mod byte_limits;
mod commits;
mod depths;
mod differential;
mod differential_backlogs;
mod dispatch;
mod dumps;
mod group_limits;
mod hints;
mod index;
mod leases;
mod mail;
mod on_embedded;
mod on_redis;
mod recovery;
mod rig;
