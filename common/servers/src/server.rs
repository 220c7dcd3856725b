//! One server's folder and lifetime.

use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use crate::watchdog;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/local");

pub(crate) struct Server {
    kind: &'static str,
    dir: PathBuf,
    /// Kills the server and removes the folder.
    watchdog: Child,
}

impl Server {
    /// Makes the folder, and starts nothing yet.
    pub(crate) fn new(kind: &'static str) -> Self {
        let dir = tempfile::Builder::new().prefix("casework-").tempdir().expect("a temporary folder").keep();
        let watchdog = watchdog(r#""$0" wipe "$1" "$2"; rm -rf "$2""#, &[SCRIPT.as_ref(), kind.as_ref(), dir.as_ref()]);
        Self { kind, dir, watchdog }
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// Returns the port once the server is ready. With no lines, the last configuration stays.
    pub(crate) fn start(&self, configuration: &[&str]) -> u16 {
        self.act("start", configuration).parse().expect("a port")
    }

    pub(crate) fn kill(&self) {
        self.act("kill", &[]);
    }

    pub(crate) fn wipe(&self) {
        self.act("wipe", &[]);
    }

    pub(crate) fn pid(&self) -> u32 {
        let file = std::fs::read_to_string(self.dir.join(self.kind).join("server.pid")).expect("a running server");
        file.lines().next().and_then(|line| line.parse().ok()).expect("a process id")
    }

    /// PostgreSQL has a process for each connection, so the server's children get the signal too.
    pub(crate) fn signal(&self, name: &str) {
        let script = r#"kill -s "$0" "$1" && { pkill "-$0" -P "$1" || true; }"#;
        output(Command::new("sh").args(["-c", script, name, &self.pid().to_string()]));
    }

    /// Makes a RabbitMQ that has yet to start a node of this epmd's cluster.
    pub(crate) fn join(&self, node: &Self) {
        output(Command::new(SCRIPT).arg("join").args([&self.dir, &node.dir]));
    }

    pub(crate) fn client(&self, program: &str, args: &[&str]) -> String {
        output(Command::new(SCRIPT).arg(program).arg(&self.dir).args(args))
    }

    fn act(&self, verb: &str, args: &[&str]) -> String {
        output(Command::new(SCRIPT).args([verb, self.kind]).arg(&self.dir).args(args))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the watchdog's input first.
        let _ = self.watchdog.wait();
    }
}

pub(crate) fn free_port() -> String {
    output(Command::new(SCRIPT).arg("port"))
}

/// What a command prints, trimmed.
pub(crate) fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?} did not start: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout.trim().to_owned()
}
