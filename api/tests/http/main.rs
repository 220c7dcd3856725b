//! The HTTP interface, in process, over an embedded store with a scheduler, a worker and a manual clock.

mod access;
mod app;
mod audit;
mod calls;
mod cases;
mod changes;
mod errors;
mod export;
mod idempotency;
mod keys;
mod large;
mod limits;
mod lists;
mod names;
mod openapi;
mod operations;
mod options;
mod pulled;
mod queues;
mod redact;
mod signals;
mod stored;
mod support;
mod verbs;
mod why;
