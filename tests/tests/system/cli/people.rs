use serde_json::json;

use super::*;

#[tokio::test]
async fn set_changes_only_the_fields_that_are_given() {
    let shell = Shell::empty().await;
    shell.says("people list", "No people.").await;
    shell.says("people set ana --teams north,audit --manager mia", "ana…audit, north…mia").await;
    let ana = json!({"name": "ana", "email": "a@b.c", "teams": ["audit", "north"], "manager": null, "attributes": {}});
    assert_eq!(shell.json("people set ana --email a@b.c --manager ''").await, ana);
    assert_eq!(shell.json("people show ana").await, ana);
    shell.says("people list --team north", "NAME…ana…a@b.c").await;
    assert_eq!(shell.json("people set ana --teams ''").await["teams"], json!([]));
    shell.says("people remove ana", "Removed ana.").await;
    shell.refuses(1, "people show ana", "no person").await;
}

#[tokio::test]
async fn an_import_reads_a_spreadsheets_csv_json_and_yaml() {
    let shell = Shell::empty().await;
    let csv = b"Staff list\r\n\r\nLogin;Name;E-Mail;Team;Team;Reports to;Limit\r\n\
                ana;Ana M\xfcller;ana@example.com;north;audit;007;\"1.500,50\"\r\n007;;;;;;\r\n";
    shell.write("staff.csv", csv);
    let import =
        "people import staff.csv --encoding latin1 --column Login=name --column Name=attributes.name --number limit";
    shell.says(&format!("{import} --dry-run"), "dry run: 2 added or changed").await;
    shell.says(import, "2 added or changed, 0 unchanged, 0 removed").await;
    let ana = shell.json("people show ana").await;
    assert_eq!((&ana["teams"], &ana["manager"]), (&json!(["audit", "north"]), &json!("007")));
    assert_eq!(ana["attributes"]["name"], "Ana Müller");
    assert_eq!(ana["attributes"]["Limit"].as_f64(), Some(1500.5));
    shell.says(import, "0 added or changed, 2 unchanged").await;

    let outcome = shell.feed("people import -", r#"{"name": "bo", "teams": "north, south", "manager": "mai"}"#).await;
    assert_has(&outcome.stderr, "not in the directory…\"mai\" on line 1");
    assert_eq!(shell.json("people show bo").await["teams"], json!(["north", "south"]));
    shell.write("staff.yaml", "- {name: 007}\n- {name: cy, teams: [east], attributes: {limit: 5}}");
    shell.says("people import staff.yaml --remove-others", "1 added or changed, 1 unchanged, 2 removed").await;
    assert_eq!(column(&shell.json("people list").await, "name"), ["007", "cy"]);
}

#[tokio::test]
async fn an_import_with_a_bad_row_names_each_and_changes_nobody() {
    let shell = Shell::empty().await;
    shell.write("bad.csv", "name,email,manager\nana,,\nbo,nowhere,\nana,,\n,a@b.c,\ncy,,di\ndi,,cy\n");
    let faults =
        "line 3…one address…line 4: ana is on line 2 too…line 5…a `name`…line 6…lead back to cy…nothing was changed";
    shell.refuses(1, "people import bad.csv", faults).await;
    shell.write("unnamed.csv", "login,email\nana,a@b.c\n");
    shell.refuses(1, "people import unnamed.csv", "expected a column `name`…--column").await;
    shell.write("empty.csv", "name,email\n");
    shell.refuses(1, "people import empty.csv --remove-others", "expected a person, found none").await;
    shell.says("people list", "No people.").await;
}

#[tokio::test]
async fn an_import_of_more_than_one_request_holds_sets_everyone() {
    let shell = Shell::empty().await;
    let rows = (0..5100).map(|n| format!("p{n},t{}\n", n % 100));
    shell.write("many.csv", "name,teams\n".to_owned() + &String::from_iter(rows));
    shell.says("people import many.csv", "5,100 added or changed").await;
    assert_eq!(shell.json("people list --team t99").await["total"], 51);
}
