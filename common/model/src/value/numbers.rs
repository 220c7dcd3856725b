//! Arithmetic, conversions and the `math` functions. Whole numbers that fit 64 bits never become a [`Decimal`].

use std::cmp::Ordering;

use bigdecimal::RoundingMode;

use super::Decimal;
use super::budget::{Budget, Outcome};
use super::eval::Evaluation;
use super::tree::{Math, Operator};
use super::val::{Text, Val};

/// Reading a decimal costs this many steps, and one more for each few digits.
const DECIMAL_STEPS: usize = 2;
const DIGITS_PER_STEP: usize = 4;
const ROOT_STEPS: usize = 30;

impl Val<'_> {
    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int(_) | Self::Decimal(_))
    }

    pub fn decimal(&self, budget: &Budget) -> Outcome<Decimal> {
        match self {
            Self::Int(number) => budget.spend(DECIMAL_STEPS).map(|()| (*number).into()),
            Self::Decimal(text) => read(text, budget),
            other => Err(other.unexpected("a number")),
        }
    }

    /// A whole number, however it is written.
    pub fn whole(&self, wanted: &str, budget: &Budget) -> Outcome<i64> {
        let whole = match self {
            Self::Int(number) => Some(*number),
            Self::Decimal(text) => read(text, budget)?.to_i64(),
            _ => None,
        };
        whole.ok_or_else(|| self.unexpected(wanted))
    }
}

impl From<Decimal> for Val<'_> {
    fn from(number: Decimal) -> Self {
        number.to_i64().map_or_else(|| Self::Decimal(Text::Built(number.to_string().into())), Self::Int)
    }
}

fn read(text: &str, budget: &Budget) -> Outcome<Decimal> {
    budget.spend(DECIMAL_STEPS + text.len() / DIGITS_PER_STEP)?;
    let number: Decimal = text.parse()?;
    // An exponent stands for digits that arithmetic has to write out.
    budget.spend(number.width().saturating_sub(text.len()) / DIGITS_PER_STEP)?;
    Ok(number)
}

impl<'a> Evaluation<'a, '_> {
    pub fn calculate(&self, operator: Operator, left: &Val, right: &Val) -> Outcome<Val<'a>> {
        if let (&Val::Int(a), &Val::Int(b)) = (left, right) {
            let whole = match operator {
                Operator::Add => a.checked_add(b),
                Operator::Subtract => a.checked_sub(b),
                Operator::Multiply => a.checked_mul(b),
                Operator::Divide => a.checked_div(b).filter(|quotient| quotient * b == a),
                _ => a.checked_rem(b),
            };
            if let Some(whole) = whole {
                return Ok(Val::Int(whole));
            }
        }
        let (a, b) = (left.decimal(self.budget)?, right.decimal(self.budget)?);
        self.result(match operator {
            Operator::Add => a.plus(&b),
            Operator::Subtract => a.plus(&b.negated()),
            Operator::Multiply => a.times(&b),
            // Dividing works on several times as many digits as it is given.
            Operator::Divide => self.budget.spend(a.width() + b.width()).and_then(|()| a.divided_by(&b)),
            _ => a.remainder(&b),
        }?)
    }

    fn result(&self, number: Decimal) -> Outcome<Val<'a>> {
        self.budget.spend(number.width() / DIGITS_PER_STEP).map(|()| number.into())
    }

    pub fn math(&self, function: Math, args: &[Val<'a>]) -> Outcome<Val<'a>> {
        let decimal = |value: &Val| value.decimal(self.budget);
        match (function, args) {
            (Math::Extreme(wanted), [Val::List(list)]) => self.extreme(wanted, list.iter()),
            (Math::Extreme(wanted), args) => self.extreme(wanted, args.iter().cloned()),
            (Math::Round(_), [whole @ Val::Int(_)]) => Ok(whole.clone()),
            (Math::Round(mode), [number, places @ ..]) => {
                let places = places.first().map(|places| places.whole("a whole number of places", self.budget));
                self.result(decimal(number)?.round_by(places.transpose()?.unwrap_or(0), mode)?)
            }
            (Math::Abs, [number]) if decimal(number)?.sign() < 0 => self.negate(number),
            (Math::Abs, [number]) => Ok(number.clone()),
            (Math::Sign, [number]) => Ok(Val::Int(decimal(number)?.sign())),
            (Math::Sqrt, [number]) => {
                let number = decimal(number)?;
                self.budget.spend(ROOT_STEPS + 4 * number.width())?;
                self.result(number.sqrt()?)
            }
            _ => Err(format!("expected one number, found {} arguments", args.len())),
        }
    }

    fn extreme(&self, wanted: Ordering, numbers: impl Iterator<Item = Val<'a>>) -> Outcome<Val<'a>> {
        let mut best = None;
        for number in numbers {
            self.budget.spend(1)?;
            if !number.is_number() {
                return Err(number.unexpected("a number"));
            }
            if best.as_ref().map_or(Ok(wanted), |best| self.order(&number, best))? == wanted {
                best = Some(number);
            }
        }
        best.ok_or_else(|| "expected at least one number to choose from, found an empty list".into())
    }

    /// `int`, `uint` or `double` of a number or of its text.
    pub fn convert(&self, name: &str, value: &Val<'a>) -> Outcome<Val<'a>> {
        let number = match value {
            Val::Int(number) if *number >= 0 => return Ok(value.clone()),
            Val::Text(text) if name != "double" && text.contains(['.', 'e', 'E']) => {
                self.budget.spend_bytes(text.len())?;
                return Err(format!("`{name}` failed: {}", value.unexpected("a whole number")));
            }
            Val::Text(text) => read(text, self.budget).map_err(|error| format!("`{name}` failed: {error}"))?,
            number => number.decimal(self.budget)?,
        };
        match name {
            "double" => self.result(number),
            "uint" if number.sign() < 0 => Err(format!("`uint` failed: {}", value.unexpected("zero or more"))),
            _ => self.result(number.round_by(0, RoundingMode::Down)?),
        }
    }

    /// The arguments for the library's `format`, which would make doubles of numbers: each number is written here, and
    /// its clause becomes `%s`.
    pub fn with_numbers_written(&self, mut rest: &str, values: impl Iterator<Item = Val<'a>>) -> Outcome<Vec<Val<'a>>> {
        self.budget.spend_bytes(rest.len())?;
        let (mut pattern, mut values) = (String::new(), values.collect::<Vec<_>>());
        let mut unused = values.iter_mut();
        while let Some((before, clause)) = rest.split_once('%')
            && let Some((end, verb)) = clause.char_indices().find(|(_, c)| *c != '.' && !c.is_ascii_digit())
        {
            let places = if end == 0 { Some(6) } else { clause[..end].strip_prefix('.').and_then(|n| n.parse().ok()) };
            let (mut clause, after) = clause.split_at(end + verb.len_utf8());
            let number = if clause == "%" { None } else { unused.next().filter(|value| value.is_number()) };
            match (number, places, verb) {
                (Some(value), Some(places), 'd' | 'f' | 'e' | 's') => {
                    let number = value.decimal(self.budget)?;
                    let text = match verb {
                        'f' => number.fixed(places),
                        'e' => number.scientific(places),
                        _ => number.to_string(),
                    };
                    (*value, clause) = (Val::text(text), "s");
                }
                (Some(value), _, 'b' | 'o' | 'x' | 'X') => {
                    *value = Val::Int(value.whole("a whole number of 64 bits to format", self.budget)?);
                }
                _ => {}
            }
            pattern.extend([before, "%", clause]);
            rest = after;
        }
        Ok(vec![Val::text(pattern + rest), Val::list(values)?])
    }
}
