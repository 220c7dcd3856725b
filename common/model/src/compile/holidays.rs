//! A calendar's `holiday_files`, and which of their events count.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use casework_calendar::{Calendar, CalendarBuilder, Date, Holiday, HolidayFile, Instant, Zone};
use serde_json::{Value, json};

use super::Compiler;
use super::scope::Scope;
use super::values::at_word;
use crate::grammar::HOLIDAY_FILE;
use crate::{Diagnostic, Node, Template, Var};

/// Few countries have more public holidays in a year, but published calendars also list days that nobody has off.
const MOST_CLOSED_DAYS: usize = 20;

impl<'a> Compiler<'a> {
    /// The builder must have its hours and exceptions already.
    pub(super) fn holiday_file(&mut self, node: &Node, zone: &Zone, builder: &mut CalendarBuilder) -> Option<()> {
        let fields = self.record(node, &HOLIDAY_FILE);
        let at = fields.get("file")?;
        let errors_before = self.errors.len();
        let only = self.value(&fields, "only", Scope::default().with(&[Var::Event]));
        let (name, text) = self.find_file(at)?;
        let read = HolidayFile::read(text, zone).map_err(|error| format!("in {}: {error}", at.describe()));
        let mut file = self.accept(at, read).filter(|_| self.errors.len() == errors_before)?;
        match only.zip(fields.get("only")) {
            Some((only, at)) => self.keep_only(&mut file, &only, at, zone)?,
            None if self.checking => self.rule(at, closes_few_days(&file, builder)),
            None => {}
        }
        for event in file.events.iter().filter(|event| self.checking && event.is_part_of_day) {
            self.warnings.extend(event.days.first().map(|date| {
                let message = format!(
                    "the event `{}` on {date} takes part of a day, so it closes nothing: give that day's hours under \
                     `exceptions`, or leave it out with `only`",
                    event.summary
                );
                Diagnostic { line: event.line, length: "BEGIN:VEVENT".len(), ..Diagnostic::in_file(name, message) }
            }));
        }
        builder.holiday_file(&file);
        Some(())
    }

    /// Looks beside the file that names it, then at the application's root.
    fn find_file(&mut self, at: &Node) -> Option<(&'a String, &'a String)> {
        let name = self.fixed_text(at)?;
        let beside = normalise(&format!("{}/../{name}", at.file()));
        let found = [beside, normalise(name)].into_iter().flatten().find_map(|name| self.files.get_key_value(&name));
        if found.is_none() {
            let suggestion = self.closest(name, self.files.keys().map(String::as_str));
            self.not_understood(at, format!("expected a file of the application, found {}", at.describe()), suggestion);
        }
        found
    }

    fn keep_only(&mut self, file: &mut HolidayFile, only: &Template, at: &Node, zone: &Zone) -> Option<()> {
        if let Some(other) = Var::ALL.into_iter().find(|&variable| variable != Var::Event && only.reads(variable)) {
            // The others have been refused as missing from this scope.
            if matches!(other, Var::Now | Var::Settings) {
                let message = format!("there is no `{}` here: holidays are fixed by the deploy", other.name());
                self.errors.push(at_word(at, other.name(), message));
            }
            return None;
        }
        for event in &mut file.events {
            let Holiday { summary, description, categories, line, days, .. } = event;
            let value = json!({"summary": summary, "description": description, "categories": categories});
            let mut scope = EventScope { value, zone };
            for day in std::mem::take(days) {
                scope.value["date"] = day.to_string().into();
                let kept = only.eval(&scope).map_err(|error| error.to_string()).and_then(|kept| {
                    kept.as_bool().ok_or_else(|| format!("expected `only` to give true or false, found {kept}"))
                });
                let kept = kept.map_err(|error| format!("for the event `{summary}` on line {line}: {error}"));
                days.extend(self.accept(at, kept)?.then_some(day));
            }
        }
        Some(())
    }
}

fn closes_few_days(file: &HolidayFile, builder: &CalendarBuilder) -> Result<(), String> {
    let mut years = BTreeMap::<_, BTreeMap<Date, &str>>::new();
    for event in file.events.iter().filter(|event| !event.is_part_of_day) {
        for &day in event.days.iter().filter(|&&day| builder.is_working_day(day)) {
            years.entry(day.year()).or_default().entry(day).or_insert(&event.summary);
        }
    }
    let Some((year, days)) = years.iter().find(|(_, days)| days.len() > MOST_CLOSED_DAYS) else { return Ok(()) };
    let listed: Vec<_> = days.iter().map(|(day, summary)| format!("{day} {summary:.60}")).collect();
    Err(format!(
        "expected a file that closes at most {MOST_CLOSED_DAYS} working days in a year, found {} in {year}: write \
         `{{file: NAME, only: CONDITION}}` to say which events are holidays, or `only: true` if all are. They are {}",
        days.len(),
        listed.join("; ")
    ))
}

/// What `only` sees: `event`, and nothing else.
struct EventScope<'a> {
    value: Value,
    zone: &'a Zone,
}

impl crate::Scope for EventScope<'_> {
    fn get(&self, _: Var) -> Cow<'_, Value> {
        Cow::Borrowed(&self.value)
    }

    fn now(&self) -> Instant {
        Instant::from_millis(0)
    }

    fn zone(&self) -> &Zone {
        self.zone
    }

    fn calendar(&self, _: &str) -> Option<Arc<Calendar>> {
        None
    }
}

/// Applies `.` and `..`. A path that leaves the application has no normal form.
fn normalise(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}
