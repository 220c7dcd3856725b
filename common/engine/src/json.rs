//! The limits on users' JSON.

use std::io;

pub use casework_model::Json;
use casework_model::{Limits, check_storable, depth, structure_bytes};
use serde::Serialize;
use serde_json::Value;

use crate::error::within;
use crate::{Halt, Refusal, Rejection};

/// What a request may have besides its data and its dependencies, in [`structure_bytes`].
const BESIDES_DATA: usize = 192 << 10;

/// The length of a value's compact text.
pub fn size(value: &impl Serialize) -> usize {
    struct Counter(usize);
    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).map_or(usize::MAX, |()| counter.0)
}

pub fn check_nesting(levels: usize, limits: &Limits) -> Result<(), Rejection> {
    within(levels, limits.nesting.min(Limits::MOST_NESTING), "nesting", "levels of JSON nesting")
}

pub(crate) fn check_size(bytes: usize, limits: &Limits) -> Result<(), Rejection> {
    within(bytes, limits.data_bytes, "data_bytes", "bytes of data")
}

/// Refuses a text from outside that is sure to hold too much data, before parsing multiplies it.
pub fn check_text(text: &[u8], limits: &Limits) -> Result<(), Rejection> {
    let most = limits.data_bytes.saturating_add(BESIDES_DATA).saturating_add(limits.dependencies.saturating_mul(12));
    if text.len() > most && structure_bytes(text) > most { check_size(text.len(), limits) } else { Ok(()) }
}

/// Parses JSON from outside.
pub fn read_json(json: &Json, limits: &Limits) -> Result<Value, Rejection> {
    check_text(json.as_ref(), limits)?;
    json.parse().map_err(|error| {
        too_deep(&error, limits).unwrap_or_else(|| Refusal::Invalid.because(format!("expected valid JSON: {error}")))
    })
}

/// The refusal that a parser's error stands for, if it gave up on the nesting.
pub fn too_deep(error: &serde_json::Error, limits: &Limits) -> Option<Rejection> {
    let nesting = limits.nesting;
    let detail = format!("expected at most {nesting} levels of JSON nesting (the limit `nesting`), found far more");
    error.to_string().starts_with("recursion limit exceeded").then(|| Refusal::OverLimit.because(detail))
}

/// A case that is too large to hold is treated as a damaged one: lists leave it out, and a job sets it aside.
pub fn check_case_size(bytes: usize, limit: usize) -> Result<(), Halt> {
    within(bytes, limit, "case_bytes", "bytes of it at once").map_err(|rejection| Halt::Damaged(rejection.detail))
}

/// Refuses a value that is too big or too deep to keep, or that could not be read again.
pub fn check_value(value: &Value, limits: &Limits) -> Result<(), Rejection> {
    check_nesting(depth(value), limits)?;
    check_storable(value).map_err(|why| Refusal::Invalid.because(why))?;
    check_size(size(value), limits)
}

/// Refuses what cannot be a case's data, or a patch for it.
pub fn check_data(data: &Value, limits: &Limits) -> Result<(), Rejection> {
    if !data.is_object() {
        return Err(Refusal::Invalid.because(format!("expected data to be an object, found {}", brief(data))));
    }
    check_value(data, limits)
}

/// A value as an error message quotes it.
pub(crate) fn brief(value: &Value) -> String {
    shorten(value.to_string(), 60)
}

/// Cuts a text to a length, and marks the cut.
pub fn shorten(mut text: String, characters: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(characters) {
        text.truncate(end);
        text.push('…');
    }
    text
}
