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
        let zone = fields.get("time_zone").and_then(|zone| self.time_zone(zone)).unwrap_or_else(|| self.zone.clone());
        let mut builder = CalendarBuilder::new(zone.clone());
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
        for entry in fields.list("holiday_files") {
            self.holiday_file(entry, &zone, &mut builder);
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
        self.data_uses.note_new_case(&create);
        cron.map(|(cron, text)| Schedule { name: name.clone(), cron, text, case_type, data })
    }
}
