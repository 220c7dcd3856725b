//! What is written, as the feed and the views show it.

use casework_database::{Database, Error, Indexes, Writer};
use casework_views::{CaseSummary, HistoryEntry, SlaLevel, SlaRun};
use serde_json::{Value, json};

use crate::{NOW, case, found, on_both, put_new, search};

on_both!(
    the_views_follow_a_case_over_several_rounds_until_it_is_purged,
    a_writer_that_is_dropped_writes_nothing,
    a_cursor_is_void_once_the_tables_are_emptied,
    an_indexed_field_takes_values_of_any_length,
    in_finds_a_long_text_beside_one_with_more_bytes,
);

pub fn event(minute: i64, event: &str, mut entry: Value) -> HistoryEntry {
    (entry["at"], entry["event"], entry["actor"]) =
        (json!(NOW.plus_millis(minute * 60_000)), event.into(), "ada".into());
    serde_json::from_value(entry).unwrap()
}

pub async fn writing(database: &Database, case: &CaseSummary, events: Vec<HistoryEntry>) -> Writer {
    let mut writer = database.write().await.unwrap();
    let known = writer.known([case.id.as_str()]).await.unwrap().remove(&case.id);
    let mut known = known.unwrap_or_else(|| writer.admit(case));
    events.into_iter().for_each(|event| writer.event(&mut known, event));
    writer.put(known, case);
    writer
}

async fn view(database: &Database, columns: &str, rest: &str) -> Vec<String> {
    let columns = Vec::from_iter(columns.split(", ").map(|column| format!("coalesce(CAST({column} AS text), '-')")));
    let rows = database.query().rows(&format!("SELECT {} FROM {rest}", columns.join(" || ' ' || "))).await.unwrap();
    rows.iter().map(|row| row.text(0).unwrap()).collect()
}

async fn the_views_follow_a_case_over_several_rounds_until_it_is_purged(database: Database) {
    let mut case = case("A", json!({"team": "red", "odd": "\0 \\u0000"}));
    let sla = SlaRun {
        id: 1,
        name: "reply".into(),
        level: SlaLevel::Case,
        started_at: NOW,
        goal_at: None,
        deadline_at: Some(NOW),
        ended_at: None,
        missed_goal: false,
        missed_deadline: false,
    };
    case.slas.push(sla);
    let rounds = [
        vec![
            event(0, "stage_entered", json!({"stage": "One"})),
            event(0, "assignment_opened", json!({"assignment": "2", "name": "check", "workbasket": "desk"})),
        ],
        vec![event(2, "reassigned", json!({"assignment": "2", "operator": "bo"}))],
        vec![
            event(3, "released", json!({"assignment": "2", "workbasket": "back", "holder": "bo"})),
            event(7, "action_performed", json!({"assignment": "2", "action": "ok"})),
            event(7, "stage_entered", json!({"stage": "Two"})),
            event(7, "dependency_added", json!({"case": "B"})),
        ],
    ];
    for (round, events) in rounds.into_iter().enumerate() {
        case.slas[0].missed_deadline = round == 2;
        writing(&database, &case, events).await.commit(0).await.unwrap();
    }
    assert_eq!(view(&database, "id, data ->> 'team'", "cases").await, ["A red"]);
    assert_eq!(
        view(&database, "case_id, stage, duration_ms", "stage_visits ORDER BY entered_at").await,
        ["A One 420000", "A Two -"]
    );
    let task = "step, workbasket, duration_ms, unclaimed_ms, action, ended_by";
    assert_eq!(view(&database, task, "tasks").await, ["check back 420000 360000 ok ada"]);
    assert_eq!(view(&database, "case_id, sla, level, outcome", "slas").await, ["A reply case breached"]);
    assert_eq!(view(&database, "case_id, details ->> 'dependency'", "events WHERE sequence = 7").await, ["A B"]);
    assert!(view(&database, "created_at", "cases").await[0].starts_with("2027-01-04"));

    for _ in 0..2 {
        let mut writer = database.write().await.unwrap();
        match writer.known(["A"]).await.unwrap().remove("A") {
            Some(known) => writer.purge(known, NOW, "eve"),
            None => writer.purge_unknown("A", "T", NOW, "eve").await.unwrap(),
        }
        writer.commit(0).await.unwrap();
    }
    assert_eq!(view(&database, "case_id, sequence, event, actor", "events").await, ["A 8 purged eve"]);
    for table in ["cases", "data_rows", "stage_visits", "tasks", "slas"] {
        assert_eq!(view(&database, "count(*)", table).await, ["0"], "{table}");
    }
}

async fn a_writer_that_is_dropped_writes_nothing(database: Database) {
    let (case, created) = (case("A", json!({})), || vec![event(0, "created", json!({}))]);
    drop(writing(&database, &case, created()).await);
    writing(&database, &case, created()).await.commit(0).await.unwrap();
    assert_eq!(view(&database, "position, sequence", "events").await, ["1 1"]);
}

async fn a_cursor_is_void_once_the_tables_are_emptied(database: Database) {
    let events = || {
        vec![
            event(0, "created", json!({})),
            event(0, "attached", json!({"name": "x".repeat(1000)})),
            event(0, "reopened", json!({})),
        ]
    };
    writing(&database, &case("A", json!({})), events()).await.commit(0).await.unwrap();
    let (first, cursor) = database.events(None, 100, 1000, None).await.unwrap();
    let (rest, end) = database.events(Some(cursor.to_string().parse().unwrap()), 100, 1000, None).await.unwrap();
    assert_eq!((first.len(), rest.len(), rest[0].sequence), (2, 1, 3));
    assert_eq!(database.events(Some(end), 100, 1000, None).await.unwrap().1, end);

    database.write().await.unwrap().empty().await.unwrap();
    writing(&database, &case("A", json!({})), events()).await.commit(0).await.unwrap();
    assert!(matches!(database.events(Some(cursor), 100, 1000, None).await, Err(Error::Rebuilt)));
}

async fn an_indexed_field_takes_values_of_any_length(database: Database) {
    let app = |index: &str| {
        let files =
            [("app.yaml".into(), format!("case_types: {{T: {{index: {index}, stages: [{{name: S}}]}}}}"))].into();
        Indexes::of(&casework_model::compile(&files, &Default::default()).unwrap())
    };
    let (indexes, rng) = (app("{note: =data.note, other: =data.a + 1}"), &mut fastrand::Rng::with_seed(1));
    database.write().await.unwrap().index(&indexes).await.unwrap();
    assert!(indexes.are_in(&database.state().await.unwrap()) && !app("{}").are_in(&database.state().await.unwrap()));
    let long: String = (0..20_000).map(|_| rng.char('\u{10000}'..'\u{20000}')).collect();
    let others = (0..3000).map(|number| case(&format!("c{number}"), json!({"note": number})));
    put_new(&database, &Vec::from_iter(others.chain([case("A", json!({"note": long}))]))).await;
    assert_eq!(found(&database, &search(&format!("data.note.startsWith('{}')", &long[..800]))).await, ["A"]);

    for source in ["data.note == 7", "data.note > 2990", "data.note.startsWith('x')", "data.note < now"] {
        let mut query = database.query();
        let (explain, column) = if database.is_postgres() { ("EXPLAIN", 0) } else { ("EXPLAIN QUERY PLAN", 3) };
        let sql = format!("{explain} SELECT id FROM case_rows c WHERE {}", query.condition(&search(source).condition));
        let plan = Vec::from_iter(query.rows(&sql).await.unwrap().iter().filter_map(|row| row.text(column))).join("\n");
        assert!(plan.contains(" by_"), "{source}: {plan}");
    }
    database.write().await.unwrap().index(&app("{}")).await.unwrap();
    assert_eq!(found(&database, &search("data.note == 7")).await, ["c7"]);
}

async fn in_finds_a_long_text_beside_one_with_more_bytes(database: Database) {
    let (wide, long) = ("東".repeat(40), "a".repeat(110));
    put_new(&database, &[case("A", json!({"note": long})), case("B", json!({"note": wide}))]).await;
    assert_eq!(found(&database, &search(&format!("data.note in ['{wide}', '{long}']"))).await, ["A", "B"]);
}
