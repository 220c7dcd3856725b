//! The HTTP client behind every command that talks to a running casework.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::HeaderValue;
use reqwest::{Method, RequestBuilder, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::{Host, Url};

pub const DEFAULT_SERVER: &str = "http://127.0.0.1:8080";

/// No repeat starts after this long.
const PATIENCE: Duration = Duration::from_secs(2);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a reply may take to begin. A change, such as a move of the clock, may have much work to do first.
pub const READ_TIMEOUT: Duration = Duration::from_secs(30);
const CHANGE_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Connection and output")]
pub struct ClientArgs {
    /// The address of `casework api` or `casework dev`
    #[arg(long, env = "CASEWORK_SERVER", hide_env_values = true, default_value = DEFAULT_SERVER)]
    #[arg(value_name = "URL", global = true)]
    pub server: String,
    /// The access token, if the server has tokens
    #[arg(long, env = "CASEWORK_TOKEN", hide_env_values = true, global = true)]
    pub token: Option<String>,
    /// The operator to act as, if the server has no tokens or the token is a delegate
    #[arg(long = "as", env = "CASEWORK_OPERATOR", value_name = "NAME", global = true)]
    pub acting_as: Option<String>,
    /// Print JSON, not tables
    #[arg(long, env = "CASEWORK_JSON", global = true, value_parser = clap::builder::FalseyValueParser::new())]
    pub json: bool,
}

/// A reply that is not a success.
#[derive(Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Refused {
    pub status: u16,
    pub detail: String,
    /// The whole body, if it is JSON.
    pub problem: Value,
}

#[derive(Debug, thiserror::Error)]
#[error("no answer from {server} ({cause}): start a server with `casework dev`, or name one with --server")]
struct NoAnswer {
    server: String,
    cause: String,
}

/// Whether the same request may succeed later.
pub fn is_transient(error: &anyhow::Error) -> bool {
    error.is::<NoAnswer>() || error.downcast_ref::<Refused>().is_some_and(|refused| refused.status == 503)
}

/// A user's text as one segment of a path.
pub fn segment(text: &str) -> Result<String> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    // A URL resolves these away, encoded or not.
    ensure!(!matches!(text, "" | "." | ".."), "expected an id or a name, found {text:?}");
    Ok(utf8_percent_encode(text, RESERVED).to_string())
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    server: Url,
    args: ClientArgs,
}

impl Client {
    pub fn new(args: &ClientArgs) -> Result<Self> {
        let scheme = if args.server.contains("://") { "" } else { "http://" };
        let expected = format!("expected --server to be an address such as {DEFAULT_SERVER}");
        let server = Url::parse(&format!("{scheme}{}", args.server)).context(expected.clone())?;
        ensure!(matches!(server.scheme(), "http" | "https"), "{expected}, found {}://", server.scheme());
        for (option, text) in [("--token", &args.token), ("--as", &args.acting_as)] {
            let fits = text.iter().all(|text| HeaderValue::from_bytes(text.as_bytes()).is_ok());
            ensure!(fits, "expected {option} to be one line of text, found a control character in it");
        }
        let is_loopback = match server.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            name => name == Some(Host::Domain("localhost")),
        };
        casework_runtime::install_tls();
        // A followed redirect would turn a POST into a GET, which would then pass for a success.
        let http =
            reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).redirect(reqwest::redirect::Policy::none());
        let http = if is_loopback { http.no_proxy() } else { http };
        // Loading the system's certificates takes time, and fails on a machine that has none.
        let http = if server.scheme() == "http" { http.tls_certs_only([]) } else { http };
        Ok(Self { http: http.build()?, server, args: args.clone() })
    }

    /// For a server on loopback that this process started.
    pub fn local(server: &str, operator: &str) -> Result<Self> {
        Self::new(&ClientArgs { server: server.into(), token: None, acting_as: Some(operator.into()), json: false })
    }

    /// Whether the user asked for JSON.
    pub fn json(&self) -> bool {
        self.args.json
    }

    /// The server's address, without any password.
    pub fn address(&self) -> String {
        self.server.origin().ascii_serialization()
    }

    /// `path` starts with `/`, and may have a query.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut request = self.http.request(method, format!("{}{path}", self.server.as_str().trim_end_matches('/')));
        if let Some(token) = &self.args.token {
            request = request.bearer_auth(token);
        }
        self.args.acting_as.iter().fold(request, |request, name| request.header("Casework-Operator", name.as_bytes()))
    }

    /// Sends a request once. Fails with [`Refused`] if the server refuses.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let request = request.build().map_err(reqwest::Error::without_url)?;
        let timeout = match request.body() {
            _ if request.method() == Method::GET => READ_TIMEOUT,
            // A file takes as long as it takes, and the server ends an upload that stalls.
            Some(body) if body.as_bytes().is_none() => Duration::MAX,
            _ => CHANGE_TIMEOUT,
        };
        let response = match tokio::time::timeout(timeout, self.http.execute(request)).await {
            Ok(response) => response.map_err(|error| self.no_answer(error))?,
            Err(_) => return Err(NoAnswer { server: self.address(), cause: format!("waited {timeout:?}") }.into()),
        };
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let problem: Value = response.json().await.unwrap_or_default();
        let mut detail = match problem["detail"].as_str() {
            Some(detail) => detail.to_owned(),
            None => format!("expected a reply from casework at {}, found {status}", self.address()),
        };
        if status == 401 && self.args.token.is_none() {
            detail += " (pass --token, or set CASEWORK_TOKEN)";
        }
        Err(Refused { status: status.as_u16(), detail, problem }.into())
    }

    /// Sends a request, again for a moment if need be, and reads its JSON. An empty reply reads as `null`.
    /// Every sending of a POST has the same fresh `Idempotency-Key`, so it is done once.
    pub async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let mut request = request.build().map_err(reqwest::Error::without_url)?;
        if request.method() == Method::POST {
            let key = HeaderValue::try_from(uuid::Uuid::new_v4().to_string())?;
            request.headers_mut().entry("Idempotency-Key").or_insert(key);
        }
        let (began, mut pause) = (Instant::now(), Duration::from_millis(100));
        let body = loop {
            let copy = request.try_clone().context("a streamed request cannot be sent again")?;
            let body = match self.send(RequestBuilder::from_parts(self.http.clone(), copy)).await {
                Ok(response) => response.bytes().await.map_err(|error| self.no_answer(error)),
                Err(error) => Err(error),
            };
            match body {
                Err(error) if is_transient(&error) && began.elapsed() + pause < PATIENCE => {}
                body => break body?,
            }
            tokio::time::sleep(pause).await;
            pause *= 2;
        };
        serde_json::from_slice(if body.is_empty() { b"null" } else { &body })
            .with_context(|| format!("expected casework's JSON from {}, found something else", self.address()))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(self.request(Method::GET, path)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.call(self.request(Method::POST, path).json(body)).await
    }

    pub async fn put<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.call(self.request(Method::PUT, path).json(body)).await
    }

    fn no_answer(&self, error: reqwest::Error) -> anyhow::Error {
        let (server, cause) = (self.address(), anyhow!(error.without_url()).root_cause().to_string());
        // The TLS library's own error is wrapped too deeply to be matched by its type.
        if cause.starts_with("invalid peer certificate") {
            return anyhow!(
                "cannot trust {server} ({cause}): for a private authority, name its PEM file in SSL_CERT_FILE"
            );
        }
        NoAnswer { server, cause }.into()
    }
}
