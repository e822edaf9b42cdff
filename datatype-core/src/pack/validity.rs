//! Checks a received message before any of it is unpacked, with its fields side by side.

use super::element::Element;
use super::mover::copy_by_layout;
use crate::error::Fault;
use crate::layout::{Column, Field, Kind, Layout};
use crate::layout::{fickle_rule, find_variant, first_refused, read_bits};
use crate::memory::Scratch;

impl Element {
    /// The fault's path starts with the element's place in the message.
    ///
    /// # Safety
    /// MPI has written `count` elements in wire format at `wire`, and no member is opaque.
    pub(crate) unsafe fn validate(&self, wire: *const u8, count: usize) -> Result<(), Fault> {
        if !self.has_invalid_values {
            return Ok(());
        }
        let stride = self.wire_size;
        let members = |first: usize, count| {
            Packed::fields(&self.members, wire.wrapping_add(first * stride), stride, count)
        };
        let accepts = |first, count| members(first, count).all(Packed::is_valid);
        let Some(index) = first_refused(stride, count, accepts) else { return Ok(()) };
        let fault = members(index, 1).zip(self.members.iter()).find_map(|(packed, member)| {
            Some(packed.unpacked(|value| value.fault()).next()??.in_field(member.name))
        });
        Err(fault.unwrap_or_else(fickle_rule).at_index(index))
    }
}

/// `count` packed values of `layout` that lie `stride` bytes apart, in a written message. Only
/// [`Element::validate`] makes one that is not a part of another.
#[derive(Clone, Copy)]
struct Packed {
    layout: &'static Layout,
    start: *const u8,
    stride: usize,
    count: usize,
}

impl Packed {
    fn fields(
        fields: &[Field],
        mut next: *const u8,
        stride: usize,
        count: usize,
    ) -> impl Iterator<Item = Self> {
        fields.iter().map(move |&Field { layout, .. }| {
            let start = next;
            next = next.wrapping_add(layout.wire_size);
            Self { layout, start, stride, count }
        })
    }

    fn rows(self) -> impl Iterator<Item = *const u8> {
        (0..self.count).map(move |index| self.start.wrapping_add(index * self.stride))
    }

    /// What `check` says of each value, with the offsets that it has in memory.
    fn unpacked<R>(self, check: fn(Column<'_>) -> R) -> impl Iterator<Item = R> {
        let mut scratch = Scratch::new(self.layout.size);
        self.rows().map(move |row| {
            let value = scratch.as_mut_ptr().cast();
            // SAFETY: the scratch space has the value's size, and gets all but its padding.
            check(unsafe {
                copy_by_layout::<false>(self.layout, value, row.cast_mut());
                Column::new(self.layout, value, 0, 1)
            })
        })
    }

    fn is_valid(self) -> bool {
        let Self { layout, start, stride, count } = self;
        match layout.kind {
            _ if !layout.has_invalid_values => true,
            // SAFETY: a dense value looks the same on the wire as in memory.
            _ if layout.dense => unsafe { Column::new(layout, start, stride, count) }.is_valid(),
            _ if layout.rule.is_some() => self.unpacked(|value| value.is_valid()).all(|is| is),
            Kind::Struct { fields, .. } => {
                Self::fields(fields, start, stride, count).all(Self::is_valid)
            }
            Kind::Array { element, len } => self.rows().all(|start| {
                Self { layout: element, start, stride: element.wire_size, count: len }.is_valid()
            }),
            // SAFETY: the payload follows the tag, and looks the same there as in memory.
            Kind::Enum { tag, variants, payload, consecutive } => self.rows().all(|row| unsafe {
                let moved = row.wrapping_add(tag.size()).wrapping_sub(payload.offset);
                find_variant(variants, consecutive, read_bits(tag, row)).is_some_and(|variant| {
                    variant.fields.iter().all(|&Field { offset, layout, .. }| {
                        Column::new(layout, moved.wrapping_add(offset), 0, 1).is_valid()
                    })
                })
            }),
            _ => true,
        }
    }
}
