//! Reads the files and gathers their definitions by name.

use casework_calendar::Zone;

use super::Compiler;
use super::actions::BUILT_IN_QUEUES;
use crate::grammar::{APP, Section};
use crate::{Diagnostic, Name, Node, check_name, yaml};

const DEFAULT_LOOP_LIMIT: u32 = 500;

impl Compiler<'_> {
    /// Returns the loop limit.
    pub(super) fn read_files(&mut self) -> u32 {
        let (mut zone, mut loop_limit) = (None, None);
        for document in self.documents() {
            let fields = self.record_ignoring(&document, &APP, |key| key.starts_with("x-"));
            for (section, key, _) in Section::ALL {
                for (name, value) in self.entries(fields.get(key)) {
                    self.declare(section, name, value);
                }
            }
            if let Some(node) = fields.get("time_zone") {
                let value = self.time_zone(node);
                self.set_once("time_zone", &mut zone, node, value);
            }
            if let Some(node) = fields.get("loop_limit") {
                let value = self.integer(&fields, "loop_limit");
                self.set_once("loop_limit", &mut loop_limit, node, value);
            }
        }
        self.zone = zone.map_or_else(Zone::utc, |(_, zone)| zone);
        loop_limit.map_or(DEFAULT_LOOP_LIMIT, |(_, limit)| limit)
    }

    fn documents(&mut self) -> Vec<Node> {
        let (size, limit) =
            (self.files.iter().map(|(name, text)| name.len() + text.len()).sum(), self.limits.app_bytes);
        if limit < size {
            let largest = self.files.iter().max_by_key(|(_, text)| text.len()).map_or("", |(name, _)| name);
            let message = format!("expected an application of at most {limit} bytes (`app_bytes`), found {size}");
            self.refusals.push(Diagnostic::in_file(largest, message));
            if self.checking {
                return Vec::new();
            }
        }
        let mut budget = if self.checking { yaml::budget(self.limits) } else { usize::MAX };
        let mut documents = Vec::new();
        for (name, text) in self.files.iter().filter(|(name, _)| is_definition(name)) {
            let before = budget;
            let file = yaml::read(name, text, &mut budget);
            self.yaml_bytes += before - budget;
            if file.documents.iter().all(|document| document.get("scenario").is_none()) {
                self.all_read &= file.whole;
                self.errors.extend(file.errors);
                documents.extend(file.documents);
            }
        }
        documents
    }

    /// Files may repeat a top-level value, as long as they agree.
    fn set_once<T: PartialEq>(&mut self, key: &str, slot: &mut Option<(Node, T)>, node: &Node, value: Option<T>) {
        match (&slot, value) {
            (None, Some(value)) => *slot = Some((node.clone(), value)),
            (Some((first, known)), Some(value)) if *known != value => {
                self.refuse(node, format!("`{key}` is defined twice: here and at {}", first.place()));
            }
            _ => {}
        }
    }

    fn declare(&mut self, section: Section, key: &Node, value: &Node) {
        let name = key.key();
        let is_safe = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
        if let Err(message) = check_name(name) {
            self.refuse(key, message);
        } else if matches!(section, Section::Actions | Section::Queues) && !name.chars().all(is_safe) {
            self.require(format!("only letters, digits, `_`, `-` and `.` in the {}'s name", section.noun()), key);
        } else if key.expression().is_some() {
            self.require("a name that does not start with `=`", key);
        }
        match self.declared[section as usize].get(name).cloned() {
            Some((first, _)) => self.duplicate(section.noun(), key, &first),
            None => drop(self.declared[section as usize].insert(name.into(), (key.clone(), value.clone()))),
        }
    }

    /// Unless `name` is defined, reports that at the place where `at` (a name or an expression) has it.
    pub(super) fn check_known(&mut self, section: Section, name: &str, at: &Node) {
        self.data_uses.note_definition(section, name);
        let declared = &self.declared[section as usize];
        let built_in: &[&str] = if section == Section::Queues { &BUILT_IN_QUEUES } else { &[] };
        if !self.all_read || declared.contains_key(name) || built_in.contains(&name) {
            return;
        }
        let suggestion = self.closest(name, declared.keys().map(Name::as_str).chain(built_in.iter().copied()));
        self.refuse_word(at, name, format!("unknown {} `{name}`", section.noun()), suggestion);
    }

    pub(super) fn time_zone(&mut self, node: &Node) -> Option<Zone> {
        let name = self.fixed_text(node)?;
        let report = |error: casework_calendar::Error| {
            let suggestion = self.closest(name, Zone::names());
            self.not_understood(node, error.to_string(), suggestion);
        };
        Zone::named(name).map_err(report).ok()
    }
}

pub(crate) fn is_definition(file: &str) -> bool {
    let extension = file.rsplit_once('.').map_or("", |(_, extension)| extension);
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}
