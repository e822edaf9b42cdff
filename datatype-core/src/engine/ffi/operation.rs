//! Closures as MPI user operations.
//!
//! MPI passes a user operation no context but the datatype of the call. So each communicator has
//! datatypes of its own, and the operation finds its closure by that handle.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;
use std::{iter, ptr, slice};

use mpi::Rank;
use mpi::datatype::DatatypeRef;
use mpi::ffi::{MPI_Comm, MPI_Datatype, MPI_Op};
use mpi::raw::AsRaw;

use super::communicator::Comm;
use crate::base::error::{Result, panic_message};
use crate::base::memory::Byte;
use crate::base::watch::count_sent;
use crate::runtime::ffi::Member;
use crate::runtime::ffi::in_callback;
use crate::runtime::ffi::{Closing, Permit};
use crate::runtime::ffi::{Committed, Datatype, int_count, predefined};
use crate::runtime::ffi::{Handle, Owned};
use crate::runtime::ffi::{abort, call};
use crate::types::layout::Scalar;

/// Whose values are combined, and who gets the result.
#[derive(Clone, Copy)]
pub(crate) enum Reach {
    All,
    Root(Rank),
    InclusivePrefix,
    ExclusivePrefix,
}

impl Reach {
    pub(crate) fn includes(self, rank: Rank) -> bool {
        match self {
            Self::All | Self::InclusivePrefix => true,
            Self::Root(root) => rank == root,
            Self::ExclusivePrefix => rank > 0,
        }
    }
}

/// What a reduction does with the elements of one type.
///
/// # Safety
/// When `combine` succeeds, `right` is again such elements.
pub(crate) unsafe trait Combine {
    /// Sets each right element to its combination with the left one. An error says why the job must
    /// end.
    ///
    /// # Safety
    /// Both sides are equally many whole elements, at any alignment, and initialised but for their
    /// padding.
    unsafe fn combine(&mut self, left: &[Byte], right: &mut [Byte]) -> Result<()>;
}

/// The handles for the reductions on one communicator. Each is made when it is first needed.
#[derive(Default)]
pub(crate) struct Operations {
    in_rank_order: OnceLock<Owned<MPI_Op>>,
    commutative: OnceLock<Owned<MPI_Op>>,
    /// A program has few sizes, and the first is that of most agreements.
    elements: OnceLock<Box<Element>>,
}

/// One in a list that only grows.
struct Element {
    size: usize,
    /// Plain bytes, padding included: MPI cuts the trailing padding of a struct datatype off its
    /// temporary buffers, and moves pieces more slowly than a block.
    datatype: Committed,
    next: OnceLock<Box<Element>>,
}

impl Operations {
    #[inline(always)]
    pub(crate) fn get<'c>(
        &'c self,
        comm: Comm<'c>,
        element_size: usize,
        commutative: bool,
    ) -> Result<Operation<'c>> {
        let mut place = &self.elements;
        let element = loop {
            let element = get_or_create(place, || create_element(comm.permit(), element_size))?;
            if element.size == element_size {
                break element.datatype.get();
            }
            place = &element.next;
        };
        let place = if commutative { &self.commutative } else { &self.in_rank_order };
        let handle = get_or_create(place, || create_operation(comm.permit(), commutative))?.raw();
        Ok(Operation { comm, handle, element, element_size })
    }
}

#[inline(always)]
fn get_or_create<T>(place: &OnceLock<T>, create: impl FnOnce() -> Result<T>) -> Result<&T> {
    match place.get() {
        Some(known) => Ok(known),
        None => create().map(|new| place.get_or_init(|| new)),
    }
}

#[cold]
fn create_element(permit: Permit, size: usize) -> Result<Box<Element>> {
    let bytes = Member::new(0, size, predefined(Scalar::U8));
    let datatype = Datatype::structure(permit, &[bytes])?.commit(permit)?;
    Ok(Box::new(Element { size, datatype, next: OnceLock::new() }))
}

#[cold]
fn create_operation(permit: Permit, commutative: bool) -> Result<Owned<MPI_Op>> {
    // SAFETY: the call writes a new operation.
    unsafe {
        Owned::create(permit, Handle::Operation, |new| {
            call!(MPI_Op_create(Some(dispatch), commutative.into(), new))
        })
    }
}

/// A user operation on elements of one size. It borrows its handles from the [`Operations`].
pub(crate) struct Operation<'c> {
    comm: Comm<'c>,
    handle: MPI_Op,
    element: DatatypeRef<'c>,
    element_size: usize,
}

impl Operation<'_> {
    /// Collective, on the terms of [`Comm`]. Fills `result`, which is as long as `operand` except
    /// off the root of a [`Reach::Root`], on the ranks that `reach` includes.
    ///
    /// # Safety
    /// `combine` is for elements of this operation's size, and `operand` is fit to be one of its sides.
    #[inline]
    pub(crate) unsafe fn run(
        &self,
        reach: Reach,
        operand: &[Byte],
        result: &mut [Byte],
        combine: &mut dyn Combine,
    ) -> Result<()> {
        let (datatype, op, comm) = (self.element.as_raw(), self.handle, self.comm.raw());
        let (element_size, count) =
            (self.element_size, int_count(operand.len() / self.element_size)?);
        let off_root = matches!(reach, Reach::Root(root) if root != self.comm.rank());
        assert!(off_root || result.len() == operand.len());
        count_sent(operand.len());
        let from = operand.as_ptr().cast();
        let to = if off_root { ptr::null_mut() } else { result.as_mut_ptr().cast() };
        let (combine, outer) = (RefCell::new(combine), INNERMOST.get());
        let frame = Frame { datatype, element_size, combine, outer };
        INNERMOST.set((&raw const frame).cast());
        // SAFETY: both sides hold `count` elements. Nothing unwinds from here to the end, so the
        // frame is unlinked before it goes.
        let outcome = self.comm.while_reducing(|| unsafe {
            match reach {
                Reach::All => call!(MPI_Allreduce(from, to, count, datatype, op, comm)),
                Reach::Root(root) => call!(MPI_Reduce(from, to, count, datatype, op, root, comm)),
                Reach::InclusivePrefix => call!(MPI_Scan(from, to, count, datatype, op, comm)),
                Reach::ExclusivePrefix => call!(MPI_Exscan(from, to, count, datatype, op, comm)),
            }
        });
        INNERMOST.set(outer);
        outcome
    }
}

thread_local! {
    /// The communicators of the reductions whose closures this thread may be inside.
    static REDUCING: RefCell<Vec<MPI_Comm>> = const { RefCell::new(Vec::new()) };
}

fn refuse_to_finalize_while_reducing(_: Permit) {
    if REDUCING.try_with(|comms| !comms.borrow().is_empty()) == Ok(true) {
        abort("a reduction's closure finalized MPI; drop the `Universe` after the reduction");
    }
}

impl Comm<'_> {
    /// `None` outside any reduction's closure. Inside, whether such a reduction has another rank
    /// of this communicator too.
    #[inline]
    pub(crate) fn overlaps_reduction(self) -> Option<bool> {
        let overlaps = |outer: &_| self.ranks_in_common(*outer) != Ok(1);
        REDUCING
            .try_with(|comms| {
                let comms = comms.borrow();
                (!comms.is_empty()).then(|| comms.iter().any(overlaps))
            })
            .ok()?
    }

    /// Runs `work`, which may call the closure of a reduction over this communicator.
    #[inline(always)]
    pub(crate) fn while_reducing<R>(self, work: impl FnOnce() -> R) -> R {
        struct Leave;

        impl Drop for Leave {
            fn drop(&mut self) {
                _ = REDUCING.try_with(|comms| comms.borrow_mut().pop());
            }
        }

        self.permit().close_at_finalize(Closing::Reductions, refuse_to_finalize_while_reducing);
        _ = REDUCING.try_with(|comms| comms.borrow_mut().push(self.raw()));
        let _leave = Leave;
        work()
    }
}

/// A reduction that this thread is inside.
struct Frame<'f> {
    datatype: MPI_Datatype,
    element_size: usize,
    combine: RefCell<&'f mut dyn Combine>,
    outer: *const Frame<'static>,
}

thread_local! {
    static INNERMOST: Cell<*const Frame<'static>> = const { Cell::new(ptr::null()) };
}

fn with_frame<R>(
    wanted: impl Fn(&Frame<'_>) -> bool,
    then: impl FnOnce(&Frame<'_>) -> R,
) -> Option<R> {
    // SAFETY: a frame is linked only while its `run` is further up this thread's stack. The
    // closures work for any lifetime, so they cannot keep it.
    let frame = |link: *const Frame<'static>| unsafe { link.as_ref() };
    iter::successors(frame(INNERMOST.get()), |inner| frame(inner.outer))
        .find(|frame| wanted(frame))
        .map(then)
}

/// The standard does not say which thread runs an operation. The closure need not be `Send`, so
/// it is only ever looked for among this thread's own. Where other threads may be inside MPI,
/// `collective::reduction` makes no operation.
unsafe extern "C" fn dispatch(
    left: *mut c_void,
    right: *mut c_void,
    count: *mut c_int,
    datatype: *mut MPI_Datatype,
) {
    // SAFETY: MPI passes a count, and the datatype that was given to the reduction.
    let (count, datatype) = unsafe { (*count as usize, *datatype) };
    let combine = |frame: &Frame<'_>| {
        let bytes = count * frame.element_size;
        // SAFETY: MPI passes two separate runs of `count` elements, and lets us change the right.
        // Each is an operand or an earlier result.
        unsafe {
            let right = slice::from_raw_parts_mut(right.cast(), bytes);
            frame.combine.borrow_mut().combine(slice::from_raw_parts(left.cast(), bytes), right)
        }
    };
    if count == 0 {
        return;
    }
    let is_called = |frame: &Frame<'_>| frame.datatype == datatype;
    if with_frame(is_called, |frame| in_callback(|| combine_or_abort(|| combine(frame)))).is_none()
    {
        abort(
            "MPI ran a reduction's closure on another thread than its caller's, although the \
             threading level has no other thread inside MPI; ask for `Threading::Multiple`",
        );
    }
}

/// Runs a reduction's closure. The other ranks are waiting for its result, so a failure ends the job.
pub(crate) fn combine_or_abort(combine: impl FnOnce() -> Result<()>) {
    match panic::catch_unwind(AssertUnwindSafe(combine)) {
        Ok(Ok(())) => {}
        Ok(Err(error)) => abort(&error.to_string()),
        Err(panic) => abort(&format!("a reduction's closure panicked: {}", panic_message(&*panic))),
    }
}
