//! How long to gather jobs before the next dispatch.
//!
//! A message costs the fleet as much as some thirty jobs do. A quiet fleet sends each job at once, but a steady stream
//! that was sent that way would swamp the workers with tiny batches long before the jobs themselves did.

use casework_service::engine::Lane;
use casework_store::RealTime;

/// The rate is an average over about this long.
const MEMORY_MICROS: f64 = 200_000.0;
/// Up to this many jobs a second nothing waits, and each job beyond adds this much to the wait.
const QUIET_RATE: f64 = 1000.0;
const MICROS_PER_JOB: f64 = 5.0;
/// With sixteen partitions this is under 700 messages a second on a lane.
const LONGEST_MICROS: i64 = 24_000;
/// Waits are whole steps. Timers are sent ahead, so one step costs them nothing and they always take it.
const STEP_MICROS: i64 = 4000;

#[derive(Clone, Copy, Default)]
pub(crate) struct Traffic {
    jobs_per_second: f64,
    at: RealTime,
}

impl Traffic {
    pub fn note(&mut self, jobs: usize, now: RealTime) {
        let fading = (-(now.0 - self.at.0).max(0) as f64 / MEMORY_MICROS).exp();
        *self = Self { jobs_per_second: self.jobs_per_second * fading + jobs as f64 * 1e6 / MEMORY_MICROS, at: now };
    }

    /// When to dispatch again from a lane of a partition that a dispatch has just emptied. The times of all partitions fall
    /// together, so that their dispatches, and then their leases and their commits, share a flush of Redis's log.
    pub fn next_dispatch(&self, lane: &Lane) -> RealTime {
        let least = if *lane == Lane::Sla { STEP_MICROS } else { 0 };
        let wanted = ((self.jobs_per_second - QUIET_RATE) * MICROS_PER_JOB) as i64;
        match wanted.clamp(least, LONGEST_MICROS) / STEP_MICROS * STEP_MICROS {
            0 => self.at,
            wait => RealTime((self.at.0 / wait + 1) * wait),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The wait in microseconds after three seconds of traffic at this rate.
    fn wait(jobs_per_second: i64, lane: &Lane) -> i64 {
        let mut traffic = Traffic::default();
        (1..=3 * jobs_per_second).for_each(|job| traffic.note(1, RealTime(job * 1_000_000 / jobs_per_second)));
        traffic.next_dispatch(lane).0 - 3_000_000
    }

    #[test]
    fn a_quiet_fleet_sends_jobs_at_once() {
        assert_eq!((wait(600, &Lane::FlowDependencies), wait(600, &Lane::Sla)), (0, STEP_MICROS));
    }

    #[test]
    fn a_steady_stream_is_gathered_for_a_bounded_time() {
        assert_eq!((wait(50_000, &Lane::FlowDependencies), wait(50_000, &Lane::Sla)), (LONGEST_MICROS, LONGEST_MICROS));
    }
}
