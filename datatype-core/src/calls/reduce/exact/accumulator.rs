//! Adds up one rank's values without rounding.
//!
//! Many values first go into a table with an integer for each sign and exponent, after Neal's large
//! superaccumulator (arXiv:1505.05571). That takes one addition for each, and no shift.

use std::array;

use super::total::{DIGIT_BITS, DIGITS, FRACTION_BITS, Seen, Total};

/// So many values cost less without the table, which must be cleared and read.
const VALUES_WITHOUT_TABLE: usize = 1024;

/// A float's sign and exponent are its class.
const CLASSES: usize = 1 << (DIGIT_BITS - FRACTION_BITS);
const EXPONENTS: usize = CLASSES / 2;
const NOT_FINITE: usize = EXPONENTS - 1;

/// Values take turns between so many tables, so that a run of one class does not wait for each
/// store in turn.
const LANES: usize = 2;

pub(super) fn add_up(values: impl IntoIterator<Item = f64>) -> Total {
    let mut sum = Sum { digits: [0; DIGITS], seen: Seen::default() };
    let mut values = values.into_iter().fuse();
    for value in values.by_ref().take(VALUES_WITHOUT_TABLE) {
        sum.add_value(value);
    }
    if let Some(next) = values.next() {
        sum.add_value(next);
        add_by_table(values, &mut sum);
    }
    sum.carry()
}

fn add_by_table(values: impl Iterator<Item = f64>, sum: &mut Sum) {
    let mut table = vec![0_u64; CLASSES * LANES];
    let table: &mut [u64; CLASSES * LANES] =
        table.as_mut_slice().try_into().expect("it is as long");
    let mut lane = 0;
    // A positive zero leaves no mark in the table.
    let mut common_bits = u64::MAX;
    values.for_each(|value| {
        let class = class_of(value);
        if class % EXPONENTS == NOT_FINITE {
            return sum.add_not_finite(value);
        }
        common_bits &= value.to_bits();
        lane = (lane + 1) % LANES;
        let entry = &mut table[class * LANES + lane];
        let has_overflowed;
        (*entry, has_overflowed) = entry.overflowing_add(significand_of(value));
        if has_overflowed {
            sum.add_overflow(class);
        }
    });
    if f64::from_bits(common_bits).is_sign_positive() {
        sum.seen = sum.seen.and(Seen::POSITIVE_SIGN);
    }
    for (index, &entry) in table.iter().enumerate().filter(|(_, entry)| **entry != 0) {
        sum.add(index / LANES, entry.into());
    }
}

#[inline(always)]
fn class_of(value: f64) -> usize {
    (value.to_bits() >> FRACTION_BITS) as usize
}

#[inline(always)]
fn significand_of(value: f64) -> u64 {
    let exponent = class_of(value) % EXPONENTS;
    let is_normal = exponent != 0;
    (value.to_bits() % (1 << FRACTION_BITS)) | (u64::from(is_normal) << FRACTION_BITS)
}

/// A [`Total`] whose digits have room for their carries.
struct Sum {
    digits: [i128; DIGITS],
    seen: Seen,
}

impl Sum {
    #[inline]
    fn add_value(&mut self, value: f64) {
        if !value.is_finite() {
            return self.add_not_finite(value);
        }
        let sign = if value.is_sign_positive() { Seen::POSITIVE_SIGN } else { Seen::default() };
        self.seen = self.seen.and(sign);
        self.add(class_of(value), significand_of(value).into());
    }

    /// Adds a sum of significands of one class, which is at most 2^64.
    #[inline]
    fn add(&mut self, class: usize, significands: u128) {
        // Subnormal numbers have the scale of the lowest exponent above theirs.
        let shift = (class % EXPONENTS).saturating_sub(1);
        let shifted = significands << (shift % DIGIT_BITS);
        let sign = if class < EXPONENTS { 1 } else { -1 };
        self.digits[shift / DIGIT_BITS] += sign * i128::from(shifted as u64);
        self.digits[shift / DIGIT_BITS + 1] += sign * (shifted >> DIGIT_BITS) as i128;
    }

    #[cold]
    fn add_overflow(&mut self, class: usize) {
        self.add(class, 1 << DIGIT_BITS);
    }

    #[cold]
    fn add_not_finite(&mut self, value: f64) {
        self.seen = self.seen.and(match value {
            f64::INFINITY => Seen::INFINITY,
            f64::NEG_INFINITY => Seen::NEG_INFINITY,
            _ => Seen::NAN,
        });
    }

    fn carry(&self) -> Total {
        let mut sum = 0;
        let digits = array::from_fn(|nth| {
            sum = (sum >> DIGIT_BITS) + self.digits[nth];
            sum as u64
        });
        Total { digits, seen: self.seen }
    }
}
