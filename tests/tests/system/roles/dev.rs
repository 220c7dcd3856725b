//! `casework dev` on the embedded backend.

use std::fs;
use std::sync::atomic::{AtomicU32, Ordering};

use casework_tests::{Answer, Mock, until};
use serde_json::json;
use tempfile::TempDir;

use super::{app, casework};

fn waiting(timer: &str) -> String {
    format!("case_types:\n  Order:\n    stages: [{{name: Only, steps: [{{wait: {{timer: {timer}}}}}]}}]\n")
}

#[tokio::test]
async fn a_killed_dev_comes_back_with_its_cases_and_its_clock() {
    let mut dev = casework(&["dev", "--clock", "2027-01-04T09:00:00Z"]).start().await;
    let api = dev.api();
    assert!(dev.log().contains(&format!("Dashboard: {}/", api.url)));
    api.deploy(&waiting("2d")).await;
    api.create("Order", "a", json!({})).await;
    api.post("/v1/clock", json!({"advance": "1d"})).await.ok();

    dev.restart().await;
    assert_eq!(api.get("/v1/clock").await.ok()["now"], "2027-01-05T09:00:00.000Z");
    api.post("/v1/clock", json!({"advance": "1d"})).await.ok();
    assert_eq!(api.get("/v1/cases/a").await.ok()["resolved_at"], "2027-01-06T09:00:00.000Z");
}

#[tokio::test]
async fn a_changed_file_is_deployed_and_an_invalid_one_is_not() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("app.yaml");
    fs::write(&file, waiting("1d")).unwrap();
    let dev = casework(&["dev", "--memory", "."]).dir(folder.path()).start().await;
    let api = dev.api();
    assert_eq!(api.get("/v1/app").await.ok()["version"], 1);

    fs::write(&file, waiting("soon")).unwrap();
    dev.logged("the last version stays").await;
    assert!(dev.log().contains("app.yaml:3:"));
    assert_eq!(api.create("Order", "a", json!({})).await["version"], 1);

    fs::write(&file, waiting("2d") + "queues: {idle: {rate: 1/s}}").unwrap();
    dev.logged("warning: `rate` has no effect").await;
    api.wait_for("/v1/app", |app| app["version"] == 2).await;
}

#[tokio::test]
async fn an_invalid_application_stops_the_start() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("app.yaml"), waiting("soon")).unwrap();
    let mut dev = casework(&["dev", "--memory", "app.yaml"]).dir(folder.path()).spawn();
    assert_eq!(dev.exited().await.code(), Some(1));
    assert!(dev.log().contains("app.yaml:3:"));
}

#[tokio::test]
async fn memory_beats_the_urls_in_the_environment_and_leaves_no_file() {
    let folder = TempDir::new().unwrap();
    let launch = casework(&["dev", "--memory"]).env("CASEWORK_REDIS", "unused").env("CASEWORK_AMQP", "unused");
    let dev = launch.dir(folder.path()).start().await;
    assert_eq!(dev.api().get("/v1/fleet").await.ok()["store"]["description"], "embedded, in memory");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[tokio::test]
async fn bad_options_are_named() {
    let cases: [(&[&str], _, _); 8] = [
        (&["dev", "--memory", "--redis", "unused"], 2, "--memory"),
        (&["dev", "--redis", "unused"], 2, "--amqp"),
        (&["worker", "--amqp", "unused"], 2, "--redis"),
        (&["dev", "--limit", "data_byte=5"], 2, "did you mean `data_bytes`"),
        (&["dev", "--lease", "1mo"], 2, "100ms to 1h"),
        (&["dev", "--log", "verbose"], 1, "expected a log level"),
        (&["dev", "--otlp", "collector:4318"], 1, "http or https"),
        (&["scheduler", "--redis", "unused", "--amqp", "unused"], 1, "amqp[s]://"),
    ];
    for (args, code, text) in cases {
        let mut process = casework(args).spawn();
        assert_eq!(process.exited().await.code(), Some(code));
        assert!(process.log().contains(text), "{text}");
    }
}

#[tokio::test]
async fn a_limit_can_be_changed() {
    let dev = casework(&["dev", "--memory"]).env("CASEWORK_LIMIT", "nesting=8,data_bytes=50").start().await;
    dev.api().deploy(&waiting("1d")).await;
    let reply = dev.api().post("/v1/cases", json!({"type": "Order", "data": {"note": "x".repeat(50)}})).await;
    assert_eq!(reply.status, 413, "{}", reply.text);
}

#[tokio::test]
async fn a_port_or_a_folder_that_is_in_use_is_refused() {
    let folder = TempDir::new().unwrap();
    let first = casework(&["dev"]).dir(folder.path()).start().await;
    let mut same_port = casework(&["dev", "--memory", "--listen", first.api().address()]).spawn();
    let mut same_folder = casework(&["dev"]).dir(folder.path()).spawn();
    assert_eq!((same_port.exited().await.code(), same_folder.exited().await.code()), (Some(1), Some(1)));
    assert!(same_port.log().contains("--listen"));
    assert!(same_folder.log().contains(".casework/data"));
}

#[tokio::test]
async fn sigterm_makes_it_unready_and_lets_the_call_in_hand_finish() {
    let mock = Mock::start(|_| Answer::OnRelease(200, json!(true))).await;
    let mut dev = casework(&["dev"]).start().await;
    let api = dev.api();
    api.deploy(&app(&mock.url)).await;
    api.create("Order", "a", json!({})).await;
    mock.wait_for(1).await;

    dev.signal("TERM");
    until("it is unready", async || !api.is_ready().await).await;
    assert_eq!(api.get("/readyz").await.body["troubles"]["process"], "stopping");
    assert_eq!(api.get("/healthz").await.status, 200);
    mock.release();
    assert_eq!(dev.exited().await.code(), Some(0));

    dev.restart().await;
    assert_eq!(api.resolved("a").await["data"]["paid"], true);
    assert_eq!(mock.received().len(), 1);
}

#[tokio::test]
async fn a_second_signal_does_not_wait_for_the_call_in_hand() {
    let mock = Mock::start(|_| Answer::OnRelease(200, json!(true))).await;
    let mut dev = casework(&["dev", "--memory"]).start().await;
    dev.api().deploy(&app(&mock.url)).await;
    dev.api().create("Order", "a", json!({})).await;
    mock.wait_for(1).await;

    dev.signal("INT");
    dev.logged("a second signal").await;
    dev.signal("INT");
    assert_eq!(dev.exited().await.code(), Some(1));
}

#[tokio::test]
async fn a_409_to_a_call_that_was_cut_short_is_tried_again() {
    let (folder, count) = (TempDir::new().unwrap(), AtomicU32::new(0));
    let mock = Mock::start(move |_| match count.fetch_add(1, Ordering::Relaxed) {
        0 => Answer::OnRelease(200, json!(true)),
        1 => Answer::Now(409, json!({})),
        _ => Answer::Now(200, json!(true)),
    })
    .await;
    let launch = casework(&["dev", "--data", ".", "--lease", "2s"]).dir(folder.path());
    let mut dev = launch.clone().start().await;
    dev.api().deploy(&app(&mock.url)).await;
    dev.api().create("Order", "a", json!({})).await;
    mock.wait_for(1).await;
    dev.kill();

    let dev = launch.start().await;
    assert_eq!(dev.api().resolved("a").await["data"]["paid"], true);
    assert_eq!(mock.received().len(), 3);
}
