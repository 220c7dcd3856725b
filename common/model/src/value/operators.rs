//! Arithmetic and comparison. A text beside a time or a duration is read as one.

use std::cmp::Ordering;

use casework_calendar::{Duration, Instant};

use super::budget::{ELEMENT, Outcome};
use super::eval::Evaluation;
use super::tree::{Comparison, Operator};
use super::val::{Text, Val, elapsed};

/// Reading a time or a duration from text costs about as much as this many plain steps.
const PARSE_STEPS: usize = 10;

impl<'a> Evaluation<'a, '_> {
    pub fn binary(&self, operator: Operator, left: &Val<'a>, right: &Val<'a>) -> Outcome<Val<'a>> {
        Ok(Val::Bool(match operator {
            Operator::Compare(Comparison::Equal) => self.equal(left, right)?,
            Operator::Compare(Comparison::NotEqual) => !self.equal(left, right)?,
            Operator::Compare(ordering) => ordering.accepts(self.order(left, right)?),
            Operator::In => match right {
                Val::List(list) => self.is_among(left, list.iter())?,
                Val::Map(map) => self.key(left).is_ok_and(|key| map.get(&key).is_some()),
                other => return Err(other.unexpected("a list or a map after `in`")),
            },
            _ => return self.arithmetic(operator, left, right),
        }))
    }

    pub fn negate(&self, value: &Val<'a>) -> Outcome<Val<'a>> {
        match value {
            Val::Int(_) | Val::Decimal(_) => self.calculate(Operator::Subtract, &Val::Int(0), value),
            Val::Elapsed(millis) => elapsed(-i128::from(*millis)),
            other => Err(other.unexpected("a number after `-`")),
        }
    }

    fn arithmetic(&self, operator: Operator, left: &Val<'a>, right: &Val<'a>) -> Outcome<Val<'a>> {
        if left.is_number() && right.is_number() {
            return self.calculate(operator, left, right);
        }
        let (a, b) = (|| left.describe(), || right.describe());
        match operator {
            Operator::Add => self.add(left, right),
            Operator::Subtract => self.subtract(left, right),
            Operator::Multiply => Err(format!("expected numbers to multiply, found {} and {}", a(), b())),
            _ => Err(format!("expected numbers to divide, found {} and {}", a(), b())),
        }
    }

    fn add(&self, left: &Val<'a>, right: &Val<'a>) -> Outcome<Val<'a>> {
        match (left, right) {
            (Val::Text(a), Val::Text(b)) => {
                self.budget.spend_bytes(a.len() + b.len())?;
                Ok(Val::text([&**a, &**b].concat()))
            }
            (Val::List(a), Val::List(b)) => {
                self.budget.spend((a.len() + b.len()) * ELEMENT)?;
                Val::list(a.iter().chain(b.iter()).collect())
            }
            (Val::Elapsed(a), Val::Elapsed(b)) => elapsed(i128::from(*a) + i128::from(*b)),
            (time @ (Val::Time(_) | Val::Text(_)), Val::Elapsed(millis))
            | (Val::Elapsed(millis), time @ (Val::Time(_) | Val::Text(_))) => moved(self.time(time)?, *millis),
            _ => {
                let hint = match (left, right) {
                    (Val::Time(_), _) => ": use add_time(time, '3d'), or string(time)",
                    (Val::Text(_), Val::Int(_) | Val::Decimal(_) | Val::Time(_))
                    | (Val::Int(_) | Val::Decimal(_), Val::Text(_)) => ": convert one with string(), int() or double()",
                    _ => "",
                };
                Err(format!("cannot add {} and {}{hint}", left.describe(), right.describe()))
            }
        }
    }

    fn subtract(&self, left: &Val<'a>, right: &Val<'a>) -> Outcome<Val<'a>> {
        match (left, right) {
            (Val::Elapsed(a), Val::Elapsed(b)) => elapsed(i128::from(*a) - i128::from(*b)),
            (Val::Time(_) | Val::Text(_), Val::Elapsed(millis)) => moved(self.time(left)?, -millis),
            (Val::Time(_) | Val::Text(_), Val::Time(_) | Val::Text(_)) => {
                Ok(Val::Elapsed(self.time(left)?.millis() - self.time(right)?.millis()))
            }
            _ => Err(format!("cannot subtract {} from {}", right.describe(), left.describe())),
        }
    }

    pub fn equal(&self, left: &Val<'a>, right: &Val<'a>) -> Outcome<bool> {
        self.budget.spend(1)?;
        Ok(match (left, right) {
            (Val::Null, Val::Null) | (Val::Optional(None), Val::Optional(None)) => true,
            (Val::Optional(Some(a)), Val::Optional(Some(b))) => self.equal(&a.content, &b.content)?,
            (Val::Type(a), Val::Type(b)) => a == b,
            (Val::List(a), Val::List(b)) if a.len() == b.len() => {
                for (a, b) in a.iter().zip(b.iter()) {
                    if !self.equal(&a, &b)? {
                        return Ok(false);
                    }
                }
                true
            }
            (Val::Map(a), Val::Map(b)) if a.len() == b.len() => {
                for (key, a) in a.entries() {
                    self.budget.spend_bytes(key.len())?;
                    if !b.get(&key).map_or(Ok(false), |b| self.equal(&a, &b))? {
                        return Ok(false);
                    }
                }
                true
            }
            // A text that is no time is simply not equal to one. An empty budget shows at the next step.
            _ => matches!(self.compare(left, right), Ok(Some(Ordering::Equal))),
        })
    }

    pub fn is_among(&self, wanted: &Val<'a>, items: impl Iterator<Item = Val<'a>>) -> Outcome<bool> {
        for item in items {
            if self.equal(wanted, &item)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn order(&self, left: &Val<'a>, right: &Val<'a>) -> Outcome<Ordering> {
        self.compare(left, right)?
            .ok_or_else(|| format!("cannot compare {} with {}", left.describe(), right.describe()))
    }

    fn compare(&self, left: &Val<'a>, right: &Val<'a>) -> Outcome<Option<Ordering>> {
        Ok(match (left, right) {
            (Val::Text(a), Val::Text(b)) => {
                self.budget.spend_bytes(a.len().min(b.len())).map(|()| left.cmp_alike(right))?
            }
            (Val::Bytes(a), Val::Bytes(_)) => self.budget.spend_bytes(a.len()).map(|()| left.cmp_alike(right))?,
            (Val::Decimal(_), Val::Int(_) | Val::Decimal(_)) | (Val::Int(_), Val::Decimal(_)) => {
                Some(left.decimal(self.budget)?.cmp(&right.decimal(self.budget)?))
            }
            (Val::Time(_), Val::Text(_)) | (Val::Text(_), Val::Time(_)) => {
                Some(self.time(left)?.cmp(&self.time(right)?))
            }
            (Val::Elapsed(_), Val::Text(_)) | (Val::Text(_), Val::Elapsed(_)) => {
                Some(self.millis(left)?.cmp(&self.millis(right)?))
            }
            _ => left.cmp_alike(right),
        })
    }

    pub fn key(&self, value: &Val<'a>) -> Outcome<Text<'a>> {
        let key = value.key(self.budget)?;
        self.budget.spend_bytes(key.len())?;
        Ok(key)
    }

    pub fn time(&self, value: &Val) -> Outcome<Instant> {
        match value {
            Val::Time(time) => Ok(*time),
            Val::Text(text) => {
                self.budget.spend(PARSE_STEPS + text.len())?;
                self.scope.zone().parse_time(text).map_err(|error| error.to_string())
            }
            other => Err(other.unexpected("a time")),
        }
    }

    pub fn duration(&self, value: &Val) -> Outcome<Duration> {
        match value {
            Val::Duration(duration) => Ok((*duration).clone()),
            Val::Elapsed(millis) => Ok(Duration::from_millis(*millis)),
            Val::Text(text) => {
                self.budget.spend(PARSE_STEPS + text.len())?;
                Duration::parse_signed(text).map_err(|error| error.to_string())
            }
            other => Err(other.unexpected("a duration such as '3d'")),
        }
    }

    /// The length of a duration, with a day as 24 hours.
    pub fn millis(&self, value: &Val) -> Outcome<i64> {
        let millis = self.duration(value)?.exact_millis();
        millis.ok_or_else(|| value.unexpected("a duration of fixed length (months and years need add_time)"))
    }
}

impl Val<'_> {
    /// The order of two scalars of one kind that need no reading.
    pub fn cmp_alike(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Val::Bool(a), Val::Bool(b)) => Some(a.cmp(b)),
            (Val::Int(a), Val::Int(b)) => Some(a.cmp(b)),
            (Val::Text(a), Val::Text(b)) => Some(str::cmp(a, b)),
            (Val::Bytes(a), Val::Bytes(b)) => Some(a.cmp(b)),
            (Val::Time(a), Val::Time(b)) => Some(a.cmp(b)),
            (Val::Elapsed(a), Val::Elapsed(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }
}

pub(super) fn moved<'a>(time: Instant, millis: i64) -> Outcome<Val<'a>> {
    Instant::checked(time.millis().saturating_add(millis)).map(Val::Time).map_err(|error| error.to_string())
}
