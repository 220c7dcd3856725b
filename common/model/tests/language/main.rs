//! The language as its users meet it: text in, an application or errors out.

mod diagrams;
mod editor_schema;
mod errors;
mod fuzz;
mod holidays;
mod loading;
mod meaning;
mod parts;
mod schemas;
mod warnings;
mod yaml;

use casework_model::{App, Diagnostics, Files, Limits, compile};

const EVERYTHING: &str = include_str!("everything.yaml");

fn files(texts: &[(&str, &str)]) -> Files {
    texts.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())).collect()
}

fn build(text: &str) -> Result<App, Diagnostics> {
    compile(&files(&[("app.yaml", text)]), &Limits::default())
}

#[track_caller]
fn app(text: &str) -> App {
    build(text).unwrap_or_else(|errors| panic!("{errors}"))
}

#[track_caller]
fn errors(text: &str) -> String {
    build(text).expect_err("the application is wrong").to_string()
}

/// An application whose only stage has these steps, which start on line 3 at column 1.
fn with_steps(steps: &str) -> String {
    format!("actions: {{pay: }}\ncase_types: {{T: {{stages: [{{name: Work, steps: [\n{steps}\n]}}]}}}}\n")
}
