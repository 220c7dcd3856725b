//! The commands for writing and operating an application, run as a user runs them.

mod authoring;
mod bulk;
mod calls;
mod cases;
mod connection;
mod fleet;
mod hints;
mod namespace;
mod people;
mod search;

use std::path::PathBuf;
use std::process::Stdio;

use casework_tests::{Api, Launch, Process};
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

const PROGRAM: &str = env!("CARGO_BIN_EXE_casework-under-test");
const APP: &str = include_str!("app.yaml");

/// A working folder, and the server that commands go to.
struct Shell {
    dir: TempDir,
    server: Option<String>,
    dev: Option<Process>,
}

struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Shell {
    fn offline() -> Self {
        Self { dir: TempDir::new().unwrap(), server: None, dev: None }
    }

    fn at(server: &str) -> Self {
        Self { server: Some(server.into()), ..Self::offline() }
    }

    /// With `casework dev` on a manual clock, and no application.
    async fn empty() -> Self {
        let dev = Launch::new(PROGRAM, &["dev", "--memory", "--clock", "2027-01-04T09:00:00Z"]).start().await;
        Self { server: Some(dev.api().url), dev: Some(dev), ..Self::offline() }
    }

    /// The same, with the test application and a case for each `TYPE ID`.
    async fn with(cases: &[&str]) -> Self {
        let shell = Self::empty().await;
        shell.api().deploy(APP).await;
        for case in cases {
            let (case_type, id) = case.split_once(' ').unwrap();
            shell.api().create(case_type, id, serde_json::json!({})).await;
        }
        shell
    }

    fn api(&self) -> Api {
        self.dev.as_ref().unwrap().api()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.dir.path().join(name)).unwrap()
    }

    /// Words are split at spaces, except within single quotes.
    fn command(&self, line: &str) -> Command {
        let words = line.split('\'').enumerate().flat_map(|(position, part)| match position % 2 {
            0 => part.split_whitespace().collect(),
            _ => vec![part],
        });
        let mut command = Command::new(PROGRAM);
        command.args(words).env_clear().envs(self.server.iter().map(|url| ("CASEWORK_SERVER", url)));
        command.current_dir(&self.dir).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    async fn feed(&self, line: &str, input: &str) -> Outcome {
        let mut child = self.command(line).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
        let output = child.wait_with_output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    async fn exits(&self, code: i32, line: &str) -> Outcome {
        let outcome = self.feed(line, "").await;
        assert_eq!(outcome.code, Some(code), "casework {line}\n{}{}", outcome.stdout, outcome.stderr);
        outcome
    }

    async fn ok(&self, line: &str) -> String {
        self.exits(0, line).await.stdout
    }

    async fn json(&self, line: &str) -> Value {
        self.exits(0, &format!("{line} --json")).await.json()
    }

    /// Succeeds, and prints these words in this order.
    async fn says(&self, line: &str, words: &str) {
        assert_has(&self.ok(line).await, words);
    }

    /// Exits with this status, prints no result, and has these words in its message.
    async fn refuses(&self, code: i32, line: &str, words: &str) {
        let outcome = self.exits(code, line).await;
        assert_has(&outcome.stderr, words);
        assert_eq!(outcome.stdout, "");
    }
}

impl Outcome {
    /// Standard output must be exactly one document.
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}", self.stdout))
    }
}

/// Any run of white space counts as one space, and `…` stands for any text.
#[track_caller]
fn assert_has(text: &str, words: &str) {
    let flat = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let found = words.split('…').try_fold(flat.as_str(), |rest, part| Some(rest.split_once(part)?.1));
    assert!(found.is_some(), "expected {words:?} in:\n{text}");
}

/// One field of each item of a list.
fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list["items"].as_array().unwrap().iter().map(|item| &item[field]).collect()
}
