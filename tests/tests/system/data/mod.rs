//! Cases on their way in and out: import, the archive, purge, export and restore, and the stored format.

mod archive;
mod backup;
mod bucket;
mod files;
mod fixtures;
mod import;
mod purge;
mod redact;
mod rehearsal;
mod rolling;
mod s3;
mod transfer;

use std::path::Path;

use casework_tests::{Api, Launch, Process};
use serde_json::{Value, json};
use tempfile::TempDir;

const START: &str = "2027-01-04T09:00:00Z";

const APP: &str = r#"
case_types:
  Order:
    retain: 30d
    index: {customer: =data.customer}
    stages:
      - name: Work
        steps:
          - create_case: {type: Part, for_each: =data.parts, key: =item}
          - wait: {cases: {type: Part, match: any, if_none: continue}}
  Part:
    stages: [{name: Work, steps: [{wait: {timer: 1d}}]}]
  Bulk:
    retain: 30d
    stages: [{name: Work, steps: [{create_case: {type: Note, for_each: =data.parts}}, {wait: {children: resolved}}]}]
  Note:
    stages: [{name: Work, steps: [{set: {data.seen: true}}]}]
  Claim:
    stages: [{name: Work, steps: [{wait: {signal: answer, key: =case.id, into: data.answer}}]}]
  Task:
    stages: [{name: Work, steps: [{assignment: {workbasket: desk}}]}]
"#;

fn casework(args: &[&str]) -> Launch {
    Launch::new(env!("CARGO_BIN_EXE_casework-under-test"), args)
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// Runs a command to its end, and returns whether it succeeded and all that it printed.
async fn run(command: Launch) -> (bool, String) {
    let mut process = command.spawn();
    (process.exited().await.success(), process.log())
}

async fn succeeds(command: Launch) -> String {
    let (succeeded, output) = run(command).await;
    assert!(succeeded, "{output}");
    output
}

async fn fails(command: Launch, why: &str) {
    let (succeeded, output) = run(command).await;
    assert!(!succeeded && output.contains(why), "expected a failure with {why:?}, found: {output}");
}

/// `casework dev` on a manual clock and a folder of its own.
struct Dev {
    process: Process,
    api: Api,
    folder: TempDir,
}

impl Dev {
    async fn start(app: &str) -> Self {
        let dev = Self::on(TempDir::new().unwrap(), |launch| launch).await;
        dev.api.deploy(app).await;
        dev
    }

    async fn on(folder: TempDir, adjust: impl FnOnce(Launch) -> Launch) -> Self {
        let process = adjust(casework(&["dev", "--clock", START, "--data", text(folder.path())])).start().await;
        Self { api: process.api(), process, folder }
    }

    /// Stops it, and says how often its store still has this text.
    async fn stores(&mut self, needle: &str) -> usize {
        assert!(self.process.stop().await.success());
        let file = self.folder.path().join("all.export");
        succeeds(casework(&["export", text(&file), "--data", text(self.folder.path())])).await;
        let export = with_frames_opened(&std::fs::read(file).unwrap());
        export.windows(needle.len()).filter(|window| *window == needle.as_bytes()).count()
    }
}

/// The bytes of a dump, and then what is in each compressed value among them, where a plain search would find nothing.
fn with_frames_opened(dump: &[u8]) -> Vec<u8> {
    let starts = (0..dump.len()).filter(|at| dump[*at..].starts_with(&zstd_safe::MAGICNUMBER.to_le_bytes()));
    let opened = starts.filter_map(|at| {
        let frame = &dump[at..at + zstd_safe::find_frame_compressed_size(&dump[at..]).ok()?];
        let mut content = Vec::with_capacity(1 << 20);
        zstd_safe::decompress(&mut content, frame).ok().map(|_| content)
    });
    dump.iter().copied().chain(opened.flatten()).collect()
}

async fn advance(api: &Api, by: &str) {
    api.post("/v1/clock", json!({"advance": by})).await.ok();
}

async fn get(api: &Api, path: &str) -> Value {
    api.get(path).await.ok()
}

/// How many cases are in the store.
async fn stored(api: &Api) -> u64 {
    get(api, "/v1/cases?limit=1").await["total"].as_u64().unwrap()
}

async fn verb(api: &Api, id: &str, verb: &str) -> casework_tests::Reply {
    let body = if verb == "resolve" { json!({"status": "Resolved-Completed"}) } else { json!({}) };
    api.post(&format!("/v1/cases/{id}/{verb}"), body).await
}

#[track_caller]
fn assert_refused(reply: casework_tests::Reply, status: u16, why: &str) {
    assert!(reply.status == status && reply.text.contains(why), "{}: {}", reply.status, reply.text);
}
