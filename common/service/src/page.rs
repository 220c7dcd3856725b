//! Lists, a page at a time.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::error::{Error, Result, invalid};

const DEFAULT_LIMIT: usize = 100;
pub(crate) const MOST: usize = 10_000;
/// A page ends early with the item that brings its JSON to this.
pub(crate) const PAGE_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// 100 by default; more than 10,000 counts as 10,000. A page of large items ends early, at about 4 MiB.
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The cursor of the next page; `null` on the last.
    pub next: Option<String>,
    /// How many there are on all the pages.
    pub total: u64,
    /// For a search: more match than `total`, which stops at 10,000 unless `limit` is 0.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub total_capped: bool,
    /// What belongs on this page, and could not be read.
    #[serde(default)]
    #[schema(required)]
    pub left_out: Vec<LeftOut>,
    /// For a search: the age of the oldest change that the database does not have yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub lag_ms: Option<u64>,
    #[serde(skip)]
    pub cursors: Cursors,
}

/// What it takes to end a page early.
#[derive(Clone, Debug)]
pub enum Cursors {
    /// The position of its first item in a list that is all at hand.
    From(usize),
    /// Its items' sort keys.
    Keys(Vec<Vec<u8>>),
}

impl Default for Cursors {
    fn default() -> Self {
        Self::From(0)
    }
}

impl Cursors {
    /// The cursor of what follows the first `count` items.
    pub(crate) fn after(&self, count: usize) -> Option<String> {
        match self {
            Self::From(start) => Some((start + count).to_string()),
            Self::Keys(keys) => {
                Some(keys.get(count.checked_sub(1)?)?.iter().map(|byte| format!("{byte:02x}")).collect())
            }
        }
    }
}

/// A case or another record that is damaged, or that a newer release wrote.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LeftOut {
    pub id: String,
    pub reason: String,
}

/// What was found for each of some ids, in their order: `None` for one that is gone or was left out. It may
/// end before the ids do.
pub(crate) struct Seen<T> {
    pub each: Vec<Option<T>>,
    pub left_out: Vec<LeftOut>,
}

impl<T> Default for Seen<T> {
    fn default() -> Self {
        Self { each: Vec::new(), left_out: Vec::new() }
    }
}

impl<T> Seen<T> {
    pub fn of(ids: &[impl Display], reads: Vec<Result<Option<T>>>) -> Result<Self> {
        let mut seen = Self::default();
        ids.iter().zip(reads).try_for_each(|(id, read)| seen.add(id, read))?;
        Ok(seen)
    }

    /// Fails only for an error that is not about this one record.
    pub fn add(&mut self, id: impl ToString, read: Result<Option<T>>) -> Result<()> {
        match read {
            Err(error) if error.is_unreadable() => {
                self.left_out.push(LeftOut { id: id.to_string(), reason: error.to_string() });
                self.each.push(None);
            }
            read => self.each.push(read?),
        }
        Ok(())
    }
}

impl<T> Page<T> {
    /// A list that has only this page.
    pub fn whole(items: Vec<T>) -> Self {
        Self {
            total: items.len() as u64,
            total_capped: false,
            items,
            next: None,
            left_out: Vec::new(),
            lag_ms: None,
            cursors: Cursors::default(),
        }
    }

    /// One page of a list that is all at hand.
    pub fn of(all: Vec<T>, paging: &Paging) -> Result<Self> {
        let start = paging.cursor.as_ref().map_or(Ok(0), |cursor| cursor.parse().map_err(|_| bad_cursor()))?;
        let (total, end) = (all.len(), usize::saturating_add(start, paging.size()));
        let items = all.into_iter().take(end).skip(start).collect();
        Ok(Self {
            next: (end < total).then(|| end.to_string()),
            total: total as u64,
            cursors: Cursors::From(start),
            ..Self::whole(items)
        })
    }

    pub(crate) fn with<U>(self, items: Vec<U>) -> Page<U> {
        Page {
            items,
            next: self.next,
            total: self.total,
            total_capped: self.total_capped,
            left_out: self.left_out,
            lag_ms: self.lag_ms,
            cursors: self.cursors,
        }
    }

    /// The same page, with what was found for its items in their place. It ends where that does.
    pub(crate) fn showing<U>(mut self, mut seen: Seen<U>) -> Page<U> {
        if seen.each.len() < self.items.len() {
            self.next = self.cursors.after(seen.each.len());
        }
        self.left_out.append(&mut seen.left_out);
        self.with(seen.each.into_iter().flatten().collect())
    }
}

impl Paging {
    pub(crate) fn size(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT).min(MOST)
    }
}

pub(crate) fn bad_cursor() -> Error {
    invalid("expected `cursor` to be the `next` of an earlier page")
}
