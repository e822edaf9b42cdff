//! Checks a received message before any of it is unpacked.

use std::mem::MaybeUninit;

use super::element::Element;
use crate::error::Fault;
use crate::layout::{Field, fickle_rule};

/// Elements are checked one field at a time, in batches that stay in cache between fields.
const BATCH_BYTES: usize = 16 << 10;

impl Element {
    /// The fault's path starts with the element's place in the message.
    ///
    /// # Safety
    /// MPI has written `count` elements in wire format at `wire`, and no member is opaque.
    pub(crate) unsafe fn validate(&self, wire: *const u8, count: usize) -> Result<(), Fault> {
        if !self.has_invalid_values {
            return Ok(());
        }
        let at = |index: usize| wire.wrapping_add(index * self.wire_size);
        // SAFETY: only elements of the message are asked about.
        let accepts = |first, count| unsafe {
            Field::accept_packed(&self.members, at(first), self.wire_size, count)
        };
        let batch = BATCH_BYTES.div_ceil(self.wire_size.max(1));
        let bad = (0..count)
            .step_by(batch)
            .find(|&first| !accepts(first, batch.min(count - first)))
            .and_then(|first| (first..count).find(|&index| !accepts(index, 1)));
        // SAFETY: that element is in the message.
        bad.map_or(Ok(()), |index| Err(unsafe { self.explain(at(index)) }.at_index(index)))
    }

    /// Says what is wrong with an element known to be invalid.
    ///
    /// # Safety
    /// As [`validate`](Self::validate), for one element.
    #[cold]
    unsafe fn explain(&self, mut wire: *const u8) -> Fault {
        let fault = self.members.iter().find_map(|Field { name, layout, .. }| {
            let mut scratch = vec![MaybeUninit::<u8>::uninit(); layout.size];
            let value = scratch.as_mut_ptr().cast();
            // SAFETY: the member comes next on the wire, and the scratch space has its size.
            let checked = unsafe {
                layout.unpack(wire, value);
                layout.validate(value)
            };
            wire = wire.wrapping_add(layout.wire_size);
            checked.err().map(|fault| fault.in_field(name))
        });
        fault.unwrap_or_else(fickle_rule)
    }
}
