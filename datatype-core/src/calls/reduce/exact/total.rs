//! Sums of floats as integers, in units of the least subnormal number.

use std::array;

use crate::engine::collective::SMALL_OPERAND_BYTES;

/// A float reaches 2,098 bits, and these leave room for 2^77 of them and a sign.
pub(super) const DIGITS: usize = 34;
pub(super) const DIGIT_BITS: usize = u64::BITS as usize;
pub(super) const FRACTION_BITS: usize = f64::MANTISSA_DIGITS as usize - 1;

/// As many as fit the agreement's own round, beside their position.
const WINDOW_DIGITS: usize = SMALL_OPERAND_BYTES / size_of::<u64>() - 1;

/// What an integer cannot tell of the values in a sum. Each bit says that there has been one.
#[derive(Clone, Copy, Default)]
pub(super) struct Seen(u8);

impl Seen {
    pub(super) const POSITIVE_SIGN: Self = Self(1);
    pub(super) const INFINITY: Self = Self(2);
    pub(super) const NEG_INFINITY: Self = Self(4);
    /// It has the same effect as both infinities.
    pub(super) const NAN: Self = Self::INFINITY.and(Self::NEG_INFINITY);

    pub(super) const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

/// An exact sum.
pub(super) struct Total {
    /// Of the finite values, in two's complement, with the lowest digit first.
    pub(super) digits: [u64; DIGITS],
    pub(super) seen: Seen,
}

impl Total {
    pub(super) fn plus(&self, other: &Self) -> Self {
        Self { digits: add(&self.digits, &other.digits), seen: self.seen.and(other.seen) }
    }

    /// The nearest float, and in a tie the even one.
    pub(super) fn round(&self) -> f64 {
        if self.seen.has(Seen::NAN) {
            f64::NAN
        } else if self.seen.has(Seen::INFINITY) {
            f64::INFINITY
        } else if self.seen.has(Seen::NEG_INFINITY) {
            f64::NEG_INFINITY
        } else if sign_digit(&self.digits) != 0 {
            let one = array::from_fn(|nth| u64::from(nth == 0));
            -round_magnitude(&add(&self.digits.map(|digit| !digit), &one))
        } else if self.seen.has(Seen::POSITIVE_SIGN) {
            round_magnitude(&self.digits)
        } else {
            // All values are negative, and their sum is not.
            -0.0
        }
    }

    pub(super) fn to_words(&self) -> [u64; DIGITS + 1] {
        array::from_fn(|nth| self.digits.get(nth).copied().unwrap_or(self.seen.0.into()))
    }

    pub(super) fn from_words(words: &[u64; DIGITS + 1]) -> Self {
        Self { digits: array::from_fn(|nth| words[nth]), seen: Seen(words[DIGITS] as u8) }
    }
}

/// The few digits that most totals need.
///
/// Whether a sum of windows has them all depends only on the lowest and the highest digit of any
/// rank, so it does not depend on the order of adding.
pub(super) struct Window {
    /// The digits below are zero. It is past `end` for a total of zero.
    start: usize,
    /// From here on, each rank's digits only repeat its sign.
    end: usize,
    /// From `start` on, if the window [is whole](Self::is_whole).
    digits: [u64; WINDOW_DIGITS],
    seen: Seen,
}

impl Window {
    pub(super) fn of(total: &Total) -> Self {
        let Total { digits, seen } = total;
        let sign = sign_digit(digits);
        let start = digits.iter().position(|&digit| digit != 0).unwrap_or(DIGITS);
        let end = digits.iter().rposition(|&digit| digit != sign).map_or(0, |last| last + 1);
        let digits = array::from_fn(|nth| digits.get(start + nth).copied().unwrap_or(sign));
        Self { start, end, digits, seen: *seen }
    }

    /// One more digit than any rank's takes the carries of all, and the sign.
    fn is_whole(&self) -> bool {
        self.end < self.start + WINDOW_DIGITS
    }

    /// The digits of a whole window, from `start` on, which is not above its own.
    fn digits_from<const N: usize>(&self, start: usize) -> [u64; N] {
        let sign = sign_digit(&self.digits);
        array::from_fn(|nth| match (start + nth).checked_sub(self.start) {
            Some(index) => self.digits.get(index).copied().unwrap_or(sign),
            None => 0,
        })
    }

    pub(super) fn plus(&self, other: &Self) -> Self {
        let start = self.start.min(other.start);
        let digits = add(&self.digits_from(start), &other.digits_from(start));
        Self { start, end: self.end.max(other.end), digits, seen: self.seen.and(other.seen) }
    }

    /// None if the ranks' totals lie too far apart.
    pub(super) fn total(&self) -> Option<Total> {
        self.is_whole().then(|| Total { digits: self.digits_from(0), seen: self.seen })
    }

    pub(super) fn to_words(&self) -> [u64; WINDOW_DIGITS + 1] {
        let place = u32::from_le_bytes([self.start as u8, self.end as u8, self.seen.0, 0]);
        array::from_fn(|nth| self.digits.get(nth).copied().unwrap_or(place.into()))
    }

    pub(super) fn from_words(words: &[u64; WINDOW_DIGITS + 1]) -> Self {
        let [start, end, seen, ..] = words[WINDOW_DIGITS].to_le_bytes();
        let digits = array::from_fn(|nth| words[nth]);
        Self { start: start.into(), end: end.into(), digits, seen: Seen(seen) }
    }
}

/// The digit that would continue a number: all ones if it is negative.
fn sign_digit<const N: usize>(digits: &[u64; N]) -> u64 {
    (digits[N - 1] as i64 >> (DIGIT_BITS - 1)) as u64
}

fn add<const N: usize>(left: &[u64; N], right: &[u64; N]) -> [u64; N] {
    let mut sum = 0;
    array::from_fn(|nth| {
        sum = (sum >> DIGIT_BITS) + u128::from(left[nth]) + u128::from(right[nth]);
        sum as u64
    })
}

fn round_magnitude(digits: &[u64; DIGITS]) -> f64 {
    // The highest two digits have all of the significand, and the bit that decides on rounding.
    let high = digits.iter().rposition(|&digit| digit != 0).unwrap_or(0).max(1);
    let top = u128::from(digits[high]) << DIGIT_BITS | u128::from(digits[high - 1]);
    let dropped_bits = (top.checked_ilog2().unwrap_or(0) as usize).saturating_sub(FRACTION_BITS);
    let significand = (top >> dropped_bits) as u64;

    let unit = 1_u128 << dropped_bits;
    let twice_dropped = 2 * (top % unit);
    let has_more = digits[..high - 1].iter().any(|&digit| digit != 0);
    let rounds_up =
        twice_dropped > unit || (twice_dropped == unit && (has_more || significand % 2 == 1));

    // The significand's leading bit adds one to the exponent, which a subnormal number lacks. So does
    // a carry from rounding.
    let exponent = ((high - 1) * DIGIT_BITS + dropped_bits) as u64;
    let bits = (exponent << FRACTION_BITS) + significand + u64::from(rounds_up);
    f64::from_bits(bits.min(f64::INFINITY.to_bits()))
}
