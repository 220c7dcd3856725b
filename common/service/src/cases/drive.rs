//! Running a case's turns on behalf of a request, until its instruction has been carried out and seen through.

use std::time::Duration;

use casework_engine::{Address, Case, CaseId, Context, Halt, Instruction, Kind, Lane};
use minicbor::{Decode, Encode};

use super::files::swap_strays;
use super::line::{LONGEST_REQUEST, busy};
use super::remove::check_not_leaving;
use super::turn::{Subject, Turns};
use super::{CaseReader, CaseWriter};
use crate::error::{Error, Result, conflict, not_found};
use crate::storage::{Batch, Due, PATIENCE};

/// Says that a request with an `Idempotency-Key` has changed a case. It is written in the same commit as that change.
pub(crate) const MARK: Kind = Kind("once");
/// How long an `Idempotency-Key` lasts.
pub(crate) const KEY_MILLIS: i64 = 24 * 60 * 60 * 1000;

#[derive(Default, Encode, Decode)]
pub(crate) struct Mark {
    /// Tells a request that is stored in pieces from another with the same key.
    #[n(0)]
    pub request: Option<u64>,
}

/// When what is kept for an `Idempotency-Key` expires.
pub(crate) fn key_expiry(batch: &Batch) -> Due {
    Due::on(&Lane::Chores, batch.now().plus_millis(KEY_MILLIS))
}

/// What came of one turn that was given an instruction.
enum Progress<T> {
    Postponed,
    Unfinished,
    Done(T),
}

/// Runs turns of a case until the instruction, if any, has been carried out and its consequences are over, and then
/// looks at it. A repeat with the same `once` only looks.
pub(crate) async fn drive<T>(
    writer: &CaseWriter,
    id: &CaseId,
    once: Option<&str>,
    instruction: Option<&Instruction>,
    look: impl Fn(Case, &Context) -> Result<T, Halt>,
) -> Result<T> {
    drive_within(PATIENCE, writer, id, once, instruction, look).await
}

/// As [`drive`], but until the instruction has been carried out it waits only so long for another's lease.
pub(crate) async fn drive_within<T>(
    patience: Duration,
    writer: &CaseWriter,
    id: &CaseId,
    mut once: Option<&str>,
    mut instruction: Option<&Instruction>,
    look: impl Fn(Case, &Context) -> Result<T, Halt>,
) -> Result<T> {
    let _in_line = match patience < PATIENCE {
        true => tokio::time::timeout(patience, writer.line.join(id)).await.map_err(|_| Error::Contended)?,
        false => writer.line.join(id).await,
    };
    let (reader, began) = (&writer.reader, tokio::time::Instant::now());
    let error = loop {
        let patience = if instruction.is_some() { patience } else { PATIENCE };
        match reader.storage.trying_for(patience, || give(reader, id, once, instruction, &look)).await {
            Ok(Progress::Postponed) => {}
            Ok(Progress::Unfinished) => (once, instruction) = (None, None),
            Ok(Progress::Done(result)) => return Ok(result),
            Err(error) => break error,
        }
        if began.elapsed() > LONGEST_REQUEST {
            break busy(id.as_str());
        }
    };
    // Once the instruction has been committed, the error must say so: any other promises that nothing was written.
    Err(match instruction {
        None => Error::Unavailable(format!("the change was made, and workers will see it through, but {error}")),
        Some(_) => error,
    })
}

pub(super) fn archived(id: &CaseId) -> Error {
    conflict(format!("{id} is archived, so it can be read, redacted or purged but not changed"))
}

async fn give<T>(
    reader: &CaseReader,
    id: &CaseId,
    once: Option<&str>,
    instruction: Option<&Instruction>,
    look: impl Fn(Case, &Context) -> Result<T, Halt>,
) -> Result<Progress<T>> {
    let mark = once.map(|key| Address::within(id, MARK, key));
    let mut batch = reader.config.try_lease(&Vec::from_iter([id.into()].into_iter().chain(mark.clone()))).await?;
    if let Some(head) = batch.head(&id.into()).filter(|_| instruction.is_some())
        && !Box::pin(reader.sees(id, &head)).await?
    {
        return batch.commit().await.and(Err(not_found("case", id.as_str())));
    }
    check_not_leaving(&batch, id).await?;
    let is_repeat = mark.as_ref().is_some_and(|mark| batch.head(mark).is_some());
    let turned = match batch.head(&id.into()) {
        Some(_) => Turns::new(reader, &batch).run(Subject::Leased(id), instruction.filter(|_| !is_repeat)).await,
        None if reader.archived(id).await?.is_some() => {
            Box::pin(reader.check_seen(id.as_str())).await.and(Err(archived(id)))
        }
        None => Err(not_found("case", id.as_str())),
    };
    let turned = match turned {
        // The empty commit ends the lease before the reply, so that the caller's next request does not wait for it.
        Err(refusal @ Error::Rejected(_)) => return batch.commit().await.and(Err(refusal)),
        turned => turned?,
    };
    if let Some(Instruction::File(change)) = instruction.filter(|_| !turned.postponed) {
        batch.apply(swap_strays(reader, &batch, id, change).await?);
    }
    batch.apply(turned.changes);
    if let Some(mark) = mark.filter(|_| !turned.postponed && !is_repeat) {
        batch.apply(batch.record(&mark).put(&Mark::default(), key_expiry(&batch)));
    }
    let progress = match (turned.postponed, turned.unfinished) {
        (true, _) => Progress::Postponed,
        (_, true) => Progress::Unfinished,
        _ => Progress::Done(reader.leased(&batch, id, look).await?),
    };
    batch.commit().await?;
    Ok(progress)
}
