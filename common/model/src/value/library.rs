//! The `cel` crate's parser and functions. A call copies its arguments, and pays for them and for its work first.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, Expr as Ast};
use cel::extensions::{self, Lists};
use cel::parser::Parser;
use cel::{Context, Env, ExecutionError, IdedExpr, Value as Cel};
use chrono::{DateTime, TimeDelta, Utc};

use super::budget::{Budget, ELEMENT, Outcome};
use super::val::{Val, elapsed};

pub(super) const NAMESPACES: [&str; 7] = ["base64", "cel", "lists", "math", "optional", "sets", "strings"];

const NAMES: &str = "bool bytes double int string uint \
    charAt contains endsWith format indexOf join lastIndexOf lowerAscii replace reverse split startsWith substring \
    trim upperAscii strings.quote base64.decode base64.encode \
    flatten slice lists.range sets.contains sets.equivalent sets.intersects \
    getDate getDayOfMonth getDayOfWeek getDayOfYear getFullYear getHours getMilliseconds getMinutes getMonth getSeconds";

const ARGUMENTS: [&str; 4] = ["a", "b", "c", "d"];
const MAX_RANGE: usize = 100_000;
const CALL_STEPS: usize = 30;
/// Copying an element there and back allocates several times.
const COPY_STEPS: usize = 2 * ELEMENT;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    let added = [
        env.add_library(Lists::default().with_max_range_size(MAX_RANGE)),
        extensions::bindings(&mut env),
        extensions::encoders(&mut env),
        extensions::math(&mut env),
        extensions::sets(&mut env),
        extensions::strings(&mut env),
    ];
    debug_assert!(added.iter().all(Result::is_ok), "the extensions declare distinct functions");
    Arc::new(env)
});

pub(super) fn parser() -> Parser {
    ENV.parser().enable_ident_escape_syntax(true)
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    NAMES.split_ascii_whitespace()
}

/// A call of one function, on variables named as in [`ARGUMENTS`].
#[derive(Debug)]
pub(super) struct LibraryCall {
    pub name: &'static str,
    ast: IdedExpr,
}

impl LibraryCall {
    /// `None` if there is no such function, and an error if it takes another number of arguments.
    pub fn find(name: &str, arguments: usize, has_receiver: bool) -> Option<Outcome<Self>> {
        let name = names().find(|known| *known == name)?;
        let overloads = || ENV.function(name).into_iter().flat_map(|function| function.overloads());
        let Some(overload) = overloads().find(|overload| overload.arg_types().len() == arguments) else {
            let written = |count: usize| count.saturating_sub(usize::from(has_receiver));
            let counts = (0..=ARGUMENTS.len()).filter(|count| overloads().any(|o| o.arg_types().len() == *count));
            let counts: Vec<_> = counts.map(|count| written(count).to_string()).collect();
            let (counts, found) = (counts.join(" or "), written(arguments));
            return Some(Err(format!("expected {counts} as the number of arguments of `{name}`, found {found}")));
        };
        let node = |expr| IdedExpr { id: 0, expr };
        let mut args = ARGUMENTS.into_iter().take(arguments).map(|name| node(Ast::Ident(name.into())));
        let target = if overload.is_member_function() { args.next().map(Box::new) } else { None };
        Some(Ok(Self { name, ast: node(Ast::Call(CallExpr { func_name: name.into(), target, args: args.collect() })) }))
    }

    pub fn run<'a>(&self, args: &[Val], budget: &Budget) -> Outcome<Val<'a>> {
        let mut context = Context::with_env(ENV.clone());
        let mut sizes = [0; ARGUMENTS.len()];
        for ((name, arg), size) in ARGUMENTS.into_iter().zip(args).zip(&mut sizes) {
            let before = budget.left();
            context.add_variable_from_value(name, self.to_cel(arg, budget)?);
            *size = before - budget.left();
        }
        budget.spend(CALL_STEPS.saturating_add(self.extra_steps(args, sizes)))?;
        let name = self.name;
        match catch_unwind(AssertUnwindSafe(|| context.resolve(&self.ast))) {
            Ok(Ok(result)) => from_cel(&result, budget),
            Ok(Err(ExecutionError::FunctionError { message, .. })) => Err(format!("`{name}` failed: {message}")),
            _ => {
                let args: Vec<_> = args.iter().map(Val::describe).collect();
                Err(format!("`{name}` cannot be applied to {}", args.join(" and ")))
            }
        }
    }

    /// The cost of the functions whose work or result can far outgrow their arguments, given what those cost to copy.
    fn extra_steps(&self, args: &[Val], sizes: [usize; ARGUMENTS.len()]) -> usize {
        match (self.name, args) {
            ("replace" | "split", [Val::Text(text), Val::Text(part), ..]) => {
                let each = if self.name == "split" { COPY_STEPS } else { 1 + sizes[2].saturating_sub(COPY_STEPS) };
                text.matches(&**part).count().saturating_mul(each)
            }
            ("join", [Val::List(list), _]) => list.len().saturating_mul(sizes[1]),
            ("indexOf" | "lastIndexOf", _) => sizes[0].saturating_mul(sizes[1]) / (COPY_STEPS * COPY_STEPS),
            _ => 0,
        }
    }

    fn to_cel(&self, value: &Val, budget: &Budget) -> Outcome<Cel> {
        budget.spend(COPY_STEPS)?;
        let copy = |text: &str| budget.spend_bytes(text.len()).map(|()| text.to_owned());
        Ok(match value {
            Val::Null => Cel::Null,
            Val::Bool(flag) => Cel::Bool(*flag),
            Val::Int(number) => Cel::Int(*number),
            // No double is ever made. `format` shows a number inside a list or a map just as it shows text.
            Val::Decimal(_) if self.name == "format" => copy(&value.key(budget)?)?.into(),
            Val::Decimal(_) => Cel::Int(value.whole(&format!("a whole number for `{}`", self.name), budget)?),
            Val::Text(text) => copy(text)?.into(),
            Val::Bytes(bytes) => budget.spend_bytes(bytes.len()).map(|()| Cel::Bytes(bytes.clone()))?,
            Val::Time(time) => Cel::Timestamp(DateTime::<Utc>::from(*time).fixed_offset()),
            Val::Elapsed(millis) => Cel::Duration(TimeDelta::milliseconds(*millis)),
            Val::List(list) => list.iter().map(|item| self.to_cel(&item, budget)).collect::<Outcome<Vec<_>>>()?.into(),
            Val::Map(map) => {
                let entries = map.entries().map(|(key, value)| Ok((copy(&key)?, self.to_cel(&value, budget)?)));
                entries.collect::<Outcome<HashMap<_, _>>>()?.into()
            }
            other => return Err(other.unexpected("a plain value as an argument")),
        })
    }
}

fn from_cel<'a>(value: &Cel, budget: &Budget) -> Outcome<Val<'a>> {
    budget.spend(COPY_STEPS)?;
    Ok(match value {
        Cel::Null => Val::Null,
        Cel::Bool(flag) => Val::Bool(*flag),
        Cel::Int(number) => Val::Int(*number),
        Cel::String(text) => budget.spend_bytes(text.len()).map(|()| Val::text(text.as_str()))?,
        Cel::Bytes(bytes) => Val::Bytes(bytes.clone()),
        Cel::Timestamp(time) => Val::Time(time.to_utc().into()),
        Cel::Duration(duration) => elapsed(duration.num_milliseconds().into())?,
        Cel::List(items) => Val::list(items.iter().map(|item| from_cel(item, budget)).collect::<Outcome<_>>()?)?,
        other => return Err(format!("expected a plain value as a result, found {}", other.type_of())),
    })
}
