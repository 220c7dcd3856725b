use tokio::io::{AsyncBufReadExt, BufReader};

use super::*;

#[tokio::test]
async fn a_list_takes_a_condition_and_an_order() {
    let shell = Shell::empty().await;
    shell.api().deploy("case_types: {T: {stages: [{name: S, then: wait}]}}").await;
    for (id, amount) in [("small", 5), ("large", 900), ("medium", 600)] {
        shell.api().create("T", id, serde_json::json!({"amount": amount})).await;
    }
    shell.ok("clock advance 0s").await;
    let found = shell.json("case list --where 'data.amount > 500' --sort -data.amount").await;
    assert_eq!(column(&found, "id"), ["large", "medium"]);
    shell.says("case list --where 'data.amount < 6' --csv", "id,type…small,T").await;
    shell.refuses(1, "case list --where 'data.amount = 5'", "column 13…write == to compare").await;
}

#[tokio::test]
async fn a_report_is_a_table_json_or_csv() {
    let shell = Shell::empty().await;
    shell.api().deploy("case_types: {T: {stages: [{name: Rest, steps: [{wait: {timer: 90m}}]}]}}").await;
    shell.says("report stages", "Nothing to report.").await;
    shell.api().create("T", "a", serde_json::json!({"team": "red"})).await;
    shell.ok("clock advance 2h").await;
    shell.says("report stages --by data.team", "GROUP…MEDIAN…Rest…red…1h").await;
    assert_eq!(column(&shell.json("report volume --type T").await, "resolved"), [1]);
    shell.says("report stages --where true --csv", "type,stage,group,visits…T,Rest,,1,5400000").await;
    shell.refuses(1, "report slas --from soon", "`from`…expected a time").await;
}

#[tokio::test]
async fn events_go_on_from_the_cursor_file_and_can_be_followed() {
    let shell = Shell::empty().await;
    shell.api().deploy("case_types: {T: {stages: [{name: S, then: wait}]}}").await;
    let case_of = |line: &str| serde_json::from_str::<Value>(line).unwrap()["case"].clone();
    for id in ["a", "b"] {
        shell.api().create("T", id, serde_json::json!({"note": "\n\u{1b}"})).await;
        shell.ok("clock advance 0s").await;
        assert_eq!(Vec::from_iter(shell.ok("events --cursor-file place").await.lines().map(case_of)), [id, id]);
    }
    let mut follower = shell.command(&format!("events --follow --after {}", shell.read("place"))).spawn().unwrap();
    shell.api().create("T", "c", serde_json::json!({})).await;
    let line = BufReader::new(follower.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    assert_eq!(case_of(&line), "c");
    shell.refuses(1, "events --follow --after 0000000000000001-5", "rebuilt").await;
}
