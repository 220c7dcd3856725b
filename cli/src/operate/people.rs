//! `people`: the directory.

use std::process::ExitCode;

use anyhow::Result;
use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::list::{List, Paging};
use super::table::{record, text};
use super::verbs;
use crate::client::{Client, Refused, segment};
use crate::{import, output};

const FIELDS: &[&str] = &["name", "email", "teams", "manager", "attributes"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the people, by name
    List {
        /// Only the members of this team
        #[arg(long)]
        team: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Show a person
    Show {
        /// Their name as an operator
        name: String,
    },
    /// Add a person, or change the fields that are given (admins only)
    #[command(after_help = "Example:\n  casework people set ana --teams north,audit --manager mia")]
    Set {
        /// Their name as an operator
        name: String,
        #[command(flatten)]
        fields: Fields,
    },
    /// Remove a person, who keeps their tasks and their tokens (admins only)
    #[command(alias = "delete")]
    Remove {
        /// Their name as an operator
        name: String,
    },
    /// Set the people of a CSV, JSON Lines, YAML or .xlsx file (admins only)
    Import(import::people::Args),
}

#[derive(clap::Args, Serialize)]
pub struct Fields {
    /// Their address; '' for none
    #[arg(long)]
    email: Option<String>,
    /// All their teams; '' for none
    #[arg(long, value_name = "TEAM,...", value_delimiter = ',')]
    teams: Option<Vec<String>>,
    /// Whom they report to; '' for nobody
    #[arg(long, value_name = "NAME")]
    manager: Option<String>,
    /// All their attributes: a JSON object's text, @FILE, or - for standard input
    #[arg(long, value_name = "JSON", value_parser = verbs::data)]
    attributes: Option<Value>,
}

pub async fn run(command: Command, client: &Client) -> Result<ExitCode> {
    let path = |name: &str| segment(name).map(|name| format!("/v1/people/{name}"));
    let person: Value = match command {
        Command::List { team, paging } => {
            let people = List::new("/v1/people", "people", &FIELDS[..4]);
            return people.filter(&json!({"team": team}))?.show(client, &paging).await;
        }
        Command::Import(args) => return import::people::run(args, client).await,
        Command::Show { name } => client.get(&path(&name)?).await?,
        Command::Set { name, fields } => set(client, &path(&name)?, fields).await?,
        Command::Remove { name } => {
            let person: Value = client.call(client.request(Method::DELETE, &path(&name)?)).await?;
            output::report(client.json(), &person, format!("Removed {}.", text(&person["name"])))?;
            return Ok(ExitCode::SUCCESS);
        }
    };
    output::report(client.json(), &person, record(&person, FIELDS)).map(|()| ExitCode::SUCCESS)
}

/// The request replaces the whole person, so what is not given is read first.
async fn set(client: &Client, path: &str, mut fields: Fields) -> Result<Value> {
    let mut person = match client.get(path).await {
        Err(error) if error.downcast_ref::<Refused>().is_some_and(|refused| refused.status == 404) => json!({}),
        person => person?,
    };
    fields.teams.iter_mut().for_each(|teams| teams.retain(|team| !team.is_empty()));
    for (name, value) in json!(fields).as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        person[name] = if value == "" { Value::Null } else { value.clone() };
    }
    client.put(path, &person).await
}
