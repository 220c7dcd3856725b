//! Metrics, logs and traces.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use casework_tests::{Answer, Api, Mock, until};
use serde_json::{Value, json};

use super::{app, casework};

/// Runs one case, whose call fails once. Returns the action's server.
pub(super) async fn run_a_case(api: &Api) -> Mock {
    run_a_case_of(api, app).await
}

/// The same with no timer before the call, so that it is the request that causes it.
async fn call_at_once(api: &Api) -> Mock {
    run_a_case_of(api, |url| app(url).replace("{wait: {timer: 50ms}}, ", "")).await
}

async fn run_a_case_of(api: &Api, app: fn(&str) -> String) -> Mock {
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
        (r#"casework_queue_consumers{queue="sla""#, 1.0),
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
async fn json_logs_name_the_case_and_the_queue() {
    let dev = casework(&["dev", "--memory", "--log-format", "json", "--log", "debug"]).start().await;
    run_a_case(&dev.api()).await;

    let log = dev.log();
    let lines = log.lines().filter(|line| !line.starts_with("Dashboard: "));
    let lines: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let spans = &lines.iter().find(|line| line["message"] == "an attempt failed").unwrap()["spans"];
    assert_eq!((&spans[0]["queue"], &spans[0]["case"]), (&json!("payments"), &json!("a")));
    assert_eq!(spans[0]["attempt"], 1);
}

#[tokio::test]
async fn work_that_goes_well_logs_nothing() {
    let dev = casework(&["dev", "--memory"]).start().await;
    let at_start = dev.log();
    run_a_case(&dev.api()).await;
    assert_eq!(dev.log(), at_start);
}

#[tokio::test]
async fn the_attempts_of_a_call_are_spans_below_the_request_that_caused_it() {
    let collector = Mock::start(|_| Answer::Now(200, json!({}))).await;
    let mut dev = casework(&["dev", "--memory"]).env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url).start().await;
    let (trace, caller) = ("4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7");
    let action = call_at_once(&dev.api().with_header("traceparent", &format!("00-{trace}-{caller}-01"))).await;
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
        let is_cause = |request: &&Value| request["spanId"] == span["parentSpanId"] && request["traceId"] == trace;
        assert!(named("request").iter().any(is_cause) && span["traceId"] == trace, "{span}");
    }
    assert_eq!(calls[0]["traceId"], calls[1]["traceId"]);
    assert_ne!(calls[0]["spanId"], calls[1]["spanId"]);
    assert_eq!((&calls[0]["status"]["code"], &calls[1]["status"]["code"]), (&json!(2), &json!(0)));
    assert!(named("request").iter().any(|span| span["traceId"] == trace && span["parentSpanId"] == caller));
}

#[tokio::test]
async fn a_request_with_no_trace_starts_one_if_spans_are_exported() {
    let collector = Mock::start(|_| Answer::Now(200, json!({}))).await;
    let mut dev = casework(&["dev", "--memory", "--otlp", &collector.url]).start().await;
    let sent = call_at_once(&dev.api()).await.received();
    assert!(dev.stop().await.success());
    let exports = collector.received();
    let spans = exports.iter().flat_map(|export| export.body["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array());
    let in_trace = spans.flatten().filter(|span| span["traceId"] == sent[0].header("traceparent")[3..35]);
    let mut names = Vec::from_iter(in_trace.filter_map(|span| span["name"].as_str()));
    names.sort();
    assert_eq!(names, ["call", "call", "request"]);
}

#[tokio::test]
async fn without_a_collector_an_action_gets_the_traceparent_of_the_request() {
    let dev = casework(&["dev", "--memory"]).start().await;
    let header = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-00";
    let sent = call_at_once(&dev.api().with_header("traceparent", header)).await.received();
    assert_eq!(Vec::from_iter(sent.iter().map(|request| request.header("traceparent"))), [header; 2]);
}

#[tokio::test]
async fn a_collector_that_hangs_holds_up_nothing() {
    let collector = Mock::start(|_| Answer::OnRelease(200, json!({}))).await;
    let url = collector.url.replace("://", "://user:hunter2@");
    let mut dev = casework(&["dev", "--memory", "--otlp", &url]).env("OTEL_BSP_SCHEDULE_DELAY", "100").start().await;
    let api = dev.api();
    until("an export is under way", async || {
        api.get("/v1/clock").await.status == 200 && !collector.received().is_empty()
    })
    .await;
    run_a_case(&api).await;
    assert!(dev.stop().await.success());
    assert!(dev.log().contains("BatchSpanProcessor") && !dev.log().contains("hunter2"), "{}", dev.log());
    assert_eq!(collector.received()[0].header("authorization"), "Basic dXNlcjpodW50ZXIy");
}

#[tokio::test]
async fn the_standard_variables_give_headers_a_protocol_and_sampling() {
    let collector = Mock::start(|_| Answer::Now(200, json!({}))).await;
    let dev =
        casework(&["dev", "--memory"]).env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &format!("{}/in", collector.url));
    let dev = dev.env("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b").env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf");
    let dev =
        dev.env("OTEL_BSP_SCHEDULE_DELAY", "100").env("OTEL_TRACES_SAMPLER", "parentbased_always_off").start().await;
    let sent = run_a_case(&dev.api()).await.received();
    let [first, second] = [0, 1].map(|attempt| sent[attempt].header("traceparent"));
    assert!(first.ends_with("-00") && first[..35] == second[..35], "{first} {second}");
    assert!(collector.received().is_empty());

    dev.api().with_header("traceparent", &format!("{}1", &first[..54])).get("/v1/clock").await.ok();
    collector.wait_for(1).await;
    let export = &collector.received()[0];
    assert_eq!([&export.path, export.header("x-key")], ["/in", "a b"]);
    assert_eq!(export.header("content-type"), "application/x-protobuf");
}

#[tokio::test]
async fn an_inherited_collector_for_grpc_only_gets_a_warning() {
    let collector = Mock::start(|_| Answer::Now(200, json!({}))).await;
    for (endpoint, protocol) in [(collector.url.trim_start_matches("http://"), ""), (&collector.url, "grpc")] {
        let dev = casework(&["dev", "--memory"]).env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint);
        let dev = dev.env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol).start().await;
        assert!(dev.log().contains("no spans are exported"), "{}", dev.log());
        let report = doctor(&dev.api()).await;
        assert!(report.contains("telemetry") && report.contains("change the OTEL_ variables"), "{report}");
    }
}

async fn doctor(api: &Api) -> String {
    let mut doctor = casework(&["doctor", "--server", &api.url]).spawn();
    doctor.exited().await;
    doctor.log()
}

#[tokio::test]
async fn the_doctor_reports_a_collector_for_as_long_as_it_refuses_spans() {
    let status = Arc::new(AtomicU16::new(401));
    let given = status.clone();
    let collector = Mock::start(move |_| Answer::Now(given.load(Relaxed), json!({}))).await;
    let url = collector.url.replace("://", "://user:hunter2@");
    let dev = casework(&["dev", "--memory", "--otlp", &url]).env("OTEL_BSP_SCHEDULE_DELAY", "100").start().await;
    let api = dev.api();
    api.wait_for("/v1/fleet", |fleet| fleet["members"][0]["telemetry_error"].is_string()).await;
    let report = doctor(&api).await;
    assert!(report.contains("401") && report.contains("OTLP_HEADERS") && !report.contains("hunter2"), "{report}");
    status.store(200, Relaxed);
    api.wait_for("/v1/fleet", |fleet| fleet["members"][0]["telemetry_error"].is_null()).await;
}

#[tokio::test]
async fn the_demand_for_workers_leaves_out_what_they_could_not_start() {
    let (dev, mock) =
        (casework(&["dev", "--memory"]).start().await, Mock::start(|_| Answer::OnRelease(200, json!(1))).await);
    let api = dev.api();
    api.deploy(&format!(
        "actions: {{pay: {{url: '{}', queue: one, timeout: 10m}}, score: {{}}, idle: {{}}}}
queues: {{one: {{per_group: {{concurrency: 1}}}}}}
case_types: {{T: {{stages: [{{name: S, steps: [{{call: {{action: =data.action, group: g}}}}]}}]}}}}",
        mock.url
    ))
    .await;
    let cases = ["pay", "score"].repeat(3).into_iter().map(|action| json!({"type": "T", "data": {"action": action}}));
    api.post("/v1/cases/batch", json!({"cases": Value::from_iter(cases)})).await.ok();
    mock.wait_for(1).await;
    for (series, value) in [
        (r#"casework_queue_demand{queue="one""#, 1.0),
        (r#"casework_queue_group_limited{queue="one""#, 1.0),
        (r#"casework_queue_demand{queue="standard""#, 0.0),
        (r#"casework_queue_group_limited{queue="standard""#, 0.0),
        (r#"casework_action_demand{action="score""#, 3.0),
        (r#"casework_action_demand{action="idle""#, 0.0),
        (r#"casework_action_unserved{action="score""#, 1.0),
        ("casework_action_unserved", 1.0),
    ] {
        assert_eq!(api.metric(series).await, Some(value), "{series}");
    }
    let demand = async || api.metric(r#"casework_action_demand{action="score""#).await;
    for (rate, calls) in [("2/s", 2.0), ("1/h", 1.0)] {
        api.put("/v1/queues/standard", json!({"rate": rate})).await.ok();
        assert_eq!(demand().await, Some(calls), "{rate}");
    }
    api.post("/v1/queues/standard/pause", json!({})).await.ok();
    assert_eq!(demand().await, Some(0.0));
}
