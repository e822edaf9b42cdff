//! One reduction: the ranks agree, MPI combines, and the result is checked. A small operand is
//! combined in the agreement's own round.

use std::mem::ManuallyDrop;
use std::{iter, slice};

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

/// MPI's buffers are checked, and copied if they are misaligned, in batches that stay in cache.
const BATCH_BYTES: usize = 4 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Reduction {
    /// The name of the public method.
    pub(crate) call: &'static str,
    pub(crate) reach: Reach,
    pub(crate) commutative: bool,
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
            let values = Ok(operand.elements());
            Ok(self.agree_and_run::<V::Element, _>(collective, values, combine)?.map(V::output))
        })
    }

    /// `values` is an error if this rank's arguments are bad. The ranks agree on the type `Named`,
    /// which with the call must determine `T`.
    #[inline]
    pub(crate) fn agree_and_run<Named: MpiDatatype, T: MpiDatatype>(
        self,
        collective: &Collective<'_>,
        values: Result<&[T]>,
        combine: impl FnMut(&T, &T) -> T,
    ) -> Result<Option<Vec<T>>> {
        let len = values.as_ref().map_or(0, |values| values.len());
        let root = if let Reach::Root(root) = self.reach { root } else { 0 };
        // Ranks that combine different types must never take each other's bytes.
        let fingerprint = Named::LAYOUT.fingerprint().rotate_left(1) ^ T::LAYOUT.fingerprint();
        let terms = Terms { call: self.call, fingerprint, root, len };
        let values =
            T::LAYOUT.refuse_opaque("reduced with a closure").and(values).and_then(|values| {
                check_values(values)
                    .map(|()| values)
                    .map_err(|fault| invalid::<T>("operand", fault))
            });
        let is_scan = matches!(self.reach, Reach::InclusivePrefix | Reach::ExclusivePrefix);
        match values {
            Ok(values) if !is_scan && collective.can_carry(size_of_val(values)) => {
                let cleared = T::LAYOUT.needs_clearing().then(|| cleared_copy(iter::once(values)));
                let operand = cleared.as_ref().map_or(bytes_of(values), |cleared| cleared);
                let mut result = Vec::with_capacity(len);
                let room = room_for(&mut result, len);
                let mut combiner = Combiner { combine, copies: Vec::new() };
                // SAFETY: the terms have `T` and the length, and the operand is so many values. The
                // call fills the room.
                unsafe {
                    collective.agree_and_reduce::<Named>(terms, operand, room, &mut combiner)?;
                    self.finish(collective, result, len)
                }
            }
            _ => self.run_agreed(collective, collective.agree::<Named, _>(terms, values)?, combine),
        }
    }

    /// For ranks that have agreed on a call in which all pass equally many values of `T`.
    pub(super) fn run_agreed<T: MpiDatatype>(
        self,
        collective: &Collective<'_>,
        values: &[T],
        combine: impl FnMut(&T, &T) -> T,
    ) -> Result<Option<Vec<T>>> {
        let Self { reach, commutative, .. } = self;
        let off_root = matches!(reach, Reach::Root(root) if root != collective.rank());
        let mut result = Vec::<T>::new();
        let mut combiner = Combiner { combine, copies: Vec::new() };
        let to = room_for(&mut result, if off_root { 0 } else { values.len() });
        let round_bytes = ROUND_BYTES.next_multiple_of(size_of::<T>().max(1));
        let mut rooms = to.chunks_mut(round_bytes);
        // Values of no size leave nothing to combine.
        let moved = if size_of::<T>() == 0 { &[] } else { values };
        for operands in moved.chunks(round_bytes / size_of::<T>().max(1)) {
            let reducer = Reducer::new(collective, size_of::<T>(), commutative)?;
            let cleared = T::LAYOUT.needs_clearing().then(|| cleared_copy(iter::once(operands)));
            let operands = cleared.as_ref().map_or(bytes_of(operands), |cleared| cleared);
            let room = rooms.next().unwrap_or_default();
            // SAFETY: the operands are whole values of `T`, which the reducer and combiner are for.
            unsafe { reducer.run(reach, operands, room, &mut combiner) }?;
        }
        // SAFETY: the rounds have filled the room on the ranks that they reach.
        unsafe { self.finish(collective, result, values.len()) }
    }

    /// # Safety
    /// If the reduction reaches this rank, it has written `len` elements to the room of `result`.
    #[inline(always)]
    unsafe fn finish<T: MpiDatatype>(
        self,
        collective: &Collective<'_>,
        mut result: Vec<T>,
        len: usize,
    ) -> Result<Option<Vec<T>>> {
        if !self.reach.includes(collective.rank()) {
            return Ok(None);
        }
        // SAFETY: the caller's promise.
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
            unsafe {
                match left.as_ptr().cast::<T>().is_aligned()
                    && right.as_ptr().cast::<T>().is_aligned()
                {
                    true => combine_in_place(left, right, &mut self.combine),
                    false => aligned_copies([left, right], &mut self.copies)
                        .map(|operands| combine_batch(operands, right, &mut self.combine)),
                }
            }
            .map_err(|fault| invalid::<T>("partial result", fault))?;
            // A partial result travels on, and moving a value brings its padding along.
            if T::LAYOUT.needs_clearing() {
                // SAFETY: values have just been moved there.
                unsafe { T::LAYOUT.clear_padding(right) };
            }
        }
        Ok(())
    }
}

/// # Safety
/// Both sides are aligned, and equally many values that are initialised but for their padding.
#[inline]
unsafe fn combine_in_place<T: MpiDatatype>(
    left: &[Byte],
    right: &mut [Byte],
    combine: &mut impl FnMut(&T, &T) -> T,
) -> Result<(), Fault> {
    let len = left.len() / size_of::<T>();
    // SAFETY: the caller's promise, and valid bytes of a datatype are values.
    let (lefts, rights) = unsafe {
        for side in [left, &*right].into_iter().filter(|_| T::LAYOUT.has_invalid_values()) {
            T::LAYOUT.find_invalid(side, len).map_or(Ok(()), |(_, fault)| Err(fault))?;
        }
        let rights = slice::from_raw_parts_mut(right.as_mut_ptr().cast::<ManuallyDrop<T>>(), len);
        (slice::from_raw_parts(left.as_ptr().cast::<T>(), len), rights)
    };
    for (left, right) in lefts.iter().zip(rights) {
        *right = ManuallyDrop::new(combine(left, right));
    }
    Ok(())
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
