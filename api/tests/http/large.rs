//! Cases, results and applications that are large, and what is done in pieces or refused because of that.

use serde_json::{Value, json};

use crate::support::Api;

const APP: &str = "
settings: {a: 0, b: 0}
case_types:
  Tasks:
    stages:
      - name: Only
        steps:
          - split_for_each:
              over: data.list
              steps: [{assignment: {workbasket: desk, view: =data.text}}]
  Child: {result: =data.text, stages: [{name: Only, steps: [{wait: {timer: 1h}}]}]}
  Parent:
    stages:
      - name: Only
        steps:
          - create_case: {type: Child, for_each: =data.list, data: {text: =data.text}}
          - wait: {children: resolved, into: data.children}
";

async fn start(api: Api, case_type: &str, count: usize, bytes: usize) -> Api {
    api.deploy(APP).await.ok();
    let data = json!({"list": vec![0; count], "text": "x".repeat(bytes)});
    api.create(json!({"type": case_type, "id": "a", "data": data})).await.ok();
    api.run_due_work().await;
    api
}

#[tokio::test]
async fn a_page_ends_early_among_the_tasks_of_one_case_and_the_next_goes_on() {
    let api = start(Api::start().await, "Tasks", 20, 500_000).await;
    let mut path = "/v1/assignments".to_owned();
    for keys in [0..9, 9..18, 18..20] {
        let page = api.get(&path).await.ok();
        let found = page["items"].as_array().unwrap().iter().map(|task| task["key"].clone());
        assert_eq!((page["total"].clone(), page["next"].is_null()), (json!(20), keys.end == 20));
        assert_eq!(Vec::from_iter(found), Vec::from_iter(keys.map(Value::from)));
        path = format!("/v1/assignments?cursor={}", page["next"].as_str().unwrap_or_default());
    }
}

#[tokio::test]
async fn a_case_past_its_limit_is_left_out_of_lists_and_its_tasks_are_still_listed() {
    let api = Api::limited("case_bytes", 3_000_000).await;
    api.deploy(APP).await.ok();
    let data = json!({"list": vec![0; 20], "text": "x".repeat(500_000)});
    api.batch([json!({"type": "Tasks", "id": "a", "data": data})]).await.ok();
    api.run_due_work().await;
    let left_out = api.get("/v1/cases").await.ok()["left_out"].take();
    assert!(left_out[0]["reason"].as_str().unwrap().contains("`case_bytes`"), "{left_out}");
    assert_eq!(api.get("/v1/assignments?limit=1").await.ok()["items"][0]["case"], "a");
}

#[tokio::test]
async fn results_are_handed_to_the_parent_if_they_fit_and_stay_with_the_children_if_not() {
    for (count, fits) in [(3, true), (12, false)] {
        let api = start(Api::start().await, "Parent", count, 200_000).await;
        api.advance("1h").await;
        let (parent, text) = (api.case("a").await, "x".repeat(200_000));
        assert_eq!(parent["children"], json!({"total": count, "open": 0}));
        assert!(api.case(&format!("a.{count}")).await["result"] == text);
        if fits {
            assert!(parent["data"]["children"][count - 1]["result"] == text);
        } else {
            assert!(parent["broken"][0]["error"].as_str().unwrap().contains("`data_bytes`"), "{}", parent["broken"]);
        }
    }
}

#[tokio::test]
async fn the_settings_together_and_an_applications_values_are_limited() {
    let (api, value) = (Api::start().await, json!({"value": "x".repeat(600_000)}));
    api.deploy(APP).await.ok();
    api.put("/v1/settings/a", value.clone()).await.ok();
    api.put("/v1/settings/b", value).await.refused(413, "all the settings");
    api.deploy(&format!("settings:\n  a:\n{}", "  - 0\n".repeat(530_000))).await.refused(422, "app_bytes");
}
