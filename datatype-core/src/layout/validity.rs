//! Checks that received bytes are values of their type, before any value is made of them.

use super::rule::fickle_rule;
use super::scalar::Scalar;
use super::tree::{Field, Kind, Layout, Variant};
use crate::error::Fault;

/// Values are checked one field at a time, in batches that stay in cache between fields.
const BATCH_BYTES: usize = 16 << 10;

impl Layout {
    /// Checks one value. The fault carries the path to the bad field.
    ///
    /// # Safety
    /// As [`Column::new`].
    #[inline]
    pub(crate) unsafe fn validate(&self, value: *const u8) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        unsafe { Column::new(self, value, 0, 1) }.fault().map_or(Ok(()), Err)
    }

    /// Checks `count` values side by side. The fault's path starts with the index.
    ///
    /// # Safety
    /// As [`Column::new`].
    #[inline]
    pub(crate) unsafe fn validate_all(&self, values: *const u8, count: usize) -> Result<(), Fault> {
        if !self.has_invalid_values {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { Column::new(self, values, self.size, count) }.indexed_fault().map_or(Ok(()), Err)
    }
}

/// The first of `count` values of `size` bytes that is refused. `accepts` takes the first index and
/// the number of a batch.
#[inline]
pub(crate) fn first_refused(
    size: usize,
    count: usize,
    accepts: impl Fn(usize, usize) -> bool,
) -> Option<usize> {
    let batch = BATCH_BYTES.div_ceil(size.max(1));
    let first =
        (0..count).step_by(batch).find(|&first| !accepts(first, batch.min(count - first)))?;
    (first..count).find(|&index| !accepts(index, 1))
}

/// The bytes of `count` values of `layout` that lie `stride` bytes apart, and may not be valid. One
/// that does not come from [`new`](Self::new) is a part of another, where its layout says.
#[derive(Clone, Copy)]
pub(crate) struct Column<'a> {
    layout: &'a Layout,
    start: *const u8,
    stride: usize,
    count: usize,
}

impl<'a> Column<'a> {
    /// # Safety
    /// While the column is used, each value is readable for `layout.size` bytes, of which all but
    /// padding are initialised. None need be aligned.
    #[inline]
    pub(crate) unsafe fn new(
        layout: &'a Layout,
        start: *const u8,
        stride: usize,
        count: usize,
    ) -> Self {
        Self { layout, start, stride, count }
    }

    #[inline]
    fn row(self, index: usize) -> *const u8 {
        self.start.wrapping_add(index * self.stride)
    }

    #[inline]
    fn rows(self, first: usize, count: usize) -> Self {
        Self { start: self.row(first), count, ..self }
    }

    #[inline]
    fn part(self, offset: usize, layout: &'a Layout) -> Self {
        Self { layout, start: self.start.wrapping_add(offset), ..self }
    }

    #[inline]
    pub(crate) fn is_valid(self) -> bool {
        self.has_valid_parts()
            && self.layout.rule.is_none_or(|rule| {
                // SAFETY: valid parts make a value of the rule's type.
                (0..self.count).all(|index| unsafe { rule.check(self.row(index)) }.is_ok())
            })
    }

    /// Checks all but the type's own rule.
    fn has_valid_parts(self) -> bool {
        match self.layout.kind {
            _ if !self.layout.has_invalid_values => true,
            Kind::Scalar(Scalar::Bool) => self.all(Scalar::Bool, |bits| bits <= 1),
            Kind::Scalar(Scalar::Char) => {
                self.all(Scalar::Char, |bits| char::from_u32(bits as u32).is_some())
            }
            Kind::NonZero(scalar) => self.all(scalar, |bits| bits != 0),
            Kind::Array { element, len } if len <= self.count => {
                (0..len).all(|index| self.part(index * element.size, element).is_valid())
            }
            Kind::Array { element, len } => {
                (0..self.count).all(|index| self.elements(index, element, len).is_valid())
            }
            Kind::Struct { fields, .. } => self.has_valid(fields),
            Kind::Enum { tag, variants, consecutive, .. } => {
                let variant = |bits| find_variant(variants, consecutive, bits);
                let checked = |field: &Field| field.layout.has_invalid_values;
                if self.count > 1
                    && !variants.iter().any(|variant| variant.fields.iter().any(checked))
                {
                    return self.all(tag, |bits| variant(bits).is_some());
                }
                (0..self.count).map(|index| self.rows(index, 1)).all(|one| {
                    variant(one.bits(tag, 0)).is_some_and(|variant| one.has_valid(variant.fields))
                })
            }
            Kind::Scalar(_) | Kind::Bytes | Kind::Opaque(_) => true,
        }
    }

    fn has_valid(self, fields: &[Field]) -> bool {
        fields.iter().all(|field| self.part(field.offset, field.layout).is_valid())
    }

    /// The elements of the array in row `index`.
    fn elements(self, index: usize, element: &'a Layout, len: usize) -> Self {
        Self { layout: element, start: self.row(index), stride: element.size, count: len }
    }

    /// The scalar that the value is, or its tag, in row `index`.
    #[inline(always)]
    fn bits(self, scalar: Scalar, index: usize) -> u128 {
        debug_assert!(index < self.count && scalar.size() <= self.layout.size);
        // SAFETY: the row starts with that scalar, which is not padding.
        unsafe { read_bits(scalar, self.row(index)) }
    }

    #[inline(always)]
    fn all(self, scalar: Scalar, accept: impl Fn(u128) -> bool) -> bool {
        // No early exit, and a known stride where there is one: both let the loop vectorise.
        if self.stride == 1 && scalar.size() == 1 {
            let bytes = Self { stride: 1, ..self };
            (0..self.count).fold(true, |valid, index| valid & accept(bytes.bits(scalar, index)))
        } else {
            (0..self.count).fold(true, |valid, index| valid & accept(self.bits(scalar, index)))
        }
    }

    /// What is wrong with the first invalid value. Its path starts with the index.
    #[inline]
    fn indexed_fault(self) -> Option<Fault> {
        let accepts = |first, count| self.rows(first, count).is_valid();
        let index = first_refused(self.stride, self.count, accepts)?;
        Some(self.rows(index, 1).explain().at_index(index))
    }

    /// What is wrong with a column of one value.
    #[inline]
    pub(crate) fn fault(self) -> Option<Fault> {
        assert_eq!(self.count, 1);
        (self.layout.has_invalid_values && !self.is_valid()).then(|| self.explain())
    }

    /// For one value that is known to be invalid.
    #[cold]
    fn explain(self) -> Fault {
        let among = |fields: &[Field]| {
            fields.iter().find_map(|field| {
                Some(self.part(field.offset, field.layout).fault()?.in_field(field.name))
            })
        };
        let not_a_value = |scalar: Scalar| {
            let number = scalar.decimal(self.bits(scalar, 0));
            Fault::invalid_value(format!("{number} is not a valid `{}`", self.layout.name()))
        };
        match self.layout.kind {
            _ if self.has_valid_parts() => {
                // SAFETY: valid parts make a value of the rule's type.
                self.layout.rule.and_then(|rule| Some(*unsafe { rule.check(self.start) }.err()?))
            }
            Kind::Scalar(scalar) | Kind::NonZero(scalar) => Some(not_a_value(scalar)),
            Kind::Array { element, len } => self.elements(0, element, len).indexed_fault(),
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

#[inline(always)]
pub(crate) fn find_variant(variants: &[Variant], consecutive: bool, tag: u128) -> Option<&Variant> {
    if consecutive {
        variants.get(usize::try_from(tag.wrapping_sub(variants.first()?.discriminant)).ok()?)
    } else {
        variants.iter().find(|variant| variant.discriminant == tag)
    }
}

/// # Safety
/// `at` is readable for the scalar's size, and initialised.
#[inline(always)]
pub(crate) unsafe fn read_bits(scalar: Scalar, at: *const u8) -> u128 {
    // SAFETY: the caller's promise; every bit pattern is an unsigned integer.
    unsafe {
        match scalar.size() {
            1 => at.read().into(),
            2 => at.cast::<u16>().read_unaligned().into(),
            4 => at.cast::<u32>().read_unaligned().into(),
            8 => at.cast::<u64>().read_unaligned().into(),
            _ => at.cast::<u128>().read_unaligned(),
        }
    }
}
