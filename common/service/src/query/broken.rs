//! Finding broken items, and grouping them by cause.

use std::collections::{BTreeMap, BTreeSet};

use casework_calendar::Instant;
use casework_engine::entries::{Listing, Pointer, sort_key_before};
use casework_engine::view::BrokenView;
use casework_engine::{CaseId, Id};
use casework_store::RecordId;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::scan::Found;
use crate::error::invalid;
use crate::{Page, Paging, Result, Service};

/// An item must pass every filter that is given.
#[derive(Clone, Debug, Default)]
pub struct BrokenFilter {
    pub case: Option<String>,
    pub case_type: Option<String>,
    pub queue: Option<String>,
    pub action: Option<String>,
    pub step: Option<String>,
    /// A text that the error contains.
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
            && self.error.as_ref().is_none_or(|part| fields.last().is_some_and(|error| error.contains(part)))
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
    Ok(Pointer { at, record: record.into(), part })
}

impl Service {
    /// Oldest first.
    pub async fn broken(&self, filter: &BrokenFilter, paging: &Paging) -> Result<Page<BrokenView>> {
        if let Some(named) = self.named_broken(filter).await? {
            return Page::of(named, paging);
        }
        let page = self
            .scan_from(&[Listing::Broken.group(&[])], None, filter.floor(), |fields| filter.accepts(fields), paging)
            .await?;
        let views = self.broken_views(&page.items).await?;
        Ok(page.with(views))
    }

    /// The largest group first.
    pub async fn broken_summary(&self, filter: &BrokenFilter, paging: &Paging) -> Result<Page<BrokenGroup>> {
        let counted: Vec<(Vec<String>, u64, Instant)> = match self.named_broken(filter).await? {
            Some(named) => named.iter().map(|item| (fields(item).into(), 1, item.at)).collect(),
            None => {
                let count = |found: Found| {
                    Some((found.fields, found.group.count_after, Pointer::read(&found.group.first?)?.at))
                };
                self.broken_groups(filter).await?.into_iter().filter_map(count).collect()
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

    pub(crate) async fn broken_groups(&self, filter: &BrokenFilter) -> Result<Vec<Found>> {
        self.groups(&[Listing::Broken.group(&[])], None, filter.floor().as_deref(), |fields| filter.accepts(fields))
            .await
    }

    pub(crate) async fn all_broken(&self, filter: &BrokenFilter) -> Result<Vec<Pointer>> {
        match self.named_broken(filter).await? {
            Some(named) => named.iter().map(|item| pointer(&item.id, item.at)).collect(),
            None => self.scan_all(&self.broken_groups(filter).await?, filter.floor().as_deref()).await,
        }
    }

    /// The matching items, if the filter names their case or their ids and so needs no index.
    async fn named_broken(&self, filter: &BrokenFilter) -> Result<Option<Vec<BrokenView>>> {
        let mut items = match (&filter.ids, &filter.case) {
            (Some(ids), _) => {
                let distinct: BTreeSet<_> = ids.iter().collect();
                self.broken_views(
                    &distinct.into_iter().map(|id| pointer(id, Instant::MIN)).collect::<Result<Vec<_>>>()?,
                )
                .await?
            }
            (None, Some(case)) => {
                let cases = Vec::from_iter(CaseId::parse(case));
                let mut items =
                    self.read_cases(&cases, |case, _| case.broken_views()).await?.pop().flatten().unwrap_or_default();
                for case in cases {
                    items.extend(self.quarantine_view(&RecordId::from(case.as_str())).await?);
                }
                items
            }
            (None, None) => return Ok(None),
        };
        items.retain(|item| filter.accepts(&fields(item)) && filter.since.is_none_or(|since| item.at >= since));
        items.retain(|item| filter.case.as_ref().is_none_or(|case| item.case == *case));
        items.sort_by_key(|item| item.at);
        Ok(Some(items))
    }

    async fn broken_views(&self, pointers: &[Pointer]) -> Result<Vec<BrokenView>> {
        let mut views = Vec::new();
        for (pointer, view) in pointers.iter().zip(self.read_parts(pointers, |case, id, _| case.broken_view(id)).await?)
        {
            views.extend(if pointer.part == Id(0) { self.quarantine_view(&pointer.record).await? } else { view });
        }
        Ok(views)
    }
}
