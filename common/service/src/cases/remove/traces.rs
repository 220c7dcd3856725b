//! Finding all that the store has of a case, and erasing it.

use std::collections::BTreeSet;

use casework_engine::entries::Pointer;
use casework_engine::stored::Blob;
use casework_engine::{Address, CallLetter, Case, CaseId, Family, Halt, Kind, Lane, Letter};
use casework_store::{Dumped, RowKey};

use crate::cases::absent::answer_for_absent;
use crate::cases::archive::Archived;
use crate::cases::{CaseReader, call, cascades};
use crate::error::{Error, Result};
use crate::room;
use crate::storage::set_aside::{Note, is_set_aside};
use crate::storage::{Batch, Changes, Due, Reading, Record, Storage};

/// Rows of history that are read at once, and calls that are leased at once.
const ROWS: usize = 32;
const CALLS: usize = 256;

/// What the store has of a case besides its head and its mail.
#[derive(Default)]
pub(super) struct Traces {
    id: CaseId,
    rows: Vec<RowKey>,
    pub entries: Vec<Vec<u8>>,
    lanes: Vec<Lane>,
    calls: Vec<Address>,
    /// What it owes to operations and other families.
    last_letters: Vec<Letter>,
}

impl Traces {
    /// The traces of a leased case, and its record with every page. `None` if it is not in the store.
    pub async fn of(batch: &Batch, id: &CaseId) -> Result<Option<(Self, Record)>> {
        let mut reading = Reading::leased(batch, batch.record(&id.into()));
        let Some(case) = reading.all_of::<Case>().await?.map(|case| case.named(id.clone())) else { return Ok(None) };
        let call = |call| CallLetter::address(id, call);
        let traces = Self {
            id: id.clone(),
            rows: case.history_rows().1.into_iter().chain(reading.record.pages.keys().map(|page| page.row())).collect(),
            entries: case.entries(),
            lanes: case.due_lanes().collect(),
            calls: case.calls()?.into_iter().map(call).collect(),
            last_letters: case.last_letters(batch.now())?,
        };
        Ok(Some((traces, reading.record)))
    }

    /// The case as the archive keeps it, given its record with every page.
    pub async fn copy(&self, storage: &Storage, record: Record) -> Result<Archived> {
        let (mut rows, mut bytes) = (Vec::with_capacity(self.rows.len()), 0);
        for keys in self.rows[..self.rows.len() - record.pages.len()].chunks(ROWS) {
            for (key, row) in keys.iter().zip(storage.rows(&record.address, keys).await?) {
                let missing = || Error::in_record(&self.id, Halt::Damaged("some history is missing".into()));
                let row = row.ok_or_else(missing)?;
                bytes += row.len();
                rows.push((Blob(key.clone().into()), Blob(row)));
            }
            // The archive's object is a second copy.
            room::reserve(2 * bytes).await?;
        }
        rows.extend(record.pages.into_iter().map(|(page, content)| (Blob(page.row().into()), Blob(content))));
        Ok(Archived { id: self.id.clone(), head: Blob(record.head.unwrap_or_default()), rows })
    }

    /// The traces and the children of a record that is damaged. It reads the whole partition, as nothing else says what
    /// such a record has.
    pub async fn search(storage: &Storage, address: &Address) -> Result<(Self, Vec<CaseId>)> {
        let (case, record) = (address.case(), address.as_str());
        let mut traces = Self { id: case.clone().unwrap_or_default(), lanes: Lane::BUILT_IN.into(), ..Self::default() };
        let mut children = BTreeSet::new();
        let mut note = |dumped| match dumped {
            Dumped::Head { id, .. } => {
                children.extend(CaseId::parse(&id).filter(|child| child.parent() == case));
                traces
                    .calls
                    .extend(Some(Address::parse(&id)).filter(|it| it.kind() == Kind::CALL && it.owner() == case));
            }
            Dumped::Row { id, key, .. } if id == record => traces.rows.push(key),
            Dumped::Entry(entry) if Pointer::read(entry.split().1).is_some_and(|to| to.record == *address) => {
                traces.entries.push(entry.0);
            }
            _ => {}
        };
        let take = |piece: Vec<Dumped>| {
            piece.into_iter().for_each(&mut note);
            Ok(())
        };
        storage.sweep(storage.partition_of(address), take).await?;
        Ok((traces, children.into_iter().collect()))
    }

    /// Erases the leased case, answering the letters that expect an answer and cancelling its calls. Removing cases is
    /// what makes room in a full store, so it passes even then.
    pub async fn erase(self, reader: &CaseReader, batch: &Batch) -> Result<Changes> {
        let Self { id, mut rows, entries, lanes, calls, last_letters } = self;
        rows.push(cascades::ROW.into());
        let (address, now) = (Address::from(&id), batch.now());
        let mut changes = match answer_for_absent(reader, batch, &id, &Lane::Inbox).await {
            Err(Error::Damaged { .. }) => Changes::default(),
            answered => answered?,
        };
        for calls in calls.chunks(CALLS) {
            // The lease shows which of them 0.1.0 has set aside.
            batch.lease_more(calls).await?;
            for call in calls {
                lift(batch, &mut changes, call).await?;
            }
        }
        call::cancel(batch, &Changes::default(), &reader.config.snapshot(), calls, &mut changes).await?;
        let has_mail = !batch.record(&address).mail.is_empty();
        erase(batch, &mut changes, &address, rows, if has_mail { &Lane::BUILT_IN } else { &lanes }).await?;
        // Mail that was not loaded is dropped by a worker, like any for a case that does not exist.
        let erased = batch.record_after(&changes, &address).keep(Due::UNCHANGED).with_mail_read(&Lane::Inbox, now);
        changes.add(erased.with_entries(entries, Vec::new()));
        Ok(changes.sending(last_letters).even_if_full())
    }
}

/// Erases a family's leased dependency index with all its mail, which only the family could have sent.
pub(super) async fn erase_index(batch: &Batch, address: &Address) -> Result<Changes> {
    let (mut reading, mut changes) = (Reading::leased(batch, batch.record(address)), Changes::default());
    if reading.record.head.is_some() || !reading.record.mail.is_empty() {
        let rows = match reading.all_of::<Family>().await {
            Err(Error::Damaged { .. }) => Traces::search(&batch.storage, address).await?.0.rows,
            read => read.map(|_| reading.record.pages.keys().map(|page| page.row()).collect())?,
        };
        erase(batch, &mut changes, address, rows, &[Lane::FlowDependencies]).await?;
        changes.add(batch.record_after(&changes, address).keep(Due::UNCHANGED).without_mail());
    }
    Ok(changes)
}

async fn erase(
    batch: &Batch,
    changes: &mut Changes,
    address: &Address,
    rows: Vec<RowKey>,
    lanes: &[Lane],
) -> Result<()> {
    lift(batch, changes, address).await?;
    let rows = rows.into_iter().map(|row| (row, None)).collect();
    changes.add(batch.record_after(changes, address).delete(Due::never(lanes)).with_rows(rows));
    Ok(())
}

/// Removes the broken item of a leased record, if it is set aside.
async fn lift(batch: &Batch, changes: &mut Changes, address: &Address) -> Result<()> {
    let record = batch.record_after(changes, address);
    if is_set_aside(&record)
        && let Some(note) = Note::of(&batch.storage, address).await?
    {
        changes.add(note.lift(record, Due::UNCHANGED));
    }
    Ok(())
}
