//! Reading a map against its table in the grammar, and the values that are settled when compiling.

use std::collections::HashMap;
use std::fmt::Display;
use std::str::FromStr;

use casework_calendar::Duration;
use serde_json::Value;

use super::Compiler;
use super::scope::Scope;
use crate::Template;
use crate::grammar::{Key, Record, ValueKind};
use crate::yaml::is_cut_short;
use crate::{Name, Node, Path, check_name};

/// The known keys of one map.
pub(super) struct Fields<'n> {
    pub at: &'n Node,
    record: &'static Record,
    /// In the order written.
    pub entries: Vec<Entry<'n>>,
    /// Whether a key was refused, which may well be the one that seems to be missing.
    faulty: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Entry<'n> {
    pub key: &'static Key,
    /// The key as written.
    pub at: &'n Node,
    pub value: &'n Node,
}

impl<'n> Fields<'n> {
    /// A key with no value counts as absent.
    pub fn get(&self, key: &str) -> Option<&'n Node> {
        self.entry(key).map(|entry| entry.value)
    }

    pub fn entry(&self, key: &str) -> Option<Entry<'n>> {
        debug_assert!(self.record.keys.iter().any(|known| known.name == key), "`{key}` is not in the grammar");
        self.entries.iter().copied().find(|entry| entry.key.name == key && !entry.value.is_null())
    }

    pub fn list(&self, key: &str) -> &'n [Node] {
        self.get(key).map(elements).unwrap_or_default()
    }
}

/// A lone value stands for a list of one, and no value for an empty list.
pub(super) fn elements(node: &Node) -> &[Node] {
    node.items().unwrap_or(if node.is_null() { &[] } else { std::slice::from_ref(node) })
}

/// "`a`, `b` or `c`".
pub(super) fn alternatives<'w>(words: impl IntoIterator<Item = &'w str>) -> String {
    let mut words: Vec<_> = words.into_iter().map(|word| format!("`{word}`")).collect();
    let last = words.pop().unwrap_or_default();
    if words.is_empty() { last } else { format!("{} or {last}", words.join(", ")) }
}

impl Compiler<'_> {
    pub(super) fn record<'n>(&mut self, node: &'n Node, record: &'static Record) -> Fields<'n> {
        self.record_ignoring(node, record, |_| false)
    }

    pub(super) fn record_ignoring<'n>(
        &mut self,
        node: &'n Node,
        record: &'static Record,
        ignored: impl Fn(&str) -> bool,
    ) -> Fields<'n> {
        let known = |name: &str| record.keys.iter().find(|key| key.name == name);
        let mut fields = Fields { at: node, record, entries: Vec::new(), faulty: false };
        if let Some(entries) = node.entries() {
            // What YAML made of the rest of an expression that it cut short is not worth reporting.
            let mut after_cut = false;
            for (at, value) in entries {
                match known(at.key()) {
                    Some(key) => fields.entries.push(Entry { key, at, value }),
                    None if after_cut || ignored(at.key()) => {}
                    None => {
                        self.unknown_key(at, record);
                        fields.faulty = true;
                    }
                }
                after_cut |= is_cut_short(value);
            }
        } else if let (Some(key), Some(_)) = (record.short.and_then(known), node.text()) {
            fields.entries.push(Entry { key, at: node, value: node });
        } else if !node.is_null() {
            self.expected(format!("{}, which is a map", record.title), node);
            fields.faulty = true;
        }
        for key in record.keys.iter().filter(|key| key.required && fields.get(key.name).is_none()) {
            self.missing(&fields, &[key.name]);
        }
        fields
    }

    fn unknown_key(&mut self, at: &Node, record: &Record) {
        let names = || record.keys.iter().map(|key| key.name);
        let suggestion = self.closest(at.key(), names());
        let mut message = format!("unknown key {} in {}", at.describe(), record.title);
        if suggestion.is_none() {
            message += &format!("; expected {}", alternatives(names()));
        }
        self.not_understood(at, message, suggestion);
    }

    fn missing(&mut self, fields: &Fields, keys: &[&str]) {
        if !fields.faulty {
            let keys = alternatives(keys.iter().copied());
            self.not_understood(fields.at, format!("expected {keys} in {}, found none", fields.record.title), None);
        }
    }

    /// The first of these keys that is there. Any other is an error.
    pub(super) fn at_most_one<'n>(&mut self, fields: &Fields<'n>, keys: &[&str]) -> Option<Entry<'n>> {
        let mut given = fields.entries.iter().filter(|entry| keys.contains(&entry.key.name) && !entry.value.is_null());
        let first = *given.next()?;
        for other in given {
            let (title, first, second) = (fields.record.title, first.key.name, other.key.name);
            let message = format!("expected either `{first}` or `{second}` in {title}, found both");
            self.not_understood(other.at, message, None);
        }
        Some(first)
    }

    pub(super) fn exactly_one<'n>(&mut self, fields: &Fields<'n>, keys: &[&str]) -> Option<Entry<'n>> {
        let chosen = self.at_most_one(fields, keys);
        if chosen.is_none() {
            self.missing(fields, keys);
        }
        chosen
    }

    /// Refuses a key that would have no effect.
    pub(super) fn only_with(&mut self, fields: &Fields, key: &str, satisfied: bool, needed: &str) {
        if let Some(entry) = fields.entry(key).filter(|_| !satisfied) {
            self.refuse(entry.at, format!("expected `{key}` only with {needed}, found it without"));
        }
    }

    pub(super) fn entries<'n>(&mut self, node: Option<&'n Node>) -> &'n [(Node, Node)] {
        let Some(node) = node.filter(|node| !node.is_null()) else { return &[] };
        node.entries().unwrap_or_else(|| {
            self.expected("a map", node);
            &[]
        })
    }

    pub(super) fn check_distinct<'n>(&mut self, what: &str, names: impl IntoIterator<Item = &'n Node>) {
        let mut seen = HashMap::new();
        for name in names.into_iter().filter(|name| name.text().is_some()) {
            if let Some(first) = seen.insert(name.key(), name) {
                self.duplicate(what, name, first);
            }
        }
    }

    pub(super) fn fixed_text<'n>(&mut self, node: &'n Node) -> Option<&'n str> {
        let text = node.text().filter(|_| node.expression().is_none());
        match text {
            None if node.expression().is_some() => {
                self.not_understood(node, "expected a fixed value here, found an expression", None)
            }
            None => self.expected("text", node),
            Some(_) => {}
        }
        text
    }

    /// Any JSON value without an expression in it.
    pub(super) fn constant(&mut self, node: &Node) -> Value {
        let mut left = vec![node];
        while let Some(node) = left.pop() {
            if node.expression().is_some() {
                self.fixed_text(node);
            }
            left.extend(node.items().unwrap_or_default());
            left.extend(node.entries().unwrap_or_default().iter().map(|(_, value)| value));
        }
        node.to_json()
    }

    pub(super) fn parse<T: FromStr<Err: Display>>(&mut self, node: &Node) -> Option<T> {
        let text = self.fixed_text(node)?;
        self.accept(node, text.parse())
    }

    pub(super) fn name(&mut self, node: &Node) -> Option<Name> {
        let text = self.fixed_text(node)?;
        self.rule(node, check_name(text));
        Some(text.into())
    }

    /// A value of the kind that the grammar gives it, where the compiled form has no room for an expression.
    pub(super) fn fixed(&mut self, fields: &Fields, key: &str) -> Option<Name> {
        let entry = fields.entry(key)?;
        self.fixed_as(entry.value, entry.key.kind)
    }

    pub(super) fn fixed_list(&mut self, fields: &Fields, key: &str) -> Vec<Name> {
        let Some(ValueKind::Many(kind)) = fields.entry(key).map(|entry| entry.key.kind) else { return Vec::new() };
        fields.list(key).iter().filter_map(|node| self.fixed_as(node, *kind)).collect()
    }

    fn fixed_as(&mut self, node: &Node, kind: ValueKind) -> Option<Name> {
        self.fixed_text(node)?;
        self.literal(node, kind)?.as_str().map(Name::from)
    }

    pub(super) fn flag(&mut self, fields: &Fields, key: &str) -> Option<bool> {
        let node = fields.get(key)?;
        let flag = node.to_json().as_bool();
        if flag.is_none() {
            self.expected("`true` or `false`", node);
        }
        flag
    }

    pub(super) fn integer<T: TryFrom<i64>>(&mut self, fields: &Fields, key: &str) -> Option<T> {
        let entry = fields.entry(key)?;
        self.literal(entry.value, entry.key.kind)?.as_i64()?.try_into().ok()
    }

    pub(super) fn choice(&mut self, fields: &Fields, key: &str) -> Option<&'static str> {
        let entry = fields.entry(key)?;
        let (ValueKind::Choice(words) | ValueKind::Either(&ValueKind::Choice(words), _)) = entry.key.kind else {
            return None;
        };
        let word = words.iter().copied().find(|word| entry.value.key() == *word);
        if word.is_none() {
            let message = format!("expected {}, found {}", alternatives(words.iter().copied()), entry.value.describe());
            let suggestion = self.closest(entry.value.key(), words.iter().copied());
            self.not_understood(entry.value, message, suggestion);
        }
        word
    }

    /// A fixed duration that is longer than zero.
    pub(super) fn period(&mut self, fields: &Fields, key: &str) -> Option<Duration> {
        let node = fields.get(key)?;
        let period: Duration = self.parse(node)?;
        if period.is_zero() {
            self.require("a duration longer than zero", node);
        }
        Some(period)
    }

    /// A duration that may be an expression, and that is longer than zero if it is not.
    pub(super) fn period_value(&mut self, fields: &Fields, key: &str, scope: Scope) -> Option<Template> {
        let period = self.value(fields, key, scope)?;
        if period.literal_duration().is_some() {
            self.period(fields, key);
        }
        Some(period)
    }

    pub(super) fn parse_path(&mut self, node: &Node) -> Option<Path> {
        if let Some(meant) = node.expression() {
            let suggestion = meant.parse::<Path>().is_ok().then(|| meant.to_owned());
            self.not_understood(node, "expected a path such as `data.total`, found an expression", suggestion);
            return None;
        }
        self.parse(node)
    }
}
