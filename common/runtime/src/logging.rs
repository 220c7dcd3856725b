//! Logs, on standard error, and the export of spans.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{EnvFilter, Layer, fmt};

use crate::{Error, Result, otlp};

/// The AMQP client logs every retry as an error, and at lower levels its frames, with the password.
const SILENCED: [&str; 2] = ["lapin", "amq_protocol"];

#[derive(Clone, Default, clap::Args)]
pub struct Logging {
    /// A level from error to trace, or a filter such as info,casework_worker=debug [default: RUST_LOG, or info]
    #[arg(long, env = "CASEWORK_LOG", value_name = "FILTER")]
    pub log: Option<String>,
    /// The form of each line
    #[arg(long, env = "CASEWORK_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: Format,
    /// Send spans to this OTLP/HTTP collector, such as http://collector:4318 [default: OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, env = "CASEWORK_OTLP", hide_env_values = true, value_name = "URL")]
    otlp: Option<String>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

impl Logging {
    /// Does nothing if the program has a subscriber of its own. It must be called within a runtime.
    pub fn install(&self) -> Result<()> {
        let lines = fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
        let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let lines = match self.log_format {
            Format::Text => lines.with_ansi(colour).with_target(false).boxed(),
            Format::Json => lines.json().flatten_event(true).with_current_span(false).boxed(),
        };
        // What the environment says may be meant for other programs, so only casework's own option can stop a role.
        let (tracer, unusable) = match self.otlp.as_deref() {
            Some("") => (None, None),
            Some(collector) => (Some(otlp::start(collector)?), None),
            None => otlp::start_inherited().map_or_else(|error| (None, Some(error)), |tracer| (tracer, None)),
        };
        // Log lines stay out of spans, as they may quote a case's data.
        let is_exported = |about: &Metadata| {
            about.is_span() && about.target().starts_with("casework") && *about.level() <= Level::INFO
        };
        let spans = tracer.map(|tracer| {
            let spans = tracing_opentelemetry::layer().with_tracer(tracer).with_context_activation(false);
            spans.with_location(false).with_threads(false).with_filter(filter_fn(is_exported))
        });
        let subscriber = tracing_subscriber::registry()
            .with(lines.with_filter(self.filter()?))
            .with(spans)
            .with(filter_fn(|about| !SILENCED.iter().any(|target| about.target().starts_with(target))));
        tracing::subscriber::set_global_default(subscriber).ok();
        if let Some(error) = unusable {
            let trouble = format!("no spans are exported ({error}): change the OTEL_ variables, or give --otlp");
            tracing::warn!("{trouble}");
            *otlp::TROUBLE.lock() = Some(trouble);
        }
        Ok(())
    }

    /// A bare level is casework's own: libraries say no more than their warnings.
    fn filter(&self) -> Result<EnvFilter> {
        let given = self.log.clone().or_else(|| std::env::var("RUST_LOG").ok()).filter(|given| !given.is_empty());
        let given = given.unwrap_or_else(|| "info".into());
        let invalid = |found| Error::Invalid(format!("expected a log level or filter, found {given:?}{found}"));
        let directives = match given.parse::<LevelFilter>() {
            Ok(level) => format!("{},casework={level}", level.min(LevelFilter::WARN)),
            // As a filter, a misspelt level would name a module, and silence everything.
            Err(_) if self.log.is_some() && !given.contains(['=', ',']) => return Err(invalid(String::new())),
            Err(_) => given.clone(),
        };
        EnvFilter::try_new(directives).map_err(|error| invalid(format!(" ({error})")))
    }
}
