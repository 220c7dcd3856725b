use serde_json::{Value, json};

use crate::support::{APP, Api, START};

#[tokio::test]
async fn each_change_is_listed_once_with_its_author_and_no_secret() {
    let api = Api::start().await;
    let (ana, app) = (api.by("ana"), APP.replace("nap: 2h", "nap: 2h, hook: old-hook, api_token: 1"));
    for _ in 0..2 {
        ana.deploy(&app).await.ok();
        ana.post("/v1/queues/payments/pause", json!({})).await.ok();
    }
    ana.post("/v1/queues/nothing/pause", json!({})).await.refused(404, "nothing");
    api.advance("1h").await;
    ana.post("/v1/queues/payments/resume", json!({})).await.ok();
    ana.put("/v1/queues/payments", json!({"rate": "5/s"})).await.ok();
    for (name, value) in [("nap", json!("3h")), ("hook", json!("hunter2")), ("api_token", json!(31337))] {
        ana.put(&format!("/v1/settings/{name}"), json!({"value": value})).await.ok();
    }
    api.open("Task", "a").await;
    ana.verb("a", "purge", json!({})).await.refused(409, "open");
    api.verb("a", "resolve", json!({})).await.ok();
    api.by("dora").verb("a", "purge", json!({})).await.ok();

    let mut entries = api.all("/v1/audit", 3).await;
    let times: Vec<_> = entries.iter_mut().filter_map(|entry| entry.as_object_mut()?.shift_remove("at")).collect();
    assert_eq!((&times[0], &times[8]), (&json!("2027-01-04T10:00:00.000Z"), &json!(START)));
    let expected = json!([
        {"event": "purged", "actor": "dora", "case": "a", "cases": 1},
        {"event": "setting_changed", "actor": "ana", "setting": "api_token", "from": null, "to": null},
        {"event": "setting_changed", "actor": "ana", "setting": "hook", "from": null, "to": null},
        {"event": "setting_changed", "actor": "ana", "setting": "nap", "from": "2h", "to": "3h"},
        {"event": "rate_changed", "actor": "ana", "queue": "payments", "rate": "5/s"},
        {"event": "resumed", "actor": "ana", "queue": "payments"},
        {"event": "paused", "actor": "ana", "queue": "payments"},
        {"event": "deployed", "actor": "ana", "version": 2},
        {"event": "deployed", "actor": "admin", "version": 1},
    ]);
    assert_eq!(Value::from(entries), expected);
    assert_eq!(api.each("version", "/v1/audit?event=deployed").await, [2, 1]);
    api.get("/v1/audit?event=deploy").await.refused(422, "deployed");
}
