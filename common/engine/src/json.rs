//! Users' JSON inside binary records.

use std::io;

use casework_model::{Limits, check_storable, depth};
use minicbor::{Decode, Decoder, Encode, Encoder, decode, encode};
use serde_json::Value;

use crate::error::within;
use crate::{Refusal, Rejection};

/// A JSON value that is stored as its text, `null` being the empty text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Json(pub Value);

impl<C> Encode<C> for Json {
    fn encode<W: encode::Write>(&self, encoder: &mut Encoder<W>, _: &mut C) -> Result<(), encode::Error<W::Error>> {
        if self.0.is_null() { encoder.bytes(&[]) } else { encoder.bytes(self.0.to_string().as_bytes()) }?.ok()
    }

    fn is_nil(&self) -> bool {
        self.0.is_null()
    }
}

impl<C> Decode<'_, C> for Json {
    fn decode(decoder: &mut Decoder, _: &mut C) -> Result<Self, decode::Error> {
        match decoder.bytes()? {
            [] => Ok(Self::default()),
            text => serde_json::from_slice(text).map(Self).map_err(decode::Error::message),
        }
    }

    fn nil() -> Option<Self> {
        Some(Self::default())
    }
}

/// The length of a value's compact text.
pub fn size(value: &Value) -> usize {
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
