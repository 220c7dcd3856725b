//! Opening hours as users state them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use crate::{Calendar, DAY, Date, Error, HOUR, HolidayFile, MINUTE, Result, Zone};

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Part of one day, such as `09:00-17:00`, in milliseconds of the wall clock since midnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interval {
    pub(crate) opens: i64,
    pub(crate) closes: i64,
}

impl FromStr for Interval {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('-').map(|(opens, closes)| (time_of_day(opens), time_of_day(closes))) {
            Some((Some(opens), Some(closes))) if opens < closes => Ok(Self { opens, closes }),
            Some((Some(_), Some(_))) => Err(Error::expected("hours that close after they open", text)
                .because("end the day at 24:00, and give the rest of a night to the next day from 00:00")),
            _ => Err(Error::expected("hours such as 09:00-17:00, between 00:00 and 24:00", text)),
        }
    }
}

fn time_of_day(text: &str) -> Option<i64> {
    let (hour, minute) = text.trim().split_once(':').filter(|(_, minute)| minute.len() == 2)?;
    let (hour, minute) = (hour.parse::<u8>().ok()?, minute.parse::<u8>().ok()?);
    let time = i64::from(hour) * HOUR + i64::from(minute) * MINUTE;
    (minute < 60 && time <= DAY).then_some(time)
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (opens, closes) = (self.opens / MINUTE, self.closes / MINUTE);
        write!(f, "{:02}:{:02}-{:02}:{:02}", opens / 60, opens % 60, closes / 60, closes % 60)
    }
}

/// Collects a calendar's parts, in any order. A call that fails changes nothing.
#[derive(Debug)]
pub struct CalendarBuilder {
    zone: Zone,
    week: [Vec<Interval>; 7],
    holidays: BTreeSet<Date>,
    exceptions: BTreeMap<Date, Vec<Interval>>,
    has_endless_rule: bool,
}

impl CalendarBuilder {
    pub fn new(zone: Zone) -> Self {
        let (week, holidays, exceptions) = Default::default();
        Self { zone, week, holidays, exceptions, has_endless_rule: false }
    }

    /// Adds hours to days such as `mon`, `mon-thu`, `sat-wed` or `mon,wed-fri`.
    pub fn hours(&mut self, days: &str, intervals: &[Interval]) -> Result<()> {
        let mut week = self.week.clone();
        for range in days.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last) = (weekday(first)?, weekday(last)?);
            for day in (first..=first + (last + 7 - first) % 7).map(|day| day % 7) {
                week[day] = joined(&week[day], intervals, &WEEKDAYS[day][..3])?;
            }
        }
        self.week = week;
        Ok(())
    }

    pub fn holiday(&mut self, date: Date) {
        self.holidays.insert(date);
    }

    /// Gives one date its own hours, in place of its weekday's and even on a holiday. No intervals means closed.
    pub fn exception(&mut self, date: Date, intervals: &[Interval]) -> Result<()> {
        let known = self.exceptions.get(&date).map_or(&[][..], Vec::as_slice);
        self.exceptions.insert(date, joined(known, intervals, &date.to_string())?);
        Ok(())
    }

    /// Makes a holiday of every whole day that the file's events cover.
    pub fn holiday_file(&mut self, file: &HolidayFile) {
        self.holidays.extend(file.events.iter().filter(|event| !event.is_part_of_day).flat_map(|event| &event.days));
        self.has_endless_rule |= file.has_endless_rule;
    }

    /// Whether a holiday on this date would close it, going by the hours and exceptions given so far.
    pub fn is_working_day(&self, date: Date) -> bool {
        !self.week[date.weekday()].is_empty() && !self.exceptions.contains_key(&date)
    }

    pub fn build(self) -> Result<Calendar> {
        if self.week.iter().chain(self.exceptions.values()).all(Vec::is_empty) {
            return Err(Error::new(
                "expected hours such as {mon-fri: [\"09:00-17:00\"]}, found a calendar that is never open",
            ));
        }
        let holidays = self.holidays.into_iter().map(|date| (date, Vec::new()));
        Ok(Calendar {
            zone: self.zone,
            week: self.week,
            special: holidays.chain(self.exceptions).collect(),
            has_endless_rule: self.has_endless_rule,
        })
    }
}

fn weekday(text: &str) -> Result<usize> {
    let name = text.trim().to_ascii_lowercase();
    let day = WEEKDAYS.iter().position(|day| name.len() >= 3 && day.starts_with(&name));
    day.ok_or_else(|| Error::expected("mon, tue, wed, thu, fri, sat or sun, or a range such as mon-fri", text))
}

/// Both lists as one, in order.
fn joined(known: &[Interval], added: &[Interval], day: &str) -> Result<Vec<Interval>> {
    let mut all = [known, added].concat();
    all.sort();
    match all.array_windows().find(|[earlier, later]| later.opens < earlier.closes) {
        Some([a, b]) => Err(Error::new(format!("expected hours that do not overlap, found {a} and {b} on {day}"))),
        None => Ok(all),
    }
}
