//! An operation's record: its items are fixed when it starts, and each is sent to its case once and counted once.

use casework_calendar::Instant;
use casework_engine::entries::Listing;
use casework_engine::paged::{Paged, Record, Table};
use casework_engine::{Actor, CaseId, CaseLetter, Halt, Lane, Letter, Mend, OperationItem, Outcome, read_mail};
use casework_model::Name;
use casework_store::RecordId;
use serde::{Deserialize, Serialize};

use super::{Failure, OperationView};
use crate::write::Batch;
use crate::{Error, Result};

/// Items sent in one turn.
const CHUNK: usize = 2000;
/// Failures that a view lists.
const FAILURES_SHOWN: usize = 1000;
/// How long a finished operation can still be looked up.
const KEPT_MILLIS: i64 = 7 * 24 * 60 * 60 * 1000;
pub(super) const GROUP: &str = "operation";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Item {
    Case(CaseId, Mend),
    /// A record that was set aside as a whole, and so reads no mail.
    Quarantined(RecordId),
}

type Releases = Vec<(OperationItem, RecordId)>;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Operation {
    kind: Name,
    actor: Option<Actor>,
    started_at: Instant,
    finished_at: Option<Instant>,
    pub matched: u64,
    succeeded: u64,
    failed: u64,
    /// The position of the first item that has not been sent.
    unsent: u64,
    pending: Table<u64, Item>,
    failures: Table<u64, (Item, String)>,
}

impl Record for Operation {
    fn parts(&mut self) -> impl Iterator<Item = &mut dyn Paged> {
        [&mut self.pending as &mut dyn Paged, &mut self.failures].into_iter()
    }
}

impl Operation {
    pub fn start(&mut self, kind: &str, actor: &Actor, items: &[Item], now: Instant) -> Result<(), Halt> {
        *self = Self {
            kind: kind.into(),
            actor: Some(actor.clone()),
            started_at: now,
            matched: items.len() as u64,
            ..Self::default()
        };
        self.finished_at = items.is_empty().then_some(now);
        (0..).zip(items).try_for_each(|(position, item)| self.pending.insert(position, item.clone()).map(drop))
    }

    pub fn entry(&self, id: &str) -> Vec<u8> {
        Listing::Own.entry(&[GROUP], 0, self.started_at, [0; 5], id, None)
    }

    pub fn view(&self, id: &str) -> Result<OperationView, Halt> {
        let mut failures = Vec::new();
        while failures.len() < FAILURES_SHOWN
            && let Some((position, (item, error))) =
                self.failures.first(failures.last().map_or(0, |(at, _)| at + 1)..)?
        {
            let (case, item) = match item {
                Item::Case(case, Mend::Retry(id) | Mend::Skip(id)) => (case.to_string(), Some(format!("{case}:{id}"))),
                Item::Case(case, _) => (case.to_string(), None),
                Item::Quarantined(record) => (record.to_string(), Some(format!("{record}:0"))),
            };
            failures.push((*position, Failure { case, item, error: error.clone() }));
        }
        Ok(OperationView {
            id: id.into(),
            kind: self.kind.to_string(),
            started_by: self.actor.as_ref().map(ToString::to_string).unwrap_or_default(),
            started_at: self.started_at,
            finished_at: self.finished_at,
            matched: self.matched,
            pending: self.matched - self.succeeded - self.failed,
            succeeded: self.succeeded,
            failed: self.failed,
            failures: failures.into_iter().map(|(_, failure)| failure).collect(),
        })
    }

    fn count(&mut self, outcomes: &[Outcome], now: Instant) -> Result<(), Halt> {
        let absent: Vec<_> = outcomes.iter().filter_map(|outcome| self.pending.absent_for(&outcome.position)).collect();
        if !absent.is_empty() {
            return Err(Halt::Need(casework_engine::Need::Pages(absent)));
        }
        for Outcome { position, error } in outcomes {
            match (self.pending.remove(position)?, error) {
                (None, _) => {}
                (Some(_), None) => self.succeeded += 1,
                (Some(item), Some(error)) => {
                    // Numbered in the order they came, so that only the table's end is touched.
                    self.failures.insert(self.failed, (item, error.clone()))?;
                    self.failed += 1;
                }
            }
        }
        if self.succeeded + self.failed == self.matched {
            self.finished_at.get_or_insert(now);
        }
        Ok(())
    }

    /// The next items, as letters and as records to release.
    fn send(&mut self, id: &RecordId, now: Instant) -> Result<(Vec<Letter>, Releases), Halt> {
        let (mut letters, mut records) = (Vec::new(), Vec::new());
        let until = (self.unsent + CHUNK as u64).min(self.matched);
        for (&position, item) in self.pending.range(self.unsent..until)? {
            let (actor, item_id) = (
                self.actor.clone().unwrap_or(Actor::FlowDependencies),
                OperationItem { operation: id.clone(), position },
            );
            match item {
                Item::Case(case, mend) => {
                    letters.push(CaseLetter::Operate { item: item_id, actor, mend: mend.clone() }.to(case, now)?)
                }
                Item::Quarantined(record) => records.push((item_id, record.clone())),
            }
        }
        self.unsent = until;
        Ok((letters, records))
    }
}

impl Batch {
    pub(crate) async fn run_operation(&mut self, id: &RecordId, lane: &Lane) -> Result<()> {
        let now = self.now;
        if *lane == Lane::Chores || self.head(id).is_none() {
            let entry = self.load_whole::<Operation>(id).await?.map(|operation| operation.entry(id));
            self.record(id).delete().due(lane, None).reindex(entry.into_iter().collect(), Vec::new());
            return Ok(());
        }
        let outcomes: Vec<_> =
            read_mail::<Outcome>(&self.record(id).mail)?.into_iter().map(|(_, outcome)| outcome).collect();
        let turn = |operation: &mut Operation| {
            operation.count(&outcomes, now)?;
            Ok((operation.send(id, now)?, operation.unsent < operation.matched, operation.finished_at))
        };
        let ((letters, records), has_more, finished_at) = self.change(id, turn).await?;
        self.letters.extend(letters);
        for (item, record) in records {
            let error = match self.service.patiently(|| Box::pin(self.service.end_quarantine(&record))).await {
                Err(error @ Error::Store(_)) => return Err(error),
                error => error.unwrap_or_else(|error| Some(error.to_string())),
            };
            self.letters.push(item.report(error, now)?);
        }
        let held = self.record(id).consume_mail();
        held.due(&Lane::Inbox, (has_more || held.more_mail).then_some(now));
        held.due(&Lane::Chores, finished_at.map(|at| at.plus_millis(KEPT_MILLIS)));
        Ok(())
    }
}
