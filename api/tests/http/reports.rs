use serde_json::{Value, json};

use crate::support::{APP, Api, first_assignment};

const HOUR: u64 = 3_600_000;

/// It is 22:00 on Monday 4 January in Auckland, and the office has closed. The reviews' deadline is 12:00 on Tuesday.
/// One is claimed after an hour and done after another. One is done after 15 hours, and the third is left.
async fn with_reviews() -> Api {
    let api = Api::start().await;
    api.deploy(&format!("time_zone: Pacific/Auckland\n{APP}")).await.ok();
    let mut tasks = Vec::new();
    for (id, team) in [("a", "=cmd()"), ("b", "red"), ("c", "red")] {
        let case = api.create(json!({"type": "Review", "id": id, "data": {"team": team}})).await.ok();
        tasks.push(first_assignment(&case).clone());
    }
    api.advance("1h").await;
    api.verb("a", "reassign", json!({"assignment": tasks[0], "operator": "ana"})).await.ok();
    for (wait, id, task) in [("1h", "a", &tasks[0]), ("13h", "b", &tasks[1])] {
        api.advance(wait).await;
        api.by("ana").verb(id, "perform", json!({"assignment": task, "action": "submit"})).await.ok();
    }
    api.open("Review", "d").await;
    api.run_due_work().await;
    api
}

async fn items(api: &Api, report: &str) -> Value {
    api.get(&format!("/v1/reports/{report}")).await.ok()["items"].take()
}

#[tokio::test]
async fn the_reports_tell_what_the_cases_did() {
    let api = with_reviews().await;
    let stage = json!({
        "type": "Review", "stage": "Review", "group": null, "visits": 2,
        "mean_ms": 17 * HOUR / 2, "median_ms": 2 * HOUR, "p90_ms": 15 * HOUR
    });
    assert_eq!(
        api.get("/v1/reports/stages").await.ok(),
        json!({"items": [stage], "time_zone": "Pacific/Auckland", "lag_ms": 0})
    );
    assert_eq!(
        items(&api, "tasks?where=data.team!='red'&by=case.id").await,
        json!([{
            "type": "Review", "step": "check", "group": "a", "visits": 1,
            "mean_ms": 2 * HOUR, "median_ms": 2 * HOUR, "p90_ms": 2 * HOUR, "mean_unclaimed_ms": HOUR
        }])
    );
    assert_eq!(
        items(&api, "slas").await,
        json!([{"sla": "review", "group": null, "met": 1, "breached": 2, "running": 1}])
    );
    assert_eq!(
        items(&api, "volume?type=Review").await,
        json!([
            {"day": "2027-01-04", "group": null, "created": 3, "resolved": 0, "open": 3},
            {"day": "2027-01-05", "group": null, "created": 1, "resolved": 2, "open": 2},
        ])
    );
    assert_eq!(items(&api, "slas?type=Task").await, json!([]));
}

#[tokio::test]
async fn a_period_takes_in_its_last_date_and_leaves_out_its_last_time() {
    let api = with_reviews().await;
    for (period, visits) in [
        ("to=2027-01-04", None),
        ("from=2027-01-05&to=2027-01-05", Some(2)),
        ("to=2027-01-05T13:00", Some(1)),
        ("from=2027-01-05T00:00:00Z", Some(1)),
        ("from=0001-01-02&to=9999-12-31", Some(2)),
    ] {
        assert_eq!(items(&api, &format!("stages?{period}")).await[0]["visits"].as_u64(), visits, "{period}");
    }
}

#[tokio::test]
async fn a_report_as_csv_keeps_users_text_as_text() {
    let api = with_reviews().await;
    let csv = api.get("/v1/reports/slas?by=data.team&format=csv").await;
    assert_eq!(csv.headers["content-type"], "text/csv; charset=utf-8");
    assert_eq!(csv.headers["content-disposition"], "attachment; filename=\"slas.csv\"");
    assert_eq!(csv.text, "sla,group,met,breached,running\nreview,,0,0,1\nreview,'=cmd(),1,0,0\nreview,red,0,2,0\n");
    assert_eq!(api.get("/v1/reports/volume?where=false&format=csv").await.text, "day,group,created,resolved,open\n");
}

#[tokio::test]
async fn a_bad_parameter_is_refused_by_name() {
    let api = Api::start().await;
    for (query, status, says) in [
        ("where=data.a=1", 422, "`where`, column 7"),
        ("by=team", 422, "`by`, column 1"),
        ("type=Tsk", 422, "Task"),
        ("from=last%20week", 422, "`from`: expected a time"),
        ("to=2027-02-30", 422, "`to`: expected a time"),
        ("from=2027-01-05&to=2027-01-04", 422, "`to` to be after `from`"),
        ("from=1066-10-14", 422, "narrow it"),
        ("format=xml", 400, "csv"),
        ("limit=5", 400, "limit"),
    ] {
        api.get(&format!("/v1/reports/volume?{query}")).await.refused(status, says);
    }
}
