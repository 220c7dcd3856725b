//! Seeing a change of version before it happens, by running real turns on copies of a family.
//!
//! One copy stays as it is and another migrates. What happens only to the second is what the change causes. A migration's
//! dry run compares them at once, and a rehearsal also after both have been run forward.

mod copies;
mod story;

use std::collections::BTreeMap;

use bytes::Bytes;
use casework_calendar::Instant;
use casework_model::search::Condition;
use casework_model::{Limits, Name};
use casework_views::{Contrast, Effect, Happening, Occurrences};
use copies::{Copies, Stop};

use crate::case::parts::{Awaits, Reporting};
use crate::paged::Pages;
use crate::{Case, CaseId, Catalog, People, Result, Standing, Version};

/// The most cases and the most stored bytes of a family that is run together. It may grow by as much again.
pub const FAMILY_CASES: usize = 2000;
pub const FAMILY_BYTES: usize = 2 << 20;

const REACHES_OTHERS: &str =
    "the change reaches other families through a dependency or an `exclusive` key, and they were not run with it";

/// A record with all its pages.
#[derive(Clone, Default)]
pub struct Original {
    pub head: Bytes,
    pub pages: Pages,
}

/// A family as it is stored, or one case of a family that is too large.
#[derive(Default)]
pub struct Originals {
    pub cases: BTreeMap<CaseId, Original>,
    pub dependency_index: Option<Original>,
}

/// Which cases are to migrate, and how far to look.
#[derive(Clone)]
pub struct Proposal {
    /// `None` for the open cases of every version.
    pub from: Option<Version>,
    pub to: Version,
    pub condition: Option<Condition>,
    pub now: Instant,
    /// `None` for only what happens at once.
    pub until: Option<Instant>,
}

/// All that the copies' turns are given. The caller adds what a [`Need`](crate::Need) asks for, and runs them again.
pub struct Rehearsal {
    pub proposal: Proposal,
    pub limits: Limits,
    pub people: People,
    /// Cases of other families, which stand still.
    pub others: BTreeMap<CaseId, Standing>,
    old: Catalogs,
    new: Catalogs,
}

/// A pause decides whether due work comes before the migration or after it. Then it is lifted, so that it hides nothing.
#[derive(Default)]
struct Catalogs {
    paused: Catalog,
    resumed: Catalog,
}

/// What came of one family.
#[derive(Debug, Default)]
pub struct Findings {
    /// The cases that the proposal takes, each with why it cannot migrate if it cannot.
    pub matched: Vec<(CaseId, Option<String>)>,
    /// They may be of relatives that do not migrate themselves.
    pub effects: Vec<(CaseId, Effect)>,
    pub differences: Vec<Difference>,
    /// Why more may happen to a case than was seen.
    pub caveats: Vec<(CaseId, String)>,
}

/// Something that happens to a case otherwise if it migrates.
#[derive(Debug)]
pub struct Difference {
    pub case: CaseId,
    pub what: Happening,
    pub name: Name,
    pub contrast: Contrast,
    pub old: Occurrences,
    pub new: Occurrences,
}

impl Original {
    pub fn bytes(&self) -> usize {
        self.pages.values().chain([&self.head]).map(|value| crate::stored::size(value)).sum()
    }
}

impl Originals {
    pub fn bytes(&self) -> usize {
        self.cases.values().chain(&self.dependency_index).map(Original::bytes).sum()
    }
}

impl Case {
    /// Whether it may have written to its family's dependency index.
    pub fn uses_dependency_index(&self) -> Result<bool> {
        let mut assignments = self.assignments.all()?;
        Ok(self.reporting != Reporting::Silent || assignments.any(|(_, it)| matches!(it.awaits, Awaits::Cases { .. })))
    }

    pub fn child_count(&self) -> u64 {
        self.child_counts.total
    }
}

impl Catalogs {
    fn of(paused: Catalog) -> Self {
        Self { resumed: Catalog { paused: Default::default(), ..paused.clone() }, paused }
    }
}

impl Rehearsal {
    /// [`Self::set_catalogs`] must follow.
    pub fn new(proposal: Proposal, limits: Limits) -> Self {
        let (people, others, old, new) = Default::default();
        Self { proposal, limits, people, others, old, new }
    }

    /// What is deployed without the change, and with it.
    pub fn set_catalogs(&mut self, old: Catalog, new: Catalog) {
        (self.old, self.new) = (Catalogs::of(old), Catalogs::of(new));
    }

    /// It needs only versions, people and the standing of other cases.
    pub fn run(&self, family: &Originals) -> Result<Findings> {
        let mut stores_each_turn = false;
        loop {
            match self.compare(family, stores_each_turn) {
                Ok(findings) => return self.people.settle(Ok(findings)),
                Err(Stop::Halted(halt)) => return self.people.settle(Err(halt)),
                Err(Stop::LostCase) => stores_each_turn = true,
            }
        }
    }

    fn compare(&self, family: &Originals, stores_each_turn: bool) -> Result<Findings, Stop> {
        let mut new = Copies::of(family, self, stores_each_turn)?;
        let chosen = new.chosen(&self.old.paused)?;
        if chosen.is_empty() {
            return Ok(Findings::default());
        }
        let mut old = Copies::of(family, self, stores_each_turn)?;
        old.catch_up(&self.old.paused)?;
        new.catch_up(&self.old.paused)?;
        let last_ids = new.last_ids()?;
        new.migrate(&chosen, &self.new.paused)?;
        old.resume(&self.old.paused, &self.old.resumed)?;
        new.resume(&self.new.paused, &self.new.resumed)?;

        let mut findings = Findings::default();
        findings.matched.extend(chosen.into_iter().zip(0..).map(|((id, _), at)| (id, new.misfits.remove(&at))));
        for (id, last_id) in last_ids {
            if let Some((before, after)) = old.look(&id)?.zip(new.look(&id)?) {
                let effects = story::effects(before, after, last_id)?;
                findings.effects.extend(effects.into_iter().map(|effect| (id.clone(), effect)));
            }
        }
        if let Some(until) = self.proposal.until {
            old.run_until(until, &self.old.resumed)?;
            new.run_until(until, &self.new.resumed)?;
            for id in if old.cut_off.is_none() && new.cut_off.is_none() { new.ids() } else { Vec::new() } {
                let (before, after) = (old.look(&id)?, new.look(&id)?);
                let unanswered = before.iter().chain(&after).flat_map(|(_, story)| &story.unanswered);
                let waits = |action| (id.clone(), format!("its call of {action} stores the reply, and so got none"));
                findings.caveats.extend(unanswered.map(waits));
                if let Some((before, after)) = before.zip(after) {
                    findings.differences.extend(story::differences(before, after)?);
                }
            }
        }
        let senders = old.sent_out.keys().chain(new.sent_out.keys());
        let differing = senders.filter(|&id| old.sent_out.get(id) != new.sent_out.get(id));
        findings.caveats.extend(differing.map(|id| (id.clone(), REACHES_OTHERS.into())));
        for (copies, version) in [(old, "old"), (new, "new")] {
            let said = |(id, why)| (id, format!("cut off under the {version} version: {why}"));
            findings.caveats.extend(copies.cut_off.map(said));
        }
        findings.caveats.sort_unstable();
        findings.caveats.dedup();
        Ok(findings)
    }
}
