//! Finding broken items, and grouping them by cause.

use std::collections::{BTreeMap, BTreeSet};

use casework_calendar::Instant;
use casework_engine::entries::{Listing, Pointer, sort_key_before};
use casework_engine::view::BrokenView;
use casework_engine::{Address, CaseId, Id};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::known::check_type;
use super::parts::read_parts;
use crate::cases::CaseReader;
use crate::error::{Result, invalid};
use crate::page::{Page, Paging, Seen};
use crate::storage::index::{self, Found};
use crate::storage::quarantine::Note;

/// An item must pass every filter that is given.
#[derive(Clone, Debug, Default)]
pub struct BrokenFilter {
    pub case: Option<String>,
    pub case_type: Option<String>,
    pub queue: Option<String>,
    pub action: Option<String>,
    pub step: Option<String>,
    /// A text that the error contains, in capitals or not.
    pub error: Option<String>,
    /// The whole error.
    pub exact_error: Option<String>,
    pub since: Option<Instant>,
    /// An empty list matches nothing.
    pub ids: Option<Vec<String>>,
}

/// Broken items with one cause.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BrokenGroup {
    pub action: Option<String>,
    pub step: String,
    pub error: String,
    pub count: u64,
    pub queues: BTreeSet<String>,
    pub types: BTreeSet<String>,
    #[schema(value_type = String, format = DateTime)]
    pub oldest_at: Instant,
}

impl BrokenFilter {
    /// The fields are the type, queue, action, step and error.
    fn accepts(&self, fields: &[String]) -> bool {
        let exact = [&self.case_type, &self.queue, &self.action, &self.step, &self.exact_error];
        exact.iter().zip(fields).all(|(wanted, found)| wanted.as_ref().is_none_or(|wanted| wanted == found))
            && self.error.as_ref().is_none_or(|part| {
                fields.last().is_some_and(|error| error.to_lowercase().contains(&part.to_lowercase()))
            })
    }

    fn floor(&self) -> Option<Vec<u8>> {
        self.since.map(sort_key_before)
    }
}

fn fields(item: &BrokenView) -> [String; 5] {
    [&item.case_type, &item.queue, item.action.as_ref().unwrap_or(&String::new()), &item.step, &item.error]
        .map(Clone::clone)
}

fn pointer(id: &str, at: Instant) -> Result<Pointer> {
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
    let page = index::scan_from(
        &reader.storage,
        &[Listing::Broken.group(&[])],
        None,
        filter.floor(),
        |fields| filter.accepts(fields),
        paging,
    )
    .await?;
    let views = broken_views(reader, &page.items).await?;
    Ok(page.showing(views))
}

/// The largest group first.
pub async fn broken_summary(reader: &CaseReader, filter: &BrokenFilter, paging: &Paging) -> Result<Page<BrokenGroup>> {
    let counted: Vec<(Vec<String>, u64, Instant)> = match named_broken(reader, filter).await? {
        Some(named) => named.items.iter().map(|item| (fields(item).into(), 1, item.at)).collect(),
        None => {
            let count =
                |found: Found| Some((found.fields, found.group.count_after, Pointer::read(&found.group.first?)?.at));
            broken_groups(reader, filter).await?.into_iter().filter_map(count).collect()
        }
    };
    let mut causes = BTreeMap::new();
    for (fields, count, at) in counted {
        let Ok([case_type, queue, action, step, error]) = <[String; 5]>::try_from(fields) else { continue };
        let group = causes.entry((action.clone(), step.clone(), error.clone())).or_insert_with(|| {
            let action = Some(action).filter(|action| !action.is_empty());
            BrokenGroup {
                action,
                step,
                error,
                count: 0,
                queues: BTreeSet::new(),
                types: BTreeSet::new(),
                oldest_at: at,
            }
        });
        (group.count, group.oldest_at) = (group.count + count, group.oldest_at.min(at));
        group.queues.insert(queue);
        group.types.extend(Some(case_type).filter(|case_type| !case_type.is_empty()));
    }
    let mut groups: Vec<_> = causes.into_values().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.count));
    Page::of(groups, paging)
}

pub(crate) async fn broken_groups(reader: &CaseReader, filter: &BrokenFilter) -> Result<Vec<Found>> {
    index::groups(&reader.storage, &[Listing::Broken.group(&[])], None, filter.floor().as_deref(), |fields| {
        filter.accepts(fields)
    })
    .await
}

pub(crate) async fn all_broken(reader: &CaseReader, filter: &BrokenFilter) -> Result<Vec<Pointer>> {
    match named_broken(reader, filter).await? {
        Some(named) => named.items.iter().map(|item| pointer(&item.id, item.at)).collect(),
        None => {
            index::scan_all(&reader.storage, &broken_groups(reader, filter).await?, filter.floor().as_deref()).await
        }
    }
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
                items.extend(set_aside(reader, &case.into()).await?);
            }
            Page { left_out, ..Page::whole(items) }
        }
        (None, None) => return Ok(None),
    };
    all.items.retain(|item| filter.accepts(&fields(item)) && filter.since.is_none_or(|since| item.at >= since));
    all.items.retain(|item| filter.case.as_ref().is_none_or(|case| item.case == *case));
    all.items.sort_by_key(|item| item.at);
    Ok(Some(all))
}

async fn broken_views(reader: &CaseReader, pointers: &[Pointer]) -> Result<Seen<BrokenView>> {
    let steps: Vec<_> = pointers.iter().filter(|pointer| pointer.part != Id(0)).cloned().collect();
    let Seen { each, left_out } = read_parts(reader, &steps, |case, id, _| case.broken_view(id)).await?;
    let (mut steps, mut seen) = (each.into_iter(), Seen { each: Vec::new(), left_out });
    for Pointer { record, part, .. } in pointers {
        seen.add(record, if *part == Id(0) { set_aside(reader, record).await } else { Ok(steps.next().flatten()) })?;
    }
    Ok(seen)
}

/// The broken item of a record that has been set aside as a whole.
pub(super) async fn set_aside(reader: &CaseReader, address: &Address) -> Result<Option<BrokenView>> {
    Ok(Note::of(&reader.storage, address).await?.map(|note| note.view(address)))
}
