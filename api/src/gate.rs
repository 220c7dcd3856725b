//! What every request to the API goes through before its handler: the token, the role, the names in its query, the size
//! of its body and its `Idempotency-Key`.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use casework_service::commands::{self, StoredReply};
use casework_service::engine::within;
use casework_service::model::Limits;
use casework_service::{Caller, Service};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::Access;
use crate::access::{Identity, Role};
use crate::extract::{Pairs, Received, prefers_minimal};
use crate::problem::{Problem, Result, unknown};
use crate::refuse::{discard, turn_away};

pub(crate) const KEY_HEADER: &str = "Idempotency-Key";
/// How long a client may pause in the middle of a body.
const SILENCE: Duration = Duration::from_secs(60);

/// The rules of one route.
pub(crate) struct Gate {
    pub service: Service,
    pub access: Access,
    pub role: Role,
    pub load: Load,
    /// The names that its query may have. One that ends in `.NAME` stands for all with that prefix.
    pub parameters: Vec<String>,
}

/// The biggest thing that a route's body can hold.
#[derive(Clone, Copy)]
pub(crate) enum Load {
    Case,
    Batch,
    App,
}

impl Load {
    /// The limits on data and on an application count their own bytes, which escapes in JSON can triple. So the body
    /// gets some room here, and the service makes the exact check.
    fn check(self, bytes: usize, limits: &Limits) -> Result<()> {
        let escaped = |limit: usize| limit.saturating_mul(3).saturating_add(2 << 20);
        let (name, limit, most) = match self {
            Self::Batch => return Ok(within(bytes, limits.batch_bytes, "batch_bytes", "bytes in a batch")?),
            Self::Case => ("data_bytes", limits.data_bytes, escaped(limits.data_bytes)),
            Self::App => ("app_bytes", limits.app_bytes, escaped(limits.app_bytes)),
        };
        if bytes <= most {
            return Ok(());
        }
        let detail = format!("expected at most {limit} bytes (the limit `{name}`), found a body of {bytes}");
        Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail))
    }

    /// Parsed JSON can be forty times the size of its text. So a batch that is bigger than any one case may be has its
    /// cases counted and measured first, as text.
    fn check_cases(self, body: &[u8], limits: &Limits) -> Result<()> {
        #[derive(Deserialize)]
        struct Outline<'a> {
            #[serde(borrow)]
            cases: Vec<&'a RawValue>,
        }
        if !matches!(self, Self::Batch) || Self::Case.check(body.len(), limits).is_ok() {
            return Ok(());
        }
        let malformed = |error| Problem::malformed(format!("expected a JSON object with a list of `cases`: {error}"));
        let Outline { cases } = serde_json::from_slice(body).map_err(malformed)?;
        within(cases.len(), limits.batch_cases, "batch_cases", "cases in a batch")?;
        cases.iter().try_for_each(|case| Self::Case.check(case.get().len(), limits))
    }
}

pub(crate) async fn pass(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let (identity, caller) = match gate.admit(&parts) {
        Ok(admitted) => admitted,
        Err(problem) => return Err(turn_away(Request::from_parts(parts, body), problem)),
    };
    parts.extensions.insert(identity);
    if parts.method.is_safe() {
        return Ok(next.run(Request::from_parts(parts, body)).await);
    }
    let body = gate.read(body).await?;
    // The server drops this future if the client goes away, and a change that stopped halfway would hold its leases
    // until they expired.
    let change = tokio::spawn(async move { gate.change(parts, caller, body, next).await });
    change.await.map_err(|_| Problem::internal("the request was cut short, and may or may not have been applied"))?
}

impl Gate {
    fn admit(&self, parts: &Parts) -> Result<(Identity, Caller)> {
        let identity = self.access.identify(&parts.headers)?;
        identity.require(self.role)?;
        let caller = Caller::operator(&identity.operator)?;
        let is_known = |name: &str| {
            let has_prefix = |known: &str| known.strip_suffix("NAME").is_some_and(|prefix| name.starts_with(prefix));
            self.parameters.iter().any(|known| known == name || has_prefix(known))
        };
        if let Some((name, _)) = Pairs::of(&parts.uri)?.0.iter().find(|(name, _)| !is_known(name)) {
            return Err(Problem::malformed(unknown("query parameter", name, &self.parameters)));
        }
        let length = parts.headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        self.load.check(length.unwrap_or(0), self.service.config.limits())?;
        Ok((identity, caller))
    }

    async fn read(&self, body: Body) -> Result<Bytes> {
        let silent = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the rest of the body did not arrive");
        let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
        while let Some(chunk) = tokio::time::timeout(SILENCE, chunks.next()).await.map_err(silent)? {
            let chunk = chunk.map_err(|error| Problem::malformed(format!("the body could not be read: {error}")))?;
            if let Err(problem) = self.load.check(bytes.len() + chunk.len(), self.service.config.limits()) {
                discard(Body::from_stream(chunks));
                return Err(problem);
            }
            bytes.extend_from_slice(&chunk);
        }
        self.load.check_cases(&bytes, self.service.config.limits())?;
        Ok(bytes.into())
    }

    async fn change(&self, mut parts: Parts, caller: Caller, body: Bytes, next: Next) -> Result<Response> {
        let key = parts.headers.get(KEY_HEADER).filter(|key| parts.method == Method::POST && !key.is_empty());
        let Some(key) = key else {
            parts.extensions.insert(Received { caller, body });
            return Ok(next.run(Request::from_parts(parts, Body::empty())).await);
        };
        let caller = caller.with_key(key.as_bytes());
        let request = [parts.uri.path().as_bytes(), &[prefers_minimal(&parts.headers).into()], &body].concat();
        parts.extensions.insert(Received { caller: caller.clone(), body });

        let mut fresh = None;
        let work = async {
            let (head, body) = next.run(Request::from_parts(parts, Body::empty())).await.into_parts();
            // Replies to changes are in memory, so reading one cannot fail.
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
            StoredReply { status: fresh.insert(head).status.as_u16(), body }
        };
        let StoredReply { status, body } = commands::once(&self.service.config, &caller, &request, work).await?;
        Ok(match fresh {
            Some(head) => Response::from_parts(head, body.into()),
            None => {
                let status = StatusCode::from_u16(status).map_err(Problem::internal)?;
                let content_type = (!body.is_empty()).then_some([(header::CONTENT_TYPE, "application/json")]);
                (status, content_type, [("idempotent-replayed", "true")], Body::from(body)).into_response()
            }
        })
    }
}
