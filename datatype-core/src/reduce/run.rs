//! One reduction: the ranks agree, MPI combines, and the result is checked.

use mpi::topology::Communicator;

use super::operand::Reducible;
use crate::collective::{Collective, Terms};
use crate::datatype::MpiDatatype;
use crate::error::{ArgumentKind, Error, Fault, Result};
use crate::ffi::{Operation, Reach};
use crate::memory::{Byte, Written};
use crate::pack::{accept, bytes_of, room_for};

/// Longer operands are reduced in rounds. That bounds MPI's temporary buffers, and keeps its
/// counts and byte sizes within an `int`.
const ROUND_BYTES: usize = 16 << 20;

/// MPI's buffers are copied to aligned memory in batches that stay in cache.
const BATCH_BYTES: usize = 4 << 10;

pub(super) struct Reduction {
    /// The name of the public method.
    pub(super) call: &'static str,
    pub(super) reach: Reach,
    pub(super) commutative: bool,
}

impl Reduction {
    /// Collective. `None` on the ranks that get no result.
    pub(super) fn run<V: Reducible + ?Sized>(
        self,
        comm: &(impl Communicator + ?Sized),
        operand: &V,
        combine: impl FnMut(&V::Element, &V::Element) -> V::Element,
    ) -> Result<Option<V::Output>> {
        let collective = Collective::begin::<V::Element>(comm)?;
        Ok(self.run_on_slice(&collective, operand.elements(), combine)?.map(V::output))
    }

    fn run_on_slice<T: MpiDatatype>(
        self,
        collective: &Collective<'_>,
        values: &[T],
        mut combine: impl FnMut(&T, &T) -> T,
    ) -> Result<Option<Vec<T>>> {
        let Self { call, reach, commutative } = self;
        let (operand, len) = (values.as_ptr().cast(), values.len());
        let root = if let Reach::Root(root) = reach { root } else { 0 };
        let terms = Terms { call, fingerprint: T::LAYOUT.fingerprint, root, len };
        let local = T::LAYOUT
            .refuse_opaque("reduced with a closure")
            .and_then(|()| {
                // SAFETY: these are the caller's values.
                let checked = unsafe { T::LAYOUT.validate_all(operand, len) };
                checked.map_err(|fault| invalid::<T>("operand", fault))
            })
            .and_then(|()| Operation::new(**collective, size_of::<T>(), commutative));
        let operation = collective.agree::<T, _>(terms, local)?;

        let off_root = matches!(reach, Reach::Root(root) if root != collective.rank);
        let mut result = Vec::<T>::new();
        let mut copies = Vec::new();
        let mut combine = |left: &[Byte], right: &mut [Byte], written| {
            combine_all(left, right, written, &mut copies, &mut combine)
                .map_err(|fault| invalid::<T>("partial result", fault))
        };
        let (from, to) = (bytes_of(values), room_for(&mut result, if off_root { 0 } else { len }));
        let round = ROUND_BYTES.next_multiple_of(size_of::<T>().max(1));
        let (mut rooms, mut written) = (to.chunks_mut(round), Some(Written::initialised(&[]).1));
        for operands in from.chunks(round) {
            written =
                operation.run(reach, operands, rooms.next().unwrap_or_default(), &mut combine)?;
        }
        let Some(written) = written.filter(|_| reach.includes(collective.rank)) else {
            return Ok(None);
        };
        accept(&mut result, len, written).map_err(|fault| invalid::<T>("result", fault))?;
        Ok(Some(result))
    }
}

/// Sets each of `right` to its combination with the same one of `left`.
///
/// The closure borrows bitwise copies, which are never dropped, and its result moves into MPI.
/// `copies` only lends its capacity.
fn combine_all<T: MpiDatatype>(
    left: &[Byte],
    right: &mut [Byte],
    _: Written,
    copies: &mut Vec<T>,
    combine: &mut impl FnMut(&T, &T) -> T,
) -> Result<(), Fault> {
    let count = left.len().min(right.len()) / size_of::<T>();
    let (left, right) = (left.as_ptr().cast::<T>(), right.as_mut_ptr().cast::<T>());
    let batch = BATCH_BYTES.div_ceil(size_of::<T>());
    copies.reserve_exact(2 * batch.min(count));
    for first in (0..count).step_by(batch) {
        let len = batch.min(count - first);
        let (copies, bytes) = (copies.as_mut_ptr(), len * size_of::<T>());
        // SAFETY: the batch is among the caller's elements, and `copies` has room for both sides
        // of it. They are aligned there, and valid before they are borrowed.
        unsafe {
            copies.cast::<u8>().copy_from_nonoverlapping(left.add(first).cast(), bytes);
            copies.add(len).cast::<u8>().copy_from_nonoverlapping(right.add(first).cast(), bytes);
            if T::LAYOUT.validate_all(copies.cast(), 2 * len).is_err() {
                // Once more, for a path without the index within the batch, which means nothing.
                (0..2 * len).try_for_each(|index| T::LAYOUT.validate(copies.add(index).cast()))?;
            }
            for index in 0..len {
                let combined = combine(&*copies.add(index), &*copies.add(len + index));
                right.add(first + index).write_unaligned(combined);
            }
        }
    }
    Ok(())
}

fn invalid<T: MpiDatatype>(role: &str, fault: Fault) -> Error {
    ArgumentKind::Value.error(format!(
        "the {role} of a reduction holds an invalid `{}`: {fault}; check the plain receives and \
         `unsafe` code that made it",
        T::LAYOUT.name()
    ))
}
