//! Deciding that a message is lost.
//!
//! Resending on a time-out would multiply a backlog, and never resending would lose a purged queue. So a job is sent
//! again only on evidence that has lasted: the broker's queue has been empty, or jobs sent later have been leased.

use std::collections::{BTreeMap, VecDeque};

use casework_service::engine::Lane;
use casework_store::RealTime;

/// How long a sign of loss must last to be believed. A worker leases any message that it has received within this time.
const LASTING_MICROS: i64 = 5_000_000;
/// Two schedulers may publish in another order than they dispatched, by about as long as a publish takes.
const REORDERING_MICROS: i64 = 2_000_000;

#[derive(Default)]
pub(crate) struct Evidence(BTreeMap<Lane, Record>);

#[derive(Default)]
struct Record {
    empty_since: Option<RealTime>,
    /// For each recent look: its time, and when the newest of the flights leased by then had been sent.
    leased: VecDeque<(RealTime, RealTime)>,
}

impl Evidence {
    /// Takes one look at a lane that has jobs out, and returns the time before which those that were sent are lost.
    /// `is_empty` is false if the broker could not be asked.
    pub fn weigh(
        &mut self,
        lane: &Lane,
        now: RealTime,
        is_empty: bool,
        newest_leased: Option<RealTime>,
    ) -> Option<RealTime> {
        let record = self.0.entry(lane.clone()).or_default();
        let long_ago = RealTime(now.0 - LASTING_MICROS);
        record.empty_since = is_empty.then(|| record.empty_since.unwrap_or(now));
        record.leased.extend(newest_leased.map(|sent| (now, sent)));
        while record.leased.get(1).is_some_and(|(seen, _)| *seen <= long_ago) {
            record.leased.pop_front();
        }
        let emptied = record.empty_since.filter(|since| *since <= long_ago).map(|_| long_ago);
        let overtaken = record.leased.front().filter(|(seen, _)| *seen <= long_ago);
        emptied.max(overtaken.map(|(_, sent)| RealTime(sent.0 - REORDERING_MICROS)))
    }

    /// Drops what was seen of a lane that has no jobs out, as it says nothing of later ones.
    pub fn forget(&mut self, lane: &Lane) {
        self.0.remove(lane);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> RealTime {
        RealTime(seconds * 1_000_000)
    }

    #[test]
    fn a_backlog_that_nobody_takes_is_never_lost() {
        let mut evidence = Evidence::default();
        assert!((0..600).all(|second| evidence.weigh(&Lane::Sla, at(second), false, None).is_none()));
    }

    #[test]
    fn an_empty_queue_counts_only_once_it_has_stayed_empty() {
        let mut evidence = Evidence::default();
        let mut look = |second, is_empty| evidence.weigh(&Lane::Sla, at(second), is_empty, None);
        assert_eq!([look(0, true), look(4, false), look(5, true), look(9, true)], [None; 4]);
        assert_eq!(look(10, true), Some(at(5)));
    }

    #[test]
    fn jobs_that_were_overtaken_long_enough_ago_are_lost() {
        let mut evidence = Evidence::default();
        let mut look = |second, leased| evidence.weigh(&Lane::Sla, at(second), false, Some(at(leased)));
        assert_eq!([look(100, 50), look(104, 90)], [None; 2]);
        assert_eq!([look(105, 95), look(109, 99)], [Some(at(48)), Some(at(88))]);
    }
}
