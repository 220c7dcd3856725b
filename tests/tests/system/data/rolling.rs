//! A fleet that is being upgraded one process at a time: two builds whose formats differ by a field, side by side.
//!
//! In a case of the type `Next`, the later build counts its turns in that field, and shows the count as the urgency.

use std::path::PathBuf;
use std::process::Command;

use casework_tests::{Fleet, until};
use futures::future::join_all;

use super::*;

const STEPS: &str = "[{wait: {timer: 50ms}}, {set: {data.n: =data.n + 1}}]";
const ROUNDS: u64 = 3;
const CASES: u64 = 240;

fn build_next_release() -> PathBuf {
    let args = "build --workspace --locked --example next-release --features casework-tests/next-release";
    let mut cargo = Command::new(env!("CARGO"));
    // Cargo gives these to each test. `ring` is rebuilt when they change, and with it everything that uses TLS.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|own| name.to_string_lossy().starts_with(own)) {
            cargo.env_remove(name);
        }
    }
    let built = cargo.args(args.split(' ')).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    Path::new(env!("CARGO_BIN_EXE_casework-under-test")).with_file_name("examples").join("next-release")
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ, and builds the program again"]
async fn two_releases_work_side_by_side_and_lose_nothing() {
    let later = build_next_release();
    let fleet = Fleet::start(env!("CARGO_BIN_EXE_casework-under-test"), 1, 1).await;
    let roles = ["api", "scheduler", "worker"].map(|role| fleet.launch(&[role]).program(&later).start());
    let newer = join_all(roles).await;
    let (old, new) = (fleet.api.api(), newer[0].api());
    let stages = Vec::from_iter((0..ROUNDS).map(|round| format!("{{name: S{round}, steps: {STEPS}}}"))).join(", ");
    new.deploy(&format!("case_types: {{Next: {{stages: [{stages}]}}, Plain: {{stages: [{stages}]}}}}")).await;

    let clients = [(&old, "Plain", "a"), (&new, "Plain", "b"), (&old, "Next", "c"), (&new, "Next", "d")];
    let create = async |(api, case_type, prefix): (&Api, _, _)| {
        for number in 0..CASES / 4 {
            api.create(case_type, &format!("{prefix}{number}"), json!({"n": 0})).await;
        }
    };
    join_all(clients.map(create)).await;
    until("every case is resolved", async || get(&new, "/v1/cases?open=false&limit=0").await["total"] == CASES).await;

    let cases = get(&new, "/v1/cases?limit=1000").await;
    assert_eq!(cases["items"].as_array().unwrap().len() as u64, CASES);
    for case in cases["items"].as_array().unwrap() {
        assert_eq!(case["data"]["n"], ROUNDS, "{case}");
        let is_all_new = case["id"].as_str().unwrap().starts_with('d');
        assert!(!is_all_new || case["urgency"].as_u64().unwrap() > ROUNDS, "the field was lost: {case}");
    }
    assert_eq!(get(&new, "/v1/broken").await["total"], 0);

    let worker = fleet.workers[0].api();
    assert!(worker.metric("casework_jobs_left_to_newer_total").await.unwrap() > 0.0);
    assert!(worker.metric("casework_cases_resolved_total").await.unwrap() > 0.0);
    assert!(fleet.workers[0].log().contains("newer release"));
    assert_eq!(get(&old, "/v1/cases/b0").await, get(&new, "/v1/cases/b0").await);
    assert_refused(old.get("/v1/cases/d0").await, 503, "newer release");
    assert_refused(verb(&old, "d0", "reopen").await, 503, "newer release");
    assert!(get(&old, "/v1/cases?limit=1000").await["left_out"].as_array().unwrap().len() as u64 >= CASES / 4);
}
