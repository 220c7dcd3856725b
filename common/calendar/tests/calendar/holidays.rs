use casework_calendar::{Calendar, HolidayFile, Result};

use crate::{assert_refused, at, open, zone};

const ZONE: &str = "Europe/Berlin";

fn read(text: &str) -> Result<Calendar> {
    let mut builder = open(ZONE, "mon-sun", "00:00-24:00");
    builder.holiday_file(&HolidayFile::read(text, &zone(ZONE))?);
    builder.build()
}

/// A file of events, each given as its lines with spaces between them.
fn events(events: &[&str]) -> Result<Calendar> {
    let events = events.iter().map(|lines| format!("BEGIN:VEVENT\n{}\nEND:VEVENT\n", lines.replace(' ', "\n")));
    read(&format!("BEGIN:VCALENDAR\n{}END:VCALENDAR", events.collect::<String>()))
}

fn closed_days(calendar: &Calendar, year: u32) -> Vec<String> {
    let days = (1..=12).flat_map(|month| (1..=31).map(move |day| format!("{month:02}-{day:02}")));
    let is_closed = |noon| calendar.opening(noon).unwrap() != noon;
    days.filter(|day| zone(ZONE).parse_time(&format!("{year}-{day} 12:00")).is_ok_and(is_closed)).collect()
}

#[test]
fn an_event_ends_before_its_end_date() {
    let calendar = events(&[
        "DTSTART;VALUE=DATE:20270101",
        "DTSTART;VALUE=DATE:20270201 DTEND;VALUE=DATE:20270203",
        "DTSTART;VALUE=DATE:20270301 DURATION:P2D",
        "DTSTART;VALUE=DATE:20270401 DTEND;VALUE=DATE:20270401",
    ]);
    assert_eq!(closed_days(&calendar.unwrap(), 2027), ["01-01", "02-01", "02-02", "03-01", "03-02", "04-01"]);
}

#[test]
fn whole_days_may_be_written_as_times() {
    let calendar = events(&[
        "DTSTART;TZID=Asia/Tokyo:20270101T000000 DTEND;TZID=Asia/Tokyo:20270102T000000",
        "DTSTART:20270201T000000 DTEND:20270202T235959",
        "DTSTART:20270228T230000Z DTEND:20270301T230000Z",
    ]);
    assert_eq!(closed_days(&calendar.unwrap(), 2027), ["01-01", "02-01", "02-02", "03-01"]);
}

#[test]
fn an_event_that_starts_on_a_date_is_of_whole_days_however_it_ends() {
    let calendar = events(&[
        "DTSTART;VALUE=DATE:20270105 DTEND:20270105T050001Z",
        "DTSTART;VALUE=DATE:20270205 DTEND:20270206T050000Z",
        "DTSTART;VALUE=DATE:20270305 DTEND:20270306T150000Z",
        "DTSTART;VALUE=DATE:20270405 DTEND:20270404T220001Z",
    ]);
    assert_eq!(closed_days(&calendar.unwrap(), 2027), ["01-05", "02-05", "03-05", "03-06", "04-05"]);
}

#[test]
fn part_of_a_day_closes_nothing() {
    let calendar = events(&["DTSTART:20270101T150000 DTEND:20270101T170000 RRULE:FREQ=HOURLY", "DTSTART:20270102"]);
    assert_eq!(closed_days(&calendar.unwrap(), 2027), ["01-02"]);
}

#[test]
fn each_calendar_of_a_file_counts_and_keeps_its_uids_to_itself() {
    let one = |lines: &str| format!("BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:a\n{lines}\nEND:VEVENT\nEND:VCALENDAR");
    let (first, second) = (one("DTSTART:20270101"), one("RECURRENCE-ID:20270101\nDTSTART:20270202"));
    for between in ["\n", "\r\n\r\n\u{feff}", ""] {
        assert_eq!(closed_days(&read(&format!("{first}{between}{second}")).unwrap(), 2027), ["01-01", "02-02"]);
    }
    assert_refused(read(&format!("{first}\nBEGIN:VEVENT\nDTSTART:20270303\nEND:VEVENT")), "another VCALENDAR");
}

#[test]
fn a_yearly_rule_takes_its_day_from_the_start_unless_it_names_one() {
    let calendar = events(&[
        "DTSTART;VALUE=DATE:20020126 RRULE:FREQ=YEARLY;INTERVAL=1;BYMONTH=1",
        "DTSTART;VALUE=DATE:20020527 RRULE:FREQ=YEARLY;BYMONTH=5;BYDAY=-1MO",
    ]);
    assert_eq!(closed_days(&calendar.unwrap(), 2027), ["01-26", "05-31"]);
}

#[test]
fn a_rule_ends_with_its_count_or_on_its_last_date() {
    let calendar = events(&[
        "DTSTART;VALUE=DATE:20270101 RRULE:FREQ=MONTHLY;COUNT=2",
        "DTSTART;VALUE=DATE:20270601 RRULE:FREQ=WEEKLY;UNTIL=20270608",
    ]);
    assert_eq!(closed_days(&calendar.unwrap(), 2027), ["01-01", "02-01", "06-01", "06-08"]);
}

#[test]
fn occurrences_can_be_excluded_added_moved_and_cancelled() {
    let calendar = events(&[
        "UID:a RECURRENCE-ID;TZID=Asia/Hong_Kong:20270210T000000 DTSTART;VALUE=DATE:20270209",
        "UID:a DTSTART;VALUE=DATE:20270110 RRULE:FREQ=MONTHLY;COUNT=5 EXDATE:20270310,20270410 RDATE:20271224",
        "UID:a RECURRENCE-ID;VALUE=DATE:20270510 DTSTART;VALUE=DATE:20270510 STATUS:CANCELLED",
        "UID:b DTSTART;VALUE=DATE:20270704 STATUS:CANCELLED",
    ]);
    assert_eq!(closed_days(&calendar.unwrap(), 2027), ["01-10", "02-09", "12-24"]);
}

#[test]
fn a_byte_order_mark_and_odd_folding_are_read() {
    let text = "\u{feff}BEGIN:VCALENDAR\r\nBEGIN:VTIMEZONE\r\nBEGIN:STANDARD\r\nDTSTART:20270301T030000\r\n\
        END:STANDARD\r\nEND:VTIMEZONE\r\n\r\nBEGIN:VEVENT\r\nSUMMARY:\r\nDTSTART\r\n ;VALUE=DATE\r\n\t:20270701\r\n\
        END:VEVENT\r\nEND:VCALENDAR\r\n\r\n";
    assert_eq!(closed_days(&read(text).unwrap(), 2027), ["07-01"]);
}

#[test]
fn a_calendar_refuses_times_past_the_end_of_its_rules() {
    let calendar = events(&["DTSTART;VALUE=DATE:20270101 RRULE:FREQ=YEARLY"]).unwrap();
    assert_eq!(closed_days(&calendar, 2198), ["01-01"]);
    assert_refused(calendar.opening(at("2201-01-01T12:00:00Z")), "as far as the calendar looks");
}

#[test]
fn a_bad_file_is_refused_naming_the_event() {
    assert_refused(read("{\"events\": []}"), "starts with BEGIN:VCALENDAR");
    assert_refused(read("BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20270101\n"), "an END for each BEGIN");
    assert_refused(read(&"BEGIN:VCALENDAR\n".repeat(100_000)), "16 deep");
    let cases = [
        ("SUMMARY:Party", "\"Party\" on line 2: expected a DTSTART"),
        ("DTSTART:20270230", "a date such as"),
        ("DTSTART:20270102 DTEND:20270101", "DTEND after DTSTART"),
        ("DTSTART:20270101 DTEND:90000101", "at most 250000 days"),
        ("DTSTART:20270101 RRULE:FREQ=SECONDLY", "repeats by days"),
        ("DTSTART:20270101 RRULE:FREQ=YEARLY;BYMONTH=13", "a valid RRULE"),
    ];
    for (event, words) in cases {
        assert_refused(events(&[event]), words);
    }
}
