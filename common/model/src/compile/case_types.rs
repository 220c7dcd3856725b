//! Case types and their stages.

use std::collections::BTreeSet;

use super::Compiler;
use super::fields::{Fields, elements};
use super::flows::join_path;
use super::scope::{Scope, StageScope};
use super::steps::completed;
use super::values::is_id_character;
use crate::grammar::{ACCESS, CASE_ACTION, CASE_TYPE, STAGE, STAGE_FLOW, Section, THEN, ValueKind};
use crate::{
    Access, CaseAction, CaseType, DEFAULT_URGENCY, FlowName, FlowRef, Locking, MOST_TEAMS, Name, Node, Schema, Stage,
    StageFlow, Template, Then, Var, normalize,
};

const DEPENDENCY_STAGE: &str = "Dependencies";
/// For a type that has a primary stage of the usual name.
const OTHER_DEPENDENCY_STAGE: &str = "Pending dependencies";
const DEFAULT_LOCK_TIMEOUT: &str = "30m";
/// A generated id is the prefix, a hyphen and a 64-bit number.
const ID_SUFFIX_LENGTH: usize = 21;
/// Fits the default `id_length`. It does not follow that limit, so that every process gives a type the same prefix.
const LONGEST_DEFAULT_PREFIX: usize = 79;

fn stage_names(case_type: &Node) -> BTreeSet<Name> {
    let stages = ["stages", "alternate_stages"].into_iter().filter_map(|key| case_type.get(key)).flat_map(elements);
    stages.filter_map(|stage| stage.get("name").unwrap_or(stage).text()).map(Name::from).collect()
}

impl Compiler<'_> {
    pub(super) fn note_stage_names(&mut self) {
        let case_types = self.declared[Section::CaseTypes as usize].values();
        self.stage_names = case_types.flat_map(|(_, case_type)| stage_names(case_type)).collect();
    }

    pub(super) fn case_type(&mut self, name: &Name, node: &Node) -> CaseType {
        let (fields, scope) = (self.record(node, &CASE_TYPE), Scope::case());
        let primary = fields.list("stages").len();
        if let Some(list) = fields.get("stages").filter(|_| primary == 0) {
            self.not_understood(list, "expected a stage, found none", None);
        }
        let written = fields.list("stages").iter().chain(fields.list("alternate_stages"));
        let written: Vec<_> = written.map(|stage| self.record(stage, &STAGE)).collect();
        self.check_distinct("stage", written.iter().filter_map(|stage| stage.get("name")));
        let (names, path) = (stage_names(node), join_path("case_types", name));
        let stage = |(position, fields)| {
            self.stage(fields, &path, StageScope { names: &names, alternate: Some(position >= primary) })
        };
        let mut stages: Vec<_> = written.iter().enumerate().map(stage).collect();
        let optimistic = self.choice(&fields, "locking") == Some("optimistic");
        CaseType {
            name: name.clone(),
            prefix: self.prefix(name, &fields),
            dependency_stage: self.dependency_stage(&fields, &mut stages, primary),
            stages,
            primary,
            actions: self.case_actions(&fields, &path, StageScope { names: &names, alternate: None }),
            sla: self.sla_without_task(&fields, scope, scope),
            urgency: self.value(&fields, "urgency", scope).unwrap_or(Template::Literal(DEFAULT_URGENCY.into())),
            locking: if optimistic { Locking::Optimistic } else { Locking::Exclusive },
            lock_timeout: self
                .period_value(&fields, "lock_timeout", scope)
                .unwrap_or(Template::Literal(DEFAULT_LOCK_TIMEOUT.into())),
            lock_parent: self.flag(&fields, "lock_parent").unwrap_or(false),
            schema: fields.get("schema").and_then(|node| {
                self.accept(node, Schema::new(node.to_json()).map_err(|error| format!("invalid JSON Schema: {error}")))
            }),
            on_resolve: self.on_resolve(&fields, &path),
            result: self.value(&fields, "result", scope),
            index: self.index(&fields),
            on_status: self.fixed(&fields, "on_status"),
            retain: self.value(&fields, "retain", scope),
            access: self.access(&fields),
            watched: false,
        }
    }

    fn access(&mut self, case_type: &Fields) -> Access {
        let Some(node) = case_type.entries.iter().find(|entry| entry.key.name == "access") else {
            return Access::default();
        };
        let fields = self.record(node.value, &ACCESS);
        // Elsewhere a key with no value counts as absent, which here would leave the cases open to all.
        for blank in fields.entries.iter().chain([node]).filter(|entry| entry.value.is_null()) {
            let expected = if blank.key.name == "access" { "`teams` or `create`" } else { "teams, or `[]` for none," };
            self.refuse(blank.at, format!("expected {expected} in `{}`, found nothing", blank.key.name));
        }
        let count = fields.list("teams").len();
        if let Some(list) = fields.get("teams").filter(|_| count > MOST_TEAMS) {
            self.refuse(list, format!("expected at most {MOST_TEAMS} teams, found {count}"));
        }
        let create = self.fixed_list(&fields, "create").iter().map(|team| normalize(team).as_ref().into()).collect();
        let teams = self.value(&fields, "teams", Scope::case());
        if let Some((at, teams)) = fields.get("teams").zip(teams.as_ref()) {
            let outside = [
                ("settings", teams.reads(Var::Settings)),
                ("now", teams.reads(Var::Now)),
                ("person", teams.reads_people()),
            ];
            for (word, _) in outside.into_iter().filter(|(_, is_read)| *is_read) {
                let message = format!(
                    "a case's teams follow `{word}` only when the case changes, and never have those of a token: \
                     put the teams into its data"
                );
                self.warn(at, message, None);
            }
        }
        Access { teams, create: fields.get("create").map(|_| create) }
    }

    /// By default the type's name, without what an id cannot hold: `Home loan` gives `Home-loan`.
    fn prefix(&mut self, name: &str, fields: &Fields) -> Name {
        if let Some((prefix, at)) = self.fixed(fields, "prefix").zip(fields.get("prefix")) {
            let longest = self.limits.id_length.saturating_sub(ID_SUFFIX_LENGTH).max(1);
            // A prefix that is longer than any id has been refused already.
            if (longest + 1..=self.limits.id_length).contains(&prefix.len()) {
                self.require(format!("a prefix of at most {longest} characters, to leave room for the number"), at);
            }
            return prefix;
        }
        let words: Vec<_> = name.split(|c| !is_id_character(c)).filter(|word| !word.is_empty()).collect();
        let prefix = if words.is_empty() { "Case".into() } else { words.join("-") };
        prefix.chars().take(LONGEST_DEFAULT_PREFIX).collect::<String>().into()
    }

    fn index(&mut self, fields: &Fields) -> Vec<(Name, Template)> {
        let mut index = Vec::new();
        for (name, value) in self.entries(fields.get("index")) {
            if value.text().is_none() {
                self.require("an expression that gives a scalar", value);
            }
            let value = self.template(value, ValueKind::Any, Scope::case());
            index.extend(self.name(name).map(|name| (name, value)));
        }
        index
    }

    fn case_actions(&mut self, case_type: &Fields, type_path: &str, stages: StageScope) -> Vec<CaseAction> {
        let mut scope = Scope::case().with(&[Var::Actor]);
        scope.stage = Some(stages);
        let mut actions = Vec::new();
        for (key, node) in self.entries(case_type.get("case_actions")) {
            let (name, fields) = (self.name(key).unwrap_or_default(), self.record(node, &CASE_ACTION));
            let Some(steps) = fields.get("steps") else { continue };
            // `join_path` escapes `~`, so no stage's flow has such a path.
            let path = join_path(&format!("{type_path}/~action"), &name);
            actions.push(CaseAction {
                name,
                when: self.value(&fields, "when", scope),
                allow: self.value(&fields, "allow", scope),
                fields: self.form_fields(&fields, scope),
                flow: self.inline_flow(steps, path, scope),
            });
        }
        actions
    }

    fn on_resolve(&mut self, case_type: &Fields, type_path: &str) -> Option<FlowRef> {
        let steps = case_type.get("on_resolve").filter(|_| !case_type.list("on_resolve").is_empty())?;
        let mut scope = Scope::case();
        (scope.cannot_wait, scope.on_resolve) = (true, true);
        Some(self.inline_flow(steps, format!("{type_path}/~on_resolve"), scope))
    }

    fn dependency_stage(&mut self, fields: &Fields, stages: &mut Vec<Stage>, primary: usize) -> usize {
        let named = self.fixed(fields, "dependency_stage");
        let wanted = named.as_deref().unwrap_or(DEPENDENCY_STAGE);
        let alternates = || stages[primary..].iter().map(|stage| stage.name.as_str());
        if let Some(position) = alternates().position(|name| name == wanted) {
            return primary + position;
        }
        if let Some(at) = fields.get("dependency_stage").filter(|_| wanted != DEPENDENCY_STAGE) {
            let suggestion = self.closest(wanted, alternates());
            self.refuse_meant(at, format!("expected one of the type's alternate stages, found `{wanted}`"), suggestion);
        }
        let is_taken = stages.iter().any(|stage| stage.name == DEPENDENCY_STAGE);
        stages.push(Stage {
            name: if is_taken { OTHER_DEPENDENCY_STAGE } else { DEPENDENCY_STAGE }.into(),
            status: Some(Template::Literal("Pending-Dependency".into())),
            sla: None,
            skip_when: None,
            flows: Vec::new(),
            then: Then::Wait,
        });
        stages.len() - 1
    }

    fn stage(&mut self, fields: &Fields, type_path: &str, stage: StageScope) -> Stage {
        let name = self.fixed(fields, "name").unwrap_or_default();
        let path = join_path(type_path, &name);
        let mut scope = Scope::case();
        scope.stage = Some(stage);
        let flows = match self.at_most_one(fields, &["steps", "flows"]) {
            Some(entry) if entry.key.name == "steps" => {
                let flow = FlowName::Fixed(self.inline_flow(entry.value, format!("{path}/0"), scope));
                vec![StageFlow { flow, when: None, sla: None, parallel: false }]
            }
            _ => {
                let entry = |(position, node)| self.stage_flow(node, format!("{path}/{position}"), scope);
                fields.list("flows").iter().enumerate().map(entry).collect()
            }
        };
        Stage {
            name,
            status: self.value(fields, "status", scope),
            sla: self.sla_without_task(fields, scope, scope),
            skip_when: self.value(fields, "skip_when", scope),
            flows,
            then: self.then(fields, stage.alternate == Some(true)),
        }
    }

    fn stage_flow(&mut self, node: &Node, path: String, scope: Scope) -> StageFlow {
        let fields = self.record(node, &STAGE_FLOW);
        StageFlow {
            flow: self.either_flow(&fields, path, scope),
            when: self.value(&fields, "when", scope),
            sla: self.sla_without_task(&fields, scope, scope.in_flow().with(&[Var::Branches, Var::Error])),
            parallel: self.flag(&fields, "parallel").unwrap_or(false),
        }
    }

    fn then(&mut self, stage: &Fields, alternate: bool) -> Then {
        let Some(node) = stage.get("then") else { return if alternate { Then::Wait } else { Then::Next } };
        if let Some(entries) = node.entries() {
            if entries.is_empty() {
                self.refuse(node, "expected `resolve` in `then`, found none");
            }
            let resolve = self.record(node, &THEN).get("resolve");
            return Then::Resolve(resolve.map_or_else(completed, |node| self.resolve(node, Scope::case())));
        }
        match self.choice(stage, "then") {
            Some("next") => Then::Next,
            Some("resolve") => Then::Resolve(completed()),
            _ => Then::Wait,
        }
    }
}
