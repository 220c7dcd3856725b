//! What a newcomer is told after an easy mistake.

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{APP, Shell, assert_has};

const CALLING: &str = "
case_types: {Order: {stages: [{name: Pay, steps: [{call: charge}]}]}}
actions: {charge: {url: {env: CHARGE_URL}}}
queues: {standard: {max_attempts: 1}}
";

async fn with_a_broken_call() -> Shell {
    let shell = Shell::empty().await;
    shell.api().deploy(CALLING).await;
    shell.api().create("Order", "A", json!({})).await;
    shell.ok("clock advance 0s").await;
    shell
}

#[tokio::test]
async fn a_misspelt_filter_gets_a_suggestion() {
    let shell = Shell::with(&["Loan A"]).await;
    for (line, meant) in [
        ("case list --stage Reveiw --json", "Review"),
        ("assignments --workbasket 'credit & rsk'", "credit & risk"),
        ("broken summary --queue standrd", "standard"),
    ] {
        assert_has(&shell.exits(0, line).await.stderr, &format!("did you mean `{meant}`?"));
    }
    for (line, meant) in [
        ("case list --type Laon", "Loan"),
        ("case list --index custmer=1", "customer"),
        ("broken skip --type Laon", "Loan"),
    ] {
        shell.refuses(1, line, &format!("did you mean {meant:?}?")).await;
    }
    assert_eq!(shell.exits(0, "case list --type Vote --stage Vote").await.stderr, "");
    shell.says("operations", "No operations.").await;
    assert_has(&with_a_broken_call().await.exits(0, "broken retry --action chrage").await.stderr, "`charge`?");
}

#[tokio::test]
async fn why_names_the_signals_that_nothing_has_taken() {
    let shell = Shell::empty().await;
    shell
        .api()
        .deploy("case_types: {T: {stages: [{name: S, steps: [{wait: {signal: a-reply}}, {wait: {signal: a_reply}}]}]}}")
        .await;
    shell.api().create("T", "A", json!({})).await;
    shell.ok("case signal A a_reply").await;
    shell.says("case why A", "for the signal a-reply; received and not yet used: a_reply").await;
}

#[tokio::test]
async fn the_worker_warns_of_a_missing_variable_and_of_a_failed_call() {
    let shell = with_a_broken_call().await;
    let dev = shell.dev.as_ref().unwrap();
    dev.logged("a call has failed for good").await;
    assert_eq!(dev.log().matches("needs a variable that this worker lacks").count(), 1);
}

#[tokio::test]
async fn a_wait_that_is_held_up_says_by_what() {
    let shell = with_a_broken_call().await;
    shell.ok("queues pause standard").await;
    let mut retry = shell.command("broken retry --all").spawn().unwrap();
    let mut lines = BufReader::new(retry.stderr.take().unwrap()).lines();
    for words in ["will retry 1 broken item", "Still waiting: 0 succeeded, 0 failed, 1 pending", "standard is paused"] {
        assert_has(&lines.next_line().await.unwrap().unwrap(), words);
    }
}

#[tokio::test]
async fn a_tokens_file_beside_the_application_is_never_quoted() {
    let shell = Shell::offline();
    shell.write("app.yaml", APP);
    for tokens in ["# ours\n- {token: hush, operator: ana}", "---\n[{token: hush"] {
        shell.write("tokens.yaml", tokens);
        let said = shell.exits(1, "check").await.stderr;
        assert!(said.contains("not part of an application") && !said.contains("hush"), "{said}");
    }
}

#[tokio::test]
async fn an_export_from_the_wrong_folder_creates_nothing() {
    let shell = Shell::offline();
    shell.write("state/data/casework.redb", "");
    shell.refuses(1, "export all --data state", "holds no casework data (did you mean --data state/data?)").await;
    assert_eq!(shell.dir.path().join("state").read_dir().unwrap().count(), 1);
    shell.refuses(2, "export all", "--data <DIR>|--redis <URL>").await;
}

#[tokio::test]
async fn a_first_application_is_tested_and_drawn_from_its_folder() {
    let shell = Shell::offline();
    shell.says("init .", "in this folder. Next:").await;
    shell.ok("test").await;
    shell.refuses(1, "graph -o expense.png", "ends in .svg").await;
    shell.write("more.yaml", "scenario: s\napp: app.yaml\nsteps:\n- create: {id: A}");
    let said = shell.exits(1, "test more.yaml").await.stdout;
    assert!(said.contains("missing field `type`") && !said.contains("column"), "{said}");
}

#[tokio::test]
async fn a_csv_takes_chosen_fields_and_a_byte_order_mark() {
    let csv = Shell::with(&["Loan A"]).await.ok("case list --csv --fields amount,customer --bom").await;
    assert!(csv.starts_with("\u{feff}id,") && csv.contains(",data.amount,data.customer,"), "{csv}");
}

#[tokio::test]
async fn a_fault_that_many_rows_share_is_told_once() {
    let shell = Shell::with(&[]).await;
    shell.write("rows.csv", format!("type,amount\n{}", "Laon,1\n".repeat(30)));
    let said = shell.exits(1, "import rows.csv").await.stderr;
    assert_has(&said, "line 2: …Laon…(the same on lines 3, 4,…12 and 19 more…30 bad rows");
    assert_eq!(said.matches("Laon").count(), 1, "{said}");
}
