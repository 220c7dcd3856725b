//! One run of the program.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use casework_servers::watchdog;
use tempfile::{NamedTempFile, TempDir};

use crate::{Api, eventually, until};

/// How to start a process. It gets none of the test's own casework, logging or proxy variables.
#[derive(Clone)]
pub struct Launch {
    program: PathBuf,
    args: Vec<String>,
    env: Vec<(String, String)>,
    dir: Option<PathBuf>,
}

impl Launch {
    /// `program` is usually `env!("CARGO_BIN_EXE_casework-under-test")`. A role listens on a free port.
    pub fn new(program: impl Into<PathBuf>, args: &[&str]) -> Self {
        let launch = Self { program: program.into(), args: Vec::new(), env: Vec::new(), dir: None };
        launch.args(args).env("CASEWORK_LISTEN", "127.0.0.1:0")
    }

    pub fn program(self, program: &Path) -> Self {
        Self { program: program.into(), ..self }
    }

    pub fn args(mut self, args: &[&str]) -> Self {
        self.args.extend(args.iter().map(|&arg| arg.into()));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// The working folder, in place of an empty one of its own.
    pub fn dir(self, dir: &Path) -> Self {
        Self { dir: Some(dir.into()), ..self }
    }

    /// Starts it, and waits for nothing.
    pub fn spawn(self) -> Process {
        let (log, home) = (NamedTempFile::new().expect("a log file"), TempDir::new().expect("a folder"));
        let running = self.run(&log, home.path());
        Process { launch: self, running, log, home, api: None }
    }

    /// Starts it, and waits until it is ready.
    pub async fn start(self) -> Process {
        let mut process = self.spawn();
        process.ready().await;
        process
    }

    fn run(&self, log: &NamedTempFile, home: &Path) -> Running {
        let output = || std::fs::File::options().append(true).open(log).expect("the log opens");
        let mut command = Command::new(&self.program);
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if ["CASEWORK_", "OTEL_", "RUST_LOG"].iter().any(|own| upper.starts_with(own)) || upper.ends_with("_PROXY")
            {
                command.env_remove(name);
            }
        }
        command.args(&self.args).envs(self.env.iter().cloned()).current_dir(self.dir.as_deref().unwrap_or(home));
        let child = command.stdin(Stdio::null()).stdout(output()).stderr(output()).spawn().expect("the program starts");
        let watchdog = watchdog(r#"kill -9 "$0""#, &[child.id().to_string().as_ref()]);
        Running { child, watchdog }
    }
}

struct Running {
    child: Child,
    /// Kills the child if the test is killed.
    watchdog: Child,
}

impl Running {
    fn end(&mut self) {
        for process in [&mut self.watchdog, &mut self.child] {
            process.kill().and_then(|()| process.wait()).ok();
        }
    }
}

/// It is killed when it is dropped, and its log is printed if the test is failing.
pub struct Process {
    launch: Launch,
    running: Running,
    log: NamedTempFile,
    home: TempDir,
    api: Option<Api>,
}

impl Process {
    /// The most memory that it has held.
    pub fn peak_megabytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024 / 1_000_000
    }

    /// The processor time that it has used.
    pub fn busy_seconds(&self) -> u64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.pid())).unwrap();
        // The user's and the system's hundredths of a second are the twelfth and thirteenth fields after its name.
        let times = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        times.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>() / 100
    }

    pub fn pid(&self) -> u32 {
        self.running.child.id()
    }

    /// Its standard output and error so far, across restarts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).expect("the log is readable")).into_owned()
    }

    /// A client of a process that has been seen [listening](Self::listening) or [ready](Self::ready).
    pub fn api(&self) -> Api {
        self.api.clone().expect("a process that listens")
    }

    /// Waits until it has logged its address.
    pub async fn listening(&mut self) -> Api {
        if self.api.is_none() {
            let address = eventually("the process listens", async || {
                self.assert_running();
                address_in(&self.log())
            });
            self.api = Some(Api::new(&format!("http://{}", address.await)));
        }
        self.api()
    }

    pub async fn ready(&mut self) -> Api {
        let api = self.listening().await;
        until("the process is ready", async || {
            self.assert_running();
            api.is_ready().await
        })
        .await;
        api
    }

    pub async fn logged(&self, text: &str) {
        until(&format!("the log says {text:?}"), async || self.log().contains(text)).await;
    }

    /// Sends a signal such as `TERM`, `INT`, `STOP` or `CONT`.
    pub fn signal(&mut self, name: &str) {
        self.assert_running();
        let sent = Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &self.pid().to_string()]).status();
        assert!(sent.expect("sh runs").success(), "SIG{name} was not sent");
    }

    /// Ends it with SIGKILL, if it is running.
    pub fn kill(&mut self) {
        self.running.end();
    }

    /// Sends SIGTERM, and waits for the exit.
    pub async fn stop(&mut self) -> ExitStatus {
        self.signal("TERM");
        self.exited().await
    }

    pub async fn exited(&mut self) -> ExitStatus {
        eventually("the process exits", async || self.status()).await
    }

    /// Kills it if it is running, and starts it with the same arguments, folder and port. It waits for nothing.
    pub fn respawn(&mut self) {
        self.kill();
        let mut launch = self.launch.clone();
        if let Some(api) = &self.api {
            launch = launch.env("CASEWORK_LISTEN", api.address());
        }
        self.running = launch.run(&self.log, self.home.path());
    }

    /// As [`respawn`](Self::respawn), and waits until it is ready.
    pub async fn restart(&mut self) -> Api {
        self.respawn();
        self.ready().await
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        let status = self.running.child.try_wait().expect("the process can be waited for");
        status.inspect(|_| self.running.end())
    }

    fn assert_running(&mut self) {
        assert_eq!(self.status(), None, "the process has exited");
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- the log of {:?} ---\n{}", self.launch.args, self.log());
        }
    }
}

/// Reads a whole line in either log format.
fn address_in(log: &str) -> Option<String> {
    let line = log.split_inclusive('\n').find(|line| line.contains("listening") && line.ends_with('\n'))?;
    let address = line.split_once("address")?.1.trim_start_matches(['=', '"', ':']).split([' ', '"']).next()?;
    Some(address.into())
}
