use std::collections::BTreeMap;

use serde_json::json;

use crate::support::{Api, START, first_assignment};

type Row = BTreeMap<String, String>;

async fn rows(api: &Api, path: &str) -> Vec<Row> {
    let reply = api.get(path).await;
    assert_eq!(reply.headers["content-type"], "text/csv; charset=utf-8", "{}", reply.text);
    csv::Reader::from_reader(reply.text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[tokio::test]
async fn every_matching_case_is_a_row_and_no_field_is_lost() {
    let api = Api::start().await;
    let data = |n| json!({"n": n, "customer": "z", "region": n % 2});
    api.batch((0..1100).map(|n| json!({"type": "Task", "data": data(n)}))).await.ok();
    api.create(json!({"type": "Task", "id": "last", "data": {"n": [1], "late": true}})).await.ok();
    api.open("Nap", "other").await;

    let all = rows(&api, "/v1/cases?format=csv&type=Task").await;
    assert_eq!(all.len(), 1101);
    assert!(all[..1100].iter().enumerate().all(|(n, row)| row["data.n"] == n.to_string()));
    let last = ["id", "created_at", "resolved_at", "data.n", "other_data"].map(|column| &all[1100][column]);
    assert_eq!(last, ["last", START, "", "[1]", r#"{"late":true}"#]);

    assert_eq!(rows(&api, "/v1/cases?format=csv&index.customer=z&index.region=1").await.len(), 550);
    assert_eq!(rows(&api, "/v1/cases?format=csv&type=Task&fields=late").await[1100]["data.late"], "true");
    assert!(api.get("/v1/cases?format=csv&status=None").await.text.starts_with("id,type,"));
}

#[tokio::test]
async fn no_cell_can_become_a_formula_and_numbers_stay_numbers() {
    let api = Api::start().await;
    let formulas = ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t1", "\r1", " =1", "-", "-inf"];
    let plain = ["-5", "-0.25", "-1e-7", "a=b", "say \"hi\",\nthen go", "李"];
    let cases = formulas.iter().chain(&plain).map(|text| json!({"type": "Task", "data": {"text": text, "n": -3}}));
    api.by("=ana").batch(cases).await.ok();

    let found = rows(&api, "/v1/cases?format=csv").await;
    let expected = formulas.iter().map(|text| format!("'{text}")).chain(plain.map(String::from));
    assert_eq!(Vec::from_iter(found.iter().map(|row| row["data.text"].clone())), Vec::from_iter(expected));
    assert!(found.iter().all(|row| row["data.n"] == "-3" && row["created_by"] == "'=ana"));
    assert!(rows(&api, "/v1/history").await.iter().all(|row| row["org:resource"] == "'=ana"));
}

#[tokio::test]
async fn a_history_is_an_event_log_with_telling_activities() {
    let api = Api::start().await;
    let task = api.open("Task", "a").await;
    api.by("ana").verb("a", "perform", json!({"assignment": first_assignment(&task), "action": "finish"})).await.ok();
    let log = rows(&api, "/v1/cases/a/history?format=csv").await;
    let lines: Vec<_> = log
        .iter()
        .map(|row| ["concept:name", "lifecycle:transition", "org:resource"].map(|name| &*row[name]))
        .collect();
    for line in
        [["stage entered: Work", "complete", "admin"], ["do", "schedule", "admin"], ["do: finish", "complete", "ana"]]
    {
        assert!(lines.contains(&line), "{line:?} in {lines:?}");
    }
    assert!(log.iter().all(|row| row["case:concept:name"] == "a" && row["time:timestamp"] == START));
}

#[tokio::test]
async fn the_event_log_has_the_whole_history_of_each_matching_case_in_turn() {
    let api = Api::start().await;
    api.create(json!({"type": "Split", "id": "long", "data": {"items": vec![json!({}); 1100]}})).await.ok();
    api.batch((0..40).map(|_| json!({"type": "Task"}))).await.ok();
    let mut expected = Vec::new();
    for case in api.all("/v1/cases", 100).await {
        let id = case["id"].as_str().unwrap();
        let events = api.all(&format!("/v1/cases/{id}/history"), 1000).await;
        expected.extend(events.iter().map(|event| (id.to_owned(), event["event"].as_str().unwrap().to_owned())));
    }
    let log = rows(&api, "/v1/history").await;
    assert_eq!(
        Vec::from_iter(log.iter().map(|row| (row["case:concept:name"].clone(), row["event"].clone()))),
        expected
    );
    assert!(rows(&api, "/v1/history?type=Nap&format=csv").await.is_empty());
}
