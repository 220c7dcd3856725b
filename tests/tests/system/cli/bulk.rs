//! `broken`, `operations`, `migrate` and `slas`.

use serde_json::json;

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
