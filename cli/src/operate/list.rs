//! Lists from the server: filtered, paged, watched, or streamed as CSV.

use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use casework_service::{LeftOut, Page};
use indicatif::HumanCount;
use reqwest::Method;
use serde::Serialize;
use serde_json::{Map, Value};

use super::spelling;
use super::table::{items, table};
use crate::client::{Client, is_transient};
use crate::output;

/// Items asked for at once.
const PAGE: usize = 1000;
const NOTABLE_LAG_MS: u64 = 5000;

#[derive(clap::Args)]
pub struct Paging {
    /// Show at most this many
    #[arg(long, default_value = "100", value_name = "N")]
    limit: NonZeroUsize,
    /// Show them all, however many
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    #[command(flatten)]
    watch: Watch,
}

#[derive(clap::Args)]
pub struct Watch {
    /// Show it afresh every 2 seconds, or as often as given, until Ctrl-C
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, require_equals = true, default_missing_value = "2")]
    #[arg(value_parser = seconds)]
    watch: Option<Duration>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.1..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds from 0.1 to 86400")
}

/// One look at something that changes.
pub struct Frame {
    pub json: Value,
    pub text: String,
    /// For stderr.
    pub notes: Vec<String>,
}

impl Watch {
    /// Watched JSON is a line for each look. A watch that has begun outlasts an outage.
    pub async fn show(&self, client: &Client, look: impl AsyncFn() -> Result<Frame>) -> Result<ExitCode> {
        let mut frame = look().await?;
        let Some(period) = self.watch else {
            output::report(client.json(), &frame.json, &frame.text)?;
            frame.notes.iter().for_each(output::note);
            return Ok(ExitCode::SUCCESS);
        };
        loop {
            let (before, text) = match (client.json(), io::stdout().is_terminal()) {
                (true, _) => ("", frame.json.to_string()),
                (false, true) => ("\x1b[H\x1b[2J", frame.text),
                (false, false) => ("", frame.text + "\n"),
            };
            if !output::write(format!("{before}{}\n", output::escape_except(&text, "\n")).as_bytes())? {
                return Ok(ExitCode::SUCCESS);
            }
            frame.notes.iter().for_each(output::note);
            frame = loop {
                tokio::time::sleep(period).await;
                match look().await {
                    Err(error) if is_transient(&error) => output::note(format!("warning: {error:#}")),
                    frame => break frame?,
                }
            };
        }
    }
}

/// Options as the fields of a request, without those that were not given.
pub fn given(options: &impl Serialize) -> Result<Map<String, Value>> {
    let mut fields: Map<String, Value> = serde_json::from_value(serde_json::to_value(options)?)?;
    fields.retain(|_, value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty));
    Ok(fields)
}

pub fn lag_note(lag_ms: Option<u64>) -> Option<String> {
    let lag = lag_ms.filter(|lag| *lag >= NOTABLE_LAG_MS)?;
    Some(format!("the database is {} s behind, so this may miss changes", lag / 1000))
}

pub struct List {
    path: String,
    query: Vec<(String, String)>,
    /// What it lists, in the plural.
    noun: &'static str,
    columns: &'static [&'static str],
    /// Adapts an item to the columns.
    row: fn(&mut Value),
}

impl List {
    pub fn new(path: impl Into<String>, noun: &'static str, columns: &'static [&'static str]) -> Self {
        Self { path: path.into(), query: Vec::new(), noun, columns, row: |_| {} }
    }

    /// A list among the options is joined with commas.
    pub fn filter(mut self, options: &impl Serialize) -> Result<Self> {
        for (name, value) in given(options)? {
            let values = if value.is_array() { items(&value) } else { std::slice::from_ref(&value) };
            let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
            self.query.push((name, values.iter().map(plain).collect::<Vec<_>>().join(",")));
        }
        Ok(self)
    }

    pub fn rows(self, row: fn(&mut Value)) -> Self {
        Self { row, ..self }
    }

    pub async fn show(&self, client: &Client, paging: &Paging) -> Result<ExitCode> {
        let most = if paging.all { usize::MAX } else { paging.limit.get() };
        paging.watch.show(client, async || self.look(client, most).await).await
    }

    pub async fn look(&self, client: &Client, most: usize) -> Result<Frame> {
        let mut page = self.fetch(client, most).await?;
        let shown = HumanCount(page.items.len() as u64);
        let total = format!("{}{}", if page.total_capped { "more than " } else { "" }, HumanCount(page.total));
        let more = page.next.as_ref().map(|_| format!("{shown} of {total} {}: --limit or --all shows more", self.noun));
        let mut notes = if page.items.is_empty() { self.doubts(client).await } else { Vec::from_iter(more) };
        notes.extend(page.left_out.iter().map(|LeftOut { id, reason }| format!("{id} is left out: {reason}")));
        notes.extend(lag_note(page.lag_ms));
        if client.json() {
            return Ok(Frame { json: serde_json::to_value(page)?, text: String::new(), notes });
        }
        page.items.iter_mut().for_each(self.row);
        let text = if page.items.is_empty() {
            format!("No {}.", self.noun.trim_start_matches("groups of "))
        } else {
            table(&page.items, self.columns)
        };
        Ok(Frame { json: Value::Null, text, notes })
    }

    /// Notes on the filters that may be misspelt.
    pub async fn doubts(&self, client: &Client) -> Vec<String> {
        spelling::doubts(client, &self.query).await
    }

    pub async fn fetch(&self, client: &Client, most: usize) -> Result<Page<Value>> {
        let mut all = Page::whole(Vec::new());
        loop {
            let request = client.request(Method::GET, &self.path).query(&self.query);
            let request = request.query(&[("limit", PAGE.min(most - all.items.len()))]);
            let page: Page<Value> = client.call(request.query(&[("cursor", &all.next)])).await?;
            all.items.extend(page.items);
            all.left_out.extend(page.left_out);
            (all.next, all.total, all.total_capped, all.lag_ms) =
                (page.next, page.total, page.total_capped, page.lag_ms);
            if all.next.is_none() || all.items.len() >= most {
                return Ok(all);
            }
        }
    }

    /// A file or a pipe gets the server's bytes as they are, and a terminal gets them made harmless.
    pub async fn csv(&self, client: &Client, bom: bool) -> Result<ExitCode> {
        const CUT_SHORT: &str = "the CSV is incomplete, because the server stopped sending it";
        let request = client.request(Method::GET, &self.path).query(&self.query).query(&[("format", "csv")]);
        let mut response = client.send(request).await?;
        if io::stdout().is_terminal() {
            let text = response.text().await.map_err(reqwest::Error::without_url).context(CUT_SHORT)?;
            output::print(text.replace("\r\n", "\n"))?;
        } else {
            if bom {
                output::write("\u{feff}".as_bytes())?;
            }
            while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url).context(CUT_SHORT)?
                && output::write(&chunk)?
            {}
        }
        Ok(ExitCode::SUCCESS)
    }
}
