//! casework's storage: records, mailboxes, due times, leases, backlogs and indexes, on Redis or embedded.
//!
//! It knows nothing of cases: no rule of the language is here or in Lua. Learn [`Store`] first, then [`Commit`].

mod backlog;
mod embedded;
mod port;
mod redis;

pub use backlog::*;
pub use embedded::EmbeddedStore;
pub use port::*;

pub use self::redis::{Durability, RedisOptions, RedisStore};

/// The layout of a namespace, which changes only if records must be converted. A store in a newer one is refused.
pub const FORMAT: u32 = 2;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The outcome of a write is unknown.
    #[error("the store is unreachable: {0}")]
    Unreachable(String),
    #[error("the lease has expired, or what was read under it has changed")]
    Fenced,
    #[error("the store is out of memory: raise Redis's maxmemory, or purge resolved cases")]
    Full,
    /// A setting, version or format that casework refuses to work with, and the fix.
    #[error("{0}")]
    Refused(String),
    #[error("the store holds something unexpected: {0}")]
    Corrupt(String),
}
