//! A case's history, a page at a time.

use std::collections::BTreeMap;

use casework_engine::{Address, Halt, HistoryEntry};

use crate::cases::CaseReader;
use crate::cases::read::head_of;
use crate::error::{Error, Result, case_id, not_found};
use crate::page::{Page, Paging, bad_cursor};

/// Rows that are fetched at once.
const ROWS: usize = 32;

/// Oldest first. A cursor is a row and a position in it; it stays good, as the newest events become the next row.
pub async fn history(reader: &CaseReader, id: &str, paging: &Paging) -> Result<Page<HistoryEntry>> {
    let (id, storage) = (case_id(id)?, &reader.storage);
    let address = Address::from(&id);
    let (head, archived) = match storage.head(&address).await? {
        Some(head) => (head, None),
        None => {
            reader.config.refresh().await?;
            let archived = reader.archive.get(&id).await?.ok_or_else(|| not_found("case", id.as_str()))?;
            (archived.head.0, Some(BTreeMap::from_iter(archived.rows.into_iter().map(|(key, row)| (key.0, row.0)))))
        }
    };
    let case = head_of(&id, &head)?;
    let (total, keys) = case.history_rows();
    let position =
        |cursor: &String| cursor.split_once('-').and_then(|(row, skip)| Some((row.parse().ok()?, skip.parse().ok()?)));
    let (mut row, mut skip): (usize, usize) =
        paging.cursor.as_ref().map_or(Some((0, 0)), position).ok_or_else(bad_cursor)?;

    let (mut items, unreadable) = (Vec::new(), |halt| Error::reading(format_args!("the history of {id}"), halt));
    while row <= keys.len() {
        let wanted = &keys[row..keys.len().min(row + ROWS)];
        let rows = match &archived {
            Some(rows) => wanted.iter().map(|key| rows.get(&key[..]).cloned()).collect(),
            None => storage.rows(&address, wanted).await?,
        };
        if rows.iter().any(Option::is_none) {
            if archived.is_none() && storage.head(&address).await?.as_ref() != Some(&head) {
                // The case has been archived or purged since its head was read.
                return Box::pin(history(reader, id.as_str(), paging)).await;
            }
            return Err(unreadable(Halt::Damaged("one of its rows is missing".into())));
        }
        // After the last row come the newest events, which are in the head.
        for content in rows.into_iter().chain(wanted.is_empty().then_some(None)) {
            for (at, entry) in case.history(content.as_deref()).map_err(unreadable)?.into_iter().enumerate().skip(skip)
            {
                if items.len() == paging.size() {
                    return Ok(Page { next: Some(format!("{row}-{at}")), total, ..Page::whole(items) });
                }
                items.push(entry);
            }
            (row, skip) = (row + 1, 0);
        }
    }
    Ok(Page { total, ..Page::whole(items) })
}
