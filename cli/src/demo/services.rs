//! The other systems that the examples call: a credit bureau, a catalogue, a bank. They have their bad moments.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Range;

use anyhow::Result;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::time::Instant;

use super::arrivals::REGULAR;

/// The credit bureau is down for these seconds of every cycle, which outlasts the retries of the first calls in them.
const OUTAGE: Range<u64> = 2..8;
const CYCLE: u64 = 120;

/// Serves on loopback until the process ends.
pub async fn start() -> Result<SocketAddr> {
    serve(Some(Instant::now())).await
}

/// The same with no failures, which would leave broken items that are months old.
pub async fn start_reliable() -> Result<SocketAddr> {
    serve(None).await
}

async fn serve(failing_since: Option<Instant>) -> Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    let router = Router::new().route("/{action}", post(answer)).with_state(failing_since);
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(address)
}

async fn answer(
    State(failing_since): State<Option<Instant>>,
    Json(call): Json<Value>,
) -> Result<Json<Value>, StatusCode> {
    let input = &call["input"];
    let is_regular = input["customer"].as_str().or(input["policy"].as_str()).is_some_and(|of| of.starts_with(REGULAR));
    let one_in = |many| !is_regular && fastrand::u32(..many) == 0;
    let is_down = failing_since.is_some_and(|since| OUTAGE.contains(&(since.elapsed().as_secs() % CYCLE)));
    let reference = |prefix| format!("{prefix}-{}", fastrand::u32(10_000..100_000));
    Ok(Json(match call["action"].as_str().unwrap_or_default() {
        "credit-score" if !is_regular && is_down => return Err(StatusCode::SERVICE_UNAVAILABLE),
        "credit-score" => json!({"score": fastrand::u32(if one_in(10) { 400..550 } else { 600..850 })}),
        "catalogue" => plan(input["product"].as_str().unwrap_or_default()).ok_or(StatusCode::NOT_FOUND)?,
        "invoice" => json!({"number": reference("INV")}),
        "policy-cover" => json!({"covered": !one_in(12)}),
        "pay-claim" if failing_since.is_some() && one_in(15) => return Err(StatusCode::UNPROCESSABLE_ENTITY),
        "pay-claim" => json!({"reference": reference("PAY")}),
        _ => json!({}),
    }))
}

fn plan(product: &str) -> Option<Value> {
    let tasks = match product {
        "fibre" => json!([
            {"name": "survey", "team": "engineers", "after": []},
            {"name": "router", "after": []},
            {"name": "install", "team": "engineers", "after": ["survey", "router"]},
            {"name": "activate", "team": "network", "after": ["install"]},
        ]),
        "mobile" => json!([
            {"name": "handset", "after": []},
            {"name": "activate", "team": "network", "after": ["handset"]},
        ]),
        "office-network" => json!([
            {"name": "survey", "team": "engineers", "after": []},
            {"name": "switches", "after": ["survey"]},
            {"name": "cabling", "team": "engineers", "after": ["survey"]},
            {"name": "install", "team": "engineers", "after": ["switches", "cabling"]},
            {"name": "activate", "team": "network", "after": ["install"]},
        ]),
        _ => return None,
    };
    Some(json!({"tasks": tasks}))
}
