//! An operation's record: its items are fixed when it starts, and each is sent to its case once and counted once.

use async_trait::async_trait;
use casework_calendar::Instant;
use casework_engine::entries::Listing;
use casework_engine::paged::{self, Paged, Record as _, Table};
use casework_engine::{Actor, Address, CaseId, CaseLetter, Halt, Kind, Lane, Letter, Mend, OperationItem, Outcome};
use casework_model::Name;
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::job::{Handler, Job};
use crate::cases::CaseReader;
use crate::cases::turn::{Subject, Turns};
use crate::error::{Error, Result};
use crate::storage::quarantine::Note;
use crate::storage::{Changes, Due, Reading, Record, Update};

/// Items sent in one turn.
const CHUNK: usize = 2000;
/// Failures that a view lists.
const FAILURES_SHOWN: usize = 1000;
/// How long a finished operation can still be looked up.
const KEPT_MILLIS: i64 = 7 * 24 * 60 * 60 * 1000;
pub(crate) const OPERATION: Kind = Kind("operation");

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Operation)]
pub struct OperationView {
    pub id: String,
    /// `retry`, `skip`, `migrate` or `recalculate`.
    pub kind: String,
    pub started_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Instant,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Instant>,
    pub matched: u64,
    pub pending: u64,
    pub succeeded: u64,
    pub failed: u64,
    /// The first thousand.
    pub failures: Vec<Failure>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub case: String,
    /// The broken item that was retried or skipped.
    pub item: Option<String>,
    pub error: String,
}

/// What one item is about.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum Target {
    #[n(0)]
    Case(#[n(0)] CaseId, #[n(1)] Mend),
    /// A record that was set aside as a whole, and so reads no mail.
    #[n(1)]
    Quarantined(#[n(0)] Address),
}

type Releases = Vec<(OperationItem, Address)>;

#[derive(Default, Encode, Decode)]
pub(crate) struct Operation {
    #[n(0)]
    kind: Name,
    #[n(1)]
    actor: Option<Actor>,
    #[n(2)]
    started_at: Instant,
    #[n(3)]
    finished_at: Option<Instant>,
    #[n(4)]
    pub matched: u64,
    #[n(5)]
    succeeded: u64,
    #[n(6)]
    failed: u64,
    /// The position of the first item that has not been sent.
    #[n(7)]
    unsent: u64,
    #[n(8)]
    pending: Table<u64, Target>,
    #[n(9)]
    failures: Table<u64, (Target, String)>,
}

impl paged::Record for Operation {
    fn parts(&mut self) -> impl Iterator<Item = &mut dyn Paged> {
        [&mut self.pending as &mut dyn Paged, &mut self.failures].into_iter()
    }
}

impl Operation {
    /// The first state of an operation's record.
    pub fn start(record: Record, kind: &str, actor: &Actor, targets: Vec<Target>, now: Instant) -> Result<Update> {
        let mut operation = Self {
            kind: kind.into(),
            actor: Some(actor.clone()),
            started_at: now,
            finished_at: targets.is_empty().then_some(now),
            matched: targets.len() as u64,
            ..Self::default()
        };
        (0..).zip(targets).try_for_each(|(position, target)| operation.pending.insert(position, target).map(drop))?;
        let entry = operation.entry(&record.address);
        Ok(record.save(operation.store(), Due::on(&Lane::Inbox, now)).with_entries(Vec::new(), vec![entry]))
    }

    fn entry(&self, address: &Address) -> Vec<u8> {
        Listing::Own.entry(&[OPERATION.0], 0, self.started_at, [0; 5], address.as_str(), None)
    }

    pub fn view(&self, id: &str) -> Result<OperationView, Halt> {
        let mut failures = Vec::new();
        while failures.len() < FAILURES_SHOWN
            && let Some((position, (item, error))) =
                self.failures.first(failures.last().map_or(0, |(at, _)| at + 1)..)?
        {
            let (case, item) = match item {
                Target::Case(case, Mend::Retry(id) | Mend::Skip(id)) => {
                    (case.to_string(), Some(format!("{case}:{id}")))
                }
                Target::Case(case, _) => (case.to_string(), None),
                Target::Quarantined(record) => (record.to_string(), Some(format!("{record}:0"))),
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
    fn send(&mut self, id: &Address) -> Result<(Vec<Letter>, Releases), Halt> {
        let (mut letters, mut records) = (Vec::new(), Vec::new());
        let until = (self.unsent + CHUNK as u64).min(self.matched);
        for (&position, item) in self.pending.range(self.unsent..until)? {
            let (actor, item_id) = (
                self.actor.clone().unwrap_or(Actor::FlowDependencies),
                OperationItem { operation: id.clone(), position },
            );
            match item {
                Target::Case(case, mend) => letters
                    .push(CaseLetter::Operate { item: item_id, actor, mend: mend.clone() }.to(case, self.started_at)),
                Target::Quarantined(record) => records.push((item_id, record.clone())),
            }
        }
        self.unsent = until;
        Ok((letters, records))
    }
}

pub(super) struct Operations;

#[async_trait]
impl Handler for Operations {
    fn kind(&self) -> Kind<'static> {
        OPERATION
    }

    fn runs_apart(&self, job: &Job) -> bool {
        *job.lane != Lane::Chores
    }

    async fn run(&self, Job { record, lane, batch, cases }: Job<'_>) -> Result<Changes> {
        let (address, now) = (record.address.clone(), batch.now());
        let mut reading = Reading::leased(batch, record);
        if *lane == Lane::Chores || reading.record.head.is_none() {
            let entry = reading.all_of::<Operation>().await?.map(|operation| operation.entry(&address));
            return Ok(reading
                .record
                .delete(Due::on(lane, None))
                .with_entries(Vec::from_iter(entry), Vec::new())
                .into());
        }
        let outcomes: Vec<_> = reading.record.letters::<Outcome>()?.into_iter().map(|(_, outcome)| outcome).collect();
        let turn = |operation: Option<Operation>| {
            let mut operation = operation.unwrap_or_default();
            operation.count(&outcomes, now)?;
            let sent = operation.send(&address)?;
            let expiry = operation.finished_at.map(|at| at.plus_millis(KEPT_MILLIS));
            let due = Due::on(lane, (operation.unsent < operation.matched).then_some(now)).and(&Lane::Chores, expiry);
            Ok((sent, due, operation.store()))
        };
        let ((mut letters, set_aside), due, saved) = reading.look(turn).await?;
        for (item, address) in set_aside {
            let error = match batch.storage.patiently(|| Box::pin(release(&cases.reader, &address))).await {
                Err(error @ (Error::Store(_) | Error::Newer(_))) => return Err(error),
                released => released.err().map(|error| error.to_string()),
            };
            letters.push(item.report(error, now));
        }
        Ok(Changes::from(reading.record.save(saved, due).with_mail_read(lane, now)).sending(letters))
    }
}

/// Lets a record that was set aside run again. A case gets a turn at once, and stays aside if that fails.
async fn release(reader: &CaseReader, address: &Address) -> Result<()> {
    let mut batch = reader.config.try_lease(std::slice::from_ref(address)).await?;
    let Some(note) = Note::of(&reader.storage, address).await? else { return Ok(()) };
    let (record, now) = (batch.record(address), batch.now());
    match address.case().filter(|_| record.head.is_some()) {
        Some(case) => {
            batch.apply(note.lift(record, Due::UNCHANGED));
            batch.apply(Turns::new(reader, &batch).run(Subject::Leased(&case), None).await?.changes);
        }
        // On its other lane an operation would expire.
        None if address.kind() == OPERATION => batch.apply(note.lift(record, Due::on(&Lane::Inbox, now))),
        None => batch.apply(note.lift(record, Due::on(&note.lane, now))),
    }
    batch.commit().await
}
