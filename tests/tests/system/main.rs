//! Tests of the whole system, through the real program.

mod cli;
mod clients;
mod dashboard;
mod data;
mod demo;
mod docs;
mod email;
mod faults;
mod roles;
mod scenarios;
mod signin;
