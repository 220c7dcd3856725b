//! The flights of one lane in one partition.

use std::collections::BTreeMap;

use crate::{DueTime, RealTime, RecordId, Token};

/// The jobs that travel in one flight. Those split off from a flight keep its times.
pub(super) struct FlightJobs {
    pub ids: Vec<RecordId>,
    pub earliest: DueTime,
    pub latest: DueTime,
    pub deferrals: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Status {
    HandedOut(RealTime),
    DeferredUntil(RealTime),
}

/// A time, and a serial number that keeps arrival order while the clock stands still.
type Place = (RealTime, u64);

#[derive(Default)]
pub(super) struct Flights {
    all: BTreeMap<Token, (FlightJobs, Status, u64)>,
    handed_out: BTreeMap<Place, Token>,
    deferred: BTreeMap<Place, Token>,
    serial: u64,
}

impl Flights {
    pub fn contains(&self, token: Token) -> bool {
        self.all.contains_key(&token)
    }

    /// The token must be free.
    pub fn insert(&mut self, token: Token, jobs: FlightJobs, status: Status) {
        self.serial += 1;
        let serial = self.serial;
        let (line, time) = self.line(status);
        line.insert((time, serial), token);
        self.all.insert(token, (jobs, status, serial));
    }

    pub fn remove(&mut self, token: Token) -> Option<(FlightJobs, Status)> {
        let (jobs, status, serial) = self.all.remove(&token)?;
        let (line, time) = self.line(status);
        line.remove(&(time, serial));
        Some((jobs, status))
    }

    pub fn first_handed_out(&self) -> Option<(RealTime, Token)> {
        first(&self.handed_out)
    }

    pub fn first_deferred(&self) -> Option<(RealTime, Token)> {
        first(&self.deferred)
    }

    pub fn earliest_due(&self, token: Token) -> Option<DueTime> {
        self.all.get(&token).map(|(jobs, ..)| jobs.earliest)
    }

    fn line(&mut self, status: Status) -> (&mut BTreeMap<Place, Token>, RealTime) {
        match status {
            Status::HandedOut(time) => (&mut self.handed_out, time),
            Status::DeferredUntil(time) => (&mut self.deferred, time),
        }
    }
}

fn first(line: &BTreeMap<Place, Token>) -> Option<(RealTime, Token)> {
    line.first_key_value().map(|((time, _), token)| (*time, *token))
}
