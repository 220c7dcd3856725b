//! Finding all that the store has of a case, and erasing it.

use std::collections::BTreeSet;

use bytes::Bytes;
use casework_engine::entries::Pointer;
use casework_engine::paged::{Pages, Record};
use casework_engine::{CallLetter, Case, CaseId, Family, Lane, Letter};
use casework_store::{Dumped, Read, RecordId};

use crate::archive::Archived;
use crate::jobs::is_quarantined;
use crate::write::Batch;
use crate::{Error, Result, Service};

/// Rows of history that are read at once.
const ROWS: usize = 256;

/// What the store has of a case besides its head and its mail.
#[derive(Default)]
pub(super) struct Traces {
    id: CaseId,
    rows: Vec<Vec<u8>>,
    entries: Vec<Vec<u8>>,
    lanes: Vec<Lane>,
    /// The records of its calls, and their lanes.
    calls: Vec<(RecordId, Lane)>,
}

/// What a search of its partition finds of a record that cannot be read.
pub(super) struct Salvage {
    pub traces: Traces,
    pub children: BTreeSet<CaseId>,
}

impl Service {
    /// The traces of a leased case, and its pages.
    pub(super) async fn traces(&self, id: &CaseId, head: &Bytes) -> Result<(Traces, Pages)> {
        let look = |pages: &Pages| {
            let mut case = Case::read(id.clone(), head, pages)?;
            case.need_all()?;
            let call = |(call, action)| (CallLetter::address(id, call), Lane::Action(action));
            Ok(Traces {
                id: id.clone(),
                rows: case.history_rows().1.into_iter().chain(pages.keys().map(|page| page.row())).collect(),
                entries: case.entries(),
                lanes: case.due_lanes().collect(),
                calls: case.calls()?.into_iter().map(call).collect(),
            })
        };
        self.look_leased(id.as_str(), look).await
    }

    /// A leased case as the archive keeps it, and its traces.
    pub(super) async fn copy(&self, id: &CaseId, head: &Bytes) -> Result<(Archived, Traces)> {
        let (traces, pages) = self.traces(id, head).await?;
        let mut rows = Vec::with_capacity(traces.rows.len());
        for keys in traces.rows[..traces.rows.len() - pages.len()].chunks(ROWS) {
            let reads: Vec<_> = keys.iter().map(|key| Read::Row(id.as_str().into(), key.clone())).collect();
            for (key, row) in keys.iter().zip(self.store.read(self.partition_of(id.as_str()), &reads).await?) {
                let missing = || Error::Corrupt(format!("the stored record {id} is damaged: some history is missing"));
                rows.push((key.clone(), row.ok_or_else(missing)?));
            }
        }
        rows.extend(pages.into_iter().map(|(page, content)| (page.row(), content)));
        Ok((Archived { id: id.clone(), head: head.clone(), rows }, traces))
    }

    /// Reads the whole partition, as nothing else says what a damaged record has.
    pub(super) async fn salvage(&self, record: &str) -> Result<Salvage> {
        let id = CaseId::parse(record).unwrap_or_default();
        let mut traces = Traces { id, lanes: Lane::BUILT_IN.into(), ..Traces::default() };
        let mut children = BTreeSet::new();
        let calls = format!("{record}!call:");
        self.sweep(self.partition_of(record), |items| {
            for item in items {
                match item {
                    Dumped::Head { id, .. } => {
                        let is_child = |case: &CaseId| case.parent().is_some_and(|parent| parent.as_str() == record);
                        children.extend(CaseId::parse(&id).filter(is_child));
                    }
                    Dumped::Row { id, key, .. } if id == record => traces.rows.push(key),
                    Dumped::Due { id, lane, .. } if id.starts_with(&calls) => {
                        traces.calls.extend(Lane::named(&lane).map(|lane| (id, lane)));
                    }
                    Dumped::Entry(entry) if Pointer::read(entry.split().1).is_some_and(|to| to.record == record) => {
                        traces.entries.push(entry.0);
                    }
                    _ => {}
                }
            }
            Ok(())
        })
        .await?;
        Ok(Salvage { traces, children })
    }
}

impl Traces {
    pub fn entries(&self) -> &[Vec<u8>] {
        &self.entries
    }
}

impl Batch {
    /// Erases a leased case, answering the mail that expects an answer and cancelling its calls.
    pub(super) async fn erase(&mut self, traces: Traces) -> Result<()> {
        let Traces { id, rows, entries, lanes, calls } = traces;
        let (record, now) = (RecordId::from(id.as_str()), self.now);
        for (call, lane) in calls {
            match self.extend(vec![call.clone()]).await {
                // An attempt is under way, and its worker deletes the call.
                Err(Error::Contended) => self.letters.push(Letter::new(call, lane, now, &CallLetter::Cancel)?),
                Err(error) => return Err(error),
                Ok(()) => self.erase_record(&call, Vec::new(), &[lane]).await?,
            }
        }
        let has_mail = !self.record(&record).mail.is_empty();
        self.record(&record).reindex(entries, Vec::new());
        match self.answer_for_absent(&id, &Lane::Inbox).await {
            Err(Error::Corrupt(_)) => {}
            answered => answered?,
        }
        self.erase_record(&record, rows, if has_mail { &Lane::BUILT_IN } else { &lanes }).await?;
        // Mail that was not loaded is dropped by a worker, like any for a case that does not exist.
        let held = self.record(&record);
        if held.more_mail {
            held.due(&Lane::Inbox, Some(now));
        }
        Ok(())
    }

    /// Erases a family's leased dependency index with all its mail, which only the family could have sent.
    pub(super) async fn erase_index(&mut self, id: &RecordId) -> Result<()> {
        let rows = match self.head(id).cloned() {
            None if self.record(id).mail.is_empty() => return Ok(()),
            None => Vec::new(),
            Some(head) => match self.service.look_leased(id, |pages| Family::decode(&head, pages)?.need_all()).await {
                Err(Error::Corrupt(_)) => self.service.salvage(id).await?.traces.rows,
                seen => seen?.1.into_keys().map(|page| page.row()).collect(),
            },
        };
        self.erase_record(id, rows, &[Lane::FlowDependencies]).await?;
        self.record(id).write.consumed = u32::MAX;
        Ok(())
    }

    async fn erase_record(&mut self, id: &RecordId, rows: Vec<Vec<u8>>, lanes: &[Lane]) -> Result<()> {
        if is_quarantined(self.record(id).strikes) {
            self.forget_quarantine(id).await?;
        }
        let held = self.record(id).delete();
        held.write.rows.extend(rows.into_iter().map(|row| (row, None)));
        held.write.strikes = (held.strikes > 0).then_some(0);
        for lane in lanes {
            held.due(lane, None);
        }
        Ok(())
    }
}
