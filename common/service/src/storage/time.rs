//! The store's clock, which is the fleet's, between two replies from it.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use casework_store::RealTime;
use parking_lot::Mutex;
use tokio::time::Instant;

/// How long a reading is preferred to a newer one that took longer to arrive.
const TRUST: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct StoreTime {
    reading: Mutex<Option<(RealTime, Instant)>>,
    last_tie: AtomicI64,
}

impl StoreTime {
    /// A reading is old by the time it arrives, so an estimate from it is never ahead, and the highest is the best.
    pub fn note(&self, now: RealTime) {
        let mut reading = self.reading.lock();
        if reading.is_none_or(|reading| reading.1.elapsed() > TRUST || project(reading) < now) {
            *reading = Some((now, Instant::now()));
        }
    }

    pub fn now(&self) -> Option<RealTime> {
        self.reading.lock().map(project)
    }

    /// A number that grows with each case, turn and signal of this process, and roughly with time across the fleet.
    pub fn tie(&self, now: RealTime) -> u64 {
        self.ties(now, 1)
    }

    /// The first of `count` such numbers in a row.
    pub fn ties(&self, now: RealTime, count: usize) -> u64 {
        self.last_tie.fetch_max(now.0, Ordering::Relaxed);
        self.last_tie.fetch_add(count as i64, Ordering::Relaxed) as u64
    }
}

fn project((then, at): (RealTime, Instant)) -> RealTime {
    RealTime(then.0 + at.elapsed().as_micros() as i64)
}
