//! Cleaning up after a test process, however it ends.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// Starts a shell that runs `script`, with `args` from `$0` on, once its input closes. The kernel closes that even if
/// this process is killed.
pub fn watchdog(script: &str, args: &[&OsStr]) -> Child {
    Command::new("sh")
        .args(["-c", &format!("read -r _; {script}")])
        .args(args)
        // Ctrl-C and test runners signal the whole group, and the watchdog must outlive that.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .expect("the watchdog starts")
}
