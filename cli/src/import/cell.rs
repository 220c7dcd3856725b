//! Turning a cell's text into what the schema wants there.
//!
//! `1,234` and `03/04/2027` have two readings. An option decides which; else the column's values that have only one reading
//! do, or if it has none the file's, provided that they agree. Otherwise the value is refused.

use std::collections::HashMap;

use casework_service::model::{Name, check_json_text};
use serde_json::Value;

use super::date::{DateOrder, Moment};
use super::number::DecimalMark;
use super::shape::Want;

#[derive(Clone, Copy, Default, clap::Args)]
pub struct Notation {
    /// The decimal mark, where the file leaves it open
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
    /// The order of day and month, where the file leaves it open
    #[arg(long, value_name = "ORDER")]
    dates: Option<DateOrder>,
}

pub struct Cells {
    notation: Notation,
    /// For each column, whether it has a number, and a date, that only the first or only the second reading fits.
    evidence: HashMap<Name, [[bool; 2]; 2]>,
}

const NUMBERS: usize = 0;
const DATES: usize = 1;
/// Long enough for `0000-00-00 00:00:00`.
const LONGEST_PLACEHOLDER: usize = 20;

impl Cells {
    pub fn new(notation: Notation) -> Self {
        Self { notation, evidence: HashMap::new() }
    }

    pub fn learn(&mut self, column: &Name, want: &Want, value: &Value) {
        match (want, value) {
            (_, Value::String(text)) => self.learn_text(column, want, text),
            (Want::List(item), Value::Array(list)) => list.iter().for_each(|value| self.learn(column, item, value)),
            _ => {}
        }
    }

    fn learn_text(&mut self, column: &Name, want: &Want, text: &str) {
        let (kind, fits) = match want {
            Want::Number if text.contains(['.', ',']) => {
                (NUMBERS, DecimalMark::BOTH.map(|mark| mark.read(text).is_some()))
            }
            Want::Date | Want::Time if !is_iso_date(text) => {
                (DATES, DateOrder::BOTH.map(|order| order.read(text).is_some()))
            }
            Want::List(item) => return items(text, item).for_each(|text| self.learn_text(column, item, text)),
            _ => return,
        };
        if fits[0] != fits[1] {
            self.evidence.entry(column.clone()).or_default()[kind][usize::from(fits[1])] = true;
        }
    }

    /// The error follows the column's name.
    pub fn convert(&self, column: &str, want: &Want, value: Value) -> Result<Value, String> {
        match (want, value) {
            (Want::Text, value @ (Value::Number(_) | Value::Bool(_))) => Ok(value.to_string().into()),
            (Want::Anything | Want::Text, value) => Ok(value),
            // Exporters write 12 as 12.0 in a column that has gaps.
            (Want::Number, Value::Number(number)) => {
                Ok(DecimalMark::Point.read(number.as_str()).unwrap_or(number).into())
            }
            (Want::Boolean | Want::Date, Value::Number(number)) => self.read(column, want, number.as_str()),
            (Want::List(item), Value::Array(list)) => {
                list.into_iter().map(|value| self.convert(column, item, value)).collect()
            }
            (Want::List(_), value @ (Value::Number(_) | Value::Bool(_))) => {
                self.convert(column, want, vec![value].into())
            }
            (_, Value::String(text)) => self.read(column, want, text.trim()),
            (_, value) => Ok(value),
        }
    }

    fn read(&self, column: &str, want: &Want, text: &str) -> Result<Value, String> {
        match want {
            Want::Anything | Want::Text => Ok(text.into()),
            Want::Number => self.number(column, text),
            Want::Boolean => boolean(text).map(Value::from).ok_or_else(|| expected("true or false", text)),
            Want::Date => match self.moment(column, text)? {
                Moment { time: Some(time), .. } if !time.trim_matches(['0', ':', '.', 'Z']).is_empty() => {
                    Err(expected("a date with no time of day", text))
                }
                Moment { date, .. } => Ok(date.into()),
            },
            Want::Time => {
                let Moment { date, time, .. } = self.moment(column, text)?;
                Ok(format!("{date}T{}", time.as_deref().unwrap_or("00:00:00")).into())
            }
            Want::List(item) if !text.starts_with('[') => {
                items(text, item).map(|text| self.read(column, item, text)).collect()
            }
            Want::List(_) | Want::Object => {
                check_json_text(text.as_bytes())?;
                serde_json::from_str(text).map_err(|_| expected("JSON", text))
            }
            Want::Either(wants) => {
                let mut readings = wants.iter().map(|want| self.read(column, want, text));
                readings.clone().find(Result::is_ok).or_else(|| readings.next()).unwrap_or_else(|| Ok(text.into()))
            }
        }
    }

    fn number(&self, column: &str, text: &str) -> Result<Value, String> {
        let readings = DecimalMark::BOTH
            .map(|mark| mark.read(text).filter(|_| self.notation.decimal.is_none_or(|only| only == mark)));
        match self.choose(column, NUMBERS, readings) {
            Ok(number) => number.map(Value::Number).ok_or_else(|| expected("a number", text)),
            Err([point, comma]) => Err(format!(
                "{text:?} is ambiguous: pass --decimal point to read it as {point}, or --decimal comma for {comma}"
            )),
        }
    }

    fn moment(&self, column: &str, text: &str) -> Result<Moment, String> {
        let given = self.notation.dates;
        let readings = DateOrder::BOTH.map(|order| given.unwrap_or(order).read(text));
        let is_certain = given.is_some() || readings[0] == readings[1];
        match self.choose(column, DATES, readings) {
            Ok(Some(Moment { has_short_year: true, date, .. })) if !is_certain => Err(format!(
                "{text:?} is ambiguous, as its year has two digits: write four, or pass --dates dmy or --dates mdy to \
                 read it as {date}"
            )),
            Ok(moment) => moment.ok_or_else(|| expected("a date such as 2027-12-31", text)),
            Err([dmy, mdy]) => Err(format!(
                "{text:?} is an ambiguous date: pass --dates dmy to read it as {}, or --dates mdy for {}",
                dmy.date, mdy.date
            )),
        }
    }

    fn seen(&self, column: &str, kind: usize) -> [bool; 2] {
        let in_file = || [0, 1].map(|reading| self.evidence.values().any(|seen| seen[kind][reading]));
        self.evidence.get(column).map(|seen| seen[kind]).filter(|seen| seen.contains(&true)).unwrap_or_else(in_file)
    }

    /// Fails with both readings if nothing tells between them.
    fn choose<T: PartialEq>(&self, column: &str, kind: usize, readings: [Option<T>; 2]) -> Result<Option<T>, [T; 2]> {
        match readings {
            [Some(first), Some(second)] if first != second => match self.seen(column, kind) {
                [true, false] => Ok(Some(first)),
                [false, true] => Ok(Some(second)),
                _ => Err([first, second]),
            },
            [first, second] => Ok(first.or(second)),
        }
    }
}

fn is_iso_date(text: &str) -> bool {
    text.as_bytes().get(..5).is_some_and(|start| start[..4].iter().all(u8::is_ascii_digit) && start[4] == b'-')
}

/// Commas separate a list's items only if nothing else does, and never where they could be part of a number or a date.
fn items<'a>(text: &'a str, item: &Want) -> impl Iterator<Item = &'a str> + use<'a> {
    let commas = matches!(item, Want::Anything | Want::Text | Want::Boolean) && !text.contains([';', '\n']);
    let separates = move |letter| matches!(letter, ';' | '\n') || (commas && letter == ',');
    text.split(separates).map(str::trim).filter(|item| !item.is_empty())
}

/// Spreadsheets write these in their user's language.
fn boolean(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" | "wahr" | "vrai" | "verdadero" | "vero" | "waar" => Some(true),
        "false" | "f" | "no" | "n" | "off" | "0" | "falsch" | "faux" | "falso" | "onwaar" => Some(false),
        _ => None,
    }
}

fn expected(what: &str, text: &str) -> String {
    let may_be_a_placeholder = text.len() <= LONGEST_PLACEHOLDER && !text.contains(|c| matches!(c, '\'' | '1'..='9'));
    let advice = if may_be_a_placeholder {
        format!("; if that stands for no value, pass --empty '{text}'")
    } else {
        String::new()
    };
    format!("expected {what}, found {text:?}{advice}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_of(column: &[&str], want: &Want, notation: Notation) -> String {
        let mut cells = Cells::new(notation);
        column.iter().for_each(|text| cells.learn_text(&"c".into(), want, text));
        cells.read("c", want, column[0]).map_or_else(|error| error, |value| value.to_string())
    }

    #[test]
    fn two_readings_are_decided_by_an_option_or_by_a_column_that_agrees() {
        let (open, given) =
            (Notation::default(), Notation { decimal: Some(DecimalMark::Comma), dates: Some(DateOrder::Mdy) });
        assert_eq!(first_of(&["1.234", "2,5"], &Want::Number, open), "1234");
        assert_eq!(first_of(&["1.234", "2.5"], &Want::Number, open), "1.234");
        assert!(first_of(&["1.234", "2.5", "2,5"], &Want::Number, open).contains("--decimal"));
        assert_eq!(first_of(&["1.234"], &Want::Number, given), "1234");
        assert!(first_of(&["2.5"], &Want::Number, given).starts_with("expected a number"));
        assert_eq!(first_of(&["03/04/2027", "13/04/2027"], &Want::Date, open), "\"2027-04-03\"");
        assert!(first_of(&["03/04/2027", "04/04/2027"], &Want::Date, open).contains("--dates"));
        assert!(first_of(&["13/04/27"], &Want::Date, open).contains("two digits"));
        assert_eq!(first_of(&["12/Mar/21"], &Want::Date, open), "\"2021-03-12\"");
        assert_eq!(first_of(&["03/04/27"], &Want::Date, given), "\"2027-03-04\"");
    }
}
