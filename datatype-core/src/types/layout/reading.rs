//! The tree as users see it, for readers of their own.

use super::scalar::Scalar;
use super::tree::{Field, Kind, Layout, Variant};

/// What a [`Layout`] is made of.
///
/// ```
/// use mpi_datatype::{Layout, LayoutKind, MpiDatatype};
///
/// fn numbers(layout: &Layout) -> usize {
///     match layout.kind() {
///         LayoutKind::Scalar(_) | LayoutKind::NonZero(_) => 1,
///         LayoutKind::Array { element, len, .. } => len * numbers(element),
///         _ => layout.fields().iter().map(|field| numbers(field.layout())).sum(),
///     }
/// }
///
/// #[derive(MpiDatatype)]
/// #[repr(C)]
/// struct Particle { id: u32, pos: [f64; 3] }
///
/// assert_eq!(numbers(Particle::LAYOUT), 4);
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum LayoutKind {
    /// A number, `bool` or `char`.
    Scalar(Scalar),
    /// An integer that is never zero.
    NonZero(Scalar),
    /// An `#[mpi(pod)]` field: bytes that may hold anything.
    Bytes,
    /// An array.
    #[non_exhaustive]
    Array {
        /// The layout of each element.
        element: &'static Layout,
        /// How many there are.
        len: usize,
    },
    /// A struct or tuple.
    #[non_exhaustive]
    Struct {
        /// In declaration order.
        fields: &'static [Field],
    },
    /// An enum.
    #[non_exhaustive]
    Enum {
        /// The integer at offset 0 that says which variant a value is.
        tag: Scalar,
        /// In declaration order.
        variants: &'static [Variant],
    },
    /// An `#[mpi(equivalence)]` field, whose bytes only MPI knows.
    Opaque,
}

impl Layout {
    /// What the type is made of.
    pub const fn kind(&self) -> LayoutKind {
        match self.kind {
            Kind::Scalar(scalar) => LayoutKind::Scalar(scalar),
            Kind::NonZero(scalar) => LayoutKind::NonZero(scalar),
            Kind::Bytes => LayoutKind::Bytes,
            Kind::Array { element, len } => LayoutKind::Array { element, len },
            Kind::Struct { fields, .. } => LayoutKind::Struct { fields },
            Kind::Enum { tag, variants, .. } => LayoutKind::Enum { tag, variants },
            Kind::Opaque(_) => LayoutKind::Opaque,
        }
    }

    /// The fields of a struct or tuple, in declaration order. Other kinds have none.
    #[inline]
    pub const fn fields(&self) -> &'static [Field] {
        if let Kind::Struct { fields, .. } = self.kind { fields } else { &[] }
    }

    /// `align_of::<T>()`.
    #[inline]
    pub const fn align(&self) -> usize {
        self.align
    }

    /// Whether the type travels as plain bytes, by `#[mpi(send_padding)]`.
    #[inline]
    pub const fn sends_padding(&self) -> bool {
        self.send_padding
    }
}

impl Field {
    /// Its name, without `r#`. The fields of a tuple are `0`, `1` and so on.
    #[inline]
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// Its distance in bytes from the start of the struct or enum.
    #[inline]
    pub const fn offset(&self) -> usize {
        self.offset
    }

    /// The layout of its type.
    #[inline]
    pub const fn layout(&self) -> &'static Layout {
        self.layout
    }
}

impl Variant {
    /// Its name, without `r#`.
    #[inline]
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The bits of its tag, zero-extended: 255 for -1 under `repr(i8)`.
    #[inline]
    pub const fn tag_bits(&self) -> u128 {
        self.discriminant
    }

    /// Its fields, in declaration order.
    #[inline]
    pub const fn fields(&self) -> &'static [Field] {
        self.fields
    }
}
