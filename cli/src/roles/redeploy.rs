//! Deploying an application from disk, and again whenever its files change.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use casework_runtime::Node;
use casework_service::commands::{self, Deployed};
use casework_service::model::{Files, Limits, check};
use casework_service::{Caller, Error, Service};
use tokio::time::{Instant, sleep};

use crate::app_files;

/// Reading the files again sees every kind of save on every kind of file system, which notifications do not.
const POLL: Duration = Duration::from_millis(400);
/// A large application is read less often, with a pause this many times as long as the reading took.
const PAUSE_PER_READ: u32 = 500;
const SLOWEST_POLL: Duration = Duration::from_secs(3);
/// A change must stand this long, so that a save in progress does not become a version.
const UNCHANGED_FOR: Duration = Duration::from_millis(50);

pub(super) struct Source {
    path: PathBuf,
    limits: Limits,
    files: Files,
}

impl Source {
    pub fn read(path: &Path, limits: Limits) -> Result<Self> {
        Ok(Self { path: path.into(), files: app_files::read_within(path, &limits)?, limits })
    }

    /// Returns whether the application is valid, having printed its warnings if so and its errors if not.
    pub async fn deploy(&self, service: &Service) -> casework_service::Result<bool> {
        match commands::deploy(&service.config, &Caller::operator("dev")?, &self.files).await {
            Ok(Deployed { version, changed }) => {
                let warnings = check(&self.files, &self.limits).warnings;
                if !warnings.is_empty() {
                    eprint!("{}", warnings.render(&self.files, std::io::stderr().is_terminal()));
                }
                tracing::info!(version, changed, app = %self.path.display(), "deployed");
                return Ok(true);
            }
            Err(Error::InvalidApp(errors)) => {
                eprint!("{}", errors.render(&self.files, std::io::stderr().is_terminal()))
            }
            Err(Error::Rejected(rejection)) => eprintln!("error: {rejection}"),
            Err(error) => return Err(error),
        }
        Ok(false)
    }

    pub async fn watch(mut self, node: Node) {
        let (mut seen, mut handled) = (Ok(self.files.clone()), Ok(self.files.clone()));
        let mut pause = POLL;
        while node.stop.run_until_cancelled(sleep(pause)).await.is_some() {
            let began = Instant::now();
            let read = app_files::read_within(&self.path, &self.limits).map_err(|error| format!("{error:#}"));
            pause = (began.elapsed() * PAUSE_PER_READ).clamp(POLL, SLOWEST_POLL);
            if read != seen {
                (seen, pause) = (read, UNCHANGED_FOR);
            } else if read != handled {
                handled = read.clone();
                match read {
                    Ok(files) => self.files = files,
                    Err(error) => {
                        tracing::warn!(error, "the application cannot be read, so the last version stays");
                        continue;
                    }
                }
                if node.persist("deploying", || self.deploy(&node.service)).await == Some(false) {
                    tracing::warn!("the application is not valid, so the last version stays");
                }
            }
        }
    }
}
