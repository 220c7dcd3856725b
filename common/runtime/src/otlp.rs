//! Sends spans to an OpenTelemetry collector over HTTP. The SDK reads the `OTEL_` variables for all but the endpoint.

use std::cell::Cell;
use std::sync::OnceLock;
use std::time::Duration;

use opentelemetry::trace::{SpanContext, TraceContextExt, TracerProvider};
use opentelemetry::{Context, KeyValue, SpanId, TraceFlags, TraceId};
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{self, IdGenerator, RandomIdGenerator, SdkTracer, SdkTracerProvider, SpanData};
use parking_lot::Mutex;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::{Error, Result, TraceParent, install_tls};

/// For the last spans, when the process stops.
const PATIENCE: Duration = Duration::from_secs(2);

/// One for the process, as the subscriber is.
static PROVIDER: OnceLock<SdkTracerProvider> = OnceLock::new();
/// Why this process's spans do not arrive, with the fix. Its heartbeat carries that to `doctor`.
pub(crate) static TROUBLE: Mutex<Option<String>> = Mutex::new(None);

thread_local! {
    /// The id for the trace that this thread is about to start. The SDK has no other way to be told one.
    static CHOSEN: Cell<Option<TraceId>> = const { Cell::new(None) };
}

#[derive(Debug)]
struct Ids;

impl IdGenerator for Ids {
    fn new_trace_id(&self) -> TraceId {
        CHOSEN.get().unwrap_or_else(|| RandomIdGenerator::default().new_trace_id())
    }

    fn new_span_id(&self) -> SpanId {
        RandomIdGenerator::default().new_span_id()
    }
}

/// An exporter that notes how its latest export went.
#[derive(Debug)]
struct Watched(SpanExporter);

impl trace::SpanExporter for Watched {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let outcome = self.0.export(batch).await;
        *TROUBLE.lock() = outcome.as_ref().err().map(|error| {
            format!(
                "spans are not delivered ({error}): check that the collector is up, that the endpoint is its HTTP \
                 port (4318, not gRPC's 4317), and that OTEL_EXPORTER_OTLP_HEADERS has any key that it needs"
            )
        });
        outcome
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}

pub(crate) fn start(collector: &str) -> Result<SdkTracer> {
    start_at(&format!("{}/v1/traces", collector.trim_end_matches('/')))
}

/// Starts if the environment names a collector.
pub(crate) fn start_inherited() -> Result<Option<SdkTracer>> {
    let variable = |name: &str| std::env::var(format!("OTEL_{name}")).ok().filter(|value| !value.is_empty());
    let is = |value: Option<String>, word: &str| value.is_some_and(|value| value.eq_ignore_ascii_case(word));
    let otlp =
        |name: &str| [format!("EXPORTER_OTLP_TRACES_{name}"), format!("EXPORTER_OTLP_{name}")].map(|it| variable(&it));
    let ([whole, base], [protocol, general]) = (otlp("ENDPOINT"), otlp("PROTOCOL"));
    match (whole, base) {
        _ if is(variable("SDK_DISABLED"), "true") || is(variable("TRACES_EXPORTER"), "none") => Ok(None),
        (None, None) => Ok(None),
        _ if is(protocol.or(general), "grpc") => {
            Err(Error::Invalid("expected the OTLP protocol http/protobuf or http/json, found grpc".into()))
        }
        (Some(url), _) => start_at(&url).map(Some),
        (None, Some(collector)) => start(&collector).map(Some),
    }
}

/// No error quotes the URL, as it may hold a password.
fn start_at(url: &str) -> Result<SdkTracer> {
    install_tls();
    let cannot = |error: &dyn std::error::Error| Error::Invalid(format!("cannot export spans: {error}"));
    // Building a request moves the URL's user and password to a header.
    let request = reqwest::Client::builder().build().map_err(|error| cannot(&error))?.post(url).build().ok();
    let request = request.filter(|request| matches!(request.url().scheme(), "http" | "https")).ok_or_else(|| {
        Error::Invalid("expected the OTLP endpoint to be an http or https URL, such as http://collector:4318".into())
    })?;
    let headers =
        request.headers().iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())));
    let exporter = SpanExporter::builder().with_http().with_endpoint(request.url().as_str());
    let exporter = exporter.with_headers(headers.collect()).build().map_err(|error| cannot(&error))?;

    let name = Resource::builder().build().get(&"service.name".into());
    let name = name.filter(|name| !name.as_str().starts_with("unknown_service")).unwrap_or("casework".into());
    let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
    let resource = Resource::builder().with_service_name(name).with_attribute(version).build();
    let provider = SdkTracerProvider::builder().with_resource(resource).with_id_generator(Ids);
    Ok(PROVIDER.get_or_init(|| provider.with_batch_exporter(Watched(exporter)).build()).tracer("casework"))
}

/// Starts a span below its caller, or else as the first of a trace, which has the id `trace` if one is given.
/// Returns its place, unless this process exports no spans.
pub(crate) fn place(span: &Span, caller: Option<TraceParent>, trace: Option<u128>) -> Option<TraceParent> {
    PROVIDER.get()?;
    let parent = caller.map_or_else(Context::new, |caller| {
        let flags = TraceFlags::default().with_sampled(caller.is_sampled);
        let ids = SpanContext::new(caller.trace.into(), caller.span.into(), flags, true, Default::default());
        Context::new().with_remote_span_context(ids)
    });
    span.set_parent(parent).ok()?;
    CHOSEN.set(trace.map(TraceId::from));
    let own = span.context().span().span_context().clone();
    CHOSEN.set(None);
    Some(TraceParent {
        trace: u128::from_be_bytes(own.trace_id().to_bytes()),
        span: u64::from_be_bytes(own.span_id().to_bytes()),
        is_sampled: own.is_sampled(),
    })
}

/// Sends the spans that have ended, if there is a collector. The SDK logs a failure.
pub(crate) async fn stop() {
    if let Some(provider) = PROVIDER.get() {
        _ = tokio::task::spawn_blocking(|| provider.shutdown_with_timeout(PATIENCE)).await;
    }
}
