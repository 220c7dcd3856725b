use super::*;

const LOANS: &str = r#"
case_types:
  Loan:
    schema:
      properties: {amount: {type: number, minimum: 0}, due_date: {type: string, format: date}, urgent: {type: boolean}}
    stages: [{name: Work, steps: [{assignment: {workbasket: desk}}]}]
  Folder:
    stages: [{name: Work, steps: [{wait: {children: resolved}}]}]
"#;

async fn import(dev: &Dev, file: impl AsRef<[u8]>, options: &[&str]) -> (bool, String) {
    std::fs::write(dev.folder.path().join("f"), file).unwrap();
    run(casework(&["import", "f", "--type", "Loan", "--server", &dev.api.url]).args(options).dir(dev.folder.path()))
        .await
}

async fn imports(dev: &Dev, file: impl AsRef<[u8]>, options: &[&str], outcome: &str) {
    let (succeeded, said) = import(dev, file, options).await;
    assert!(succeeded && said.contains(outcome), "expected {outcome:?}, found: {said}");
}

#[tokio::test]
async fn a_file_gives_the_same_cases_however_it_was_saved() {
    let dev = Dev::start(LOANS).await;
    let clean = "id,name,code,amount,due_date,urgent,depends_on\nA,\"Müller, Zoë\",007,1234.5,2027-03-04,true,B\nB,Ann,1,2.5,2027-03-25,false,\n";
    imports(&dev, clean, &["--dry-run"], "would create 2 cases").await;
    assert_eq!(stored(&dev.api).await, 0);
    imports(&dev, clean, &[], "created 2 cases").await;
    let data =
        json!({"name": "Müller, Zoë", "code": "007", "amount": 1234.5, "due_date": "2027-03-04", "urgent": true});
    assert_eq!(get(&dev.api, "/v1/cases/A").await["data"], data);

    let german = "Darlehen, März;;;;;;\r\n;;;;;;\r\n ID ;name;code;Amount;Due Date;urgent;Depends On\r\nB;Ann;1;2,50;25.03.2027;FALSCH;\r\n\r\nA;Müller, Zoë;007;1.234,50;04.03.2027;WAHR;B\r\n";
    let utf16: Vec<_> =
        format!("\u{feff}{}", german.replace(';', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows: Vec<_> = german.chars().map(|letter| letter as u8).collect();
    let lines = format!(
        "# two loans\n{}\n\n{}",
        json!({"id": "A", "depends_on": ["B"], "data": data}),
        json!({"id": "B", "name": "Ann", "code": "1", "amount": "2.5", "due_date": "25 March 2027", "urgent": false})
    );
    for file in [german.into(), format!("\u{feff}sep=;\n{german}").into(), utf16, windows, lines.into()] {
        imports(&dev, file, &[], "created 0 cases; 2 cases existed already").await;
    }
}

#[tokio::test]
async fn every_bad_row_is_reported_with_its_line_and_nothing_is_created() {
    let dev = Dev::start(LOANS).await;
    dev.api.create("Loan", "taken", json!({})).await;
    let rows = [
        ("good,,,bad-type,,", ""),
        ("bad-type,Laon,,,,", "Laon"),
        ("no spaces,,,,,", "letters A to Z"),
        ("good,,,,,", "also on line 2"),
        ("", ""),
        ("minus,,,,-1,", "schema"),
        ("either,,,,\"1,234\",", "--decimal"),
        ("date,,,,,03/04/2027", "--dates"),
        ("orphan,,nobody,,,", "nobody"),
        ("waits,,,nothing,,", "nothing"),
        ("x,,,y,,", "cycle"),
        ("y,,,x,,", "cycle"),
        ("taken,,,,1,", "exists"),
        ("wide,,,,1,,extra", "no name"),
        ("open,,,,\"1", "never closed"),
    ];
    let file = format!("id,type,parent,depends_on,amount,due_date\n{}\n", rows.map(|(row, _)| row).join("\n"));
    let (succeeded, said) = import(&dev, file, &[]).await;
    for (line, (_, why)) in (2..).zip(rows) {
        let report = said.lines().find(|report| report.starts_with(&format!("f: line {line}: ")));
        assert!(report.map_or(why.is_empty(), |report| !why.is_empty() && report.contains(why)), "line {line}: {said}");
    }
    assert!(!succeeded);
    assert!(import(&dev, "id,amount\nA,1\nTotal,1\n", &[]).await.1.contains("line 3: this looks like a row of totals"));
    assert_eq!(stored(&dev.api).await, 1);
}

#[tokio::test]
async fn rows_come_in_any_order_and_a_second_run_adds_only_what_is_missing() {
    let dev = Dev::start(LOANS).await;
    let family = |number: usize| {
        let before = number.checked_sub(1).map(|before| format!("t{before}")).unwrap_or_default();
        [
            format!("F{number},Folder,,,"),
            format!("t{number},,F{number},,{before}"),
            format!(",,F{number},last,t{number}"),
        ]
    };
    let file = |count| {
        let mut rows: Vec<_> = (0..count).flat_map(family).collect();
        fastrand::Rng::with_seed(count as u64).shuffle(&mut rows);
        format!("id,type,parent,key,depends_on\n{}", rows.join("\n"))
    };
    imports(&dev, file(7), &["--batch-cases", "7"], "created 21 cases").await;
    imports(&dev, file(20), &["--batch-cases", "7"], "created 39 cases; 21 cases existed already").await;
    assert_eq!(get(&dev.api, "/v1/cases?open=true").await["total"], 60);
    assert_eq!(get(&dev.api, "/v1/cases/F9.t9").await["dependencies"][0]["case"], "F8.t8");
}

#[tokio::test]
async fn a_family_too_large_for_a_batch_follows_its_parent() {
    let dev = Dev::start(LOANS).await;
    let children: String = (0..9).map(|number| format!("P.{number}.sub,P.0\nP.{number},\n")).collect();
    imports(&dev, format!("id,depends_on\n{children}P,\n"), &["--batch-cases", "4"], "created 19 cases").await;
}

#[tokio::test]
async fn rows_without_an_id_are_not_doubled_and_equal_ones_are_not_merged() {
    let dev = Dev::start(LOANS).await;
    imports(&dev, "name\nAnn Lee\nAnn Lee\nBo\n", &[], "created 3 cases").await;
    imports(&dev, "name\nBo\nCy\nAnn Lee\nAnn Lee\n", &[], "created 1 case; 3 cases existed already").await;
}

const TICKETS: &str = r#"
case_types:
  Loan:
    schema:
      properties:
        created: {type: string, format: date-time}
        due: {type: string, format: date}
        labels: {type: array, items: {type: string}}
        parts: {type: array, items: {type: number}}
        serial: {type: integer}
        amount: {type: number}
        code: {type: string}
    stages: [{name: Work, steps: [{assignment: {workbasket: desk}}]}]
"#;

/// As text, in which every digit shows.
async fn data_of(dev: &Dev, id: &str) -> String {
    get(&dev.api, &format!("/v1/cases/{id}")).await["data"].to_string()
}

async fn refuses(dev: &Dev, file: impl AsRef<[u8]>, options: &[&str], why: &str) {
    let (succeeded, said) = import(dev, file, options).await;
    assert!(!succeeded && said.contains(why), "expected {why:?}, found: {said}");
}

#[tokio::test]
async fn a_repeated_column_is_a_list_however_many_cells_are_filled() {
    let dev = Dev::start(TICKETS).await;
    let file = "id,Labels,Note,Labels,Note,Parts,Parts,Created\n\
        A,\"a, b\",x,c,y,1.234,\"2,5\",12/Mar/21 9:05 AM\nB,,,c,y,,,\n";
    imports(&dev, file, &[], "created 2 cases").await;
    let first = r#"{"labels":["a, b","c"],"Note":["x","y"],"parts":[1234,2.5],"created":"2021-03-12T09:05:00"}"#;
    assert_eq!(data_of(&dev, "A").await, first);
    assert_eq!(data_of(&dev, "B").await, r#"{"labels":["c"],"Note":["y"]}"#);
}

#[tokio::test]
async fn columns_can_be_renamed_or_left_out() {
    let dev = Dev::start(TICKETS).await;
    let file = "Issue id,Parent,Type,Rank\n1,,Incident,a\n2,1,Task,b\n";
    refuses(&dev, file, &["--column", "Issue id=id"], "pass --column Type=data.Type").await;
    refuses(&dev, file, &["--column", "Isue id=id"], "did you mean \"Issue id\"?").await;
    let options = ["--column", "issue_id=id", "--column", "Type=data.Type", "--column", "Rank="];
    imports(&dev, file, &options, "created 2 cases").await;
    assert_eq!(data_of(&dev, "1.2").await, r#"{"Type":"Task"}"#);
    imports(&dev, r#"{"ref": "J", "a": 1}"#, &["--column", "ref=id"], "created 1 case").await;
    assert_eq!(data_of(&dev, "J").await, r#"{"a":1}"#);
}

#[tokio::test]
async fn predecessors_and_blockers_are_dependencies() {
    let dev = Dev::start(TICKETS).await;
    imports(&dev, "ID,Predecessors,Blocked by,Blocked by\nA,,,\nB,A,,\nC,,,A\nD,A,B,C\n", &[], "created 4 cases").await;
    for (id, count) in [("A", 0), ("B", 1), ("C", 1), ("D", 3)] {
        let case = get(&dev.api, &format!("/v1/cases/{id}")).await;
        assert_eq!((case["dependencies"].as_array().unwrap().len(), &case["data"]), (count, &json!({})), "{id}");
    }
}

#[tokio::test]
async fn placeholders_and_nulls_are_left_out() {
    let dev = Dev::start(TICKETS).await;
    let file = "id,parent,Created,Labels,Labels,note\nA,-,?,?,x,Why?\n";
    refuses(&dev, file, &[], "pass --empty '?'").await;
    imports(&dev, file, &["--empty", "?", "--empty", "-"], "created 1 case").await;
    assert_eq!(data_of(&dev, "A").await, r#"{"labels":["x"],"note":"Why?"}"#);
    let lines = r#"{"id": "B", "serial": null} {"id": "C", "data": {"serial": null, "a": {"b": null}, "c": [null]}}"#;
    imports(&dev, lines, &[], "created 2 cases").await;
    assert_eq!([data_of(&dev, "B").await, data_of(&dev, "C").await], ["{}", r#"{"a":{},"c":[null]}"#]);
}

#[tokio::test]
async fn every_digit_is_kept() {
    let dev = Dev::start(TICKETS).await;
    let (whole, fraction) = ("894400000000000001234567890123456789012345", "0.12345678901234567890123");
    imports(&dev, format!("id,serial,amount\nA,{whole},{fraction}\n"), &[], "created 1 case").await;
    assert_eq!(data_of(&dev, "A").await, format!(r#"{{"serial":{whole},"amount":{fraction}}}"#));
    let line = format!(r#"{{"id": {whole}, "other": {whole}, "amount": {fraction}, "code": {whole}}}"#);
    imports(&dev, line, &[], "created 1 case").await;
    assert_eq!(data_of(&dev, whole).await, format!(r#"{{"other":{whole},"amount":{fraction},"code":"{whole}"}}"#));
}

/// Each sheet is its name and its rows, with `|` between cells. A cell is text, or XML if it starts with `<`. Style 1
/// is a date and time.
fn workbook(sheets: &[(&str, &[&str])]) -> Vec<u8> {
    const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let cell = |cell: &str| match cell.starts_with('<') {
        true => cell.to_owned(),
        false => format!("<c t='inlineStr'><is><t>{cell}</t></is></c>"),
    };
    let row = |row: &&str| format!("<row>{}</row>", row.split('|').map(cell).collect::<String>());
    let link =
        |id: &str, kind: &str, to: &str| format!("<Relationship Id='{id}' Type='{RELATIONS}/{kind}' Target='{to}'/>");
    let (mut listed, mut links, mut parts) = (String::new(), String::new(), Vec::new());
    for (name, rows) in sheets {
        listed += &format!("<sheet name='{name}' r:id='{name}'/>");
        links += &link(name, "worksheet", &format!("worksheets/{name}.xml"));
        let rows: String = rows.iter().map(row).collect();
        parts.push((
            format!("xl/worksheets/{name}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        ));
    }
    let root = link("book", "officeDocument", "xl/workbook.xml");
    parts.extend([
        ("_rels/.rels".into(), format!("<Relationships>{root}</Relationships>")),
        ("xl/workbook.xml".into(), format!("<workbook xmlns:r='{RELATIONS}'><sheets>{listed}</sheets></workbook>")),
        ("xl/_rels/workbook.xml.rels".into(), format!("<Relationships>{links}</Relationships>")),
        (
            "xl/styles.xml".into(),
            "<styleSheet><cellXfs><xf numFmtId='0'/><xf numFmtId='22'/></cellXfs></styleSheet>".into(),
        ),
    ]);
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, xml) in parts {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut zip, xml.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[tokio::test]
async fn a_workbook_gives_its_numbers_and_dates_with_no_option() {
    let dev = Dev::start(TICKETS).await;
    let rows = [
        "Loans of March",
        "id|amount|due|created|code|paid|serial",
        "<c><v>7</v></c>|<c><f>0.7+0.1</f><v>0.79999999999999993</v></c>|<c s='1'><v>46450</v></c>|\
         <c s='1'><v>46450.378472222219</v></c>|<c><v>12</v></c>|<c t='b'><v>1</v></c>|89440000000000000123",
    ];
    imports(&dev, workbook(&[("Blank", &[]), ("Loans", &rows)]), &[], "created 1 case").await;
    let data = r#"{"amount":0.8,"due":"2027-03-04","created":"2027-03-04T09:05:00","code":"12","paid":true,"serial":89440000000000000123}"#;
    assert_eq!(data_of(&dev, "7").await, data);

    let two = workbook(&[("Loans", &rows), ("More", &["id", "B"])]);
    refuses(&dev, &two, &[], "choose one with --sheet").await;
    imports(&dev, &two, &["--sheet", "More"], "created 1 case").await;
    refuses(&dev, &two[..two.len() / 2], &[], "a damaged one").await;
    for (cell, why) in [
        ("<c><v>89440000000000000123</v></c>", "line 2, column 2: expected a number of at most 15 digits"),
        ("<c><f>1+1</f></c>", "never worked out"),
        ("<c t='e'><v>#N/A</v></c>", "line 2: amount: expected a number"),
    ] {
        refuses(&dev, workbook(&[("Loans", &["id|amount", &format!("C|{cell}")])]), &[], why).await;
    }
}

#[tokio::test]
async fn a_row_without_an_id_gets_the_one_that_0_1_0_gave_it() {
    let dev = Dev::start(LOANS).await;
    imports(&dev, r#"{"amount":12.0,"rate":3.0,"tiny":0.0000001,"half":12.50}"#, &[], "created 1 case").await;
    imports(&dev, "amount,x\n13.0,1\n14.50,1\n", &[], "created 2 cases").await;
    for id in ["I-0613630e5234f955ab06", "I-bfae25e8d5d146d5d5ed", "I-490f5303ab8be0bed0e0"] {
        get(&dev.api, &format!("/v1/cases/{id}")).await;
    }
}
