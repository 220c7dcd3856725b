//! `doctor`: what is wrong with the servers or the fleet, and how to mend it. It leaves nothing behind.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use casework_broker::RabbitBroker;
use casework_runtime::{BrokerView, DatabaseView, Member, PlaceView, StoreView, durability, postgres};
use casework_service::Memory;
use casework_service::places::Place;
use casework_service::queries::QueueView;
use casework_store::{Durability, RedisOptions, RedisStore};
use indicatif::HumanBytes;
use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::queues::Activity;
use super::table::{age, table, text};
use crate::client::{Client, ClientArgs, DEFAULT_SERVER, Refused};
use crate::output::{self, counted};

/// A job that has been due for this long shows a backlog, and so does a change that has yet to be copied.
const BACKLOG_MILLIS: i64 = 60_000;

#[derive(clap::Args)]
#[command(mut_arg("server", |server| server.default_value("").hide_default_value(true)))]
#[command(
    after_help = "Without --redis, --amqp, --database, --archive, --files and --oidc-issuer it checks the fleet behind --server, by default http://127.0.0.1:8080."
)]
pub struct Args {
    /// Check this Redis: its version, durability, replicas, nodes and memory
    #[arg(long, env = "CASEWORK_REDIS", hide_env_values = true, value_name = "URL")]
    redis: Option<String>,
    /// Check each host of this RabbitMQ, and the user's rights
    #[arg(long, env = "CASEWORK_AMQP", hide_env_values = true, value_name = "URL")]
    amqp: Option<String>,
    /// Check that this PostgreSQL can hold the copy of the cases
    #[arg(long, env = "CASEWORK_DATABASE", hide_env_values = true, value_name = "URL")]
    database: Option<String>,
    /// Check the rights to this archive
    #[arg(long, env = "CASEWORK_ARCHIVE", hide_env_values = true, value_name = "LOCATION")]
    archive: Option<String>,
    /// Check the rights to this file store
    #[arg(long, env = "CASEWORK_FILES", hide_env_values = true, value_name = "LOCATION")]
    files: Option<String>,
    /// Check that this OpenID Connect provider publishes keys
    #[arg(long, env = "CASEWORK_OIDC_ISSUER", value_name = "URL")]
    oidc_issuer: Option<String>,
    /// As the roles have it: a setting that it accepts is only a warning
    #[arg(long, env = "CASEWORK_DURABILITY", default_value = "strict", value_parser = durability())]
    durability: Durability,
    /// The namespace whose rights and partitions are checked
    #[arg(long, env = "CASEWORK_NAMESPACE", default_value = "casework", value_name = "NAME")]
    namespace: String,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Ok,
    Warning,
    Problem,
}

struct Findings {
    checks: Vec<(Level, &'static str, String)>,
    risks_accepted: bool,
}

pub async fn run(mut args: Args) -> Result<ExitCode> {
    let mut findings = Findings { checks: Vec::new(), risks_accepted: args.durability == Durability::Relaxed };
    if let Some(url) = &args.redis {
        let (url, namespace) = (url.clone(), args.namespace.clone());
        match RedisStore::examine(&RedisOptions { url, namespace, partitions: 0, durability: args.durability }).await {
            Ok(health) => {
                findings.store("redis", health.clone().into());
                for outage in health.outages {
                    findings.add(
                        Level::Problem,
                        "outage",
                        format!("{outage}. Its cases wait until it can be used again"),
                    );
                }
            }
            Err(error) => findings.add(Level::Problem, "redis", error),
        }
    }
    if let Some(url) = &args.amqp {
        findings.rabbitmq(RabbitBroker::examine(url, &args.namespace).await.unwrap_or_else(|error| vec![Err(error)]));
    }
    if let Some(url) = args.database.as_deref().filter(|url| *url != "none") {
        match async { anyhow::Ok(postgres(url, "doctor")?.examine().await?) }.await {
            Ok(version) => findings.add(Level::Ok, "postgresql", format!("PostgreSQL {version} takes writes")),
            Err(error) => findings.add(Level::Problem, "postgresql", error),
        }
    }
    for (check, place, location) in [("archive", Place::Archive, &args.archive), ("files", Place::Files, &args.files)] {
        match location {
            Some(folder) if !folder.contains("://") && !Path::new(folder).exists() => {
                findings.add(
                    Level::Warning,
                    check,
                    format!("there is no folder {folder:?} here: a role would make it"),
                );
            }
            Some(location) => {
                let error = place.examine(location, &args.namespace).await.err().map(|error| error.to_string());
                findings.place(check, Some(PlaceView { error, warning: None }));
            }
            None => {}
        }
    }
    if let Some(issuer) = &args.oidc_issuer {
        findings.provider("oidc", issuer, casework_api::examine_provider(issuer).await);
    }
    if args.client.server.is_empty() && findings.checks.is_empty() {
        args.client.server = DEFAULT_SERVER.into();
    }
    if !args.client.server.is_empty()
        && let Err(error) = findings.fleet(&Client::new(&args.client)?).await
    {
        findings.add(Level::Problem, "server", format!("{error:#}"));
    }

    let problems = findings.checks.iter().filter(|(level, ..)| *level == Level::Problem).count() as u64;
    let row = |(level, check, detail)| json!({"result": level, "check": check, "detail": detail});
    let checks: Vec<Value> = findings.checks.into_iter().map(row).collect();
    let text = format!("{}\n\nFound {}.", table(&checks, &["result", "check", "detail"]), counted(problems, "problem"));
    output::report(args.client.json, &json!({"healthy": problems == 0, "checks": checks}), text)?;
    Ok(output::exit(problems == 0))
}

impl Findings {
    fn add(&mut self, level: Level, check: &'static str, detail: impl ToString) {
        self.checks.push((level, check, detail.to_string()));
    }

    /// Adds each fault, or else says that all is well.
    fn each(&mut self, level: Level, check: &'static str, faults: Vec<String>, otherwise: impl ToString) {
        if faults.is_empty() {
            self.add(Level::Ok, check, otherwise);
        }
        faults.into_iter().for_each(|fault| self.add(level, check, fault));
    }

    fn store(&mut self, check: &'static str, health: StoreView) {
        self.add(Level::Ok, check, &health.description);
        // Whoever runs the embedded store in memory has asked for exactly that.
        let accepted = self.risks_accepted || health.description.starts_with("embedded");
        let level = if accepted { Level::Warning } else { Level::Problem };
        self.each(level, "durability", health.risks, "no setting is known to lose acknowledged changes");
        health.warnings.iter().for_each(|warning| self.add(Level::Warning, check, warning));
        let used = HumanBytes(health.used_bytes);
        let share =
            health.fullness.map_or("with no limit".into(), |share| format!("{:.0}% of the limit", share * 100.0));
        let level = match health.memory {
            Memory::Ok => Level::Ok,
            Memory::Filling => Level::Warning,
            Memory::Full => Level::Problem,
        };
        self.add(level, "memory", health.memory_advice.unwrap_or(format!("{used} used, {share}")));
    }

    /// A fleet works while any host answers.
    fn rabbitmq(&mut self, hosts: Vec<casework_broker::Result<String>>) {
        let has_working = hosts.iter().any(Result::is_ok);
        for host in hosts {
            match host {
                Ok(host) => self.add(Level::Ok, "rabbitmq", format!("RabbitMQ at {host} takes messages")),
                Err(error @ casework_broker::Error::Unreachable(_)) if has_working => {
                    self.add(Level::Warning, "rabbitmq", format!("{error}: start that node, or take it out of --amqp"));
                }
                Err(error) => self.add(Level::Problem, "rabbitmq", error),
            }
        }
    }

    fn provider(&mut self, check: &'static str, issuer: &str, keys: Result<usize, String>) {
        match keys {
            Ok(0) => self.add(Level::Problem, check, format!("{issuer} publishes no key that can check a JWT")),
            Ok(keys) => self.add(Level::Ok, check, format!("{issuer} publishes {}", counted(keys as u64, "key"))),
            Err(error) => self.add(Level::Problem, check, error),
        }
    }

    async fn fleet(&mut self, client: &Client) -> Result<()> {
        match client.send(client.request(Method::GET, "/readyz")).await {
            Ok(_) => self.add(Level::Ok, "server", format!("{} is ready", client.address())),
            Err(error) => match error.downcast::<Refused>()? {
                Refused { status: 503, problem, .. } => {
                    let detail = format!("{} is not ready: {}", client.address(), text(&problem["troubles"]));
                    self.add(Level::Problem, "server", detail);
                }
                refused => return Err(refused.into()),
            },
        }
        // This needs no token, so it is found even if the outage of the provider stops the checks that follow.
        let sign_in: Value = client.get("/sign-in.json").await.unwrap_or_default();
        if let provider @ Value::Object(_) = &sign_in["provider"] {
            let keys = provider["keys"].as_u64().unwrap_or(0) as usize;
            let keys = provider["error"].as_str().map_or(Ok(keys), |error| Err(error.into()));
            self.provider("sign-in", &text(&provider["issuer"]), keys);
        }
        let activity = Activity::fetch(client).await?;
        self.store("store", activity.fleet.store.clone());
        let BrokerView { description, error } = activity.fleet.broker.clone();
        self.each(Level::Problem, "broker", Vec::from_iter(error), description.unwrap_or_default());
        self.each(Level::Problem, "fleet", activity.absences(), activity.census());
        let live = activity.fleet.members.iter().filter(|member| member.alive);
        let releases = Vec::from_iter(live.map(|member| member.version.as_str()).collect::<BTreeSet<_>>());
        let level = if releases.len() > 1 { Level::Warning } else { Level::Ok };
        self.add(level, "release", format!("casework {}", releases.join(" and ")));
        self.telemetry(&activity.fleet.members);
        self.database(activity.fleet.database.clone());
        activity.breakers().into_iter().for_each(|held| self.add(Level::Warning, "breaker", held));
        self.place("archive", activity.fleet.archive.clone());
        self.place("files", activity.fleet.files.clone());
        self.queues(&activity.queues);
        Ok(())
    }

    /// Processes with the same trouble share a line.
    fn telemetry(&mut self, members: &[Member]) {
        let mut by_trouble = BTreeMap::<_, Vec<_>>::new();
        for member in members.iter().filter(|member| member.alive) {
            member.telemetry_error.iter().for_each(|trouble| by_trouble.entry(trouble).or_default().push(member));
        }
        for (trouble, members) in by_trouble {
            let Member { pid, host, .. } = members[0];
            let others = if members.len() > 1 { format!(", and {} more", members.len() - 1) } else { String::new() };
            self.add(Level::Warning, "telemetry", format!("process {pid} on {host}{others}: {trouble}"));
        }
    }

    fn place(&mut self, check: &'static str, place: Option<PlaceView>) {
        let Some(PlaceView { error, warning }) = place else { return };
        self.each(Level::Problem, check, Vec::from_iter(error), "it can be listed, read, written and deleted from");
        warning.into_iter().for_each(|warning| self.add(Level::Warning, check, warning));
    }

    fn database(&mut self, database: Option<DatabaseView>) {
        let Some(DatabaseView { description, error, lag_ms }) = database else {
            return self.add(Level::Ok, "database", "none: search and the feed need --database");
        };
        if error.is_none() && lag_ms.is_none() {
            let advice = "nothing has been copied yet: deploy an application, and check that a worker has --database";
            return self.add(Level::Warning, "database", advice);
        }
        let behind = lag_ms.map(|lag| lag as i64).filter(|lag| *lag >= BACKLOG_MILLIS).map(|lag| {
            format!("it is {} behind: check that a worker has --database, and read that worker's log", age(lag))
        });
        let well = format!("{} is under a minute behind", description.unwrap_or_default());
        self.each(Level::Problem, "database", error.into_iter().chain(behind).collect(), well);
    }

    fn queues(&mut self, queues: &[QueueView]) {
        let mut backlogs = Vec::new();
        for queue @ QueueView { name, paused, rate, oldest_due_ms, .. } in queues {
            let waiting = queue.backlogs.iter().filter(|backlog| backlog.due > 0);
            let pulled = Vec::from_iter(waiting.filter(|it| it.pulled).map(|it| it.action.as_str())).join(", ");
            if *paused {
                self.add(Level::Warning, "paused", format!("{name} is paused: `casework queues resume {name}`"));
            } else if let Some(waited @ BACKLOG_MILLIS..) = *oldest_due_ms {
                let fix = match rate {
                    _ if queue.is_group_limited() => "raise its `per_group` limits".into(),
                    Some(rate) => format!("raise its rate of {rate}"),
                    None if pulled.is_empty() => "add workers".into(),
                    None => format!("add workers that pull {pulled}"),
                };
                backlogs.push(format!("the oldest job of {name} has been due for {}: {fix}", age(waited)));
            }
        }
        self.each(Level::Problem, "backlog", backlogs, "no running queue is a minute behind");
        let broken = queues.iter().map(|queue| queue.broken).sum();
        let fault = (broken > 0).then(|| format!("{}: see `casework broken summary`", counted(broken, "broken item")));
        self.each(Level::Problem, "broken", Vec::from_iter(fault), "no broken items");
    }
}
