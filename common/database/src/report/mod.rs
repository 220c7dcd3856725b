//! Reports: what the cases that a search finds come to over a period.

mod slas;
mod times;
mod volume;

use casework_calendar::{Instant, Zone};
use casework_model::search::Field;
use serde_json::Value;

use crate::driver::Purpose;
use crate::query::MOST_BYTES;
use crate::{Error, Query, Result, Row, Search};

const MOST_ITEMS: usize = 50_000;
/// Of all the items' names and groups together.
const MOST_TEXT: usize = 4 << 20;

/// PostgreSQL expects a group for every case, as it has no statistics on their data. It would sort all the rows, which takes
/// twice as long as hashing them, and would not share the join among its processes.
const PLANNING: &str = "SET LOCAL enable_sort = off; SET LOCAL work_mem = '32MB'; SET LOCAL parallel_tuple_cost = 0";

/// What a report covers.
#[derive(Clone, Debug)]
pub struct Scope {
    pub cases: Search,
    /// It is apart from `cases` because every table has the type, so that it takes no join.
    pub case_type: Option<String>,
    pub by: Option<Field>,
    pub from: Option<Instant>,
    /// The first moment that is left out.
    pub to: Option<Instant>,
    /// These say what a day is, and which is the last.
    pub zone: Zone,
    pub now: Instant,
}

impl Scope {
    /// The group of a table's rows, `r`, and the `FROM` and `WHERE` for those whose `time` is in the period.
    fn rows_of(&self, query: &mut Query, table: &str, time: &str) -> (String, String) {
        let (from, to) = (query.bind(self.from.unwrap_or(Instant::MIN)), query.bind(self.to.unwrap_or(Instant::MAX)));
        let wanted = format!("r.{time} >= {from} AND r.{time} < {to} AND {}", self.is_of_type(query, "r"));
        let group = self.group(query);
        if self.by.is_none() && self.cases.takes_all() {
            return (group, format!("FROM {table} r WHERE {wanted}"));
        }
        // This is an inner join. Written as an outer one, it has PostgreSQL work out the group before it hashes the cases,
        // which it would otherwise hash with all their data.
        let cases = format!("SELECT c.number, {group} AS grp FROM case_rows c WHERE {}", self.cases.matches(query));
        (
            "c.grp".into(),
            format!("FROM {table} r LEFT JOIN ({cases}) AS c ON true WHERE c.number = r.number AND {wanted}"),
        )
    }

    /// Whether a case, `c`, counts.
    fn matches(&self, query: &mut Query) -> String {
        format!("{} AND {}", self.cases.matches(query), self.is_of_type(query, "c"))
    }

    fn is_of_type(&self, query: &mut Query, row: &str) -> String {
        self.case_type.as_deref().map_or_else(|| "true".into(), |name| format!("{row}.type = {}", query.bind(name)))
    }

    fn group(&self, query: &Query) -> String {
        self.by.as_ref().map_or_else(|| "CAST(NULL AS text)".into(), |field| query.group(field))
    }

    fn group_in(&self, row: &Row, column: usize) -> Value {
        self.by.as_ref().map_or(Value::Null, |field| row.group(column, field))
    }
}

impl Query<'_> {
    /// The rows of a query that groups, sorted by their columns with null first. It fails if there are more than `most`.
    async fn groups(self, sql: &str, most: usize) -> Result<Vec<Row>> {
        let mut session = self.database.session(Purpose::Read).await?;
        if session.is_postgres() {
            session.begin().await?;
            session.run(PLANNING).await?;
        }
        let mut rows = session.first_rows(&format!("{sql} LIMIT {}", most + 1), self.parameters, MOST_BYTES).await?;
        if rows.len() > most {
            return Err(too_many());
        }
        if rows.iter().map(Row::bytes).sum::<usize>() >= MOST_BYTES || text_bytes(&rows) > MOST_TEXT {
            return Err(too_long());
        }
        if session.is_postgres() {
            session.commit().await?;
        }
        rows.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        Ok(rows)
    }
}

fn text_bytes(rows: &[Row]) -> usize {
    rows.iter().flat_map(|row| &row.0).map(|cell| cell.bytes() - size_of_val(cell)).sum()
}

/// Some numbers of a row, from a column on.
fn numbers<const N: usize>(row: &Row, first: usize) -> [i64; N] {
    std::array::from_fn(|at| row.int(first + at).unwrap_or(0))
}

fn too_many() -> Error {
    too_large("50,000 items, found more")
}

fn too_long() -> Error {
    too_large("4 MiB of names and groups, found more")
}

fn too_large(limit: &str) -> Error {
    Error::Invalid(format!(
        "expected a report of at most {limit}: narrow it with `from`, `to`, `type` or `where`, or choose a `by` that has fewer values"
    ))
}
