//! Giving the database an index for each field that a type's `index` names.

use std::collections::BTreeMap;

use casework_model::search::Field;
use casework_model::{App, Template};

use super::Writer;
use crate::condition::{millis_of, start_of};
use crate::leaves::Place;
use crate::{Result, State};

/// Every index slows down every write of a case's data.
const MOST: usize = 32;

/// Fields of the data, by their keys.
pub struct Indexes(BTreeMap<String, Place>);

impl Indexes {
    /// Those that an `index` of the application reads as they are.
    pub fn of(app: &App) -> Self {
        let templates = app.case_types.values().flat_map(|case_type| &case_type.index);
        let places = templates.filter_map(|(_, template)| match template {
            Template::Expr(expr) => Field::read_by(expr),
            _ => None,
        });
        let mut wanted = BTreeMap::new();
        for field in places {
            if let (Field::Data(path), true) = (field, wanted.len() < MOST) {
                wanted.insert(Place::of(&path).key(), Place::of(&path));
            }
        }
        Self(wanted)
    }

    pub fn are_in(&self, state: &State) -> bool {
        state.indexes.split_whitespace().eq(self.0.keys())
    }
}

impl Writer {
    /// Makes these indexes and drops the others. Queries go on meanwhile, and writing waits.
    pub async fn index(mut self, wanted: &Indexes) -> Result<()> {
        let (had, is_postgres) = (Vec::from_iter(self.state.indexes.split_whitespace()), self.session.is_postgres());
        let mut script = Vec::new();
        for (key, place) in wanted.0.iter().filter(|(key, _)| !had.contains(&key.as_str())) {
            let start = start_of(&format!("leaves ->> '{key}'"), is_postgres);
            let millis = millis_of(&format!("leaves ->> '{}'", place.time_key()));
            script.push(format!("CREATE INDEX IF NOT EXISTS by_{key} ON case_rows (({start}), number)"));
            script.push(format!(
                "CREATE INDEX IF NOT EXISTS by_time_{key} ON case_rows (({millis})) WHERE {millis} IS NOT NULL"
            ));
        }
        script.extend((is_postgres && self.state.number > 0).then(|| "ANALYZE case_rows".into()));
        // A drop holds queries up until the commit, so it comes last.
        for key in had.into_iter().filter(|key| !wanted.0.contains_key(*key)) {
            script.push(format!("DROP INDEX IF EXISTS by_{key}; DROP INDEX IF EXISTS by_time_{key}"));
        }
        let keys = Vec::from_iter(wanted.0.keys().map(String::as_str)).join(" ");
        script.push(format!("UPDATE copy_state SET indexes = '{keys}'"));
        self.session.take_long().await?;
        self.session.run(&script.join("; ")).await?;
        self.session.commit().await
    }
}
