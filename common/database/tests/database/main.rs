//! One suite for both databases.

mod agreement;
mod readers;
mod reports;
mod server;
mod tables;

use casework_calendar::{Instant, Zone};
use casework_database::{Database, Search};
use casework_model::search::Condition;
use casework_servers::{Postgres, namespace};
use casework_views::CaseSummary;
use serde_json::Value;

/// 2027-01-04T09:00:00Z.
const NOW: Instant = Instant::from_millis(1_799_053_200_000);

/// Makes a test on each database of a function that takes one.
macro_rules! on_both {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[tokio::test]
            async fn on_sqlite() {
                super::$name(casework_database::Database::sqlite(None)).await;
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn on_postgres() {
                super::$name($crate::postgres()).await;
            }
        }
    )+};
}
use on_both;

fn postgres() -> Database {
    Database::postgres(&Postgres::shared().url(), &namespace()).unwrap()
}

fn zone() -> Zone {
    Zone::named("Europe/Amsterdam").unwrap()
}

fn case(id: &str, data: Value) -> CaseSummary {
    CaseSummary {
        id: id.into(),
        case_type: "T".into(),
        version: 1,
        status: "New".into(),
        stage: None,
        urgency: 10,
        created_at: NOW,
        tie: 0,
        created_by: "ada".into(),
        updated_at: NOW,
        updated_by: "ada".into(),
        resolved_at: None,
        data: data.into(),
        indexed: Vec::new(),
        zone: zone(),
        slas: Vec::new(),
        tasks: Vec::new(),
        readers: None,
    }
}

async fn put_new(database: &Database, cases: &[CaseSummary]) {
    let mut writer = database.write().await.unwrap();
    for case in cases {
        let known = writer.admit(case);
        writer.put(known, case);
    }
    writer.commit(0).await.unwrap();
}

fn search(text: &str) -> Search {
    let condition = Condition::parse(text, NOW, &zone(), 1 << 16).unwrap_or_else(|error| panic!("{text}: {error}"));
    Search { condition, indexed: Vec::new(), sort: None, sight: None }
}

async fn found(database: &Database, search: &Search) -> Vec<String> {
    let hits = database.find(search, None, 10_000).await.unwrap_or_else(|error| panic!("{search:?}: {error}"));
    hits.into_iter().map(|hit| hit.id).collect()
}
