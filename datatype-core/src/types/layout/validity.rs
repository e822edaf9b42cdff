//! Checks that received bytes are values of their type, before any value is made of them.

use std::slice;

use super::enums::find_variant;
use super::rule::fickle_rule;
use super::scalar::Scalar;
use super::tree::{Field, Kind, Layout};
use crate::base::error::Fault;
use crate::base::memory::{Byte, Scratch};

/// Values are checked one field at a time, in batches that stay in cache between fields.
const BATCH_BYTES: usize = 16 << 10;

impl Layout {
    /// Checks the value that `bytes` start with. The fault carries the path to the bad field.
    ///
    /// # Safety
    /// As [`find_invalid`](Self::find_invalid), for one value.
    #[inline]
    pub(crate) unsafe fn check(&self, bytes: &[Byte]) -> Result<(), Fault> {
        let rows = Spacing::within(bytes, self.size, 1);
        InMemory { layout: self, rows }.fault().map_or(Ok(()), Err)
    }

    /// Checks the first `count` values of `bytes`. The fault's path starts with the index.
    ///
    /// # Safety
    /// As [`find_invalid`](Self::find_invalid).
    #[inline]
    pub(crate) unsafe fn check_all(&self, bytes: &[Byte], count: usize) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        unsafe { self.find_invalid(bytes, count) }
            .map_or(Ok(()), |(index, fault)| Err(fault.at_index(index)))
    }

    /// As [`check_all`](Self::check_all), with the index apart from the path.
    ///
    /// # Safety
    /// This is the layout of a datatype, and the values are initialised but for their padding.
    #[inline]
    pub(crate) unsafe fn find_invalid(
        &self,
        bytes: &[Byte],
        count: usize,
    ) -> Option<(usize, Fault)> {
        if !self.has_invalid_values {
            return None;
        }
        InMemory { layout: self, rows: Spacing::within(bytes, self.size, count) }.find_invalid()
    }
}

/// Checks the first `count` elements of `wire`, each of which is `members` in wire format. The
/// fault's path starts with the index.
///
/// # Safety
/// The members are datatypes that are not opaque, and the elements are initialised but for their
/// padding.
pub(crate) unsafe fn check_packed(
    members: &[Field],
    wire: &[Byte],
    count: usize,
) -> Result<(), Fault> {
    let size = members.iter().map(|member| member.layout.wire_size).sum();
    let rows = Spacing::within(wire, size, count);
    let Some(index) = rows.first_refused(|some| Packed::are_valid(members, some)) else {
        return Ok(());
    };
    let fault = Packed::fields(members, rows.some(index, 1))
        .find_map(|(name, member)| Some(member.unpacked(InMemory::fault).next()??.in_field(name)));
    Err(fault.unwrap_or_else(fickle_rule).at_index(index))
}

/// `count` places that lie `stride` bytes apart in bytes that are initialised but for padding. None need be aligned.
#[derive(Clone, Copy)]
struct Spacing {
    start: *const u8,
    stride: usize,
    count: usize,
}

impl Spacing {
    #[inline]
    fn within(bytes: &[Byte], stride: usize, count: usize) -> Self {
        assert!(stride.checked_mul(count).is_some_and(|len| len <= bytes.len()));
        Self { start: bytes.as_ptr().cast(), stride, count }
    }

    #[inline]
    fn row(self, index: usize) -> *const u8 {
        self.start.wrapping_add(index * self.stride)
    }

    #[inline]
    fn some(self, first: usize, count: usize) -> Self {
        Self { start: self.row(first), count, ..self }
    }

    #[inline]
    fn shifted(self, by: usize) -> Self {
        Self { start: self.start.wrapping_add(by), ..self }
    }

    #[inline]
    fn first_refused(self, accepts: impl Fn(Self) -> bool) -> Option<usize> {
        let batch = BATCH_BYTES.div_ceil(self.stride.max(1));
        let first = (0..self.count)
            .step_by(batch)
            .find(|&first| !accepts(self.some(first, batch.min(self.count - first))))?;
        (first..self.count).find(|&index| !accepts(self.some(index, 1)))
    }
}

/// Spacing that each hold the bytes of a value of `layout`, which may not be valid. A column is made
/// of rows that have room for it, or else of the place that another's layout gives to a part.
#[derive(Clone, Copy)]
struct Column<'a, const PACKED: bool> {
    layout: &'a Layout,
    rows: Spacing,
}

type InMemory<'a> = Column<'a, false>;
/// In wire format.
type Packed<'a> = Column<'a, true>;

impl<'a, const PACKED: bool> Column<'a, PACKED> {
    /// The name and the column of each field.
    #[inline]
    fn fields(fields: &[Field], rows: Spacing) -> impl Iterator<Item = (&'static str, Self)> {
        let mut on_wire = 0;
        fields.iter().map(move |&Field { name, offset, layout, .. }| {
            let rows = rows.shifted(if PACKED { on_wire } else { offset });
            on_wire += layout.wire_size;
            (name, Self { layout, rows })
        })
    }

    fn are_valid(fields: &[Field], rows: Spacing) -> bool {
        Self::fields(fields, rows).all(|(_, field)| field.is_valid())
    }

    #[inline]
    fn size_of(layout: &Layout) -> usize {
        if PACKED { layout.wire_size } else { layout.size }
    }

    /// The elements of the array in row `index`.
    fn elements(self, index: usize, element: &'a Layout, count: usize) -> Self {
        let rows = Spacing { start: self.rows.row(index), stride: Self::size_of(element), count };
        Self { layout: element, rows }
    }

    #[inline]
    fn is_valid(self) -> bool {
        let Self { layout, rows } = self;
        if PACKED && layout.dense {
            return InMemory { layout, rows }.is_valid();
        }
        if PACKED && layout.rule.is_some() {
            return Packed { layout, rows }.unpacked(InMemory::is_valid).all(|is| is);
        }
        self.has_valid_parts()
            && layout.rule.is_none_or(|rule| {
                // SAFETY: valid parts in their places in memory make a value of the rule's type.
                (0..rows.count).all(|index| unsafe { rule.check(rows.row(index)) }.is_ok())
            })
    }

    /// Checks all but the type's own rule.
    fn has_valid_parts(self) -> bool {
        let Self { layout, rows } = self;
        match layout.kind {
            _ if !layout.has_invalid_values => true,
            Kind::Scalar(Scalar::Bool) => self.all(Scalar::Bool, |bits| bits <= 1),
            Kind::Scalar(Scalar::Char) => {
                self.all(Scalar::Char, |bits| char::from_u32(bits as u32).is_some())
            }
            Kind::NonZero(scalar) => self.all(scalar, |bits| bits != 0),
            Kind::Array { element, len } if len <= rows.count => (0..len).all(|index| {
                Self { layout: element, rows: rows.shifted(index * Self::size_of(element)) }
                    .is_valid()
            }),
            Kind::Array { element, len } => {
                (0..rows.count).all(|index| self.elements(index, element, len).is_valid())
            }
            Kind::Struct { fields, .. } => Self::are_valid(fields, rows),
            Kind::Enum { tag, variants, payload, consecutive } => {
                let variant = |bits| find_variant(variants, consecutive, bits);
                let checked = |field: &Field| field.layout.has_invalid_values;
                if rows.count > 1
                    && !variants.iter().any(|variant| variant.fields.iter().any(checked))
                {
                    return self.all(tag, |bits| variant(bits).is_some());
                }
                // On the wire the payload follows the tag, and looks the same as in memory.
                let moved = if PACKED { tag.size().wrapping_sub(payload.offset) } else { 0 };
                (0..rows.count).all(|index| {
                    variant(self.bits(tag, index)).is_some_and(|variant| {
                        InMemory::are_valid(variant.fields, rows.some(index, 1).shifted(moved))
                    })
                })
            }
            Kind::Scalar(_) | Kind::Bytes | Kind::Opaque(_) => true,
        }
    }

    /// The scalar that the value is, or its tag, in row `index`.
    #[inline(always)]
    fn bits(self, scalar: Scalar, index: usize) -> u128 {
        debug_assert!(index < self.rows.count && scalar.size() <= Self::size_of(self.layout));
        // SAFETY: the row starts with that scalar, which is not padding.
        scalar.bits(unsafe { slice::from_raw_parts(self.rows.row(index), scalar.size()) })
    }

    /// Has a loop for each size of scalar.
    #[inline(always)]
    fn all(self, scalar: Scalar, accept: impl Fn(u128) -> bool) -> bool {
        // No early exit, and a known stride where there is one: both let the loop vectorise.
        macro_rules! all {
            ($column:expr, $scalar:ident) => {
                (0..self.rows.count)
                    .fold(true, |valid, index| valid & accept($column.bits(Scalar::$scalar, index)))
            };
        }
        match scalar.size() {
            1 if self.rows.stride == 1 => {
                all!(Self { rows: Spacing { stride: 1, ..self.rows }, ..self }, U8)
            }
            1 => all!(self, U8),
            2 => all!(self, U16),
            4 => all!(self, U32),
            8 => all!(self, U64),
            _ => all!(self, U128),
        }
    }
}

impl<'a> Packed<'a> {
    /// What `check` says of each value, with the offsets that it has in memory.
    fn unpacked<R>(self, check: fn(InMemory<'a>) -> R) -> impl Iterator<Item = R> {
        let Self { layout, rows } = self;
        let mut scratch = Scratch::new(layout.size);
        (0..rows.count).map(move |index| {
            let (row, value) = (rows.row(index), scratch.as_mut_ptr().cast::<u8>());
            // SAFETY: a stretch lies within the row, and within the value's size, which the scratch
            // space has. Together they fill all but its padding.
            layout.each_stretch(0, 0, &|part| unsafe {
                value.add(part.offset).copy_from_nonoverlapping(row.add(part.on_wire), part.len);
            });
            check(InMemory { layout, rows: Spacing { start: value, stride: 0, count: 1 } })
        })
    }
}

impl InMemory<'_> {
    /// The first invalid value, and what is wrong with it.
    #[inline]
    fn find_invalid(self) -> Option<(usize, Fault)> {
        let index = self.rows.first_refused(|rows| Self { rows, ..self }.is_valid())?;
        Some((index, Self { rows: self.rows.some(index, 1), ..self }.explain()))
    }

    /// What is wrong with a column of one value.
    #[inline]
    fn fault(self) -> Option<Fault> {
        assert_eq!(self.rows.count, 1);
        (self.layout.has_invalid_values && !self.is_valid()).then(|| self.explain())
    }

    /// For one value that is known to be invalid.
    #[cold]
    fn explain(self) -> Fault {
        let Self { layout, rows } = self;
        let among = |fields| {
            Self::fields(fields, rows).find_map(|(name, field)| Some(field.fault()?.in_field(name)))
        };
        let not_a_value = |scalar: Scalar| {
            let number = scalar.decimal(self.bits(scalar, 0));
            Fault::invalid_value(format!("{number} is not a valid `{}`", layout.name()))
        };
        match layout.kind {
            _ if self.has_valid_parts() => {
                // SAFETY: valid parts make a value of the rule's type.
                layout.rule.and_then(|rule| Some(*unsafe { rule.check(rows.start) }.err()?))
            }
            Kind::Scalar(scalar) | Kind::NonZero(scalar) => Some(not_a_value(scalar)),
            Kind::Array { element, len } => {
                let invalid = self.elements(0, element, len).find_invalid();
                invalid.map(|(index, fault)| fault.at_index(index))
            }
            Kind::Struct { fields, .. } => among(fields),
            Kind::Enum { tag, variants, consecutive, .. } => {
                match find_variant(variants, consecutive, self.bits(tag, 0)) {
                    Some(variant) => {
                        among(variant.fields).map(|fault| fault.in_field(variant.name))
                    }
                    None => Some(not_a_value(tag)),
                }
            }
            Kind::Bytes | Kind::Opaque(_) => None,
        }
        .unwrap_or_else(fickle_rule)
    }
}
