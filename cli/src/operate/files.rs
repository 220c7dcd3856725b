//! `case upload`, `download` and `delete-file`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use reqwest::Method;
use reqwest::header::CONTENT_LENGTH;
use serde_json::Value;

use super::case_view::{path, show};
use crate::client::{Client, READ_TIMEOUT, segment};
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store a file with a case, in place of any of that name
    Upload {
        /// The case's id
        case: String,
        /// The file to send
        file: PathBuf,
        /// Its name in the case; by default its own
        #[arg(long)]
        name: Option<String>,
    },
    /// Write one of a case's files to standard output
    Download {
        /// The case's id
        case: String,
        /// The file's name in the case
        name: String,
        /// Make this file instead, readable only by you, once all of it has arrived
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Delete one of a case's files for good
    DeleteFile {
        /// The case's id
        case: String,
        /// The file's name in the case
        name: String,
    },
}

pub async fn run(command: Command, client: &Client) -> Result<ExitCode> {
    let request = |method, case: &str, name: &str| {
        anyhow::Ok(client.request(method, &format!("{}/files/{}", path(case)?, segment(name)?)))
    };
    match command {
        Command::Upload { case, file, name } => {
            let name = name.unwrap_or_else(|| file.file_name().unwrap_or_default().to_string_lossy().into());
            let content =
                tokio::fs::File::open(&file).await.with_context(|| format!("cannot read {}", file.display()))?;
            let (about, mut request) = (content.metadata().await?, request(Method::PUT, &case, &name)?);
            anyhow::ensure!(!about.is_dir(), "expected a file, found the folder {}", file.display());
            // A pipe has no length.
            if about.is_file() {
                request = request.header(CONTENT_LENGTH, about.len());
            }
            show(client, &client.send(request.body(content)).await?.json::<Value>().await?)
        }
        Command::Download { case, name, output } => {
            let mut reply = client.send(request(Method::GET, &case, &name)?).await?;
            let mut next = async || {
                let chunk =
                    tokio::time::timeout(READ_TIMEOUT, reply.chunk()).await.context("the download has stalled")?;
                chunk.context("the download was cut short: see the server's log")
            };
            let Some(output) = output else {
                while next().await?.map_or(Ok(false), |chunk| output::write(&chunk))? {}
                return Ok(ExitCode::SUCCESS);
            };
            let unwritable = || format!("cannot write {}", output.display());
            let mut file =
                tempfile::NamedTempFile::new_in(output.parent().unwrap_or(Path::new("."))).with_context(unwritable)?;
            while let Some(chunk) = next().await? {
                file.write_all(&chunk).with_context(unwritable)?;
            }
            file.persist(&output).with_context(unwritable).map(|_| ExitCode::SUCCESS)
        }
        Command::DeleteFile { case, name } => show(client, &client.call(request(Method::DELETE, &case, &name)?).await?),
    }
}
