//! Reads a number of one type as another, if that leaves its value as it is.

use std::fmt;

use half::f16;

use crate::base::error::Fault;
use crate::base::memory::{Byte, as_bytes};
use crate::types::layout::Scalar;

/// A kind of number, with its size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Number {
    Bool,
    Char,
    Signed(usize),
    Unsigned(usize),
    Float(usize),
    /// The size is that of both parts.
    Complex(usize),
}

impl Number {
    pub(super) fn of(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Bool => Self::Bool,
            Scalar::Char => Self::Char,
            Scalar::F32 | Scalar::F64 => Self::Float(scalar.size()),
            Scalar::Complex32 | Scalar::Complex64 => Self::Complex(scalar.size()),
            _ if scalar.is_signed_integer() => Self::Signed(scalar.size()),
            _ => Self::Unsigned(scalar.size()),
        }
    }

    /// What NumPy's `code` stands for, if some of its values are those of `wanted`.
    pub(super) fn stored_as(code: &str, wanted: Self) -> Option<Self> {
        let is_date_or_duration = code.starts_with("M8") || code.starts_with("m8");
        let size = || code[1..].parse().ok();
        match (code, wanted) {
            ("U1", Self::Char) | ("S1", Self::Unsigned(1)) => Some(wanted),
            (_, Self::Char) => None,
            (_, Self::Signed(_) | Self::Unsigned(_)) if is_date_or_duration => {
                Some(Self::Signed(8))
            }
            ("b1", _) => Some(Self::Bool),
            ("i1" | "i2" | "i4" | "i8", _) => size().map(Self::Signed),
            ("u1" | "u2" | "u4" | "u8", _) => size().map(Self::Unsigned),
            ("f2" | "f4" | "f8", _) => size().map(Self::Float),
            ("c8" | "c16", _) => size().map(Self::Complex),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Char => 4,
            Self::Signed(size) | Self::Unsigned(size) | Self::Float(size) | Self::Complex(size) => {
                size
            }
        }
    }

    /// The bytes that a byte order applies to.
    pub(super) fn part_size(self) -> usize {
        if let Self::Complex(size) = self { size / 2 } else { self.size() }
    }

    /// The Rust type that holds all its values.
    fn rust_name(self) -> String {
        let bits = 8 * self.part_size();
        match self {
            Self::Bool => "u8".to_owned(),
            Self::Char => "char".to_owned(),
            Self::Signed(_) => format!("i{bits}"),
            Self::Unsigned(_) => format!("u{bits}"),
            Self::Float(_) => format!("f{}", bits.max(32)),
            Self::Complex(_) => format!("Complex<f{bits}>"),
        }
    }
}

/// Any number of a file, exactly.
#[derive(Clone, Copy)]
enum Value {
    Integer(i128),
    Float { real: f64, imaginary: f64 },
}

impl Value {
    #[inline(always)]
    fn integer(self) -> Option<i128> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Float { real, imaginary } => {
                let is_whole = real.fract() == 0.0 && real.abs() < i128::MAX as f64;
                (is_whole && imaginary == 0.0).then_some(real as i128)
            }
        }
    }

    /// The real part and the imaginary one.
    #[inline(always)]
    fn parts(self) -> Option<[f64; 2]> {
        /// Every integer of this many bits is an `f64`.
        const EXACT: i128 = 1 << f64::MANTISSA_DIGITS;
        match self {
            // The processor converts an `i64` by itself.
            Self::Integer(value) if value.abs() <= EXACT => Some([value as i64 as f64, 0.0]),
            Self::Integer(value) => (value as f64 as i128 == value).then_some([value as f64, 0.0]),
            Self::Float { real, imaginary } => Some([real, imaginary]),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float { real, imaginary: 0.0 } => write!(f, "{real:?}"),
            Self::Float { real, imaginary } => write!(f, "{real:?}{imaginary:+?}i"),
        }
    }
}

/// From a number in a file to one of another type in memory. Neither is a `char`.
#[derive(Debug)]
pub(super) struct Cast {
    pub(super) from: Number,
    pub(super) big_endian: bool,
    pub(super) to: Number,
    /// Of the type in memory.
    pub(super) name: String,
}

impl Cast {
    /// Converts the number that `file` starts with into the start of `memory`.
    #[inline(always)]
    pub(super) fn apply(&self, file: &[u8], memory: &mut [Byte]) -> Result<(), Box<Fault>> {
        let value = self.read(file);
        self.write(value, memory).ok_or_else(|| self.refusal(value))
    }

    #[inline(always)]
    fn read(&self, file: &[u8]) -> Value {
        match self.from {
            Number::Signed(size) => {
                let unused = 64 - 8 * size;
                Value::Integer(((self.bits(file, size) << unused).cast_signed() >> unused).into())
            }
            Number::Float(size) => Value::Float { real: self.float(file, size), imaginary: 0.0 },
            Number::Complex(size) => Value::Float {
                real: self.float(file, size / 2),
                imaginary: self.float(&file[size / 2..], size / 2),
            },
            unsigned => Value::Integer(self.bits(file, unsigned.size()).into()),
        }
    }

    #[inline(always)]
    fn float(&self, file: &[u8], size: usize) -> f64 {
        let bits = self.bits(file, size);
        match size {
            2 => f16::from_bits(bits as u16).to_f64(),
            4 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    #[inline(always)]
    fn bits(&self, file: &[u8], size: usize) -> u64 {
        #[inline(always)]
        fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
            *bytes.first_chunk().expect("the bytes hold the number")
        }
        let little: u64 = match size {
            1 => file[0].into(),
            2 => u16::from_le_bytes(first(file)).into(),
            4 => u32::from_le_bytes(first(file)).into(),
            _ => u64::from_le_bytes(first(file)),
        };
        if self.big_endian { little.swap_bytes() >> (64 - 8 * size) } else { little }
    }

    /// `None` if the value would change.
    #[inline(always)]
    fn write(&self, value: Value, memory: &mut [Byte]) -> Option<()> {
        match self.to {
            Number::Float(size) => {
                let [real, imaginary] = value.parts()?;
                if imaginary == 0.0 { write_float(real, size, memory) } else { None }
            }
            Number::Complex(size) => {
                let [real, imaginary] = value.parts()?;
                write_float(real, size / 2, memory)?;
                write_float(imaginary, size / 2, &mut memory[size / 2..])
            }
            integer => write_integer(value.integer()?, integer, memory),
        }
    }

    #[cold]
    fn refusal(&self, value: Value) -> Box<Fault> {
        Box::new(Fault::invalid_value(format!(
            "`{}` cannot hold {value} exactly; read it as `{}`, or convert the array before it is \
             saved",
            self.name,
            self.from.rust_name()
        )))
    }
}

#[inline(always)]
fn write_integer(value: i128, to: Number, memory: &mut [Byte]) -> Option<()> {
    match to {
        Number::Bool => put(memory, [u8::try_from(value).ok().filter(|&byte| byte <= 1)?]),
        Number::Signed(1) => put(memory, i8::try_from(value).ok()?.to_ne_bytes()),
        Number::Signed(2) => put(memory, i16::try_from(value).ok()?.to_ne_bytes()),
        Number::Signed(4) => put(memory, i32::try_from(value).ok()?.to_ne_bytes()),
        Number::Signed(8) => put(memory, i64::try_from(value).ok()?.to_ne_bytes()),
        Number::Signed(16) => put(memory, value.to_ne_bytes()),
        Number::Unsigned(1) => put(memory, u8::try_from(value).ok()?.to_ne_bytes()),
        Number::Unsigned(2) => put(memory, u16::try_from(value).ok()?.to_ne_bytes()),
        Number::Unsigned(4) => put(memory, u32::try_from(value).ok()?.to_ne_bytes()),
        Number::Unsigned(8) => put(memory, u64::try_from(value).ok()?.to_ne_bytes()),
        Number::Unsigned(16) => put(memory, u128::try_from(value).ok()?.to_ne_bytes()),
        _ => return None,
    }
    Some(())
}

#[inline(always)]
fn write_float(value: f64, size: usize, memory: &mut [Byte]) -> Option<()> {
    let is_same = |narrowed: f64| narrowed == value || value.is_nan();
    match size {
        2 => {
            let half = f16::from_f64(value);
            is_same(half.to_f64()).then(|| put(memory, half.to_ne_bytes()))
        }
        4 => is_same((value as f32).into()).then(|| put(memory, (value as f32).to_ne_bytes())),
        _ => {
            put(memory, value.to_ne_bytes());
            Some(())
        }
    }
}

#[inline(always)]
fn put<const N: usize>(memory: &mut [Byte], bytes: [u8; N]) {
    memory[..N].copy_from_slice(as_bytes(&bytes));
}
