//! Errors, as RFC 9457 problem details.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use casework_service::Error;
use casework_service::engine::{Halt, Refusal, Rejection, shorten};
use casework_service::model::suggest;
use casework_store::Error as StoreError;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

pub(crate) const MEDIA_TYPE: &str = "application/problem+json";
/// A detail may quote the request, which can be megabytes long.
const DETAIL_CHARACTERS: usize = 20_000;
/// A file that is no application at all has an error on every line.
const LISTED_ERRORS: usize = 1000;

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[error("{detail}")]
pub(crate) struct Problem {
    status: StatusCode,
    detail: String,
    errors: Vec<Value>,
}

/// An error, as RFC 9457 describes.
#[derive(Serialize, ToSchema)]
#[schema(as = Problem)]
pub(crate) struct ProblemBody {
    /// Always `about:blank`: the status says what kind of problem it is.
    r#type: &'static str,
    title: &'static str,
    status: u16,
    /// The cause.
    detail: String,
    #[schema(value_type = Vec<casework_views::shapes::Fault>)]
    errors: Vec<Value>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self { status, detail: shorten(detail.to_string(), DETAIL_CHARACTERS), errors: Vec::new() }
    }

    fn listing(self, errors: &[impl Serialize]) -> Self {
        Self { errors: errors.iter().take(LISTED_ERRORS).map(|error| json!(error)).collect(), ..self }
    }

    pub fn malformed(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn forbidden(detail: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    pub fn invalid(detail: impl ToString) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub fn internal(detail: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, detail)
    }
}

/// Says that a name is none of the known ones, and which it may be a slip for. `what` is a noun such as `field`.
pub(crate) fn unknown(what: &str, name: &str, known: &[impl AsRef<str>]) -> String {
    let (name, known) = (shorten(name.into(), 100), known.iter().map(AsRef::as_ref).collect::<Vec<_>>());
    let hint = suggest(&name, known.iter().copied()).map(|meant| format!(" (did you mean `{meant}`?)"));
    let expected = if known.is_empty() { format!("no {what}") } else { format!("a {what} among {}", known.join(", ")) };
    format!("expected {expected}, found `{name}`{}", hint.unwrap_or_default())
}

impl From<Rejection> for Problem {
    fn from(Rejection { kind, detail, faults }: Rejection) -> Self {
        let status = match kind {
            Refusal::Forbidden => StatusCode::FORBIDDEN,
            Refusal::NotFound => StatusCode::NOT_FOUND,
            Refusal::Conflict => StatusCode::CONFLICT,
            Refusal::OverLimit => StatusCode::PAYLOAD_TOO_LARGE,
            Refusal::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            Refusal::Locked => StatusCode::LOCKED,
            Refusal::Taken => StatusCode::PRECONDITION_FAILED,
        };
        Self::new(status, detail).listing(&faults)
    }
}

impl From<Halt> for Problem {
    fn from(halt: Halt) -> Self {
        Error::from(halt).into()
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Rejected(rejection) => rejection.into(),
            Error::InvalidApp(ref errors) => Self::invalid(&error).listing(errors),
            Error::NoDatabase | Error::NoFileStore => Self::new(StatusCode::NOT_IMPLEMENTED, error),
            Error::Damaged { .. } | Error::Store(StoreError::Corrupt(_)) => Self::internal(error),
            Error::Store(_) | Error::Unavailable(_) | Error::Newer(_) | Error::Contended => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
            }
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, detail, errors } = self;
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!(detail, "a request failed");
        }
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(header::RETRY_AFTER, HeaderValue::from_static("1"))]),
            _ => None,
        };
        let body = ProblemBody {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            detail,
            errors,
        };
        (status, advice, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(body)).into_response()
    }
}
