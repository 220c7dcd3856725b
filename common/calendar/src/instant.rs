use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, SecondsFormat, Utc};
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::date::{Reading, Written};
use crate::{Error, Result};

/// A moment in the years 1 to 9999, to the millisecond. Finer input rounds up, so that nothing fires early.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, minicbor::Encode, minicbor::Decode)]
#[cbor(transparent)]
pub struct Instant(i64);

impl Instant {
    pub const MIN: Self = Self(-62_135_596_800_000);
    pub const MAX: Self = Self(253_402_300_799_999);

    /// Milliseconds since 1970, clamped to [`Self::MIN`] and [`Self::MAX`].
    pub const fn from_millis(millis: i64) -> Self {
        if millis < Self::MIN.0 {
            Self::MIN
        } else if millis > Self::MAX.0 {
            Self::MAX
        } else {
            Self(millis)
        }
    }

    /// Like [`Self::from_millis`], but a time out of range is an error.
    pub fn checked(millis: i64) -> Result<Self> {
        let instant = Self::from_millis(millis);
        if instant.0 == millis { Ok(instant) } else { Err(out_of_range()) }
    }

    pub const fn millis(self) -> i64 {
        self.0
    }

    /// Clamps, as [`Self::from_millis`] does.
    pub const fn plus_millis(self, millis: i64) -> Self {
        Self::from_millis(self.0.saturating_add(millis))
    }

    /// The machine's clock, rounded down: a moment that has already come.
    pub fn now() -> Self {
        Self::from_millis(Utc::now().timestamp_millis())
    }

    /// jiff's range ends a day before ours; no zone changes its offset on that day.
    pub(crate) fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::MAX)
    }
}

pub(crate) fn out_of_range() -> Error {
    Error::new("expected a time in the years 1 to 9999, found one outside them")
}

impl From<Instant> for DateTime<Utc> {
    fn from(instant: Instant) -> Self {
        // chrono's range includes all of ours.
        Self::from_timestamp_millis(instant.0).unwrap_or_default()
    }
}

impl From<DateTime<Utc>> for Instant {
    fn from(time: DateTime<Utc>) -> Self {
        let has_fraction = !time.timestamp_subsec_nanos().is_multiple_of(1_000_000);
        Self::from_millis(time.timestamp_millis() + i64::from(has_fraction))
    }
}

impl fmt::Display for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&DateTime::<Utc>::from(*self).to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

impl fmt::Debug for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Instant {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Written::parse(text) {
            Some(Written { reading: Reading(local), offset: Some(offset) }) => Self::checked(local - offset),
            _ => Err(Error::expected("an RFC 3339 time with an offset, such as 2027-01-04T09:00:00Z", text)),
        }
    }
}

impl Serialize for Instant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Instant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
