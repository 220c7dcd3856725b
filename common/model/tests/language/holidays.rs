//! Which events of a holiday file close a calendar.

use casework_model::{App, Checked, Files, Limits, check, load};

use crate::files;

/// Each event is given as its lines, with `|` between them.
fn office(entry: &str, events: &[&str]) -> Files {
    let app = format!("calendars: {{c: {{hours: {{mon-fri: 09:00-17:00}}, holiday_files: [{entry}]}}}}");
    let events = events.iter().map(|lines| format!("BEGIN:VEVENT\n{}\nEND:VEVENT\n", lines.replace('|', "\n")));
    files(&[("app.yaml", &app), ("a.ics", &format!("BEGIN:VCALENDAR\n{}END:VCALENDAR\n", events.collect::<String>()))])
}

fn checked(entry: &str, events: &[&str]) -> Checked {
    check(&office(entry, events), &Limits::default())
}

/// The days from Monday 4 to Friday 8 January 2027 that are closed.
fn closed(app: &App) -> Vec<u8> {
    let is_closed = |day: &u8| {
        let noon = format!("2027-01-0{day}T12:00:00Z").parse().unwrap();
        app.unpinned.calendars["c"].opening(noon).unwrap() != noon
    };
    (4..=8).filter(is_closed).collect()
}

#[test]
fn only_chooses_among_events_and_their_days() {
    let events = [
        "DTSTART:20270104|SUMMARY:Kite Day\\, North|DESCRIPTION:Local obser| vance",
        "DTSTART:20270105|CATEGORIES:Public,Bank|CATEGORIES:Old",
        "DTSTART:20260107|DURATION:P2D|RRULE:FREQ=YEARLY;COUNT=2",
    ];
    for (only, days) in [
        ("null", &[4, 5, 7, 8][..]),
        ("false", &[]),
        (r#""=!event.description.contains('observance')""#, &[5, 7, 8]),
        (r#""=event.summary == 'Kite Day, North'""#, &[4]),
        (r#""=event.categories == ['Public', 'Bank', 'Old']""#, &[5]),
        ("=event.date > '2027-01-07'", &[8]),
    ] {
        assert_eq!(closed(&checked(&format!("{{file: a.ics, only: {only}}}"), &events).app.unwrap()), days, "{only}");
    }
}

#[test]
fn a_wrong_only_is_one_error() {
    for (only, expected) in [
        ("=event.sumary == ''", "(did you mean `summary`?)"),
        ("=event.summary", "for the event `Fair` on line 2: expected `only` to give true or false"),
        ("=now > now", "there is no `now` here"),
        ("=data.a", "there is no `data` here"),
        ("yes", "expected a condition"),
    ] {
        let errors = checked(&format!("{{file: a.ics, only: {only}}}"), &["DTSTART:20270104|SUMMARY:Fair"]).app;
        let errors = errors.unwrap_err();
        assert!(errors.len() == 1 && errors.to_string().contains(expected), "{errors}");
    }
}

#[test]
fn over_twenty_working_days_in_a_year_need_an_only_but_still_load() {
    let twenty = "DTSTART:20270104|DTEND:20270201|SUMMARY:Break";
    assert!(checked("a.ics", &[twenty, twenty, "DTSTART:20280104"]).app.is_ok());
    let events = [twenty, "DTSTART:20271224|SUMMARY:Eve"];
    let error = checked("a.ics", &events).app.unwrap_err().to_string();
    assert!(error.contains("found 21 in 2027") && error.ends_with("2027-01-29 Break; 2027-12-24 Eve"), "{error}");
    assert!(checked("{file: a.ics, only: true}", &events).app.is_ok());
    let (app, errors) = load(&office("a.ics", &events), &Limits::default());
    assert_eq!((closed(&app), errors.len()), (vec![4, 5, 6, 7, 8], 0));
}

#[test]
fn part_of_a_day_closes_nothing_and_is_warned_of_unless_it_is_left_out() {
    let events = ["DTSTART:20270105", "DTSTART:20270106T090000|DTEND:20270106T130000|SUMMARY:Parade"];
    let Checked { app, warnings } = checked("a.ics", &events);
    assert_eq!(closed(&app.unwrap()), [5]);
    assert!(warnings.to_string().starts_with("a.ics:5:1: the event `Parade` on 2027-01-06"), "{warnings}");
    assert!(checked("{file: a.ics, only: =event.summary != 'Parade'}", &events).warnings.is_empty());
}
