//! Regular expressions whose cost is known before they run.

use regex::{Error, Regex, RegexBuilder};

use super::budget::{Budget, Outcome};
use super::clipped;

/// The sizes that a pattern is tried at, in KiB. At worst, matching takes the pattern's compiled size times the
/// text's length, and a failed build is the only way that the library tells that size.
const SIZES: [usize; 6] = [4, 16, 64, 256, 1024, 4096];
const STEPS_TO_BUILD_A_KIB: usize = 250;
const MAX_BYTES: usize = 4096;
/// 32 levels for the author, and 2 for what [`with_ascii_classes`] puts in.
const MAX_NESTING: u32 = 34;

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    regex: Regex,
    kib: usize,
}

impl Pattern {
    pub fn new(text: &str, budget: &Budget) -> Outcome<Self> {
        let found = clipped(text, 40);
        if text.len() > MAX_BYTES {
            return Err(format!(
                "expected a regular expression within the limit of {MAX_BYTES} bytes, found {found:?}"
            ));
        }
        let pattern = with_ascii_classes(text);
        for kib in SIZES {
            budget.spend((kib + text.len()) * STEPS_TO_BUILD_A_KIB)?;
            match RegexBuilder::new(&pattern).size_limit(kib * 1024).nest_limit(MAX_NESTING).build() {
                Ok(regex) => return Ok(Self { regex, kib }),
                Err(Error::CompiledTooBig(_)) => {}
                Err(error) => {
                    let error = error.to_string();
                    let reason = error.rsplit("error: ").next().unwrap_or_default();
                    return Err(format!("expected a regular expression, found {found:?}: {reason}"));
                }
            }
        }
        Err(format!("expected a regular expression within the size limit, found {found:?}: use smaller repeat counts"))
    }

    pub fn matches(&self, text: &str, budget: &Budget) -> Outcome<bool> {
        budget.spend(text.len().saturating_mul(self.kib))?;
        Ok(self.regex.is_match(text))
    }
}

/// In CEL `\d`, `\w`, `\s` and `\b` are ASCII, and in the library they are Unicode. Its classes may nest, so these
/// replacements hold inside brackets too.
fn with_ascii_classes(text: &str) -> String {
    let (mut pattern, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        let (letter, after) = after.split_at(after.ceil_char_boundary(1));
        pattern.push_str(before);
        match letter {
            "d" => pattern.push_str("[0-9]"),
            "D" => pattern.push_str("[^0-9]"),
            "w" => pattern.push_str("[[:word:]]"),
            "W" => pattern.push_str("[[:^word:]]"),
            "s" => pattern.push_str(r"[\t\n\f\r\x20]"),
            "S" => pattern.push_str(r"[^\t\n\f\r\x20]"),
            // `\b{start}` and `\b{end}` are the library's own.
            "b" | "B" if !after.starts_with('{') => pattern.extend([r"(?-u:\", letter, ")"]),
            _ => pattern.extend([r"\", letter]),
        }
        rest = after;
    }
    pattern + rest
}
