//! Worklists, SLAs that are late, and locks.

use casework_calendar::Instant;
use casework_engine::entries::{Listing, Pointer, sort_key_before};
use casework_engine::view::{AssignmentView, Obstacle, OptionsView, SlaState, SlaView};
use casework_engine::{Case, Context, size};
use casework_model::{decompose, normalize};
use casework_store::Partition;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::known::check_type;
use super::parts::{read_parts, read_parts_until_full};
use crate::caller::Caller;
use crate::cases::CaseReader;
use crate::config::Snapshot;
use crate::error::{Result, case_id, invalid};
use crate::page::{Page, Paging, Seen};
use crate::storage::index;

/// An assignment is in a workbasket or with an operator, so naming both lists both. A wait that is in neither is in no list.
#[derive(Clone, Debug, Default)]
pub struct AssignmentFilter {
    pub workbaskets: Vec<String>,
    pub operator: Option<String>,
    pub tasks_only: bool,
}

#[derive(Clone, Debug, Default)]
pub struct SlaFilter {
    /// `past_goal` or `past_deadline`; by default both.
    pub state: Option<SlaState>,
    pub name: Option<String>,
    pub case_type: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = HeldLock)]
pub struct ListedLock {
    pub case: String,
    pub operator: String,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Instant,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ListedAssignment {
    #[serde(flatten)]
    pub assignment: AssignmentView,
    /// Why the caller cannot work on it now.
    pub obstacle: Option<Obstacle>,
}

pub async fn options(reader: &CaseReader, caller: &Caller, id: &str) -> Result<OptionsView> {
    let id = case_id(id)?;
    // A case that can be read although the store does not have it is in the archive.
    let is_archived = reader.storage.head(&(&id).into()).await?.is_none();
    reader.one(&id, |case, cx| case.options(&caller.actor, is_archived, cx)).await
}

/// Most urgent first, then oldest.
pub async fn assignments(
    reader: &CaseReader,
    caller: &Caller,
    filter: &AssignmentFilter,
    paging: &Paging,
) -> Result<Page<ListedAssignment>> {
    let page =
        assignment_pointers(reader, filter, Some(caller).filter(|caller| !caller.is_admin), None, paging).await?;
    let look = |case: &mut Case, id, cx: &Context| {
        let obstacle = case.obstacle(id, &caller.actor, cx)?;
        Ok(case.assignment_view(id, cx)?.map(|assignment| ListedAssignment { assignment, obstacle }))
    };
    let views = read_parts_until_full(reader, &page.items, look, size).await?;
    Ok(page.showing(views))
}

/// With a `member`, only the workbaskets that they may work in count.
pub(crate) async fn assignment_pointers(
    reader: &CaseReader,
    filter: &AssignmentFilter,
    member: Option<&Caller>,
    partition: Option<Partition>,
    paging: &Paging,
) -> Result<Page<Pointer>> {
    let workbaskets = filter.workbaskets.iter().map(|name| ("w", normalize(name)));
    let wanted: Vec<_> = workbaskets.chain(filter.operator.iter().map(|name| ("o", normalize(name)))).collect();
    let mut prefixes: Vec<_> = wanted.iter().flat_map(|(route, name)| spellings(route, name)).collect();
    prefixes.sort_unstable();
    prefixes.dedup_by(|longer, shorter| longer.starts_with(shorter));
    if prefixes.is_empty() {
        prefixes.push(Listing::Assignments.group(&[]));
    }
    let snapshot = reader.config.snapshot();
    let accepts = |fields: &[String]| {
        let [route, name, kind] = fields else { return false };
        let is_open = route != "w" || member.is_none_or(|member| admits(&snapshot, name, member));
        is_open
            && (!filter.tasks_only || kind == "task")
            && (wanted.is_empty() || wanted.contains(&(route, normalize(name))))
    };
    index::scan(&reader.storage, &prefixes, partition, accepts, paging).await
}

fn admits(snapshot: &Snapshot, workbasket: &str, caller: &Caller) -> bool {
    let declared = snapshot.catalog.unpinned.workbaskets.get(&*normalize(workbasket));
    declared.is_none_or(|workbasket| workbasket.admits(&caller.teams))
}

/// The declared workbaskets that the caller may work in.
pub fn own_workbaskets(snapshot: &Snapshot, caller: &Caller) -> Vec<String> {
    let declared = snapshot.catalog.unpinned.workbaskets.keys();
    declared.filter(|name| admits(snapshot, name, caller)).map(ToString::to_string).collect()
}

/// Prefixes of the groups that may have a name's assignments. 0.1.0 stored names as they were typed: with anything after
/// them, with their accents apart, or with a space in front.
fn spellings(route: &str, name: &str) -> [Vec<u8>; 3] {
    [name, &decompose(name), " "].map(|start| {
        let mut prefix = Listing::Assignments.group(&[route, start]);
        prefix.pop();
        prefix
    })
}

/// Each workbasket that holds anything and that the caller may see, with how many assignments.
pub async fn workbaskets(reader: &CaseReader, caller: &Caller) -> Result<std::collections::BTreeMap<String, u64>> {
    let mut counts = std::collections::BTreeMap::new();
    let snapshot = reader.config.snapshot();
    let is_seen =
        |fields: &[String]| caller.is_admin || fields.get(1).is_some_and(|name| admits(&snapshot, name, caller));
    for found in index::groups(&reader.storage, &[Listing::Assignments.group(&["w"])], None, None, is_seen).await? {
        *counts.entry(found.fields.get(1).map(|name| normalize(name).into()).unwrap_or_default()).or_default() +=
            found.group.count;
    }
    Ok(counts)
}

/// The live SLAs that are past their goal or their deadline, earliest deadline first.
pub async fn late_slas(reader: &CaseReader, filter: &SlaFilter, paging: &Paging) -> Result<Page<SlaView>> {
    let state: &[&str] = match filter.state {
        None => &[],
        Some(SlaState::PastGoal) => &["past_goal"],
        Some(SlaState::PastDeadline) => &["past_deadline"],
        Some(_) => {
            return Err(invalid("expected `state` to be past_goal or past_deadline: only late SLAs are listed"));
        }
    };
    check_type(reader, filter.case_type.as_deref()).await?;
    let accepts = |fields: &[String]| {
        [&filter.name, &filter.case_type]
            .iter()
            .zip(fields.iter().skip(1))
            .all(|(wanted, found)| wanted.as_ref().is_none_or(|wanted| wanted == found))
    };
    let page = index::scan(&reader.storage, &[Listing::Slas.group(state)], None, accepts, paging).await?;
    let views = read_parts(reader, &page.items, |case, id, cx| case.sla_view(id, cx)).await?;
    Ok(page.showing(views))
}

/// The locks that operators hold, first to expire first.
pub async fn locks(reader: &CaseReader, operator: Option<&str>, paging: &Paging) -> Result<Page<ListedLock>> {
    let now = reader.config.refresh().await?.now(reader.storage.real_now().await?);
    let operator = operator.map(normalize);
    let live = Some(sort_key_before(now.plus_millis(1)));
    let page = index::scan_from(
        &reader.storage,
        &[Listing::Locks.group(operator.as_deref().as_slice())],
        None,
        live,
        |_| true,
        paging,
    )
    .await?;
    let Seen { each: holders, left_out } =
        read_parts(reader, &page.items, |case, _, cx| Ok(case.lock_view(cx).map(|lock| lock.operator))).await?;
    let lock = |(pointer, operator): (&Pointer, Option<_>)| {
        Some(ListedLock { case: pointer.record.to_string(), operator: operator?, expires_at: pointer.at })
    };
    let each = page.items.iter().zip(holders).map(lock).collect();
    Ok(page.showing(Seen { each, left_out }))
}
