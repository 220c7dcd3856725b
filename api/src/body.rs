//! Reading a request's body within the limits, and within the room that the process has.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::{StatusCode, header};
use casework_service::engine::{check_text, within};
use casework_service::model::{Limits, structure_bytes};
use casework_service::room::{Room, Taken};
use futures::{Stream, TryStreamExt, stream};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::time::Instant;

use crate::problem::{Problem, Result};
use crate::refuse::discard;

/// How long a client may pause in the middle of a body, its own or the reply's.
pub(crate) const SILENCE: Duration = Duration::from_secs(60);
/// The same for a client that has room which others may be waiting for. They wait longer than this.
pub(crate) const STALL: Duration = Duration::from_secs(10);
/// After a first [`STALL`], such a client's body must have come at this rate.
const LEAST_BYTES_A_SECOND: usize = 8 << 10;
/// A body that is no longer than this is read without waiting for room.
const SMALL: usize = 16 << 10;
/// What any request may come to hold without asking for more.
pub(crate) const LEAST_WEIGHT: usize = 96 << 10;
/// A byte of JSON that is not in a string takes up to this many once it is parsed.
const PARSED: usize = 48;
/// The text of new data is held this often between the request and the store.
const COPIES: usize = 6;

/// The most calls that one request takes, finishes or extends.
pub(crate) const MOST_CALLS: usize = 10_000;

pub(crate) fn check_calls(count: usize) -> Result<()> {
    let too_many = || format!("expected at most {MOST_CALLS} calls in a request, found {count}");
    if count <= MOST_CALLS { Ok(()) } else { Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, too_many())) }
}

/// The biggest thing that a route's body can hold.
#[derive(Clone, Copy)]
pub(crate) enum Load {
    Case,
    /// As `Case`, for a verb that keeps the reply to its `Idempotency-Key` by itself. It must not fail once it is committed,
    /// as `dependencies` can.
    Verb,
    Batch,
    Signals,
    App,
    /// An application that is only tried. The request writes nothing, not even its `Idempotency-Key`, and it ends if the
    /// client goes away.
    Rehearsal,
    /// Results or tokens of calls. They can be sent again as they are, so they need no `Idempotency-Key`.
    Results,
    /// A request for calls or events. It may wait long, so it holds no room meanwhile, and it ends if the client goes away.
    Wait,
    /// The content of a file, which its handler reads as a [`Streamed`] body.
    File,
}

impl Load {
    /// The limits on data and on an application count their own bytes, which escapes in JSON can triple. So the body
    /// gets some room here, and the service makes the exact check.
    fn most(self, limits: &Limits) -> usize {
        let escaped = |limit: usize| limit.saturating_mul(3).saturating_add(2 << 20);
        match self {
            Self::Batch | Self::Signals | Self::Results => limits.batch_bytes,
            Self::Wait => SMALL,
            Self::File => limits.file_bytes,
            Self::Case | Self::Verb => escaped(limits.data_bytes),
            Self::App | Self::Rehearsal => escaped(limits.app_bytes),
        }
    }

    pub fn check(self, bytes: usize, limits: &Limits) -> Result<()> {
        let (name, limit) = match self {
            _ if bytes <= self.most(limits) => return Ok(()),
            Self::Wait => {
                let detail = format!("expected at most {SMALL} bytes, found a body of {bytes}");
                return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
            }
            Self::Batch | Self::Signals | Self::Results => {
                return Ok(within(bytes, limits.batch_bytes, "batch_bytes", "bytes in a batch")?);
            }
            Self::Case | Self::Verb => ("data_bytes", limits.data_bytes),
            Self::File => ("file_bytes", limits.file_bytes),
            Self::App | Self::Rehearsal => ("app_bytes", limits.app_bytes),
        };
        let detail = format!("expected at most {limit} bytes (the limit `{name}`), found a body of {bytes}");
        Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail))
    }

    /// Refuses a large body that parsing would multiply. A batch's cases stay text until each is checked in turn.
    fn check_shape(self, body: &[u8], limits: &Limits) -> Result<()> {
        #[derive(Deserialize)]
        struct Outline {
            #[serde(alias = "results", alias = "tokens")]
            cases: Vec<IgnoredAny>,
        }
        #[derive(Deserialize)]
        struct SignalsOutline {
            signals: Vec<IgnoredAny>,
        }
        match self {
            Self::Batch if body.len() > 1 << 20 => {
                let malformed =
                    |error| Problem::malformed(format!("expected a JSON object with a list of `cases`: {error}"));
                let Outline { cases } = serde_json::from_slice(body).map_err(malformed)?;
                Ok(within(cases.len(), limits.batch_cases, "batch_cases", "cases in a batch")?)
            }
            Self::Signals if body.len() > 1 << 20 => {
                let count = serde_json::from_slice(body).map_or(0, |SignalsOutline { signals }| signals.len());
                Ok(within(count, limits.batch_signals, "batch_signals", "signals in a batch")?)
            }
            Self::Results if body.len() > 1 << 20 => {
                let malformed = |error| Problem::malformed(format!("expected a JSON object with a list: {error}"));
                let Outline { cases } = serde_json::from_slice(body).map_err(malformed)?;
                check_calls(cases.len())
            }
            Self::Batch | Self::Signals | Self::Results | Self::Wait | Self::File => Ok(()),
            Self::Case | Self::Verb | Self::App | Self::Rehearsal => Ok(check_text(body, limits)?),
        }
    }

    /// About the most that the request holds while it runs.
    fn weight(self, body: &[u8]) -> usize {
        let multiplied = match self {
            _ if body.len() <= SMALL => body.len(),
            Self::Case | Self::Verb => structure_bytes(body),
            // A batch holds some kilobytes for each case, and has only so many cases.
            Self::Batch | Self::Signals => body.len().min(512 << 10),
            Self::App | Self::Rehearsal | Self::Wait | Self::File => body.len(),
            // Each result is parsed in its turn, and they are only so many.
            Self::Results => body.len().min(64 << 10),
        };
        LEAST_WEIGHT.max(COPIES * body.len() + PARSED * multiplied)
    }

    /// The body, and the room for running the request. A client whose body must wait is simply not read from.
    pub async fn read(self, body: Body, limits: &Limits, room: &Room) -> Result<(Bytes, Taken)> {
        let most = body.size_hint().upper().map_or(usize::MAX, |length| length as usize).min(self.most(limits));
        let (mut chunks, mut bytes, mut upload) = (body.into_data_stream(), Vec::new(), None);
        let uploads = if let Self::Case | Self::Verb = self { &room.uploads } else { &room.bulk_uploads };
        let mut deadline = Instant::now() + SILENCE;
        while let Some(chunk) = next_chunk(&mut chunks, deadline).await? {
            let length = bytes.len() + chunk.len();
            let mut admitted = self.check(length, limits);
            if admitted.is_ok() && length > SMALL && upload.is_none() {
                admitted =
                    uploads.take(most).await.map(|taken| upload = Some((taken, Instant::now()))).map_err(Into::into);
                // Growing by doubling would hold it one and a half times. What is reserved but not written takes no memory.
                _ = bytes.try_reserve_exact(most);
            }
            if let Err(problem) = admitted {
                discard(Body::from_stream(chunks));
                return Err(problem);
            }
            bytes.extend_from_slice(&chunk);
            deadline = upload.as_ref().map_or(Instant::now() + SILENCE, |(_, since)| keeping_pace(*since, length));
        }
        self.check_shape(&bytes, limits)?;
        let pool = if upload.is_some() { &room.large_requests } else { &room.requests };
        let taken = pool.take(self.weight(&bytes)).await?;
        Ok((bytes.into(), taken))
    }
}

async fn next_chunk(chunks: &mut BodyDataStream, deadline: Instant) -> Result<Option<Bytes>> {
    let silent = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the rest of the body did not arrive");
    let chunk = tokio::time::timeout_at(deadline, chunks.try_next()).await.map_err(silent)?;
    chunk.map_err(|error| Problem::malformed(format!("the body could not be read: {error}")))
}

/// When the next chunk must have come from a client that has had room `since` some time.
fn keeping_pace(since: Instant, received: usize) -> Instant {
    Instant::now().min(since + Duration::from_secs((received / LEAST_BYTES_A_SECOND) as u64)) + STALL
}

/// A body that is passed on as it arrives. What is left of it is thrown away, so that its client can read a refusal.
pub(crate) struct Streamed {
    chunks: Option<BodyDataStream>,
    /// The client sends nothing until the body is first read.
    is_unasked: bool,
}

impl Streamed {
    pub fn chunks(request: Request) -> impl Stream<Item = Result<Bytes>> {
        let is_unasked = request.headers().contains_key(header::EXPECT);
        let body = Self { chunks: Some(request.into_body().into_data_stream()), is_unasked };
        stream::try_unfold((body, None, 0), async |(mut body, since, received): (Self, Option<Instant>, usize)| {
            let since = since.unwrap_or_else(Instant::now);
            body.is_unasked = false;
            let Some(chunks) = &mut body.chunks else { return Ok(None) };
            let Some(chunk) = next_chunk(chunks, keeping_pace(since, received)).await? else { return Ok(None) };
            let received = received + chunk.len();
            Ok(Some((chunk, (body, Some(since), received))))
        })
    }
}

impl Drop for Streamed {
    fn drop(&mut self) {
        if let Some(chunks) = self.chunks.take().filter(|_| !self.is_unasked) {
            discard(Body::from_stream(chunks));
        }
    }
}
