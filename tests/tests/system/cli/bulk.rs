//! `broken`, `operations`, `migrate`, `rehearse` and `slas`.

use std::process::Stdio;

use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::{APP, Shell, assert_has, column};

/// A and B divide by zero. C has no total, so it stays broken when the divisor is corrected.
async fn three_broken() -> Shell {
    let shell = Shell::with(&["Sum C"]).await;
    shell.ok("clock advance 3h").await;
    for id in ["A", "B"] {
        shell.api().create("Sum", id, json!({"total": 6})).await;
    }
    shell
}

#[tokio::test]
async fn broken_items_are_grouped_filtered_and_shown() {
    let shell = three_broken().await;
    shell.says("broken summary", "COUNT…2 Sum divide…zero…1 Sum divide…total").await;
    assert_eq!(column(&shell.json("broken summary").await, "count"), [2, 1]);
    let all = shell.json("broken list").await;
    let [id, error, queue] = ["id", "error", "queue"].map(|field| all["items"][0][field].as_str().unwrap());
    let other = all["items"][1]["id"].as_str().unwrap();
    for (filter, total) in [
        ("--case A", 1),
        ("--type Sum --step divide", 3),
        ("--type Loan", 0),
        (&format!("--queue {queue}"), 3),
        ("--action pay", 0),
        ("--error zero", 2),
        ("--exact-error zero", 0),
        ("--since 1h", 2),
        ("--since 2027-01-04T08:00:00Z", 3),
        (&format!("{id} {other}"), 2),
    ] {
        assert_eq!(shell.json(&format!("broken list {filter}")).await["total"], total, "{filter}");
        assert_eq!(shell.json(&format!("broken retry --dry-run {filter}")).await["matched"], total, "{filter}");
    }
    shell.says("broken list", &format!("ID TYPE STEP…{id} Sum divide")).await;
    shell.says(&format!("broken show {id}"), &format!("case C…error {error}")).await;
    assert_eq!(shell.json(&format!("broken show {id}")).await, all["items"][0]);
    shell.refuses(1, "broken show C:999", "no broken item `C:999`").await;
}

#[tokio::test]
async fn mending_everything_must_be_asked_for() {
    let shell = three_broken().await;
    shell.refuses(2, "broken retry", "--all").await;
    shell.refuses(2, "broken skip --no-wait", "--all").await;
    shell.refuses(2, "broken skip --error ''", "--error").await;
    shell.says("broken skip --dry-run", "Would skip 3 broken items.").await;
    shell.says("operations", "No operations.").await;
}

#[tokio::test]
async fn a_retry_reports_what_really_happened() {
    let shell = three_broken().await;
    shell.ok("settings set divisor 2").await;
    assert_has(&shell.exits(1, "broken retry --all").await.stdout, "2 succeeded, 1 failed COUNT ERROR…1 …total… C");
    let again = shell.exits(1, "broken retry --type Sum --json").await.json();
    assert_eq!((&again["matched"], &again["failures"][0]["case"]), (&json!(1), &json!("C")));
    let id = again["id"].as_str().unwrap();
    shell.says(&format!("operations {id}"), "0 succeeded, 1 failed").await;
    shell.exits(1, &format!("operations {id} --wait")).await;

    let started = shell.json("broken skip --case C --no-wait").await;
    shell.says(&format!("operations {} --wait", started["operation"].as_str().unwrap()), "1 succeeded, 0 failed").await;
    shell.says("broken list", "No broken items.").await;
    shell.says("broken summary", "No broken items.").await;
    shell.says("broken retry --all", "nothing to retry").await;
    assert_has(&shell.exits(0, "broken retry C:99").await.stderr, "gets a new id");
    shell.says("operations", "ID KIND…skip").await;
    assert_eq!(shell.json("operations").await["total"], 3);
}

#[tokio::test]
async fn a_migration_names_the_cases_that_do_not_fit() {
    let shell = Shell::with(&["Loan A", "Vote V"]).await;
    shell.api().deploy(&APP.replace("id: vote", "id: ballot")).await;
    let preview = shell.exits(1, "migrate --from 1 --to 2 --dry-run").await;
    assert_has(
        &preview.stdout,
        "Would migrate 1 case. 1 would fail.…no step vote in a branch of…in flow 1 of the stage Vote V",
    );
    assert_eq!(column(&shell.json("versions").await, "open_cases"), [2, 0]);
    assert_has(&shell.exits(1, "migrate --from 1 --to 2").await.stdout, "1 succeeded, 1 failed");
    shell.says("versions", "VERSION DEPLOYED AT OPEN CASES 1 2027-01-04T09:00:00Z 1 2 2027-01-04T09:00:00Z 1").await;
    assert_eq!(shell.json("migrate --from 2 --to 1").await["succeeded"], 1);
    shell.refuses(1, "migrate --from 1 --to 9", "found 9").await;
}

/// Two loans, and `next.yaml`, under which their goals have passed.
async fn with_a_shorter_goal() -> Shell {
    let shell = Shell::with(&["Loan A", "Loan B"]).await;
    shell.ok("clock advance 30m").await;
    shell.write("next.yaml", APP.replace("goal: {after: 1h}", "goal: {after: 10m}"));
    shell
}

#[tokio::test]
async fn a_change_is_rehearsed_and_its_effects_are_shown_before_it_is_made() {
    let shell = with_a_shorter_goal().await;
    let effects = "At once: CASES WOULD FOR EXAMPLE 2 have a milestone fire A, B 2 have a due time moved A, B";
    let differences = "2 cases would differ:…2 milestone review: goal sooner A (old: 2027-01-04T10:00:00Z; new: …), B";
    shell
        .says("rehearse next.yaml", &format!("Rehearsed 2 open cases. {effects} Until 2027-02-03…{differences}"))
        .await;
    let one = shell.json("rehearse next.yaml --for 1h --where 'case.id == \"B\"'").await;
    assert_eq!(json!([one["matched"], one["until"]]), json!([1, "2027-01-04T10:30:00.000Z"]));
    shell.write("other.yaml", APP.replace("Loan:", "Credit:"));
    assert_has(&shell.exits(1, "rehearse other.yaml").await.stdout, "2 cannot migrate:…no case type Loan A, B");
    shell.write("wrong.yaml", "case_type: {}");
    shell.refuses(1, "rehearse wrong.yaml", "case_types").await;

    shell.says("deploy next.yaml", "Deployed version 2.").await;
    shell.says("migrate --from 1 --to 2 --dry-run", &format!("Would migrate 2 cases. {effects}")).await;
    shell.says("migrate --from 1 --to 2 --where 'case.id == \"B\"'", "1 succeeded, 0 failed").await;
    assert_eq!(column(&shell.json("versions").await, "open_cases"), [1, 1]);
}

#[tokio::test]
#[ignore = "needs the script of util-linux"]
async fn at_a_terminal_a_migration_asks_first() {
    let shell = with_a_shorter_goal().await;
    shell.ok("deploy next.yaml").await;
    for (answer, says, left) in [("n\n", "Nothing was migrated", 2), ("y\n", "2 succeeded", 0)] {
        let mut script = tokio::process::Command::new("script");
        script.args(["-qc", "\"$PROGRAM\" migrate --from 1 --to 2", "/dev/null"]).env("PROGRAM", super::PROGRAM);
        script.env("CASEWORK_SERVER", shell.api().url).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = script.kill_on_drop(true).spawn().unwrap();
        let mut keyboard = child.stdin.take().unwrap();
        keyboard.write_all(answer.as_bytes()).await.unwrap();
        let shown = String::from_utf8(child.wait_with_output().await.unwrap().stdout).unwrap();
        assert_has(&shown, &format!("Would migrate 2 cases.…milestone…Migrate? [y/N]…{says}"));
        assert_eq!(shell.json("versions").await["items"][0]["open_cases"], left);
    }
}

#[tokio::test]
async fn late_slas_are_listed_and_recalculated() {
    let shell = Shell::with(&["Loan A"]).await;
    shell.says("slas", "No late SLAs.").await;
    shell.ok("clock advance 2h").await;
    shell.says("slas --name review --type Loan", "A review assignment past_goal").await;
    assert_eq!(shell.json("slas --state past_deadline").await["total"], 0);
    shell.api().deploy(&APP.replace("17:00", "12:00")).await;
    assert_eq!(shell.json("slas recalculate --dry-run").await["matched"], 1);
    shell.refuses(2, "slas --name review recalculate", "--name filters the list").await;
    shell.says("slas recalculate --calendar office", "1 succeeded, 0 failed").await;
    assert_eq!(column(&shell.json("slas").await, "deadline_at"), ["2027-01-05T10:00:00.000Z"]);
}

#[tokio::test]
async fn a_verb_is_given_in_bulk_and_can_be_cancelled() {
    let shell = Shell::with(&["Loan A", "Loan B", "Loan C", "Vote V"]).await;
    let loans = "--where 'case.type == \"Loan\"'";
    shell.refuses(2, "case bulk resolve", "--where").await;
    shell.says(&format!("case bulk resolve {loans} --dry-run"), "Would give `resolve` to 3 cases.").await;
    shell.refuses(1, &format!("case bulk resolve {loans} --expect 2"), "found 3").await;
    let set_status = format!("case bulk set-status {loans} --body '{{\"status\": \"Pending-Bank\"}}'");
    shell.says(&set_status, "3 succeeded, 0 failed").await;
    assert_eq!(shell.json("case list --status Pending-Bank").await["total"], 3);

    let started = shell.json(&format!("case bulk resolve {loans} --rate 1/h --no-wait")).await;
    let id = started["operation"].as_str().unwrap();
    shell.ok("clock advance 1m").await;
    shell.says(&format!("operations {id} --cancel --as ana"), "1 succeeded, 0 failed, 2 cancelled by ana").await;
    shell.exits(1, &format!("operations {id} --wait")).await;
}
