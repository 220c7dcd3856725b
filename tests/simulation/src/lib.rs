//! casework's simulator: the real engine, service, scheduler and worker, over the embedded store and the in-process
//! broker, with faults between each process and the two of them.
//!
//! It never uses a thread, a socket or the system's clock within a run, so a seed replays one exactly. Learn
//! [`simulate`] first, then [`World`], on which a test can force one race with [`World::trap`].

mod accounts;
mod application;
mod broker;
pub mod check;
mod fault;
mod link;
mod nemesis;
mod process;
mod run;
mod start;
mod store;
mod trace;
mod violation;
pub mod workload;
mod world;

pub use fault::{Fault, Phase, Point, Step, Trap};
pub use process::{Process, Role};
pub use run::{Report, simulate};
pub use trace::{millis, seconds};
pub use world::World;
