//! `report`: times, SLAs and volume over a period.

use std::process::ExitCode;

use anyhow::Result;
use reqwest::Method;
use serde::Serialize;
use serde_json::Value;

use super::list::{List, given, lag_note};
use super::table::{items, table};
use crate::client::Client;
use crate::output;

#[derive(clap::Args, Serialize)]
#[command(after_help = "Example:\n  casework report slas --by data.team --from 2027-01-01 --to 2027-01-31")]
pub struct Args {
    /// stages or tasks for how long they took, slas for how many were met, volume for the cases of each day
    #[arg(value_parser = ["stages", "tasks", "slas", "volume"])]
    #[serde(skip)]
    name: String,
    /// Only cases of this type
    #[arg(long)]
    r#type: Option<String>,
    /// Only cases for which this holds, as for `casework case list --where`
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    r#where: Option<String>,
    /// Give each value of this field its own rows, such as data.team
    #[arg(long, value_name = "FIELD")]
    by: Option<String>,
    /// The first date or time, in the application's zone
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// The last date, or the first time that is left out
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// Print CSV
    #[arg(long)]
    #[serde(skip)]
    csv: bool,
    /// Begin with a byte-order mark, by which Excel knows UTF-8
    #[arg(long, requires = "csv")]
    #[serde(skip)]
    bom: bool,
}

pub async fn run(args: Args, client: &Client) -> Result<ExitCode> {
    let path = format!("/v1/reports/{}", args.name);
    if args.csv {
        return List::new(path, "items", &[]).filter(&args)?.csv(client, args.bom).await;
    }
    let report: Value = client.call(client.request(Method::GET, &path).query(&given(&args)?)).await?;
    let text = match report["items"][0].as_object() {
        Some(first) => {
            let columns = first.keys().map(String::as_str).filter(|name| *name != "group" || args.by.is_some());
            table(items(&report["items"]), &Vec::from_iter(columns))
        }
        None => "Nothing to report.".into(),
    };
    output::report(client.json(), &report, text)?;
    lag_note(report["lag_ms"].as_u64()).into_iter().for_each(output::note);
    Ok(ExitCode::SUCCESS)
}
