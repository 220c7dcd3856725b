//! Refusing what follows a `depend_on`.
//!
//! An unmet dependency makes the case leave its stage for good, which cancels the stage's flows with their subflows and
//! branches. Spin-offs, flows in other cases and escalations go on, and a case in its dependency stage stays there.

use std::collections::{BTreeMap, BTreeSet};

use super::Compiler;
use super::fields::elements;
use crate::grammar::Section;
use crate::{App, FlowName, FlowRef, Join, Node, Shape, Stage, Step, Then};

/// The flows that may make the case leave its stage, each with the place of a `depend_on` that does it.
type Leaving = BTreeMap<FlowRef, String>;

fn fixed(name: &FlowName) -> Option<FlowRef> {
    if let FlowName::Fixed(flow) = name { Some(*flow) } else { None }
}

/// The flows that a step runs in its own case and waits for.
fn awaited(step: &Step) -> impl Iterator<Item = FlowRef> {
    let is_apart = matches!(&step.shape, Shape::Subflow(subflow) if subflow.spin_off || subflow.in_case.is_some());
    step.shape.flows().into_iter().filter(move |_| !is_apart).filter_map(fixed)
}

fn adds_dependencies(step: &Step) -> bool {
    matches!(&step.shape, Shape::DependOn(list) if list.fixed_names().is_none_or(|names| !names.is_empty()))
}

/// The flows that leaving a stage cancels. A flow that nothing names is taken to be one that an expression chooses.
fn cancelled_flows(app: &App) -> BTreeSet<FlowRef> {
    let (mut left, mut named) = (Vec::new(), BTreeSet::new());
    for case_type in app.case_types.values() {
        for (position, stage) in case_type.stages.iter().enumerate() {
            let flows = stage.flows.iter().filter_map(|entry| fixed(&entry.flow));
            named.extend(flows.clone());
            left.extend(flows.filter(|_| position != case_type.dependency_stage));
        }
    }
    named.extend(app.flows.iter().flat_map(|flow| &flow.steps).flat_map(|step| step.shape.flows()).filter_map(fixed));
    left.extend(app.named_flows.values().filter(|flow| !named.contains(flow)));
    let mut cancelled = BTreeSet::new();
    while let Some(flow) = left.pop() {
        if cancelled.insert(flow) {
            left.extend(app.flow(flow).steps.iter().flat_map(awaited));
        }
    }
    cancelled
}

fn never_runs(what: &str, place: &str) -> String {
    format!(
        "expected nothing in this stage after the `depend_on` at {place}, found {what}, which never runs if a \
         dependency is unmet: move it to the next stage"
    )
}

impl Compiler<'_> {
    pub(super) fn review_dependencies(&mut self, app: &App) {
        let cancelled = cancelled_flows(app);
        let leaving = self.leaving_flows(app, &cancelled);
        for flow in cancelled.into_iter().map(|flow| app.flow(flow)) {
            for (position, step) in flow.steps.iter().enumerate() {
                let Some(at) = self.written_step(flow, position) else { continue };
                let inner = || awaited(step).find_map(|flow| leaving.get(&flow).cloned());
                let Some(place) = adds_dependencies(step).then(|| at.place()).or_else(inner) else { continue };
                if matches!(&step.shape, Shape::SplitForEach(split) if matches!(split.join, Join::Iterate)) {
                    let message = format!(
                        "expected no `join: iterate` around the `depend_on` at {place}, found one, which skips the \
                         other elements once a dependency is unmet: give one `depend_on` the whole list"
                    );
                    self.refuse(&at, message);
                }
                // Nothing is lost with a plain `end`, and only a jump reaches the steps after it.
                let is_plain_end = |next: &Step| {
                    let is_plain = next.when.is_none() && next.status.is_none() && next.ticket.is_none();
                    is_plain && matches!(next.shape, Shape::End { result: None, .. })
                };
                if let Some(next) = self.written_step(flow, position + 1)
                    && !flow.steps.get(position + 1).is_some_and(is_plain_end)
                {
                    self.refuse(&next, never_runs("a step", &place));
                }
            }
        }
        for (name, node) in self.written(Section::CaseTypes) {
            let case_type = &app.case_types[&name];
            let written = ["stages", "alternate_stages"].into_iter().filter_map(|key| node.get(key)).flat_map(elements);
            for (position, (stage, node)) in case_type.stages.iter().zip(written).enumerate() {
                if position != case_type.dependency_stage {
                    self.review_stage(stage, node, &leaving);
                }
            }
        }
    }

    fn leaving_flows(&self, app: &App, among: &BTreeSet<FlowRef>) -> Leaving {
        let (mut callers, mut found) = (vec![Vec::new(); app.flows.len()], Vec::new());
        for &flow in among {
            for (position, step) in app.flow(flow).steps.iter().enumerate() {
                awaited(step).for_each(|inner| callers[inner.0 as usize].push(flow));
                if adds_dependencies(step) {
                    found.extend(self.written_step(app.flow(flow), position).map(|at| (flow, at.place())));
                }
            }
        }
        let mut leaving = Leaving::new();
        while let Some((flow, place)) = found.pop() {
            if leaving.insert(flow, place.clone()).is_none() {
                found.extend(callers[flow.0 as usize].iter().map(|&caller| (caller, place.clone())));
            }
        }
        leaving
    }

    fn review_stage(&mut self, stage: &Stage, node: &Node, leaving: &Leaving) {
        let places: Vec<_> = stage.flows.iter().map(|entry| leaving.get(&fixed(&entry.flow)?)).collect();
        let following = stage.flows.iter().zip(node.get("flows").map(elements).unwrap_or_default()).skip(1);
        for (place, (next, at)) in places.iter().zip(following) {
            if let Some(place) = place.filter(|_| !next.parallel) {
                self.refuse(at, never_runs("a flow", place));
            }
        }
        if let Some((place, at)) = places.iter().flatten().next().zip(node.get("then"))
            && !matches!(stage.then, Then::Next)
        {
            let message = format!(
                "this `then` is passed over if the `depend_on` at {place} has to wait: the case goes on to the next \
                 primary stage"
            );
            self.warn(at, message, None);
        }
    }
}
