//! Writing events, and the stage visits that they tell of.

use casework_calendar::Instant;
use casework_views::HistoryEntry;
use serde_json::Value;

use super::{Known, Statement, Writer};
use crate::Result;
use crate::driver::Cell;

impl Writer {
    /// Adds a case's next event to the feed.
    pub fn event(&mut self, case: &mut Known, entry: HistoryEntry) {
        case.progress.events += 1;
        let sequence = case.progress.events as i64;
        if matches!(entry.event.as_str(), "stage_entered" | "resolved") {
            let entered = entry.details.get("stage").and_then(Value::as_str).map(|stage| (stage.into(), entry.at));
            if let Some((stage, since)) = std::mem::replace(&mut case.visit, entered) {
                let case_type = case.case_type.as_str().into();
                let visit =
                    [case.number.into(), sequence.into(), case_type, stage.into(), since.into(), entry.at.into()];
                self.add(Statement::Visit, visit);
            }
        }
        self.note_task(case, &entry);
        let HistoryEntry { at, event, actor, .. } = &entry;
        let head = self.feed_row(Some(case.number), sequence, [&case.id, &case.case_type], *at, [event, actor]);
        self.add(Statement::NewEvent, head);
        self.add(Statement::NewEvent, [details(entry)]);
    }

    /// Replaces what an event of the feed says. It keeps its position.
    pub fn rewrite(&mut self, case: &Known, sequence: u64, entry: HistoryEntry) {
        self.add(Statement::EventDetails, [case.number.into(), (sequence as i64).into(), details(entry)]);
    }

    /// Removes all of a case, and tells the feed.
    pub fn purge(&mut self, case: Known, at: Instant, actor: &str) {
        self.removed.push([case.number.into()]);
        // The event is written once the case's rows have gone. With the number, it is for those who saw the case.
        let number = (case.readers_hash != 0).then_some(case.number);
        self.purged(number, case.progress.events as i64 + 1, &case.id, &case.case_type, at, actor);
    }

    /// Tells the feed of a case that was purged before it was ever copied, unless it has been told.
    pub async fn purge_unknown(&mut self, id: &str, case_type: &str, at: Instant, actor: &str) -> Result<()> {
        if self.session.rows("SELECT at FROM purged_rows WHERE id = $1", vec![id.into()]).await?.is_empty() {
            // Who saw it is not known, so it gets a number that has no readers.
            self.state.number += 1;
            self.purged(Some(self.state.number), 1, id, case_type, at, actor);
        }
        Ok(())
    }

    fn purged(&mut self, number: Option<i64>, sequence: i64, id: &str, case_type: &str, at: Instant, actor: &str) {
        let head = self.feed_row(number, sequence, [id, case_type], at, ["purged", actor]);
        self.add(Statement::NewEvent, head);
        self.add(Statement::NewEvent, ["{}".into()]);
        self.add(Statement::Purged, [id.into(), at.into()]);
    }

    /// The next row of the feed, but for its details.
    fn feed_row(
        &mut self,
        number: Option<i64>,
        sequence: i64,
        case: [&str; 2],
        at: Instant,
        what: [&str; 2],
    ) -> [Cell; 8] {
        self.state.position += 1;
        let ([id, case_type], [event, actor]) = (case.map(Cell::from), what.map(Cell::from));
        [self.state.position.into(), number.into(), sequence.into(), id, case_type, at.into(), event, actor]
    }
}

fn details(HistoryEntry { mut details, changes, .. }: HistoryEntry) -> Cell {
    // In the feed, `case` is the case whose event it is.
    if let Some(other) = details.shift_remove("case") {
        details.insert("dependency".into(), other);
    }
    let mut text = Value::Object(details).to_string();
    if !changes.is_null() {
        let comma = if text == "{}" { "" } else { "," };
        text.insert_str(text.len() - 1, &format!("{comma}\"changes\":{}", changes.text()));
    }
    Cell::Text(text)
}
