//! One reduction: the ranks agree, MPI combines, and the result is checked.

use std::iter;

use mpi::topology::Communicator;

use super::operand::Reducible;
use crate::base::error::{ArgumentKind, Error, Fault, Result};
use crate::base::memory::Byte;
use crate::cells::pack::{
    accept, aligned_copies, bytes_of, check_values, cleared_copy, move_into, room_for,
};
use crate::engine::collective::{Collective, Reducer, Terms};
use crate::engine::ffi::{Combine, Reach};
use crate::types::datatype::MpiDatatype;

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
        Collective::run::<V::Element, _>(comm, |collective| {
            Ok(self.run_on_slice(collective, operand.elements(), combine)?.map(V::output))
        })
    }

    fn run_on_slice<T: MpiDatatype>(
        self,
        collective: &Collective<'_>,
        values: &[T],
        combine: impl FnMut(&T, &T) -> T,
    ) -> Result<Option<Vec<T>>> {
        let Self { call, reach, commutative } = self;
        let len = values.len();
        let root = if let Reach::Root(root) = reach { root } else { 0 };
        let terms = Terms { call, fingerprint: T::LAYOUT.fingerprint(), root, len };
        let local = T::LAYOUT
            .refuse_opaque("reduced with a closure")
            .and_then(|()| check_values(values).map_err(|fault| invalid::<T>("operand", fault)))
            .and_then(|()| Reducer::new(collective, size_of::<T>(), commutative));
        let operation = collective.agree::<T, _>(terms, local)?;

        let off_root = matches!(reach, Reach::Root(root) if root != collective.rank());
        let mut result = Vec::<T>::new();
        let mut combiner = Combiner { combine, copies: Vec::new() };
        let to = room_for(&mut result, if off_root { 0 } else { len });
        let round_bytes = ROUND_BYTES.next_multiple_of(size_of::<T>().max(1));
        let mut rooms = to.chunks_mut(round_bytes);
        // Values of no size leave nothing to combine.
        let moved = if size_of::<T>() == 0 { &[] } else { values };
        for operands in moved.chunks(round_bytes / size_of::<T>().max(1)) {
            let cleared = T::LAYOUT.needs_clearing().then(|| cleared_copy(iter::once(operands)));
            let operands = cleared.as_ref().map_or(bytes_of(operands), |cleared| cleared);
            let room = rooms.next().unwrap_or_default();
            // SAFETY: the operands are whole values of `T`, which the operation and combiner are for.
            unsafe { operation.run(reach, operands, room, &mut combiner) }?;
        }
        if !reach.includes(collective.rank()) {
            return Ok(None);
        }
        // SAFETY: the reduction reaches this rank, so its rounds have filled the room with elements.
        unsafe { accept(&mut result, len) }.map_err(|fault| invalid::<T>("result", fault))?;
        Ok(Some(result))
    }
}

/// The user's closure. It borrows bitwise copies, which are never dropped, and its result moves into
/// MPI.
struct Combiner<T, F> {
    combine: F,
    /// It only lends its capacity.
    copies: Vec<T>,
}

// SAFETY: each element of `right` is replaced by a whole value.
unsafe impl<T: MpiDatatype, F: FnMut(&T, &T) -> T> Combine for Combiner<T, F> {
    unsafe fn combine(&mut self, left: &[Byte], right: &mut [Byte]) -> Result<()> {
        let batch = BATCH_BYTES.next_multiple_of(size_of::<T>());
        for (left, right) in left.chunks(batch).zip(right.chunks_mut(batch)) {
            // SAFETY: the caller's promise, and a batch is whole elements.
            let operands = unsafe { aligned_copies([left, right], &mut self.copies) }
                .map_err(|fault| invalid::<T>("partial result", fault))?;
            combine_batch(operands, right, &mut self.combine);
            // A partial result travels on, and moving a value brings its padding along.
            if T::LAYOUT.needs_clearing() {
                // SAFETY: values have just been moved there.
                unsafe { T::LAYOUT.clear_padding(right) };
            }
        }
        Ok(())
    }
}

/// `operands` is the left ones and then the right ones.
#[inline]
fn combine_batch<T>(operands: &[T], results: &mut [Byte], combine: &mut impl FnMut(&T, &T) -> T) {
    let (lefts, rights) = operands.split_at(operands.len() / 2);
    let places = results.chunks_exact_mut(size_of::<T>());
    for ((left, right), place) in lefts.iter().zip(rights).zip(places) {
        move_into(place, combine(left, right));
    }
}

fn invalid<T: MpiDatatype>(role: &str, fault: Fault) -> Error {
    ArgumentKind::Value.error(format!(
        "the {role} of a reduction holds an invalid `{}`: {fault}; check the plain receives and \
         `unsafe` code that made it",
        T::LAYOUT.name()
    ))
}
