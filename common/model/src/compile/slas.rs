//! SLAs and their escalations.

use std::collections::BTreeSet;

use casework_calendar::{Duration, Instant};

use super::Compiler;
use super::fields::Fields;
use super::flows::join_path;
use super::scope::Scope;
use super::values::{literal_text, stand_in};
use crate::grammar::{MILESTONE, REPEATS, SLA, START};
use crate::{Escalation, FlowName, FlowRef, MOST_SLAS, Moment, Name, Node, Repeats, Shape, Sla, Template, Var};

const DAY_MILLIS: i64 = 86_400_000;

impl Compiler<'_> {
    pub(super) fn sla(&mut self, name: &Name, node: &Node) -> Sla {
        let fields = self.record(node, &SLA);
        let calendar = self.value(&fields, "calendar", Scope::sla());
        let (path, business) = (join_path("slas", name), calendar.is_some());
        let mut milestone = |key| {
            let fields = self.record(fields.get(key)?, &MILESTONE);
            let escalation = self.escalation(&fields, join_path(&path, key));
            Some((self.moment(&fields, business)?, escalation))
        };
        let (goal, deadline) = (milestone("goal"), milestone("deadline"));
        if let (Some((goal, _)), Some((deadline, _)), Some(at)) = (&goal, &deadline, fields.entry("goal"))
            && self.checking
        {
            self.check_order(goal, deadline, calendar.as_ref(), at.at);
        }
        self.only_with(&fields, "passed_deadline", fields.get("deadline").is_some(), "`deadline`");
        Sla {
            name: name.clone(),
            calendar,
            start: fields.get("start").and_then(|node| {
                let start = self.record(node, &START);
                self.moment(&start, business)
            }),
            urgency: self.value(&fields, "urgency", Scope::sla()),
            goal,
            deadline,
            passed_deadline: fields.get("passed_deadline").map(|node| self.repeats(node, &path, business)),
            pause_on: self.fixed_list(&fields, "pause_on"),
            pause_when: self.standing_condition(
                &fields,
                "pause_when",
                Scope::sla(),
                "to start the clock later, use `start`",
            ),
        }
    }

    fn moment(&mut self, fields: &Fields, business: bool) -> Option<Moment> {
        let entry = self.exactly_one(fields, &["after", "at"])?;
        let value = self.needed(fields, entry.key.name, Scope::sla());
        if entry.key.name == "at" {
            return Some(Moment::At(value));
        }
        if business {
            self.check_fits_calendar(&value, entry.value);
        }
        Some(Moment::After(value))
    }

    fn repeats(&mut self, node: &Node, sla_path: &str, business: bool) -> Repeats {
        let fields = self.record(node, &REPEATS);
        let every = self.period_value(&fields, "every", Scope::sla()).unwrap_or_else(stand_in);
        if let Some(at) = fields.get("every").filter(|_| business) {
            self.check_fits_calendar(&every, at);
        }
        let escalation = self.escalation(&fields, join_path(sla_path, "passed_deadline"));
        Repeats { every, times: self.value(&fields, "times", Scope::sla()), escalation }
    }

    fn escalation(&mut self, fields: &Fields, path: String) -> Escalation {
        let mut scope = Scope::sla().with(&[Var::Sla]);
        scope.cannot_wait = true;
        let steps = fields.get("do").filter(|_| !fields.list("do").is_empty());
        Escalation {
            urgency: self.value(fields, "urgency", scope),
            steps: steps.map(|steps| self.inline_flow(steps, path, scope)),
        }
    }

    fn check_order(&mut self, goal: &Moment, deadline: &Moment, calendar: Option<&Template>, at: &Node) {
        let (Moment::After(first) | Moment::At(first), Moment::After(second) | Moment::At(second)) = (goal, deadline);
        let (Some(first), Some(second)) = (literal_text(first), literal_text(second)) else { return };
        let late = match (goal, deadline) {
            (Moment::After(_), Moment::After(_)) => match (first.parse(), second.parse()) {
                (Ok(goal), Ok(deadline)) => self.is_longer(&goal, &deadline, calendar),
                _ => false,
            },
            (Moment::At(_), Moment::At(_)) => self.zone.parse_time(first).ok() > self.zone.parse_time(second).ok(),
            _ => false,
        };
        if late {
            self.refuse(at, format!("expected the goal no later than the deadline (`{second}`), found `{first}`"));
        }
    }

    /// In business time `2d` may be shorter than `20h`, so the calendar is asked, from each day of one week.
    fn is_longer(&self, first: &Duration, second: &Duration, calendar: Option<&Template>) -> bool {
        let Some(calendar) = calendar else { return first.nominal_millis() > second.nominal_millis() };
        let Some(calendar) = literal_text(calendar).and_then(|name| self.unpinned.calendars.get(name)) else {
            return false;
        };
        (0..7).map(|day| Instant::from_millis(day * DAY_MILLIS)).all(|start| {
            matches!((calendar.add(start, first), calendar.add(start, second)), (Ok(first), Ok(second)) if first > second)
        })
    }

    /// An owner's `sla`.
    pub(super) fn sla_names(&mut self, fields: &Fields, scope: Scope) -> Option<Template> {
        let written = fields.list("sla");
        self.check_distinct("SLA", written);
        if let Some(extra) = written.get(MOST_SLAS) {
            self.refuse(extra, format!("expected at most {MOST_SLAS} SLAs, found {}", written.len()));
        }
        self.value(fields, "sla", scope).filter(|_| !written.is_empty())
    }

    /// The SLAs of a case type, a stage or a stage flow, where `reassign` and `advance` would have nothing to act on,
    /// and `pause_when` has only the variables of the owner's `own` scope.
    pub(super) fn sla_without_task(&mut self, fields: &Fields, scope: Scope, own: Scope) -> Option<Template> {
        let names = self.sla_names(fields, scope)?;
        for at in fields.list("sla") {
            let Some(sla) = at.text().and_then(|name| self.slas.get(name)).filter(|_| self.checking) else { continue };
            let reads = |var| sla.pause_when.as_ref().is_some_and(|condition| condition.reads(var));
            let message = if let Some(key) = self.step_on_task(sla) {
                format!(
                    "expected an SLA without `{key}` here, found `{}`: attach it to the assignment or wait that it should {key}",
                    sla.name
                )
            } else if let Some((_, lack)) = own.lacks(reads) {
                format!("the `pause_when` of `{}` cannot be worked out for this owner, as {lack}", sla.name)
            } else {
                continue;
            };
            self.refuse(at, message);
        }
        Some(names)
    }

    /// The key of a step in an SLA's `do` that acts on the SLA's assignment or wait.
    fn step_on_task(&self, sla: &Sla) -> Option<&'static str> {
        let milestones = sla.goal.iter().chain(&sla.deadline).map(|(_, escalation)| escalation);
        let escalations = milestones.chain(sla.passed_deadline.iter().map(|repeats| &repeats.escalation));
        let mut flows: Vec<_> = escalations.filter_map(|escalation| escalation.steps).collect();
        let mut seen = BTreeSet::new();
        while let Some(flow) = flows.pop() {
            for step in &self.flows[flow.0 as usize].steps {
                match &step.shape {
                    Shape::Reassign(_) => return Some("reassign"),
                    Shape::Advance(_) => return Some("advance"),
                    _ => {}
                }
                for inner in step.shape.flows() {
                    if let FlowName::Fixed(inner) = inner
                        && seen.insert(*inner)
                    {
                        flows.push(*inner);
                    }
                }
            }
        }
        None
    }

    /// Notes that steps which cannot wait run the flow that `fields` names to its end.
    pub(super) fn runs_without_waiting(&mut self, flow: &FlowName, fields: &Fields, scope: Scope) {
        let place = scope.without_waiting();
        match (flow, fields.get("flow")) {
            (FlowName::Fixed(flow), Some(at)) => self.escalation_subflows.push((at.clone(), *flow, place)),
            (_, Some(at)) if at.expression().is_some() => {
                self.require(format!("a fixed flow in {place}, so that it is known not to wait"), at);
            }
            _ => {}
        }
    }

    pub(super) fn check_escalation_subflows(&mut self) {
        if !self.checking || self.escalation_subflows.is_empty() {
            return;
        }
        let waiting = self.waiting_flows();
        for (at, flow, place) in std::mem::take(&mut self.escalation_subflows) {
            if waiting.contains(&flow) {
                self.require(format!("a flow that never waits, or a spin-off, in {place}"), &at);
            }
        }
    }

    /// The flows that may wait, themselves or in a flow that they run.
    fn waiting_flows(&self) -> BTreeSet<FlowRef> {
        let mut callers = vec![Vec::new(); self.flows.len()];
        let mut found = Vec::new();
        for (flow, position) in self.flows.iter().zip((0..).map(FlowRef)) {
            for step in &flow.steps {
                match &step.shape {
                    Shape::Subflow(subflow) if subflow.spin_off => continue,
                    Shape::Subflow(subflow) if subflow.in_case.is_some() => found.push(position),
                    Shape::Call(call) if call.wait => found.push(position),
                    Shape::Assignment(_) | Shape::Wait(_) | Shape::Exclusive { .. } => found.push(position),
                    _ => {}
                }
                for inner in step.shape.flows() {
                    match inner {
                        FlowName::Fixed(inner) => callers[inner.0 as usize].push(position),
                        FlowName::Computed(_) => found.push(position),
                    }
                }
            }
        }
        let mut waiting = BTreeSet::new();
        while let Some(flow) = found.pop() {
            if waiting.insert(flow) {
                found.extend(&callers[flow.0 as usize]);
            }
        }
        waiting
    }
}
