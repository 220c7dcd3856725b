//! Seeded runs, and a test that forces each race. Every test ends with all the checkers.

mod bounded_turns;
mod bulk;
mod calls;
mod cascades;
mod clocks;
mod exclusive;
mod full_store;
mod keys;
mod partitions;
mod pulled;
mod purges;
mod resending;
mod round_trips;
mod seeds;
mod support;
mod undos;
mod unknown_outcomes;
mod wake_ups;
