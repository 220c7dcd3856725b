//! Starting a browser, and giving it WebDriver's commands. Chromium takes them over HTTP through `chromedriver`;
//! Firefox takes them itself, over its Marionette protocol.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use casework_tests::{Api, Launch, Process, eventually};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::Mutex;

/// A command's path below a WebDriver session, where `{id}` is an element's, and its name in Marionette.
pub type Command = (&'static str, &'static str);
pub const NAVIGATE: Command = ("/url", "Navigate");
pub const REFRESH: Command = ("/refresh", "Refresh");
pub const EXECUTE: Command = ("/execute/sync", "ExecuteScript");
pub const FIND: Command = ("/element", "FindElement");
pub const CLICK: Command = ("/element/{id}/click", "ElementClick");
pub const TYPE: Command = ("/element/{id}/value", "ElementSendKeys");
pub const ACTIONS: Command = ("/actions", "PerformActions");

/// Any free port for Marionette, and no traffic but the test's.
const FIREFOX_PREFERENCES: &str = r#"
user_pref("marionette.port", 0);
user_pref("browser.startup.page", 0);
user_pref("network.dns.disabled", true);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("services.settings.server", "data:,#remote-settings-dummy/v1");
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("datareporting.healthreport.uploadEnabled", false);
user_pref("dom.push.connection.enabled", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
"#;

pub enum Session {
    /// Its paths are below the session's.
    Chromium(Api),
    Firefox(Mutex<BufReader<TcpStream>>),
}

fn program(variable: &str, default: &str) -> String {
    std::env::var(variable).unwrap_or(default.into())
}

impl Session {
    /// `chromedriver` comes from `CHROMEDRIVER` or the `PATH`, and finds Chromium itself.
    pub async fn chromium(folder: &Path) -> (Self, Process) {
        let launch = Launch::new(program("CHROMEDRIVER", "chromedriver"), &["--port=0"]);
        let driver = launch.env("TMPDIR", folder.to_str().unwrap()).env("TZ", "UTC").spawn();
        let port = eventually("chromedriver listens", async || {
            driver.log().split_once("started successfully on port ")?.1.split_once('.')?.0.parse::<u16>().ok()
        });
        let url = format!("http://127.0.0.1:{}/session", port.await);

        // Over a pipe, Chromium exits with its driver however the test ends.
        let flags = "--remote-debugging-pipe --headless --window-size=1280,1000 --disable-gpu --disable-quic \
            --disable-dev-shm-usage --no-first-run --disable-background-networking --disable-component-update --disable-sync";
        let is_root = folder.metadata().unwrap().uid() == 0;
        let args: Vec<_> = flags.split(' ').chain(is_root.then_some("--no-sandbox")).collect();
        let options = json!({"args": args, "prefs": {"download.default_directory": folder}});
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let created = Api::new(&url).post("", json!({"capabilities": {"alwaysMatch": wanted}})).await.ok();
        (Self::Chromium(Api::new(&format!("{url}/{}", created["value"]["sessionId"].as_str().unwrap()))), driver)
    }

    /// Firefox comes from `FIREFOX`, or is `firefox-esr` on the `PATH`.
    pub async fn firefox(folder: &Path) -> (Self, Process) {
        std::fs::write(folder.join("user.js"), FIREFOX_PREFERENCES).unwrap();
        let profile = folder.to_str().unwrap();
        let args = ["--headless", "--marionette", "--no-remote", "--profile", profile];
        let launch = Launch::new(program("FIREFOX", "firefox-esr"), &args).env("HOME", profile).env("TZ", "UTC");
        // Without this, a released Firefox ignores `services.settings.server`.
        let firefox = launch.env("MOZ_REMOTE_SETTINGS_DEVTOOLS", "1").spawn();
        let port = eventually("Firefox listens", async || {
            std::fs::read_to_string(folder.join("MarionetteActivePort")).ok()?.trim().parse::<u16>().ok()
        });
        let mut stream = BufReader::new(TcpStream::connect(("127.0.0.1", port.await)).await.unwrap());
        receive(&mut stream).await;
        let session = Self::Firefox(Mutex::new(stream));
        session.command(("", "NewSession"), json!({})).await.unwrap();
        (session, firefox)
    }

    /// The command's value, or the browser's error.
    pub async fn command(&self, (path, name): Command, body: Value) -> Result<Value, Value> {
        match self {
            Self::Chromium(session) => {
                let path = path.replace("{id}", body["id"].as_str().unwrap_or_default());
                let mut reply = session.post(&path, body).await;
                if reply.status == 200 { Ok(reply.body["value"].take()) } else { Err(reply.body) }
            }
            Self::Firefox(stream) => {
                let (mut stream, text) =
                    (stream.lock().await, json!([0, 0, format!("WebDriver:{name}"), body]).to_string());
                stream.write_all(format!("{}:{text}", text.len()).as_bytes()).await.unwrap();
                let mut reply = receive(&mut stream).await;
                if reply[2].is_null() { Ok(reply[3]["value"].take()) } else { Err(reply[2].take()) }
            }
        }
    }

    /// Fails if, in Chromium, a script threw or the content policy was broken. A refused request is neither.
    pub async fn close(&self) {
        let Self::Chromium(session) = self else { return };
        let log = session.post("/se/log", json!({"type": "browser"})).await.ok();
        let faults: Vec<_> =
            log["value"].as_array().unwrap().iter().filter(|entry| entry["source"] != "network").collect();
        assert!(faults.is_empty(), "expected a clean console, found {faults:#?}");
        Api::try_send(session.request(reqwest::Method::DELETE, "")).await.unwrap().ok();
    }
}

/// A Marionette message is its length, a colon and JSON.
async fn receive(stream: &mut BufReader<TcpStream>) -> Value {
    let mut length = Vec::new();
    stream.read_until(b':', &mut length).await.unwrap();
    let mut message = vec![0; String::from_utf8_lossy(&length).trim_end_matches(':').parse().unwrap()];
    stream.read_exact(&mut message).await.unwrap();
    serde_json::from_slice(&message).unwrap()
}
