//! `signals`: sending one by key, and listing those that nobody has taken.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use super::list::{List, Paging};
use super::verbs::{DATA_HELP, data};
use crate::client::Client;
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send a signal to the oldest wait with its name and key, in any case, now or later
    Send {
        /// The signal's name
        signal: String,
        /// The key that the wait has worked out
        key: String,
        #[arg(long, value_name = "JSON", value_parser = data, help = DATA_HELP)]
        data: Option<Value>,
        /// Ignore it if one with this id has been sent to the key within its time to live
        #[arg(long)]
        id: Option<String>,
        /// How long to keep it if nothing waits [default: 7d]
        #[arg(long, value_name = "DURATION")]
        ttl: Option<String>,
        /// Also create a case of this type, unless something waits or the last one for this key is open
        #[arg(long, value_name = "TYPE")]
        or_create: Option<String>,
        /// That case's data, written like --data
        #[arg(long, value_name = "JSON", value_parser = data, requires = "or_create")]
        case_data: Option<Value>,
    },
    /// List the signals that nobody has taken, oldest first
    List {
        /// Only those of this name
        #[arg(long)]
        signal: Option<String>,
        /// Only those with this key
        #[arg(long)]
        key: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
}

pub async fn run(command: Command, client: &Client) -> Result<ExitCode> {
    const COLUMNS: &[&str] = &["signal", "key", "id", "at", "by", "expires_at", "offered_to", "error"];
    match command {
        Command::Send { signal, key, data, id, ttl, or_create, case_data } => {
            let or_create = or_create.map(|case_type| json!({"type": case_type, "data": case_data}));
            let body =
                json!({"signal": signal, "key": key, "data": data, "id": id, "ttl": ttl, "or_create": or_create});
            let reply: Value = client.post("/v1/signals", &body).await?;
            output::report(client.json(), &reply, format!("{signal} is sent to the key {key}."))?;
            Ok(ExitCode::SUCCESS)
        }
        Command::List { signal, key, paging } => {
            let signals = List::new("/v1/signals", "signals", COLUMNS);
            signals.filter(&json!({"signal": signal, "key": key}))?.show(client, &paging).await
        }
    }
}
