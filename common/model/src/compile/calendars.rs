//! Business calendars and schedules.

use casework_calendar::{Calendar, CalendarBuilder, Interval};

use super::Compiler;
use super::fields::elements;
use super::scope::Scope;
use crate::grammar::{CALENDAR, SCHEDULE, SCHEDULED_CASE};
use crate::{Name, Node, Schedule};

impl Compiler<'_> {
    pub(super) fn calendar(&mut self, node: &Node) -> Option<Calendar> {
        let errors_before = self.errors.len();
        let fields = self.record(node, &CALENDAR);
        let zone = fields.get("time_zone").and_then(|zone| self.time_zone(zone));
        let mut builder = CalendarBuilder::new(zone.unwrap_or_else(|| self.zone.clone()));
        for (days, hours) in self.entries(fields.get("hours")) {
            let hours = self.intervals(hours);
            self.accept(days, builder.hours(days.key(), &hours));
        }
        for date in fields.list("holidays") {
            if let Some(date) = self.parse(date) {
                builder.holiday(date);
            }
        }
        for (at, hours) in self.entries(fields.get("exceptions")) {
            if let (Some(date), hours) = (self.parse(at), self.intervals(hours)) {
                self.accept(at, builder.exception(date, &hours));
            }
        }
        for at in fields.list("holiday_files") {
            if let Some(Err(error)) = self.holiday_file(at).map(|text| builder.holiday_file(text)) {
                self.not_understood(at, format!("in {}: {error}", at.describe()), None);
            }
        }
        // A calendar that lost its hours to an error would be reported again as never open.
        (self.errors.len() == errors_before).then(|| self.accept(node, builder.build()))?
    }

    fn intervals(&mut self, node: &Node) -> Vec<Interval> {
        elements(node).iter().filter_map(|interval| self.parse(interval)).collect()
    }

    pub(super) fn schedule(&mut self, name: &Name, node: &Node) -> Option<Schedule> {
        let (fields, scope) = (self.record(node, &SCHEDULE), Scope::default());
        let cron = fields.get("cron").and_then(|cron| Some((self.parse(cron)?, cron.key().to_owned())));
        let create = self.record(fields.get("create_case")?, &SCHEDULED_CASE);
        let (case_type, data) = (self.needed(&create, "type", scope), self.value(&create, "data", scope));
        cron.map(|(cron, text)| Schedule { name: name.clone(), cron, text, case_type, data })
    }
}

impl<'a> Compiler<'a> {
    /// Looks beside the file that names it, then at the application's root.
    fn holiday_file(&mut self, at: &Node) -> Option<&'a str> {
        let name = self.fixed_text(at)?;
        let beside = normalise(&format!("{}/../{name}", at.file()));
        let text = [beside, normalise(name)].into_iter().flatten().find_map(|name| self.files.get(&name));
        if text.is_none() {
            let suggestion = self.closest(name, self.files.keys().map(String::as_str));
            self.not_understood(at, format!("expected a file of the application, found {}", at.describe()), suggestion);
        }
        text.map(String::as_str)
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
