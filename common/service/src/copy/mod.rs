//! Copying cases to the database.
//!
//! A [`step`] takes the oldest [flags](crate::cases::uncopied), writes their cases in one transaction, and then takes the
//! flags away. The database knows how many events it has of each case, so a step that is repeated adds nothing. The cases
//! are read while the transaction has the database's lock, so nothing older is ever written over something newer.

mod fill;
mod lag;
mod record;
mod round;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use casework_calendar::Instant;
use casework_database::{Indexes, State, Writer};
pub(crate) use lag::for_feed;
pub use lag::{for_reading, lag_ms, until_copied};
use record::Copying;
pub(crate) use record::address;

use crate::cases::uncopied::{self, Reason};
use crate::cases::{Attached, CaseReader};
use crate::error::{Error, Result, conflict};
use crate::room::Work;
use crate::storage::{Batch, Changes, Due, Storage};

/// Flags to a round.
const ROUND: usize = 4096;
/// Changes gather for this long between rounds, so that each transaction is worth its flush.
const GATHER: Duration = Duration::from_millis(100);
/// How often an idle worker looks for other processes' changes, in a namespace of up to 64 partitions.
const POLL: Duration = Duration::from_millis(250);
/// How often it then notes that nothing waits. A case that keeps changing has no flag of its first change to tell the lag by.
const NOTE_MILLIS: i64 = 1000;

/// What came of a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Copied {
    Idle,
    /// All that there was has been copied, or another worker is at it.
    Done,
    More,
}

/// Waits until the next step is due.
pub async fn pause(reader: &CaseReader, last: Copied) {
    let (Some(attached), storage) = (&reader.database, &reader.storage) else { return std::future::pending().await };
    let (hurry, poll) = (attached.hurry.notified(), POLL * u32::from(storage.store().partitions().div_ceil(64)));
    match last {
        Copied::More => tokio::task::yield_now().await,
        Copied::Done => drop(tokio::time::timeout(GATHER, hurry).await),
        Copied::Idle => {
            let woken = futures::future::select(Box::pin(hurry), Box::pin(storage.flagged().notified()));
            drop(tokio::time::timeout(poll, woken).await);
        }
    }
}

/// Does one bounded piece of whatever the database needs. Any number of workers may call it.
pub async fn step(reader: &CaseReader) -> Result<Copied> {
    let attached = reader.database.as_ref().ok_or(Error::NoDatabase)?;
    let outcome = try_step(reader, attached).await;
    if matches!(outcome, Err(Error::Contended)) {
        return Ok(Copied::Done);
    }
    attached.is_failing.store(outcome.is_err(), Relaxed);
    outcome
}

async fn try_step(reader: &CaseReader, attached: &Attached) -> Result<Copied> {
    let storage = &reader.storage;
    let snapshot = reader.config.refresh().await?;
    // Until there is a deploy, the namespace stays empty enough to restore into.
    let Some(indexes) = snapshot.latest().map(|(_, app)| Indexes::of(app)) else { return Ok(Copied::Idle) };
    let real = storage.real_now().await?;
    if uncopied::oldest(storage, snapshot.now(real), 1).await?.is_empty() {
        let (record, real) = (Copying::read(storage).await?, Instant::from_millis(real.millis()));
        let is_stale = |record: &Copying| record.fill.is_none() && record.since.plus_millis(NOTE_MILLIS) < real;
        if snapshot.manual_time().is_none() && record.as_ref().is_some_and(is_stale) {
            note_nothing_waits(storage, real).await?;
        }
        let state = attached.database.state().await?;
        // Until the database knows that the store has its last round, it could not tell if the store lost that.
        let is_at_rest =
            |record: Copying| record.agrees_with(&state) && record.round == state.store_round && record.fill.is_none();
        if record.is_some_and(is_at_rest) && indexes.are_in(&state) {
            return Ok(Copied::Idle);
        }
    }
    let batch = reader.config.try_lease(&[address()]).await?;
    let (record, writer) = (Copying::of(&batch)?, attached.database.write().await?);
    let Some(record) = record.clone().filter(|record| record.agrees_with(writer.state())) else {
        return begin(reader, attached, batch, record, writer).await.map(|()| Copied::More);
    };
    attached.note_in_use();
    if !indexes.are_in(writer.state()) {
        writer.index(&indexes).await?;
        return batch.commit().await.map(|()| Copied::More);
    }
    storage.room().share(Work::Export, Box::pin(copy(reader, attached, batch, record, writer))).await
}

/// `at` is a time after which the store was seen to have no flags.
async fn note_nothing_waits(storage: &Storage, at: Instant) -> Result<()> {
    let batch = Batch::try_lease(storage, &[address()]).await?;
    match Copying::of(&batch)?.filter(|record| record.fill.is_none() && record.since < at) {
        Some(record) => save(batch, &Copying { since: at, ..record }).await,
        None => batch.commit().await,
    }
}

async fn copy(
    reader: &CaseReader,
    attached: &Attached,
    batch: Batch,
    mut record: Copying,
    mut writer: Writer,
) -> Result<Copied> {
    let skipped = attached.skipped.lock().clone();
    let (flags, is_last) = uncopied::oldest_after(&reader.storage, &skipped, batch.now(), ROUND).await?;
    let (count, has_fill) = (flags.len(), !skipped.is_empty() || flags.iter().any(|flag| flag.reason == Reason::Fill));
    let round = round::write(reader, &mut writer, flags).await?;
    let has_moved = !(round.done.is_empty() && writer.is_empty());
    match has_moved {
        true => record.round = writer.commit(record.round).await?,
        false => writer.confirm(record.round).await?,
    }
    // A case that cannot be read must not slow the others down. It comes up again once they are done.
    let (is_filling, mut trouble) = (record.fill.is_some(), round.trouble.filter(|_| !has_moved));
    if is_last {
        attached.skipped.lock().expire();
    } else if round.unread.len() >= ROUND / 4 {
        if let Some(error) = trouble.take().filter(|_| skipped.is_empty()) {
            tracing::warn!(%error, "many cases cannot be copied for now, and are passed over");
        }
        attached.skipped.lock().add(round.unread);
    }
    if !has_fill && let Err(error) = fill::advance(reader, &mut record).await {
        trouble = Some(error);
    }
    let is_cut_short = !is_last || round.done.len() < count;
    if !is_cut_short && skipped.is_empty() && record.fill.is_none() {
        record.since = Instant::from_millis(batch.real.millis());
    }
    // The store learns of the round before it forgets the flags, so it can tell if the database ever loses that round.
    save(batch, &record).await?;
    uncopied::remove(&reader.storage, round.done).await?;
    let has_more = is_filling && skipped.is_empty() || is_cut_short || count >= ROUND / 2;
    trouble.map_or(Ok(if has_more { Copied::More } else { Copied::Done }), Err)
}

/// Deals with a database that does not hold what the store believes it to.
async fn begin(
    reader: &CaseReader,
    attached: &Attached,
    batch: Batch,
    record: Option<Copying>,
    writer: Writer,
) -> Result<()> {
    // Had the lease been lost, the record could simply be old.
    batch.confirm().await?;
    let state = writer.state().clone();
    if is_foreign(attached, record.as_ref(), &state) {
        writer.leave().await?;
        return batch.commit().await.and(Err(foreign()));
    }
    if state.round > 0 || record.is_some_and(|record| record.database == state.id) {
        tracing::warn!("the database or the store has gone back to an earlier state, so the database is filled again");
        writer.empty().await?;
        return batch.commit().await;
    }
    writer.leave().await?;
    uncopied::set_flagging(&reader.config, true).await?;
    let since = Instant::from_millis(batch.real.millis());
    save(batch, &Copying::new(state.id, attached.database.is_postgres(), since)).await?;
    attached.note_in_use();
    Ok(())
}

async fn save(batch: Batch, record: &Copying) -> Result<()> {
    let update = batch.record(&address()).put(record, Due::UNCHANGED);
    batch.commit_with(Changes::from(update).even_if_full()).await
}

/// Whether a database holds cases that the store did not copy to it last. Only its owner may empty such a one, but a
/// process's own SQLite is emptied as the process starts.
fn is_foreign(attached: &Attached, record: Option<&Copying>, state: &State) -> bool {
    let is_kept = state.round > 0 && (attached.database.is_postgres() || attached.was_in_use());
    is_kept && record.is_none_or(|record| record.database != state.id)
}

fn foreign() -> Error {
    Error::Unavailable(
        "the database holds the cases of another store, or this namespace has since been copied to another database: \
         give every process the same --database, or drop the namespace's schema to have it filled again"
            .into(),
    )
}

/// What this process's database is, unless it is down or foreign.
pub async fn health(reader: &CaseReader) -> Result<&'static str> {
    let attached = reader.database.as_ref().ok_or(Error::NoDatabase)?;
    let state = attached.database.state().await?;
    match Copying::read(&reader.storage).await {
        Ok(record) if is_foreign(attached, record.as_ref(), &state) => Err(foreign()),
        // The store has a check of its own.
        _ => Ok(if attached.database.is_postgres() { "PostgreSQL" } else { "SQLite" }),
    }
}

/// Whether the namespace is being copied to a PostgreSQL.
pub async fn is_to_postgres(storage: &Storage) -> Result<bool> {
    Ok(Copying::read(storage).await?.is_some_and(|record| record.is_postgres))
}

/// A SQLite ends with its process, and stays behind when the namespace is restored elsewhere, so flags would pile up for
/// good. This detaches one that has had no round since the last look, though there were flags both times.
pub async fn detach_if_abandoned(reader: &CaseReader, last_look: &mut Option<(i64, i64)>) -> Result<()> {
    let (storage, before) = (&reader.storage, last_look.take());
    if !reader.config.snapshot().is_flagging() || uncopied::oldest(storage, Instant::MAX, 1).await?.is_empty() {
        return Ok(());
    }
    let record = Copying::read(storage).await?.filter(|record| !record.is_postgres);
    *last_look = record.map(|record| (record.database, record.round));
    if before.is_some() && before == *last_look {
        tracing::info!("nothing copies to the namespace's SQLite any more, so it is detached");
        detach(reader).await?;
    }
    Ok(())
}

/// Makes the store forget its database, and returns whether it had one. A worker that has one will begin again.
pub async fn detach(reader: &CaseReader) -> Result<bool> {
    let (storage, batch) = (&reader.storage, Batch::lease(&reader.storage, &address()).await?);
    if let Err(newer @ Error::Newer(_)) = Copying::of(&batch) {
        return Err(newer);
    }
    let had_one = reader.config.refresh().await?.is_flagging();
    // From here on no database counts as having all cases, whatever becomes of the flags.
    let forgotten = batch.record(&address()).delete(Due::UNCHANGED);
    batch.commit_with(forgotten).await?;
    let batch = Batch::lease(storage, &address()).await?;
    if batch.head(&address()).is_some() {
        return Err(conflict("expected no worker to have --database, found one that is copying"));
    }
    uncopied::set_flagging(&reader.config, false).await?;
    loop {
        let flags = uncopied::oldest(storage, Instant::MAX, ROUND).await?;
        if flags.is_empty() {
            return batch.commit().await.map(|()| had_one);
        }
        batch.confirm().await?;
        uncopied::remove(storage, flags).await?;
    }
}
