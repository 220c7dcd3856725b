//! `migrate` and `rehearse`, which show what a change of version would do.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::Result;
use casework_service::commands::Started;
use casework_service::engine::view::{Contrast, Happening, MigrationEffects, Occurrences};
use casework_service::queries::{Caveat, DifferenceGroup, Rehearsed};
use indicatif::HumanCount;
use serde_json::json;

use super::list::given;
use super::operations::{Bulk, grouped, would};
use super::table::{table, time};
use crate::author::Source;
use crate::client::Client;
use crate::output::{self, counted};

const EXAMPLES_SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct Migrate {
    /// The version that the cases are on; `casework versions` lists them
    #[arg(long, value_name = "VERSION")]
    from: u32,
    /// The version to move them to; those that do not fit it stay, and are listed
    #[arg(long, value_name = "VERSION")]
    to: u32,
    /// Only the cases that satisfy this condition, such as 'data.amount > 500'
    #[arg(long, value_name = "EXPR")]
    r#where: Option<String>,
    /// Do not show the effects and ask first, which it otherwise does at a terminal
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    bulk: Bulk,
}

#[derive(clap::Args)]
pub struct Rehearse {
    #[command(flatten)]
    source: Source,
    /// Only the open cases that satisfy this condition, such as 'case.type == "Dispute"'
    #[arg(long, value_name = "EXPR")]
    r#where: Option<String>,
    /// How far to run the copies forward
    #[arg(long, value_name = "DURATION", default_value = "30d")]
    r#for: String,
}

pub async fn migrate(Migrate { from, to, r#where, yes, bulk }: Migrate, client: &Client) -> Result<ExitCode> {
    const PATH: &str = "/v1/cases/migrate";
    let mut body = given(&json!({"from": from, "to": to, "where": r#where}))?;
    let is_watched = io::stdin().is_terminal() && io::stdout().is_terminal() && io::stderr().is_terminal();
    if is_watched && !(yes || bulk.dry_run || client.json()) {
        body.insert("dry_run".into(), true.into());
        let started: Started = client.post(PATH, &body).await?;
        if started.matched > 0 {
            output::print(would(&started, "migrate", "case"))?;
            eprint!("\nMigrate? [y/N] ");
            let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
            if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
                output::note("Nothing was migrated.");
                return Ok(ExitCode::FAILURE);
            }
        }
        body.insert("expect".into(), started.matched.into());
    }
    bulk.run(client, PATH, body, "migrate", "case").await
}

/// Fails if a case cannot migrate, or if time ran out.
pub async fn rehearse(Rehearse { source, r#where, r#for }: Rehearse, client: &Client) -> Result<ExitCode> {
    let Some((_, files, _)) = source.compile(client.json())? else { return Ok(ExitCode::FAILURE) };
    let body = json!({"files": files, "where": r#where, "for": r#for});
    let rehearsed: Rehearsed = client.post("/v1/app/rehearse", &body).await?;
    let Rehearsed { matched, failed, failures, effects, until, differing, differences, caveats, complete } = &rehearsed;

    let mut parts = vec![format!("Rehearsed {}.", counted(*matched, "open case"))];
    if !complete {
        parts.push("Time ran out, so the others were left out: choose fewer with --where, or a shorter --for.".into());
    }
    if *failed > 0 {
        parts.push(format!("{} cannot migrate:\n{}", HumanCount(*failed), grouped(failures, *failed)));
    }
    parts.push(effects_text(effects));
    let span = format!("Until {}, with nobody acting,", time(until));
    parts.push(match differing {
        0 if caveats.is_empty() => format!("{span} nothing differs."),
        0 => format!("{span} no difference was seen, but not all could be."),
        _ => format!("{span} {} would differ:\n{}", counted(*differing, "case"), differences_text(differences)),
    });
    parts.extend(caveats_text(caveats));
    output::report(client.json(), &rehearsed, parts.join("\n\n")).map(|()| output::exit(*failed == 0 && *complete))
}

pub(super) fn effects_text(effects: &MigrationEffects) -> String {
    let examples = &effects.examples;
    let all = [
        ("have a milestone fire", effects.milestones_fired, &examples.milestones_fired),
        ("make a call", effects.calls, &examples.calls),
        ("change stage", effects.stage_changed, &examples.stage_changed),
        ("resolve", effects.resolved, &examples.resolved),
        ("break", effects.broken, &examples.broken),
        ("have a due time moved", effects.times_moved, &examples.times_moved),
    ];
    let row = |(effect, cases, examples): (_, _, &Vec<_>)| {
        (cases > 0).then(|| json!({"cases": cases, "would": effect, "for_example": first(examples)}))
    };
    match Vec::from_iter(all.into_iter().filter_map(row)).as_slice() {
        [] => "Migrating has no effect at once.".into(),
        rows => format!("At once:\n{}", table(rows, &["cases", "would", "for_example"])),
    }
}

pub(super) fn caveats_text(caveats: &[Caveat]) -> Option<String> {
    let row = |it: &Caveat| json!({"cases": it.cases, "reason": it.reason, "for_example": first(&it.examples)});
    let rows: Vec<_> = caveats.iter().map(row).collect();
    (!rows.is_empty()).then(|| format!("Not seen to the end:\n{}", table(&rows, &["cases", "reason", "for_example"])))
}

fn differences_text(groups: &[DifferenceGroup]) -> String {
    let row = |group: &DifferenceGroup| {
        let change = match group.change {
            Contrast::OnlyNew => "only in the new",
            Contrast::OnlyOld => "only in the old",
            Contrast::MoreOften => "more often",
            Contrast::LessOften => "less often",
            Contrast::Sooner => "sooner",
            Contrast::Later => "later",
            Contrast::OtherValue => "another value",
        };
        let mut examples: Vec<_> = first(&group.examples).iter().map(|example| example.case.clone()).collect();
        if let Some((text, example)) = examples.first_mut().zip(group.examples.first())
            && group.what != Happening::Data
            && example.old != example.new
        {
            *text += &format!(" (old: {}; new: {})", when(example.old), when(example.new));
        }
        json!({"cases": group.cases, "what": group.what, "name": group.name, "change": change, "for_example": examples})
    };
    table(&Vec::from_iter(groups.iter().map(row)), &["cases", "what", "name", "change", "for_example"])
}

fn when(Occurrences { times, first_at, .. }: Occurrences) -> String {
    let Some(at) = first_at.map(time) else { return "never".into() };
    if times == 1 { at } else { format!("{times} times from {at}") }
}

fn first<T>(examples: &[T]) -> &[T] {
    &examples[..examples.len().min(EXAMPLES_SHOWN)]
}
