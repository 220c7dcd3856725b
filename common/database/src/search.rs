//! Finding cases, a page at a time.

use std::collections::BTreeSet;

use casework_calendar::Instant;
use casework_model::search::{Condition, Field, FieldType};
use casework_views::Sight;
use serde_json::Value;

use crate::driver::Cell;
use crate::leaves::Place;
use crate::{Database, Error, Query, Result};

#[derive(Clone, Debug)]
pub struct Search {
    pub condition: Condition,
    /// Names of the types' `index`, each with the forms that its value may have.
    pub indexed: Vec<(String, BTreeSet<String>)>,
    /// By default the oldest first.
    pub sort: Option<Sort>,
    /// It finds only what this caller sees; by default all.
    pub sight: Option<Sight>,
}

/// An absent value is the lowest. Texts sort by their first hundred characters.
#[derive(Clone, Debug, PartialEq)]
pub struct Sort {
    pub field: Field,
    pub descending: bool,
}

#[derive(Debug)]
pub struct Hit {
    pub id: String,
    pub created_at: Instant,
    /// Where it stands in the order, for [`Database::find`] to go on from.
    pub key: Vec<u8>,
}

impl Search {
    /// Whether [`Self::matches`] is true without a look at the case.
    pub(crate) fn takes_all(&self) -> bool {
        self.condition == Condition::All(Vec::new()) && self.indexed.is_empty() && self.sight.is_none()
    }

    /// Whether it finds the case `c`. Every search, count and report chooses its cases by this.
    pub(crate) fn matches(&self, query: &mut Query) -> String {
        let mut matches = query.condition(&self.condition);
        for (name, forms) in &self.indexed {
            let forms = Vec::from_iter(forms.iter().map(|form| query.bind(form.as_str())));
            matches += &format!(" AND c.leaves ->> '{}' IN ({})", Place::of_index(name).key(), forms.join(", "));
        }
        matches.extend(self.sight.iter().map(|sight| format!(" AND {}", query.is_seen(sight))));
        matches
    }

    /// What it sorts by, each with whether that is a text. None is null, and the last is unique.
    fn order(&self, query: &Query) -> Vec<(String, bool)> {
        let first = match self.sort.as_ref().map(|sort| &sort.field) {
            None | Some(Field::Case("created_at", _)) => vec![("c.created_at".into(), false), ("c.tie".into(), false)],
            Some(Field::Case("id", _)) => vec![("c.id".into(), true)],
            Some(Field::Case(name, FieldType::Text)) => vec![(format!("coalesce(c.{name}, '')"), true)],
            Some(Field::Case(name, _)) => vec![(format!("coalesce(c.{name}, {})", Instant::MIN.millis() - 1), false)],
            Some(Field::Data(path)) => vec![(query.start(path), true)],
        };
        [first, vec![("c.number".into(), false)]].concat()
    }
}

impl Database {
    /// With `most`, it stops there, so that its time does not grow with the matches.
    pub async fn count(&self, search: &Search, most: Option<u64>) -> Result<u64> {
        let mut query = self.query();
        let (matches, limit) =
            (search.matches(&mut query), most.map(|most| format!("LIMIT {most}")).unwrap_or_default());
        let sql = format!("SELECT count(*) FROM (SELECT 1 FROM case_rows c WHERE {matches} {limit}) AS found");
        Ok(query.rows(&sql).await?.first().and_then(|row| row.int(0)).unwrap_or(0) as u64)
    }

    /// The first matches after the one that had this key.
    pub async fn find(&self, search: &Search, after: Option<&[u8]>, limit: usize) -> Result<Vec<Hit>> {
        let mut query = self.query();
        let (mut matches, order) = (search.matches(&mut query), search.order(&query));
        let descending = search.sort.as_ref().is_some_and(|sort| sort.descending);
        let (direction, beyond) = if descending { (" DESC", "<") } else { ("", ">") };
        let list = |after: &str| Vec::from_iter(order.iter().map(|(column, _)| format!("{column}{after}"))).join(", ");
        if let Some(key) = after {
            let bad = || Error::Invalid("expected `cursor` to be the `next` of an earlier page of this search".into());
            let names = Vec::from_iter(cells(key, &order).ok_or_else(bad)?.into_iter().map(|cell| query.bind(cell)));
            matches += &format!(" AND ({}) {beyond} ({})", list(""), names.join(", "));
        }
        let (columns, order) = (list(""), list(direction));
        let sql = format!(
            "SELECT c.id, c.created_at, {columns} FROM case_rows c WHERE {matches} ORDER BY {order} LIMIT {limit}"
        );
        let hits = query.first_rows(&sql, usize::MAX).await?.into_iter().map(|row| {
            let key = row.0.iter().skip(2).map(|cell| match cell {
                Cell::Null => Value::Null,
                Cell::Int(number) => (*number).into(),
                Cell::Text(text) => text.as_str().into(),
            });
            let key = Value::from_iter(key).to_string().into_bytes();
            Hit { id: row.text(0).unwrap_or_default(), created_at: row.time(1).unwrap_or_default(), key }
        });
        Ok(hits.collect())
    }
}

/// `None` unless it is a key of this order.
fn cells(key: &[u8], order: &[(String, bool)]) -> Option<Vec<Cell>> {
    let values = serde_json::from_slice::<Vec<Value>>(key).ok().filter(|values| values.len() == order.len())?;
    let cell = |(value, (_, is_text)): (&Value, &(String, bool))| match is_text {
        true => value.as_str().filter(|text| !text.contains('\0')).map(|text| Cell::Text(text.into())),
        false => value.as_i64().map(Cell::Int),
    };
    values.iter().zip(order).map(cell).collect()
}
