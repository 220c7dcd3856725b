//! Metrics, logs and traces.

use casework_tests::{Answer, Api, Mock, until};
use serde_json::{Value, json};

use super::{app, casework};

/// Runs one case, whose call fails once. Returns the action's server.
pub(super) async fn run_a_case(api: &Api) -> Mock {
    let mock =
        Mock::start(|call| Answer::Now(if call.header("casework-attempt") == "1" { 503 } else { 200 }, json!(true)))
            .await;
    api.deploy(&app(&mock.url)).await;
    api.create("Order", "a", json!({})).await;
    api.resolved("a").await;
    mock
}

#[tokio::test]
async fn the_metrics_count_what_happened() {
    let dev = casework(&["dev", "--memory"]).start().await;
    let api = dev.api();
    run_a_case(&api).await;
    api.get("/v1/anything-at-all").await;
    api.post("/v1/queues/payments/pause", json!({})).await.ok();

    for (series, value) in [
        ("casework_ready", 1.0),
        ("casework_cases_created_total", 1.0),
        ("casework_cases_resolved_total", 1.0),
        (r#"casework_sla_breaches_total{milestone="goal""#, 1.0),
        (r#"casework_sla_breaches_total{milestone="deadline""#, 1.0),
        ("casework_lateness_seconds_count", 3.0),
        (r#"casework_calls_total{action="pay",outcome="retryable""#, 1.0),
        (r#"casework_calls_total{action="pay",outcome="success""#, 1.0),
        ("casework_call_duration_seconds_count", 2.0),
        (r#"casework_queue_jobs{queue="payments""#, 0.0),
        (r#"casework_queue_paused{queue="payments""#, 1.0),
        (r#"casework_queue_consumers{queue="payments""#, 1.0),
        (r#"casework_members{role="worker""#, 1.0),
        (r#"casework_http_requests_total{method="POST",route="/v1/cases",status="201""#, 1.0),
        (r#"casework_http_requests_total{method="GET",route="other",status="404""#, 1.0),
    ] {
        assert_eq!(api.metric(series).await, Some(value), "{series}");
    }
    let text = api.get("/metrics").await.text;
    assert!(text.contains("/v1/cases/{id}") && !text.contains("/v1/cases/a"), "{text}");
}

#[tokio::test]
async fn json_logs_name_the_case_the_job_and_the_queue() {
    let dev = casework(&["dev", "--memory", "--log-format", "json", "--log", "debug"]).start().await;
    run_a_case(&dev.api()).await;

    let log = dev.log();
    let lines = log.lines().filter(|line| !line.starts_with("Dashboard: "));
    let lines: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let spans = &lines.iter().find(|line| line["message"] == "an attempt failed").unwrap()["spans"];
    assert_eq!((&spans[0]["queue"], &spans[1]["case"]), (&json!("payments"), &json!("a")));
    assert!(spans[0]["job"].is_string());
}

#[tokio::test]
async fn work_that_goes_well_logs_nothing() {
    let dev = casework(&["dev", "--memory"]).start().await;
    let at_start = dev.log();
    run_a_case(&dev.api()).await;
    assert_eq!(dev.log(), at_start);
}

#[tokio::test]
async fn the_attempts_of_a_call_are_spans_of_one_trace() {
    let collector = Mock::start(|_| Answer::Now(200, json!({}))).await;
    let mut dev = casework(&["dev", "--memory"]).env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url).start().await;
    let (trace, caller) = ("4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7");
    let action = run_a_case(&dev.api().with_header("traceparent", &format!("00-{trace}-{caller}-01"))).await;
    assert!(dev.stop().await.success());

    let exports = collector.received();
    assert!(exports.iter().all(|export| export.path == "/v1/traces"));
    let spans = exports.iter().flat_map(|export| export.body["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array());
    let named = |name| spans.clone().flatten().filter(move |span| span["name"] == name).collect::<Vec<_>>();
    let (calls, sent) = (named("call"), action.received());
    assert_eq!((calls.len(), sent.len()), (2, 2));
    for (span, request) in calls.iter().zip(&sent) {
        let header = format!("00-{}-{}-01", span["traceId"].as_str().unwrap(), span["spanId"].as_str().unwrap());
        assert_eq!(request.header("traceparent"), header);
        assert!(named("job").iter().any(|job| job["spanId"] == span["links"][0]["spanId"]));
    }
    assert_eq!(calls[0]["traceId"], calls[1]["traceId"]);
    assert_ne!(calls[0]["spanId"], calls[1]["spanId"]);
    assert_eq!((&calls[0]["status"]["code"], &calls[1]["status"]["code"]), (&json!(2), &json!(0)));
    assert!(named("request").iter().any(|span| span["traceId"] == trace && span["parentSpanId"] == caller));
}

#[tokio::test]
async fn a_collector_that_hangs_holds_up_nothing() {
    let collector = Mock::start(|_| Answer::OnRelease(200, json!({}))).await;
    let url = collector.url.replace("://", "://user:hunter2@");
    let mut dev = casework(&["dev", "--memory", "--otlp", &url]).start().await;
    let api = dev.api();
    until("an export is under way", async || {
        api.get("/v1/clock").await.status == 200 && !collector.received().is_empty()
    })
    .await;
    run_a_case(&api).await;
    assert!(dev.stop().await.success());
    assert!(dev.log().contains("spans are being dropped") && !dev.log().contains("hunter2"));
}
