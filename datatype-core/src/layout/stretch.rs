//! Which bytes of a value travel, and where they lie on the wire.

use super::tree::{Kind, Layout, Span};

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
    /// Divides the value at these places into stretches. No field is opaque.
    pub(crate) fn each_stretch(
        &self,
        offset: usize,
        mut on_wire: usize,
        visit: impl Fn(Stretch) + Copy,
    ) {
        let mut part = |layout: &Self, offset| {
            let len = layout.wire_size;
            if layout.dense {
                visit(Stretch { offset, on_wire, len });
            } else {
                layout.each_stretch(offset, on_wire, visit);
            }
            on_wire += len;
        };
        match self.kind {
            _ if self.dense => part(self, offset),
            Kind::Struct { fields, .. } => {
                fields.iter().for_each(|field| part(field.layout, offset + field.offset));
            }
            Kind::Array { element, len } => {
                (0..len).for_each(|index| part(element, offset + index * element.size));
            }
            Kind::Enum { tag, payload: Span { offset: start, len }, .. } => {
                visit(Stretch { offset, on_wire, len: tag.size() });
                visit(Stretch { offset: offset + start, on_wire: on_wire + tag.size(), len });
            }
            _ => unreachable!("opaque fields are refused before anything is copied"),
        }
    }
}
