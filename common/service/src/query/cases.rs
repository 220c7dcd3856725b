//! Finding and showing cases.

use std::collections::BTreeMap;

use casework_calendar::Instant;
use casework_engine::entries::{Listing, Pointer, indexed_value};
use casework_engine::view::CaseView;
use casework_engine::{CaseId, Version};
use casework_model::{Diagram, Highlight, is_resolved};
use casework_store::Partition;
use futures::stream::{Stream, try_unfold};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::scan::Found;
use crate::error::{case_id, not_found};
use crate::{Page, Paging, Result, Service};

#[derive(Clone, Debug, Default)]
pub struct CaseFilter {
    pub case_type: Option<String>,
    pub status: Option<String>,
    pub stage: Option<String>,
    pub parent: Option<String>,
    pub open: Option<bool>,
    pub version: Option<u32>,
    /// Names and values of the types' `index`.
    pub index: Vec<(String, String)>,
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
    prefix: Vec<u8>,
    partition: Option<Partition>,
}

impl CaseFilter {
    /// The last four fields of every kind of case entry are the type, version, stage and status.
    fn accepts(&self, fields: &[String]) -> bool {
        let Some([case_type, version, stage, status]) = fields.last_chunk() else { return false };
        let is = |wanted: &Option<String>, found: &String| wanted.as_ref().is_none_or(|wanted| wanted == found);
        is(&self.case_type, case_type)
            && is(&self.stage, stage)
            && is(&self.status, status)
            && self.version.is_none_or(|wanted| version.parse() == Ok(wanted))
            && self.open.is_none_or(|open| open != is_resolved(status))
    }

    /// A case must be in all of these.
    fn sources(&self, service: &Service) -> Vec<Source> {
        let source = |kind: Listing, by: &[&str], partition| Source {
            prefix: kind.group(&[by, self.case_type.as_deref().as_slice()].concat()),
            partition,
        };
        let partition = self.parent.as_ref().map(|parent| service.partition_of(parent));
        let children = self.parent.iter().map(|parent| source(Listing::Children, &[parent], partition));
        let indexed =
            self.index.iter().map(|(name, value)| source(Listing::Indexed, &[name, &indexed_value(value)], partition));
        let sources: Vec<_> = children.chain(indexed).collect();
        if sources.is_empty() { vec![source(Listing::Cases, &[], None)] } else { sources }
    }
}

fn ids(pointers: &[Pointer]) -> Vec<CaseId> {
    pointers.iter().filter_map(Pointer::case).collect()
}

impl Service {
    pub async fn case(&self, id: &str) -> Result<CaseView> {
        let (id, record) = (case_id(id)?, id.into());
        let (view, aside) =
            futures::join!(self.read_case(&id, |case, cx| case.view(cx)), self.quarantine_view(&record));
        let mut view = view?.ok_or_else(|| not_found("case", id.as_str()))?;
        view.broken.extend(aside?);
        Ok(view)
    }

    /// Oldest first. The index and the cases are read a moment apart, so a case may have moved on by a step.
    pub async fn cases(&self, filter: &CaseFilter, paging: &Paging) -> Result<Page<CaseView>> {
        let page = match (self.archived_matches(filter).await?, filter.sources(self).as_slice()) {
            (Some(children), _) => Page::of(children, paging)?,
            (None, sources) => {
                let page = match sources {
                    [source] => self.scan_source(source, filter, paging).await?,
                    _ => paging.page_of(&self.common_keys(filter).await?)?,
                };
                let ids = ids(&page.items);
                page.with(ids)
            }
        };
        let views = self.read_cases(&page.items, |case, cx| case.view(cx)).await?;
        Ok(page.with(views.into_iter().flatten().collect()))
    }

    /// The matching children of an archived parent, which the index no longer has.
    async fn archived_matches(&self, filter: &CaseFilter) -> Result<Option<Vec<CaseId>>> {
        let Some(parent) = filter.parent.as_deref().and_then(CaseId::parse) else { return Ok(None) };
        let Some(children) = self.children_in_archive_only(&parent).await? else { return Ok(None) };
        let CaseFilter { case_type: None, status: None, stage: None, open: None, version: None, index, .. } = filter
        else {
            return self.matching(children, filter).await.map(Some);
        };
        if index.is_empty() { Ok(Some(children)) } else { self.matching(children, filter).await.map(Some) }
    }

    async fn matching(&self, cases: Vec<CaseId>, filter: &CaseFilter) -> Result<Vec<CaseId>> {
        let sources = filter.sources(self);
        let is_in = |source: &Source, entry: &[u8]| {
            let group = entry.split(|byte| *byte == 0).next().unwrap_or_default();
            group.starts_with(&source.prefix) && filter.accepts(&casework_engine::entries::fields(group))
        };
        let is_in_all = |all: Vec<Vec<u8>>| sources.iter().all(|source| all.iter().any(|entry| is_in(source, entry)));
        let verdicts = self.read_cases(&cases, |case, _| Ok(is_in_all(case.entries()))).await?;
        Ok(cases.into_iter().zip(verdicts).filter(|(_, is)| *is == Some(true)).map(|(case, _)| case).collect())
    }

    /// All the matching cases, oldest first, at most `size` at a time.
    pub fn case_pages(self, filter: CaseFilter, size: usize) -> impl Stream<Item = Result<Vec<CaseView>>> + Send {
        let first = Paging { limit: Some(size), cursor: None };
        // What several sources have in common is worked out once, rather than for each page.
        try_unfold((self, filter, None, Some(first)), move |(service, filter, mut common, paging)| async move {
            let Some(paging) = paging else { return Ok(None) };
            let page = match (filter.sources(&service).as_slice(), &mut common) {
                ([source], _) => service.scan_source(source, &filter, &paging).await?,
                (_, None) => paging.page_of(common.insert(service.common_keys(&filter).await?))?,
                (_, Some(keys)) => paging.page_of(keys)?,
            };
            let views = service.read_cases(&ids(&page.items), |case, cx| case.view(cx)).await?;
            let next = page.next.map(|cursor| Paging { cursor: Some(cursor), ..paging });
            Ok(Some((views.into_iter().flatten().collect(), (service, filter, common, next))))
        })
    }

    async fn scan_source(&self, source: &Source, filter: &CaseFilter, paging: &Paging) -> Result<Page<Pointer>> {
        self.scan(std::slice::from_ref(&source.prefix), source.partition, |fields| filter.accepts(fields), paging).await
    }

    pub(crate) async fn all_cases(&self, filter: &CaseFilter) -> Result<Vec<CaseId>> {
        Ok(self.common_keys(filter).await?.iter().filter_map(|key| Pointer::read(key)?.case()).collect())
    }

    /// The sort keys of the cases that are in every source. It reads the smallest source whole, and checks its cases
    /// against the others.
    async fn common_keys(&self, filter: &CaseFilter) -> Result<Vec<Vec<u8>>> {
        let mut sources = Vec::new();
        for Source { prefix, partition } in filter.sources(self) {
            let groups =
                self.groups(std::slice::from_ref(&prefix), partition, None, |fields| filter.accepts(fields)).await?;
            sources.push((groups, prefix));
        }
        sources.sort_by_key(|(groups, _)| groups.iter().map(|found| found.group.count).sum::<u64>());
        let Some(((smallest, _), others)) = sources.split_first() else { return Ok(Vec::new()) };
        let keys = self.all_keys(smallest, None).await?;
        if others.is_empty() {
            return Ok(keys);
        }
        let is_in_all = |entries: Vec<Vec<u8>>| {
            others.iter().all(|(_, prefix)| entries.iter().any(|entry| entry.starts_with(prefix)))
        };
        let mut common = Vec::new();
        for chunk in keys.chunks(2000) {
            let (keys, cases): (Vec<_>, Vec<_>) =
                chunk.iter().filter_map(|key| Some((key, Pointer::read(key)?.case()?))).unzip();
            let verdicts = self.read_cases(&cases, |case, _| Ok(is_in_all(case.entries()))).await?;
            common
                .extend(keys.into_iter().zip(verdicts).filter(|(_, is)| *is == Some(true)).map(|(key, _)| key.clone()));
        }
        Ok(common)
    }

    /// How many cases there are of each type, version, stage and status.
    pub async fn census(&self) -> Result<BTreeMap<Vec<String>, u64>> {
        let mut counts = BTreeMap::new();
        for Found { fields, group, .. } in self.groups(&[Listing::Cases.group(&[])], None, None, |_| true).await? {
            *counts.entry(fields).or_default() += group.count;
        }
        Ok(counts)
    }

    pub async fn versions(&self) -> Result<Vec<VersionView>> {
        let (snapshot, census) = futures::try_join!(self.refresh(), self.census())?;
        let views = (1..).zip(&snapshot.config.versions).map(|(version, (deployed_at, _))| {
            let open = CaseFilter { version: Some(version), open: Some(true), ..CaseFilter::default() };
            let open_cases = census.iter().filter(|(fields, _)| open.accepts(fields)).map(|(_, count)| count).sum();
            VersionView { version, deployed_at: *deployed_at, open_cases }
        });
        Ok(views.collect())
    }

    /// A case's type as SVG, with its stage and its current steps marked.
    pub async fn diagram(&self, id: &str) -> Result<String> {
        let draw = |case: casework_engine::Case, cx: &casework_engine::Context| {
            let (broken, current): (Vec<_>, Vec<_>) = case.places()?.into_iter().partition(|(.., broken)| *broken);
            let steps = |places: Vec<_>| places.into_iter().map(|(flow, step, _)| (flow, step)).collect();
            let highlight =
                Highlight { stage: case.stage().map(Into::into), current: steps(current), broken: steps(broken) };
            let version: Version = case.version();
            Ok(Diagram::of(cx.catalog.app(version)?, case.case_type()).map(|diagram| diagram.svg(&highlight)))
        };
        self.read_case(&case_id(id)?, draw).await?.flatten().ok_or_else(|| not_found("case", id))
    }
}
