//! Jobs: dispatching them for the broker, and running the ones that a worker receives.

mod breaker;
mod calls;
mod dispatch;
mod message;
mod pace;
mod runner;

pub use calls::{Attempt, Calls, take_calls};
pub(crate) use dispatch::recall;
pub use dispatch::{Dispatch, depths, dispatch_deferred, dispatch_due, recover};
pub use message::FlightMessage;
pub use pace::dispatch_paced;
pub(crate) use pace::pace_opens;
pub use runner::Runner;
