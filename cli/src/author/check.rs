//! `check` and `deploy`, which show an application's mistakes in the same way.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use casework_runtime::LimitArgs;
use casework_service::commands::Deployed;
use casework_service::model::{self, App, Checked, Diagnostic, Diagnostics, Files, Limits};
use serde_json::{Value, json};

use crate::app_files;
use crate::client::{Client, ClientArgs, Refused};
use crate::output::{self, counted};

#[derive(clap::Args)]
pub struct Source {
    /// The application: a folder of YAML files, or one file
    #[arg(default_value = ".")]
    app: PathBuf,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    source: Source,
    /// Print {valid, errors, warnings} as JSON
    #[arg(long, env = "CASEWORK_JSON", value_parser = clap::builder::FalseyValueParser::new())]
    json: bool,
}

#[derive(clap::Args)]
pub struct Deploy {
    #[command(flatten)]
    source: Source,
    /// Check it, and say which files differ from the server's latest version, without deploying
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    client: ClientArgs,
}

impl Source {
    fn read(&self) -> Result<(Files, Limits)> {
        let limits = self.limits.limits()?;
        Ok((app_files::read_within(&self.app, &limits)?, limits))
    }

    /// `None` once its errors have been shown. Without errors, the warnings are the caller's to show.
    pub fn compile(&self, json: bool) -> Result<Option<(App, Files, Diagnostics)>> {
        let (files, limits) = self.read()?;
        let Checked { app, warnings } = model::check(&files, &limits);
        match app {
            Ok(app) => Ok(Some((app, files, warnings))),
            Err(errors) => self.refuse(&errors, &warnings, &files, json).map(|()| None),
        }
    }

    fn refuse(&self, errors: &[Diagnostic], warnings: &[Diagnostic], files: &Files, json: bool) -> Result<()> {
        if json {
            return output::print_json(&json!({"valid": false, "errors": errors, "warnings": warnings}));
        }
        self.show(warnings, "warning", files);
        self.show(errors, "error", files);
        Ok(())
    }

    /// Reports a success, with the warnings above its sentence or inside its JSON.
    fn report(
        &self,
        warnings: &[Diagnostic],
        files: &Files,
        json: bool,
        mut reply: Value,
        sentence: String,
    ) -> Result<ExitCode> {
        if !json {
            self.show(warnings, "warning", files);
        } else if !warnings.is_empty() {
            reply["warnings"] = json!(warnings);
        }
        output::report(json, &reply, sentence).map(|()| ExitCode::SUCCESS)
    }

    fn show(&self, found: &[Diagnostic], noun: &str, files: &Files) {
        if found.is_empty() {
            return;
        }
        // Paths from the working folder are the ones that a terminal or an editor can open.
        let root = if self.app.is_dir() { &self.app } else { self.app.parent().unwrap_or(Path::new("")) };
        let root = root.strip_prefix(".").unwrap_or(root);
        let path = |name: &str| output::escape_except(&root.join(name).to_string_lossy(), "");
        let files = files.iter().map(|(name, text)| (path(name), text.clone())).collect();
        let located = found.iter().map(|one| Diagnostic { file: path(&one.file), ..one.clone() });
        let colour = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
        let text = Diagnostics::from(located.collect::<Vec<_>>()).render(&files, colour);
        let text = output::escape_except(&text, if colour { "\n\x1b" } else { "\n" });
        let _ = writeln!(anstream::stderr(), "{text}\nFound {}.", counted(found.len() as u64, noun));
    }
}

pub fn check(args: &Check) -> Result<ExitCode> {
    let Some((app, files, warnings)) = args.source.compile(args.json)? else { return Ok(ExitCode::FAILURE) };
    let (types, names): (Vec<_>, Vec<_>) = (app.case_types.keys().collect(), files.keys().collect());
    let sentence =
        format!("No errors: {} in {}.", counted(types.len() as u64, "case type"), counted(names.len() as u64, "file"));
    let reply = json!({"valid": true, "errors": [], "warnings": [], "case_types": types, "files": names});
    args.source.report(&warnings, &files, args.json, reply, sentence)
}

pub async fn deploy(args: &Deploy) -> Result<ExitCode> {
    let client = Client::new(&args.client)?;
    if args.dry_run {
        return preview(&args.source, &client).await;
    }
    // The errors are the server's to find, since its limits decide.
    let (files, limits) = args.source.read()?;
    let warnings = model::check(&files, &limits).warnings;
    let deployed: Deployed = match client.put("/v1/app", &json!({"files": files})).await {
        Ok(deployed) => deployed,
        Err(error) => {
            let listed = error.downcast_ref::<Refused>().map(|refused| refused.problem["errors"].clone());
            let errors: Vec<Diagnostic> = serde_json::from_value(listed.unwrap_or_default()).unwrap_or_default();
            if errors.is_empty() {
                return Err(error);
            }
            return args.source.refuse(&errors, &warnings, &files, client.json()).map(|()| ExitCode::FAILURE);
        }
    };
    let sentence = match deployed {
        Deployed { version, changed: true } => format!("Deployed version {version}."),
        Deployed { version, .. } => format!("Nothing changed: version {version} has the same files."),
    };
    args.source.report(&warnings, &files, client.json(), json!(deployed), sentence)
}

async fn preview(source: &Source, client: &Client) -> Result<ExitCode> {
    let Some((_, files, warnings)) = source.compile(client.json())? else { return Ok(ExitCode::FAILURE) };
    let versions: Value = client.get("/v1/app/versions?limit=1").await?;
    let (latest, old): (u64, Files) = if versions["total"] == 0 {
        Default::default()
    } else {
        let mut app: Value = client.get("/v1/app").await?;
        serde_json::from_value(json!([app["version"].take(), app["files"].take()]))?
    };
    let mut changes = serde_json::Map::new();
    for name in files.keys().chain(old.keys()).filter(|name| files.get(*name) != old.get(*name)) {
        let change = match (old.get(name), files.get(name)) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        };
        changes.insert(name.clone(), change.into());
    }
    let changed = !changes.is_empty();
    let version = latest + u64::from(changed);
    let lines = changes.iter().map(|(name, change)| format!("\n  {} {name}", change.as_str().unwrap_or_default()));
    let sentence = match changed {
        true => format!("Would deploy version {version}:{}", lines.collect::<String>()),
        false => format!("Nothing would change: version {version} has the same files."),
    };
    let reply = json!({"version": version, "changed": changed, "files": changes});
    source.report(&warnings, &files, client.json(), reply, sentence)
}
