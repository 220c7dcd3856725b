//! `casework bench`: measures an installation with a fleet of its own, in a namespace of its own, through HTTP.

mod claim_data;
mod claims;
mod database;
mod features;
mod figures;
mod fleet;
mod import;
mod next;
mod queries;
mod rehearse;
mod restart;
mod rig;
mod scale;
mod timers;
mod usage;
mod work;
mod worklist;

use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;
use figures::Figures;
use fleet::{Fleet, FleetArgs};
use rig::Rig;
use serde_json::json;
use work::WorkArgs;
pub use work::function_worker;

#[derive(clap::Args)]
pub struct Args {
    workload: Workload,
    /// The workload's size, N
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    size: Option<u64>,
    /// How many times to run it, each on a new fleet; the figures are medians
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// For `steady`: how many more timers wait meanwhile
    #[arg(long, default_value_t = 1_000_000)]
    waiting: usize,
    /// For `next`: how many tasks a caller is then refused
    #[arg(long, default_value_t = 10_000)]
    refused: usize,
    /// Print one line of JSON, not a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    work: WorkArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Workload {
    /// N claims with 2 KB of data, SLAs, five tasks, two calls and two children each, worked by 200 clients (10,000)
    Claims,
    /// How long clerks' requests take while `casework import` creates N claims (1,000,000)
    Import,
    /// How soon `dev` is ready after it is killed with N open claims, and its memory (1,000,000)
    Restart,
    /// N timers due at one instant: created, and completed, per second (100,000)
    Timers,
    /// N calls that are ready, until each case has stored its reply and resolved (100,000)
    Work,
    /// N calls one by one: how soon a worker that is waiting has each (1,000)
    HandOver,
    /// N parents of ten children each, from the first request to the last parent done (5,000)
    #[value(alias = "fanin")]
    FanIn,
    /// N timers created one by one over ten seconds: how late each fires (2,000)
    Lateness,
    /// N timers due evenly over ten seconds, with many more waiting: how late each fires (300,000)
    Steady,
    /// The store's bytes for each of N waiting cases (100,000)
    Memory,
    /// One hop in a chain of N dependent cases (1,000)
    Chain,
    /// Each role's share of a core over N idle seconds (20)
    Idle,
    /// A split of N branches that end one by one (10,000)
    Split,
    /// A parent of N children that resolve one by one (100,000)
    Children,
    /// A case with N dependencies that resolve one by one (10,000)
    Dependencies,
    /// N cases that queue for one `exclusive` key, and then N with a key each (10,000)
    Exclusive,
    /// Depths, lists, worklists and `why` with N open cases (1,000,000)
    Queries,
    /// A clerk's worklist and an admin's, with N cases in 100 teams (1,000,000)
    Worklist,
    /// N tasks that 64 clients claim through get-next-work, and what a task that `allow` refuses costs (20,000)
    Next,
    /// N events a second for twenty seconds: how far behind the database is (20,000)
    Copy,
    /// Searches and reports of N cases in the database (1,000,000)
    Search,
    /// A bulk update of N cases, and then a bulk resolve (100,000)
    Bulk,
    /// A rehearsal of N cases for 30 days, each with an SLA that repeats daily and a weekly reminder (100,000)
    Rehearse,
    /// Every other feature, N times each (5,000)
    Features,
}

impl Workload {
    fn usual_size(self) -> usize {
        match self {
            Self::Idle => 20,
            Self::Chain | Self::HandOver => 1000,
            Self::Lateness => 2000,
            Self::FanIn | Self::Features => 5000,
            Self::Claims | Self::Split | Self::Dependencies | Self::Exclusive => 10_000,
            Self::Timers | Self::Work | Self::Memory | Self::Children | Self::Bulk | Self::Rehearse => 100_000,
            Self::Steady => 300_000,
            Self::Import | Self::Restart | Self::Queries | Self::Worklist | Self::Search => 1_000_000,
            Self::Copy | Self::Next => 20_000,
        }
    }

    fn app(self) -> &'static str {
        if matches!(self, Self::Claims | Self::Import | Self::Restart) { claims::APP } else { include_str!("app.yaml") }
    }

    async fn measure(self, fleet: &mut Fleet<'_>, size: usize, args: &Args) -> Result<Figures> {
        let rig = &Rig::new(fleet, self.app()).await?;
        match self {
            Self::Restart => {
                let filled = restart::fill(rig, size).await?;
                Ok([filled, restart::measure(fleet, size).await?].concat())
            }
            Self::Claims => claims::measure(rig, size, args.fleet.copying).await,
            Self::Import => import::measure(rig, size).await,
            Self::Timers => timers::at_once(rig, size).await,
            Self::Work => work::throughput(rig, size, &args.work).await,
            Self::HandOver => work::hand_over(rig, size).await,
            Self::FanIn => scale::fan_in(rig, size).await,
            Self::Lateness => timers::lateness(rig, size).await,
            Self::Steady => timers::steady(rig, size, args.waiting).await,
            Self::Memory => timers::memory(rig, size).await,
            Self::Chain => scale::chain(rig, size).await,
            Self::Idle => timers::idle(rig, size).await,
            Self::Split => scale::split(rig, size).await,
            Self::Children => scale::children(rig, size).await,
            Self::Dependencies => scale::dependencies(rig, size).await,
            Self::Exclusive => scale::exclusive(rig, size).await,
            Self::Queries => queries::measure(rig, size).await,
            Self::Worklist => worklist::measure(rig, size).await,
            Self::Next => next::measure(rig, size, args.refused).await,
            Self::Copy => database::copy(rig, size).await,
            Self::Search => database::search(rig, size).await,
            Self::Bulk => database::bulk(rig, size).await,
            Self::Rehearse => rehearse::measure(rig, size).await,
            Self::Features => features::measure(rig, size).await,
        }
    }
}

pub async fn run(mut args: Args) -> Result<ExitCode> {
    args.fleet.copying |= matches!(args.workload, Workload::Copy | Workload::Search | Workload::Bulk);
    let size = args.size.map_or(args.workload.usual_size(), |size| size as usize);
    let mut runs = Vec::new();
    for _ in 0..args.runs {
        let mut fleet = Fleet::new(&args.fleet, matches!(args.workload, Workload::Worklist))?;
        let measure = async {
            fleet.start(matches!(args.workload, Workload::Work) && args.work.needs_function()).await?;
            args.workload.measure(&mut fleet, size, &args).await
        };
        let figures = tokio::select! {
            figures = measure => figures,
            _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
        };
        let removed = fleet.remove().await;
        runs.push(figures?);
        removed?;
    }

    let name = args.workload.to_possible_value().map(|value| value.get_name().to_owned());
    let mut report = json!({"workload": name, "n": size, "backend": args.fleet.backend(), "runs": args.runs});
    for (position, (figure, _)) in runs[0].iter().enumerate() {
        let values = runs.iter().filter_map(|run| run.get(position)).map(|(_, value)| *value).collect();
        let median = figures::quantile(values, 0.5);
        report[figure] =
            if median.abs() < 100.0 { json!((median * 100.0).round() / 100.0) } else { json!(median.round() as i64) };
    }
    if args.json {
        println!("{report}");
    } else {
        for (figure, value) in report.as_object().into_iter().flatten() {
            println!("{figure:<36} {}", value.as_str().map_or_else(|| value.to_string(), Into::into));
        }
    }
    Ok(ExitCode::SUCCESS)
}
