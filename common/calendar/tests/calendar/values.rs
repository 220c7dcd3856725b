use casework_calendar::{Date, Duration, Instant, Zone};

use crate::{assert_refused, at, span, zone};

#[test]
fn an_instant_prints_in_utc_with_milliseconds() {
    assert_eq!(at("2027-01-04T10:00:00+01:00").to_string(), "2027-01-04T09:00:00.000Z");
    assert_eq!(Instant::from_millis(i64::MIN).to_string(), "0001-01-01T00:00:00.000Z");
    assert_eq!(Instant::MAX.plus_millis(i64::MAX).to_string(), "9999-12-31T23:59:59.999Z");
    assert_eq!(at(&Instant::MAX.to_string()), Instant::MAX);
    assert_refused("2027-01-04T09:00:00".parse::<Instant>(), "with an offset");
}

#[test]
fn an_instant_is_text_in_json_and_a_number_in_binary() {
    let instant = Instant::from_millis(1);
    assert_eq!(serde_json::to_value(instant).unwrap(), "1970-01-01T00:00:00.001Z");
    assert_eq!(serde_json::from_str::<Instant>("\"1970-01-01T00:00:00.001Z\"").unwrap(), instant);
    let bytes = minicbor::to_vec(instant).unwrap();
    assert_eq!((minicbor::decode(&bytes).ok(), minicbor::decode(&bytes).ok()), (Some(instant), Some(1i64)));
}

#[test]
fn digits_below_a_millisecond_round_up() {
    assert_eq!(at("1970-01-01T00:00:00.000001Z").millis(), 1);
    assert_eq!(at("1969-12-31T23:59:59.9985Z").millis(), -1);
    assert_eq!(Instant::from(chrono::DateTime::from_timestamp_nanos(1)).millis(), 1);
    assert_eq!(span("0.0001s"), span("1ms"));
}

#[test]
fn durations_read_every_form_and_print_back() {
    let forms = [
        ("250ms", "250ms"),
        ("90s", "1m 30s"),
        ("36h", "36h"),
        ("1.5h", "1h 30m"),
        ("1d4h", "1d 4h"),
        ("7 days", "7d"),
        ("2w", "2w"),
        ("14mo", "1y 2mo"),
        ("P1M", "1mo"),
        ("P1DT30M", "1d 30m"),
        ("0d", "0s"),
    ];
    for (text, printed) in forms {
        assert_eq!(span(text).to_string(), printed);
        assert_eq!(span(printed), span(text));
    }
    assert_eq!(Duration::parse_signed("-1d 4h").unwrap().to_string(), "-1d 4h");
}

#[test]
fn a_bad_duration_says_how_to_fix_it() {
    let cases = [
        ("30", "needs a unit"),
        ("1.5d", "1d 12h"),
        ("1M", "mo is months"),
        ("4h 1d", "largest first"),
        ("3 business days", "name a calendar"),
        ("-3d", "zero or more"),
        ("19000y", "10,000 years"),
        ("", "such as 90s"),
    ];
    for (text, words) in cases {
        assert_refused(text.parse::<Duration>(), words);
    }
    assert_refused(span("1y").times(u32::MAX), "10,000 years");
}

#[test]
fn only_months_and_years_have_no_exact_length() {
    assert_eq!(span("1w 1d 1s").exact(), Some(std::time::Duration::from_secs(8 * 86_400 + 1)));
    assert_eq!(span("1mo").exact(), None);
    assert_eq!(span("1mo 2h").times(3).unwrap(), span("3mo 6h"));
}

#[test]
fn days_move_the_wall_clock_and_hours_elapse() {
    let cases = [
        ("2027-01-31T09:00:00Z", "1mo", "2027-02-28T09:00:00Z"),
        ("2027-03-27T09:00:00Z", "1d", "2027-03-28T09:00:00+01:00"),
        ("2027-03-27T09:00:00Z", "24h", "2027-03-28T10:00:00+01:00"),
        ("2027-03-27T01:30:00Z", "1d", "2027-03-28T02:30:00+01:00"),
        ("2027-10-30T01:30:00+01:00", "1d", "2027-10-31T01:30:00+01:00"),
        ("2027-10-31T01:30:00Z", "1m", "2027-10-31T01:31:00Z"),
    ];
    for (start, duration, end) in cases {
        assert_eq!(zone("Europe/London").add(at(start), &span(duration)), Ok(at(end)), "{start} + {duration}");
    }
    assert_refused(Zone::utc().add(Instant::MAX, &span("1ms")), "years 1 to 9999");
    assert_refused(Zone::utc().add(at("2027-01-01T00:00:00Z"), &span("9000y")), "years 1 to 9999");
}

#[test]
fn a_time_without_an_offset_is_read_in_the_zone() {
    let london = zone("Europe/London");
    assert_eq!(london.parse_time("2027-07-01"), Ok(at("2027-06-30T23:00:00Z")));
    assert_eq!(london.parse_time("2027-07-01 09:00"), Ok(at("2027-07-01T08:00:00Z")));
    assert_eq!(london.parse_time("2027-07-01 09:00:00-02:00"), Ok(at("2027-07-01T11:00:00Z")));
    assert_refused(london.parse_time("01/02/2027"), "ambiguous");
    assert_refused(london.parse_time("25/12/2027"), "year first");
    assert_refused(london.parse_time("2027-02-30"), "expected a time");
    assert_refused(london.parse_time("2027-07-01T09:00[Asia/Tokyo]"), "expected a time");
}

#[test]
fn zones_and_dates_are_known_by_their_names() {
    assert_eq!(zone("Asia/Kathmandu").name(), "Asia/Kathmandu");
    assert!(Zone::names().any(|name| name == "Europe/London"));
    assert_refused(Zone::named("Europe/Lundon"), "IANA");
    assert_eq!("1969-12-27".parse::<Date>().unwrap().to_string(), "1969-12-27");
    assert_refused("2027-12-27T09:00".parse::<Date>(), "YYYY-MM-DD");
}
