//! Calls: taking their attempts from an action's backlog, and ending them.
//!
//! casework's own workers and those that pull over HTTP go the same way, so the rules for attempts, rates and breakers
//! are only here. Learn [`take`] first, then [`finish`].

mod breaker;
mod extend;
mod finish;
mod pull;
mod reply;
mod rules;
mod status;
mod take;
mod token;
mod upkeep;
mod wake;

use std::sync::Arc;

pub use extend::{extend, renew};
pub use finish::{finish, try_finish};
pub use pull::{Pull, Pulled, pull};
pub use reply::Reply;
pub use rules::Refused;
pub use status::{BacklogView, GroupView, TakenView, is_served};
pub(crate) use status::{Whereabouts, is_in_hand, locate, next_attempt, show};
pub use take::{Attempt, Terms, Took, take};
pub use token::CallToken;
use tokio::sync::Semaphore;
pub use upkeep::tend;
pub use wake::wait;

use crate::cases::CaseReader;
use crate::jobs::LastTries;

/// The most batches of replies that a process stores at once.
const BATCHES: usize = 16;

/// A process's side of the calls. Clones share it.
#[derive(Clone)]
pub struct Calls {
    reader: CaseReader,
    last_tries: LastTries,
    backlogs: Arc<wake::Backlogs>,
    batches: Arc<Semaphore>,
}

impl Calls {
    pub(crate) fn new(reader: CaseReader, last_tries: LastTries) -> Self {
        Self { reader, last_tries, backlogs: Arc::default(), batches: Arc::new(Semaphore::new(BATCHES)) }
    }
}
