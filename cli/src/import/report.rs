//! What is wrong with a file, line by line.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use anyhow::Result;
use casework_service::engine::shorten;
use serde::Serialize;

use crate::output::{counted, note, print_json};

const MOST_REPEATS: usize = 3;
const LINES_NAMED: usize = 10;

#[derive(Default)]
pub struct Faults(Vec<Fault>);

#[derive(Serialize)]
struct Fault {
    line: u64,
    message: String,
}

impl Faults {
    pub fn add(&mut self, line: u64, message: impl Display) {
        self.0.push(Fault { line, message: shorten(message.to_string(), 500) });
    }

    pub fn append(&mut self, mut others: Self) {
        self.0.append(&mut others.0);
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Whether the latest fault is about this line.
    pub fn is_last_on(&self, line: u64) -> bool {
        self.0.last().is_some_and(|fault| fault.line == line)
    }

    /// In order of line, with a fault that many rows share told once.
    fn grouped(&self) -> Vec<(u64, String)> {
        let mut causes: BTreeMap<&str, Vec<u64>> = BTreeMap::new();
        self.0.iter().for_each(|fault| causes.entry(&fault.message).or_default().push(fault.line));
        let mut reports = Vec::new();
        for (message, lines) in causes {
            if lines.len() <= MOST_REPEATS {
                reports.extend(lines.iter().map(|line| (*line, message.into())));
                continue;
            }
            let named: Vec<_> = lines[1..].iter().take(LINES_NAMED).map(u64::to_string).collect();
            let rest = match lines.len() - 1 - named.len() {
                0 => String::new(),
                more => format!(" and {more} more, which --json lists"),
            };
            reports.push((lines[0], format!("{message} (the same on lines {}{rest})", named.join(", "))));
        }
        reports.sort();
        reports
    }

    /// `undone` is what was not done for the faults, such as "created".
    pub fn print(mut self, file: &Path, json: bool, undone: &str) -> Result<()> {
        self.0.sort_by_key(|fault| fault.line);
        if json {
            return print_json(&serde_json::json!({"errors": self.0}));
        }
        self.grouped().iter().for_each(|(line, text)| note(format_args!("{}: line {line}: {text}", file.display())));
        let rows = self.0.chunk_by(|one, next| one.line == next.line).count();
        note(format_args!("error: {}, so nothing was {undone}", counted(rows as u64, "bad row")));
        Ok(())
    }
}
