//! Finding broken items, and grouping them by cause.

use std::collections::{BTreeMap, BTreeSet};

use casework_calendar::Instant;
use casework_engine::entries::{Listing, Pointer, sort_key_before, sort_key_below};
use casework_engine::view::BrokenView;
use casework_engine::{Address, CaseId, Id, cause_of};
use futures::stream::{self, BoxStream};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::known::check_type;
use super::parts::read_parts;
use crate::cases::CaseReader;
use crate::error::{Result, invalid};
use crate::page::{MOST, Page, Paging, Seen};
use crate::room;
use crate::storage::Storage;
use crate::storage::index::{self, Found};

/// About what a group of the summary, or an entry with its error, takes in memory.
const GROUP_BYTES: usize = 500;

/// An item must pass every filter that is given.
#[derive(Clone, Debug, Default, Serialize)]
pub struct BrokenFilter {
    pub case: Option<String>,
    #[serde(rename = "type")]
    pub case_type: Option<String>,
    pub queue: Option<String>,
    pub action: Option<String>,
    pub step: Option<String>,
    /// A text that the error contains, in capitals or not.
    pub error: Option<String>,
    /// The whole error, or its cause.
    pub exact_error: Option<String>,
    pub since: Option<Instant>,
    /// An empty list matches nothing.
    pub ids: Option<Vec<String>>,
}

/// Broken items with one cause.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct BrokenGroup {
    pub action: Option<String>,
    pub step: String,
    /// What the errors have in common, with `…` for each value.
    pub error: String,
    /// The error of the oldest item.
    pub example: String,
    pub count: u64,
    pub queues: BTreeSet<String>,
    pub types: BTreeSet<String>,
    #[schema(value_type = String, format = DateTime)]
    pub oldest_at: Instant,
}

impl BrokenFilter {
    /// The first fields are the type, queue, action and step.
    fn accepts(&self, fields: &[String]) -> bool {
        let exact = [&self.case_type, &self.queue, &self.action, &self.step];
        exact.iter().zip(fields).all(|(wanted, found)| wanted.as_ref().is_none_or(|wanted| wanted == found))
    }

    fn accepts_error(&self, error: &str) -> bool {
        self.error.as_ref().is_none_or(|part| error.to_lowercase().contains(&part.to_lowercase()))
            && self.exact_error.as_ref().is_none_or(|whole| whole == error || *whole == cause_of(error))
    }

    /// Errors are not among the fields of a group, so such a filter reads the entry of each item that passes the others.
    fn is_by_error(&self) -> bool {
        self.error.is_some() || self.exact_error.is_some()
    }

    fn floor(&self) -> Option<Vec<u8>> {
        self.since.map(sort_key_before)
    }

    async fn groups(&self, storage: &Storage, listing: Listing) -> Result<Vec<Found>> {
        let accepts = |fields: &[String]| self.accepts(fields);
        index::groups(storage, &[listing.group(&[])], None, self.floor().as_deref(), accepts).await
    }

    /// Gives `take` the fields, the place and the error of each item in some groups that passes.
    async fn visit(
        &self,
        storage: &Storage,
        groups: &[Found],
        mut take: impl FnMut(&[String], Pointer, &str),
    ) -> Result<()> {
        let take = |found: &Found, key: Vec<u8>| {
            if let Some((item, error)) = Pointer::read_with_error(&key).filter(|(_, error)| self.accepts_error(error)) {
                take(&found.fields, item, error);
            }
        };
        index::visit(storage, groups, self.floor().as_deref(), take).await
    }
}

fn count(groups: &[Found]) -> usize {
    groups.iter().map(|found| found.group.count_after as usize).sum()
}

fn fields(item: &BrokenView) -> [String; 4] {
    [&item.case_type, &item.queue, item.action.as_ref().unwrap_or(&String::new()), &item.step].map(Clone::clone)
}

pub(super) fn pointer(id: &str, at: Instant) -> Result<Pointer> {
    let parts = id.rsplit_once(':').and_then(|(record, part)| Some((record, Id(part.parse().ok()?))));
    let (record, part) = parts
        .filter(|(record, _)| !record.contains('\0'))
        .ok_or_else(|| invalid(format!("expected a broken item's id such as L-7:12, found {id:?}")))?;
    Ok(Pointer { at, record: Address::parse(record), part })
}

/// Oldest first.
pub async fn broken(reader: &CaseReader, filter: &BrokenFilter, paging: &Paging) -> Result<Page<BrokenView>> {
    if let Some(named) = named_broken(reader, filter).await? {
        return Ok(Page { left_out: named.left_out, ..Page::of(named.items, paging)? });
    }
    let (storage, floor) = (&reader.storage, filter.floor());
    let page = if filter.is_by_error() {
        let keep = |key: &[u8]| Pointer::read_with_error(key).is_some_and(|(_, error)| filter.accepts_error(error));
        index::sift(storage, &filter.groups(storage, Listing::Broken).await?, floor.as_deref(), keep, paging).await?
    } else {
        let accepts = |fields: &[String]| filter.accepts(fields);
        index::scan_from(storage, &[Listing::Broken.group(&[])], None, floor, accepts, paging).await?
    };
    let views = broken_views(reader, &page.items).await?;
    Ok(page.showing(views))
}

/// Groups by action, step and cause, each with its oldest item.
#[derive(Default)]
struct Causes(BTreeMap<[String; 3], (BrokenGroup, Pointer)>);

impl Causes {
    async fn find(&mut self, storage: &Storage, filter: &BrokenFilter) -> Result<()> {
        // These groups are few, whereas at worst each item has a cause of its own.
        let matching = filter.groups(storage, Listing::Broken).await?;
        room::reserve(GROUP_BYTES * count(&matching)).await?;
        if filter.is_by_error() || matching.is_empty() {
            return filter
                .visit(storage, &matching, |fields, item, error| self.add(fields, &cause_of(error), 1, item))
                .await;
        }
        for Found { fields, group, .. } in filter.groups(storage, Listing::Causes).await? {
            if let Some((oldest, cause)) = group.first.as_deref().and_then(Pointer::read).zip(fields.last()) {
                self.add(&fields, cause, group.count_after, oldest);
            }
        }
        Ok(())
    }

    fn add(&mut self, fields: &[String], cause: &str, count: u64, item: Pointer) {
        let [case_type, queue, action, step, ..] = fields else { return };
        let (group, oldest) = self.0.entry([action, step, cause].map(Into::into)).or_insert_with(|| {
            let (action, step) = (Some(action.clone()).filter(|action| !action.is_empty()), step.clone());
            (BrokenGroup { action, step, error: cause.into(), oldest_at: item.at, ..Default::default() }, item.clone())
        });
        group.count += count;
        group.queues.insert(queue.clone());
        group.types.extend(Some(case_type.clone()).filter(|case_type| !case_type.is_empty()));
        if item.at < group.oldest_at {
            (group.oldest_at, *oldest) = (item.at, item);
        }
    }
}

/// The largest group first.
pub async fn broken_summary(reader: &CaseReader, filter: &BrokenFilter, paging: &Paging) -> Result<Page<BrokenGroup>> {
    let mut causes = Causes::default();
    if let Some(named) = named_broken(reader, filter).await? {
        for item in named.items {
            causes.add(&fields(&item), &cause_of(&item.error), 1, pointer(&item.id, item.at)?);
        }
    } else {
        causes.find(&reader.storage, filter).await?;
    }
    let mut groups: Vec<_> = causes.0.into_values().collect();
    groups.sort_by_key(|(group, _)| std::cmp::Reverse(group.count));
    let mut page = Page::of(groups, paging)?;
    let (mut groups, oldest): (Vec<_>, Vec<_>) = std::mem::take(&mut page.items).into_iter().unzip();
    for (group, item) in groups.iter_mut().zip(broken_views(reader, &oldest).await?.each) {
        group.example = item.map_or_else(|| group.error.clone(), |item| item.error);
    }
    Ok(page.with(groups))
}

/// How many items are broken in each queue. Its cost does not depend on their errors.
pub(super) async fn broken_counts(storage: &Storage) -> Result<BTreeMap<String, u64>> {
    let mut counts = BTreeMap::new();
    for found in BrokenFilter::default().groups(storage, Listing::Broken).await? {
        *counts.entry(found.fields.into_iter().nth(1).unwrap_or_default()).or_default() += found.group.count;
    }
    Ok(counts)
}

/// All that match, oldest first and a page at a time. A page may be empty.
pub(crate) async fn broken_pointers<'a>(
    reader: &'a CaseReader,
    filter: &'a BrokenFilter,
) -> Result<BoxStream<'a, Result<Vec<Pointer>>>> {
    if let Some(named) = named_broken(reader, filter).await? {
        let pages = named.items.chunks(MOST).map(|page| page.iter().map(|item| pointer(&item.id, item.at)).collect());
        return Ok(Box::pin(stream::iter(Vec::from_iter(pages))));
    }
    Ok(Box::pin(stream::try_unfold(Some(filter.floor()), move |after: Option<Option<Vec<u8>>>| async move {
        let Some(after) = after else { return Ok(None) };
        let (storage, prefix) = (&reader.storage, [Listing::Broken.group(&[])]);
        let groups = index::groups(storage, &prefix, None, after.as_deref(), |fields| filter.accepts(fields)).await?;
        room::reserve(GROUP_BYTES * count(&groups).min(MOST)).await?;
        let keys = index::lowest_keys(storage, groups, after, MOST).await?;
        let items = keys.iter().filter_map(|key| Pointer::read_with_error(key));
        let page = items.filter(|(_, error)| filter.accepts_error(error)).map(|(item, _)| item).collect();
        Ok(Some((page, (keys.len() == MOST).then(|| keys.last().cloned()))))
    })))
}

/// Up to `most` of a case's descendants that are broken.
pub(super) async fn broken_descendants(storage: &Storage, case: &CaseId, most: usize) -> Result<Vec<CaseId>> {
    let (below, partition) = (sort_key_below(case), Some(storage.partition_of(&case.into())));
    let groups =
        index::groups(storage, &[Listing::BrokenChildren.group(&[])], partition, Some(&below), |_| true).await?;
    let keys = index::lowest_keys(storage, groups, Some(below.clone()), most).await?;
    Ok(keys.iter().filter(|key| key.starts_with(&below)).filter_map(|key| Pointer::read(key)?.case()).collect())
}

/// The matching items, if the filter names their case or their ids and so needs no index.
async fn named_broken(reader: &CaseReader, filter: &BrokenFilter) -> Result<Option<Page<BrokenView>>> {
    check_type(reader, filter.case_type.as_deref()).await?;
    let mut all = match (&filter.ids, &filter.case) {
        (Some(ids), _) => {
            let distinct: BTreeSet<_> = ids.iter().collect();
            let pointers = distinct.into_iter().map(|id| pointer(id, Instant::MIN)).collect::<Result<Vec<_>>>()?;
            Page::<()>::whole(Vec::new()).showing(broken_views(reader, &pointers).await?)
        }
        (None, Some(case)) => {
            let cases = Vec::from_iter(CaseId::parse(case));
            let Seen { each, left_out } = reader.many(&cases, |case, _| case.broken_views()).await?;
            let mut items: Vec<_> = each.into_iter().flatten().flatten().collect();
            for case in &cases {
                items.extend(reader.set_aside(&case.into()).await?);
            }
            Page { left_out, ..Page::whole(items) }
        }
        (None, None) => return Ok(None),
    };
    all.items.retain(|item| filter.accepts(&fields(item)) && filter.accepts_error(&item.error));
    all.items.retain(|item| filter.since.is_none_or(|since| item.at >= since));
    all.items.retain(|item| filter.case.as_ref().is_none_or(|case| item.case == *case));
    all.items.sort_by_key(|item| item.at);
    Ok(Some(all))
}

async fn broken_views(reader: &CaseReader, pointers: &[Pointer]) -> Result<Seen<BrokenView>> {
    let steps: Vec<_> = pointers.iter().filter(|pointer| pointer.part != Id(0)).cloned().collect();
    let Seen { each, left_out } = read_parts(reader, &steps, |case, id, _| case.broken_view(id)).await?;
    let (mut steps, mut seen) = (each.into_iter(), Seen { each: Vec::new(), left_out });
    for Pointer { record, part, .. } in pointers {
        seen.add(record, if *part == Id(0) { reader.set_aside(record).await } else { Ok(steps.next().flatten()) })?;
    }
    Ok(seen)
}
