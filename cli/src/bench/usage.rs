//! What processes use of the machine, as Linux's /proc tells. Elsewhere these figures are left out.

use std::collections::BTreeMap;

use super::figures::Figures;

/// Each named group of processes' processor time so far.
pub struct Usage(Vec<(String, u32)>, BTreeMap<String, f64>);

/// Summed over the threads that are alive, which the kernel counts in nanoseconds.
fn seconds(pid: u32) -> Option<f64> {
    let thread = |entry: std::fs::DirEntry| {
        std::fs::read_to_string(entry.path().join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
    };
    Some(std::fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten().filter_map(thread).sum::<f64>() / 1e9)
}

fn peak_megabytes(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kilobytes.parse::<f64>().ok()? * 1024.0 / 1e6)
}

impl Usage {
    pub fn start(processes: Vec<(String, u32)>) -> Self {
        let mut by_name = BTreeMap::new();
        for (name, seconds) in processes.iter().filter_map(|(name, pid)| Some((name, seconds(*pid)?))) {
            *by_name.entry(name.clone()).or_default() += seconds;
        }
        Self(processes, by_name)
    }

    /// The processor seconds used since the start, times a scale.
    pub fn cpu(&self, unit: &str, scale: f64) -> Figures {
        let now = Self::start(self.0.clone()).1;
        self.1
            .iter()
            .filter_map(|(name, before)| Some((format!("{name}_{unit}"), (now.get(name)? - before) * scale)))
            .collect()
    }

    /// The most memory that any one process of each name has had.
    pub fn peaks(&self) -> Figures {
        let peak = |name| {
            self.0.iter().filter(|(of, _)| of == name).filter_map(|(_, pid)| peak_megabytes(*pid)).reduce(f64::max)
        };
        self.1.keys().filter_map(|name| Some((format!("{name}_peak_mb"), peak(name)?))).collect()
    }
}
