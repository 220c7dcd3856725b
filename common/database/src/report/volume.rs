//! How many cases were created, resolved and open on each day.

use casework_calendar::{Date, Instant, Zone};
use casework_views::DayVolume;

use super::{MOST_ITEMS, MOST_TEXT, Scope, numbers, text_bytes, too_long, too_many};
use crate::{Database, Result, Row};

/// The number of any day before the first.
const EARLIER: i64 = -1;

/// Some days in a row, numbered from 0.
struct Days {
    first: Date,
    count: usize,
    /// When each starts, and then when the last ends.
    bounds: Vec<i64>,
}

impl Days {
    fn new(first: Date, count: usize, zone: &Zone) -> Self {
        Self { first, count, bounds: (0..=count as i64).map(|day| zone.start_of(first.plus(day)).millis()).collect() }
    }

    /// SQL for the number of a time's day, which is null after the last. Neither database needs to know the zone: each run
    /// of days of one length takes one division.
    fn number_of(&self, time: &str) -> String {
        let lengths = Vec::from_iter(self.bounds.windows(2).map(|pair| pair[1] - pair[0]));
        let (mut sql, mut day) = (format!("CASE WHEN {time} < {} THEN {EARLIER}", self.bounds[0]), 0);
        for run in lengths.chunk_by(|one, next| one == next) {
            // A zone that crosses the date line skips a day.
            let (start, end, length) = (self.bounds[day], self.bounds[day + run.len()], run[0].max(1));
            sql += &format!(" WHEN {time} < {end} THEN {day} + ({time} - ({start})) / {length}");
            day += run.len();
        }
        sql + " END"
    }
}

impl Database {
    /// An item for each group on each day that the period touches, up to today.
    pub async fn volume(&self, scope: &Scope) -> Result<Vec<DayVolume>> {
        let (zone, now) = (&scope.zone, scope.now);
        let from = if scope.from.is_some() { scope.from } else { self.first_created(scope).await? };
        let Some(first) = from.map(|from| zone.date(from)) else { return Ok(Vec::new()) };
        let last = zone.date(scope.to.map_or(now, |to| now.min(to.plus_millis(-1))));
        let days = match usize::try_from(last.days_since(first)) {
            Ok(more) if more < MOST_ITEMS => Days::new(first, more + 1, zone),
            Ok(_) => return Err(too_many()),
            Err(_) => return Ok(Vec::new()),
        };
        let rows = self.daily_changes(scope, &days).await?;
        let groups = Vec::from_iter(rows.chunk_by(|one, next| one.0.first() == next.0.first()));
        if groups.len() * days.count > MOST_ITEMS {
            return Err(too_many());
        }
        if groups.iter().map(|rows| text_bytes(&rows[..1]) * days.count).sum::<usize>() > MOST_TEXT {
            return Err(too_long());
        }

        let mut items = vec![DayVolume::default(); days.count * groups.len()];
        for (place, rows) in groups.iter().enumerate() {
            let (group, mut changes, mut open) = (scope.group_in(&rows[0], 0), rows.iter().peekable(), 0);
            for day in EARLIER..days.count as i64 {
                let [created, resolved] =
                    changes.next_if(|row| row.int(1) == Some(day)).map_or([0, 0], |row| numbers(row, 2));
                open += created - resolved;
                if day != EARLIER {
                    items[day as usize * groups.len() + place] = DayVolume {
                        day: days.first.plus(day).to_string(),
                        group: group.clone(),
                        created,
                        resolved,
                        open,
                    };
                }
            }
        }
        Ok(items)
    }

    async fn first_created(&self, scope: &Scope) -> Result<Option<Instant>> {
        let mut query = self.query();
        let sql = format!("SELECT min(c.created_at) FROM case_rows c WHERE {}", scope.matches(&mut query));
        Ok(query.rows(&sql).await?.first().and_then(|row| row.time(0)))
    }

    /// Each row has a group, a day, and how many cases were created and resolved then. Those that were open when the first
    /// day began count as created earlier.
    async fn daily_changes(&self, scope: &Scope, days: &Days) -> Result<Vec<Row>> {
        let mut query = self.query();
        let (group, matches) = (scope.group(&query), scope.matches(&mut query));
        let (created_on, resolved_on) = (days.number_of("c.created_at"), days.number_of("c.resolved_at"));
        let (start, end) = (days.bounds[0], days.bounds[days.count]);
        let sql = format!(
            "WITH lives AS (
                SELECT {group} AS grp, {created_on} AS created_on, {resolved_on} AS resolved_on, count(*) AS cases
                FROM case_rows c WHERE c.created_at < {end} AND (c.resolved_at IS NULL OR c.resolved_at >= {start}) AND {matches}
                GROUP BY 1, 2, 3
            )
            SELECT grp, day, CAST(sum(created) AS bigint), CAST(sum(resolved) AS bigint) FROM (
                SELECT grp, created_on AS day, cases AS created, 0 AS resolved FROM lives
                UNION ALL SELECT grp, resolved_on, 0, cases FROM lives WHERE resolved_on IS NOT NULL
            ) AS changes GROUP BY 1, 2"
        );
        // A group has a row for each of its items at most, and one for the time before them.
        query.groups(&sql, 2 * MOST_ITEMS).await
    }
}
