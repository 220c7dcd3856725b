//! An operation is due while it has items to send or outcomes to count, and when it has expired.

mod record;

use async_trait::async_trait;
use casework_engine::paged::Record as _;
use casework_engine::{Actor, Address, CaseLetter, Instruction, Kind, Lane, Outcome};
pub(crate) use record::{MENDING, NewItem, OPERATION, Operation, Target};

use super::job::{Handler, Job};
use crate::cases::CaseReader;
use crate::cases::ruling::Notice;
use crate::cases::turn::{Subject, Turns};
use crate::error::{Error, Result, conflict};
use crate::storage::set_aside::Note;
use crate::storage::{Batch, Changes, Due, Reading, Record};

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

    async fn run(&self, Job { record, batch, cases, .. }: Job<'_>) -> Result<Changes> {
        let (address, now) = (record.address.clone(), batch.now());
        let is_over = |found: Operation| found.is_partial || found.expiry().is_some_and(|expiry| expiry <= now);
        if record.value()?.is_none_or(is_over) {
            return erase_some(batch, record).await;
        }
        let mut reading = Reading::leased(batch, record);
        let outcomes: Vec<_> = reading.record.letters::<Outcome>()?.into_iter().map(|(_, outcome)| outcome).collect();
        let turn = |operation: Option<Operation>| {
            let mut operation = operation.unwrap_or_default();
            let before = operation.entries(&address);
            operation.count(&outcomes, now)?;
            Ok((before, operation.take_unsent(&address, now)?, operation))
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
        let due = Due::on(&Lane::Inbox, operation.sends_at(now));
        let due = due.and(&Lane::Chores, operation.expiry());
        let entries = operation.entries(&address);
        let saved = reading.record.save(operation.store(), due).with_entries(entries_before, entries);
        Ok(Changes::from(saved.with_mail_read(&Lane::Inbox, now)).sending(letters))
    }
}

/// Erases a piece of a leased operation, which stays due until it is gone. That makes room, so it passes in a full store.
pub(crate) async fn erase_some(batch: &Batch, record: Record) -> Result<Changes> {
    let (address, mut reading) = (record.address.clone(), Reading::leased(batch, record));
    let shed = |operation: Option<Operation>| {
        let Some(mut operation) = operation else { return Ok((Vec::new(), None)) };
        Ok((operation.entries(&address), (!operation.shed()?).then(|| operation.store())))
    };
    let (entries, rest) = reading.look(shed).await?;
    let update = match rest {
        Some(rest) => reading.record.save(rest, Due::on(&Lane::Inbox, None).and(&Lane::Chores, batch.now())),
        None => reading.record.delete(Due::never(&[Lane::Inbox, Lane::Chores])).with_rows(Notice::removal()),
    };
    Ok(Changes::from(update.with_entries(entries, Vec::new())).even_if_full())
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
