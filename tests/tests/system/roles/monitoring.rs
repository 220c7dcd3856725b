//! The files in `deploy/` against a real Prometheus, a real PostgreSQL and a real fleet.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use casework_servers::{Postgres, RabbitMq, Redis};
use casework_tests::{Api, Fleet, Launch, eventually, until};
use regex::Regex;
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::PROGRAM;
use super::telemetry::run_a_case;

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The texts under a key, at any depth, in a YAML or JSON file.
fn texts(path: &str, key: &str) -> Vec<String> {
    let mut pending = vec![serde_saphyr::from_str::<Value>(&fs::read_to_string(repository(path)).unwrap()).unwrap()];
    let mut found = Vec::new();
    while let Some(value) = pending.pop() {
        found.extend(value[key].as_str().map(String::from));
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => pending.extend(fields.into_values()),
            _ => {}
        }
    }
    assert!(!found.is_empty(), "{path} has no {key}");
    found
}

/// The series that a query gives, which must parse.
async fn query(prometheus: &Api, query: &str) -> Vec<Value> {
    let request = prometheus.request(Method::GET, "/api/v1/query").query(&[("query", query)]);
    Api::try_send(request).await.unwrap().ok()["data"]["result"].as_array().unwrap().clone()
}

#[test]
fn every_alert_has_a_test_and_a_runbook() {
    let tested = texts("deploy/prometheus/alerts.test.yaml", "alertname");
    let manual = fs::read_to_string(repository("docs/runbooks.md")).unwrap();
    for alert in texts("deploy/prometheus/alerts.yaml", "alert") {
        assert!(tested.contains(&alert) && manual.contains(&format!("### {alert}\n")), "{alert}");
    }
}

#[test]
#[ignore = "needs Prometheus"]
fn promtool_accepts_the_configuration_and_the_alerts_pass_their_tests() {
    for args in [["check", "config", "prometheus.yml"], ["test", "rules", "alerts.test.yaml"]] {
        let output = Command::new("promtool").args(args).current_dir(repository("deploy/prometheus")).output();
        let output = output.expect("promtool is installed");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    }
}

#[tokio::test]
#[ignore = "needs Redis, RabbitMQ, PostgreSQL and Prometheus"]
async fn every_query_that_is_shipped_selects_series_that_a_fleet_has() {
    let launch = Launch::new(PROGRAM, &[]).env("CASEWORK_DATABASE", &Postgres::shared().url());
    let mut fleet = Fleet::start_on(launch, &Redis::shared().url(), &RabbitMq::shared().url(), 1, 1).await;
    run_a_case(&fleet.api.api()).await;
    fleet.api.api().get("/v1/cases/none").await;

    let folder = TempDir::new().unwrap();
    let targets: Vec<_> = fleet.processes().map(|process| process.api().address().to_owned()).collect();
    let job = json!({"job_name": "casework", "scrape_interval": "3s", "static_configs": [{"targets": targets}]});
    fs::write(folder.path().join("prometheus.yml"), json!({"scrape_configs": [job]}).to_string()).unwrap();
    let args = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"];
    let server = Launch::new("prometheus", &args).dir(folder.path()).spawn();
    let listening = Regex::new(r#"Listening on".* address=(\S+)\s"#).unwrap();
    let address = eventually("Prometheus listens", async || Some(listening.captures(&server.log())?[1].to_owned()));
    let prometheus = Api::new(&format!("http://{}", address.await));
    prometheus.wait_for("/-/ready", |_| true).await;
    until("all are scraped", async || query(&prometheus, "up == 1").await.len() == targets.len()).await;

    let files = [
        ("deploy/prometheus/alerts.yaml", "expr"),
        ("deploy/kubernetes/keda.yaml", "query"),
        ("deploy/grafana/dashboards/casework.json", "expr"),
    ];
    let selectors = Regex::new(r"casework_\w+(\{[^}]*\})?").unwrap();
    for shipped in files.into_iter().flat_map(|(path, key)| texts(path, key)) {
        query(&prometheus, &shipped.replace("$__rate_interval", "1m")).await;
        for selector in selectors.find_iter(&shipped) {
            // A healthy fleet has answered no request with a 5xx.
            let selector = selector.as_str().replace("5..", "4..");
            assert!(!query(&prometheus, &selector).await.is_empty(), "no series is {selector}, in {shipped}");
        }
    }
    for trigger in texts("deploy/kubernetes/keda.yaml", "query") {
        assert_eq!(query(&prometheus, &trigger).await.len(), 1, "KEDA needs one number from {trigger}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn every_panel_over_the_views_has_rows_for_a_user_that_can_only_read() {
    let postgres = Postgres::start();
    // `--command` takes SQL alone, so this stands in for psql's variable.
    let reader = fs::read_to_string(repository("deploy/grafana/reader.sql")).unwrap();
    postgres.sql(&reader.replace("\\getenv password READER_PASSWORD", "").replace(":'password'", "'secret'"));
    let args = ["dev", "--memory", "--clock", "2027-01-04T09:00:00Z", "--database", &postgres.url()];
    let server = Launch::new(PROGRAM, &args).start().await;
    let api = server.api();
    api.deploy(
        "slas: {reply: {deadline: {after: 1h}}}\n\
         case_types: {T: {sla: reply, stages: [{name: S, steps: [{id: check, assignment: {workbasket: desk}}]}]}}",
    )
    .await;
    for id in ["open", "late"] {
        api.create("T", id, json!({})).await;
    }
    api.post("/v1/clock", json!({"advance": "2h"})).await.ok();
    api.post("/v1/cases/late/resolve", json!({})).await.ok();
    api.post("/v1/clock", json!({"advance": "0s"})).await.ok();

    // This fills in the variables and the one macro as Grafana does.
    let period = Regex::new(r"\$__timeFilter\((\w+)\)").unwrap();
    let run = |sql: &String| {
        let sql = sql.replace("${namespace:doublequote}", "\"casework\"").replace("${type:sqlstring}", "'T','U'");
        let sql = period.replace_all(&sql, "$1 BETWEEN '2027-01-01T00:00:00Z' AND '2027-01-31T00:00:00Z'");
        postgres.sql(&format!("SET ROLE grafana; SET TimeZone = 'UTC'; {sql}")).trim().to_owned()
    };
    let dashboard = "deploy/grafana/dashboards/cases.json";
    let variables = texts(dashboard, "query").into_iter().filter(|query| query.starts_with("SELECT"));
    assert_eq!(Vec::from_iter(variables.rev().map(|sql| run(&sql))), ["casework", "T"]);
    assert_eq!(
        Vec::from_iter(texts(dashboard, "rawSql").iter().rev().map(run)),
        [
            "1",
            "1",
            "7200.000000",
            "1.00000000000000000000",
            "2027-01-04 00:00:00+00|2",
            "2027-01-04 00:00:00+00|1",
            "2027-01-04 00:00:00+00|reply|2",
            "T|S|1|7200000|7200000",
            "T|check|1|7200000|7200000|7200000",
            "reply|0|2|0",
            "desk|1|1|2027-01-04 09:00:00+00",
            "T|Resolved-Completed|1",
        ]
    );
    assert_eq!(run(&"SELECT has_table_privilege('casework.case_rows', 'INSERT, UPDATE, DELETE')".into()), "f");
}
