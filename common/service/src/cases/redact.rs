//! Erasing some of a case's data on request, from the store or the archive.

use std::collections::BTreeMap;

use bytes::Bytes;
use casework_engine::stored::Blob;
use casework_engine::{
    Address, CallLetter, Case, CaseId, CaseLetter, Context, Effects, Eraser, Halt, Instruction, Redaction,
    RedactionPath, Saved, shorten, stored,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::CaseReader;
use super::archive::Archived;
use super::call::Call;
use super::line::{LONGEST_REQUEST, busy};
use super::read::head_of;
use super::remove::check_not_leaving;
use super::turn::{Subject, Turns};
use super::uncopied::Erasure;
use crate::audit::{Begun, Deed};
use crate::caller::Caller;
use crate::error::{Error, Result, case_id, invalid, not_found, unless_damaged};
use crate::room;
use crate::storage::backlog::BacklogStep;
use crate::storage::{Batch, Changes, Due, Record};

/// The paths stay in the history and in the audit log.
const PATHS: usize = 100;
const PATH_BYTES: usize = 500;
/// Rows of history that are read at once.
const ROWS: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Redacted {
    pub id: String,
    /// The paths at which the case has no value, and no past one.
    pub not_found: Vec<String>,
    /// Up to 100 other places in the data that have or had one of the values. They are left as they are.
    pub copies: Vec<String>,
}

struct Request<'a> {
    reader: &'a CaseReader,
    caller: &'a Caller,
    id: CaseId,
    revision: Option<u64>,
    texts: &'a [String],
    paths: Vec<RedactionPath>,
    begun: Begun,
}

/// Erases the values that some paths have and have had, and their copies outside the data.
pub async fn redact(
    reader: &CaseReader,
    caller: &Caller,
    id: &str,
    revision: Option<u64>,
    paths: &[String],
) -> Result<Redacted> {
    if !(1..=PATHS).contains(&paths.len()) {
        return Err(invalid(format!("expected 1 to {PATHS} `paths`, such as data.email, found {}", paths.len())));
    }
    if caller.is_repeat {
        return Ok(Redacted { id: id.into(), not_found: Vec::new(), copies: Vec::new() });
    }
    let (texts, paths) = (paths, paths.iter().map(|text| path(text)).collect::<Result<_>>()?);
    let request = Request { reader, caller, id: case_id(id)?, revision, texts, paths, begun: Begun::default() };
    let began = tokio::time::Instant::now();
    while began.elapsed() < LONGEST_REQUEST {
        if let Some(eraser) = reader.storage.patiently(|| Box::pin(request.attempt())).await? {
            return Ok(Redacted { id: id.into(), not_found: eraser.not_found(), copies: eraser.copies() });
        }
    }
    Err(busy(id))
}

fn path(text: &str) -> Result<RedactionPath> {
    let is_short = text.len() <= PATH_BYTES;
    let path = if is_short { text.parse() } else { Err(format!("expected a path of at most {PATH_BYTES} bytes")) };
    path.map_err(|why| invalid(format!("cannot redact {:?}: {why}", shorten(text.into(), 100))))
}

impl Request<'_> {
    /// `None` if the case had other work to do first.
    async fn attempt(&self) -> Result<Option<Box<Eraser>>> {
        let mut batch = self.reader.config.try_lease(&[(&self.id).into()]).await?;
        let eraser = match batch.head(&(&self.id).into()) {
            Some(head) => self.in_store(&mut batch, &head).await?,
            None => self.in_archive(&mut batch).await?,
        };
        batch.commit_with(Changes::default().even_if_full()).await.map(|()| eraser)
    }

    fn deed(&self) -> Deed<'_> {
        Deed::Redacted { case: self.id.as_str(), paths: self.texts }
    }

    fn instruction(&self, history: Vec<Bytes>) -> Instruction {
        let (actor, revision, paths) = (self.caller.actor.clone(), self.revision, self.paths.clone());
        Instruction::Redact(Redaction { actor, revision, paths, history })
    }

    async fn in_store(&self, batch: &mut Batch, head: &[u8]) -> Result<Option<Box<Eraser>>> {
        let (reader, id) = (self.reader, &self.id);
        check_not_leaving(batch, id).await?;
        let (mut history, mut bytes) = (Vec::new(), 0);
        for keys in head_of(id, head)?.history_rows().1.chunks(ROWS) {
            for row in batch.storage.rows(&id.into(), keys).await? {
                history.push(row.ok_or_else(|| missing_history(id))?);
                bytes += history.last().map_or(0, |row| stored::size(row));
            }
            // It is held as it is stored, as it is written again, and as the values to look for.
            room::reserve(3 * bytes).await?;
        }
        let turned = Turns::new(reader, batch).run(Subject::Leased(id), Some(&self.instruction(history))).await?;
        batch.apply(turned.changes);
        if let Some(eraser) = &turned.eraser {
            batch.apply(self.deed().by(self.caller, batch));
            self.erase_in_calls(batch, eraser).await?;
            // A move to the archive that was interrupted has left a copy there.
            batch.confirm().await?;
            reader.archive.delete(id).await?;
        }
        Ok(turned.eraser)
    }

    async fn erase_in_calls(&self, batch: &mut Batch, eraser: &Eraser) -> Result<()> {
        let calls = self.reader.leased(batch, &self.id, |case, _| case.calls()).await?;
        let addresses = Vec::from_iter(calls.into_iter().map(|call| CallLetter::address(&self.id, call)));
        let (snapshot, mut left) = (self.reader.config.snapshot(), &addresses[..]);
        while !left.is_empty() {
            let heads = batch.storage.first_heads(left).await?;
            for (address, head) in left.split_off(..heads.len()).unwrap_or_default().iter().zip(heads) {
                let record = if batch.has(address) {
                    batch.record(address)
                } else {
                    Record { head, ..Record::new(address.clone()) }
                };
                let Some(mut call) = unless_damaged(record.value::<Call>())? else { continue };
                let (group, cancel) = (call.order.group.clone(), call.in_backlog(&snapshot, BacklogStep::Cancel));
                let (mut changes, _parsing) = (Changes::default(), room::parse(call.order.input.bytes()).await?);
                let has_changed = eraser.erase_in_call(&mut call.order.input, &mut call.order.group)
                    | call.waiting.as_mut().is_some_and(|(_, error)| eraser.erase_in_text(error));
                // Under another name, an attempt that is running could no longer hold back its call's undo.
                if call.order.has_undo.is_some() {
                    call.order.group.clone_from(&group);
                }
                if call.order.group != group {
                    // An attempt is named after its group, so a new one takes its place in the backlog.
                    call.tries += 1;
                    changes.backlog.push(cancel);
                    call.queue(record, &snapshot, batch.now(), &mut changes);
                } else if has_changed {
                    changes.add(record.put(&call, Due::UNCHANGED));
                }
                batch.apply(changes);
            }
            room::reserve(2 * batch.bytes()).await?;
        }
        Ok(())
    }

    async fn in_archive(&self, batch: &mut Batch) -> Result<Option<Box<Eraser>>> {
        let (id, parent) = (&self.id, self.id.parent());
        let archived = self.archived(id).await?;
        let rows: BTreeMap<_, _> = archived.rows.iter().map(|(key, row)| (&key[..], &row.0)).collect();
        let row = |key: &Vec<u8>| rows.get(&key[..]).map(|row| Bytes::clone(row)).ok_or_else(|| missing_history(id));
        let history = head_of(id, &archived.head)?.history_rows().1.iter().map(row).collect::<Result<_>>()?;
        let (redacted, effects) = self.turn(batch, archived, &[], Some(&self.instruction(history))).await?;
        let entry = self.deed().begin(self.caller, batch, &self.begun).await?;
        batch.apply(entry);

        // The parent goes first: once the case itself is written, a second try could no longer tell what to erase.
        if let Some(parent) = parent
            && let Some(letter) = effects.letters.into_iter().find(|letter| letter.to == Address::from(&parent))
        {
            batch.lease_more(&[(&parent).into()]).await?;
            if batch.head(&(&parent).into()).is_some() {
                batch.apply(Changes::default().sending([letter]));
            } else {
                let (changed, _) =
                    self.turn(batch, self.archived(&parent).await?, &[stored::decode(&letter.body)?], None).await?;
                self.replace(batch, &changed).await?;
            }
        }
        self.replace(batch, &redacted).await?;
        Ok(effects.eraser)
    }

    async fn replace(&self, batch: &mut Batch, case: &Archived) -> Result<()> {
        let erasure = Erasure::in_archive(self.reader, batch, &case.id, None).await?;
        self.reader.archive.put(case, batch).await?;
        batch.apply(erasure.done(batch));
        Ok(())
    }

    /// The archive's room is given back at once, as a second object may be needed. The request's own share covers them.
    async fn archived(&self, id: &CaseId) -> Result<Archived> {
        let (archived, _) = self.reader.archive.get(id).await?.ok_or_else(|| not_found("case", id.as_str()))?;
        room::reserve(4 * archived.rows.iter().map(|(_, row)| stored::size(row)).sum::<usize>())
            .await
            .map(|()| archived)
    }

    /// Runs a turn of an archived case, and returns the object that is to replace it.
    async fn turn(
        &self,
        batch: &Batch,
        archived: Archived,
        mail: &[(casework_calendar::Instant, CaseLetter)],
        instruction: Option<&Instruction>,
    ) -> Result<(Archived, Effects)> {
        let turn = |mut case: Case, cx: &Context| {
            case.keep_teams();
            Ok((case.turn(cx, mail, instruction)?, case.save()))
        };
        let (effects, Saved { head, rows: changed, .. }) =
            self.reader.whole(&archived.id, archived.record(), batch.now(), turn).await?;
        let kept = archived.rows.into_iter().map(|(key, row)| (key.to_vec(), Some(row.0)));
        let mut rows = BTreeMap::from_iter(kept);
        rows.extend(changed);
        let rows = rows.into_iter().filter_map(|(key, row)| Some((Blob(key.into()), Blob(row?)))).collect();
        Ok((Archived { id: archived.id, head: Blob(head), rows }, effects))
    }
}

fn missing_history(id: &CaseId) -> Error {
    Error::in_record(id, Halt::Damaged("some history is missing".into()))
}
