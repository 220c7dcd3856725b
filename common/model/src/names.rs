//! What a name may look like, and which known name a mistyped one was meant to be.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::ops::Deref;

use compact_str::{CompactString, ToCompactString};
use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use minicbor::{Decoder, Encoder, decode, encode};
use serde::{Deserialize, Serialize};

const LONGEST_NAME: usize = 100;

/// A short text, which needs no allocation up to 24 bytes.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Name(CompactString);

impl Name {
    pub const fn const_new(text: &'static str) -> Self {
        Self(CompactString::const_new(text))
    }

    pub fn of(value: impl fmt::Display) -> Self {
        Self(value.to_compact_string())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        self
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        self
    }
}

macro_rules! text_conversions {
    ($($text:ty),*) => {$(
        impl From<$text> for Name {
            fn from(text: $text) -> Self {
                Self(text.into())
            }
        }

        impl PartialEq<$text> for Name {
            fn eq(&self, text: &$text) -> bool {
                *self.as_str() == text[..]
            }
        }
    )*};
}

text_conversions!(&str, String, &String, CompactString);

impl PartialEq<str> for Name {
    fn eq(&self, text: &str) -> bool {
        self.as_str() == text
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.0.into()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<C> minicbor::Encode<C> for Name {
    fn encode<W: encode::Write>(&self, encoder: &mut Encoder<W>, _: &mut C) -> Result<(), encode::Error<W::Error>> {
        encoder.str(self)?.ok()
    }
}

impl<C> minicbor::Decode<'_, C> for Name {
    fn decode(decoder: &mut Decoder, _: &mut C) -> Result<Self, decode::Error> {
        decoder.str().map(Self::from)
    }
}

/// The one spelling of a person, workbasket, status, signal or indexed value: trimmed, and in Unicode's form NFC.
pub fn normalize(text: &str) -> Cow<'_, str> {
    let text = text.trim();
    if text.is_ascii() { text.into() } else { ComposingNormalizerBorrowed::new_nfc().normalize(text) }
}

/// Compares a name with one that 0.1.0 may have stored as it was typed.
pub fn same_name(one: &str, other: &str) -> bool {
    normalize(one) == normalize(other)
}

/// The name with each accent apart from its letter, as some systems send it.
pub fn decompose(text: &str) -> Cow<'_, str> {
    DecomposingNormalizerBorrowed::new_nfd().normalize(text)
}

/// The rule for names of case types, stages, statuses, workbaskets, operators, signals and tickets.
pub fn check_name(text: &str) -> Result<(), String> {
    if text.trim().is_empty() {
        return Err("expected a name, found blank text".into());
    }
    let length = text.chars().count();
    if length > LONGEST_NAME {
        return Err(format!("expected a name of at most {LONGEST_NAME} characters, found {length}"));
    }
    if text.chars().any(char::is_control) {
        return Err(format!("expected a name without control characters, found {text:?}"));
    }
    Ok(())
}

/// The candidate that `word` is most likely a slip for, if any is close enough. Case is ignored.
pub fn suggest<'a>(word: &str, among: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let length = word.chars().count();
    if length > LONGEST_NAME {
        return None;
    }
    let allowed = (length / 3).clamp(1, 4);
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let gap = candidate.chars().count().abs_diff(length);
        let edits = (gap <= allowed).then(|| strsim::osa_distance(&word, &candidate));
        let (short, long) = if word.len() < candidate.len() { (&word, &candidate) } else { (&candidate, &word) };
        let clipped = short.len() >= 4 && (long.starts_with(short.as_str()) || long.ends_with(short.as_str()));
        edits.filter(|&edits| edits <= allowed && edits < length).or(clipped.then_some(allowed + gap))
    };
    among.into_iter().filter_map(|candidate| Some((distance(candidate)?, candidate))).min().map(|(_, best)| best)
}
