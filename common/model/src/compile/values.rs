//! Values that may be expressions, and the checks on each kind of literal.

use casework_calendar::Duration;
use serde_json::Value;

use super::fields::{Fields, elements};
use super::scope::Scope;
use super::{Compiler, mismatch};
use crate::grammar::{DEPENDENCY, Section, ValueKind};
use crate::yaml::{QUOTE_IT, is_cut_short};
use crate::{Diagnostic, Expr, ExprError, Node, Path, Root, Template, Var, check_name, is_resolved};

/// Takes the place of a value that was not understood.
pub(super) fn stand_in() -> Template {
    Template::Literal(Value::Null)
}

pub(super) fn literal_text(template: &Template) -> Option<&str> {
    template.literal()?.as_str()
}

pub(super) fn is_id_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// Points at `word` if `node` is an expression that has it, else at all of `node`.
pub(super) fn at_word(node: &Node, word: &str, message: String) -> Diagnostic {
    let (text, in_word) = (node.key(), |c: char| c.is_alphanumeric() || c == '_');
    let stands_alone = |&at: &usize| !text[..at].ends_with(in_word) && !text[at + word.len()..].starts_with(in_word);
    match node.expression().and_then(|_| text.match_indices(word).map(|(at, _)| at).find(stands_alone)) {
        Some(offset) => Diagnostic { length: word.chars().count(), ..node.error_within(offset, message) },
        None => node.error(message),
    }
}

impl Compiler<'_> {
    /// The value of a key, of the kind that the grammar gives it.
    pub(super) fn value(&mut self, fields: &Fields, key: &str, scope: Scope) -> Option<Template> {
        let entry = fields.entry(key)?;
        Some(self.template(entry.value, entry.key.kind, scope))
    }

    /// The value of a key whose absence has been reported already.
    pub(super) fn needed(&mut self, fields: &Fields, key: &str, scope: Scope) -> Template {
        self.value(fields, key, scope).unwrap_or_else(stand_in)
    }

    pub(super) fn path(&mut self, fields: &Fields, key: &str, scope: Scope) -> Option<Path> {
        self.path_at(fields.get(key)?, scope)
    }

    pub(super) fn path_at(&mut self, node: &Node, scope: Scope) -> Option<Path> {
        let path = self.parse_path(node)?;
        if let Some((_, message)) = scope.lacks(|variable| variable == Var::Item && path.root == Root::Item) {
            self.refuse(node, message);
        }
        if path.root == Root::Data {
            self.data_uses.note_path(node, &path.segments);
        }
        Some(path)
    }

    pub(super) fn template(&mut self, node: &Node, kind: ValueKind, scope: Scope) -> Template {
        if let Some(source) = node.expression() {
            return self.expression(node, source, scope).unwrap_or_else(stand_in);
        }
        match (kind, node.entries(), node.items()) {
            (ValueKind::Many(kind), ..) => self.list(elements(node), *kind, scope),
            (ValueKind::Any | ValueKind::List, _, Some(items)) => self.list(items, ValueKind::Any, scope),
            (ValueKind::Any | ValueKind::Map | ValueKind::List, Some(entries), _) => {
                let entries = entries.iter().map(|(key, value)| {
                    if key.plain().is_some_and(|key| key.starts_with('=')) {
                        self.refuse(key, format!("YAML has made a map's key of this expression; {QUOTE_IT}"));
                    }
                    (key.key().to_owned(), self.template(value, ValueKind::Any, scope))
                });
                Template::map(entries.collect())
            }
            (ValueKind::Dependency, Some(_), _) => {
                let fields = self.record(node, &DEPENDENCY);
                let parts = DEPENDENCY.keys.iter().map(|key| key.name);
                Template::map(
                    parts.filter_map(|key| Some((key.to_owned(), self.value(&fields, key, scope)?))).collect(),
                )
            }
            _ => self.literal(node, kind).map_or_else(stand_in, Template::Literal),
        }
    }

    fn list(&mut self, items: &[Node], kind: ValueKind, scope: Scope) -> Template {
        Template::list(items.iter().map(|item| self.template(item, kind, scope)).collect())
    }

    fn expression(&mut self, node: &Node, source: &str, scope: Scope) -> Option<Template> {
        let expr = match self.parse_expression(source) {
            Ok(expr) => expr,
            Err(_) if is_cut_short(node) => {
                let message = format!("YAML ends this expression early, at a comma, bracket or ` #`; {QUOTE_IT}");
                self.not_understood(node, message, None);
                return None;
            }
            Err(error) => {
                let at = node.error_within(error.offset + 1, error.message);
                self.errors.push(Diagnostic { suggestion: error.suggestion, ..at });
                return None;
            }
        };
        for setting in expr.settings_read() {
            self.check_known(Section::Settings, setting, node);
        }
        for calendar in expr.calendars_named() {
            self.check_known(Section::Calendars, calendar, node);
        }
        for path in expr.data_paths() {
            self.data_uses.note_path(node, path);
        }
        for action in expr.action_literals() {
            self.action_tests.push((node.clone(), action.to_string()));
        }
        let template = Template::Expr(expr);
        if let Some((variable, message)) = scope.lacks(|variable| template.reads(variable)) {
            self.refuse_word(node, variable, message, None);
        }
        if template.reads_people() && !scope.has(Var::Case) {
            self.refuse_word(node, "person", crate::value::NO_PEOPLE.into(), None);
        }
        Some(template)
    }

    fn parse_expression(&mut self, source: &str) -> Result<Expr, ExprError> {
        let limit = if self.checking { self.limits.expression_bytes } else { usize::MAX };
        let parse = || Expr::compile(source, limit);
        self.expressions.entry(source.to_owned()).or_insert_with(parse).clone()
    }

    pub(super) fn refuse_word(&mut self, node: &Node, word: &str, message: String, suggestion: Option<String>) {
        self.refusals.push(Diagnostic { suggestion, ..at_word(node, word, message) });
    }

    /// Checks a value that is neither an expression nor a list or map that may hold one.
    pub(super) fn literal(&mut self, node: &Node, kind: ValueKind) -> Option<Value> {
        let json = node.to_json();
        let whole = json.as_i64();
        let (expected, understood, allowed) = match kind {
            ValueKind::Any => return Some(json),
            ValueKind::Condition => {
                ("a condition: `true`, `false` or an expression that starts with `=`", json.is_boolean(), true)
            }
            ValueKind::Count => ("a whole number above zero", json.is_u64(), whole != Some(0)),
            ValueKind::Integer(least, most) => (
                &*format!("a whole number from {least} to {most}"),
                whole.is_some(),
                whole.is_some_and(|number| (least..=most).contains(&number)),
            ),
            ValueKind::Map => ("a map", false, true),
            ValueKind::List => ("a list", false, true),
            _ => return self.text_literal(node, kind),
        };
        if !understood {
            let suggestion = self.as_expression(node);
            self.not_understood(node, mismatch(expected, node), suggestion);
        } else if !allowed {
            self.require(expected, node);
        }
        understood.then_some(json)
    }

    fn text_literal(&mut self, node: &Node, kind: ValueKind) -> Option<Value> {
        let text = self.fixed_text(node)?;
        let is_status = matches!(kind, ValueKind::Status | ValueKind::Resolution);
        let text = &*if is_status { crate::normalize(text) } else { text.into() };
        let parsed = match kind {
            ValueKind::Duration => text.parse::<Duration>().map(drop),
            ValueKind::Time => self.zone.parse_time(text).map(drop),
            _ => Ok(()),
        };
        if let Err(error) = parsed {
            let suggestion = self.as_expression(node);
            self.not_understood(node, error.to_string(), suggestion);
            return None;
        }
        if let Err(message) = self.text_rule(node, text, kind) {
            let resolution = matches!(kind, ValueKind::Resolution).then(|| resolution_meant(text));
            let suggestion = self.as_expression(node).or(resolution);
            self.refuse_meant(node, message, suggestion);
        }
        Some(text.into())
    }

    fn text_rule(&mut self, node: &Node, text: &str, kind: ValueKind) -> Result<(), String> {
        let refuse = |expected: &str| Err(mismatch(expected, node));
        match kind {
            ValueKind::Status if is_resolved(text) => {
                refuse("a status that leaves the case open (only `resolve` resolves)")
            }
            ValueKind::Resolution if !is_resolved(text) => {
                refuse("`Resolved` or a status that starts with `Resolved-`")
            }
            ValueKind::Name | ValueKind::Status | ValueKind::Resolution => check_name(text),
            ValueKind::Key
                if !(1..=self.limits.id_length).contains(&text.len()) || !text.chars().all(is_id_character) =>
            {
                refuse(&format!("1 to {} letters, digits, `_` and `-` as part of an id", self.limits.id_length))
            }
            ValueKind::Known(section) => {
                self.check_known(section, text, node);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// The text with an `=` before it, if that makes a valid expression.
    fn as_expression(&mut self, node: &Node) -> Option<String> {
        let text = node.text().filter(|text| self.checking && text.contains(char::is_alphabetic))?;
        self.parse_expression(text).is_ok().then(|| format!("={text}"))
    }
}

fn resolution_meant(status: &str) -> String {
    let (first, rest) = status.split_once(['-', ' ', '_']).unwrap_or((status, ""));
    match crate::suggest(first, ["Resolved"]) {
        Some(_) if rest.is_empty() => "Resolved".into(),
        Some(_) => format!("Resolved-{rest}"),
        None => format!("Resolved-{status}"),
    }
}
