//! `assignments`, `slas` and `locks`: what people have to do, what is late, and who holds what.

use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::case_view;
use super::list::{List, Paging, given};
use super::operations::Bulk;
use super::table::{record, text};
use crate::client::Client;
use crate::output;

#[derive(clap::Args)]
pub struct Assignments {
    #[command(subcommand)]
    command: Option<Next>,
    /// Only those in this workbasket
    #[arg(long)]
    workbasket: Option<String>,
    /// Only those of this operator
    #[arg(long)]
    operator: Option<String>,
    #[command(flatten)]
    paging: Paging,
}

#[derive(clap::Subcommand)]
enum Next {
    /// Take the most urgent task that is ready, for yourself
    Next {
        /// The workbaskets to take it from
        #[arg(required = true, value_name = "WORKBASKET")]
        workbaskets: Vec<String>,
    },
}

pub async fn assignments(args: Assignments, client: &Client) -> Result<ExitCode> {
    const COLUMNS: &[&str] = &["case", "id", "name", "key", "kind", "workbasket", "operator", "urgency", "actions"];
    let filter = json!({"workbasket": args.workbasket, "operator": args.operator});
    let Some(Next::Next { workbaskets }) = args.command else {
        return List::new("/v1/assignments", "assignments", COLUMNS).filter(&filter)?.show(client, &args.paging).await;
    };
    refuse_filters(&filter, "next")?;
    let task: Value = client.post("/v1/assignments/next", &json!({"workbaskets": workbaskets})).await?;
    let description = match task {
        Value::Null => format!("No task is ready in {}.", workbaskets.join(", ")),
        _ => format!("{}\n\n{}", record(&task, COLUMNS), case_view::form(&task).unwrap_or_default()),
    };
    output::report(client.json(), &task, description).map(|()| ExitCode::SUCCESS)
}

#[derive(clap::Args)]
pub struct Slas {
    #[command(subcommand)]
    command: Option<Recalculate>,
    #[command(flatten)]
    filter: SlaFilter,
    #[command(flatten)]
    paging: Paging,
}

#[derive(clap::Args, Serialize)]
struct SlaFilter {
    /// Only those that are this late
    #[arg(long, value_parser = ["past_goal", "past_deadline"])]
    state: Option<String>,
    /// Only the SLA with this name
    #[arg(long)]
    name: Option<String>,
    /// Only those on cases of this type
    #[arg(long)]
    r#type: Option<String>,
}

#[derive(clap::Subcommand)]
enum Recalculate {
    /// Apply changed calendars to the due times that count business time
    Recalculate {
        /// Only those on this calendar
        #[arg(long)]
        calendar: Option<String>,
        #[command(flatten)]
        bulk: Bulk,
    },
}

pub async fn slas(args: Slas, client: &Client) -> Result<ExitCode> {
    let Some(Recalculate::Recalculate { calendar, bulk }) = args.command else {
        let late = List::new("/v1/slas", "late SLAs", &["case", "name", "level", "state", "goal_at", "deadline_at"]);
        return late.filter(&args.filter)?.show(client, &args.paging).await;
    };
    refuse_filters(&args.filter, "recalculate")?;
    bulk.run(client, "/v1/slas/recalculate", given(&json!({"calendar": calendar}))?, "recalculate", "case").await
}

/// A list's filter would seem to narrow the change, and would not. Exits as for any bad usage.
fn refuse_filters(filter: &impl Serialize, command: &str) -> Result<()> {
    if let Some(name) = given(filter)?.keys().next() {
        let message = format!("--{name} filters the list, and cannot be used with `{command}`\n");
        clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
    Ok(())
}

#[derive(clap::Subcommand)]
pub enum Locks {
    /// List the locks, first to expire first
    List {
        /// Only those of this operator
        #[arg(long)]
        operator: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Release the lock on a case, whoever holds it (admins only)
    Release {
        /// The case's id
        case: String,
    },
}

pub async fn locks(command: Locks, client: &Client) -> Result<ExitCode> {
    match command {
        Locks::List { operator, paging } => {
            let locks = List::new("/v1/locks", "locks", &["case", "operator", "expires_at"]);
            locks.filter(&json!({"operator": operator}))?.show(client, &paging).await
        }
        Locks::Release { case } => {
            let case: Value =
                client.post(&format!("{}/unlock", case_view::path(&case)?), &json!({"force": true})).await?;
            output::report(client.json(), &case, format!("{} is unlocked.", text(&case["id"])))?;
            Ok(ExitCode::SUCCESS)
        }
    }
}
