//! How many jobs a queue may start in a period.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use minicbor::{Decoder, Encoder, decode, encode};
use serde::{Deserialize, Serialize};

/// Largest first, each with its length in milliseconds.
const UNITS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];

/// Other ways to write those units. Each may end in `s` too.
const WORDS: [(&str, &str); 7] =
    [("day", "d"), ("hour", "h"), ("hr", "h"), ("minute", "m"), ("min", "m"), ("second", "s"), ("sec", "s")];

/// Written `100/s`, `10/min`, `1000/h` or `10/5s`. Parsing gives no zero in either field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rate {
    pub count: u32,
    pub per: Duration,
}

impl Rate {
    /// The time between two jobs.
    pub fn interval(self) -> Duration {
        self.per / self.count.max(1)
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (count, period) = text.split_once('/')?;
            let period = period.trim();
            let (multiple, unit) = period.split_at(period.find(|c: char| !c.is_ascii_digit())?);
            let multiple: u32 = if multiple.is_empty() { 1 } else { multiple.parse().ok()? };
            let word = WORDS.iter().find(|(word, _)| *word == unit.strip_suffix('s').unwrap_or(unit));
            let (_, millis) = UNITS.iter().find(|(name, _)| *name == word.map_or(unit, |(_, short)| short))?;
            let count = count.trim().parse().ok()?;
            (count > 0 && multiple > 0)
                .then(|| Rate { count, per: Duration::from_millis(u64::from(multiple) * millis) })
        };
        parse().ok_or_else(|| format!("expected a rate above zero such as `100/s`, `5/m` or `10/5s`, found `{text}`"))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let millis = self.per.as_millis();
        let fits = UNITS.into_iter().find(|&(_, length)| millis.is_multiple_of(length.into()));
        let (unit, length) = fits.unwrap_or(("ms", 1));
        match millis / u128::from(length) {
            1 => write!(f, "{}/{unit}", self.count),
            multiple => write!(f, "{}/{multiple}{unit}", self.count),
        }
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Rate> for String {
    fn from(rate: Rate) -> String {
        rate.to_string()
    }
}

/// Stored as it is written.
impl<C> minicbor::Encode<C> for Rate {
    fn encode<W: encode::Write>(&self, encoder: &mut Encoder<W>, _: &mut C) -> Result<(), encode::Error<W::Error>> {
        encoder.str(&self.to_string())?.ok()
    }
}

impl<C> minicbor::Decode<'_, C> for Rate {
    fn decode(decoder: &mut Decoder, _: &mut C) -> Result<Self, decode::Error> {
        decoder.str()?.parse().map_err(decode::Error::message)
    }
}
