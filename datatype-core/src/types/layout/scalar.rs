//! The leaves of a layout.

/// A number, `bool` or `char` in a [`Layout`](crate::Layout). `usize` and `isize` are the integers
/// of their size, and a complex number is named for the bits of each part.
// The discriminants are part of the fingerprint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is named for its type")]
pub enum Scalar {
    I8 = 1,
    I16 = 2,
    I32 = 3,
    I64 = 4,
    I128 = 5,
    U8 = 6,
    U16 = 7,
    U32 = 8,
    U64 = 9,
    U128 = 10,
    F32 = 11,
    F64 = 12,
    Bool = 13,
    Char = 14,
    Complex32 = 15,
    Complex64 = 16,
}

impl Scalar {
    pub(crate) const fn integer(signed: bool, size: usize) -> Self {
        match (signed, size) {
            (true, 1) => Self::I8,
            (true, 2) => Self::I16,
            (true, 4) => Self::I32,
            (true, 8) => Self::I64,
            (true, 16) => Self::I128,
            (false, 1) => Self::U8,
            (false, 2) => Self::U16,
            (false, 4) => Self::U32,
            (false, 8) => Self::U64,
            (false, 16) => Self::U128,
            _ => panic!("no integer has this size"),
        }
    }

    /// The bytes that it takes.
    pub const fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::Bool => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 | Self::Char => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::Complex32 => 8,
            Self::I128 | Self::U128 | Self::Complex64 => 16,
        }
    }

    pub(crate) const fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::I128)
    }

    /// The scalar with a predefined MPI type that this one travels as, whole or in halves.
    pub(crate) const fn on_wire(self) -> Self {
        match self {
            Self::I128 | Self::U128 => Self::U64,
            Self::Char => Self::U32,
            other => other,
        }
    }

    /// Whether MPI's arithmetic is right for it and can only yield valid values.
    pub(crate) const fn is_plain_number(self) -> bool {
        !matches!(self, Self::I128 | Self::U128 | Self::Bool | Self::Char)
    }

    /// The low bits of `value` that an integer of this size holds.
    pub(crate) const fn truncate(self, value: u128) -> u128 {
        value & (u128::MAX >> (128 - 8 * self.size()))
    }

    /// The scalar that `bytes` start with, zero-extended.
    #[inline(always)]
    pub(super) fn bits(self, bytes: &[u8]) -> u128 {
        #[inline(always)]
        fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
            *bytes.first_chunk().expect("the bytes hold the scalar")
        }
        match self.size() {
            1 => bytes[0].into(),
            2 => u16::from_ne_bytes(first(bytes)).into(),
            4 => u32::from_ne_bytes(first(bytes)).into(),
            8 => u64::from_ne_bytes(first(bytes)).into(),
            _ => u128::from_ne_bytes(first(bytes)),
        }
    }

    /// The bits of an integer of this type in decimal, with its sign.
    pub(crate) fn decimal(self, bits: u128) -> String {
        let unused = 128 - 8 * self.size();
        if self.is_signed_integer() {
            ((bits << unused).cast_signed() >> unused).to_string()
        } else {
            bits.to_string()
        }
    }
}
