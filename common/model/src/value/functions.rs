//! The functions that cannot be left to the `cel` crate: they know this language's times or numbers, or would
//! be too slow on a copy of their arguments.

use std::cmp::Ordering;

use bigdecimal::RoundingMode;
use casework_calendar::{Instant, Zone};

use super::budget::Outcome;
use super::eval::{Evaluation, UNFETCHED};
use super::library::{self, LibraryCall};
use super::operators::moved;
use super::pattern::Pattern;
use super::tree::{Function, Math, Native, Operator};
use super::val::{Val, seconds_text};
use super::{ExprError, clipped};

const MILLIS_PER_DAY: i64 = 86_400_000;
const STEPS_PER_CALENDAR_DAY: usize = 4;
/// The days that a calendar walks before it gives up.
const CALENDAR_REACH: usize = 36_525;

/// Each with the numbers of arguments that it takes, counting a receiver, and an example.
const NATIVE: [(&str, Native, &[usize], &str); 27] = [
    ("add_time", Native::AddTime, &[2, 3], "add_time(time, '3d') or add_time(time, '4h', 'calendar')"),
    ("person", Native::Person, &[1], "person(name)"),
    ("timestamp", Native::Timestamp, &[1], "timestamp(text)"),
    ("duration", Native::Duration, &[1], "duration('90m')"),
    ("size", Native::Size, &[1], "size(value)"),
    ("matches", Native::Matches, &[2], "text.matches(pattern)"),
    ("sum", Native::Sum, &[1], "list.sum()"),
    ("sort", Native::Sort, &[1], "list.sort()"),
    ("@sortByAssociatedKeys", Native::Sort, &[2], "list.sortBy(x, key)"),
    ("distinct", Native::Distinct, &[1], "list.distinct()"),
    ("math.abs", Native::Math(Math::Abs), &[1], "math.abs(number)"),
    ("math.sign", Native::Math(Math::Sign), &[1], "math.sign(number)"),
    ("math.sqrt", Native::Math(Math::Sqrt), &[1], "math.sqrt(number)"),
    ("math.ceil", Native::Math(Math::Round(RoundingMode::Ceiling)), &[1], "math.ceil(number)"),
    ("math.floor", Native::Math(Math::Round(RoundingMode::Floor)), &[1], "math.floor(number)"),
    ("math.trunc", Native::Math(Math::Round(RoundingMode::Down)), &[1], "math.trunc(number)"),
    ("math.round", Native::Math(Math::Round(RoundingMode::HalfUp)), &[1, 2], "math.round(x) or math.round(x, places)"),
    ("math.@max", Native::Math(Math::Extreme(Ordering::Greater)), &[1, 2], "math.greatest(a, b)"),
    ("math.@min", Native::Math(Math::Extreme(Ordering::Less)), &[1, 2], "math.least(a, b)"),
    ("type", Native::Type, &[1], "type(value)"),
    ("dyn", Native::Dyn, &[1], "dyn(value)"),
    ("optional.of", Native::OptionalOf, &[1], "optional.of(value)"),
    ("optional.none", Native::OptionalOf, &[0], "optional.none()"),
    ("hasValue", Native::HasValue, &[1], "data.?field.hasValue()"),
    ("value", Native::Value, &[1], "data.?field.value()"),
    ("or", Native::Or, &[2], "data.?field.or(data.?other)"),
    ("orValue", Native::OrValue, &[2], "data.?field.orValue(0)"),
];

/// The parser expands these when they have the right arguments, so a call that is left has the wrong ones.
const MACROS: [(&str, &str); 10] = [
    ("has", "has(data.field)"),
    ("all", "list.all(x, condition)"),
    ("exists", "list.exists(x, condition)"),
    ("exists_one", "list.exists_one(x, condition)"),
    ("filter", "list.filter(x, condition)"),
    ("map", "list.map(x, value)"),
    ("sortBy", "list.sortBy(x, key)"),
    ("cel.bind", "cel.bind(x, value, expression)"),
    ("math.greatest", "math.greatest(a, b)"),
    ("math.least", "math.least(a, b)"),
];

/// What other languages call things.
const ALIASES: [(&str, &str); 12] = [
    ("len", "size"),
    ("length", "size"),
    ("count", "size"),
    ("str", "string"),
    ("toString", "string"),
    ("float", "double"),
    ("any", "exists"),
    ("includes", "contains"),
    ("max", "math.greatest"),
    ("min", "math.least"),
    ("toLowerCase", "lowerAscii"),
    ("toUpperCase", "upperAscii"),
];

impl Function {
    /// The function of this name for this many arguments, counting a receiver.
    pub fn find(name: &str, arguments: usize, has_receiver: bool) -> Result<Self, ExprError> {
        let misused = |example| ExprError::new(format!("expected {example}, found `{name}` with other arguments"), 0);
        if let Some((_, native, counts, example)) = NATIVE.into_iter().find(|entry| entry.0 == name) {
            return if counts.contains(&arguments) { Ok(Self::Native(native)) } else { Err(misused(example)) };
        }
        if let Some((_, example)) = MACROS.into_iter().find(|entry| entry.0 == name) {
            return Err(misused(example));
        }
        if let Some(call) = LibraryCall::find(name, arguments, has_receiver) {
            return call.map(|call| Self::Library(Box::new(call))).map_err(|message| ExprError::new(message, 0));
        }
        let mut error =
            ExprError::new(format!("unknown function `{}`", clipped(name, 60)), 0).suggesting(name, names());
        let alias = ALIASES.into_iter().find(|(alias, _)| *alias == name).map(|(_, meant)| meant);
        let meant = alias.or_else(|| names().find(|known| known.strip_prefix("math.") == Some(name)));
        error.suggestion = meant.map(str::to_owned).or(error.suggestion);
        Err(error)
    }
}

/// All that an author may write.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    let names = NATIVE.map(|entry| entry.0).into_iter().chain(MACROS.map(|entry| entry.0)).chain(library::names());
    names.filter(|name| !name.contains('@'))
}

impl<'a> Evaluation<'a, '_> {
    pub fn call(&self, function: &Function, mut args: Vec<Val<'a>>) -> Outcome<Val<'a>> {
        let call = match function {
            Function::Native(native) => return self.native(*native, &args),
            Function::Library(call) => call,
        };
        match (call.name, &args[..]) {
            ("string", [text @ Val::Text(_)]) => return Ok(text.clone()),
            ("string", [Val::Time(time)]) => return Ok(Val::text(time.to_string())),
            ("string", [Val::Elapsed(millis)]) => return Ok(Val::text(seconds_text(*millis))),
            ("string", [number]) if number.is_number() => return self.key(number).map(Val::Text),
            (name @ ("int" | "uint" | "double"), [value @ (Val::Int(_) | Val::Decimal(_) | Val::Text(_))]) => {
                return self.convert(name, value);
            }
            ("format", [Val::Text(pattern), Val::List(values)]) => {
                args = self.with_numbers_written(pattern, values.iter())?;
            }
            (name, [Val::List(list), rest @ ..]) => {
                if let Some(result) = self.on_list(name, list, rest)? {
                    return Ok(result);
                }
            }
            (name, [time @ (Val::Time(_) | Val::Text(_)), zone @ ..]) if name.starts_with("get") => {
                args = self.in_zone(self.time(time)?, zone)?;
            }
            _ => {}
        }
        call.run(&args, self.budget)
    }

    /// The arguments for `getHours` and its kind. A named zone, or else the application's, is applied here and passed
    /// on as UTC, because the library's own zone data is no longer updated.
    fn in_zone(&self, time: Instant, zone: &[Val<'a>]) -> Outcome<Vec<Val<'a>>> {
        let offset = match zone {
            [] => self.scope.zone().offset(time),
            [Val::Text(name)] if !name.contains(':') => {
                Zone::named(name).map_err(|error| error.to_string())?.offset(time)
            }
            _ => return Ok([&[Val::Time(time)], zone].concat()),
        };
        Ok(vec![moved(time, offset)?, Val::text("UTC")])
    }

    fn native(&self, native: Native, args: &[Val<'a>]) -> Outcome<Val<'a>> {
        match (native, args) {
            (Native::AddTime, [time, duration, calendar @ ..]) => self.add_time(time, duration, calendar.first()),
            (Native::Person, [name]) => self.person(name),
            (Native::Timestamp, [seconds]) if seconds.is_number() => {
                let millis = seconds.decimal(self.budget)?.times(&1000.into())?.round_by(0, RoundingMode::Ceiling)?;
                moved(Instant::default(), millis.to_i64().unwrap_or(i64::MAX))
            }
            (Native::Timestamp, [time]) => self.time(time).map(Val::Time),
            (Native::Duration, [duration]) => self.millis(duration).map(Val::Elapsed),
            (Native::Size, [value]) => self.size(value).map(|size| Val::Int(size as i64)),
            (Native::Matches, [Val::Text(text), pattern]) => match pattern {
                Val::Pattern(pattern) => pattern.matches(text, self.budget).map(Val::Bool),
                Val::Text(pattern) => Pattern::new(pattern, self.budget)?.matches(text, self.budget).map(Val::Bool),
                other => Err(other.unexpected("a regular expression")),
            },
            (Native::Sum, [Val::List(list)]) => {
                self.budget.spend(list.len())?;
                list.iter().try_fold(Val::Int(0), |sum, item| self.binary(Operator::Add, &sum, &item))
            }
            (Native::Sort, [Val::List(list), Val::List(keys)] | [Val::List(list @ keys)]) => {
                Val::list(self.sorted(list.iter().collect(), &keys.iter().collect::<Vec<_>>())?)
            }
            (Native::Distinct, [Val::List(list)]) => self.distinct(list),
            (Native::Math(function), args) => self.math(function, args),
            (Native::Type, [number @ Val::Decimal(_)]) if number.decimal(self.budget)?.is_whole() => {
                Ok(Val::Type("int"))
            }
            (Native::Type, [value]) => Ok(Val::Type(value.type_name())),
            (Native::Dyn, [value]) => Ok(value.clone()),
            (Native::OptionalOf, value) => Val::optional(value.first().cloned()),
            (Native::HasValue, [Val::Optional(inner)]) => Ok(Val::Bool(inner.is_some())),
            (Native::Value | Native::OrValue, [Val::Optional(Some(inner)), ..]) => Ok(inner.content.clone()),
            (Native::Value, [Val::Optional(None)]) => Err("expected a value, found an empty optional".into()),
            (Native::Or, [present @ Val::Optional(Some(_)), _]) => Ok(present.clone()),
            (Native::Or | Native::OrValue, [Val::Optional(None), other]) => Ok(other.clone()),
            (native, args) => Err(args.first().unwrap_or(&Val::Null).unexpected(match native {
                Native::Matches => "text to match",
                Native::Sum | Native::Sort | Native::Distinct => "a list",
                _ => "an optional value such as data.?field",
            })),
        }
    }

    /// Whole numbers pass as names, as they do in routing.
    fn person(&self, name: &Val) -> Outcome<Val<'a>> {
        let name = match name {
            Val::Null => None,
            Val::Text(_) | Val::Int(_) | Val::Decimal(_) => Some(name.key(self.budget)?),
            other => return Err(other.unexpected("the name of a person")),
        };
        self.budget.spend_bytes(name.as_deref().map_or(0, str::len))?;
        self.scope.person(name.as_deref())?.map(Val::from).ok_or_else(|| UNFETCHED.into())
    }

    fn add_time(&self, time: &Val, duration: &Val, calendar: Option<&Val>) -> Outcome<Val<'a>> {
        let (start, duration) = (self.time(time)?, self.duration(duration)?);
        let end = match calendar {
            None => self.scope.zone().add(start, &duration),
            Some(found @ Val::Text(name)) => {
                let calendar = self.scope.calendar(name).ok_or_else(|| found.unexpected("the name of a calendar"))?;
                let end = calendar.add(start, &duration);
                let days = end.as_ref().map(|end| ((end.millis() - start.millis()) / MILLIS_PER_DAY) as usize);
                self.budget.spend(days.unwrap_or(CALENDAR_REACH) * STEPS_PER_CALENDAR_DAY)?;
                end
            }
            Some(other) => return Err(other.unexpected("the name of a calendar")),
        };
        end.map(Val::Time).map_err(|error| error.to_string())
    }

    pub fn size(&self, value: &Val) -> Outcome<usize> {
        match value {
            Val::Text(text) => self.budget.spend_bytes(text.len()).map(|()| text.chars().count()),
            Val::Bytes(bytes) => Ok(bytes.len()),
            Val::List(list) => Ok(list.len()),
            Val::Map(map) => Ok(map.len()),
            other => Err(other.unexpected("a list, a map or text to take the size of")),
        }
    }
}
