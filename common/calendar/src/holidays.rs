//! The days that the events of an iCalendar file (RFC 5545) cover.

use std::collections::{BTreeSet, HashMap};

use chrono::{DateTime, Utc};
use icalendar::parser::{Component, read_calendar_simple, unfold};
use rrule::{Frequency, RRule, Tz, Unvalidated};

use crate::date::{Reading, Written};
use crate::error::quoted;
use crate::{DAY, Date, Duration, Error, Instant, MINUTE, Result, Zone};

/// Rules are worked out up to the start of 2200.
pub(crate) const RULES_END: Instant = Instant::from_millis(7_258_118_400_000);
const MAX_DAYS: i64 = 250_000;
/// A rule that matches no day is searched for thousands of years, so it costs as much as this many days.
const BARREN_RULE_DAYS: i64 = 25_000;
/// The parser recurses into each `BEGIN`. Real files nest three or four deep.
const MAX_NESTING: usize = 16;

/// The events of one file, which may hold several calendars one after another.
#[derive(Debug, Default)]
pub struct HolidayFile {
    pub events: Vec<Holiday>,
    pub(crate) has_endless_rule: bool,
    days_worked_out: i64,
}

#[derive(Debug)]
pub struct Holiday {
    pub summary: String,
    pub description: String,
    pub categories: Vec<String>,
    /// Of its `BEGIN:VEVENT`, from 1.
    pub line: usize,
    /// Every day that it covers, in all its occurrences. One that takes part of a day has only its first date here.
    pub days: Vec<Date>,
    /// If so, it closes nothing.
    pub is_part_of_day: bool,
}

impl HolidayFile {
    pub fn read(text: &str, zone: &Zone) -> Result<Self> {
        // Files that were joined end to end may each have a byte-order mark, and no line break at their end.
        let text = text.replace('\u{feff}', "");
        let unfolded = unfold(&text).replace("END:VCALENDARBEGIN:", "END:VCALENDAR\nBEGIN:");
        let lines: Vec<_> = unfolded.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        let begins = (1..).zip(text.lines()).filter(|(_, line)| line.trim_end().eq_ignore_ascii_case("BEGIN:VEVENT"));
        let mut begins = begins.map(|(number, _)| number);
        let mut file = Self::default();
        check_outline(&lines)?;
        let mut open = 0;
        let ends_a_calendar = |line: &&str| {
            let is_end = line.eq_ignore_ascii_case("END:VCALENDAR");
            open += i32::from(line.eq_ignore_ascii_case("BEGIN:VCALENDAR")) - i32::from(is_end);
            is_end && open == 0
        };
        for calendar in lines.split_inclusive(ends_a_calendar) {
            file.add_calendar(&(calendar.join("\n") + "\n"), zone, &mut begins)?;
        }
        Ok(file)
    }

    /// `begins` gives the line of each event.
    fn add_calendar(&mut self, text: &str, zone: &Zone, begins: &mut impl Iterator<Item = usize>) -> Result<()> {
        let roots = read_calendar_simple(text).map_err(|error| {
            let line = error.input.lines().next().unwrap_or_default();
            Error::expected("iCalendar lines such as NAME:value, with an END for each BEGIN", line)
        })?;
        if let Some(root) = roots.iter().find(|root| !root.name.as_str().eq_ignore_ascii_case("VCALENDAR")) {
            return Err(Error::expected("another VCALENDAR after END:VCALENDAR", root.name.as_str()));
        }
        let components = roots.iter().flat_map(|root| &root.components);
        let events: Vec<_> = components
            .filter(|component| component.name.as_str().eq_ignore_ascii_case("VEVENT"))
            .map(|component| Event { component, zone, line: begins.next().unwrap_or(1) })
            .collect();

        let mut replaced = HashMap::<_, BTreeSet<Date>>::new();
        for event in &events {
            let dates = event.dates("RECURRENCE-ID").map_err(|error| event.blame(error))?;
            replaced.entry(event.value("UID")).or_default().extend(dates);
        }
        for event in events.iter().filter(|event| !event.is_cancelled()) {
            let replaced = replaced.get(&event.value("UID")).filter(|_| event.value("RECURRENCE-ID").is_none());
            self.add(event, replaced.unwrap_or(&BTreeSet::new())).map_err(|error| event.blame(error))?;
        }
        Ok(())
    }

    /// Adds an event's occurrences, but for those that other events replace.
    fn add(&mut self, event: &Event, replaced: &BTreeSet<Date>) -> Result<()> {
        if event.has_range() {
            return Err(Error::new("expected a change to one occurrence, found RANGE: write two events instead"));
        }
        let (first, length) = event.extent()?;
        let Some(length) = length else {
            self.events.push(Holiday { is_part_of_day: true, ..event.holiday(vec![first]) });
            return Ok(());
        };
        let mut starts = event.dates("RDATE")?;
        starts.insert(first);
        for rule in event.values("RRULE") {
            starts.extend(self.occurrences(event, rule, first)?);
        }
        let (excluded, mut days) = (event.dates("EXDATE")?, Vec::new());
        for start in starts.into_iter().filter(|start| !excluded.contains(start) && !replaced.contains(start)) {
            self.spend(length)?;
            days.extend((0..length).map(|day| start.plus(day)));
        }
        self.events.push(event.holiday(days));
        Ok(())
    }

    /// Only dates matter, so the rule runs in UTC. `UNTIL` is applied here because rrule reads one without a `Z` in
    /// the machine's zone.
    fn occurrences(&mut self, event: &Event, text: &str, first: Date) -> Result<Vec<Date>> {
        let upper = text.to_ascii_uppercase();
        let (untils, parts): (Vec<_>, Vec<_>) = upper.split(';').partition(|part| part.starts_with("UNTIL="));
        let until = untils.first().map(|part| event.reading(&part["UNTIL=".len()..])).transpose()?.map(Reading::date);
        let invalid = |error| Error::expected("a valid RRULE", text).because(error);
        let rule: RRule<Unvalidated> = parts.join(";").parse().map_err(invalid)?;
        if rule.get_freq() > Frequency::Daily || rule.get_interval() == 0 {
            return Err(Error::expected("a rule that repeats by days, weeks, months or years", text));
        }
        let start = DateTime::<Utc>::from(Instant::from_millis(first.at(0).0)).with_timezone(&Tz::UTC);
        let set = rule.by_hour(vec![0]).by_minute(vec![0]).by_second(vec![0]).build(start).map_err(invalid)?.limit();
        let mut all = set.into_iter().map(|time| Reading(time.timestamp_millis()).date()).peekable();
        if all.peek().is_none() {
            self.spend(BARREN_RULE_DAYS)?;
        }
        let mut dates = Vec::new();
        for date in all.take_while(|date| until.is_none_or(|until| *date <= until)) {
            if date.at(0).0 >= RULES_END.millis() {
                self.has_endless_rule = true;
                break;
            }
            self.spend(1)?;
            dates.push(date);
        }
        Ok(dates)
    }

    fn spend(&mut self, days: i64) -> Result<()> {
        self.days_worked_out += days;
        if self.days_worked_out > MAX_DAYS {
            return Err(Error::new(format!(
                "expected a file with at most {MAX_DAYS} days to work out, found more: give rules an UNTIL or a COUNT"
            )));
        }
        Ok(())
    }
}

fn check_outline(lines: &[&str]) -> Result<()> {
    let first = lines.first().copied().unwrap_or_default();
    if !first.eq_ignore_ascii_case("BEGIN:VCALENDAR") {
        return Err(Error::expected("an iCalendar file, which starts with BEGIN:VCALENDAR", first));
    }
    let mut depth = 0;
    for line in lines.iter().map(|line| line.to_ascii_uppercase()) {
        depth = (depth + line.matches("BEGIN:").count()).saturating_sub(usize::from(line.starts_with("END:")));
        if depth > MAX_NESTING {
            return Err(Error::new(format!("expected components at most {MAX_NESTING} deep, found more")));
        }
    }
    Ok(())
}

struct Event<'a> {
    component: &'a Component<'a>,
    zone: &'a Zone,
    line: usize,
}

impl<'a> Event<'a> {
    fn values(&self, name: &'static str) -> impl Iterator<Item = &'a str> + use<'a> {
        let properties = self.component.properties.iter();
        properties.filter(move |p| p.name.as_str().eq_ignore_ascii_case(name)).map(|p| p.val.as_str().trim())
    }

    fn value(&self, name: &'static str) -> Option<&'a str> {
        self.values(name).next()
    }

    fn is_cancelled(&self) -> bool {
        self.value("STATUS").is_some_and(|status| status.eq_ignore_ascii_case("CANCELLED"))
    }

    fn has_range(&self) -> bool {
        let mut parameters = self.component.properties.iter().flat_map(|property| &property.params);
        parameters.any(|parameter| parameter.key.as_str().eq_ignore_ascii_case("RANGE"))
    }

    fn dates(&self, name: &'static str) -> Result<BTreeSet<Date>> {
        self.values(name).flat_map(|list| list.split(',')).map(|text| self.reading(text).map(Reading::date)).collect()
    }

    /// A time as written, whatever its `TZID`: a holiday is a date. Some programs write local midnight in UTC, so a
    /// UTC time that is midnight in the calendar's zone is read there.
    fn reading(&self, text: &str) -> Result<Reading> {
        let written = Written::parse(text).ok_or_else(|| Error::expected("a date such as 20271227", text))?;
        let local = written.offset.map(|offset| self.zone.reading(Instant::from_millis(written.reading.0 - offset)));
        Ok(local.filter(|local| local.time_of_day() == 0).unwrap_or(written.reading))
    }

    /// The first day, and the number of days if they are whole.
    fn extent(&self) -> Result<(Date, Option<i64>)> {
        let written = self.value("DTSTART").ok_or_else(|| Error::new("expected a DTSTART, found none"))?;
        let (start, end) = (self.reading(written)?, self.value("DTEND"));
        let length = match (end, self.value("DURATION")) {
            (Some(end), _) => self.reading(end)?.0 - start.0,
            (None, Some(duration)) => duration.parse::<Duration>()?.nominal_millis(),
            (None, None) => DAY,
        };
        // An event that starts on a date is of whole days. If it ends at a time, that is midnight in some other zone.
        let has_time = |text: &str| text.contains(['T', 't']);
        if !has_time(written) && end.is_some_and(has_time) && length > -DAY {
            return Ok((start.date(), Some(((length + DAY / 2) / DAY).max(1))));
        }
        if length < 0 {
            return Err(Error::new("expected a DTEND after DTSTART, found one before it"));
        }
        // The end is exclusive, but real files also end a day at 23:59, or on its own date.
        let is_whole = start.time_of_day() == 0 && (length + MINUTE) % DAY <= MINUTE;
        Ok((start.date(), is_whole.then(|| ((length + MINUTE) / DAY).max(1))))
    }

    fn holiday(&self, days: Vec<Date>) -> Holiday {
        let categories = self.values("CATEGORIES").flat_map(|list| list.split(',')).map(str::trim);
        Holiday {
            summary: self.value("SUMMARY").unwrap_or_default().into(),
            description: self.value("DESCRIPTION").unwrap_or_default().into(),
            categories: categories.filter(|name| !name.is_empty()).map(String::from).collect(),
            line: self.line,
            days,
            is_part_of_day: false,
        }
    }

    fn blame(&self, error: Error) -> Error {
        let name = ["SUMMARY", "UID", "DTSTART"].into_iter().find_map(|name| self.value(name));
        Error::new(format!("in the event {} on line {}", quoted(name.unwrap_or_default()), self.line)).because(error)
    }
}
