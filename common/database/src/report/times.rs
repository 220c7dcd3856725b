//! How long stages and tasks take.

use casework_views::{StageTimes, TaskTimes};

use super::{MOST_ITEMS, Scope, numbers};
use crate::{Database, Result, Row};

impl Database {
    /// Of the visits that ended in the period.
    pub async fn stage_times(&self, scope: &Scope) -> Result<Vec<StageTimes>> {
        let rows = self.times(scope, "visit_rows", ["r.stage", "r.entered_at", "0"]).await?;
        let items = rows.into_iter().map(|row| {
            let [case_type, stage] = [0, 1].map(|at| row.text(at).unwrap_or_default());
            let [visits, mean_ms, _, median_ms, p90_ms] = numbers(&row, 3);
            StageTimes { case_type, stage, group: scope.group_in(&row, 2), visits, mean_ms, median_ms, p90_ms }
        });
        Ok(items.collect())
    }

    /// Of the tasks that ended in the period.
    pub async fn task_times(&self, scope: &Scope) -> Result<Vec<TaskTimes>> {
        let rows = self.times(scope, "task_rows", ["r.step", "r.opened_at", "r.unclaimed_ms"]).await?;
        let items = rows.into_iter().map(|row| {
            let [case_type, step] = [0, 1].map(|at| row.text(at).unwrap_or_default());
            let ([visits, mean_ms, mean_unclaimed_ms, median_ms, p90_ms], group) =
                (numbers(&row, 3), scope.group_in(&row, 2));
            TaskTimes { case_type, step, group, visits, mean_ms, median_ms, p90_ms, mean_unclaimed_ms }
        });
        Ok(items.collect())
    }

    /// Each row has the type, the name, the group, the count, the mean, the mean time unclaimed, the median and the 90th
    /// percentile. The last two are by nearest rank, so each is a time that was taken.
    async fn times(&self, scope: &Scope, table: &str, [name, start, unclaimed]: [&str; 3]) -> Result<Vec<Row>> {
        let mut query = self.query();
        let (group, ended) = scope.rows_of(&mut query, table, "ended_at");
        let each = format!(
            "(SELECT r.type, {name} AS name, {group} AS grp, r.ended_at - {start} AS ms, {unclaimed} AS unclaimed {ended}) AS one"
        );
        let sums = "type, name, grp, count(*) AS visits, CAST(round(avg(ms)) AS bigint) AS mean,
            CAST(round(avg(unclaimed)) AS bigint) AS mean_unclaimed";
        // SQLite has no percentiles. PostgreSQL's would sort all the rows by their texts, where this sorts each group's numbers.
        let sql = match self.is_postgres() {
            true => format!(
                "SELECT type, name, grp, visits, mean, mean_unclaimed, ranks[1], ranks[2]
                FROM (SELECT {sums}, array_agg(ms) AS times FROM {each} GROUP BY type, name, grp) AS summed, LATERAL
                    (SELECT percentile_disc(ARRAY[0.5, 0.9]) WITHIN GROUP (ORDER BY ms) AS ranks FROM unnest(times) AS ms) AS ranked"
            ),
            false => format!(
                "SELECT {sums}, min(ms) FILTER (WHERE share >= 0.5), min(ms) FILTER (WHERE share >= 0.9)
                FROM (SELECT *, cume_dist() OVER (PARTITION BY type, name, grp ORDER BY ms) AS share FROM {each})
                GROUP BY type, name, grp"
            ),
        };
        query.groups(&sql, MOST_ITEMS).await
    }
}
