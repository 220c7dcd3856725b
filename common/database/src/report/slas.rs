//! How many SLAs were met.

use casework_views::SlaOutcomes;

use super::{MOST_ITEMS, Scope, numbers};
use crate::{Database, Result};

impl Database {
    /// Of the SLAs that started in the period.
    pub async fn sla_outcomes(&self, scope: &Scope) -> Result<Vec<SlaOutcomes>> {
        let mut query = self.query();
        let (group, slas) = scope.rows_of(&mut query, "sla_rows", "started_at");
        let sql = format!(
            "SELECT r.sla, {group},
                count(*) FILTER (WHERE r.missed_deadline = 0 AND r.ended_at IS NOT NULL),
                count(*) FILTER (WHERE r.missed_deadline = 1),
                count(*) FILTER (WHERE r.missed_deadline = 0 AND r.ended_at IS NULL)
            {slas} GROUP BY 1, 2"
        );
        let items = query.groups(&sql, MOST_ITEMS).await?.into_iter().map(|row| {
            let [met, breached, running] = numbers(&row, 2);
            SlaOutcomes { sla: row.text(0).unwrap_or_default(), group: scope.group_in(&row, 1), met, breached, running }
        });
        Ok(items.collect())
    }
}
