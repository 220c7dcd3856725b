//! What is particular to the Redis backend: its refusals, and how it meets faults. The contract suite has the rest.

mod connecting;
mod faults;
mod memory;
mod moving_jobs;
mod outages;
mod pieces;
mod replicas;
mod snapshots;
mod support;
mod syncs;
mod topologies;
