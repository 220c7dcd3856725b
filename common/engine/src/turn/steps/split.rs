//! Split Join and Split For Each: starting branches, and going on exactly once.
//!
//! The flow keeps counts, so the end of one branch touches that branch and no other.

use casework_model::{Branch, Join, Name, Segment, Shape, SplitForEach, SplitJoin, Template};
use serde_json::Value;

use super::Next;
use super::subflow::params;
use crate::case::parts::{Ended, Flow, FlowItem, FlowState, Locals, Owner, Split, Work};
use crate::error::{attempt, invalid, within};
use crate::json::size;
use crate::turn::Turn;
use crate::turn::children::elements;
use crate::turn::eval::Eval;
use crate::turn::flows::missing;
use crate::{Id, Json, Result};

/// A split's join, and its `exit_when`.
pub(in crate::turn) fn join_of(shape: &Shape) -> Option<(&Join, Option<&Template>)> {
    match shape {
        Shape::SplitJoin(split) => Some((&split.join, None)),
        Shape::SplitForEach(split) => Some((&split.join, split.exit_when.as_ref())),
        _ => None,
    }
}

impl Turn<'_> {
    pub(super) fn enter_split_join(&mut self, flow: Id, split: &SplitJoin) -> Result<Next> {
        let eval = self.in_flow(flow)?;
        let mut branches = Vec::new();
        for (position, branch) in split.branches.iter().enumerate() {
            if eval.holds(branch.when.as_ref(), true)? {
                let key = if branch.key.is_some() { eval.json(branch.key.as_ref())? } else { Json(position.into()) };
                let locals = Locals { key, ..self.inherit(flow, branch.page.as_ref(), Json::default())? };
                branches.push(self.plan_branch(flow, eval, branch, locals)?);
            }
        }
        self.split(flow, branches, &split.join)
    }

    pub(super) fn enter_split_for_each(&mut self, flow: Id, split: &SplitForEach) -> Result<Next> {
        let (eval, over) = (self.in_flow(flow)?, &split.over);
        let collection = self.read(flow, over)?.cloned();
        let collection =
            collection.ok_or_else(|| invalid(format!("expected a list or a map at {over}, found nothing")))?;
        let mut elements = elements(collection)?;
        if let Some(keys) = &split.keys {
            elements = select(elements, &eval.names(keys, "a key")?, split.exact);
        }

        let (at, mut seen) = (self.locate(flow, over)?, self.flow(flow)?.locals.clone());
        let (mut branches, mut bytes) = (Vec::new(), 0);
        for (key, element) in elements {
            let segment = match &key {
                Value::String(key) => Segment::Key(key.into()),
                index => Segment::Index(index.as_u64().unwrap_or_default() as u32),
            };
            seen.item = match &at {
                Some(at) => FlowItem::Page { at: [at.as_slice(), &[segment]].concat(), was: Json(element) },
                None => FlowItem::Loose(Json(element)),
            };
            seen.key = Json(key);
            if eval.with(&seen).holds(split.branch.when.as_ref(), true)? {
                within(branches.len() + 1, self.cx.limits.branches, "branches", "branches in a split")?;
                let (item, key, escalation) = (seen.item.clone(), seen.key.clone(), seen.escalation.clone());
                let locals = Locals { item, key, escalation, ..Locals::default() };
                let branch = self.plan_branch(flow, eval.with(&seen), &split.branch, locals)?;
                bytes += size(&branch.locals.params.0);
                within(bytes, self.cx.limits.batch_bytes, "batch_bytes", "bytes of `params` for a split's branches")?;
                branches.push(branch);
            }
        }
        self.split(flow, branches, &split.join)
    }

    fn plan_branch(&self, flow: Id, eval: Eval, branch: &Branch, locals: Locals) -> Result<Flow> {
        let parent = self.flow(flow)?;
        let (copied, depth) =
            if branch.inline { (&parent.locals.params, parent.depth) } else { (&locals.params, self.deeper(flow)?) };
        let locals = Locals { params: params(eval, branch.params.as_ref(), copied)?, ..locals };
        Ok(Flow {
            state: FlowState::Unstarted,
            ..Flow::new(eval.flow(&branch.flow)?, Owner::Split(flow), locals, depth)
        })
    }

    fn split(&mut self, flow: Id, branches: Vec<Flow>, join: &Join) -> Result<Next> {
        let (mut missing, mut status) = (0, None);
        if let Join::Count { count, status: wanted, .. } = join {
            let eval = self.in_flow(flow)?;
            missing = eval.whole(count, "the join's `count`")?;
            status = eval.normal_name(wanted.as_ref(), "a flow status")?;
        }
        let first = Id(self.case.last_id + 1);
        let split = Split { first, total: branches.len() as u64, started: 0, ended: 0, missing, status };
        self.forget_branches(flow)?;
        if (branches.is_empty() || matches!(join, Join::Count { .. })) && self.is_joined(flow, &split, join, None)? {
            return Ok(Next::GoOn);
        }
        for branch in branches {
            let id = self.case.next_id();
            self.case.flows.insert(id, branch)?;
        }
        self.flow_mut(flow)?.state = FlowState::Split(Box::new(split));
        self.run.stack.push(Work::Branch { flow, first });
        Ok(Next::Wait)
    }

    pub(in crate::turn) fn start_branch(&mut self, flow: Id, first: Id) -> Result<()> {
        let Some(Flow { state: FlowState::Split(split), .. }) = self.case.flows.get_mut(&flow)? else { return Ok(()) };
        if split.first != first || split.started == split.total {
            return Ok(());
        }
        let branch = Id(first.0 + split.started);
        split.started += 1;
        if !matches!(join_of(&self.step_of(flow)?.shape), Some((Join::Iterate, _))) {
            self.run.stack.push(Work::Branch { flow, first });
        }
        self.move_flow(branch, |first| first)
    }

    pub(in crate::turn) fn branch_ended(&mut self, flow: Id, branch: Locals, status: Name, result: Json) -> Result<()> {
        let (join, exit_when) = join_of(&self.step_of(flow)?.shape).ok_or_else(|| missing("a split in flow", flow))?;
        let FlowState::Split(split) = &mut self.flow_mut(flow)?.state else {
            return Err(missing("a split in flow", flow));
        };
        split.ended += 1;
        if split.status.as_ref().is_none_or(|wanted| casework_model::same_name(wanted, &status)) {
            split.missing = split.missing.saturating_sub(1);
        }
        let split = split.clone();
        self.case.ended.insert((flow, split.ended), Ended { key: branch.key.clone(), status, result })?;
        match attempt(self.is_joined(flow, &split, join, exit_when.map(|condition| (condition, branch))))? {
            Ok(true) => self.interrupt(flow).and_then(|()| self.go_on(flow)),
            Ok(false) if matches!(join, Join::Iterate) => self.start_branch(flow, split.first),
            Ok(false) => Ok(()),
            Err(error) => self.break_flow(flow, error),
        }
    }

    /// Whether the flow goes on. A join that can no longer be met is refused, unless it says to continue.
    /// `exit` is an `exit_when`, and the branch whose element it sees.
    fn is_joined(&self, flow: Id, split: &Split, join: &Join, exit: Option<(&Template, Locals)>) -> Result<bool> {
        let (eval, none_left) = (self.in_flow(flow)?, split.ended == split.total);
        let (met, continue_if_unmet) = match join {
            Join::All => return Ok(none_left),
            Join::Any => return Ok(true),
            Join::Iterate => {
                let Some((condition, branch)) = exit.filter(|_| !none_left) else { return Ok(none_left) };
                let seen = Locals { item: branch.item, key: branch.key, ..self.flow(flow)?.locals.clone() };
                return eval.with(&seen).holds(Some(condition), false);
            }
            Join::Count { continue_if_unmet, .. } => (split.missing == 0, continue_if_unmet),
            Join::When { condition, continue_if_unmet } => (eval.holds(Some(condition), false)?, continue_if_unmet),
        };
        if met || !none_left || *continue_if_unmet {
            return Ok(met || none_left);
        }
        let wanted = match (join, &split.status) {
            (Join::Count { .. }, Some(status)) => format!("{} more to end as {status}", split.missing),
            (Join::Count { .. }, None) => format!("{} more to end", split.missing),
            _ => "its `when` to come true".into(),
        };
        Err(invalid(format!("the join is unmet and no branch is left: expected {wanted}")))
    }
}

/// The elements that `keys` picks, in the order of the keys, each once.
fn select(elements: Vec<(Value, Value)>, keys: &[Name], exact: bool) -> Vec<(Value, Value)> {
    let ranks: std::collections::BTreeMap<_, _> =
        keys.iter().enumerate().map(|(rank, key)| (key.as_str(), rank)).collect();
    let rank = |key: &Value| {
        let text = key.as_str().map_or_else(|| key.to_string(), Into::into);
        if exact {
            ranks.get(text.as_str()).copied()
        } else {
            keys.iter().position(|wanted| text.contains(wanted.as_str()))
        }
    };
    let mut picked: Vec<_> = elements.into_iter().filter_map(|element| Some((rank(&element.0)?, element))).collect();
    picked.sort_by_key(|(rank, _)| *rank);
    picked.into_iter().map(|(_, element)| element).collect()
}
