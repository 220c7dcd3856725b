//! Actions over HTTP. No message names a URL or a header's value, as either may hold a secret.

use std::error::Error;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use casework_service::model::{Action, Configured, check_json_text};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Client, redirect};
use serde_json::{Value, json};

use crate::attempt::{ActionError, Call, check_reply_size};

/// The client is built on first use, as that reads the system's certificates.
#[derive(Default)]
pub(crate) struct Http(OnceLock<Result<Client, String>>);

impl Http {
    pub async fn post(
        &self,
        action: &Action,
        url: &Configured,
        call: Call,
        limit: usize,
    ) -> Result<Value, ActionError> {
        let client = self.0.get_or_init(|| {
            casework_runtime::install_tls();
            let builder = Client::builder()
                .redirect(redirect::Policy::none())
                .user_agent(concat!("casework/", env!("CARGO_PKG_VERSION")));
            builder.build().map_err(cause)
        });
        let request = client
            .as_ref()
            .map_err(ActionError::retryable)?
            .post(resolve(url)?)
            .header("Idempotency-Key", &call.idempotency_key)
            .header("traceparent", &call.traceparent)
            .headers(headers(action)?)
            .json(&json!({"case": call.case, "action": call.action, "input": call.input, "attempt": call.attempt}));
        let mut response = request.send().await.map_err(|error| match error.is_builder() {
            true => ActionError::permanent("the action's URL is not a valid http or https one"),
            false if error.is_connect() => ActionError::retryable(format!("no connection: {}", cause(error))),
            false => ActionError::retryable(format!("no reply: {}", cause(error))),
        })?;

        let (status, mut body) = (response.status(), Vec::new());
        let cut_short = |error| ActionError::retryable(format!("the reply was cut short: {}", cause(error)));
        while body.len() <= limit
            && let Some(chunk) = response.chunk().await.map_err(cut_short)?
        {
            body.extend(chunk);
        }
        let parsed = check_json_text(&body).map(|()| serde_json::from_slice(&body).ok());
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        if status.is_success() {
            check_reply_size(body.len(), limit)?;
            let claims_json = !body.is_empty() && header(CONTENT_TYPE).is_some_and(|kind| kind.contains("json"));
            let malformed =
                || ActionError::permanent("expected the reply to be the JSON that it claims to be, found it malformed");
            return parsed
                .map_err(ActionError::permanent)?
                .or((!claims_json).then_some(Value::Null))
                .ok_or_else(malformed);
        }
        let body = parsed.ok().flatten().unwrap_or_else(|| String::from_utf8_lossy(&body).into());
        let wait = header(RETRY_AFTER).and_then(retry_after).unwrap_or_default();
        Err(ActionError::from_status(status, body).not_before(wait))
    }
}

/// A missing variable is retryable, as a rollout may have reached the application before the workers' environment.
fn resolve(configured: &Configured) -> Result<String, ActionError> {
    match configured {
        Configured::Text(text) => Ok(text.clone()),
        Configured::Env(name) => std::env::var(name)
            .map_err(|_| ActionError::retryable(format!("the worker's environment has no variable {name}"))),
    }
}

fn headers(action: &Action) -> Result<HeaderMap, ActionError> {
    let header = |(name, value): &(String, Configured)| {
        let invalid = || {
            ActionError::permanent(format!("the header {name} cannot be sent: its name or value is not valid in HTTP"))
        };
        let mut value = HeaderValue::try_from(resolve(value)?.trim()).map_err(|_| invalid())?;
        value.set_sensitive(true);
        Ok((HeaderName::try_from(name).map_err(|_| invalid())?, value))
    };
    action.headers.iter().map(header).collect()
}

/// Seconds, or a date.
fn retry_after(header: &str) -> Option<Duration> {
    let date = || httpdate::parse_http_date(header).ok()?.duration_since(SystemTime::now()).ok();
    header.trim().parse().ok().map(Duration::from_secs).or_else(date)
}

/// The innermost cause, which is the one that says what happened.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    std::iter::successors(Some(&error as &dyn Error), |&error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}
