//! The HTTP interface, in process, over an embedded store with a scheduler, a worker and a manual clock.

mod access;
mod app;
mod cases;
mod errors;
mod export;
mod idempotency;
mod limits;
mod lists;
mod operations;
mod options;
mod queues;
mod support;
mod verbs;
mod why;
