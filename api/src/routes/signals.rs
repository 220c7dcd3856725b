//! Signals by key: sending them, and listing those that nobody has taken.

use axum::http::StatusCode;
use axum::{Extension, Json};
use casework_service::commands::{self, NewSignal};
use casework_service::queries::{self, KeptSignal, SignalFilter};
use casework_service::{Page, Paging};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::reply::List;
use crate::access::{Identity, Role};
use crate::extract::{Backend, Params, Received, parse};
use crate::problem::Result;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SignalBatch {
    signals: Vec<NewSignal>,
}

#[derive(ToSchema)]
#[serde(untagged)]
pub(super) enum SendSignals {
    One(NewSignal),
    Many(SignalBatch),
}

#[derive(Serialize, ToSchema)]
pub(super) struct SignalsAccepted {
    /// How many signals the request had, repeats included.
    accepted: usize,
}

/// Send signals by key
///
/// Each ends the oldest wait with its name and key, in any case, or is kept for the next. If one is refused, none is sent.
/// Data for a wait with neither `into` nor `fields` needs the role admin.
#[utoipa::path(post, path = "/v1/signals", request_body = SendSignals, responses(
    (status = ACCEPTED, description = "The signals are stored", body = SignalsAccepted),
))]
pub(super) async fn send_signals(
    node: Backend,
    Extension(identity): Extension<Identity>,
    Extension(Received { caller, body }): Extension<Received>,
) -> Result<(StatusCode, Json<SignalsAccepted>)> {
    #[derive(Deserialize)]
    struct Outline {
        signals: Option<IgnoredAny>,
    }
    // The shape is chosen first, so that an error names the field at fault rather than saying that no shape fits.
    let limits = node.service.config.limits();
    let sending = match serde_json::from_slice(&body) {
        Ok(Outline { signals: Some(_) }) => SendSignals::Many(parse(&body, limits)?),
        _ => SendSignals::One(parse(&body, limits)?),
    };
    let (signals, is_batch) = match sending {
        SendSignals::One(signal) => (vec![signal], false),
        SendSignals::Many(batch) => (batch.signals, true),
    };
    let accepted = signals.len();
    commands::send_signals(&node.service.reader, &caller, identity.role >= Role::Admin, signals, is_batch).await?;
    Ok((StatusCode::ACCEPTED, Json(SignalsAccepted { accepted })))
}

/// List the signals by key that nobody has taken, oldest first
#[utoipa::path(get, path = "/v1/signals", params(SignalFilter, Paging), responses((status = OK, body = Page<KeptSignal>)))]
pub(super) async fn list_signals(
    node: Backend,
    Params(filter): Params<SignalFilter>,
    Params(paging): Params<Paging>,
) -> List<KeptSignal> {
    Ok(Json(queries::signals(&node.service.reader, &filter, &paging).await?))
}
