//! `casework demo`.

use casework_tests::{Fleet, Launch};
use regex::Regex;
use serde_json::Value;

const PROGRAM: &str = env!("CARGO_BIN_EXE_casework-under-test");

async fn assert_finishes(demo: Launch) {
    let mut demo = demo.spawn();
    assert!(demo.exited().await.success());
    for ending in
        [r" L-\d+ is Resolved-Completed", r" O-\d+ is Resolved-Completed", r" CL-\d+ is Resolved-Paid", "Dashboard: "]
    {
        assert!(Regex::new(ending).unwrap().is_match(&demo.log()), "{ending}");
    }
}

#[tokio::test]
async fn with_no_terminal_the_demo_ends_once_its_cases_have_finished() {
    assert_finishes(Launch::new(PROGRAM, &["demo"])).await;
}

#[tokio::test]
async fn a_kept_demo_has_a_past_late_slas_and_broken_items_to_show() {
    let mut demo = Launch::new(PROGRAM, &["demo", "--keep"]).env("CASEWORK_LOG", "info").spawn();
    let api = demo.listening().await;
    for list in ["/v1/slas", "/v1/broken", "/v1/assignments"] {
        api.wait_for(list, |page| page["total"] != 0).await;
    }
    api.wait_for("/v1/clock", |clock| clock["manual"] == false).await;
    let items = |report: &Value| report["items"].as_array().unwrap().clone();
    let days = items(&api.wait_for("/v1/reports/volume", |report| report["lag_ms"] == 0).await);
    assert!(days.iter().filter(|day| day["resolved"] != 0).count() > 15, "{days:?}");
    let past = format!("to={}", days[days.len() - 3]["day"].as_str().unwrap());
    for (report, field, least) in [
        ("stages", "median_ms", 86_400_000),
        ("tasks", "mean_unclaimed_ms", 3_600_000),
        ("slas", "breached", 1),
        ("slas", "met", 3),
    ] {
        let found = items(&api.get(&format!("/v1/reports/{report}?{past}")).await.ok());
        assert!(found.iter().any(|item| item[field].as_u64() >= Some(least)), "{field}: {found:?}");
    }
    assert!(demo.stop().await.success());
}

#[tokio::test]
async fn the_demo_replaces_another_application_only_when_forced() {
    let server = Launch::new(PROGRAM, &["dev", "--memory"]).start().await;
    let api = server.api();
    api.deploy("case_types: {T: {stages: [{name: S}]}}").await;
    let demo = Launch::new(PROGRAM, &["demo", "--seconds", "0", "--server", &api.url]);

    let mut refused = demo.clone().spawn();
    assert_eq!(refused.exited().await.code(), Some(1));
    assert!(refused.log().contains("--force"));
    assert_eq!(api.get("/v1/app").await.ok()["version"], 1);
    assert_finishes(demo.args(&["--force"])).await;
}

#[tokio::test]
#[ignore = "needs Redis and RabbitMQ"]
async fn the_demo_drives_a_fleet() {
    let fleet = Fleet::start(PROGRAM, 2, 2).await;
    assert_finishes(fleet.launch(&["demo", "--seconds", "0", "--server", &fleet.api.api().url])).await;
}
