//! What a wall calendar and a wall clock show, before a zone makes a moment of it.

use std::fmt;
use std::str::FromStr;

use jiff::fmt::temporal::Pieces;
use jiff::{SignedDuration, civil};

use crate::{DAY, Error, Result, SECOND};

const EPOCH: civil::DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// A day, in no particular zone.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(i64);

impl Date {
    pub fn year(self) -> i16 {
        self.at(0).civil().year()
    }

    pub fn plus(self, days: i64) -> Self {
        Self(self.0 + days)
    }

    pub fn days_since(self, earlier: Self) -> i64 {
        self.0 - earlier.0
    }

    /// Monday is 0. The first day of 1970 was a Thursday.
    pub(crate) fn weekday(self) -> usize {
        (self.0 + 3).rem_euclid(7) as usize
    }

    pub(crate) fn at(self, time_of_day: i64) -> Reading {
        Reading(self.0 * DAY + time_of_day)
    }
}

impl FromStr for Date {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse::<civil::Date>() {
            Ok(date) if text.len() == "YYYY-MM-DD".len() => Ok(Reading::from(civil::DateTime::from(date)).date()),
            _ => Err(Error::expected("a date that exists, written as YYYY-MM-DD", text)),
        }
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.at(0).civil().date().fmt(f)
    }
}

impl fmt::Debug for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A reading of a wall clock, in milliseconds since that clock showed the start of 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Reading(pub i64);

impl Reading {
    pub fn date(self) -> Date {
        Date(self.0.div_euclid(DAY))
    }

    pub fn time_of_day(self) -> i64 {
        self.0.rem_euclid(DAY)
    }

    pub fn civil(self) -> civil::DateTime {
        EPOCH.saturating_add(SignedDuration::from_millis(self.0))
    }
}

impl From<civil::DateTime> for Reading {
    fn from(time: civil::DateTime) -> Self {
        let since = time.duration_since(EPOCH);
        Self(since.as_millis() as i64 + i64::from(since.subsec_nanos() % 1_000_000 > 0))
    }
}

/// A date or date-time as ISO 8601 writes it, with its offset in milliseconds if it has one.
pub(crate) struct Written {
    pub reading: Reading,
    pub offset: Option<i64>,
}

impl Written {
    pub fn parse(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        let offset = pieces.to_numeric_offset().map(|offset| i64::from(offset.seconds()) * SECOND);
        // Reading `09:00[Asia/Tokyo]` in the application's zone would ignore what was written.
        if offset.is_none() && pieces.time_zone_annotation().is_some() {
            return None;
        }
        Some(Self { reading: pieces.date().to_datetime(pieces.time().unwrap_or_default()).into(), offset })
    }
}
