//! Warnings of a path under `data` that the case type's schema forbids.

use std::collections::{BTreeMap, BTreeSet};

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::{Value, json};

use super::Compiler;
use super::fields::Fields;
use super::schemas::keywords;
use super::values::at_word;
use crate::grammar::Section;
use crate::{App, Diagnostic, Name, Node, Path, Root, Schema, Segment};

type Definition = (Section, Name);

/// Which definitions use which data, and which each other.
#[derive(Default)]
pub(super) struct DataUses {
    /// The definition being compiled. Without one, nothing is noted.
    pub within: Option<Definition>,
    paths: BTreeMap<Definition, Vec<(Node, Vec<Segment>)>>,
    /// The fields of forms, which are under `data` unless their flow runs on a page.
    fields: BTreeMap<Definition, Vec<(Node, Vec<Segment>)>>,
    /// The named flows that some step runs on a page. `None` is a name that is worked out, and so any.
    pub on_pages: BTreeSet<Option<Name>>,
    named: BTreeMap<Definition, BTreeSet<Definition>>,
}

impl DataUses {
    pub fn note_definition(&mut self, section: Section, name: &str) {
        if let (Some(within), Section::Flows | Section::Slas) = (&self.within, section) {
            self.named.entry(within.clone()).or_default().insert((section, name.into()));
        }
    }

    pub fn note_path(&mut self, at: &Node, path: &[Segment]) {
        if let Some(within) = &self.within {
            self.paths.entry(within.clone()).or_default().push((at.clone(), path.to_vec()));
        }
    }

    /// For the fields of a task or a wait that its own definition does not put on a page.
    pub fn note_form<'n>(&mut self, fields: impl Iterator<Item = &'n Node>) {
        let Some(within) = self.within.clone() else { return };
        let noted = self.fields.entry(within).or_default();
        for field in fields {
            let name = field.get("name").unwrap_or(field);
            noted.push((name.clone(), vec![Segment::Key(name.key().into())]));
        }
    }

    /// The keys of a `create_case`'s `data` belong to the type that it creates.
    pub fn note_new_case(&mut self, create: &Fields) {
        let (Some(_), Some(case_type)) = (&self.within, create.get("type")) else { return };
        let keys = create.get("data").and_then(Node::entries).unwrap_or_default().iter();
        let paths = self.paths.entry((Section::CaseTypes, case_type.key().into())).or_default();
        paths.extend(keys.map(|(key, _)| (key.clone(), vec![Segment::Key(key.key().into())])));
    }

    /// Some definitions, and all that they run.
    fn reached(&self, mut left: Vec<Definition>) -> BTreeSet<Definition> {
        let mut reached = BTreeSet::new();
        while let Some(definition) = left.pop() {
            if reached.insert(definition.clone()) {
                left.extend(self.named.get(&definition).into_iter().flatten().cloned());
            }
        }
        reached
    }

    /// For each definition, the case types that it is or that run it.
    fn case_types<'a>(&self, app: &'a App) -> BTreeMap<Definition, BTreeSet<&'a Name>> {
        let mut users = BTreeMap::<_, BTreeSet<_>>::new();
        for name in app.case_types.keys() {
            for definition in self.reached(vec![(Section::CaseTypes, name.clone())]) {
                users.entry(definition).or_default().insert(name);
            }
        }
        users
    }

    fn run_on_pages(&self, app: &App) -> BTreeSet<Definition> {
        let is_on_page = |name: &Name| self.on_pages.contains(&None) || self.on_pages.contains(&Some(name.clone()));
        let names = app.named_flows.keys().filter(|name| is_on_page(name));
        self.reached(names.map(|name| (Section::Flows, name.clone())).collect())
    }
}

/// Asks a schema about data that has nothing but one path in it.
struct Probe<'a> {
    validator: &'a Validator,
    /// The names of its properties, at any depth.
    properties: BTreeSet<&'a str>,
}

impl<'a> Probe<'a> {
    fn new(schema: &'a Schema, written: &'a Node) -> Self {
        let lists = keywords(written).into_iter().filter(|(keyword, _)| keyword.key() == "properties");
        let properties = lists.filter_map(|(_, list)| list.entries()).flatten().map(|(name, _)| name.key()).collect();
        Self { validator: schema.validator(), properties }
    }

    /// How many parts of the path it takes to reach a place that no value can fill, if there is one.
    fn forbidden_length(&self, path: &[Segment]) -> Option<usize> {
        (1..=path.len()).find(|&length| {
            let data = path[..length].iter().rev().fold(Value::Null, |inner, segment| match segment {
                Segment::Key(key) => json!({key.as_str(): inner}),
                Segment::Index(_) => json!([inner]),
            });
            self.validator.iter_errors(&data).any(|error| self.forbids(&error, length))
        })
    }

    /// Whether the error is about the path, rather than about the `null` at its end or the fields that are missing.
    fn forbids(&self, error: &ValidationError, length: usize) -> bool {
        // These apply only to some data, or to some of a list's elements.
        let is_conditional = |(keyword, next): (&str, &str)| match keyword {
            "items" => next.parse::<usize>().is_ok(),
            _ => matches!(keyword, "then" | "else" | "prefixItems" | "additionalItems"),
        };
        let keywords = error.evaluation_path().as_str();
        if keywords.split('/').zip(keywords.split('/').skip(1).chain([""])).any(is_conditional) {
            return false;
        }
        match error.kind() {
            ValidationErrorKind::AdditionalProperties { .. }
            | ValidationErrorKind::PropertyNames { .. }
            | ValidationErrorKind::FalseSchema => true,
            // A known property also counts as unevaluated when its part of the schema fails for another reason.
            ValidationErrorKind::UnevaluatedProperties { unexpected } => {
                unexpected.iter().any(|name| !self.properties.contains(name.as_str()))
            }
            ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
                context.iter().all(|errors| errors.iter().any(|error| self.forbids(error, length)))
            }
            _ if keywords.ends_with("/type") => error.instance_path().as_str().matches('/').count() < length,
            _ => false,
        }
    }
}

impl Compiler<'_> {
    pub(super) fn review_data_paths(&mut self, app: &App) {
        let (written, uses) = (self.written(Section::CaseTypes), std::mem::take(&mut self.data_uses));
        let probes: BTreeMap<_, _> = written
            .iter()
            .filter_map(|(name, node)| {
                Some((name, Probe::new(app.case_types[name].schema.as_ref()?, node.get("schema")?)))
            })
            .collect();
        let on_pages = uses.run_on_pages(app);
        for (definition, types) in uses.case_types(app) {
            let fields = uses.fields.get(&definition).filter(|_| !on_pages.contains(&definition));
            for (at, path) in uses.paths.get(&definition).into_iter().chain(fields).flatten() {
                // A flow that several types share may have steps that are for one of them only.
                let verdicts = types.iter().map(|name| Some((name, probes.get(name)?.forbidden_length(path)?)));
                let Some(&[(name, length), ..]) = verdicts.collect::<Option<Vec<_>>>().as_deref() else { continue };
                let word = if let Segment::Key(key) = &path[length - 1] { key.as_str() } else { "data" };
                let suggestion =
                    self.closest(word, probes[name].properties.iter().copied().filter(|known| *known != word));
                let path = Path { root: Root::Data, segments: path[..length].to_vec() };
                let message = format!("the schema of `{name}` forbids `{path}`");
                self.warnings.push(Diagnostic { suggestion, ..at_word(at, word, message) });
            }
        }
    }
}
