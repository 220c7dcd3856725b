//! Finding and showing cases.

use std::collections::BTreeMap;

use casework_calendar::Instant;
use casework_database::Sort;
use casework_engine::entries::{Listing, Pointer, indexed_forms, plain_group};
use casework_engine::view::CaseView;
use casework_engine::{Address, CaseId};
use casework_model::search::Condition;
use casework_model::{Diagram, Highlight, is_resolved, same_name};
use casework_store::Partition;
use futures::stream::{BoxStream, try_unfold};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::search;
use crate::cases::CaseReader;
use crate::cases::remove::archived_children;
use crate::error::{Result, case_id, not_found};
use crate::page::{MOST, Page, Paging};
use crate::storage::Storage;
use crate::storage::index::{self, Found};
use crate::storage::set_aside::{self, Note};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CaseFilter {
    pub case_type: Option<String>,
    pub status: Option<String>,
    pub stage: Option<String>,
    pub parent: Option<String>,
    pub open: Option<bool>,
    pub version: Option<u32>,
    /// Names and values of the types' `index`.
    pub index: Vec<(String, String)>,
    /// With either of these the database answers, and archived cases are found too.
    pub condition: Option<Condition>,
    pub sort: Option<Sort>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Version)]
pub struct VersionView {
    pub version: u32,
    #[schema(value_type = String, format = DateTime)]
    pub deployed_at: Instant,
    pub open_cases: u64,
}

/// A part of the index that holds every case that a filter can match.
struct Source {
    prefixes: Vec<Vec<u8>>,
    partition: Option<Partition>,
}

impl CaseFilter {
    /// The last four fields of every kind of case entry are the type, version, stage and status.
    fn accepts(&self, fields: &[String]) -> bool {
        let Some([case_type, version, stage, status]) = fields.last_chunk() else { return false };
        let is = |wanted: &Option<String>, found: &String| wanted.as_ref().is_none_or(|wanted| wanted == found);
        is(&self.case_type, case_type)
            && is(&self.stage, stage)
            && self.status.as_ref().is_none_or(|wanted| same_name(wanted, status))
            && self.version.is_none_or(|wanted| version.parse() == Ok(wanted))
            && self.open.is_none_or(|open| open != is_resolved(status))
    }

    /// A case must be in all of these.
    fn sources(&self, storage: &Storage) -> Vec<Source> {
        let prefix = |kind: Listing, by: &[&str]| kind.group(&[by, self.case_type.as_deref().as_slice()].concat());
        let partition = self.parent.as_ref().map(|parent| storage.partition_of(&Address::parse(parent)));
        let children = self.parent.iter().map(|parent| vec![prefix(Listing::Children, &[parent])]);
        let indexed = self.index.iter().map(|(name, value)| {
            indexed_forms(value).iter().map(|form| prefix(Listing::Indexed, &[name, form])).collect()
        });
        let mut all: Vec<_> = children.chain(indexed).collect();
        if all.is_empty() {
            all.push(vec![prefix(Listing::Cases, &[])]);
        }
        all.into_iter().map(|prefixes| Source { prefixes, partition }).collect()
    }
}

/// The cases that pass a filter, when they cannot be read from one part of the index a page at a time.
enum Matches {
    Archived(Vec<CaseId>),
    /// Sort keys, in order.
    Keys(Vec<Vec<u8>>),
}

pub async fn case(reader: &CaseReader, id: &str) -> Result<CaseView> {
    let id = case_id(id)?;
    let (mut view, note) = reader.one_with_row(&id, set_aside::ROW, |case, cx| case.view(cx)).await?;
    if note.is_some() {
        view.broken.extend(Note::item(&reader.storage, &(&id).into()).await?);
    }
    Ok(view)
}

/// Oldest first. The index and the cases are read a moment apart, so a case may have moved on by a step.
pub async fn cases(reader: &CaseReader, filter: &CaseFilter, paging: &Paging) -> Result<Page<CaseView>> {
    if filter.is_search() {
        return search::page(reader, filter, paging).await;
    }
    page_of_cases(reader, filter, paging, &mut None).await
}

/// `known` keeps the cases that match, if they had to be worked out all at once, for the next page.
async fn page_of_cases(
    reader: &CaseReader,
    filter: &CaseFilter,
    paging: &Paging,
    known: &mut Option<Matches>,
) -> Result<Page<CaseView>> {
    let sources = filter.sources(&reader.storage);
    if known.is_none() {
        *known = match archived_matches(reader, filter).await? {
            Some(children) => Some(Matches::Archived(children)),
            None if sources.len() > 1 => Some(Matches::Keys(common_keys(reader, filter).await?)),
            None => None,
        };
    }
    let of_cases = |page: Page<Pointer>| {
        let ids = page.items.iter().filter_map(Pointer::case).collect();
        page.with(ids)
    };
    let page = match known {
        Some(Matches::Archived(children)) => Page::of(children.clone(), paging)?,
        Some(Matches::Keys(keys)) => of_cases(paging.page_of(keys)?),
        None => {
            let (Source { prefixes, partition }, accepts) = (&sources[0], |fields: &[String]| filter.accepts(fields));
            of_cases(index::scan(&reader.storage, prefixes, *partition, accepts, paging).await?)
        }
    };
    let views = reader.page(&page.items, |case, cx| case.view(cx)).await?;
    Ok(page.showing(views))
}

/// The matching children of an archived parent, which the index no longer has.
async fn archived_matches(reader: &CaseReader, filter: &CaseFilter) -> Result<Option<Vec<CaseId>>> {
    let Some(parent) = filter.parent.as_deref().and_then(CaseId::parse) else { return Ok(None) };
    if reader.storage.head(&(&parent).into()).await?.is_some() {
        return Ok(None);
    }
    reader.config.refresh().await?;
    let Some(children) = archived_children(reader, &parent).await? else { return Ok(None) };
    let is_for_all = *filter == CaseFilter { parent: filter.parent.clone(), ..CaseFilter::default() };
    if is_for_all && reader.storage.narrowed().is_none() {
        return Ok(Some(children));
    }
    let verdicts = may_match(reader, &children, filter).await?;
    Ok(Some(children.into_iter().zip(verdicts).filter_map(|(child, may)| may.then_some(child)).collect()))
}

/// Whether each case passes a filter. One that cannot be read counts as passing, so that a list says it was left out.
async fn may_match(reader: &CaseReader, cases: &[CaseId], filter: &CaseFilter) -> Result<Vec<bool>> {
    let sources = filter.sources(&reader.storage);
    let is_in = |source: &Source, entry: &[u8]| {
        let group = plain_group(entry.split(|byte| *byte == 0).next().unwrap_or_default());
        source.prefixes.iter().any(|prefix| group.starts_with(prefix))
            && filter.accepts(&casework_engine::entries::fields(group))
    };
    let is_in_all = |all: Vec<Vec<u8>>| sources.iter().all(|source| all.iter().any(|entry| is_in(source, entry)));
    let verdicts = reader.each(cases, |case, _| Ok(is_in_all(case.entries()))).await?;
    let verdict = |read: Result<Option<bool>>| match read {
        Err(error) if error.is_unreadable() => Ok(true),
        read => Ok(read? == Some(true)),
    };
    verdicts.into_iter().map(verdict).collect()
}

/// All the matching cases, oldest first, at most `size` at a time.
pub fn case_pages(reader: CaseReader, filter: CaseFilter, size: usize) -> BoxStream<'static, Result<Page<CaseView>>> {
    if filter.is_search() {
        return search::pages(reader, &filter, size);
    }
    let first = Paging { limit: Some(size), cursor: None };
    Box::pin(try_unfold((reader, filter, None, Some(first)), move |(reader, filter, mut known, paging)| async move {
        let Some(paging) = paging else { return Ok(None) };
        let page = page_of_cases(&reader, &filter, &paging, &mut known).await?;
        let next = page.next.clone().map(|cursor| Paging { cursor: Some(cursor), ..paging });
        Ok(Some((page, (reader, filter, known, next))))
    }))
}

/// The cases that pass a filter with no `parent` or `index`, and when each was created: oldest first, a page at a time.
pub(crate) fn case_ids(reader: &CaseReader, filter: CaseFilter) -> BoxStream<'_, Result<Vec<(CaseId, Instant)>>> {
    let first = Paging { limit: Some(MOST), cursor: None };
    Box::pin(try_unfold((filter, Some(first)), move |(filter, paging)| async move {
        let Some(paging) = paging else { return Ok(None) };
        let (prefixes, accepts) =
            (&filter.sources(&reader.storage)[0].prefixes, |fields: &[String]| filter.accepts(fields));
        let page = index::scan(&reader.storage, prefixes, None, accepts, &paging).await?;
        let next = page.next.map(|cursor| Paging { cursor: Some(cursor), ..paging });
        Ok(Some((page.items.iter().filter_map(|item| Some((item.case()?, item.at))).collect(), (filter, next))))
    }))
}

/// The sort keys of the cases that are in every source. It reads the smallest source whole, and checks its cases
/// against the others.
async fn common_keys(reader: &CaseReader, filter: &CaseFilter) -> Result<Vec<Vec<u8>>> {
    let mut sources = Vec::new();
    for Source { prefixes, partition } in filter.sources(&reader.storage) {
        let groups =
            index::groups(&reader.storage, &prefixes, partition, None, |fields| filter.accepts(fields)).await?;
        sources.push(groups);
    }
    sources.sort_by_key(|groups| groups.iter().map(|found| found.group.count).sum::<u64>());
    let Some((smallest, others)) = sources.split_first() else { return Ok(Vec::new()) };
    let keys = index::all_keys(&reader.storage, smallest, None).await?;
    if others.is_empty() {
        return Ok(keys);
    }
    let mut common = Vec::new();
    for chunk in keys.chunks(2000) {
        let (keys, cases): (Vec<_>, Vec<_>) =
            chunk.iter().filter_map(|key| Some((key, Pointer::read(key)?.case()?))).unzip();
        let verdicts = may_match(reader, &cases, filter).await?;
        common.extend(keys.into_iter().zip(verdicts).filter(|(_, may)| *may).map(|(key, _)| key.clone()));
    }
    Ok(common)
}

/// How many cases there are of each type, version, stage and status.
pub async fn census(reader: &CaseReader) -> Result<BTreeMap<Vec<String>, u64>> {
    let mut counts = BTreeMap::new();
    for Found { fields, group, .. } in
        index::groups(&reader.storage, &[Listing::Cases.group(&[])], None, None, |_| true).await?
    {
        *counts.entry(fields).or_default() += group.count;
    }
    Ok(counts)
}

pub async fn versions(reader: &CaseReader) -> Result<Vec<VersionView>> {
    let (snapshot, census) = futures::try_join!(reader.config.refresh(), census(reader))?;
    let views = (1..).zip(&snapshot.config.deployed_at).map(|(version, deployed_at)| {
        let open = CaseFilter { version: Some(version), open: Some(true), ..CaseFilter::default() };
        let open_cases = census.iter().filter(|(fields, _)| open.accepts(fields)).map(|(_, count)| count).sum();
        VersionView { version, deployed_at: *deployed_at, open_cases }
    });
    Ok(views.collect())
}

/// A case's type as SVG, with its stage and its current steps marked.
pub async fn diagram(reader: &CaseReader, id: &str) -> Result<String> {
    let draw = |case: casework_engine::Case, cx: &casework_engine::Context| {
        let (broken, current): (Vec<_>, Vec<_>) = case.places()?.into_iter().partition(|(.., broken)| *broken);
        let steps = |places: Vec<_>| places.into_iter().map(|(flow, step, _)| (flow, step)).collect();
        let highlight =
            Highlight { stage: case.stage().map(Into::into), current: steps(current), broken: steps(broken) };
        Ok(Diagram::of(cx.catalog.app(case.version())?, case.case_type()).map(|diagram| diagram.svg(&highlight)))
    };
    reader.one(&case_id(id)?, draw).await?.ok_or_else(|| not_found("case", id))
}
