//! Once a cascade is acknowledged, no descendant starts anything.

use std::collections::BTreeMap;

use casework_service::engine::{HistoryEntry, WHOLE_RECORD};
use casework_service::{Paging, queries};

use super::rest::Remains;
use super::{Checker, Violation};
use crate::accounts::Cascades;
use crate::{Process, World};

/// All that a descendant's history may gain. A child that was ordered before the cascade may still be created, and a
/// resolved case still notes how its children and dependencies end.
const ENDINGS: [&str; 7] = [
    "created",
    "assignment_cancelled",
    "call_cancelled",
    "resolved",
    "child_resolved",
    "dependency_satisfied",
    "unlocked",
];

impl Cascades {
    /// How many events a case had when a cascade stopped it, if one has.
    fn stopped_at(&self, case: &str) -> Option<usize> {
        let mut ancestors = case.match_indices('.').filter_map(|(end, _)| self.acknowledged.get(&case[..end]));
        ancestors.next().map(|events| events.get(case).copied().unwrap_or(0))
    }

    pub(super) fn check(&self, case: &str, history: &[HistoryEntry]) -> Vec<Violation> {
        let later = history.iter().skip(self.stopped_at(case).unwrap_or(usize::MAX));
        // A case that is set aside and let go again says so, which starts none of its steps.
        let of_steps = later.filter(|entry| serde_json::json!(entry)["step"] != WHOLE_RECORD);
        let started = of_steps.filter(|entry| !ENDINGS.contains(&entry.event.as_str()));
        started.map(|entry| Checker::Cascade.found(format!("{case} had {} after its cascade", entry.event))).collect()
    }
}

impl World {
    pub(crate) async fn witness_cascade(&self, case: &str) {
        let (mut events, below) = (BTreeMap::new(), format!("{case}."));
        for id in Remains::of(self).await.cases().iter().filter(|id| id.as_str().starts_with(&below)) {
            let history = queries::history(&self.service.reader, id.as_str(), &Paging::default()).await;
            events.insert(id.to_string(), history.expect("a sound store").total as usize);
        }
        self.state().cascades.acknowledged.insert(case.into(), events);
    }

    pub(super) fn witness_taken_up(&self, process: &Process, case: &str) {
        if self.state().cascades.stopped_at(case).is_some() {
            self.reach("call leased after its cascade");
        } else {
            *self.state().cascades.taken_up.entry((process.number, case.into())).or_default() += 1;
        }
    }

    pub(super) fn witness_attempt(&self, process: &Process, case: &str) {
        let taken_up = self.state().cascades.taken_up.remove(&(process.number, case.into())).unwrap_or(0);
        match taken_up.checked_sub(1) {
            Some(left) => drop(self.state().cascades.taken_up.insert((process.number, case.into()), left)),
            None => self.report([Checker::Cascade.found(format!("{process} made a call of {case} after its cascade"))]),
        }
    }
}
