use std::fmt;
use std::sync::LazyLock;

use jiff::Span;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase};

use crate::date::{Reading, Written};
use crate::instant::out_of_range;
use crate::{Date, Duration, Error, Instant, Result, SECOND};

static DATABASE: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);

/// An IANA time zone, from the database compiled into the program and never from the machine's.
#[derive(Clone, PartialEq, Eq)]
pub struct Zone(pub(crate) TimeZone);

impl Zone {
    pub fn utc() -> Self {
        Self(TimeZone::UTC)
    }

    pub fn named(name: &str) -> Result<Self> {
        match DATABASE.get(name) {
            Ok(zone) if !zone.is_unknown() => Ok(Self(zone)),
            _ => Err(Error::expected("an IANA time zone, such as Europe/London or UTC", name)),
        }
    }

    /// Every name that [`Self::named`] knows.
    pub fn names() -> impl Iterator<Item = &'static str> {
        static NAMES: LazyLock<Vec<String>> =
            LazyLock::new(|| DATABASE.available().map(|name| name.as_str().to_owned()).collect());
        NAMES.iter().map(String::as_str)
    }

    pub fn name(&self) -> &str {
        self.0.iana_name().unwrap_or("UTC")
    }

    /// Days and larger units move the wall clock; then hours and smaller ones elapse.
    pub fn add(&self, start: Instant, duration: &Duration) -> Result<Instant> {
        let mut moved = start.millis();
        // A start in the second pass of a repeated hour must not be read back as the first.
        if duration.months != 0 || duration.all_days() != 0 {
            let span = Span::new().try_months(duration.months).and_then(|span| span.try_days(duration.all_days()));
            let wall = span.and_then(|span| self.reading(start).civil().checked_add(span));
            moved = self.resolve(wall.map_err(|_| out_of_range())?.into());
        }
        Instant::checked(moved + duration.millis)
    }

    /// An RFC 3339 time, or a date or date-time with no offset, which is read in this zone.
    pub fn parse_time(&self, text: &str) -> Result<Instant> {
        let Written { reading, offset } = Written::parse(text.trim()).ok_or_else(|| malformed(text))?;
        Instant::checked(offset.map_or_else(|| self.resolve(reading), |offset| reading.0 - offset))
    }

    pub fn date(&self, at: Instant) -> Date {
        self.reading(at).date()
    }

    /// A day's first moment, which is not midnight if the clocks skip that.
    pub fn start_of(&self, date: Date) -> Instant {
        Instant::from_millis(self.resolve(date.at(0)))
    }

    /// How far the wall clock is ahead of UTC, in milliseconds.
    pub fn offset(&self, at: Instant) -> i64 {
        millis(self.0.to_offset(at.timestamp()))
    }

    pub(crate) fn reading(&self, at: Instant) -> Reading {
        Reading(at.millis() + self.offset(at))
    }

    /// When the wall clock shows this, in milliseconds since 1970. A reading that is skipped moves later by the gap,
    /// and one that occurs twice takes the first: both are what the offset before the change gives.
    pub(crate) fn resolve(&self, reading: Reading) -> i64 {
        let (AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { before: offset, .. }
        | AmbiguousOffset::Fold { before: offset, .. }) = self.0.to_ambiguous_timestamp(reading.civil()).offset();
        reading.0 - millis(offset)
    }

    /// The first moment after `at` when the offset may be different.
    pub(crate) fn next_change(&self, at: Instant) -> Instant {
        let changes = self.0.following(at.timestamp());
        let mut times = changes.map(|change| Instant::from_millis(change.timestamp().as_millisecond()));
        times.find(|time| *time > at).unwrap_or(Instant::MAX)
    }
}

fn millis(offset: Offset) -> i64 {
    i64::from(offset.seconds()) * SECOND
}

fn malformed(text: &str) -> Error {
    let error = Error::expected("a time such as 2027-01-04T09:00:00Z, 2027-01-04 09:00 or 2027-01-04", text);
    let date = text.split_whitespace().next().unwrap_or_default();
    let numbers: Vec<_> = date.splitn(4, ['/', '.', '-']).map(str::parse::<u16>).collect();
    match numbers[..] {
        [Ok(1..=12), Ok(1..=12), Ok(_)] => {
            error.because("it is ambiguous, as either the day or the month could come first; write YYYY-MM-DD")
        }
        [Ok(1..=31), Ok(_), Ok(_)] => error.because("write the year first, as YYYY-MM-DD"),
        _ => error,
    }
}

impl fmt::Debug for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Zone").field(&self.name()).finish()
    }
}
