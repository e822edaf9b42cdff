//! Checks that received bytes are values of their type, before any value is made of them.

use super::rule::fickle_rule;
use super::scalar::Scalar;
use super::tree::{Field, Kind, Layout, Variant};
use crate::error::Fault;

/// Values are checked one field at a time, in batches that stay in cache between fields.
const BATCH_BYTES: usize = 16 << 10;

/// The same field of `count` values that lie `stride` bytes apart.
#[derive(Clone, Copy)]
pub(super) struct Column {
    pub(super) start: *const u8,
    pub(super) stride: usize,
    pub(super) count: usize,
}

impl Layout {
    /// Checks one value. The fault carries the path to the bad field.
    ///
    /// # Safety
    /// `value` is readable for `self.size` bytes, of which all but padding are initialised. It
    /// need not be aligned.
    #[inline]
    pub(crate) unsafe fn validate(&self, value: *const u8) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        if !self.has_invalid_values || unsafe { Column::one(value).is_valid(self) } {
            Ok(())
        } else {
            // SAFETY: the caller's promise.
            Err(unsafe { self.explain(value) })
        }
    }

    /// Checks `count` values side by side. The fault's path starts with the index.
    ///
    /// # Safety
    /// As [`validate`](Self::validate), for each of them.
    #[inline]
    pub(crate) unsafe fn validate_all(&self, values: *const u8, count: usize) -> Result<(), Fault> {
        if !self.has_invalid_values {
            return Ok(());
        }
        let batch = BATCH_BYTES.div_ceil(self.size.max(1));
        let all = Column { start: values, stride: self.size, count };
        for first in (0..count).step_by(batch) {
            let column = Column { start: all.row(first), count: batch.min(count - first), ..all };
            // SAFETY: the batch is among the caller's values.
            if !unsafe { column.is_valid(self) } {
                for index in first..count {
                    // SAFETY: as above.
                    unsafe { self.validate(all.row(index)) }
                        .map_err(|fault| fault.at_index(index))?;
                }
            }
        }
        Ok(())
    }

    /// Says what is wrong with a value known to be invalid.
    ///
    /// # Safety
    /// As [`validate`](Self::validate).
    #[cold]
    unsafe fn explain(&self, value: *const u8) -> Fault {
        let among = |fields: &[Field]| {
            fields.iter().find_map(|field| {
                // SAFETY: the field lies within the value, and in its active variant.
                let checked = unsafe { field.layout.validate(value.add(field.offset)) };
                checked.err().map(|fault| fault.in_field(field.name))
            })
        };
        let not_a_value = |scalar: Scalar| {
            // SAFETY: the value starts with this scalar.
            let number = scalar.decimal(unsafe { read_bits(scalar, value) });
            Fault::invalid_value(format!("{number} is not a valid `{}`", self.name()))
        };
        match self.kind {
            // SAFETY: the caller's promise.
            _ if unsafe { Column::one(value).has_valid_parts(self) } => {
                // SAFETY: valid parts make a value of the rule's type.
                self.rule.and_then(|rule| unsafe { rule.check(value) }.err()).map(|fault| *fault)
            }
            Kind::Scalar(scalar) | Kind::NonZero(scalar) => Some(not_a_value(scalar)),
            // SAFETY: the elements make up the value.
            Kind::Array { element, len } => unsafe { element.validate_all(value, len) }.err(),
            Kind::Struct { fields, .. } => among(fields),
            Kind::Enum { tag, variants, consecutive, .. } => {
                // SAFETY: the value starts with its tag.
                match find_variant(variants, consecutive, unsafe { read_bits(tag, value) }) {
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

impl Column {
    pub(super) fn one(start: *const u8) -> Self {
        Self { start, stride: 0, count: 1 }
    }

    pub(super) fn row(self, index: usize) -> *const u8 {
        self.start.wrapping_add(index * self.stride)
    }

    fn shifted(self, offset: usize) -> Self {
        Self { start: self.start.wrapping_add(offset), ..self }
    }

    /// # Safety
    /// Each row meets the terms of [`Layout::validate`] for `layout`.
    #[inline]
    pub(super) unsafe fn is_valid(self, layout: &Layout) -> bool {
        // SAFETY: the caller's promise. A rule sees only rows whose parts are valid, and those are
        // values of its type.
        unsafe {
            self.has_valid_parts(layout)
                && layout.rule.is_none_or(|rule| {
                    (0..self.count).all(|index| rule.check(self.row(index)).is_ok())
                })
        }
    }

    /// Checks all but the type's own rule.
    ///
    /// # Safety
    /// As [`is_valid`](Self::is_valid).
    unsafe fn has_valid_parts(self, layout: &Layout) -> bool {
        // SAFETY: each arm reads only the scalars that `layout` places in a row, and a variant's
        // fields only once the tag has named it.
        unsafe {
            match layout.kind {
                _ if !layout.has_invalid_values => true,
                Kind::Scalar(Scalar::Bool) => self.all(Scalar::Bool, |bits| bits <= 1),
                Kind::Scalar(Scalar::Char) => {
                    self.all(Scalar::Char, |bits| char::from_u32(bits as u32).is_some())
                }
                Kind::NonZero(scalar) => self.all(scalar, |bits| bits != 0),
                Kind::Array { element, len } if len <= self.count => {
                    (0..len).all(|index| self.shifted(index * element.size).is_valid(element))
                }
                Kind::Array { element, len } => (0..self.count).all(|index| {
                    Column { start: self.row(index), stride: element.size, count: len }
                        .is_valid(element)
                }),
                Kind::Struct { fields, .. } => self.has_valid(fields),
                Kind::Enum { tag, variants, consecutive, .. } => {
                    let checked = |field: &Field| field.layout.has_invalid_values;
                    if self.count > 1
                        && !variants.iter().any(|variant| variant.fields.iter().any(checked))
                    {
                        return self
                            .all(tag, |bits| find_variant(variants, consecutive, bits).is_some());
                    }
                    (0..self.count).map(|index| self.row(index)).all(|row| {
                        find_variant(variants, consecutive, read_bits(tag, row))
                            .is_some_and(|variant| Column::one(row).has_valid(variant.fields))
                    })
                }
                Kind::Scalar(_) | Kind::Bytes | Kind::Opaque(_) => true,
            }
        }
    }

    /// # Safety
    /// Each row holds these fields, on the terms of [`Layout::validate`].
    pub(super) unsafe fn has_valid(self, fields: &[Field]) -> bool {
        // SAFETY: the caller's promise.
        fields.iter().all(|field| unsafe { self.shifted(field.offset).is_valid(field.layout) })
    }

    /// # Safety
    /// Each row starts with an initialised `scalar`.
    #[inline(always)]
    unsafe fn all(self, scalar: Scalar, accept: impl Fn(u128) -> bool) -> bool {
        // SAFETY: the caller's promise.
        let accepts = |row| accept(unsafe { read_bits(scalar, row) });
        // No early exit, and a known stride where there is one: both let the loop vectorise.
        if self.stride == 1 && scalar.size() == 1 {
            (0..self.count)
                .fold(true, |valid, index| valid & accepts(self.start.wrapping_add(index)))
        } else {
            (0..self.count).fold(true, |valid, index| valid & accepts(self.row(index)))
        }
    }
}

#[inline(always)]
pub(super) fn find_variant(variants: &[Variant], consecutive: bool, tag: u128) -> Option<&Variant> {
    if consecutive {
        variants.get(usize::try_from(tag.wrapping_sub(variants.first()?.discriminant)).ok()?)
    } else {
        variants.iter().find(|variant| variant.discriminant == tag)
    }
}

/// # Safety
/// `at` is readable for the scalar's size, and initialised.
#[inline(always)]
pub(super) unsafe fn read_bits(scalar: Scalar, at: *const u8) -> u128 {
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
