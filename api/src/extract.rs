//! The parts of a request, read so that whatever is wrong with them becomes a [`Problem`].

use std::ops::Deref;
use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use casework_runtime::Node;
use casework_service::Caller;
use casework_service::engine::{shorten, too_deep};
use casework_service::model::{Limits, check_json_text};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::problem::{Problem, Result, unknown};

/// The node, whose service the gate has [scoped](crate::cover) to the caller.
#[derive(Clone)]
pub(crate) struct Backend(pub Arc<Node>);

/// The one variable in a route's path, or a tuple of them.
pub(crate) struct Segment<T = String>(pub T);

/// Some of the query's parameters. The gate has refused any that the route does not declare.
pub(crate) struct Params<T>(pub T);

/// The whole query, for parameters that repeat or have no fixed name.
pub(crate) struct Pairs(pub Vec<(String, String)>);

/// Who asks for a change, and the JSON body.
pub(crate) struct Change<T>(pub Caller, pub T);

/// What the gate leaves in a request for [`Change`].
#[derive(Clone)]
pub(crate) struct Received {
    pub caller: Caller,
    pub body: Bytes,
}

/// Whether the client wants no more than it must have in the reply.
pub(crate) struct Minimal(pub bool);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NoFields {}

impl Deref for Backend {
    type Target = Arc<Node>;

    fn deref(&self) -> &Arc<Node> {
        &self.0
    }
}

impl<S: Sync> FromRequestParts<S> for Backend {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        parts.extensions.get().cloned().ok_or_else(|| Problem::internal("the route has no gate"))
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Segment<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        Ok(Self(Path::from_request_parts(parts, state).await.map_err(Problem::malformed)?.0))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        query(&parts.uri).map(Self)
    }
}

impl<S: Sync> FromRequestParts<S> for Pairs {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Self::of(&parts.uri)
    }
}

impl<S: Sync> FromRequestParts<S> for Minimal {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Ok(Self(prefers_minimal(&parts.headers)))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Change<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let node = Backend::from_request_parts(parts, state).await?;
        let Received { caller, body } =
            parts.extensions.remove().ok_or_else(|| Problem::internal("the route has no gate"))?;
        Ok(Self(caller, parse(&body, node.service.config.limits())?))
    }
}

impl Pairs {
    pub fn of(uri: &Uri) -> Result<Self> {
        query(uri).map(Self)
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(found, _)| found == name).map(|(_, value)| value.as_str())
    }
}

/// The NAME of a query parameter `OBJECT.NAME`, as people write it, or `OBJECT[NAME]`, as generated clients do.
pub(crate) fn member<'a>(object: &str, parameter: &'a str) -> Option<&'a str> {
    let rest = parameter.strip_prefix(object)?;
    rest.strip_prefix('.').or_else(|| rest.strip_prefix('[')?.strip_suffix(']'))
}

fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T> {
    Ok(Query::try_from_uri(uri).map_err(|rejection| Problem::malformed(rejection.body_text()))?.0)
}

pub(crate) fn prefers_minimal(headers: &HeaderMap) -> bool {
    let lists = headers.get_all("prefer").iter().filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split([',', ';'])).any(|wish| wish.trim().eq_ignore_ascii_case("return=minimal"))
}

pub(crate) fn parse<T: DeserializeOwned>(body: &[u8], limits: &Limits) -> Result<T> {
    check_json_text(body).map_err(Problem::invalid)?;
    parse_unchecked(body, limits)
}

/// For a body whose users' JSON stays text, and is checked piece by piece.
pub(crate) fn parse_unchecked<T: DeserializeOwned>(body: &[u8], limits: &Limits) -> Result<T> {
    let body = match body.trim_ascii() {
        b"" | b"null" => b"{}",
        [b'{', ..] => body,
        _ => return Err(Problem::malformed("expected the body to be a JSON object")),
    };
    let error = match serde_json::from_slice(body) {
        Ok(parsed) => return Ok(parsed),
        Err(error) => error,
    };
    // Data that stays text is skipped at any depth, so a body that is both malformed and too deep needs a second look.
    let start = serde_json::from_slice::<serde_json::Value>(&body[..body.len().min(8192)]).err();
    if let Some(refusal) = [&error].into_iter().chain(&start).find_map(|error| too_deep(error, limits)) {
        return Err(refusal.into());
    }
    let message = error.to_string();
    if !error.is_data() {
        return Err(Problem::malformed(format!("the body is not valid JSON: {message}")));
    }
    // Recording the place slows parsing down, so it is done only for a body that is known to be wrong.
    let traced = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(body));
    let path = traced.err().map(|error| error.path().to_string()).unwrap_or_default();
    let (place, fault) = match unknown_field(&message) {
        Some(fault) => (path.rsplit_once('.').map_or("", |(owner, _)| owner), fault),
        None => (path.trim_matches('.'), shorten(message, 300)),
    };
    Err(Problem::invalid(if place.is_empty() { fault } else { format!("{}: {fault}", shorten(place.into(), 200)) }))
}

/// Adds a suggestion to serde's "unknown field `a`, expected one of `b`, `c`".
fn unknown_field(message: &str) -> Option<String> {
    let (name, known) = message.strip_prefix("unknown field `")?.rsplit_once("`, expected ")?;
    Some(unknown("field", name, &known.split('`').skip(1).step_by(2).collect::<Vec<_>>()))
}

/// Marks a reply that is not kept for its `Idempotency-Key`. A repeat runs the handler again, which must then only look.
#[derive(Clone)]
pub(crate) struct Live;

pub(crate) fn live(reply: impl IntoResponse) -> Response {
    (Extension(Live), reply).into_response()
}
