//! Exact decimal numbers. Their length is limited, so no operation on them is costly.

use std::fmt;
use std::str::FromStr;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive, Zero};
use serde_json::Number;

use super::budget::Outcome;
use super::clipped;

/// The most digits that a number may have when it is written without an exponent. A double has up to 341.
pub(super) const MAX_DIGITS: i64 = 1000;
/// A quotient or a root that never ends gets this many places, and at least this many significant digits.
const PLACES: i64 = 34;
/// The significant digits of a product or a quotient. Without a bound, compounding interest would soon be refused.
const PRODUCT_DIGITS: u64 = 100;
/// A number that would need more zeros than this to place its point is written with an exponent.
const MAX_PADDING: i64 = 40;

/// A number without trailing zeros, so equal numbers are written alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Decimal(BigDecimal);

impl Decimal {
    /// `None` if it is too long.
    pub fn of(number: &Number) -> Option<Self> {
        number.as_i64().map(Self::from).or_else(|| number.as_str().parse().ok())
    }

    fn new(number: BigDecimal) -> Outcome<Self> {
        let number = Self(number.normalized());
        if number.width() > MAX_DIGITS as usize { Err(too_long("a longer one")) } else { Ok(number) }
    }

    pub fn is_whole(&self) -> bool {
        self.places() <= 0
    }

    /// `None` if it has a fraction or does not fit.
    pub fn to_i64(&self) -> Option<i64> {
        if self.is_whole() && self.0.order_of_magnitude() < 19 { self.0.to_i64() } else { None }
    }

    /// Halves go away from zero. Negative places round to tens, hundreds and so on.
    pub fn round(&self, places: i64) -> Outcome<Self> {
        self.round_by(places, RoundingMode::HalfUp)
    }

    pub(super) fn round_by(&self, places: i64, mode: RoundingMode) -> Outcome<Self> {
        Self::new(self.0.with_scale_round(places.clamp(-2 * MAX_DIGITS, self.places()), mode))
    }

    /// Its digits when it is written without an exponent.
    pub(super) fn width(&self) -> usize {
        ((self.0.order_of_magnitude() + 1).max(0) + self.places().max(0)) as usize
    }

    pub(super) fn sign(&self) -> i64 {
        i64::from(self.0.is_positive()) - i64::from(self.0.is_negative())
    }

    pub(super) fn negated(&self) -> Self {
        Self(-&self.0)
    }

    pub(super) fn plus(&self, other: &Self) -> Outcome<Self> {
        Self::new(&self.0 + &other.0)
    }

    pub(super) fn times(&self, other: &Self) -> Outcome<Self> {
        self.shortened(other, &self.0 * &other.0)
    }

    pub(super) fn divided_by(&self, divisor: &Self) -> Outcome<Self> {
        let ((above, _), (below, _)) = (self.0.as_bigint_and_scale(), divisor.nonzero()?.as_bigint_and_scale());
        let places = self.places() - divisor.places();
        // A quotient that ends does so within one more place for each bit of the divisor.
        let more = PLACES + 1 + below.bits() as i64 + (-places).max(0);
        let above = shifted(&above, more);
        let digits = &above / &*below;
        let is_exact = &digits * &*below == above;
        let quotient = BigDecimal::new(digits, places + more);
        if is_exact { self.shortened(divisor, quotient) } else { Self::ended(quotient) }
    }

    /// It has the sign of `self`.
    pub(crate) fn remainder(&self, divisor: &Self) -> Outcome<Self> {
        Self::new(&self.0 % divisor.nonzero()?)
    }

    pub(super) fn sqrt(&self) -> Outcome<Self> {
        if self.0.is_negative() {
            return Err("expected a number that has a square root, found a negative one".into());
        }
        let places = PLACES + 1 + self.places().max(0);
        let square = shifted(&self.0.as_bigint_and_scale().0, 2 * places - self.places());
        let digits = square.sqrt();
        if &digits * &digits == square {
            return Self::new(BigDecimal::new(digits, places));
        }
        // A last 1 stands for the digits that follow, as those before it may all be zeros.
        Self::ended(BigDecimal::new(digits * 10 + 1, places + 1))
    }

    /// As `%.2f` writes it.
    pub(super) fn fixed(&self, places: u8) -> String {
        self.0.with_scale_round(places.into(), RoundingMode::HalfUp).to_plain_string()
    }

    /// As `%.2e` writes it.
    pub(super) fn scientific(&self, places: u8) -> String {
        let rounded = self.0.with_scale_round(i64::from(places) - self.0.order_of_magnitude(), RoundingMode::HalfUp);
        let exponent = rounded.order_of_magnitude();
        let (digits, scale) = rounded.into_bigint_and_scale();
        format!("{}e{exponent:+03}", Self(BigDecimal::new(digits, scale + exponent)).fixed(places))
    }

    /// Negative for a whole number that ends in zeros.
    fn places(&self) -> i64 {
        self.0.fractional_digit_count()
    }

    fn nonzero(&self) -> Outcome<&BigDecimal> {
        if self.0.is_zero() { Err("division by zero".into()) } else { Ok(&self.0) }
    }

    /// Rounds the fraction of a result that is longer than [`PRODUCT_DIGITS`] and than both of its operands.
    fn shortened(&self, other: &Self, result: BigDecimal) -> Outcome<Self> {
        let digits = PRODUCT_DIGITS.max(self.0.digits()).max(other.0.digits()) as i64;
        let places = (digits - 1 - result.order_of_magnitude()).max(0).min(result.fractional_digit_count());
        Self::cut(&result, places)
    }

    /// Rounds the start of a number that never ends. Where it is cut depends on its value alone, so 1/3 equals 7/21.
    fn ended(start: BigDecimal) -> Outcome<Self> {
        let places = PLACES.max(PLACES - 1 - start.order_of_magnitude());
        Self::cut(&start, places)
    }

    /// Rounds to the nearest, but does not make a whole number of a fraction: `int`, `floor` and `ceil` would be one off.
    fn cut(number: &BigDecimal, places: i64) -> Outcome<Self> {
        let nearest = Self::new(number.with_scale_round(places, RoundingMode::HalfUp))?;
        if !nearest.is_whole() {
            return Ok(nearest);
        }
        let mode = if nearest.0.abs() > number.abs() || places == 0 { RoundingMode::Down } else { RoundingMode::Up };
        Self::new(number.with_scale_round(places, mode))
    }
}

fn shifted(digits: &BigInt, places: i64) -> BigInt {
    digits * BigInt::from(10).pow(places as u32)
}

fn too_long(found: &str) -> String {
    format!("expected a number within the limit of {MAX_DIGITS} digits when written out in full, found {found}")
}

impl From<i64> for Decimal {
    fn from(number: i64) -> Self {
        Self(BigDecimal::from(number).normalized())
    }
}

/// Takes JSON's numbers, and also `+1`, `.5`, `5.` and `007`.
impl FromStr for Decimal {
    type Err = String;

    fn from_str(text: &str) -> Outcome<Self> {
        let no_number = || format!("expected a number, found the text {:?}", clipped(text, 40));
        // The library would also read `1_000` and `1.-5`.
        if !text.bytes().any(|byte| byte.is_ascii_digit()) || text.parse::<f64>().is_err() {
            return Err(no_number());
        }
        // Reading is quadratic in the digits, and the library's arithmetic on an exponent can overflow.
        let read = (text.len() as i64 <= 2 * MAX_DIGITS).then(|| text.parse::<BigDecimal>().ok()).flatten();
        let read = read.filter(|number| (-3 * MAX_DIGITS..=3 * MAX_DIGITS).contains(&number.fractional_digit_count()));
        read.and_then(|number| Self::new(number).ok()).ok_or_else(|| too_long(&clipped(text, 40)))
    }
}

/// Always a JSON number.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let exponent = self.0.order_of_magnitude();
        if self.places().min(exponent + 1) >= -MAX_PADDING {
            return self.0.write_plain_string(f);
        }
        let (digits, scale) = self.0.as_bigint_and_exponent();
        write!(f, "{}e{exponent:+}", BigDecimal::new(digits, scale + exponent).to_plain_string())
    }
}
