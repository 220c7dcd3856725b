//! Doing a worker's part by hand.

use serde_json::json;

use super::{Shell, assert_has};

const APP: &str = "
actions: {score: {}}
case_types: {T: {stages: [{name: S, steps: [{call: {action: score, group: acme, input: =data, into: data.risk}}]}]}}";

async fn with_calls(cases: &[&str]) -> Shell {
    let shell = Shell::empty().await;
    shell.api().deploy(APP).await;
    for id in cases {
        shell.api().create("T", id, json!({"amount": 5})).await;
    }
    shell
}

async fn take(shell: &Shell) -> String {
    shell.json("calls take score").await["calls"][0]["token"].as_str().unwrap().into()
}

#[tokio::test]
async fn dev_queues_and_the_doctor_say_that_nobody_asks_for_an_action() {
    let shell = with_calls(&["a"]).await;
    shell.dev.as_ref().unwrap().logged("answer by hand with `casework calls take score`").await;
    assert_has(&shell.exits(0, "queues").await.stderr, "warning: calls of score are waiting, as it has no `url`");
    assert_has(&shell.exits(1, "doctor").await.stdout, "problem fleet calls of score are waiting");
    shell.says("case why a", "no worker has asked for its calls yet").await;
    take(&shell).await;
    shell.says("doctor", "Found 0 problems").await;
}

#[tokio::test]
async fn a_call_is_taken_extended_and_finished() {
    let shell = with_calls(&["a", "b"]).await;
    let taken = shell.ok("calls take score --worker ana").await;
    assert_has(&taken, r#"case a action score attempt 1 key a:…input {"amount":5} token …Took 1 call."#);
    let token = taken.lines().find_map(|line| line.strip_prefix("token")).unwrap().trim();
    shell.says(&format!(r#"calls extend {token} --lease 2d --progress '"half"'"#), "yours for 2d").await;
    let tables = "ACTION GROUP WAITING RUNNING score acme 1 1 ACTION CASE WORKER UNTIL PROGRESS score a ana …half";
    shell.says("queues", tables).await;
    shell.says(&format!("calls finish {token} --output -0.10"), "The call is finished.").await;
    assert_eq!(shell.api().resolved("a").await["data"]["risk"].as_f64(), Some(-0.1));
    shell.refuses(1, &format!("calls finish {token}"), "gone").await;
    shell.refuses(1, "calls extend nonsense", "expected a token that `take` gave").await;
    shell.refuses(1, "calls take scor", "did you mean \"score\"").await;
}

#[tokio::test]
async fn an_attempt_is_failed_for_a_while_or_for_good() {
    let shell = with_calls(&["a"]).await;
    let token = take(&shell).await;
    shell.refuses(2, &format!("calls finish {token} --output 1 --error no"), "cannot be used with").await;
    shell.refuses(1, &format!("calls finish {token} --error busy --after soon"), "expected `after`").await;
    shell.says(&format!("calls finish {token} --error busy --after 3h"), "The attempt has failed.").await;
    shell.refuses(1, &format!("calls extend {token}"), "lost").await;
    shell.ok("clock advance 2h").await;
    shell.says("calls take score", "No call is ready.").await;
    shell.ok("clock advance 1h").await;
    shell.ok(&format!("calls finish {} --error declined --no-retry", take(&shell).await)).await;
    shell.says("broken list", "declined").await;
}
