//! The verbs of a case. Each variant's name is its route, and its fields are the request's body.

use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use casework_service::commands::Redacted;
use casework_service::engine::Resolution;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::case_view;
use super::list::given;
use super::table::{items, text};
use crate::app_files::{read_stdin, read_text};
use crate::client::Client;
use crate::output::{self, counted};

pub const DATA_HELP: &str = "A JSON object: its text, @FILE, or - for standard input";
const ASSIGNMENT_HELP: &str = "The assignment's name or id, as `casework case show` lists them";
const KEY_HELP: &str = "The key of its branch, if several assignments have that name";

#[derive(clap::Subcommand, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    /// Complete an assignment with one of its actions, or take a local action
    #[command(
        after_help = "Example:\n  casework case perform E-1 review approve --data '{\"note\": \"fine\"}' --as ana"
    )]
    Perform {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        #[serde(skip)]
        named: Named,
        /// The action; may be left out if the assignment has only one
        action: Option<String>,
        #[arg(long, value_name = "JSON", value_parser = data, help = DATA_HELP)]
        data: Option<Value>,
    },
    /// End a wait early, if it allows that
    Continue {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        #[serde(skip)]
        named: Named,
        #[arg(long, value_name = "JSON", value_parser = data, help = DATA_HELP)]
        data: Option<Value>,
    },
    /// Take one of a case's actions, which runs beside its other flows
    #[command(after_help = "Example:\n  casework case act D-1 request-document --data '{\"what\": \"receipt\"}'")]
    Act {
        #[command(flatten)]
        target: Target,
        /// The action's name, as `casework case show` lists them
        action: String,
        #[arg(long, value_name = "JSON", value_parser = data, help = DATA_HELP)]
        data: Option<Value>,
    },
    /// Add a note to a case
    Note {
        #[command(flatten)]
        target: Target,
        /// What it says
        text: String,
    },
    /// Give an assignment to another workbasket or operator
    Reassign {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        #[serde(skip)]
        named: Named,
        /// The workbasket to put it in
        #[arg(long, required_unless_present = "operator", conflicts_with = "operator")]
        workbasket: Option<String>,
        /// The operator to give it to
        #[arg(long)]
        operator: Option<String>,
    },
    /// Put a claimed task back in its workbasket
    Release {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        #[serde(skip)]
        named: Named,
    },
    /// Merge changes into a case's data; null removes a field
    Update {
        #[command(flatten)]
        target: Target,
        #[arg(long, value_name = "JSON", value_parser = data, help = DATA_HELP)]
        data: Value,
    },
    /// Add a reference to a document
    Attach {
        #[command(flatten)]
        target: Target,
        /// What to call it
        name: String,
        /// Where it is kept
        url: String,
    },
    /// Erase a resolved family with its history, for good
    Purge {
        #[command(flatten)]
        target: Target,
    },
    /// Erase values from a case's data, history and calls, for good
    #[command(after_help = "Example:\n  casework case redact E-1 data.email data.address")]
    Redact {
        #[command(flatten)]
        target: Target,
        /// Such as data.email, params.email for a field of a case action, or notes[0]
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<String>,
    },
    /// Set a case's status
    SetStatus {
        #[command(flatten)]
        target: Target,
        /// Any but a resolved one, which `resolve` sets
        status: String,
    },
    /// Cancel the current stage's flows and enter another stage
    ChangeStage {
        #[command(flatten)]
        target: Target,
        /// A stage's name, `next` or `return`
        stage: String,
    },
    /// Open a resolved case again
    Reopen {
        #[command(flatten)]
        target: Target,
        /// The stage to enter; by default its last
        #[arg(long)]
        stage: Option<String>,
    },
    /// Resolve a case, cancelling its flows and SLAs
    Resolve {
        #[command(flatten)]
        target: Target,
        /// `Resolved`, or a status that starts with `Resolved-`
        #[arg(default_value = Resolution::COMPLETED)]
        status: String,
        /// Whether open descendants run on (the default) or are resolved too
        #[arg(long, value_parser = ["leave", "cascade"])]
        children: Option<String>,
        /// The status that a cascade gives them; by default Resolved-Withdrawn
        #[arg(long, value_name = "STATUS", requires = "children")]
        child_status: Option<String>,
        /// Whether spin-off flows run on (the default) or are cancelled
        #[arg(long, value_parser = ["leave", "cancel"])]
        spin_offs: Option<String>,
    },
    /// Raise a ticket, so that each flow with a step marked with it continues there
    RaiseTicket {
        #[command(flatten)]
        target: Target,
        /// The ticket's name
        ticket: String,
    },
    /// Send a signal, which ends a wait for it now or later
    Signal {
        #[command(flatten)]
        target: Target,
        /// The signal's name
        signal: String,
        #[arg(long, value_name = "JSON", value_parser = data, help = DATA_HELP)]
        data: Option<Value>,
    },
    /// Change which cases a waiting case depends on
    Dependencies {
        #[command(flatten)]
        target: Target,
        /// Wait for these too; CASE=STATUS needs one particular resolution
        #[arg(long, value_name = "CASE,...", value_delimiter = ',', value_parser = dependency)]
        #[arg(required_unless_present = "remove")]
        add: Vec<Value>,
        /// Wait for these no longer
        #[arg(long, value_name = "CASE,...", value_delimiter = ',')]
        remove: Vec<String>,
    },
    /// Move the end of a timer, or the goal or deadline of an SLA
    #[command(group = clap::ArgGroup::new("milestones").multiple(true))]
    Reschedule {
        #[command(flatten)]
        target: Target,
        #[arg(help = ASSIGNMENT_HELP, required_unless_present = "sla", conflicts_with = "sla", requires = "until")]
        assignment: Option<String>,
        #[arg(long, help = KEY_HELP, conflicts_with = "sla")]
        key: Option<String>,
        /// When the timer is to end, such as 2027-03-01T09:00
        #[arg(long, value_name = "TIME", conflicts_with = "sla")]
        until: Option<String>,
        /// The name of the SLA to move
        #[arg(long, requires = "milestones")]
        sla: Option<String>,
        /// The SLA's new goal
        #[arg(long, value_name = "TIME", group = "milestones", conflicts_with = "assignment")]
        goal_at: Option<String>,
        /// The SLA's new deadline
        #[arg(long, value_name = "TIME", group = "milestones", conflicts_with = "assignment")]
        deadline_at: Option<String>,
    },
    /// Keep other operators and background work off a case
    Lock {
        #[command(flatten)]
        target: Target,
    },
    /// Give up your lock on a case
    Unlock {
        #[command(flatten)]
        target: Target,
        /// Release it even if another operator holds it (admins only)
        #[arg(long)]
        force: bool,
    },
}

#[derive(clap::Args, Serialize)]
pub struct Target {
    /// The case's id
    case: String,
    /// Refuse if the case has changed since this revision
    #[arg(long, value_name = "N")]
    revision: Option<u64>,
}

/// An assignment as a person names it. The request carries its id instead.
#[derive(clap::Args)]
pub struct Named {
    #[arg(help = ASSIGNMENT_HELP)]
    assignment: String,
    #[arg(long, help = KEY_HELP)]
    key: Option<String>,
}

/// JSON as text, from `@FILE`, or from standard input for `-`.
pub fn json_text(argument: &str) -> Result<String, String> {
    let text = match argument.strip_prefix('@') {
        Some(path) => read_text(path.as_ref()),
        None if argument == "-" => read_stdin(),
        None => Ok(argument.into()),
    };
    let text = text.map_err(|error| format!("{error:#}"))?;
    casework_service::model::check_json_text(text.as_bytes()).map(|()| text)
}

pub fn data(argument: &str) -> Result<Value, String> {
    let object = serde_json::from_str(&json_text(argument)?).map(Value::Object);
    object.map_err(|error| format!("expected a JSON object such as '{{\"amount\": 250}}': {error}"))
}

pub fn dependency(text: &str) -> Result<Value> {
    ensure!(!text.is_empty(), "expected a case's id");
    Ok(text.split_once('=').map_or_else(|| text.into(), |(case, status)| json!({"case": case, "status": status})))
}

pub async fn run(verb: &Verb, client: &Client) -> Result<ExitCode> {
    let (name, fields) = given(verb)?.into_iter().next().context("expected a verb")?;
    let mut body = given(&fields)?;
    let target = given(&body.remove("target"))?;
    body.extend(target);
    let path = case_view::path(body.remove("case").as_ref().and_then(Value::as_str).unwrap_or_default())?;
    let named = match verb {
        Verb::Perform { named, .. }
        | Verb::Continue { named, .. }
        | Verb::Reassign { named, .. }
        | Verb::Release { named, .. } => Some((&named.assignment, &named.key)),
        Verb::Reschedule { assignment: Some(assignment), key, .. } => Some((assignment, key)),
        _ => None,
    };
    if let Some((assignment, key)) = named {
        let case = client.get(&path).await?;
        let found = find_assignment(&case, assignment, key.as_deref())?;
        body.remove("key");
        body.insert("assignment".into(), found["id"].clone());
        if let Verb::Perform { action: None, .. } = verb {
            choose_only_action(found, &mut body)?;
        }
    }
    let reply: Value = client.post(&format!("{path}/{name}"), &body).await?;
    let sentence = match verb {
        Verb::Purge { .. } => format!("Purged {}.", counted(reply["purged"].as_u64().unwrap_or(0), "case")),
        Verb::Redact { paths, .. } => redacted(paths.len(), &serde_json::from_value(reply.clone())?),
        _ => return case_view::show(client, &reply),
    };
    output::report(client.json(), &reply, sentence).map(|()| ExitCode::SUCCESS)
}

fn redacted(paths: usize, Redacted { id, not_found, copies }: &Redacted) -> String {
    let mut lines =
        vec![format!("Redacted {} of {id}.", counted(paths.saturating_sub(not_found.len()) as u64, "path"))];
    let list = |paths: &[String]| text(&paths.into());
    lines.extend((!not_found.is_empty()).then(|| format!("It has no value at {}.", list(not_found))));
    lines.extend((!copies.is_empty()).then(|| format!("Copies are left at {}: redact those too.", list(copies))));
    lines.join("\n")
}

fn find_assignment<'a>(case: &'a Value, wanted: &str, key: Option<&str>) -> Result<&'a Value> {
    let open: Vec<_> = items(&case["assignments"]).iter().collect();
    let has_key =
        |found: &Value| key.is_none_or(|key| found == key || !found.is_string() && *found.to_string() == *key);
    let matching = |field: &str| -> Vec<_> {
        open.iter().copied().filter(|found| found[field] == wanted && has_key(&found["key"])).collect()
    };
    let case = text(&case["id"]);
    match (matching("id").as_slice(), matching("name").as_slice()) {
        ([found], _) | (_, [found]) => Ok(found),
        (_, []) if open.is_empty() => bail!("expected an open assignment on {case}, found none"),
        (_, []) => {
            let key = key.map(|key| format!(" with key {key}")).unwrap_or_default();
            bail!("expected one of {case}'s open assignments, {}, found `{wanted}`{key}", choices(&open))
        }
        (_, several) => {
            bail!("{case} has several assignments named `{wanted}`; pass --key or an id: {}", choices(several))
        }
    }
}

fn choices(assignments: &[&Value]) -> String {
    const SHOWN: usize = 20;
    let one = |assignment: &&Value| {
        let key = Some(&assignment["key"]).filter(|key| !key.is_null()).map(|key| format!(", key {}", text(key)));
        format!("{} (id {}{})", text(&assignment["name"]), text(&assignment["id"]), key.unwrap_or_default())
    };
    let more = (assignments.len() > SHOWN).then(|| "...".to_owned());
    assignments.iter().take(SHOWN).map(one).chain(more).collect::<Vec<_>>().join(", ")
}

fn choose_only_action(assignment: &Value, body: &mut Map<String, Value>) -> Result<()> {
    let (name, actions) = (text(&assignment["name"]), &assignment["actions"]);
    match items(actions) {
        [only] => body.insert("action".into(), only.clone()),
        [] => bail!("`{name}` is a wait: name one of its local actions, or use `casework case continue`"),
        _ => bail!("expected an action after `{name}`: one of {}", text(actions)),
    };
    Ok(())
}
