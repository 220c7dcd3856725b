//! Setting aside a record that cannot be run at all, so that it delays nothing else.
//!
//! The record and its mail stay as they are. Its strikes mark it, and a row beside it says why.

use casework_calendar::Instant;
use casework_engine::entries::{self, Listing, Pointer};
use casework_engine::view::BrokenView;
use casework_engine::{Address, Id, Lane, WHOLE_RECORD, stored};
use minicbor::{Decode, Encode};

use super::Storage;
use super::index::{self, Found};
use super::update::{Due, Record, Update};
use crate::error::{Error, Result};

/// The strikes of a record that is set aside.
const SET_ASIDE: u32 = 1000;
pub(crate) const ROW: &[u8] = b"quarantine";

#[derive(Encode, Decode)]
pub(crate) struct Note {
    #[n(0)]
    pub lane: Lane,
    #[n(1)]
    pub queue: String,
    #[n(2)]
    pub error: String,
    #[n(3)]
    pub at: Instant,
}

pub(crate) fn is_set_aside(record: &Record) -> bool {
    record.strikes >= SET_ASIDE
}

impl Note {
    pub async fn of(storage: &Storage, address: &Address) -> Result<Option<Self>> {
        match storage.row(address, ROW).await {
            Err(error @ Error::Damaged { .. }) => {
                tracing::warn!(%error, "the note of a record that is set aside is taken from the index");
                Self::from_index(storage, address).await
            }
            note => note,
        }
    }

    /// The broken item's entry has all of the note but its lane.
    async fn from_index(storage: &Storage, address: &Address) -> Result<Option<Self>> {
        let (prefix, partition) = ([Listing::Broken.group(&[""])], Some(storage.partition_of(address)));
        let storage = &storage.seen_by(None);
        let (groups, mut note) = (index::groups(storage, &prefix, partition, None, |_| true).await?, None);
        let take = |found: &Found, key: Vec<u8>| {
            if let Some((item, error)) = Pointer::read_with_error(&key).filter(|(item, _)| item.record == *address) {
                let queue = found.fields.get(1).cloned().unwrap_or_default();
                note = Some(Self { lane: Lane::Inbox, queue, error: error.into(), at: item.at });
            }
        };
        index::visit(storage, &groups, None, take).await.map(|()| note)
    }

    /// The broken item of a record, if it is set aside.
    pub async fn item(storage: &Storage, address: &Address) -> Result<Option<BrokenView>> {
        Ok(Self::of(storage, address).await?.map(|note| note.view(address)))
    }

    pub fn set_aside(&self, record: Record) -> Update {
        let (entries, row) = (self.entries(&record.address), (ROW.to_vec(), Some(stored::encode(self))));
        record.keep(Due::UNCHANGED).with_strikes(SET_ASIDE).with_rows(vec![row]).with_entries(Vec::new(), entries)
    }

    /// Removes the note, the strikes and the broken item.
    pub fn lift(&self, record: Record, due: Due) -> Update {
        let entries = self.entries(&record.address);
        record.keep(due).with_strikes(0).with_rows(vec![(ROW.to_vec(), None)]).with_entries(entries, Vec::new())
    }

    fn view(self, address: &Address) -> BrokenView {
        BrokenView {
            id: format!("{address}:0"),
            case: address.owner().map(|case| case.to_string()).unwrap_or_default(),
            case_type: String::new(),
            queue: self.queue,
            action: None,
            step: WHOLE_RECORD.into(),
            error: self.error,
            attempts: 1,
            at: self.at,
        }
    }

    fn entries(&self, address: &Address) -> Vec<Vec<u8>> {
        let item = Pointer { at: self.at, record: address.clone(), part: Id(0) };
        let listed = entries::of_broken(["", &self.queue, "", WHOLE_RECORD], &self.error, [0; 5], &item);
        listed.into_iter().chain(entries::of_broken_child(address, Some(item.part))).collect()
    }
}
