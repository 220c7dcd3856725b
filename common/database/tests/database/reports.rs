//! Reports, against figures that were worked out by hand.

use casework_calendar::{Instant, Zone};
use casework_database::{Database, Scope, Search};
use casework_model::search::{Condition, Field};
use casework_views::{CaseSummary, SlaLevel, SlaRun};
use serde_json::{Value, json};

use crate::tables::{event, writing};
use crate::{NOW, case, on_both, put_new, search, zone};

on_both!(
    stages_count_the_visits_that_ended_in_the_period,
    tasks_tell_their_time_with_no_operator,
    slas_are_met_breached_or_running,
    volume_counts_the_days_of_the_zone,
    groups_keep_their_types_and_their_order,
    a_report_that_is_too_large_is_refused,
    a_count_can_stop_early,
);

const MINUTE: i64 = 60_000;

fn all() -> Scope {
    let cases = Search { condition: Condition::All(Vec::new()), indexed: Vec::new(), sort: None, sight: None };
    Scope { cases, case_type: None, by: None, from: None, to: None, zone: zone(), now: NOW }
}

fn by(field: &str) -> Scope {
    Scope { by: Some(Field::parse(field, 1000).unwrap()), ..all() }
}

fn minute(minute: i64) -> Option<Instant> {
    Some(NOW.plus_millis(minute * MINUTE))
}

fn time(text: &str) -> Instant {
    text.parse().unwrap()
}

/// Each item of a report as the list of its values.
macro_rules! rows {
    ($report:expr) => {
        Value::from_iter($report.await.unwrap().iter().map(|item| values(json!(item))))
    };
}

fn values(item: Value) -> Value {
    item.as_object().unwrap().values().cloned().collect()
}

async fn stages_count_the_visits_that_ended_in_the_period(database: Database) {
    // Red takes 1, 3, 5, 7 and 9 minutes, and blue 2, 4, 6, 8 and 100. No visit to Two ends.
    for minutes in [1, 2, 3, 4, 5, 6, 7, 8, 9, 100] {
        let case = case(&format!("c{minutes}"), json!({"team": if minutes % 2 == 1 { "red" } else { "blue" }}));
        let events =
            [(0, "One"), (minutes, "Two")].map(|(at, stage)| event(at, "stage_entered", json!({"stage": stage})));
        writing(&database, &case, events.into()).await.commit(0).await.unwrap();
    }
    let twice = [0, 1].map(|at| event(at, "stage_entered", json!({"stage": "One"})));
    let other = CaseSummary { case_type: "A".into(), ..case("other", json!({})) };
    let events = [twice.into(), vec![event(5, "resolved", json!({}))]].concat();
    writing(&database, &other, events).await.commit(0).await.unwrap();

    let of_other = json!(["A", "One", null, 2, 150_000, 60_000, 240_000]);
    assert_eq!(
        rows!(database.stage_times(&all())),
        json!([of_other, ["T", "One", null, 10, 870_000, 300_000, 540_000]])
    );
    assert_eq!(rows!(database.stage_times(&Scope { case_type: Some("A".into()), ..all() })), json!([of_other]));
    assert_eq!(
        rows!(database.stage_times(&by("data.team"))),
        json!([
            of_other,
            ["T", "One", "blue", 5, 1_440_000, 360_000, 6_000_000],
            ["T", "One", "red", 5, 300_000, 300_000, 540_000]
        ])
    );
    let narrow = Scope { cases: search("data.team == 'red'"), from: minute(3), to: minute(9), ..all() };
    assert_eq!(rows!(database.stage_times(&narrow)), json!([["T", "One", null, 3, 300_000, 300_000, 420_000]]));
    assert_eq!(rows!(database.stage_times(&Scope { from: minute(101), ..all() })), json!([]));
}

async fn tasks_tell_their_time_with_no_operator(database: Database) {
    let opened = |id| event(0, "assignment_opened", json!({"assignment": id, "name": "check", "workbasket": "desk"}));
    let events = vec![
        opened("1"),
        opened("2"),
        opened("3"),
        event(2, "reassigned", json!({"assignment": "1", "operator": "bo"})),
        event(3, "assignment_cancelled", json!({"assignment": "2"})),
        event(10, "action_performed", json!({"assignment": "1", "action": "ok"})),
    ];
    writing(&database, &case("A", json!({})), events).await.commit(0).await.unwrap();
    assert_eq!(
        rows!(database.task_times(&all())),
        json!([["T", "check", null, 2, 390_000, 180_000, 600_000, 150_000]])
    );
    assert_eq!(
        rows!(database.task_times(&Scope { from: minute(4), ..by("case.created_by") })),
        json!([["T", "check", "ada", 1, 600_000, 600_000, 600_000, 120_000]])
    );
}

async fn slas_are_met_breached_or_running(database: Database) {
    let sla = |id, name: &str, has_ended: bool, missed_deadline| SlaRun {
        id,
        name: name.into(),
        level: SlaLevel::Case,
        started_at: NOW.plus_millis(id as i64 * MINUTE),
        goal_at: None,
        deadline_at: None,
        ended_at: minute(60).filter(|_| has_ended),
        missed_goal: true,
        missed_deadline,
    };
    let (mut large, mut small) = (case("A", json!({"large": true})), case("B", json!({"large": false})));
    large.slas = vec![sla(1, "reply", true, false), sla(2, "reply", true, true), sla(3, "reply", false, true)];
    small.slas = vec![sla(1, "reply", false, false), sla(2, "pay", true, false)];
    put_new(&database, &[large, small]).await;
    assert_eq!(rows!(database.sla_outcomes(&all())), json!([["pay", null, 1, 0, 0], ["reply", null, 1, 2, 1]]));
    assert_eq!(
        rows!(database.sla_outcomes(&Scope { to: minute(3), ..by("data.large") })),
        json!([["pay", false, 1, 0, 0], ["reply", false, 0, 0, 1], ["reply", true, 1, 1, 0]])
    );
}

async fn volume_counts_the_days_of_the_zone(database: Database) {
    // In Amsterdam, 28 March has 23 hours and ends at 22:00 UTC, and 31 October has 25 and ends at 23:00 UTC.
    let lives = [
        ("gone", "2027-03-01T12:00:00Z", Some("2027-03-26T22:59:59.999Z")),
        ("old", "2027-03-02T12:00:00Z", None),
        ("new", "2027-03-27T22:59:59.999Z", Some("2027-03-27T23:00:00Z")),
        ("new", "2027-03-28T21:59:59.999Z", Some("2027-03-28T22:00:00Z")),
        ("new", "2027-03-28T22:00:00Z", Some("2027-10-31T22:59:59.999Z")),
        ("new", "2027-10-30T22:00:00Z", Some("2027-10-31T23:00:00Z")),
    ];
    let cases = lives.into_iter().zip(0..).map(|((kind, created, resolved), id)| CaseSummary {
        created_at: time(created),
        resolved_at: resolved.map(time),
        ..case(&format!("c{id}"), json!({"kind": kind}))
    });
    put_new(&database, &Vec::from_iter(cases)).await;

    let now = time("2027-11-02T08:00:00Z");
    let (from, to) = (Some(time("2027-03-27T12:00:00Z")), Some(time("2027-03-29T22:00:00Z")));
    assert_eq!(
        rows!(database.volume(&Scope { from, to, now, ..by("data.kind") })),
        json!([
            ["2027-03-27", "new", 1, 0, 1],
            ["2027-03-27", "old", 0, 0, 1],
            ["2027-03-28", "new", 1, 1, 1],
            ["2027-03-28", "old", 0, 0, 1],
            ["2027-03-29", "new", 1, 1, 1],
            ["2027-03-29", "old", 0, 0, 1],
        ])
    );
    let year = rows!(database.volume(&Scope { now, to: Some(Instant::MAX), ..all() }));
    let (year, first) = (year.as_array().unwrap(), json!(["2027-03-01", null, 1, 0, 1]));
    assert_eq!((year.len(), &year[0]), (247, &first));
    assert_eq!(
        json!(year[243..]),
        json!([
            ["2027-10-30", null, 0, 0, 2],
            ["2027-10-31", null, 1, 1, 2],
            ["2027-11-01", null, 0, 1, 1],
            ["2027-11-02", null, 0, 0, 1]
        ])
    );
    let in_utc = Scope { cases: search("data.kind == 'new'"), to, now, zone: Zone::utc(), ..all() };
    assert_eq!(
        rows!(database.volume(&in_utc)),
        json!([["2027-03-27", null, 1, 1, 0], ["2027-03-28", null, 2, 1, 1], ["2027-03-29", null, 0, 0, 1]])
    );
    for empty in [Scope { cases: search("false"), now, ..all() }, Scope { from: Some(Instant::MAX), now, ..all() }] {
        assert_eq!(rows!(database.volume(&empty)), json!([]));
    }

    // Samoa had no 30 December 2011, and the period reaches back before 1970.
    let crossing = CaseSummary { created_at: time("2011-12-30T10:00:00Z"), ..case("samoa", json!({})) };
    put_new(&database, &[crossing]).await;
    let (from, zone) = (Some(time("1969-12-01T00:00:00Z")), Zone::named("Pacific/Apia").unwrap());
    let days = database.volume(&Scope { from, now: time("2011-12-30T12:00:00Z"), zone, ..all() }).await.unwrap();
    let last = days.iter().rev().take(2).map(|item| (item.day.as_str(), item.created));
    assert_eq!(Vec::from_iter(last), [("2011-12-31", 1), ("2011-12-30", 0)]);
}

async fn groups_keep_their_types_and_their_order(database: Database) {
    let data = r#"[{"x": "b\u0000"}, {"x": "10"}, {"x": "B"}, {"x": 10}, {"x": 9.5}, {"x": 9.50}, {"x": -1}, {"x": true},
        {"x": [1]}, {"x": {"y": 1}}, {"x": null}, {}]"#;
    let data = serde_json::from_str::<Vec<Value>>(data).unwrap().into_iter().zip(0..);
    put_new(&database, &Vec::from_iter(data.map(|(data, id)| case(&format!("c{id}"), data)))).await;
    let groups = async |field| {
        Value::from_iter(
            database.volume(&by(field)).await.unwrap().iter().map(|item| json!([item.group, item.created])),
        )
    };
    assert_eq!(
        groups("data.x").await,
        json!([[null, 4], [true, 1], [-1, 1], [9.5, 2], [10, 1], ["10", 1], ["B", 1], ["b\0", 1]])
    );
    assert_eq!(groups("case.urgency").await, json!([[10, 12]]));
    assert_eq!(groups("case.stage").await, json!([[null, 12]]));
}

async fn a_report_that_is_too_large_is_refused(database: Database) {
    let cases = (0..50).map(|id| case(&format!("c{id}"), json!({"long": "x".repeat(5000)})));
    put_new(&database, &Vec::from_iter(cases)).await;
    let days = |count: i64, field| Scope { from: minute((1 - count) * 24 * 60), ..by(field) };
    assert_eq!(database.volume(&days(1000, "case.id")).await.unwrap().len(), 50_000);
    for (scope, says) in [
        (days(1001, "case.id"), "at most 50,000 items"),
        (Scope { from: Some(Instant::MIN), ..all() }, "at most 50,000 items"),
        (days(1000, "data.long"), "at most 4 MiB"),
    ] {
        let error = database.volume(&scope).await.unwrap_err().to_string();
        assert!(error.contains(says) && error.contains("narrow it"), "{error}");
    }

    let sla = |id| SlaRun {
        id,
        name: format!("sla{id}").as_str().into(),
        level: SlaLevel::Case,
        started_at: NOW.plus_millis(id as i64),
        goal_at: None,
        deadline_at: None,
        ended_at: None,
        missed_goal: false,
        missed_deadline: false,
    };
    put_new(&database, &[CaseSummary { slas: (0..=50_000).map(sla).collect(), ..case("many", json!({})) }]).await;
    assert!(database.sla_outcomes(&all()).await.unwrap_err().to_string().contains("at most 50,000 items"));
    assert_eq!(database.sla_outcomes(&Scope { from: Some(NOW.plus_millis(1)), ..all() }).await.unwrap().len(), 50_000);
}

async fn a_count_can_stop_early(database: Database) {
    put_new(&database, &Vec::from_iter((0..5).map(|n| case(&format!("c{n}"), json!({"n": n}))))).await;
    for (most, count) in [(None, 4), (Some(3), 3), (Some(5), 4)] {
        assert_eq!(database.count(&search("data.n > 0"), most).await.unwrap(), count);
    }
}
