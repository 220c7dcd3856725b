//! Refusing a request whose body has not been read.

use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header;
use futures::StreamExt;

use crate::problem::Problem;

/// How long the body of a refused request is read and thrown away.
const LINGER: Duration = Duration::from_secs(10);

pub(crate) fn turn_away(request: Request, problem: Problem) -> Problem {
    // A client that sent `Expect` waits to be asked for its body, so there is nothing to read.
    if !request.headers().contains_key(header::EXPECT) {
        discard(request.into_body());
    }
    problem
}

/// Reads a body in the background and throws it away. Closing a connection with a body unread resets it, and a client
/// that is still sending would then never see the refusal.
pub(crate) fn discard(body: Body) {
    let mut chunks = body.into_data_stream();
    tokio::spawn(tokio::time::timeout(LINGER, async move { while let Some(Ok(_)) = chunks.next().await {} }));
}
