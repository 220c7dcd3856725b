//! How far the database is behind the store, and waiting for it.

use std::time::Duration;

use casework_calendar::Instant;
use casework_database::Database;

use super::record::Copying;
use super::{foreign, is_foreign};
use crate::cases::{Attached, CaseReader, uncopied};
use crate::error::{Error, Result};

/// How long a query waits for a fill, as that of a new namespace takes only a moment.
const FILL_PATIENCE: Duration = Duration::from_secs(2);
/// How long no round may pass before a wait gives up: past a dead worker's lease.
const STALL: Duration = Duration::from_secs(15);
const NO_WORKER: &str = "is a worker running, with the same --database?";

/// What the store says.
struct StoreSide {
    record: Option<Copying>,
    is_deployed: bool,
    /// On the cases' clock.
    now: Instant,
    oldest: Option<Instant>,
    lag_ms: u64,
}

#[derive(PartialEq)]
enum Coverage {
    Filled,
    Filling,
    Foreign,
}

impl StoreSide {
    async fn read(reader: &CaseReader) -> Result<Self> {
        let storage = &reader.storage;
        let (snapshot, real) = (reader.config.refresh().await?, storage.real_now().await?);
        let now = snapshot.now(real);
        let (record, flags) = futures::try_join!(Copying::read(storage), uncopied::oldest(storage, now, 1))?;
        let oldest = flags.iter().map(|flag| flag.at).min();
        let lag = match record.as_ref().filter(|record| record.fill.is_some()) {
            Some(filling) => real.millis() - filling.since.millis(),
            None => oldest.map_or(0, |oldest| now.millis() - oldest.millis()),
        };
        Ok(Self { record, is_deployed: snapshot.versions() > 0, now, oldest, lag_ms: lag.max(0) as u64 })
    }

    async fn coverage(&self, reader: &CaseReader, attached: &Attached) -> Result<Coverage> {
        // The record was read first, so it cannot be ahead of a database that has lost nothing.
        let state = attached.database.state().await?;
        Ok(match &self.record {
            Some(record) if record.database == state.id && record.fill.is_none() && record.round <= state.round => {
                Coverage::Filled
            }
            Some(record) if record.database == state.id => Coverage::Filling,
            _ if !self.is_deployed && state.round == 0 => Coverage::Filled,
            _ if is_foreign(attached, Copying::read(&reader.storage).await?.as_ref(), &state) => Coverage::Foreign,
            _ => Coverage::Filling,
        })
    }
}

/// The age of the oldest change that has not been copied. `None` if the namespace has no database. It asks only the store.
pub async fn lag_ms(reader: &CaseReader) -> Result<Option<u64>> {
    let store = StoreSide::read(reader).await?;
    Ok(reader.config.snapshot().is_flagging().then_some(store.lag_ms))
}

/// The database, once it has had every case, and its lag in milliseconds.
pub async fn for_reading(reader: &CaseReader) -> Result<(&Database, u64)> {
    let (attached, began) = (reader.database.as_deref().ok_or(Error::NoDatabase)?, tokio::time::Instant::now());
    loop {
        let store = StoreSide::read(reader).await?;
        match store.coverage(reader, attached).await? {
            Coverage::Filled => return Ok((&attached.database, store.lag_ms)),
            Coverage::Foreign => return Err(foreign()),
            Coverage::Filling if began.elapsed() > FILL_PATIENCE => {
                return Err(Error::Unavailable(format!(
                    "the database is still being filled: if that lasts, {NO_WORKER}"
                )));
            }
            Coverage::Filling => attached.hurry.notify_one(),
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// As [`for_reading`], but also while it is being filled.
pub(crate) async fn for_feed(reader: &CaseReader) -> Result<(&Database, u64)> {
    let (attached, store) = (reader.database.as_deref().ok_or(Error::NoDatabase)?, StoreSide::read(reader).await?);
    match store.coverage(reader, attached).await? {
        Coverage::Foreign => Err(foreign()),
        Coverage::Filled | Coverage::Filling => Ok((&attached.database, store.lag_ms)),
    }
}

/// Waits until the database has every case that last changed before now. Without one, it returns at once.
pub async fn until_copied(reader: &CaseReader) -> Result<()> {
    let Some(attached) = reader.database.as_deref() else { return Ok(()) };
    let (mut until, mut last_round, mut since) = (None, None, tokio::time::Instant::now());
    for polls in 0.. {
        let store = StoreSide::read(reader).await?;
        let until = *until.get_or_insert(store.now);
        match store.coverage(reader, attached).await? {
            Coverage::Foreign => break,
            Coverage::Filled if store.oldest.is_none_or(|oldest| oldest > until) => break,
            Coverage::Filled | Coverage::Filling => attached.hurry.notify_one(),
        }
        let round = store.record.map(|record| (record.database, record.round));
        if round != last_round {
            (last_round, since) = (round, tokio::time::Instant::now());
        } else if since.elapsed() > STALL {
            return Err(Error::Unavailable(format!("nothing is being copied to the database: {NO_WORKER}")));
        }
        tokio::time::sleep(Duration::from_millis((1 + polls / 4).min(50))).await;
    }
    Ok(())
}
