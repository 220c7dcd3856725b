//! Worklists, SLAs that are late, and locks.

use casework_calendar::Instant;
use casework_engine::entries::{Listing, Pointer, sort_key_before};
use casework_engine::view::{AssignmentView, SlaState, SlaView};
use casework_engine::{Case, CaseId, Context, Halt, Id};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::invalid;
use crate::{Page, Paging, Result, Service};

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
pub struct HeldLock {
    pub case: String,
    pub operator: String,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Instant,
}

impl Service {
    /// Most urgent first, then oldest.
    pub async fn assignments(&self, filter: &AssignmentFilter, paging: &Paging) -> Result<Page<AssignmentView>> {
        let page = self.assignment_pointers(filter, paging).await?;
        let views = self.read_parts(&page.items, |case, id, cx| case.assignment_view(id, cx)).await?;
        Ok(page.with(views.into_iter().flatten().collect()))
    }

    pub(crate) async fn assignment_pointers(
        &self,
        filter: &AssignmentFilter,
        paging: &Paging,
    ) -> Result<Page<Pointer>> {
        let workbaskets = filter.workbaskets.iter().map(|name| Listing::Assignments.group(&["w", name]));
        let mut prefixes: Vec<_> =
            workbaskets.chain(filter.operator.iter().map(|name| Listing::Assignments.group(&["o", name]))).collect();
        prefixes.sort_unstable();
        prefixes.dedup();
        if prefixes.is_empty() {
            prefixes.push(Listing::Assignments.group(&[]));
        }
        self.scan(
            &prefixes,
            None,
            |fields| !filter.tasks_only || fields.last().is_some_and(|kind| kind == "task"),
            paging,
        )
        .await
    }

    /// Each workbasket that holds anything, with how many assignments.
    pub async fn workbaskets(&self) -> Result<std::collections::BTreeMap<String, u64>> {
        let mut counts = std::collections::BTreeMap::new();
        for found in self.groups(&[Listing::Assignments.group(&["w"])], None, None, |_| true).await? {
            *counts.entry(found.fields.get(1).cloned().unwrap_or_default()).or_default() += found.group.count;
        }
        Ok(counts)
    }

    /// The live SLAs that are past their goal or their deadline, earliest deadline first.
    pub async fn late_slas(&self, filter: &SlaFilter, paging: &Paging) -> Result<Page<SlaView>> {
        let state: &[&str] = match filter.state {
            None => &[],
            Some(SlaState::PastGoal) => &["past_goal"],
            Some(SlaState::PastDeadline) => &["past_deadline"],
            Some(_) => {
                return Err(invalid("expected `state` to be past_goal or past_deadline: only late SLAs are listed"));
            }
        };
        let accepts = |fields: &[String]| {
            [&filter.name, &filter.case_type]
                .iter()
                .zip(fields.iter().skip(1))
                .all(|(wanted, found)| wanted.as_ref().is_none_or(|wanted| wanted == found))
        };
        let page = self.scan(&[Listing::Slas.group(state)], None, accepts, paging).await?;
        let views = self.read_parts(&page.items, |case, id, _| case.sla_view(id)).await?;
        Ok(page.with(views.into_iter().flatten().collect()))
    }

    /// The locks that operators hold, first to expire first.
    pub async fn locks(&self, operator: Option<&str>, paging: &Paging) -> Result<Page<HeldLock>> {
        let now = self.refresh().await?.now(self.real_now().await?);
        let live = Some(sort_key_before(now.plus_millis(1)));
        let page = self.scan_from(&[Listing::Locks.group(operator.as_slice())], None, live, |_| true, paging).await?;
        let holders =
            self.read_parts(&page.items, |case, _, cx| Ok(case.lock_view(cx).map(|lock| lock.operator))).await?;
        let held = |(pointer, operator): (&Pointer, Option<_>)| {
            Some(HeldLock { case: pointer.record.to_string(), operator: operator?, expires_at: pointer.at })
        };
        let locks = page.items.iter().zip(holders).filter_map(held).collect();
        Ok(page.with(locks))
    }

    /// Looks at the parts of cases that index entries point to, reading each case once. `None` for one that is gone.
    pub(crate) async fn read_parts<T>(
        &self,
        pointers: &[Pointer],
        look: impl Fn(&Case, Id, &Context) -> Result<Option<T>, Halt>,
    ) -> Result<Vec<Option<T>>> {
        let mut by_case = std::collections::BTreeMap::<CaseId, Vec<usize>>::new();
        for (position, case) in pointers.iter().enumerate().filter_map(|(at, pointer)| Some((at, pointer.case()?))) {
            by_case.entry(case).or_default().push(position);
        }
        let parts_of = |case: Case, cx: &Context| {
            let (mut parts, mut pages) = (Vec::new(), Vec::new());
            for &position in by_case.get(case.id()).into_iter().flatten() {
                match look(&case, pointers[position].part, cx) {
                    Err(Halt::Need(casework_engine::Need::Pages(wanted))) => pages.extend(wanted),
                    part => parts.push((position, part?)),
                }
            }
            casework_engine::paged::need(pages).map(|()| parts)
        };
        let mut parts: Vec<_> = pointers.iter().map(|_| None).collect();
        let cases: Vec<_> = by_case.keys().cloned().collect();
        for (position, part) in self.read_cases(&cases, parts_of).await?.into_iter().flatten().flatten() {
            parts[position] = part;
        }
        Ok(parts)
    }
}
