//! Numbers as people write them.

use casework_service::model::Decimal;
use serde_json::Number;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl DecimalMark {
    pub const BOTH: [Self; 2] = [Self::Point, Self::Comma];

    /// `None` if the text is no number with this decimal mark.
    pub fn read(self, text: &str) -> Option<Number> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (is_negative, text) = split_sign(text);
        let (text, exponent) = text.split_once(['e', 'E']).map_or((text, None), |(text, power)| (text, Some(power)));
        let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
        let groups: Vec<_> = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’']).collect();
        let is_grouped = match groups.as_slice() {
            // Between the first and the last, India's groups have two digits.
            [first, between @ .., last] => {
                let is_all = |size| between.iter().all(|group| group.len() == size);
                (1..=3).contains(&first.len()) && !first.starts_with('0') && last.len() == 3 && (is_all(3) || is_all(2))
            }
            _ => whole.len() + fraction.len() > 0,
        };
        let digits = groups.concat();
        if !is_grouped || !digits.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let sign = if is_negative { "-" } else { "" };
        let exact: Decimal = format!("{sign}0{digits}.{fraction}0e{}", exponent.unwrap_or("0")).parse().ok()?;
        exact.to_string().parse().ok()
    }
}

/// Takes off a currency's symbol too, on either side of the sign.
fn split_sign(text: &str) -> (bool, &str) {
    fn bare(text: &str) -> &str {
        text.trim_matches(|letter: char| letter.is_whitespace() || "$€£¥₹".contains(letter))
    }
    let (text, minus) = (bare(text), ['-', '−']);
    let bracketed = text.strip_prefix('(').and_then(|text| text.strip_suffix(')'));
    match bracketed.or_else(|| text.strip_prefix(minus)).or_else(|| text.strip_suffix(minus)) {
        Some(magnitude) => (true, bare(magnitude)),
        None => (false, bare(text.strip_prefix('+').unwrap_or(text))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_reads_only_with_the_marks_that_fit_it() {
        let cases = [
            ("007", "7", "7"),
            ("1,234.5", "1234.5", ""),
            ("1.234,50 €", "", "1234.5"),
            ("1\u{202f}234,5", "", "1234.5"),
            ("1'234'567", "1234567", "1234567"),
            ("12,34,567.25", "1234567.25", ""),
            ("($1,200.00)", "-1200", ""),
            ("−0,125", "", "-0.125"),
            ("1.5E+3", "1500", ""),
            (".5", "0.5", ""),
            ("1,234", "1234", "1.234"),
            ("89440000000000000123", "89440000000000000123", "89440000000000000123"),
            ("1,234,567,890.123456789012345678", "1234567890.123456789012345678", ""),
        ];
        let nonsense = ["", "-", ".", "12%", "1,2,3", "1 2", "NaN", "1e99999", "1e", "--1"];
        for (text, point, comma) in cases.into_iter().chain(nonsense.map(|text| (text, "", ""))) {
            let read =
                DecimalMark::BOTH.map(|mark| mark.read(text).map(|number| number.to_string()).unwrap_or_default());
            assert_eq!(read, [point, comma], "{text}");
        }
    }
}
