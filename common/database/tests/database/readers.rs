//! Searches and the feed for someone who sees only some cases.

use casework_database::{Database, Search};
use casework_views::{CaseSummary, HistoryEntry, Readers, Sight};
use serde_json::json;

use crate::{NOW, case, on_both, search};

on_both!(a_caller_finds_the_cases_that_name_them_or_nobody);

fn sight(operator: &str, teams: &[&str]) -> Sight {
    Sight { operator: operator.into(), teams: teams.iter().map(|&team| team.into()).collect() }
}

/// Writes each case with one more event.
async fn put(database: &Database, cases: &[(&str, Option<(&str, &str)>)]) {
    let mut writer = database.write().await.unwrap();
    let mut all = writer.known(cases.iter().map(|(id, _)| *id)).await.unwrap();
    for (id, readers) in cases {
        let readers = readers
            .map(|(team, holder)| Readers { teams: vec![team.into(), "audit".into()], operators: vec![holder.into()] });
        let case = CaseSummary { readers, ..case(id, json!({})) };
        let mut known = all.remove(*id).unwrap_or_else(|| writer.admit(&case));
        let (details, changes) = Default::default();
        writer.event(&mut known, HistoryEntry { at: NOW, event: "e".into(), actor: "ada".into(), details, changes });
        writer.put(known, &case);
    }
    writer.commit(0).await.unwrap();
}

/// The cases that a search finds, and those of the feed's events, read one at a time.
async fn seen(database: &Database, sight: Sight) -> (String, String) {
    let search = Search { sight: Some(sight.clone()), ..search("true") };
    let found = database.find(&search, None, 10).await.unwrap();
    assert_eq!(database.count(&search, None).await.unwrap(), found.len() as u64);
    let (mut events, mut cursor) = (String::new(), None);
    while let (rows, next) = database.events(cursor, 1, usize::MAX, Some(&sight)).await.unwrap()
        && let [row] = &rows[..]
    {
        events += &row.case;
        cursor = Some(next);
    }
    (found.into_iter().map(|hit| hit.id).collect(), events)
}

async fn a_caller_finds_the_cases_that_name_them_or_nobody(database: Database) {
    put(&database, &[("a", Some(("north", "x"))), ("b", None), ("c", Some(("south", "north")))]).await;
    assert_eq!(seen(&database, sight("nora", &["north"])).await, ("ab".into(), "ab".into()));
    assert_eq!(seen(&database, sight("north", &[])).await, ("bc".into(), "bc".into()));
    assert_eq!(seen(&database, sight("x", &["audit", "north"])).await, ("abc".into(), "abc".into()));

    put(&database, &[("a", Some(("south", "x"))), ("b", Some(("south", "x"))), ("c", None)]).await;
    assert_eq!(seen(&database, sight("nora", &["north"])).await, ("c".into(), "cc".into()));
}
