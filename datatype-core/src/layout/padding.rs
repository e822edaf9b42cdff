//! Copies of values in which no byte is undefined.

use super::enums::find_variant;
use super::tree::{Kind, Layout};
use crate::memory::{Byte, Written};

impl Layout {
    /// Appends `values`, with zeros for their padding and for what an enum's variant leaves unused.
    /// The type has no opaque field.
    pub(crate) fn append_zero_padded(&self, values: &[Byte], written: Written, to: &mut Vec<Byte>) {
        if !self.has_padding {
            return to.extend_from_slice(values);
        }
        let start = to.len();
        to.resize(start + values.len(), Byte::new(0));
        self.copy_data(values, written, &mut to[start..]);
    }

    fn copy_data(&self, values: &[Byte], written: Written, to: &mut [Byte]) {
        if !self.has_padding {
            return to.copy_from_slice(values);
        }
        for (value, to) in values.chunks_exact(self.size).zip(to.chunks_exact_mut(self.size)) {
            let fields = match self.kind {
                Kind::Array { element, .. } => {
                    element.copy_data(value, written, to);
                    continue;
                }
                Kind::Enum { tag, variants, consecutive, .. } => {
                    to[..tag.size()].copy_from_slice(&value[..tag.size()]);
                    let bits = tag.bits(written.plain(&value[..tag.size()]));
                    find_variant(variants, consecutive, bits)
                        .map_or(&[][..], |variant| variant.fields)
                }
                _ => self.fields(),
            };
            for field in fields {
                let place = field.offset..field.end();
                field.layout.copy_data(&value[place.clone()], written, &mut to[place]);
            }
        }
    }
}
