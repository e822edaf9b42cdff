//! Copies of values in which no byte is undefined.

use super::tree::{Kind, Layout};
use super::validity::{find_variant, read_bits};
use crate::memory::Byte;

impl Layout {
    /// Appends `values`, with zeros for their padding and for what an enum's variant leaves unused.
    ///
    /// # Safety
    /// `values` is the memory of values of this type, which has no opaque field.
    pub(crate) unsafe fn append_with_zero_padding(&self, values: &[Byte], to: &mut Vec<Byte>) {
        if !self.has_padding {
            return to.extend_from_slice(values);
        }
        let start = to.len();
        to.resize(start + values.len(), Byte::new(0));
        // SAFETY: the caller's promise.
        unsafe { self.copy_data(values, &mut to[start..]) };
    }

    /// # Safety
    /// As [`append_with_zero_padding`](Self::append_with_zero_padding).
    unsafe fn copy_data(&self, values: &[Byte], to: &mut [Byte]) {
        if !self.has_padding {
            return to.copy_from_slice(values);
        }
        for (value, to) in values.chunks_exact(self.size).zip(to.chunks_exact_mut(self.size)) {
            let fields = match self.kind {
                Kind::Array { element, .. } => {
                    // SAFETY: an array is its elements.
                    unsafe { element.copy_data(value, to) };
                    continue;
                }
                Kind::Enum { tag, variants, consecutive, .. } => {
                    to[..tag.size()].copy_from_slice(&value[..tag.size()]);
                    // SAFETY: an enum starts with its tag.
                    let bits = unsafe { read_bits(tag, value.as_ptr().cast()) };
                    find_variant(variants, consecutive, bits)
                        .map_or(&[][..], |variant| variant.fields)
                }
                _ => self.fields(),
            };
            for field in fields {
                let place = field.offset..field.end();
                // SAFETY: the value has this field, in its active variant.
                unsafe { field.layout.copy_data(&value[place.clone()], &mut to[place]) };
            }
        }
    }
}
