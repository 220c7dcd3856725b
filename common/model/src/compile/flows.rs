//! Flows as wholes: their paths, and the checks that look at all their steps.

use std::collections::{BTreeSet, HashMap};

use super::Compiler;
use super::fields::{Fields, alternatives, elements};
use super::layout::{Layout, Part, Slot};
use super::scope::Scope;
use super::values::{literal_text, stand_in};
use crate::grammar::Section;
use crate::{App, Flow, FlowName, FlowRef, Name, Node, Shape, Step, Template, Var, WaitOn};

/// The step being compiled, and the flow around it.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub scope: Scope<'a>,
    pub flow_path: &'a str,
    pub id: &'a str,
    /// The position of each step of the flow, by id.
    pub positions: &'a HashMap<Name, usize>,
}

/// Escapes as a JSON Pointer does, so that names with slashes in them cannot make two paths the same.
pub(crate) fn join_path(parent: &str, name: &str) -> String {
    format!("{parent}/{}", name.replace('~', "~0").replace('/', "~1"))
}

impl Compiler<'_> {
    pub(super) fn reserve_named_flows(&mut self) {
        self.named_flows = self.each(Section::Flows, |this, name, _| Some(this.add(join_path("flows", name), vec![])));
    }

    pub(super) fn fill_named_flows(&mut self) {
        // Only escalation steps have been compiled so far, and the flows that they run inherit `sla`.
        let escalated = self.flows.iter().flat_map(|flow| &flow.steps).any(|step| !step.shape.flows().is_empty());
        let scope = Scope::case().with(&[Var::Item, Var::Key]).with(if escalated { &[Var::Sla] } else { &[] });
        self.each(Section::Flows, |this, name, node| {
            let position = this.named_flows.get(name)?.0 as usize;
            let path = this.flows[position].path.clone();
            this.flows[position].steps = this.steps(node, &path, scope);
            Some(())
        });
    }

    pub(super) fn inline_flow(&mut self, node: &Node, path: String, scope: Scope) -> FlowRef {
        let steps = self.steps(node, &path, scope);
        self.add(path, steps)
    }

    fn add(&mut self, path: String, steps: Vec<Step>) -> FlowRef {
        self.flows.push(Flow { path, steps });
        FlowRef(self.flows.len() as u32 - 1)
    }

    /// The flow that the key `flow` names.
    pub(super) fn named_flow(&mut self, fields: &Fields, scope: Scope) -> FlowName {
        let name = self.needed(fields, "flow", scope);
        if scope.is_on_page {
            self.data_uses.on_pages.insert(literal_text(&name).map(Name::from));
        }
        match literal_text(&name).and_then(|name| self.named_flows.get(name)) {
            Some(&flow) => FlowName::Fixed(flow),
            None => FlowName::Computed(name),
        }
    }

    /// The flow that `flow` names or that `steps` spells out.
    pub(super) fn either_flow(&mut self, fields: &Fields, path: String, scope: Scope) -> FlowName {
        match self.exactly_one(fields, &["flow", "steps"]) {
            Some(entry) if entry.key.name == "steps" => FlowName::Fixed(self.inline_flow(entry.value, path, scope)),
            Some(_) => self.named_flow(fields, scope),
            None => FlowName::Computed(stand_in()),
        }
    }

    fn steps(&mut self, node: &Node, flow_path: &str, scope: Scope) -> Vec<Step> {
        let (errors_before, mut layout) = (self.errors.len(), Layout::default());
        self.lay_out(elements(node), "", &mut layout);
        let Layout { slots, positions } = layout;
        let all_understood = self.errors.len() == errors_before;
        if self.checking {
            self.written_steps.insert(flow_path.into(), slots.iter().map(|slot| slot.at.clone()).collect());
        }
        let mut scope = scope.in_flow();
        for slot in &slots {
            let Part::Step { shape: Some(shape), .. } = slot.part else { continue };
            match shape.key.name {
                "split_join" | "split_for_each" => scope = scope.with(&[Var::Branches]),
                "call" if shape.value.get("on_error").is_some() => scope = scope.with(&[Var::Error]),
                _ => {}
            }
        }
        let outer_tests = std::mem::take(&mut self.action_tests);
        let mut steps = Vec::with_capacity(slots.len());
        // The first and the last position of each `exclusive` block that has begun and may not be over.
        let mut blocks = Vec::<(usize, usize)>::new();
        for (position, Slot { id, part, .. }) in slots.into_iter().enumerate() {
            blocks.retain(|(_, last)| position <= *last);
            let exclusive = blocks.last().map(|(first, _)| *first);
            let mut step =
                Step { id: id.clone(), when: None, status: None, ticket: None, exclusive, shape: Shape::Nothing };
            if let Part::Step { fields, .. } | Part::LoopStart { fields, .. } | Part::Exclusive { fields, .. } = &part {
                step.when = self.value(fields, "when", scope);
                step.status = self.value(fields, "status", scope);
                step.ticket = self.fixed(fields, "ticket");
                if scope.on_resolve {
                    self.check_suits_resolved_case(fields);
                }
            }
            let site = Site { scope, flow_path, id: &id, positions: &positions };
            let shape = match part {
                Part::Step { shape, .. } => shape.and_then(|shape| self.shape(shape, site)),
                Part::LoopStart { end, tests_first, .. } => Some(Shape::LoopStart { end, tests_first }),
                Part::LoopEnd { start, test } => test.map(|test| self.loop_end(start, test, scope)),
                Part::Exclusive { shape, block, last, .. } => {
                    let around = Vec::from_iter(blocks.iter().map(|&(first, _)| &steps[first]));
                    blocks.push((position, last));
                    Some(self.exclusive(shape, &block, last, &around, scope))
                }
            };
            steps.push(Step { shape: shape.unwrap_or(Shape::Nothing), ..step });
        }
        let tests = std::mem::replace(&mut self.action_tests, outer_tests);
        if self.checking && all_understood && (!scope.cannot_wait || scope.on_resolve) {
            self.check_action_tests(tests, &steps);
        }
        steps
    }

    fn check_suits_resolved_case(&mut self, step: &Fields) {
        for key in ["status", "resolve", "change_stage", "depend_on"] {
            if let Some(entry) = step.entry(key) {
                self.refuse(entry.at, format!("expected no `{key}` in `on_resolve`, as the case is resolved by then"));
            }
        }
    }

    pub(super) fn step_position(&mut self, id: &str, at: &Node, site: Site) -> Option<usize> {
        let position = site.positions.get(id).copied();
        if position.is_none() {
            let suggestion = self.closest(id, site.positions.keys().map(Name::as_str));
            self.not_understood(at, format!("unknown step id `{id}` in this flow"), suggestion);
        }
        position
    }

    fn check_action_tests(&mut self, tests: Vec<(Node, String)>, steps: &[Step]) {
        if tests.is_empty() {
            return;
        }
        let Some(given) = self.actions_given(steps) else { return };
        let offer = match given.len() {
            0 => "it has no assignment or wait".into(),
            1..=12 => format!("expected {}", alternatives(given.iter().map(Name::as_str))),
            many => format!("expected one of its {many} actions"),
        };
        for (node, action) in tests.iter().filter(|(_, action)| !action.is_empty() && !given.contains(action.as_str()))
        {
            let suggestion = self.closest(action, given.iter().map(Name::as_str));
            let message = format!("no step of this flow gives the action `{action}`; {offer}");
            self.refuse_word(node, action, message, suggestion);
        }
    }

    /// Every value that these steps can give to `action`, unless an expression chooses one.
    fn actions_given(&self, steps: &[Step]) -> Option<BTreeSet<Name>> {
        let mut given = BTreeSet::new();
        let mut slas = BTreeSet::new();
        for step in steps {
            let presentation = match &step.shape {
                Shape::Assignment(task) => {
                    given.extend(task.actions.fixed_names()?);
                    &task.presentation
                }
                Shape::Wait(wait) => {
                    let impossible = matches!(&wait.on, WaitOn::Cases(cases) if cases.continue_if_impossible);
                    given.insert(wait.on.key().into());
                    given.extend(wait.allow_continue.then(|| "continue".into()));
                    given.extend(impossible.then(|| "impossible".into()));
                    &wait.presentation
                }
                _ => continue,
            };
            match presentation.sla.as_ref().map(Template::fixed_names) {
                Some(Some(names)) => slas.extend(names.into_iter().map(Some)),
                Some(None) => _ = slas.insert(None),
                None => {}
            }
        }
        let slas: Vec<_> = match slas.contains(&None) {
            true => self.slas.values().collect(),
            false => slas.into_iter().filter_map(|name| self.slas.get(&name?)).collect(),
        };
        for flow in slas.into_iter().flat_map(|sla| sla.escalations()).filter_map(|escalation| escalation.steps) {
            for step in &self.flows[flow.0 as usize].steps {
                if let Shape::Advance(action) = &step.shape {
                    given.insert(literal_text(action)?.into());
                }
            }
        }
        Some(given)
    }
}

/// Puts the flows in order of path, and makes every reference follow.
pub(super) fn sort(app: &mut App) {
    let mut order: Vec<_> = (0..app.flows.len()).collect();
    order.sort_by_key(|&old| &app.flows[old].path);
    let mut moved = vec![FlowRef(0); order.len()];
    for (new, old) in order.into_iter().enumerate() {
        moved[old] = FlowRef(new as u32);
    }
    app.flows.sort_by(|a, b| a.path.cmp(&b.path));

    let mut names: Vec<&mut FlowName> = Vec::new();
    for step in app.flows.iter_mut().flat_map(|flow| &mut flow.steps) {
        match &mut step.shape {
            Shape::Subflow(subflow) => names.push(&mut subflow.flow),
            Shape::SplitJoin(split) => names.extend(split.branches.iter_mut().map(|branch| &mut branch.flow)),
            Shape::SplitForEach(split) => names.push(&mut split.branch.flow),
            _ => {}
        }
    }
    let mut references: Vec<&mut FlowRef> = app.named_flows.values_mut().collect();
    for case_type in app.case_types.values_mut() {
        names.extend(case_type.stages.iter_mut().flat_map(|stage| &mut stage.flows).map(|entry| &mut entry.flow));
        references.extend(case_type.actions.iter_mut().map(|action| &mut action.flow));
        references.extend(&mut case_type.on_resolve);
    }
    for name in names {
        if let FlowName::Fixed(flow) = name {
            references.push(flow);
        }
    }
    for sla in app.slas.values_mut() {
        let milestones = sla.goal.iter_mut().chain(&mut sla.deadline).map(|(_, escalation)| escalation);
        let repeats = sla.passed_deadline.iter_mut().map(|repeats| &mut repeats.escalation);
        references.extend(milestones.chain(repeats).filter_map(|escalation| escalation.steps.as_mut()));
    }
    for reference in references {
        *reference = moved[reference.0 as usize];
    }
}
