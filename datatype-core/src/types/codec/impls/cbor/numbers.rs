//! Keeps numbers from being rounded into a float that cannot hold them.

use std::collections::BTreeMap;
use std::fmt;

use ciborium::Value;
use serde::Serialize;

const F32_QUIET_BIT: u32 = 1 << 22;

/// The low bits of an `f64`'s fraction, which an `f32` lacks.
const EXTRA_FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;

pub(super) fn is_signalling(number: f32) -> bool {
    number.is_nan() && number.to_bits() & F32_QUIET_BIT == 0
}

/// The `f32` that is the same as `number`, if there is one.
pub(super) fn narrowed(number: f64) -> Option<f32> {
    if !number.is_nan() {
        return Some(number as f32).filter(|&narrow| f64::from(narrow) == number);
    }
    // A cast need not keep a NaN's sign or payload.
    let bits = number.to_bits();
    let sign = ((bits >> 63) as u32) << 31;
    let fraction = (bits >> EXTRA_FRACTION_BITS) as u32 & (2 * F32_QUIET_BIT - 1);
    (bits.trailing_zeros() >= EXTRA_FRACTION_BITS)
        .then(|| f32::from_bits(sign | f32::INFINITY.to_bits() | fraction))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Number {
    Integer(i128),
    /// The bits of an `f64`.
    Float(u64),
}

impl Number {
    pub(super) fn float(number: f64) -> Self {
        Self::Float(number.to_bits())
    }

    /// What casts to `f32` and `f64` make of it, where that is another number.
    pub(super) fn roundings(self) -> impl Iterator<Item = f64> {
        let casts = match self {
            Self::Integer(integer) => [f64::from(integer as f32), integer as f64]
                .map(|cast| (cast as i128 != integer).then_some(cast)),
            Self::Float(bits) => {
                let float = f64::from_bits(bits);
                [narrowed(float).is_none().then(|| f64::from(float as f32)), None]
            }
        };
        casts.into_iter().flatten()
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Float(bits) => write!(f, "{:?}", f64::from_bits(bits)),
        }
    }
}

pub(super) fn rounding_error(sent: Number, rounded: f64) -> String {
    format!("{sent} would become {rounded:?}; receive it as the type that was sent")
}

/// Fails if `received`, which was read from the CBOR `item`, has lost a number and gained that
/// number's rounding.
///
/// For a flattened struct or an untagged or internally tagged enum, serde keeps the numbers in a
/// buffer of its own and casts them from there. Only the result shows what it did.
pub(super) fn check_none_was_rounded(item: &[u8], received: &impl Serialize) -> Result<(), String> {
    let (Ok(sent), Ok(received)) = (ciborium::from_reader(item), Value::serialized(received))
    else {
        // There is nothing to compare, and the value's own impl has accepted the numbers.
        return Ok(());
    };
    let mut gains = BTreeMap::new();
    tally(&sent, -1, &mut gains);
    tally(&received, 1, &mut gains);
    let was_gained = |float: &f64| gains.get(&Number::float(*float)).is_some_and(|&gain| gain > 0);
    for (&lost, _) in gains.iter().filter(|(_, gain)| **gain < 0) {
        if let Some(rounded) = lost.roundings().find(was_gained) {
            return Err(rounding_error(lost, rounded));
        }
    }
    Ok(())
}

/// Adds `weight` to the total of each number in `value`.
fn tally(value: &Value, weight: i64, totals: &mut BTreeMap<Number, i64>) {
    match value {
        Value::Integer(integer) => {
            *totals.entry(Number::Integer((*integer).into())).or_default() += weight;
        }
        Value::Float(float) => *totals.entry(Number::float(*float)).or_default() += weight,
        Value::Tag(_, inner) => tally(inner, weight, totals),
        Value::Array(items) => items.iter().for_each(|item| tally(item, weight, totals)),
        Value::Map(entries) => {
            for (key, value) in entries {
                tally(key, weight, totals);
                tally(value, weight, totals);
            }
        }
        _ => {}
    }
}
