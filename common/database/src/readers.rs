//! Which cases someone who is not an admin finds: those that are not restricted, and those that name them as a reader.

use std::hash::BuildHasher;

use casework_model::Name;
use casework_views::{Readers, Sight};
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use crate::Query;

/// The `readers_hash` of a case. It is 0 only for one that everyone sees.
pub(crate) fn hash(readers: Option<&Readers>) -> i64 {
    readers.map_or(0, |readers| Xxh3DefaultBuilder.hash_one(readers) as i64 | 1)
}

/// Teams and operators as `reader_rows` has them.
pub(crate) fn names<'a>(teams: &'a [Name], operators: &'a [Name]) -> impl Iterator<Item = String> {
    let teams = teams.iter().map(|team| format!("team {team}"));
    teams.chain(operators.iter().map(|operator| format!("operator {operator}")))
}

impl Query<'_> {
    /// Whether the case `c` is seen. Both halves have an index, so the cases that are not need not be looked at.
    pub(crate) fn is_seen(&mut self, sight: &Sight) -> String {
        format!(
            "c.number IN (SELECT number FROM case_rows WHERE readers_hash = 0
                UNION ALL SELECT number FROM reader_rows WHERE reader IN ({}))",
            self.readers(sight)
        )
    }

    /// Whether the event `e` is seen. One with no number says that a case which everyone saw has been purged.
    pub(crate) fn is_event_seen(&mut self, sight: &Sight) -> String {
        format!(
            "(e.number IS NULL OR EXISTS (SELECT 1 FROM case_rows c WHERE c.number = e.number AND c.readers_hash = 0)
                OR EXISTS (SELECT 1 FROM reader_rows r WHERE r.number = e.number AND r.reader IN ({})))",
            self.readers(sight)
        )
    }

    fn readers(&mut self, Sight { operator, teams }: &Sight) -> String {
        Vec::from_iter(names(teams, std::slice::from_ref(operator)).map(|name| self.bind(name))).join(", ")
    }
}
