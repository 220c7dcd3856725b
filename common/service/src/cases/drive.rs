//! Running a case's turns on behalf of a request, until its instruction has been carried out and seen through.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use casework_engine::{Address, Case, CaseId, Context, Halt, Instruction, Kind};
use futures::future::OptionFuture;
use minicbor::{Decode, Encode};

use super::files::swap_strays;
use super::line::{LONGEST_REQUEST, busy};
use super::remove::check_not_leaving;
use super::reply::{ReplyRecord, StoredReply, key_expiry};
use super::turn::{Subject, Turned, Turns};
use super::{CaseReader, CaseWriter};
use crate::caller::Caller;
use crate::error::{Error, Result, conflict, not_found};
use crate::storage::{Batch, PATIENCE};

/// Says that a request with an `Idempotency-Key` has changed a case. It is written in the same commit as that change.
pub(crate) const MARK: Kind = Kind("once");

#[derive(Default, Encode, Decode)]
pub(crate) struct Mark {
    /// Tells a request that is stored in pieces from another with the same key.
    #[n(0)]
    pub request: Option<u64>,
}

/// What came of one turn that was given an instruction.
enum Progress<T> {
    Postponed,
    Unfinished,
    /// An earlier sending of the request was carried out, and its reply kept.
    Answered,
    Done(T),
}

/// Runs turns of a case until the instruction, if any, has been carried out and its consequences are over, and then
/// looks at it. A repeat by a caller with the same key only looks.
pub(crate) async fn drive<T>(
    writer: &CaseWriter,
    id: &CaseId,
    caller: Option<&Caller>,
    instruction: Option<&Instruction>,
    look: impl Fn(Case, &Context) -> Result<T, Halt>,
) -> Result<T> {
    drive_within(PATIENCE, writer, id, caller, instruction, look).await
}

/// As [`drive`], but until the instruction has been carried out it waits only so long for another's lease.
pub(crate) async fn drive_within<T>(
    patience: Duration,
    writer: &CaseWriter,
    id: &CaseId,
    caller: Option<&Caller>,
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
        match reader.storage.trying_for(patience, || give(reader, id, caller, instruction, &look)).await {
            Ok(Progress::Postponed) => {}
            Ok(Progress::Unfinished) => instruction = None,
            Ok(Progress::Answered) => return Box::pin(reader.one(id, look)).await,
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
    caller: Option<&Caller>,
    instruction: Option<&Instruction>,
    look: impl Fn(Case, &Context) -> Result<T, Halt>,
) -> Result<Progress<T>> {
    let (config, key) = (&reader.config, caller.and_then(|caller| caller.once.as_deref()));
    let (mark, sending) = (key.map(|key| Address::within(id, MARK, key)), caller.and_then(|it| it.sending.as_deref()));
    let addresses = Vec::from_iter([id.into()].into_iter().chain(mark.clone()));
    let record =
        key.zip(sending).map(|(key, sending)| Box::pin(ReplyRecord::try_lease(config, key, sending.fingerprint)));
    let (batch, record) = futures::join!(config.try_lease(&addresses), OptionFuture::from(record));
    let (mut record, mut batch) = (record.transpose()?, batch?);

    // The key's record and the case are committed side by side, so only the mark says that the change was made.
    let is_repeat = mark.as_ref().is_some_and(|mark| batch.head(mark).is_some());
    if let Some(record) = record.take_if(|record| is_repeat && instruction.is_some() && record.first.is_some()) {
        sending.inspect(|sending| sending.was_answered.store(true, Relaxed));
        return commit_beside(batch, Some(record.release())).await.map(|()| Progress::Answered);
    }
    let turned = match turn(reader, &batch, id, instruction, is_repeat).await {
        // The empty commit ends the lease before the reply, so that the caller's next request does not wait for it.
        Err(refusal @ Error::Rejected(_)) => {
            return commit_beside(batch, record.map(ReplyRecord::forget)).await.and(Err(refusal));
        }
        turned => turned?,
    };
    if let Some(Instruction::File(change)) = instruction.filter(|_| !turned.postponed) {
        batch.apply(swap_strays(reader, &batch, id, change).await?);
    }
    batch.apply(turned.changes);
    if let Some(mark) = mark.filter(|_| !turned.postponed && !is_repeat) {
        batch.apply(batch.record(&mark).put(&Mark::default(), key_expiry(&batch)));
    }
    if turned.postponed || turned.unfinished {
        commit_beside(batch, record.map(ReplyRecord::release)).await?;
        return Ok(if turned.postponed { Progress::Postponed } else { Progress::Unfinished });
    }
    let seen = reader.leased(&batch, id, look).await?;
    commit_beside(batch, record.map(|record| record.keep(StoredReply { status: 200, body: None }))).await?;
    Ok(Progress::Done(seen))
}

/// Commits a batch, and at the same time ends the lease of the key's record, if there is one.
fn commit_beside(batch: Batch, ending: Option<impl Future<Output = ()>>) -> impl Future<Output = Result<()>> {
    Box::pin(async { futures::join!(batch.commit(), OptionFuture::from(ending)).0 })
}

async fn turn(
    reader: &CaseReader,
    batch: &Batch,
    id: &CaseId,
    instruction: Option<&Instruction>,
    is_repeat: bool,
) -> Result<Turned> {
    if let Some(head) = batch.head(&id.into()).filter(|_| instruction.is_some())
        && !Box::pin(reader.sees(id, &head)).await?
    {
        return Err(not_found("case", id.as_str()));
    }
    check_not_leaving(batch, id).await?;
    match batch.head(&id.into()) {
        Some(_) => Turns::new(reader, batch).run(Subject::Leased(id), instruction.filter(|_| !is_repeat)).await,
        None if reader.archived(id).await?.is_some() => {
            Box::pin(reader.check_seen(id.as_str())).await.and(Err(archived(id)))
        }
        None => Err(not_found("case", id.as_str())),
    }
}
