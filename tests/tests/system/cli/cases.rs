//! `case` with every verb, `assignments` and `locks`.

use serde_json::json;

use super::{Shell, assert_has, column};

#[tokio::test]
async fn data_comes_from_text_a_file_or_standard_input() {
    let shell = Shell::with(&[]).await;
    shell.says(r#"case create Loan --id A --data '{"a": 1, "b": 2}'"#, r#"id A type Loan…Data { "a": 1"#).await;
    shell.write("patch.json", "\u{feff}{\"b\": null}");
    shell.ok("case update A --data @patch.json").await;
    assert_eq!(
        shell.feed("case update A --data - --json", r#"{"c": 3}"#).await.json()["data"],
        json!({"a": 1, "c": 3})
    );
    shell.refuses(2, "case update A --data [1]", "expected a JSON object").await;
    shell.refuses(2, "case update A --data @missing.json", "cannot read missing.json").await;
    shell.refuses(1, "case update A --data {} --revision 1", "revision").await;
    shell.refuses(1, "case create Laon", "Loan").await;
}

#[tokio::test]
async fn a_case_is_worked_from_creation_to_purge() {
    let shell = Shell::with(&["Loan A"]).await;
    shell.says("case show A", "Assignments…review task credit & risk…approve, reject note…SLAs…Read it all.").await;
    shell.refuses(1, "case perform A review", "one of approve, reject").await;
    shell.refuses(1, "case perform A reveiw approve", "review (id …found `reveiw`").await;
    let approved = shell.json(r#"case perform A review approve --data '{"ok": true}' --revision 1 --as ana"#).await;
    assert_eq!((&approved["data"], &approved["updated_by"]), (&json!({"ok": true}), &json!("ana")));
    shell.says("case reschedule A cool --until 2027-02-01", "cool wait…2027-02-01T00:00:00Z").await;
    shell.says("case why A", "timer: A waits at cool until 2027-02-01").await;
    shell.says("case continue A cool", "papers wait").await;
    assert_eq!(shell.json("case why A").await["reasons"][0]["kind"], "signal");
    shell.ok(r#"case signal A signed --data '{"by": "ben"}'"#).await;
    shell.ok("clock advance 1s").await;
    shell.says("case perform A file", r#"status Resolved-Completed…"by": "ben""#).await;
    shell.says("case why A", "Nothing holds it up.").await;
    shell.says("case history A", "AT EVENT ACTOR DETAILS…created…action_performed ana…action=approve…resolved").await;
    assert_eq!(column(&shell.json("case history A --limit 1").await, "event"), ["created"]);
    shell.says("case history A", r#"data_updated ana data.ok: null -> true…data.by: null -> "ben""#).await;
    shell.says("case redact A data.by data.bye", "Redacted 1 path of A.…It has no value at data.bye.").await;
    shell.says("case history A", "data.by: null -> (not kept)…redacted").await;
    shell.says("case purge A --as dora", "Purged 1 case.").await;
    shell.says("audit", "AT EVENT ACTOR DETAILS…purged dora case=A cases=1…deployed…version=1").await;
    shell.refuses(1, "case show A", "A").await;
}

#[tokio::test]
async fn an_admin_steers_a_case() {
    let shell = Shell::with(&["Loan A"]).await;
    shell.says("case reassign A review --operator ben", "review task ben").await;
    shell.says("case reassign A review --workbasket seniors", "review task seniors").await;
    shell.refuses(2, "case reassign A review", "--workbasket").await;
    let moved = shell.json("case reschedule A --sla review --deadline-at 2027-03-01").await;
    assert_eq!(moved["slas"][0]["deadline_at"], "2027-03-01T00:00:00.000Z");
    shell.refuses(2, "case reschedule A --sla review", "--goal-at").await;
    shell.says("case attach A Deed https://files.example/1", "Attachments…Deed https://files.example/1").await;
    shell.says("case note A Rang.", "Notes…Rang.…Action flag…why textarea").await;
    assert_eq!(shell.json(r#"case act A flag --data {"why":"odd"}"#).await["data"]["flagged"], "odd");
    shell.says("case set-status A Pending-Call", "status Pending-Call").await;
    shell.says("case change-stage A Cooling", "stage Cooling").await;
    shell.says("case raise-ticket A Hurry", "file task clerks…shelf text").await;
    shell.says("case create Loan --parent A --key kid", "id A.kid").await;
    shell
        .says("case resolve A --children cascade --child-status Resolved-Gone --spin-offs cancel", "Resolved-Completed")
        .await;
    shell.ok("clock advance 1s").await;
    assert_eq!(shell.json("case show A.kid").await["status"], "Resolved-Gone");
    shell.says("case reopen A --stage Review", "status Open stage Review").await;
    assert_eq!(shell.json("case resolve A Resolved-Duplicate").await["status"], "Resolved-Duplicate");
    assert_eq!(shell.json("case purge A").await["purged"], 2);
}

#[tokio::test]
async fn an_assignment_among_branches_needs_its_key_or_its_id() {
    let shell = Shell::with(&["Vote V"]).await;
    shell.refuses(1, "case perform V vote", "pass --key or an id…key ana…key ben").await;
    let left = &shell.json("case perform V vote --key ben").await["assignments"][0];
    assert_eq!(left["key"], "ana");
    shell.says(&format!("case perform V {}", left["id"].as_str().unwrap()), "Resolved-Completed").await;
}

#[tokio::test]
async fn dependencies_are_named_edited_and_explained() {
    let shell = Shell::with(&["Loan A", "Loan B", "Loan C"]).await;
    shell
        .says("case create Loan --id D --depends-on A,B=Resolved-Completed", "Dependencies CASE…A no no B no no")
        .await;
    let edited = shell.json("case dependencies D --add C --remove A,B").await;
    assert_eq!(edited["dependencies"], json!([{"case": "C", "satisfied": false, "failed": false}]));
    shell.says("case why D", "dependency: D…assignment: C waits at review").await;
    shell.refuses(2, "case dependencies D", "--add").await;
}

#[tokio::test]
async fn cases_are_listed_by_filter_and_as_csv() {
    let shell = Shell::with(&["Loan A", "Loan B", "Vote V"]).await;
    shell.ok(r#"case update A --data '{"customer": "a&b=c #1"}'"#).await;
    shell.ok("case resolve B").await;
    for (filter, ids) in [
        ("--type Loan --open", &["A"][..]),
        ("--resolved", &["B"]),
        ("--stage Vote --status New --version 1", &["V"]),
        ("--index 'customer=a&b=c #1'", &["A"]),
        ("--parent A", &[]),
    ] {
        assert_eq!(column(&shell.json(&format!("case list {filter}")).await, "id"), ids, "{filter}");
    }
    shell.says("case list --type Vote", "ID TYPE STATUS STAGE…V Vote New Vote").await;
    shell.says("case list --status Odd", "No cases.").await;
    for (line, path) in [
        ("case list --type Loan --csv", "/v1/cases?type=Loan&format=csv"),
        ("case history A --csv", "/v1/cases/A/history?format=csv"),
        ("case history --type Vote --csv", "/v1/history?type=Vote"),
    ] {
        let csv = shell.ok(line).await;
        assert!(csv.lines().count() > 1, "{csv}");
        assert_eq!(csv, shell.api().get(path).await.text);
    }
    shell.refuses(2, "case history", "CASE").await;
}

#[tokio::test]
async fn a_long_list_says_that_it_is_cut_and_all_follows_every_page() {
    let shell = Shell::with(&[]).await;
    shell.api().post("/v1/cases/batch", json!({"cases": vec![json!({"type": "Sum"}); 1100]})).await.ok();
    let first = shell.exits(0, "case list").await;
    assert_eq!(first.stdout.lines().count(), 101);
    assert_has(&first.stderr, "100 of 1,100 cases: --limit or --all shows more");
    assert_eq!(column(&shell.json("case list --limit 1050").await, "id").len(), 1050);
    let all = shell.json("case list --all").await;
    let distinct: std::collections::HashSet<_> = column(&all, "id").into_iter().collect();
    assert_eq!((distinct.len(), all["next"].is_null()), (1100, true));
}

#[tokio::test]
async fn next_takes_a_task_for_the_caller() {
    let shell = Shell::with(&["Loan A", "Vote V"]).await;
    shell.says("assignments", "CASE ID NAME…V…vote").await;
    assert_eq!(column(&shell.json("assignments --workbasket 'credit & risk'").await, "case"), ["A"]);
    shell.says("assignments next clerks 'credit & risk' --as ana", "case A…operator ana…Read it all.").await;
    assert_eq!(column(&shell.json("assignments --operator ana").await, "case"), ["A"]);
    shell.refuses(2, "assignments --operator ben next voters", "--operator filters the list").await;
    shell.says("assignments next clerks", "No task is ready in clerks.").await;
    assert!(shell.json("assignments next clerks").await.is_null());
    assert_eq!(shell.json("assignments next voters").await["case"], "V");
}

#[tokio::test]
async fn a_lock_keeps_others_out_until_it_is_released() {
    let shell = Shell::with(&["Loan A"]).await;
    shell.says("case lock A --as ana", "lock operator=ana").await;
    shell.refuses(1, "case perform A review approve --as ben", "ana").await;
    shell.refuses(1, "case unlock A --as ben", "ana").await;
    shell.says("locks list", "CASE OPERATOR EXPIRES AT A ana 2027-01-04T09:30:00Z").await;
    assert_eq!(shell.json("locks list --operator ben").await["total"], 0);
    for release in ["case unlock A --as ana", "case unlock A --force --as ben", "locks release A"] {
        shell.ok("case lock A --as ana").await;
        assert!(shell.json(release).await["lock"].is_null());
    }
    shell.says("locks release A", "A is unlocked.").await;
}

#[tokio::test]
async fn users_text_cannot_steer_the_terminal_or_the_path() {
    let shell = Shell::with(&[]).await;
    let text = "\x1b[2J\u{9b}31m\u{202e}\x07";
    shell.api().create("Loan", "A", json!({text: text})).await;
    for line in
        ["case show A", "case show A --json", &format!("case show '{text}'"), &format!("case perform A '{text}'")]
    {
        let outcome = shell.feed(line, "").await;
        let printed = outcome.stdout + &outcome.stderr;
        assert!(!printed.is_empty() && !printed.contains(['\x1b', '\u{9b}', '\u{202e}', '\x07']), "{printed:?}");
    }
    assert_eq!(shell.json("case show A").await["data"][text], text);
    for id in ["A/history", "A?x", "A#x", "../queues", "..", "%41"] {
        shell.refuses(1, &format!("case show {id}"), id).await;
    }
}
