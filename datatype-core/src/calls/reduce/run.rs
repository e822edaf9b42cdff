//! One reduction: the ranks agree, MPI combines, and the result is checked.

use std::iter;

use mpi::topology::Communicator;

use super::operand::Reducible;
use crate::base::error::{ArgumentKind, Error, Fault, Result};
use crate::base::memory::{Byte, Written};
use crate::cells::pack::{
    accept, aligned_copies, bytes_of, cleared_copy, move_into, room_for, written_bytes,
};
use crate::engine::collective::{Collective, Reducer, Terms};
use crate::engine::ffi::Reach;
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
        mut combine: impl FnMut(&T, &T) -> T,
    ) -> Result<Option<Vec<T>>> {
        let Self { call, reach, commutative } = self;
        let len = values.len();
        let root = if let Reach::Root(root) = reach { root } else { 0 };
        let terms = Terms { call, fingerprint: T::LAYOUT.fingerprint(), root, len };
        let local = T::LAYOUT
            .refuse_opaque("reduced with a closure")
            .and_then(|()| {
                let (bytes, written) = written_bytes(values);
                T::LAYOUT.check_all(bytes, len, written).map_err(|it| invalid::<T>("operand", it))
            })
            .and_then(|()| Reducer::new(collective, size_of::<T>(), commutative));
        let operation = collective.agree::<T, _>(terms, local)?;

        let off_root = matches!(reach, Reach::Root(root) if root != collective.rank());
        let mut result = Vec::<T>::new();
        let mut copies = Vec::new();
        let mut combine = |left: &[Byte], right: &mut [Byte], written| {
            combine_all(left, right, written, &mut copies, &mut combine)
                .map_err(|fault| invalid::<T>("partial result", fault))
        };
        let (_, written) = written_bytes(values);
        let to = room_for(&mut result, if off_root { 0 } else { len });
        let round_bytes = ROUND_BYTES.next_multiple_of(size_of::<T>().max(1));
        let (mut rooms, mut written) = (to.chunks_mut(round_bytes), Some(written));
        // Values of no size leave nothing to combine.
        let moved = if size_of::<T>() == 0 { &[] } else { values };
        for operands in moved.chunks(round_bytes / size_of::<T>().max(1)) {
            let cleared = T::LAYOUT.needs_clearing().then(|| cleared_copy(iter::once(operands)));
            let operands = cleared.as_ref().map_or(bytes_of(operands), |cleared| cleared);
            written =
                operation.run(reach, operands, rooms.next().unwrap_or_default(), &mut combine)?;
        }
        let Some(written) = written.filter(|_| reach.includes(collective.rank())) else {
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
    written: Written,
    copies: &mut Vec<T>,
    combine: &mut impl FnMut(&T, &T) -> T,
) -> Result<(), Fault> {
    let batch = BATCH_BYTES.next_multiple_of(size_of::<T>());
    for (left, right) in left.chunks(batch).zip(right.chunks_mut(batch)) {
        let operands = aligned_copies([left, right], written, copies)?;
        let (lefts, rights) = operands.split_at(operands.len() / 2);
        let places = right.chunks_exact_mut(size_of::<T>());
        for ((left, right), place) in lefts.iter().zip(rights).zip(places) {
            move_into(place, combine(left, right));
        }
        // A partial result travels on, and moving a value brings its padding along.
        if T::LAYOUT.needs_clearing() {
            T::LAYOUT.clear_padding(right, written);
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
