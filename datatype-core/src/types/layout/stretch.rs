//! Which bytes of a value travel, and where they lie on the wire.

use super::tree::{Field, Kind, Layout, Span};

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
    #[inline(always)]
    pub(crate) fn each_stretch(&self, offset: usize, on_wire: usize, visit: &impl Fn(Stretch)) {
        if self.dense {
            visit(Stretch { offset, on_wire, len: self.size });
        } else {
            self.each_stretch_of_parts(offset, on_wire, visit);
        }
    }

    fn each_stretch_of_parts(&self, start: usize, mut on_wire: usize, visit: &impl Fn(Stretch)) {
        let mut fields_at = |start, fields: &[Field]| {
            for field in fields {
                field.layout.each_stretch(start + field.offset, on_wire, visit);
                on_wire += field.layout.wire_size;
            }
        };
        match self.kind {
            Kind::Struct { fields, .. } => fields_at(start, fields),
            // The usual case is spared a call for each element.
            Kind::Array { element: &Self { kind: Kind::Struct { fields, .. }, size, .. }, len } => {
                (0..len).for_each(|index| fields_at(start + index * size, fields));
            }
            Kind::Array { element, len } => (0..len).for_each(|index| {
                let on_wire = on_wire + index * element.wire_size;
                element.each_stretch(start + index * element.size, on_wire, visit);
            }),
            Kind::Enum { tag, payload: Span { offset, len }, .. } => {
                visit(Stretch { offset: start, on_wire, len: tag.size() });
                visit(Stretch { offset: start + offset, on_wire: on_wire + tag.size(), len });
            }
            _ => unreachable!("opaque fields are refused before anything is copied"),
        }
    }
}
