//! Which bytes of a value travel, and where they lie on the wire.

use super::tree::{Kind, Layout};

/// `len` bytes that are consecutive on the wire, and start at `offset` in memory.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub(crate) offset: usize,
    pub(crate) on_wire: usize,
    pub(crate) len: usize,
}

impl Stretch {
    /// The first `len` bytes of both sides.
    #[inline(always)]
    pub(crate) const fn first(len: usize) -> Self {
        Self { offset: 0, on_wire: 0, len }
    }

    /// The `len` bytes at these distances from its start.
    #[inline(always)]
    pub(crate) fn part(self, offset: usize, on_wire: usize, len: usize) -> Self {
        Self { offset: self.offset + offset, on_wire: self.on_wire + on_wire, len }
    }
}

impl Layout {
    /// Divides `value` into stretches that are consecutive in memory too. No field is opaque.
    pub(crate) fn each_stretch(&self, value: Stretch, visit: impl Fn(Stretch) + Copy) {
        let mut on_wire = 0;
        let mut part = |layout: &Self, offset| {
            let part = value.part(offset, on_wire, layout.wire_size);
            on_wire += part.len;
            if layout.dense { visit(part) } else { layout.each_stretch(part, visit) }
        };
        match self.kind {
            _ if self.dense => visit(value),
            Kind::Struct { fields, .. } => {
                fields.iter().for_each(|field| part(field.layout, field.offset));
            }
            Kind::Array { element, len } => {
                (0..len).for_each(|index| part(element, index * element.size));
            }
            Kind::Enum { tag, payload, .. } => {
                visit(value.part(0, 0, tag.size()));
                visit(value.part(payload.offset, tag.size(), payload.len));
            }
            _ => unreachable!("opaque fields are refused before anything is copied"),
        }
    }
}
