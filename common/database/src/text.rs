//! Texts as the databases hold them. PostgreSQL cannot hold a NUL, and SQLite's functions stop at one.
//!
//! Each of the first five characters is written as U+0002 and then its three bits, as U+0003 and U+0004. Escaped texts
//! therefore sort, start with and contain each other just as the texts themselves do.

use std::borrow::Cow;

const LEAD: char = '\u{2}';
const ZERO: u8 = 3;
const ONE: u8 = 4;

pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte > ONE) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 3);
    for letter in text.chars() {
        match u8::try_from(letter) {
            Ok(low @ ..=ONE) => {
                escaped.extend([LEAD].into_iter().chain([2, 1, 0].map(|bit| char::from(ZERO + (low >> bit & 1)))))
            }
            _ => escaped.push(letter),
        }
    }
    escaped.into()
}

pub(crate) fn unescape(text: &str) -> String {
    let (mut letters, mut plain) = (text.chars(), String::with_capacity(text.len()));
    while let Some(letter) = letters.next() {
        let bits = letters.by_ref().take(3).map(|bit| u8::from(bit == char::from(ONE)));
        plain.push(if letter == LEAD { bits.fold(0, |sum, bit| sum << 1 | bit).into() } else { letter });
    }
    plain
}

/// The first text past all those that start with this one, if there is any.
pub(crate) fn past(start: &str) -> Option<String> {
    let mut text = start.trim_end_matches(char::MAX).to_owned();
    let next = (text.pop()?..=char::MAX).nth(1)?;
    text.push(next);
    Some(text)
}
