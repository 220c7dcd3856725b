//! `events`: the feed, as JSON Lines.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use casework_service::engine::Json;
use reqwest::Method;
use serde::Deserialize;
use tempfile::NamedTempFile;

use crate::client::{Client, is_transient};
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  casework events --follow --cursor-file feed.cursor >> events.jsonl")]
pub struct Args {
    /// Go on printing events as they come, through outages, until Ctrl-C
    #[arg(long)]
    follow: bool,
    /// Start after this cursor, and not at the beginning
    #[arg(long, value_name = "CURSOR")]
    after: Option<String>,
    /// Start after the cursor in this file, if it exists, and keep the cursor of what has been printed there
    #[arg(long, value_name = "FILE", conflicts_with = "after")]
    cursor_file: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Feed {
    items: Vec<Json>,
    next: String,
}

pub async fn run(Args { follow, after, cursor_file }: Args, client: &Client) -> Result<ExitCode> {
    let (mut after, mut has_begun) = (cursor_file.as_deref().map_or(Ok(after), read_cursor)?, false);
    loop {
        let query = [("limit", "10000"), ("wait", if follow && has_begun { "20s" } else { "0s" })];
        let request = client.request(Method::GET, "/v1/events").query(&query).query(&[("after", &after)]);
        let Feed { items, next } = match client.call(request).await {
            Err(error) if follow && has_begun && is_transient(&error) => {
                output::note(format!("warning: {error:#}"));
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            }
            feed => feed?,
        };
        let lines: String = items.iter().map(|event| output::escape_except(event.text(), "") + "\n").collect();
        if !output::write(lines.as_bytes())? {
            return Ok(ExitCode::SUCCESS);
        }
        if let Some(file) = cursor_file.as_deref().filter(|_| after.as_ref() != Some(&next)) {
            keep_cursor(file, &next).with_context(|| format!("cannot write {}", file.display()))?;
        }
        // An empty page whose cursor has moved has gone past events that are hidden from the caller.
        if items.is_empty() && !follow && after.as_ref() == Some(&next) {
            cursor_file.is_none().then(|| output::note(format!("to go on from here: --after {next}")));
            return Ok(ExitCode::SUCCESS);
        }
        (after, has_begun) = (Some(next), true);
    }
}

fn read_cursor(file: &Path) -> Result<Option<String>> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => Ok(Some(read.with_context(|| format!("cannot read {}", file.display()))?.trim().into())),
    }
}

/// The file is replaced whole, so a crash leaves the old cursor or the new.
fn keep_cursor(file: &Path, cursor: &str) -> Result<()> {
    let mut draft = NamedTempFile::new_in(std::path::absolute(file)?.parent().context("it is no file")?)?;
    writeln!(draft, "{cursor}")?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(file).map(drop)?)
}
