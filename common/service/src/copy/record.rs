//! What the store knows of its database. Workers take turns at copying by leasing this record.

use casework_calendar::Instant;
use casework_database::State;
use casework_engine::stored::Blob;
use casework_engine::{Address, Kind};
use minicbor::{Decode, Encode};

use crate::error::{Result, unless_damaged};
use crate::storage::{Batch, Storage};

pub(crate) fn address() -> Address {
    Address::only(Kind("copying"))
}

#[derive(Clone, Encode, Decode)]
pub(super) struct Copying {
    /// The id of the database's tables.
    #[n(0)]
    pub database: i64,
    #[n(1)]
    pub is_postgres: bool,
    /// The last of the database's rounds whose flags may have been taken away.
    #[n(2)]
    pub round: i64,
    /// On the real clock: the database has every change from before this. During a fill, it is when that began.
    #[n(3)]
    pub since: Instant,
    /// Absent once the database has had every case.
    #[n(4)]
    pub fill: Option<Fill>,
}

/// The last case that the fill has flagged.
#[derive(Clone, Encode, Decode)]
#[cbor(flat)]
pub(super) enum Fill {
    /// The number of partitions, which a restore may change, then its partition and its index entry.
    #[n(0)]
    Store(#[n(0)] u16, #[n(1)] u16, #[n(2)] Blob),
    /// The name of its folder.
    #[n(1)]
    Archive(#[n(0)] String),
}

impl Copying {
    pub fn new(database: i64, is_postgres: bool, since: Instant) -> Self {
        Self { database, is_postgres, round: 0, since, fill: Some(Fill::Store(0, 0, Blob(Default::default()))) }
    }

    pub async fn read(storage: &Storage) -> Result<Option<Self>> {
        unless_damaged(storage.peek(&address()).await)
    }

    pub fn of(batch: &Batch) -> Result<Option<Self>> {
        unless_damaged(batch.record(&address()).value())
    }

    /// Whether the database is this one, and neither it nor the store has lost a round that the other relied on.
    pub fn agrees_with(&self, state: &State) -> bool {
        self.database == state.id && (state.store_round..=state.round).contains(&self.round)
    }
}
