//! Flows as wholes: their paths, their step ids, and the checks that look at all their steps.

use std::collections::{BTreeSet, HashMap};

use super::Compiler;
use super::fields::{Entry, Fields, alternatives, elements};
use super::scope::Scope;
use super::values::{literal_text, stand_in};
use crate::grammar::{STEP, Section, is_shape};
use crate::{App, Flow, FlowName, FlowRef, Name, Node, Shape, Step, Var, WaitOn};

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
        if self.checking {
            self.written_steps.insert(flow_path.into(), elements(node).to_vec());
        }
        let errors_before = self.errors.len();
        let written: Vec<_> = elements(node).iter().map(|step| self.record(step, &STEP)).collect();
        let shapes: Vec<_> = written.iter().map(|fields| self.shape_key(fields)).collect();
        let all_understood = self.errors.len() == errors_before;
        let mut scope = scope.in_flow();
        for shape in shapes.iter().flatten() {
            match shape.key.name {
                "split_join" | "split_for_each" => scope = scope.with(&[Var::Branches]),
                "call" if shape.value.get("on_error").is_some() => scope = scope.with(&[Var::Error]),
                _ => {}
            }
        }
        let (ids, positions) = self.step_ids(&written, &shapes);
        let outer_tests = std::mem::take(&mut self.action_tests);
        let mut steps = Vec::with_capacity(written.len());
        for ((fields, shape), id) in written.iter().zip(shapes).zip(ids) {
            let site = Site { scope, flow_path, id: &id, positions: &positions };
            steps.push(Step {
                when: self.value(fields, "when", scope),
                status: self.value(fields, "status", scope),
                ticket: self.fixed(fields, "ticket"),
                shape: shape.and_then(|shape| self.shape(shape, site)).unwrap_or(Shape::Nothing),
                id,
            });
        }
        let tests = std::mem::replace(&mut self.action_tests, outer_tests);
        if self.checking && all_understood && !scope.escalation {
            self.check_action_tests(tests, &steps);
        }
        steps
    }

    /// A shape counts even with no value, as in `assignment:`.
    fn shape_key<'n>(&mut self, fields: &Fields<'n>) -> Option<Entry<'n>> {
        let mut shapes = fields.entries.iter().filter(|entry| is_shape(entry.key.name));
        let first = *shapes.next()?;
        for other in shapes {
            let (first, second) = (first.key.name, other.key.name);
            let message = format!("expected one shape in a step, found `{first}` and `{second}`; make two steps");
            self.not_understood(other.at, message, None);
        }
        Some(first)
    }

    fn step_ids(&mut self, written: &[Fields], shapes: &[Option<Entry>]) -> (Vec<Name>, HashMap<Name, usize>) {
        let (mut ids, mut positions) = (Vec::new(), HashMap::new());
        let place = |position: usize| written[position].get("id").unwrap_or(written[position].at);
        for (position, (fields, shape)) in written.iter().zip(shapes).enumerate() {
            let default = || format!("{}-{}", shape.map_or("step", |shape| shape.key.name), position + 1).into();
            let id = self.fixed(fields, "id").unwrap_or_else(default);
            if let Some(first) = positions.insert(id.clone(), position) {
                let message = format!("the step id `{id}` is defined twice: here and at {}", place(first).place());
                self.refuse(place(position), message);
            }
            ids.push(id);
        }
        (ids, positions)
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
            slas.extend(presentation.sla.as_ref().map(literal_text));
        }
        let slas: Vec<_> = match slas.contains(&None) {
            true => self.slas.values().collect(),
            false => slas.into_iter().filter_map(|name| self.slas.get(name?)).collect(),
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
