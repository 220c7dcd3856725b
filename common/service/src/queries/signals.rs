//! The signals by key that nobody has taken.

use casework_calendar::Instant;
use casework_engine::entries::{Listing, Pointer, indexed_value};
use casework_engine::keys::{Kept, Key, Payload};
use casework_engine::paged::need_each;
use casework_engine::{Address, Json, stored};
use casework_model::{App, Name, normalize};
use futures::future::join_all;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::known::{Named, check_known};
use crate::cases::CaseReader;
use crate::error::{Error, Result};
use crate::page::{PAGE_BYTES, Page, Paging, Seen};
use crate::room;
use crate::storage::{Reading, Storage, index};

/// How many signals are read at once.
const WIDTH: usize = 128;

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SignalFilter {
    pub signal: Option<String>,
    pub key: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct KeptSignal {
    pub signal: String,
    pub key: String,
    pub id: Option<String>,
    #[schema(value_type = Value)]
    pub data: Json,
    #[schema(value_type = String, format = DateTime)]
    pub at: Instant,
    pub by: String,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Instant,
    /// The case that is about to take it. That takes a moment, or as long as the case is locked.
    pub offered_to: Option<String>,
    /// Why the last wait refused it, or why the case of its `or_create` could not be created.
    pub error: Option<String>,
}

/// A signal's name, its key, and the signal.
type Found = (Name, Name, Kept);

/// Oldest first.
pub async fn signals(reader: &CaseReader, filter: &SignalFilter, paging: &Paging) -> Result<Page<KeptSignal>> {
    let (storage, signal) = (&reader.storage, filter.signal.as_deref().map(normalize));
    let key = filter.key.as_deref().map(|key| indexed_value(&normalize(key)));
    let fields: Vec<_> = key.as_deref().into_iter().chain(signal.as_deref()).collect();
    let prefix = if key.is_some() { Listing::SignalsByKey } else { Listing::Signals }.group(&fields);
    let page = index::scan(storage, &[prefix], None, |_| true, paging).await?;
    if let Some(signal) = signal.filter(|_| page.total == 0) {
        let is_computed =
            |app: &App| app.signal_waits(None).any(|(_, on)| on.key.is_some() && on.fixed_name().is_none());
        if !reader.config.refresh().await?.latest().is_some_and(|(_, app)| is_computed(app)) {
            check_known(reader, Named::Signal, &signal, None).await?;
        }
    }

    let (mut seen, mut bytes) = (Seen::default(), 0);
    for pointers in page.items.chunks(WIDTH) {
        let mut found = read(storage, pointers).await;
        let fits = |found: &&Result<Option<Found>>| {
            let fits = bytes < PAGE_BYTES;
            bytes += if let Ok(Some((_, key, kept))) = found { key.len() + kept.bytes } else { 0 };
            fits
        };
        found.truncate(found.iter().take_while(fits).count());
        room::reserve(2 * bytes).await?;
        let views: Vec<_> = pointers.iter().zip(found).map(|(pointer, found)| view(storage, pointer, found)).collect();
        for (pointer, view) in pointers.iter().zip(join_all(views).await) {
            seen.add(&pointer.record, view)?;
        }
        if bytes >= PAGE_BYTES {
            break;
        }
    }
    Ok(page.showing(seen))
}

/// Reads each key once, however many of its signals are wanted.
async fn read(storage: &Storage, pointers: &[Pointer]) -> Vec<Result<Option<Found>>> {
    let mut by_key = IndexMap::<&Address, Vec<u64>>::new();
    pointers.iter().for_each(|pointer| by_key.entry(&pointer.record).or_default().push(pointer.part.0));
    let look = |key: Key, numbers: &[u64]| {
        let ((signal, text), mut found) = (key.names(), IndexMap::new());
        let take = |number: &u64| {
            found.extend(key.kept(*number)?.map(|kept| (*number, (signal.clone(), text.clone(), kept.clone()))));
            Ok(())
        };
        need_each(numbers, take).map(|()| found)
    };
    let reads = by_key.iter().map(|(address, numbers)| Reading::peek(storage, address, move |key| look(key, numbers)));
    let reads: Vec<_> = reads.collect();
    let keys: IndexMap<_, _> = by_key.keys().copied().zip(join_all(reads).await).collect();
    let one = |Pointer { record, part, .. }: &Pointer| match &keys[record] {
        Ok(found) => Ok(found.as_ref().and_then(|found| found.get(&part.0).cloned())),
        Err(error) => Err(error.clone()),
    };
    pointers.iter().map(one).collect()
}

/// `None` if the signal has just been taken.
async fn view(storage: &Storage, pointer: &Pointer, found: Result<Option<Found>>) -> Result<Option<KeptSignal>> {
    let Some((signal, key, Kept { sent, bytes, offered_to, error, .. })) = found? else { return Ok(None) };
    let mut payload = Payload::default();
    if bytes > 0 {
        let row = storage.rows(&pointer.record, &[Key::row(pointer.part.0)]).await?.pop().flatten();
        let Some(row) = row else { return Ok(None) };
        payload = stored::decode_known(&row).map_err(|halt| Error::in_record(&pointer.record, halt))?;
    }
    Ok(Some(KeptSignal {
        signal: signal.into(),
        key: key.into(),
        id: sent.id.map(Into::into),
        data: payload.data,
        at: sent.moment.at,
        by: sent.actor.to_string(),
        expires_at: sent.expires_at,
        offered_to: offered_to.map(|case| case.to_string()),
        error,
    }))
}
