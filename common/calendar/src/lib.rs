//! Durations, time zones and business time for casework.
//!
//! This crate does no I/O and keeps no clock: callers pass the time in, and zones come from a bundled database, so
//! every machine works out the same due times. [`Instant::now`] is the one exception, for callers outside the engine.
//!
//! Learn [`Instant`] and [`Duration`] first. A [`Zone`] adds one to the other by the wall clock, a [`Calendar`] by
//! opening hours, and a [`Cron`] says when a schedule fires.

mod business;
mod cron;
mod date;
mod duration;
mod error;
mod holidays;
mod hours;
mod instant;
mod zone;

pub use business::Calendar;
pub use cron::Cron;
pub use date::Date;
pub use duration::Duration;
pub use error::{Error, Result};
pub use holidays::{Holiday, HolidayFile};
pub use hours::{CalendarBuilder, Interval};
pub use instant::Instant;
pub use zone::Zone;

const SECOND: i64 = 1000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
