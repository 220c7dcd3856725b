//! `calls`: doing a worker's part by hand.

use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::table::{items, record, text};
use super::verbs::json_text;
use crate::client::Client;
use crate::output::{self, counted};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Take calls of actions that have no url, and print each with its token
    Take {
        /// The actions' names
        #[arg(required = true, value_name = "ACTION")]
        actions: Vec<String>,
        /// How many to take at most
        #[arg(long, default_value_t = 1, value_name = "COUNT")]
        max: u32,
        /// How long to wait for one, up to 60s
        #[arg(long, value_name = "DURATION")]
        wait: Option<String>,
        /// How long they are yours. One that you neither finish nor extend by then spends an attempt
        #[arg(long, default_value = "15m", value_name = "DURATION")]
        lease: String,
        /// The name that `why` and `queues` show [default: the operator]
        #[arg(long, value_name = "NAME")]
        worker: Option<String>,
    },
    /// End a call that was taken, with its reply or an error
    Finish {
        /// The token that `take` printed
        #[arg(value_name = "CALL")]
        call: String,
        /// The reply: any JSON, as text, as @FILE, or as - for standard input [default: null]
        #[arg(long, value_name = "JSON", value_parser = any_json, allow_negative_numbers = true)]
        output: Option<Value>,
        /// Fail this attempt with this message
        #[arg(long, value_name = "MESSAGE", conflicts_with = "output")]
        error: Option<String>,
        /// Make no further attempt
        #[arg(long, requires = "error", conflicts_with = "output")]
        no_retry: bool,
        /// The least time before the next attempt
        #[arg(long, value_name = "DURATION", requires = "error", conflicts_with_all = ["no_retry", "output"])]
        after: Option<String>,
    },
    /// Keep a call that was taken for longer
    Extend {
        /// The token that `take` printed
        #[arg(value_name = "CALL")]
        call: String,
        /// How long from now, up to 30d
        #[arg(long, default_value = "15m", value_name = "DURATION")]
        lease: String,
        /// Any JSON for `why` and `queues` to show
        #[arg(long, value_name = "JSON", value_parser = any_json)]
        progress: Option<Value>,
    },
}

fn any_json(argument: &str) -> Result<Value, String> {
    serde_json::from_str(&json_text(argument)?)
        .map_err(|error| format!("expected JSON such as '{{\"ok\": true}}' or '\"a text\"': {error}"))
}

pub async fn run(command: Command, client: &Client) -> Result<ExitCode> {
    let (reply, sentence): (Value, _) = match command {
        Command::Take { actions, max, wait, lease, worker } => {
            let body = json!({"actions": actions, "max": max, "wait": wait, "lease": lease, "worker": worker});
            let reply: Value = client.post("/v1/calls/take", &body).await?;
            let taken = describe(items(&reply["calls"]));
            (reply, taken)
        }
        Command::Finish { call, output, error, no_retry, after } => {
            let sentence = if error.is_some() { "The attempt has failed." } else { "The call is finished." };
            let error = error.map(|message| json!({"message": message, "retry": !no_retry, "after": after}));
            let body = json!({"results": [{"token": call, "output": output, "error": error}]});
            (client.post("/v1/calls/finish", &body).await?, sentence.into())
        }
        Command::Extend { call, lease, progress } => {
            let body = json!({"tokens": [call], "lease": lease, "progress": progress});
            (client.post("/v1/calls/extend", &body).await?, format!("The call is yours for {lease} from now."))
        }
    };
    if let [refusal] = items(&reply["refused"]) {
        if client.json() {
            output::print_json(&reply)?;
        }
        bail!(match (&refusal["detail"], refusal["reason"].as_str()) {
            (Value::Null, Some("lost")) => "the token is lost: its attempt is over, and the call has another".into(),
            (Value::Null, _) => "the call is gone: it was finished or cancelled".into(),
            (detail, _) => text(detail),
        });
    }
    output::report(client.json(), &reply, sentence).map(|()| ExitCode::SUCCESS)
}

/// A token is on a line of its own, as a table would wrap it.
fn describe(calls: &[Value]) -> String {
    let one = |call: &Value| {
        let fields = record(call, &["case", "action", "attempt", "key"]);
        format!("{fields}\ninput    {}\ntoken    {}\n\n", call["input"], text(&call["token"]))
    };
    match calls.len() as u64 {
        0 => "No call is ready.".into(),
        count => {
            let (all, count) = (String::from_iter(calls.iter().map(one)), counted(count, "call"));
            format!("{all}Took {count}. Answer with `casework calls finish TOKEN --output JSON`.")
        }
    }
}
