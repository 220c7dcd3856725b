//! `graph`: a picture of a case type.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use casework_service::engine::unknown;
use casework_service::model::{Diagram, Highlight};

use super::check::Source;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// The case type to draw; by default all of them, which in Mermaid makes a Markdown page
    #[arg(long = "type", value_name = "TYPE")]
    case_type: Option<String>,
    /// By default svg for a file that ends in .svg, and mermaid for .md, .mmd or .mermaid
    #[arg(long)]
    format: Option<Format>,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Mermaid,
    Svg,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let Some((app, ..)) = args.source.compile(false)? else { return Ok(ExitCode::FAILURE) };
    let ends_in =
        |wanted| args.output.iter().filter_map(|path| path.extension()).any(|end| end.eq_ignore_ascii_case(wanted));
    if let Some(path) = args.output.as_ref().filter(|path| args.format.is_none() && path.extension().is_some()) {
        ensure!(
            ["svg", "md", "mmd", "mermaid"].into_iter().any(ends_in),
            "expected a file that ends in .svg, .md, .mmd or .mermaid, found {}: rename it, or pass --format",
            path.display()
        );
    }
    let format = args.format.unwrap_or(if ends_in("svg") { Format::Svg } else { Format::Mermaid });
    let known: Vec<&str> = app.case_types.keys().map(|name| name.as_str()).collect();
    let draw = |name: &str| Diagram::of(&app, name).ok_or_else(|| unknown("a case type", name, known.iter().copied()));
    let picture = match (args.case_type.as_deref().map_or(known.clone(), |name| vec![name]).as_slice(), format) {
        ([], _) => bail!("expected a case type to draw, found none in the application"),
        ([name], Format::Svg) => draw(name)?.svg(&Highlight::default()),
        (names, Format::Svg) => bail!("an SVG shows one case type: pass --type with one of {}", names.join(", ")),
        ([name], Format::Mermaid) if !ends_in("md") => draw(name)?.mermaid(),
        (names, Format::Mermaid) => {
            let section =
                |name: &&str| Ok(format!("## {name}\n\n```mermaid\n{}\n```\n", draw(name)?.mermaid().trim_end()));
            names.iter().map(section).collect::<Result<Vec<_>>>()?.join("\n")
        }
    };
    match &args.output {
        Some(path) => std::fs::write(path, picture).with_context(|| format!("cannot write {}", path.display()))?,
        None => output::print(picture)?,
    }
    Ok(ExitCode::SUCCESS)
}
