//! Checks values that are still in wire format, with their fields side by side.

use super::tree::{Field, Kind, Layout};
use super::validity::{Column, find_variant, read_bits};
use crate::memory::Scratch;

impl Layout {
    /// Whether `count` packed values, `stride` bytes apart, are all values of this type.
    ///
    /// # Safety
    /// Each is readable for `self.wire_size` bytes, and initialised wherever the type has a scalar.
    pub(crate) unsafe fn accepts_packed(
        &self,
        start: *const u8,
        stride: usize,
        count: usize,
    ) -> bool {
        let column = Column { start, stride, count };
        // SAFETY: each arm stays within the wire format of a value. A dense value and an enum's
        // payload look the same there as in memory.
        unsafe {
            match self.kind {
                _ if !self.has_invalid_values => true,
                _ if self.dense => column.is_valid(self),
                _ if self.rule.is_some() => {
                    let mut value = Scratch::new(self.size);
                    let value = value.as_mut_ptr().cast();
                    (0..count).all(|row| {
                        self.unpack(column.row(row), value);
                        Column::one(value).is_valid(self)
                    })
                }
                Kind::Struct { fields, .. } => Field::accept_packed(fields, start, stride, count),
                Kind::Array { element, len } => (0..count)
                    .all(|row| element.accepts_packed(column.row(row), element.wire_size, len)),
                Kind::Enum { tag, variants, payload, consecutive } => (0..count).all(|row| {
                    let value = column.row(row);
                    let moved = value.wrapping_add(tag.size()).wrapping_sub(payload.offset);
                    find_variant(variants, consecutive, read_bits(tag, value))
                        .is_some_and(|variant| Column::one(moved).has_valid(variant.fields))
                }),
                _ => true,
            }
        }
    }

    /// Gives one packed value the offsets that it has in memory.
    ///
    /// # Safety
    /// `wire` is readable for `self.wire_size` bytes and `memory` writable for `self.size`. They
    /// are disjoint, and need not be aligned. The type has no opaque field.
    pub(crate) unsafe fn unpack(&self, mut wire: *const u8, memory: *mut u8) {
        // SAFETY: each part lies within the value, and their wire sizes add up to the value's.
        unsafe {
            match self.kind {
                Kind::Struct { fields, .. } if !self.dense => {
                    for Field { offset, layout, .. } in fields {
                        layout.unpack(wire, memory.add(*offset));
                        wire = wire.add(layout.wire_size);
                    }
                }
                Kind::Array { element, len } if !self.dense => (0..len).for_each(|index| {
                    element.unpack(
                        wire.add(index * element.wire_size),
                        memory.add(index * element.size),
                    );
                }),
                Kind::Enum { tag, payload, .. } if !self.dense => {
                    wire.copy_to_nonoverlapping(memory, tag.size());
                    wire.add(tag.size())
                        .copy_to_nonoverlapping(memory.add(payload.offset), payload.len);
                }
                _ => wire.copy_to_nonoverlapping(memory, self.size),
            }
        }
    }
}

impl Field {
    /// As [`Layout::accepts_packed`], for values made of these fields.
    ///
    /// # Safety
    /// As there.
    pub(crate) unsafe fn accept_packed(
        fields: &[Self],
        mut start: *const u8,
        stride: usize,
        count: usize,
    ) -> bool {
        fields.iter().all(|Self { layout, .. }| {
            let at = start;
            start = start.wrapping_add(layout.wire_size);
            // SAFETY: the caller's promise.
            unsafe { layout.accepts_packed(at, stride, count) }
        })
    }
}
