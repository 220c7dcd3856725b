//! `queues`, `settings`, `clock`, and `doctor` with a server.

use casework_tests::until;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{Shell, assert_has};

async fn sla_queue(shell: &Shell) -> Value {
    let queues = shell.json("queues").await;
    queues["items"].as_array().unwrap().iter().find(|queue| queue["name"] == "sla").unwrap().clone()
}

#[tokio::test]
async fn a_queue_is_paused_slowed_and_resumed() {
    let shell = Shell::with(&["Loan A"]).await;
    shell.says("queues pause sla", "sla is paused.").await;
    shell.ok("clock advance 2h").await;
    shell.says("queues rate sla 5/m", "sla is limited to 5/m.").await;
    shell.says("queues", "NAME SCHEDULED DUE…sla 0 1 0 0 1h yes 5/m…1 scheduler and 1 worker are live.").await;
    assert!(shell.json("queues rate sla none").await["rate"].is_null());
    shell.says("queues resume sla", "sla is running.").await;
    shell.ok("clock advance 1s").await;
    assert_eq!(sla_queue(&shell).await["due"], 0);
    assert_eq!(shell.json("queues pause sla").await["paused"], true);
    shell.refuses(2, "queues rate sla fast", "100/s").await;
    shell.refuses(1, "queues pause slaa", "slaa").await;
}

#[tokio::test]
async fn a_watch_shows_changes_and_ends_quietly_with_its_reader() {
    let shell = Shell::with(&[]).await;
    let mut watch = shell.command("case list --watch=0.1 --json").spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines();
    let mut total =
        async || serde_json::from_str::<Value>(&lines.next_line().await.unwrap().unwrap()).unwrap()["total"].take();
    assert_eq!(total().await, 0);
    shell.ok("case create Loan").await;
    until("the watch shows the case", async || total().await == 1).await;
    drop(lines);
    let output = watch.wait_with_output().await.unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[tokio::test]
async fn a_setting_is_json_or_plain_text() {
    let shell = Shell::with(&[]).await;
    for (typed, value) in
        [("3d", json!("3d")), ("-5", json!(-5)), ("007", json!("007")), ("[1]", json!([1])), ("null", json!(null))]
    {
        assert_eq!(shell.json(&format!("settings set pause {typed}")).await["value"], value);
        let listed = shell.json("settings").await;
        assert!(listed["items"].as_array().unwrap().contains(&json!({"name": "pause", "value": value})), "{listed}");
    }
    shell.says("settings set pause 2w", r#"pause is now "2w"."#).await;
    shell.says("settings", r#"NAME VALUE…pause "2w""#).await;
    shell.refuses(2, "settings set pause [1,", "expected JSON").await;
    shell.refuses(1, "settings set paws 1", "paws").await;
}

#[tokio::test]
async fn the_manual_clock_only_goes_forward() {
    let shell = Shell::empty().await;
    shell.says("clock", "2027-01-04T09:00:00.000Z (manual clock)").await;
    shell.says("clock advance '1d 4h'", "2027-01-05T13:00:00.000Z").await;
    assert_eq!(shell.json("clock to 2027-02-01 --jump").await["now"], "2027-02-01T00:00:00.000Z");
    shell.refuses(1, "clock to 2026-01-01", "never goes back").await;
}

#[tokio::test]
async fn the_doctor_fails_for_broken_items_and_only_warns_of_what_was_chosen() {
    let shell = Shell::with(&[]).await;
    shell.ok("queues pause standard").await;
    let is_copying = async || shell.api().get("/v1/fleet").await.ok()["database"]["lag_ms"].is_number();
    until("copying has begun", is_copying).await;
    shell
        .says(
            "doctor",
            "ok server…warning durability…ok fleet…ok database SQLite…warning paused standard…Found 0 problems.",
        )
        .await;
    shell.ok("case create Sum").await;
    assert_has(&shell.exits(1, "doctor").await.stdout, "problem broken 1 broken item…Found 1 problem.");
    assert_eq!(shell.exits(1, "doctor --json").await.json()["healthy"], false);
}

#[tokio::test]
async fn a_signal_is_sent_by_key_and_listed_until_it_is_taken() {
    let shell = Shell::empty().await;
    let steps = "[{wait: {signal: paid, key: =data.invoice, into: data.payment}}, {wait: {signal: paid, key: last}}]";
    shell.api().deploy(&format!("case_types: {{Bill: {{stages: [{{name: S, steps: {steps}}}]}}}}")).await;
    shell.says("signals send paid 7 --id m1 --ttl 1h", "paid is sent to the key 7.").await;
    shell.ok(r#"signals send paid 8 --data {"sum":5} --or-create Bill --case-data {"invoice":8}"#).await;
    shell.ok("clock advance 1s").await;
    shell
        .says("signals list", "SIGNAL KEY ID AT BY EXPIRES AT…paid 7 m1 2027-01-04T09:00:00Z…2027-01-04T10:00:00Z")
        .await;
    shell.says("signals list --signal paid --key 8", "No signals.").await;
    shell.says("case show Bill-1", r#"SIGNAL SIGNAL KEY…paid last…"sum": 5"#).await;
    shell.refuses(1, "signals send piad 7", "did you mean \"paid\"").await;
}

#[tokio::test]
async fn the_doctor_warns_of_a_database_that_nothing_has_been_copied_to() {
    Shell::empty().await.says("doctor", "warning database nothing has been copied yet").await;
}
