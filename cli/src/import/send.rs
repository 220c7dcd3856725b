//! Sending batches, several at a time where their order allows.

use std::time::Duration;

use anyhow::{Context, Result};
use casework_service::BatchOutcome;
use futures::StreamExt;
use futures::stream::FuturesOrdered;
use indicatif::ProgressBar;
use reqwest::Method;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::row::{Dependency, Row};
use super::sequence::{Batch, Sequence};
use crate::client::{Client, Refused, is_transient};

const IN_FLIGHT: usize = 4;
/// Long enough for a server to restart, or for the leases of one that died to end.
const PAUSES_SECONDS: [u64; 4] = [1, 2, 4, 8];

/// A case as the API takes it.
#[derive(Serialize)]
pub struct Request<'a> {
    #[serde(rename = "type")]
    case_type: &'a str,
    pub id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<Value>,
    data: &'a RawValue,
}

impl<'a> Request<'a> {
    pub fn new(row: &'a Row, keeps: impl FnMut(&&Dependency) -> bool) -> Self {
        let entry = |Dependency { on, status }: &Dependency| match status {
            Some(status) => json!({"case": on.id, "status": status}),
            None => on.id.as_str().into(),
        };
        Self {
            case_type: &row.case_type,
            id: &row.id,
            parent: row.parent.as_ref().map(|parent| parent.id.as_str()),
            depends_on: row.depends_on.iter().filter(keeps).map(entry).collect(),
            data: &row.data,
        }
    }
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Tally {
    pub created: u64,
    /// Rows that an earlier import created.
    pub existing: u64,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        *self = Self { created: self.created + other.created, existing: self.existing + other.existing };
    }
}

/// The ids make a batch safe to send again, so it has no `Idempotency-Key`, whose reply the store would keep for a day.
pub async fn post(client: &Client, cases: &[Request<'_>], dry_run: bool) -> Result<Tally> {
    #[derive(Serialize)]
    struct Body<'a> {
        cases: &'a [Request<'a>],
        dry_run: bool,
    }
    let mut pauses = PAUSES_SECONDS.into_iter();
    loop {
        match client.send(client.request(Method::POST, "/v1/cases/batch").json(&Body { cases, dry_run })).await {
            Ok(reply) => {
                let BatchOutcome { created, existing, .. } = reply.json().await?;
                return Ok(Tally { created, existing });
            }
            Err(error) => match pauses.next().filter(|_| is_transient(&error)) {
                Some(pause) => tokio::time::sleep(Duration::from_secs(pause)).await,
                None => return Err(error),
            },
        }
    }
}

/// If the server refused a batch for what is in it: the position of the case that it names, and why.
pub fn blame(error: &anyhow::Error) -> Option<(Option<usize>, &str)> {
    let Refused { detail, .. } =
        error.downcast_ref().filter(|refused: &&Refused| matches!(refused.status, 409 | 413 | 422 | 423))?;
    let named = detail.strip_prefix("cases[").and_then(|rest| rest.split_once("]: "));
    Some(named.map_or((None, detail), |(position, why)| (position.parse().ok(), why)))
}

/// Does some work for each batch, never before the batches that it needs are done.
pub async fn each_batch(
    sequence: &Sequence,
    bar: &ProgressBar,
    work: impl AsyncFn(&Batch) -> Result<Tally>,
) -> Result<Tally> {
    let (mut waiting, mut running) = (sequence.batches.iter().peekable(), FuturesOrdered::new());
    let mut total = Tally::default();
    for (done, batch) in sequence.batches.iter().enumerate() {
        while let Some(next) = waiting.next_if(|next| next.after <= done && running.len() < IN_FLIGHT) {
            running.push_back(work(next));
        }
        total += running.next().await.context("a batch waits for itself")??;
        bar.inc(batch.places.len() as u64);
    }
    Ok(total)
}

pub async fn create(client: &Client, rows: &[Row], sequence: &Sequence, bar: &ProgressBar) -> Result<Tally> {
    each_batch(sequence, bar, async |batch| {
        let mut members: Vec<_> = sequence.order[batch.places.clone()].iter().map(|at| &rows[*at as usize]).collect();
        members.sort_by_key(|row| row.line);
        let cases: Vec<_> = members.iter().map(|row| Request::new(row, |_| true)).collect();
        post(client, &cases, false).await.map_err(|error| {
            let named = blame(&error).and_then(|(position, why)| Some((members.get(position?)?.line, why)));
            named.map(|(line, why)| anyhow::anyhow!("line {line}: {why}")).unwrap_or(error)
        })
    })
    .await
}
