//! `queues`: depth and age, who is there to do the work, and holding it back.

use std::process::ExitCode;

use anyhow::Result;
use casework_runtime::{FleetView, Member, Role};
use casework_service::Page;
use casework_service::model::Rate;
use casework_service::queries::QueueView;
use serde_json::{Value, json};

use super::list::{Frame, Watch};
use super::table::{items, table};
use crate::client::{Client, segment};
use crate::output::{self, counted};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    watch: Watch,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Leave a queue's work alone until it is resumed
    Pause {
        /// The queue's name
        queue: String,
    },
    /// Let a paused queue's work run
    Resume {
        /// The queue's name
        queue: String,
    },
    /// Limit how fast the whole fleet starts a queue's jobs, to let a backlog out gently
    Rate {
        /// The queue's name
        queue: String,
        /// Such as 100/s, 5/m or 10/5s; `none` takes away a limit that was set here
        #[arg(value_parser = rate)]
        rate: Value,
    },
}

fn rate(text: &str) -> Result<Value, String> {
    if text == "none" { Ok(Value::Null) } else { text.parse::<Rate>().map(|rate| rate.to_string().into()) }
}

pub async fn run(args: Args, client: &Client) -> Result<ExitCode> {
    let path = |queue: &str, rest: &str| segment(queue).map(|queue| format!("/v1/queues/{queue}{rest}"));
    let (reply, sentence): (Value, _) = match args.command {
        None => return args.watch.show(client, async || look(client).await).await,
        Some(Command::Pause { queue }) => {
            (client.post(&path(&queue, "/pause")?, &json!({})).await?, format!("{queue} is paused."))
        }
        Some(Command::Resume { queue }) => {
            (client.post(&path(&queue, "/resume")?, &json!({})).await?, format!("{queue} is running."))
        }
        Some(Command::Rate { queue, rate }) => {
            let reply: Value = client.put(&path(&queue, "")?, &json!({"rate": rate})).await?;
            let limit = reply["rate"]
                .as_str()
                .map_or("has no limit on its rate".into(), |rate| format!("is limited to {rate}"));
            (reply, format!("{queue} {limit}."))
        }
    };
    output::report(client.json(), &reply, sentence).map(|()| ExitCode::SUCCESS)
}

async fn look(client: &Client) -> Result<Frame> {
    const COLUMNS: &[&str] =
        &["name", "scheduled", "due", "in_flight", "broken", "oldest_due_ms", "paused", "rate", "in_broker"];
    let activity = Activity::fetch(client).await?;
    let warnings = [activity.absences(), activity.breakers()].concat();
    let json = json!({
        "items": activity.queues, "next": null, "total": activity.queues.len(), "warnings": warnings,
        "schedulers": activity.live(Role::Scheduler).count(), "workers": activity.live(Role::Worker).count(),
    });
    // The shorter heading lets the table fit in 80 columns.
    let mut rows = items(&json["items"]).to_vec();
    rows.iter_mut().for_each(|row| row["in_broker"] = row["broker_messages"].take());
    let parts = [
        table(&rows, COLUMNS),
        of_backlogs(&rows, "groups", &["action", "group", "waiting", "running"]),
        of_backlogs(&rows, "taken", &["action", "case", "worker", "until", "progress"]),
        format!("{}.", activity.census()),
    ];
    let text = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n");
    Ok(Frame { json, text, notes: warnings.iter().map(|warning| format!("warning: {warning}")).collect() })
}

/// A table of the named groups of all the actions, or of the calls that named workers hold. It is empty if there is none.
fn of_backlogs(queues: &[Value], list: &str, columns: &[&str]) -> String {
    let mut rows = Vec::new();
    for backlog in queues.iter().flat_map(|queue| items(&queue["backlogs"])) {
        let listed = items(&backlog[list]);
        if listed.iter().any(|item| item["name"].is_string() || item["worker"].is_string()) {
            rows.extend(listed.iter().cloned().map(|mut row| {
                (row["action"], row["group"]) = (backlog["action"].clone(), row["name"].take());
                row
            }));
        }
    }
    if rows.is_empty() { String::new() } else { table(&rows, columns) }
}

/// What to tell of an action whose calls wait for a worker that is not there.
pub fn nobody_asks(action: &str) -> String {
    format!(
        "calls of {action} are waiting, as it has no `url` and no worker asks for them: give it a `url`, start a worker \
         of your own, or answer by hand with `casework calls take {action}`"
    )
}

/// The queues, and the processes that serve them.
pub struct Activity {
    pub queues: Vec<QueueView>,
    pub fleet: FleetView,
}

impl Activity {
    pub async fn fetch(client: &Client) -> Result<Self> {
        let (queues, fleet): (Page<_>, _) =
            tokio::try_join!(client.get("/v1/queues?limit=10000"), client.get("/v1/fleet"))?;
        Ok(Self { queues: queues.items, fleet })
    }

    fn live(&self, role: Role) -> impl Iterator<Item = &Member> {
        self.fleet.members.iter().filter(move |member| member.alive && member.roles.contains(&role))
    }

    pub fn census(&self) -> String {
        let live = |role, noun| counted(self.live(role).count() as u64, noun);
        format!("{} and {} are live", live(Role::Scheduler, "scheduler"), live(Role::Worker, "worker"))
    }

    /// Each reason why work will not be done at all.
    pub fn absences(&self) -> Vec<String> {
        let unserved = self.queues.iter().flat_map(|queue| &queue.unserved_actions);
        let mut absences = Vec::from_iter(unserved.map(|action| nobody_asks(action)));
        if self.live(Role::Scheduler).next().is_none() {
            absences.push("no scheduler is live, so no timer or other job will run: start `casework scheduler`".into());
        }
        if self.live(Role::Worker).next().is_none() {
            absences.push("no worker is live, so no job will run: start `casework worker`".into());
            return absences;
        }
        for QueueView { name, .. } in self.queues.iter().filter(|queue| !queue.pulled) {
            if !self.live(Role::Worker).any(|worker| worker.queues.is_empty() || worker.queues.contains(name)) {
                absences.push(format!("no live worker serves {name}: start `casework worker --queues {name}`"));
            }
        }
        absences
    }

    pub fn pauses(&self) -> Vec<String> {
        let paused = self.queues.iter().filter(|queue| queue.paused).map(|queue| &queue.name);
        paused.map(|name| format!("the queue {name} is paused: `casework queues resume {name}` lets it run")).collect()
    }

    pub fn breakers(&self) -> Vec<String> {
        let held = self.queues.iter().flat_map(|queue| &queue.held_actions);
        held.map(|action| format!("the calls of {action} are held by its breaker until a probe succeeds")).collect()
    }
}
