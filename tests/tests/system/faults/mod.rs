//! Faults on real processes and servers, under load, with every case checked afterwards.
//!
//! [`workload`] makes the load, [`check`] judges it, [`rig`] is the fleet that it runs on, over [`servers`], and
//! [`fault`] is what goes wrong. `docs/contributing.md` says which scenario shows which guarantee.

mod chaos;
mod check;
mod clients;
mod database;
mod fault;
mod fuzz;
mod growth;
mod halfway;
mod limits;
mod memory;
mod outages;
mod pressure;
mod rabbit_cluster;
mod reshard;
mod rig;
mod servers;
mod workload;

use std::path::PathBuf;
use std::str::FromStr;

use serde_json::Value;

/// Scenarios mostly wait, so a test runs several at once. Each has a thread, which bears its name and may block.
macro_rules! together {
    ($($scenario:ident),+ $(,)?) => {
        std::thread::scope(|scope| {
            $(std::thread::Builder::new()
                .name(stringify!($scenario).into())
                .spawn_scoped(scope, || $crate::faults::run($scenario()))
                .unwrap();)+
        })
    };
}
use together;

/// The load and the mock have the runtime's threads, so they go on while the scenario blocks on a server.
fn run(scenario: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap().block_on(scenario);
}

/// A measurement, which `--nocapture` shows.
fn report(text: impl std::fmt::Display) {
    println!("{}: {text}", std::thread::current().name().unwrap_or_default());
}

fn items(list: &Value) -> &[Value] {
    list["items"].as_array().unwrap()
}

fn setting<T: FromStr>(name: &str, default: T) -> T {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} cannot be {text:?}"));
    std::env::var(name).map_or(default, parse)
}

fn program() -> PathBuf {
    setting("CASEWORK_BIN", env!("CARGO_BIN_EXE_casework-under-test").into())
}
