//! Reading a condition. Each part that names no field is worked out here, by the evaluator.

use std::borrow::Cow;
use std::sync::Arc;

use casework_calendar::{Calendar, Instant, Zone};
use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr as Ast, SourceInfo, operators as op};
use serde_json::Value;

use super::{CASE_FIELDS, Comparison, Condition, Field, Operand};
use crate::value::budget::{Budget, Outcome};
use crate::value::expr::with_syntax;
use crate::value::lower::{MAX_DEPTH, lower, offset};
use crate::value::tree::Operator;
use crate::value::val::Val;
use crate::value::{ExprError, Scope, Segment, Var, clipped, eval};

/// For all the values of a condition together. It keeps their number below what a query can have as parameters.
const STEPS: usize = 40_000;

type Parsed<T> = Result<T, ExprError>;

impl Condition {
    /// Reads an expression over `data`, `case` and `now`. A time in it that has no offset is read in `zone`.
    pub fn parse(source: &str, now: Instant, zone: &Zone, limit_bytes: usize) -> Parsed<Self> {
        if source.trim().is_empty() || source.trim_start().starts_with('=') {
            let found = if source.trim().is_empty() { "nothing" } else { "one that starts with `=`" };
            return Err(ExprError::new(format!("expected a condition such as data.amount > 500, found {found}"), 0));
        }
        with_syntax(source, limit_bytes, |ast, positions| {
            Reader { source, positions, now, zone, budget: Budget::new(STEPS) }.condition(ast, 0)
        })
    }
}

impl Field {
    /// Reads a field such as `data.lines[0].amount` or `case.status`.
    pub fn parse(source: &str, limit_bytes: usize) -> Parsed<Self> {
        let no_field = || {
            let found = clipped(source, 60);
            ExprError::new(format!("expected a field such as data.amount or case.status, found `{found}`"), 0)
        };
        if source.trim().is_empty() {
            return Err(no_field());
        }
        with_syntax(source, limit_bytes, |ast, positions| {
            let (now, zone) = (Instant::default(), &Zone::utc());
            let reader = Reader { source, positions, now, zone, budget: Budget::new(STEPS) };
            if names_a_field(ast) { reader.field(ast) } else { Err(no_field()) }
        })
    }
}

struct Reader<'a> {
    source: &'a str,
    positions: &'a SourceInfo,
    now: Instant,
    zone: &'a Zone,
    budget: Budget,
}

impl Reader<'_> {
    fn condition(&self, ast: &IdedExpr, depth: usize) -> Parsed<Condition> {
        if depth > MAX_DEPTH {
            return Err(self.error(ast, format!("expected a condition within the nesting limit of {MAX_DEPTH}")));
        }
        if !names_a_field(ast) {
            return self.constant(ast, |value| match value {
                Val::Bool(answer) => Ok(Condition::Always(*answer)),
                other => Err(other.unexpected("a condition")),
            });
        }
        let call = match &ast.expr {
            Ast::Select(select) if select.test => {
                return self.select(&select.operand, Segment::Key(select.field.as_str().into())).map(Condition::Has);
            }
            Ast::Call(call) if call.func_name != op::INDEX => call,
            _ => return Ok(Condition::Compare(self.field(ast)?, Comparison::Equal, Operand::Value(true.into()))),
        };
        let parts = || call.args.iter().map(|part| self.condition(part, depth + 1)).collect::<Parsed<_>>();
        match (call.func_name.as_str(), call.target.as_deref(), &call.args[..], Operator::named(&call.func_name)) {
            (op::LOGICAL_AND, ..) => parts().map(Condition::All),
            (op::LOGICAL_OR, ..) => parts().map(Condition::Any),
            (op::LOGICAL_NOT, _, [inner], _) => Ok(Condition::Not(Box::new(self.condition(inner, depth + 1)?))),
            (_, _, [left, right], Some(Operator::Compare(comparison))) if names_a_field(left) => {
                self.compare(left, comparison, right)
            }
            (_, _, [left, right], Some(Operator::Compare(comparison))) => {
                self.compare(right, comparison.mirrored(), left)
            }
            (op::IN, _, [left, right], _) => self.membership(ast, left, right),
            ("startsWith", Some(text), [start], _) => self.on_text(text, start, Condition::StartsWith),
            ("contains", Some(text), [part], _) => self.on_text(text, part, |field, part| {
                let in_list = Condition::HasElement(field.clone(), part.as_str().into());
                Condition::Any(vec![Condition::Contains(field, part), in_list])
            }),
            _ => Err(self.refuse(ast)),
        }
    }

    fn compare(&self, left: &IdedExpr, comparison: Comparison, right: &IdedExpr) -> Parsed<Condition> {
        let field = self.field(left)?;
        if !names_a_field(right) {
            let operand = self.constant(right, |value| self.operand(&field, value))?;
            return Ok(Condition::Compare(field, comparison, operand));
        }
        let other = self.field(right)?;
        if [&field, &other].into_iter().any(|side| matches!(side, Field::Case(..)) && !side.is_time()) {
            let message = "a search cannot compare a field of `case` with another field, unless they are times";
            return Err(self.error(left, message));
        }
        Ok(Condition::Compare(field, comparison, Operand::Field(other)))
    }

    fn membership(&self, ast: &IdedExpr, left: &IdedExpr, right: &IdedExpr) -> Parsed<Condition> {
        if !names_a_field(left) {
            let element = self.constant(left, |value| match value {
                Val::Time(_) | Val::Elapsed(_) => Err("a search cannot look for a time or a duration in a list".into()),
                value => value.to_json(&self.budget),
            })?;
            let (field, key) = (
                self.field(right)?,
                self.constant(left, |key| Ok(key.key(&self.budget).ok().map(|key| key.to_string())))?,
            );
            let as_key = key.map(|key| Condition::HasKey(field.clone(), key));
            return Ok(Condition::Any(as_key.into_iter().chain([Condition::HasElement(field, element)]).collect()));
        }
        let field = self.field(left)?;
        if names_a_field(right) {
            return Err(self.error(ast, "a search cannot use `in` with a field on both sides"));
        }
        let operands = self.constant(right, |list| match list {
            Val::List(list) => list.iter().map(|item| self.operand(&field, &item)).collect::<Outcome<Vec<_>>>(),
            other => Err(other.unexpected("a list after `in`")),
        })?;
        let (mut values, mut others) = (Vec::new(), Vec::new());
        for operand in operands {
            match operand {
                Operand::Value(value) if !value.is_null() => values.push(value),
                other => others.push(Condition::Compare(field.clone(), Comparison::Equal, other)),
            }
        }
        others.push(Condition::In(field, values));
        Ok(Condition::Any(others))
    }

    fn on_text(&self, text: &IdedExpr, part: &IdedExpr, test: fn(Field, String) -> Condition) -> Parsed<Condition> {
        if names_a_field(part) {
            return Err(self.error(part, "a search cannot look for a field in a text: expected text in quotes"));
        }
        let field = self.field(text)?;
        if field.is_time() {
            return Err(self.error(text, "expected a text, found a time: compare it with `<` or `>`"));
        }
        self.constant(part, |part| match part {
            Val::Text(part) => Ok(test(field, part.to_string())),
            other => Err(other.unexpected("text")),
        })
    }

    fn operand(&self, beside: &Field, value: &Val) -> Outcome<Operand> {
        match value {
            Val::Time(time) => Ok(Operand::Time(*time)),
            Val::Text(text) if beside.is_time() => {
                self.zone.parse_time(text).map(Operand::Time).map_err(|error| error.to_string())
            }
            Val::Elapsed(_) => Err("a search cannot compare a field with a duration: add it to `now`".into()),
            value => value.to_json(&self.budget).map(Operand::Value),
        }
    }

    /// A field, but not all of the data.
    fn field(&self, ast: &IdedExpr) -> Parsed<Field> {
        match &ast.expr {
            Ast::Ident(name) if names_a_field(ast) => {
                Err(self.error(ast, format!("expected a field of `{name}`, found all of it")))
            }
            Ast::Select(select) if !select.test => {
                self.select(&select.operand, Segment::Key(select.field.as_str().into()))
            }
            Ast::Call(CallExpr { func_name, args, .. })
                if func_name == op::INDEX && !args[1..].iter().any(names_a_field) =>
            {
                let [from, key] = &args[..] else { return Err(self.refuse(ast)) };
                let segment = self.constant(key, |key| match key {
                    Val::Text(key) => Ok(Segment::Key((**key).into())),
                    Val::Int(index @ 0..=0xffff_ffff) => Ok(Segment::Index(*index as u32)),
                    other => Err(other.unexpected("text or a whole number from 0 in the brackets")),
                })?;
                self.select(from, segment)
            }
            _ => Err(self.refuse(ast)),
        }
    }

    fn select(&self, from: &IdedExpr, segment: Segment) -> Parsed<Field> {
        match &from.expr {
            Ast::Ident(name) if name == "data" => Ok(Field::Data(vec![segment])),
            Ast::Ident(name) if name == "case" => {
                let found = if let Segment::Key(key) = &segment { key.to_string() } else { segment.to_string() };
                let known = CASE_FIELDS.into_iter().find(|(name, _)| *name == found);
                known.map(|(name, field_type)| Field::Case(name, field_type)).ok_or_else(|| {
                    let (names, shown) = (CASE_FIELDS.map(|(name, _)| name), clipped(&found, 60));
                    let message = format!("`case` has no field `{shown}`: expected one of {}", names.join(", "));
                    self.error(from, message).suggesting(&found, names)
                })
            }
            _ => match self.field(from)? {
                Field::Data(path) => Ok(Field::Data([path, vec![segment]].concat())),
                Field::Case(name, _) => Err(self.error(from, format!("`case.{name}` has no fields"))),
            },
        }
    }

    /// Works out a part that names no field.
    fn constant<T>(&self, ast: &IdedExpr, read: impl FnOnce(&Val) -> Outcome<T>) -> Parsed<T> {
        let (tree, facts) = lower(ast, self.positions, self.source).map_err(|error| {
            // The evaluator's message lists variables that a search does not have.
            let unknown = error.message.strip_prefix("unknown variable `").and_then(|rest| rest.split('`').next());
            let Some(name) = unknown else { return error };
            let message = format!("unknown name `{name}`: expected a field such as data.{name}, or text in quotes");
            ExprError::new(message, error.offset).suggesting(name, ["data", "case", "now", "true", "false", "null"])
        })?;
        if let Some(var) = Var::ALL.into_iter().find(|var| *var != Var::Now && facts.reads[*var as usize]) {
            return Err(self.error(ast, format!("a search cannot use `{}`: expected data, case or now", var.name())));
        }
        eval::with_value(&tree, self, &self.budget, read).map_err(|reason| match self.budget.left() {
            0 => self.error(ast, "expected a condition with fewer or shorter values"),
            _ => self.error(ast, clipped(&reason, 300)),
        })
    }

    fn refuse(&self, ast: &IdedExpr) -> ExprError {
        let place = offset(ast, self.positions, self.source);
        let (what, start) = match &ast.expr {
            // The parser places a function at its opening bracket, and names an operator such as `_+_`.
            Ast::Call(call) => {
                let name = call.func_name.replace(['_', '@'], "");
                let name = if name.starts_with(char::is_alphabetic) { &call.func_name } else { &name };
                let start = self.source[..place].strip_suffix(name.as_str()).map_or(place, str::len);
                (format!("`{}` on a field", clipped(name.trim_start_matches('@'), 60)), start)
            }
            Ast::Comprehension(_) => {
                let before = self.source[..place].trim_end();
                let start = before.trim_end_matches(|letter: char| letter.is_alphabetic() || letter == '_').len();
                (format!("`{}` on a field", &before[start..]), start)
            }
            Ast::Select(_) => ("`has` as a value".into(), place),
            _ => ("a field inside a list or a map".into(), place),
        };
        let can = "comparisons, &&, ||, !, in, has, startsWith and contains";
        ExprError::new(format!("a search cannot use {what}: it has {can}"), start)
    }

    fn error(&self, ast: &IdedExpr, message: impl Into<String>) -> ExprError {
        ExprError::new(message, offset(ast, self.positions, self.source))
    }
}

impl Scope for Reader<'_> {
    fn get(&self, _: Var) -> Cow<'_, Value> {
        Cow::Owned(Value::Null)
    }

    fn now(&self) -> Instant {
        self.now
    }

    fn zone(&self) -> &Zone {
        self.zone
    }

    fn calendar(&self, _: &str) -> Option<Arc<Calendar>> {
        None
    }
}

fn names_a_field(ast: &IdedExpr) -> bool {
    match &ast.expr {
        Ast::Ident(name) => name == "data" || name == "case",
        Ast::Select(select) => names_a_field(&select.operand),
        Ast::Call(call) => call.target.as_deref().into_iter().chain(&call.args).any(names_a_field),
        Ast::List(list) => list.elements.iter().any(names_a_field),
        Ast::Map(map) => map.entries.iter().any(|entry| match &entry.expr {
            EntryExpr::MapEntry(entry) => names_a_field(&entry.key) || names_a_field(&entry.value),
            EntryExpr::StructField(_) => false,
        }),
        Ast::Comprehension(fold) => {
            names_a_field(&fold.iter_range)
                || names_a_field(&fold.accu_init)
                || names_a_field(&fold.loop_step)
                || names_a_field(&fold.result)
        }
        Ast::Literal(_) | Ast::Struct(_) | Ast::Unspecified => false,
    }
}
