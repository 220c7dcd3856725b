//! Looking for a cycle of dependencies, through the cases that exist and those that a stored plan is bound to create.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use casework_engine::CaseId;

use super::CaseReader;
use super::create::planned_dependencies;
use crate::error::{Error, Result};

/// Follows unsatisfied dependencies from some cases, and gives for one of them a path to `target`, if any has one.
pub(super) async fn paths_to(
    reader: &CaseReader,
    target: &CaseId,
    from: Vec<CaseId>,
) -> Result<BTreeMap<CaseId, Option<Vec<CaseId>>>> {
    let reader = &reader.seeing_all();
    let mut paths: BTreeMap<_, _> = from.iter().map(|case| (case.clone(), None)).collect();
    let mut reached_from: BTreeMap<CaseId, Option<CaseId>> = from.iter().map(|case| (case.clone(), None)).collect();
    let (mut frontier, mut planned) = (from, None);
    while !frontier.is_empty() && !reached_from.contains_key(target) {
        let blockers = reader.each(&frontier, |case, _| case.blockers()).await?;
        // The cases are read again after the plans, so one whose plan has just been finished is found too.
        if planned.is_none() && blockers.iter().any(|read| matches!(read, Ok(None))) {
            planned = Some(planned_dependencies(&reader.storage).await?);
            continue;
        }
        for (case, blockers) in std::mem::take(&mut frontier).into_iter().zip(blockers) {
            let blockers = if let Err(Error::Damaged { .. }) = blockers { None } else { blockers? };
            for blocker in blockers.or_else(|| planned.as_mut()?.remove(&case)).into_iter().flatten() {
                if let Entry::Vacant(new) = reached_from.entry(blocker.clone()) {
                    new.insert(Some(case.clone()));
                    frontier.push(blocker);
                }
            }
        }
    }
    let end = reached_from.contains_key(target).then(|| target.clone());
    let mut path: Vec<_> = std::iter::successors(end, |case| reached_from.get(case).cloned().flatten()).collect();
    path.reverse();
    if let Some(start) = path.first() {
        paths.insert(start.clone(), Some(path));
    }
    Ok(paths)
}
