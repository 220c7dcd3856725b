//! Sends spans to an OpenTelemetry collector, as OTLP's JSON over HTTP. A slow collector loses spans and delays nothing.
//!
//! Three fields of a span have a meaning here: `traceparent` is its own place in a trace, `caller` is the `traceparent`
//! of its parent in another process, and `failed` sets its status.

use std::fmt::Debug;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use reqwest::{Client, Url};
use serde_json::{Value, json};
use tracing::Subscriber;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use crate::{Error, Result, TraceParent, install_tls};

const PERIOD: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(2);
/// Spans past this many in a period are dropped.
const MOST: usize = 4096;

/// One for the process, as the subscriber is.
static EXPORTER: OnceLock<Exporter> = OnceLock::new();

struct Exporter {
    client: Client,
    url: Url,
    waiting: Mutex<Vec<(Span, SystemTime)>>,
    is_failing: AtomicBool,
}

pub(crate) struct Collect(&'static Exporter);

struct Span {
    name: &'static str,
    began: SystemTime,
    own: Option<TraceParent>,
    parent: Option<TraceParent>,
    failed: bool,
    attributes: Vec<(&'static str, String)>,
}

/// No error quotes the URL, as it may hold a password.
pub(crate) fn start(endpoint: &str) -> Result<Collect> {
    let url = Url::parse(&format!("{}/v1/traces", endpoint.trim_end_matches('/'))).ok();
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        Error::Invalid("expected the OTLP endpoint to be an http or https URL, such as http://collector:4318".into())
    })?;
    install_tls();
    let client = Client::builder().timeout(PATIENCE).build();
    let client = client.map_err(|error| Error::Invalid(format!("cannot make a client for OTLP: {error}")))?;
    Ok(Collect(EXPORTER.get_or_init(|| {
        tokio::spawn(async {
            loop {
                tokio::time::sleep(PERIOD).await;
                flush().await;
            }
        });
        Exporter { client, url, waiting: Mutex::default(), is_failing: false.into() }
    })))
}

pub(crate) fn is_on() -> bool {
    EXPORTER.get().is_some()
}

/// Sends the spans that have ended, if there is a collector.
pub(crate) async fn flush() {
    let Some(exporter) = EXPORTER.get() else { return };
    let spans = std::mem::take(&mut *exporter.waiting.lock());
    if spans.is_empty() {
        return;
    }
    let service = std::env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| "casework".into());
    let resource = [attribute("service.name", &service), attribute("service.version", env!("CARGO_PKG_VERSION"))];
    let spans: Vec<_> = spans.iter().filter_map(|(span, ended)| span.to_json(*ended)).collect();
    let scope = json!({"scope": {"name": "casework"}, "spans": spans});
    let body = json!({"resourceSpans": [{"resource": {"attributes": resource}, "scopeSpans": [scope]}]});

    let sent = exporter.client.post(exporter.url.clone()).json(&body).send().await;
    let sent = sent.and_then(reqwest::Response::error_for_status);
    let was_failing = exporter.is_failing.swap(sent.is_err(), Ordering::Relaxed);
    if let (Err(error), false) = (sent, was_failing) {
        tracing::warn!(error = %error.without_url(), "spans are being dropped, as the collector does not take them");
    }
}

fn attribute(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}

impl Span {
    fn to_json(&self, ended: SystemTime) -> Option<Value> {
        let ids =
            |at: TraceParent| json!({"traceId": format!("{:032x}", at.trace), "spanId": format!("{:016x}", at.span)});
        let nanos = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().to_string();
        let own = self.own?;
        let mut span = ids(own);
        span["name"] = self.name.into();
        // OTLP's server, client, consumer and internal.
        span["kind"] = json!(match self.name {
            "request" => 2,
            "call" => 3,
            "job" => 5,
            _ => 1,
        });
        span["startTimeUnixNano"] = nanos(self.began).into();
        span["endTimeUnixNano"] = nanos(ended).into();
        span["attributes"] = self.attributes.iter().map(|(key, value)| attribute(key, value)).collect();
        span["status"] = json!({"code": if self.failed { 2 } else { 0 }});
        if let Some(parent) = self.parent.filter(|parent| parent.trace == own.trace) {
            span["parentSpanId"] = ids(parent)["spanId"].take();
        }
        Some(span)
    }
}

impl Visit for Span {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "traceparent" => self.own = TraceParent::parse(value),
            "caller" => self.parent = TraceParent::parse(value),
            "failed" => self.failed = value == "true",
            name => self.attributes.push((name, value.into())),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Collect {
    fn on_new_span(&self, fields: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(opened) = context.span(id) else { return };
        let parent = opened.parent().and_then(|parent| parent.extensions().get::<Span>()?.own);
        let (name, began) = (opened.name(), SystemTime::now());
        let mut span = Span { name, began, own: None, parent, failed: false, attributes: Vec::new() };
        fields.record(&mut span);
        span.own = span.own.or_else(|| Some(span.parent.map_or_else(TraceParent::root, TraceParent::child)));
        opened.extensions_mut().insert(span);
    }

    fn on_record(&self, id: &Id, fields: &Record<'_>, context: Context<'_, S>) {
        if let Some(open) = context.span(id)
            && let Some(span) = open.extensions_mut().get_mut::<Span>()
        {
            fields.record(span);
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let span = context.span(&id).and_then(|closed| closed.extensions_mut().remove::<Span>());
        let mut waiting = self.0.waiting.lock();
        if waiting.len() < MOST {
            waiting.extend(span.map(|span| (span, SystemTime::now())));
        }
    }
}
