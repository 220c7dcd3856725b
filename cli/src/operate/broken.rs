//! `broken`: the steps that failed, by cause or one by one, and mending them in bulk.

use std::process::ExitCode;

use anyhow::{Context, Result};
use casework_service::calendar::{Duration, Instant};
use casework_service::commands::Started;
use clap::builder::NonEmptyStringValueParser as NonEmpty;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::list::{List, Paging, given};
use super::operations::Bulk;
use super::table::record;
use crate::client::Client;
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Group the broken items by cause, the largest group first
    Summary(Listing),
    /// List the broken items, oldest first
    List(Listing),
    /// Show one broken item
    Show {
        /// Its id, such as L-7:12
        id: String,
    },
    /// Run the broken steps again, and report how many then succeeded
    #[command(after_help = "Example:\n  casework broken retry --action notify --error 503 --dry-run")]
    Retry(Selection),
    /// Go on after the broken steps without running them
    Skip(Selection),
}

#[derive(clap::Args)]
pub struct Listing {
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    paging: Paging,
}

#[derive(clap::Args)]
pub struct Selection {
    #[command(flatten)]
    filter: Filter,
    /// Take every broken item; needed when there is no filter
    #[arg(long, required_unless_present_any = ["Filter", "dry_run"])]
    all: bool,
    /// Do nothing if more items match than this, such as the count of a dry run
    #[arg(long, value_name = "COUNT")]
    expect: Option<u64>,
    #[command(flatten)]
    bulk: Bulk,
}

/// An empty filter is refused: from an unset shell variable, it would match everything.
#[derive(clap::Args, Serialize)]
struct Filter {
    /// Only the items with these ids, such as L-7:12
    #[arg(value_name = "ID", value_parser = NonEmpty::new())]
    ids: Vec<String>,
    /// Only those of this case
    #[arg(long, value_parser = NonEmpty::new())]
    case: Option<String>,
    /// Only those on cases of this type
    #[arg(long, value_parser = NonEmpty::new())]
    r#type: Option<String>,
    /// Only those of this queue
    #[arg(long, value_parser = NonEmpty::new())]
    queue: Option<String>,
    /// Only the calls of this action
    #[arg(long, value_parser = NonEmpty::new())]
    action: Option<String>,
    /// Only those at the step with this id
    #[arg(long, value_parser = NonEmpty::new())]
    step: Option<String>,
    /// Only those whose error contains this text
    #[arg(long, value_name = "TEXT", value_parser = NonEmpty::new())]
    error: Option<String>,
    /// Only those whose whole error is this text, or whose cause is, as the summary shows it
    #[arg(long, value_name = "TEXT", value_parser = NonEmpty::new())]
    exact_error: Option<String>,
    /// Only those that broke since a time (2027-01-04T09:00:00Z), or within a duration (2h)
    #[arg(long, value_name = "WHEN", value_parser = NonEmpty::new())]
    since: Option<String>,
}

impl Filter {
    /// A duration counts back from the server's time, which may be a manual clock's.
    async fn fields(mut self, client: &Client) -> Result<Map<String, Value>> {
        if let Some(ago) = self.since.as_ref().and_then(|since| since.parse::<Duration>().ok()) {
            let now: Instant = serde_json::from_value(client.get::<Value>("/v1/clock").await?["now"].take())?;
            self.since = Some(now.plus_millis(-ago.nominal_millis()).to_string());
        }
        given(&self)
    }
}

impl Selection {
    /// Counts first, as the server records an operation even for no items.
    async fn run(self, client: &Client, verb: &str) -> Result<ExitCode> {
        let (path, mut filter) = (format!("/v1/broken/{verb}"), self.filter.fields(client).await?);
        let mut trial = filter.clone();
        trial.insert("dry_run".into(), true.into());
        let found: Started = client.post(&path, &trial).await?;
        if found.matched > 0 {
            filter.extend(self.expect.map(|count| ("expect".into(), count.into())));
            return self.bulk.run(client, &path, filter, verb, "broken item").await;
        }
        output::report(client.json(), &found, format!("No broken items match, so there is nothing to {verb}."))?;
        if filter.contains_key("ids") {
            output::note("an item that fails again gets a new id: see `casework broken list --case CASE`");
        }
        each().filter(&filter)?.doubts(client).await.iter().for_each(output::note);
        Ok(ExitCode::SUCCESS)
    }
}

fn each() -> List {
    List::new("/v1/broken", "broken items", &["id", "type", "step", "action", "attempts", "at", "operation", "error"])
}

pub async fn run(command: Command, client: &Client) -> Result<ExitCode> {
    let causes = List::new(
        "/v1/broken/summary",
        "groups of broken items",
        &["count", "types", "step", "action", "oldest_at", "error"],
    );
    let show = async |list: List, Listing { filter, paging }| {
        list.filter(&filter.fields(client).await?)?.show(client, &paging).await
    };
    match command {
        Command::Summary(listing) => show(causes, listing).await,
        Command::List(listing) => show(each(), listing).await,
        Command::Retry(args) => args.run(client, "retry").await,
        Command::Skip(args) => args.run(client, "skip").await,
        Command::Show { id } => {
            let found = each().filter(&json!({"ids": id}))?.fetch(client, 1).await?.items.pop();
            let item = found
                .with_context(|| format!("there is no broken item `{id}`: it may have been retried or skipped"))?;
            let fields = ["id", "case", "type", "queue", "step", "action", "attempts", "at", "operation", "error"];
            output::report(client.json(), &item, record(&item, &fields)).map(|()| ExitCode::SUCCESS)
        }
    }
}
