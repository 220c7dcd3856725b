//! Who changed the configuration or erased something, and when.
//!
//! An entry is a record of its own, written in the commit that makes the change, and is never removed. Where one commit
//! cannot make the change, the entry is written first, and says that it is unfinished until the last commit.

use casework_calendar::Instant;
use casework_engine::entries::Listing;
use casework_engine::{Actor, Address, HistoryEntry, Json};
use casework_model::{Name, Rate};
use minicbor::{Decode, Encode};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::caller::Caller;
use crate::error::{Result, invalid};
use crate::page::{Page, Paging, Seen};
use crate::storage::{AUDIT, Batch, Changes, Due, Record, Storage, Update, index};

const EVENTS: &[&str] = &[
    "deployed",
    "setting_changed",
    "rate_changed",
    "paused",
    "resumed",
    "purged",
    "redacted",
    "person_changed",
    "person_removed",
];

/// Any other event may name a case, and does not say whose that was. It is for admins alone once cases can be hidden.
const OF_NO_CASE: &[&str] =
    &["deployed", "setting_changed", "rate_changed", "paused", "resumed", "person_changed", "person_removed"];

/// Users see each as its JSON, under one of [`EVENTS`].
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Deed<'a> {
    Deployed { version: u32 },
    SettingChanged { setting: &'a str, from: Option<Value>, to: Option<Value> },
    RateChanged { queue: &'a str, rate: Option<Rate> },
    Paused { queue: &'a str },
    Resumed { queue: &'a str },
    Purged { case: &'a str, cases: u64 },
    Redacted { case: &'a str, paths: &'a [String] },
    PersonChanged { person: &'a str, teams: &'a [Name], manager: Option<&'a str>, changed: Vec<&'a str> },
    PersonRemoved { person: &'a str },
}

#[derive(Clone, Encode, Decode)]
struct Entry {
    #[n(0)]
    at: Instant,
    #[n(1)]
    actor: Actor,
    #[n(2)]
    event: Name,
    #[n(3)]
    details: Json,
}

/// The entry that a request has [begun](Deed::begin), as it will be once that has finished. All its tries share it.
#[derive(Default)]
pub(crate) struct Begun(OnceCell<(Address, Entry)>);

impl Deed<'_> {
    /// The entry to commit with a batch that does the deed.
    pub fn by(&self, caller: &Caller, batch: &Batch) -> Update {
        let (address, entry, listed) = self.entry(caller, batch);
        Record::new(address).put(&entry, Due::UNCHANGED).with_entries(Vec::new(), vec![listed])
    }

    /// For a deed that changes something before the batch commits: stores its entry as unfinished, and returns the update
    /// with which the batch finishes it.
    pub async fn begin(&self, caller: &Caller, batch: &Batch, begun: &Begun) -> Result<Update> {
        let store = || async {
            let (address, entry, listed) = self.entry(caller, batch);
            let (mut details, first) = (entry.details.value(), Batch::lease(&batch.storage, &address).await?);
            details["unfinished"] = true.into();
            let unfinished = Entry { details: details.into(), ..entry.clone() };
            let update = first.record(&address).put(&unfinished, Due::UNCHANGED).with_entries(Vec::new(), vec![listed]);
            first.commit_with(Changes::from(update).even_if_full()).await.map(|()| (address, entry))
        };
        let (address, entry) = begun.0.get_or_try_init(store).await?;
        batch.lease_more(std::slice::from_ref(address)).await?;
        Ok(batch.record(address).put(entry, Due::UNCHANGED))
    }

    /// With its address in the batch's partition, and its line of the index.
    fn entry(&self, caller: &Caller, batch: &Batch) -> (Address, Entry, Vec<u8>) {
        let tagged = serde_json::to_value(self).unwrap_or_default();
        let (event, details) = tagged.as_object().and_then(|tagged| tagged.iter().next()).unzip();
        let (at, event) = (batch.now(), event.map(Name::from).unwrap_or_default());
        // The index is read in rising order, so time runs backwards in it.
        let backwards = Instant::MIN.plus_millis(Instant::MAX.millis() - at.millis());
        let [_, _, _, tie @ ..] = (!batch.storage.time().tie(batch.real)).to_be_bytes();
        let address = batch.new_address(AUDIT);
        let listed = Listing::Own.entry(&[AUDIT.0, &event], 0, backwards, tie, address.as_str(), None);
        (address, Entry { at, actor: caller.actor.clone(), event, details: Json::of(&details) }, listed)
    }
}

/// Newest first; with `event`, only the entries of that kind.
pub async fn audit(storage: &Storage, event: Option<&str>, paging: &Paging) -> Result<Page<HistoryEntry>> {
    if let Some(event) = event.filter(|event| !EVENTS.contains(event)) {
        let (known, found) = (EVENTS.join(", "), casework_engine::shorten(event.into(), 100));
        return Err(invalid(format!("expected `event` to be one of {known}, found {found:?}")));
    }
    let group = Listing::Own.group(&Vec::from_iter([AUDIT.0].into_iter().chain(event)));
    let is_seen = |fields: &[String]| {
        storage.narrowed().is_none() || fields.last().is_some_and(|event| OF_NO_CASE.contains(&event.as_str()))
    };
    let page = index::scan(storage, &[group], None, is_seen, paging).await?;
    let addresses: Vec<_> = page.items.iter().map(|pointer| pointer.record.clone()).collect();
    let show = |Entry { at, actor, event, details }| HistoryEntry {
        at,
        event: event.to_string(),
        actor: actor.to_string(),
        details: serde_json::from_str(details.text()).unwrap_or_default(),
        changes: Json::default(),
    };
    let heads = addresses.iter().zip(storage.first_heads(&addresses).await?);
    let reads = heads.map(|(address, head)| Ok(Record { head, ..Record::new(address.clone()) }.value()?.map(show)));
    Ok(page.showing(Seen::of(&addresses, reads.collect())?))
}
