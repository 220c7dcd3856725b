//! How far the database is behind the store, and waiting for it.

use std::time::Duration;

use casework_calendar::Instant;
use casework_database::Database;

use super::record::Copying;
use super::{NOTE_MILLIS, foreign, is_foreign};
use crate::cases::uncopied::{self, Flag};
use crate::cases::{Attached, CaseReader};
use crate::error::{Error, Result};

/// How long a query waits for a fill, as that of a new namespace takes only a moment.
const FILL_PATIENCE: Duration = Duration::from_secs(2);
/// How long a wait may get no nearer its end before it gives up: past a dead worker's lease.
const STALL: Duration = Duration::from_secs(15);
const NO_WORKER: &str = "is a worker running, with the same --database?";

/// What the store says.
struct StoreSide {
    record: Option<Copying>,
    is_deployed: bool,
    /// On the cases' clock.
    now: Instant,
    oldest: Option<Flag>,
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
        let oldest = flags.into_iter().min_by_key(|flag| flag.at);
        let age = |record: &Copying| real.millis() - record.since.millis();
        let lag = match (&record, &oldest) {
            (Some(filling), _) if filling.fill.is_some() => age(filling).max(1),
            (_, None) => 0,
            (_, Some(flag)) => {
                // A flag has the time of its case's last change, and there may have been earlier ones.
                let noted = record.as_ref().filter(|_| snapshot.manual_time().is_none()).map_or(0, age);
                (now.millis() - flag.at.millis()).max(noted - NOTE_MILLIS).max(1)
            }
        };
        Ok(Self { record, is_deployed: snapshot.versions() > 0, now, oldest, lag_ms: lag as u64 })
    }

    /// Whether a database that is filled has every change up to a time. A later flag may stand for earlier changes too.
    fn has_all_until(&self, until: Instant) -> bool {
        let is_noted = self.record.as_ref().is_some_and(|record| record.since > until);
        self.oldest.as_ref().is_none_or(|oldest| oldest.at > until && is_noted)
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
    match reader.config.refresh().await?.is_flagging() {
        true => Ok(Some(StoreSide::read(reader).await?.lag_ms)),
        false => Ok(None),
    }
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

/// Waits until the database has every change from before now. Without one, it returns at once.
pub async fn until_copied(reader: &CaseReader) -> Result<()> {
    let Some(attached) = reader.database.as_deref() else { return Ok(()) };
    let (mut until, mut last_awaited, mut since) = (None, None, tokio::time::Instant::now());
    for polls in 0.. {
        let store = StoreSide::read(reader).await?;
        let until = *until.get_or_insert(store.now);
        let awaited = match store.coverage(reader, attached).await? {
            Coverage::Foreign => break,
            Coverage::Filled if store.has_all_until(until) => break,
            Coverage::Filled => (None, store.oldest.filter(|oldest| oldest.at <= until)),
            Coverage::Filling => (store.record.map(|record| (record.database, record.round)), None),
        };
        attached.hurry.notify_one();
        if last_awaited.as_ref() != Some(&awaited) {
            (last_awaited, since) = (Some(awaited), tokio::time::Instant::now());
        } else if since.elapsed() > STALL {
            return Err(Error::Unavailable(format!(
                "the database is not catching up: {NO_WORKER} If so, its log says why, or cases change too fast for it"
            )));
        }
        tokio::time::sleep(Duration::from_millis((1 + polls / 4).min(50))).await;
    }
    Ok(())
}
