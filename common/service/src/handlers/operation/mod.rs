//! An operation is due while it has items to send or outcomes to count, and when it has expired.

mod record;

use async_trait::async_trait;
use casework_engine::paged::Record as _;
use casework_engine::{Actor, Address, CaseLetter, Instruction, Kind, Lane, Outcome};
pub(crate) use record::{ITEM_BYTES, MENDING, OPERATION, Operation, Tally, Target};

use super::job::{Handler, Job};
use crate::cases::CaseReader;
use crate::cases::turn::{Subject, Turns};
use crate::error::{Error, Result, conflict};
use crate::storage::set_aside::Note;
use crate::storage::{Changes, Due, Reading};

/// How long a finished operation can still be looked up.
const KEPT_MILLIS: i64 = 7 * 24 * 60 * 60 * 1000;
pub(crate) const SKIP: &str = "skip";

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
            let entries = reading.all_of::<Operation>().await?.map(|operation| operation.entries(&address));
            let deleted = reading.record.delete(Due::on(lane, None));
            return Ok(deleted.with_entries(entries.unwrap_or_default(), Vec::new()).into());
        }
        let outcomes: Vec<_> = reading.record.letters::<Outcome>()?.into_iter().map(|(_, outcome)| outcome).collect();
        let turn = |operation: Option<Operation>| {
            let mut operation = operation.unwrap_or_default();
            let before = operation.entries(&address);
            operation.count(&outcomes, now)?;
            Ok((before, operation.take_unsent(&address)?, operation))
        };
        let (entries_before, items, operation) = reading.look(turn).await?;

        let (actor, mut letters) = (operation.actor.clone().unwrap_or(Actor::FlowDependencies), Vec::new());
        for (item, target) in items {
            letters.push(match target {
                Target::Case(case, mend) => {
                    CaseLetter::Operate { item, actor: actor.clone(), mend }.to(&case, operation.started_at)
                }
                Target::SetAside(record) => {
                    let attempt = || Box::pin(release(&cases.reader, &record, &operation.kind, &actor));
                    match batch.storage.patiently(attempt).await {
                        Err(error @ (Error::Store(_) | Error::Newer(_))) => return Err(error),
                        Ok(false) => item.report_gone(now),
                        released => item.report(released.err().map(|error| error.to_string()), now),
                    }
                }
            });
        }
        let expiry = operation.finished_at.map(|at| at.plus_millis(KEPT_MILLIS));
        let due = Due::on(lane, (operation.unsent < operation.matched).then_some(now)).and(&Lane::Chores, expiry);
        let entries = operation.entries(&address);
        let saved = reading.record.save(operation.store(), due).with_entries(entries_before, entries);
        Ok(Changes::from(saved.with_mail_read(lane, now)).sending(letters))
    }
}

/// Lets a record that was set aside run again, and returns whether it still was. A case gets a turn at once, and stays
/// aside if that fails.
async fn release(reader: &CaseReader, address: &Address, kind: &str, actor: &Actor) -> Result<bool> {
    let mut batch = reader.config.try_lease(std::slice::from_ref(address)).await?;
    let Some(note) = Note::of(&reader.storage, address).await? else { return Ok(false) };
    if kind == SKIP {
        return Err(conflict("a record that is set aside has no step to skip: it can only be retried"));
    }
    let (record, now) = (batch.record(address), batch.now());
    match address.case().filter(|_| record.head.is_some()) {
        Some(case) => {
            batch.apply(note.lift(record, Due::UNCHANGED));
            let release = Instruction::Release(actor.clone(), note.error, note.at);
            batch.apply(Turns::new(reader, &batch).run(Subject::Leased(&case), Some(&release)).await?.changes);
        }
        // On its other lane an operation would expire.
        None if address.kind() == OPERATION => batch.apply(note.lift(record, Due::on(&Lane::Inbox, now))),
        None if address.kind() == Kind::CALL => {
            batch.apply(note.lift(record, Due::UNCHANGED));
            batch.apply(crate::cases::call::resume(
                batch.record(address),
                &note.queue,
                &reader.config.snapshot(),
                now,
            )?);
        }
        None => batch.apply(note.lift(record, Due::on(&note.lane, now))),
    }
    batch.commit().await.map(|()| true)
}
