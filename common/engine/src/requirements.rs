//! Reading a list of dependencies, and ordering cases that are created together.
//!
//! Nothing can depend on a case before it exists, so at creation a cycle can only lie among those.

use std::collections::BTreeMap;

use casework_model::{Limits, Name};
use serde_json::Value;

use crate::error::{invalid, within};
use crate::names::{expected, normal_name_in, one_or_more, resolved_status};
use crate::{Birth, CaseId, Refusal, Rejection, Requirement, Result, Standing};

/// Reads a `depends_on`. `sibling` gives the case that a key stands for, if any.
pub fn read_requirements(
    list: &Value,
    limits: &Limits,
    sibling: impl Fn(&str) -> Option<CaseId>,
) -> Result<Vec<Requirement>> {
    let entries = one_or_more(list);
    within(entries.len(), limits.dependencies, "dependencies", "dependencies of a case")?;
    let (mut positions, mut requirements) = (BTreeMap::new(), Vec::<Requirement>::new());
    for entry in entries {
        let malformed = || expected("a dependency to be a case's id or {case, status}", entry);
        let (case, status) = match entry {
            Value::Object(map) if map.keys().all(|key| key == "case" || key == "status") => {
                (map.get("case").ok_or_else(malformed)?, map.get("status").filter(|status| !status.is_null()))
            }
            entry => (entry, None),
        };
        let text = match case {
            Value::String(text) => text.clone(),
            Value::Number(number) => casework_model::number_text(number),
            _ => return Err(malformed()),
        };
        let case = sibling(&text).or_else(|| CaseId::parse(&text)).ok_or_else(|| unknown_case(&text))?;
        let status = status.map(|status| resolved_status(&normal_name_in(status, "a status")?)).transpose()?;
        let position = *positions.entry(case.clone()).or_insert(requirements.len());
        match requirements.get_mut(position) {
            None => requirements.push(Requirement { case, status }),
            Some(earlier) if earlier.status.is_none() => earlier.status = status,
            Some(earlier) if status.is_none() || status == earlier.status => {}
            Some(_) => return Err(invalid(format!("expected one status for the dependency {case}, found two"))),
        }
    }
    Ok(requirements)
}

fn unknown_case(case: &str) -> Rejection {
    let case = crate::json::shorten(case.into(), 200);
    Refusal::Invalid.because(format!("expected a case that exists, found no case {case:?}"))
}

impl Standing {
    /// The status of a dependency, if it is resolved.
    pub fn of_dependency(&self, case: &CaseId) -> Result<Option<Name>, Rejection> {
        match self {
            Self::Absent => Err(unknown_case(case.as_str())),
            Self::Open => Ok(None),
            Self::Resolved(status) => Ok(Some(status.clone())),
        }
    }
}

pub(crate) fn cycle<'a>(path: impl Iterator<Item = &'a CaseId>) -> Rejection {
    let mut path: Vec<_> = path.map(CaseId::as_str).collect();
    if path.len() > 24 {
        path.splice(12..path.len() - 8, ["…"]);
    }
    Refusal::Invalid.because(format!("the dependencies form a cycle: {}", path.join(" -> ")))
}

/// Positions of cases created together, each after those of them that it depends on. Refuses a cycle with its path.
pub fn creation_order(births: &[Birth]) -> Result<Vec<usize>, Rejection> {
    if births.iter().all(|birth| birth.depends_on.is_empty()) {
        return Ok((0..births.len()).collect());
    }
    let positions: BTreeMap<_, _> = births.iter().enumerate().map(|(position, birth)| (&birth.id, position)).collect();
    let (mut entered, mut placed) = (vec![false; births.len()], vec![false; births.len()]);
    let mut order = Vec::with_capacity(births.len());
    for root in 0..births.len() {
        let mut path = Vec::new();
        let mut next = Some(root);
        while next.is_some() || !path.is_empty() {
            if let Some(position) = next.take().filter(|position| !placed[*position]) {
                if std::mem::replace(&mut entered[position], true) {
                    let circle = path.iter().map(|(on, _)| *on).skip_while(|on| *on != position).chain([position]);
                    return Err(cycle(circle.map(|on| &births[on].id)));
                }
                path.push((position, births[position].depends_on.iter()));
            }
            let Some((position, rest)) = path.last_mut() else { break };
            next = rest.find_map(|(requirement, _)| positions.get(&requirement.case).copied());
            if next.is_none() {
                placed[*position] = true;
                order.push(*position);
                path.pop();
            }
        }
    }
    Ok(order)
}
