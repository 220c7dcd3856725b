//! How late timers and milestones fired, in a form that adds up across processes.

use std::collections::BTreeMap;

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Counts by milliseconds, rounded up to two significant digits so that there are few.
#[derive(Clone, Debug, Default, Encode, Decode)]
#[cbor(transparent)]
pub struct Lateness(#[n(0)] BTreeMap<u64, u64>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Encode, Decode, ToSchema)]
pub struct Percentiles {
    #[n(0)]
    pub p50: u64,
    #[n(1)]
    pub p99: u64,
}

impl Lateness {
    pub fn note(&mut self, millis: i64) {
        let millis = millis.max(0) as u64;
        let step = 10_u64.pow(millis.max(10).ilog10() - 1);
        *self.0.entry(millis.next_multiple_of(step)).or_default() += 1;
    }

    /// `None` if nothing fired in any of them.
    pub(super) fn percentiles<'a>(all: impl Iterator<Item = &'a Self>) -> Option<Percentiles> {
        let mut counts: Vec<_> = all.flat_map(|lateness| &lateness.0).collect();
        counts.sort_unstable();
        let total: u64 = counts.iter().map(|(_, count)| **count).sum();
        let at = |percent: u64| {
            let mut seen = 0;
            counts.iter().find_map(|(millis, count)| {
                seen += **count;
                (seen * 100 >= total * percent).then_some(**millis)
            })
        };
        Some(Percentiles { p50: at(50)?, p99: at(99)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_span_processes_and_never_understate() {
        let (mut quick, mut slow) = (Lateness::default(), Lateness::default());
        assert_eq!(Lateness::percentiles([&quick].into_iter()), None);
        (0..98).for_each(|_| quick.note(3));
        slow.note(1234);
        slow.note(i64::MAX);
        assert_eq!(Lateness::percentiles([&slow, &quick].into_iter()), Some(Percentiles { p50: 3, p99: 1300 }));
    }
}
