//! The configuration as it is stored. Each version's files are one of its rows, and so is each person.

use std::collections::{BTreeMap, BTreeSet};

use casework_calendar::Instant;
use casework_engine::{Address, Json, Kind, Version};
use casework_model::{Name, Rate};
use minicbor::{Decode, Encode};

use crate::error::{Error, Result};
use crate::storage::Record;

pub(crate) fn address() -> Address {
    Address::only(Kind("config"))
}

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub(crate) struct Config {
    #[n(0)]
    pub epoch: u64,
    /// When each version was deployed, from 1.
    #[n(1)]
    pub deployed_at: Vec<Instant>,
    /// Settings and rates that were changed since the deploy that last changed them.
    #[n(2)]
    pub settings: BTreeMap<Name, Json>,
    #[n(3)]
    pub rates: BTreeMap<Name, Option<Rate>>,
    #[n(4)]
    pub paused: BTreeSet<Name>,
    /// The actions whose breaker is open, and since when.
    #[n(5)]
    pub held: BTreeMap<Name, Instant>,
    /// The time, if the clock is a manual one.
    #[n(6)]
    pub clock: Option<Instant>,
    /// Whether any family has gone to the archive, so that a case that is not in the store may be there.
    #[n(7)]
    pub has_archived: bool,
    /// The versions that have the last definition of some setting, calendar, action, queue or workbasket; `None` for all. A process
    /// loads these as it starts, and any other only when it meets a case on it.
    #[n(8)]
    pub defining: Option<Vec<Version>>,
    /// The checksum of the export that is being restored. The real configuration takes this one's place at the end.
    #[cbor(n(9), with = "minicbor::bytes")]
    pub restoring: Option<[u8; 16]>,
    /// True while the namespace has a database, so that each turn must flag its case for copying.
    #[n(10)]
    pub flagging: Option<bool>,
    /// How often the directory has changed.
    #[n(11)]
    pub directory_changes: Option<u64>,
    /// True once any version has had a type with `access.teams`. Its cases may outlast it, in the archive.
    #[n(12)]
    pub restricted: Option<bool>,
    /// True once any case has had a file, so that a purge needs the file store.
    #[n(13)]
    pub has_files: Option<bool>,
}

impl Config {
    /// Fails during a restore. No process can act without the configuration, so none takes half a restore for a whole.
    pub fn of(record: &Record) -> Result<Self> {
        let config: Self = record.value()?.unwrap_or_default();
        if config.restoring.is_some() {
            let detail = "this namespace is being restored: if `casework restore` was interrupted, run it again";
            return Err(Error::Unavailable(detail.into()));
        }
        Ok(config)
    }

    pub fn latest(&self) -> Option<Version> {
        (!self.deployed_at.is_empty()).then_some(Version(self.deployed_at.len() as u32))
    }

    /// Oldest first.
    pub fn defining_versions(&self) -> Vec<Version> {
        self.defining.clone().unwrap_or_else(|| (1..=self.deployed_at.len() as u32).map(Version).collect())
    }
}
