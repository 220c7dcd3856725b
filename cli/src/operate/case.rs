//! `case`: creating, finding and inspecting cases.

use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::case_view::{describe, path, show};
use super::list::{Frame, List, Paging, Watch, given};
use super::operations::Bulk;
use super::table::{items, text};
use super::verbs::{self, DATA_HELP, Verb};
use super::{events, files};
use crate::client::Client;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a case, and run it up to its first waits
    #[command(after_help = "Example:\n  casework case create Expense --data '{\"amount\": 250}'")]
    Create(Create),
    /// Show a case: its status, data, assignments, SLAs and dependencies
    Show {
        /// The case's id
        case: String,
        #[command(flatten)]
        watch: Watch,
    },
    /// List cases, oldest first
    List {
        #[command(flatten)]
        filter: Filter,
        /// Print every matching case as CSV
        #[arg(long, conflicts_with_all = ["limit", "watch"])]
        csv: bool,
        /// The fields of the data that get a column; by default those of the first cases
        #[arg(long, requires = "csv", value_name = "NAME,...")]
        fields: Option<String>,
        /// Begin with a byte-order mark, by which Excel knows UTF-8
        #[arg(long, requires = "csv")]
        bom: bool,
        #[command(flatten)]
        paging: Paging,
    },
    /// List what happened to a case, oldest first, or export the events of many
    History {
        /// The case's id; without it, --csv gives the event log of all the cases that match the filters
        #[arg(required_unless_present = "csv", conflicts_with = "Filter")]
        case: Option<String>,
        /// Print every event as CSV
        #[arg(long, conflicts_with_all = ["limit", "watch"])]
        csv: bool,
        #[command(flatten)]
        paging: Paging,
        #[command(flatten)]
        filter: Filter,
    },
    /// Say why a case is not moving, down to the root cause
    Why {
        /// The case's id
        case: String,
        #[command(flatten)]
        watch: Watch,
    },
    /// Give a verb to every case that a search finds, and report how many took it
    #[command(after_help = "Examples:
  casework case bulk resolve --where \"data.merchant == 'M7'\" --dry-run
  casework case bulk reassign --where 'case.resolved_at == null' --body '{\"from\": \"ana\", \"operator\": \"ben\"}'")]
    Bulk(BulkVerb),
    #[command(flatten)]
    Verb(Verb),
    #[command(flatten)]
    File(files::Command),
}

#[derive(clap::Args, Serialize)]
pub struct Create {
    /// The case type, as the application names it
    #[arg(value_name = "TYPE")]
    r#type: String,
    /// Its id; generated if left out. With one, the same command twice makes one case
    #[arg(long, conflicts_with = "parent")]
    id: Option<String>,
    /// Make it a child of this case
    #[arg(long, value_name = "CASE")]
    parent: Option<String>,
    /// A child's name among its siblings; by default the next number
    #[arg(long, requires = "parent")]
    key: Option<String>,
    #[arg(long, value_name = "JSON", value_parser = verbs::data, help = DATA_HELP)]
    data: Option<Value>,
    /// Wait until these cases are resolved; CASE=STATUS needs one particular resolution
    #[arg(long, value_name = "CASE,...", value_delimiter = ',', value_parser = verbs::dependency)]
    depends_on: Vec<Value>,
}

#[derive(clap::Args, Serialize)]
pub struct BulkVerb {
    /// update, set-status, change-stage, resolve, reopen, reassign, release, raise-ticket, signal, attach, dependencies, reschedule, act or note
    verb: String,
    /// The cases, as for `casework case list --where`
    #[arg(long, value_name = "EXPR")]
    r#where: String,
    /// The verb's body, as over HTTP: a JSON object's text, @FILE, or - for standard input
    #[arg(long, value_name = "JSON", value_parser = verbs::data)]
    body: Option<Value>,
    /// Do nothing if more cases match than this, such as the count of a dry run
    #[arg(long, value_name = "COUNT")]
    expect: Option<u64>,
    /// Go no faster than this, such as 100/s
    #[arg(long)]
    rate: Option<String>,
    #[command(flatten)]
    #[serde(skip)]
    bulk: Bulk,
}

#[derive(clap::Args, Serialize)]
pub struct Filter {
    /// Only cases for which this holds, archived ones too, such as "data.amount > 500"
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    r#where: Option<String>,
    /// Sort by this field, such as data.amount, or -data.amount for the highest first
    #[arg(long, value_name = "FIELD", allow_hyphen_values = true)]
    sort: Option<String>,
    /// Only cases of this type
    #[arg(long)]
    r#type: Option<String>,
    /// Only cases with this status
    #[arg(long)]
    status: Option<String>,
    /// Only cases in this stage
    #[arg(long)]
    stage: Option<String>,
    /// Only the children of this case
    #[arg(long, value_name = "CASE")]
    parent: Option<String>,
    /// Only cases on this version of the application
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    /// Only open cases
    #[arg(long)]
    #[serde(skip)]
    open: bool,
    /// Only resolved cases
    #[arg(long, conflicts_with = "open")]
    #[serde(skip)]
    resolved: bool,
    /// Only cases with this value in their type's `index`; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = indexed)]
    #[serde(skip)]
    index: Vec<(String, Value)>,
}

fn indexed(text: &str) -> Result<(String, Value), &'static str> {
    text.split_once('=').map(|(name, value)| (format!("index.{name}"), value.into())).ok_or("expected NAME=VALUE")
}

impl Filter {
    fn list(&self, path: &str) -> Result<List> {
        let open = json!({"open": (self.open || self.resolved).then_some(self.open)});
        let list = List::new(path, "cases", &["id", "type", "status", "stage", "urgency", "version", "updated_at"]);
        let index = |list: List, (name, value): &(String, Value)| list.filter(&json!({name: value}));
        self.index.iter().try_fold(list.filter(self)?.filter(&open)?, index)
    }
}

pub async fn run(command: Command, client: &Client) -> Result<ExitCode> {
    match command {
        Command::Create(create) => show(client, &client.post("/v1/cases", &given(&create)?).await?),
        Command::Bulk(request) => {
            let verb = format!("give `{}` to", request.verb);
            request.bulk.run(client, "/v1/cases/bulk", given(&request)?, &verb, "case").await
        }
        Command::Verb(verb) => verbs::run(&verb, client).await,
        Command::File(command) => files::run(command, client).await,
        Command::Show { case, watch } => watched(client, &watch, &path(&case)?, describe).await,
        Command::Why { case, watch } => watched(client, &watch, &format!("{}/why", path(&case)?), explain).await,
        Command::List { filter, csv: true, fields, bom, .. } => {
            filter.list("/v1/cases")?.filter(&json!({"fields": fields}))?.csv(client, bom).await
        }
        Command::List { filter, paging, .. } => filter.list("/v1/cases")?.show(client, &paging).await,
        Command::History { case: None, filter, .. } => filter.list("/v1/history")?.csv(client, false).await,
        Command::History { case: Some(case), csv, paging, .. } => {
            let events = events::list(format!("{}/history", path(&case)?));
            if csv { events.csv(client, false).await } else { events.show(client, &paging).await }
        }
    }
}

async fn watched(client: &Client, watch: &Watch, path: &str, render: fn(&Value) -> String) -> Result<ExitCode> {
    let frame = |json| Frame { text: render(&json), json, notes: Vec::new() };
    watch.show(client, async || client.get(path).await.map(frame)).await
}

fn explain(why: &Value) -> String {
    let line = |reason: &Value| {
        let indent = "  ".repeat(reason["depth"].as_u64().unwrap_or(0).min(20) as usize);
        let stuck = if reason["stuck"] == true { "STUCK " } else { "" };
        format!("{indent}{stuck}{}: {}", text(&reason["kind"]), text(&reason["text"]))
    };
    match items(&why["reasons"]) {
        [] => "Nothing holds it up.".into(),
        reasons => reasons.iter().map(line).collect::<Vec<_>>().join("\n"),
    }
}
