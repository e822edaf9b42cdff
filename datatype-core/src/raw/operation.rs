//! Closures as MPI user operations.
//!
//! MPI passes a user operation no context but the datatype of the call. So each reduction commits
//! a datatype of its own, and the operation finds its closure by that handle.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::{iter, ptr};

use mpi::Rank;
use mpi::ffi::{MPI_Comm, MPI_Datatype, MPI_Op};
use mpi::raw::AsRaw;

use super::datatype::{Committed, Datatype, Member, predefined};
use super::group::Group;
use super::handle::{Handle, Owner};
use super::outcome::{abort, call, output};
use super::state::IS_REDUCING;
use crate::error::{ArgumentKind, Result};
use crate::layout::Scalar;

/// Longer operands are reduced in rounds. That bounds MPI's temporary buffers, and keeps its
/// counts and byte sizes within an `int`.
const ROUND_BYTES: usize = 16 << 20;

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

/// Given `left`, `right` and a count of elements, sets each right one to the combination of the
/// two. Both hold whole elements, at any alignment. An error says why the job must end.
pub(crate) type Combine<'f> = dyn FnMut(*const u8, *mut u8, usize) -> Result<(), String> + 'f;

/// A user operation for one reduction over a group.
pub(crate) struct Operation<'c> {
    group: Group<'c>,
    raw: MPI_Op,
    _owner: Owner,
    /// Plain bytes, padding included: MPI cuts the trailing padding of a struct datatype off its
    /// temporary buffers, and moves pieces more slowly than a block.
    element: Committed,
    element_size: usize,
}

impl<'c> Operation<'c> {
    pub(crate) fn new(group: Group<'c>, element_size: usize, commutative: bool) -> Result<Self> {
        let session = group.session;
        let bytes = Member { offset: 0, count: element_size, item: predefined(Scalar::U8).into() };
        let element = Datatype::structure(session, &[bytes])?.commit(session)?;
        // SAFETY: there is a session, and the call writes a new operation.
        unsafe {
            let raw = output(|new| call!(MPI_Op_create(Some(dispatch), commutative.into(), new)))?;
            let _owner = Owner::new(Handle::Operation(raw));
            Ok(Self { group, raw, _owner, element, element_size })
        }
    }

    /// Collective. Fills `result` on the ranks that `reach` includes.
    ///
    /// # Safety
    /// The ranks have agreed on `reach`, `len` and the element. `operand` is readable for `len`
    /// elements, and `result` is writable for as many, except off the root of a [`Reach::Root`].
    pub(crate) unsafe fn run(
        &self,
        reach: Reach,
        operand: *const u8,
        result: *mut u8,
        len: usize,
        combine: &mut Combine<'_>,
    ) -> Result<()> {
        if self.element_size == 0 {
            return Ok(());
        }
        let (datatype, op, comm) = (self.element.as_ref().as_raw(), self.raw, self.group.comm);
        let frame =
            Frame { datatype, comm, combine: RefCell::new(combine), outer: INNERMOST.get() };
        let round = ROUND_BYTES.div_ceil(self.element_size);
        INNERMOST.set((&raw const frame).cast());
        IS_REDUCING.set(true);
        // Nothing unwinds from here to the end, so the frame is unlinked before it goes.
        let outcome = (0..len).step_by(round).try_for_each(|first| {
            let (offset, count) = (first * self.element_size, round.min(len - first) as c_int);
            let from = operand.wrapping_add(offset).cast();
            let to = result.wrapping_add(offset).cast();
            // SAFETY: the caller's promise; this round's elements are among the `len`.
            unsafe {
                match reach {
                    Reach::All => call!(MPI_Allreduce(from, to, count, datatype, op, comm)),
                    Reach::Root(root) => {
                        let to = if root == self.group.rank { to } else { ptr::null_mut() };
                        call!(MPI_Reduce(from, to, count, datatype, op, root, comm))
                    }
                    Reach::InclusivePrefix => call!(MPI_Scan(from, to, count, datatype, op, comm)),
                    Reach::ExclusivePrefix => {
                        call!(MPI_Exscan(from, to, count, datatype, op, comm))
                    }
                }
            }
        });
        INNERMOST.set(frame.outer);
        IS_REDUCING.set(!frame.outer.is_null());
        outcome
    }
}

impl Group<'_> {
    /// Fails inside the closure of a reduction over this same group.
    pub(crate) fn refuse_reentry(self) -> Result<()> {
        if with_frame(|frame| frame.comm == self.comm, |_| ()).is_none() {
            return Ok(());
        }
        Err(ArgumentKind::NestedCollective.error(
            "a reduction's closure started a reduction on the same communicator, which the other \
             ranks cannot join; move it out of the closure",
        ))
    }
}

/// A reduction that this thread is inside.
struct Frame<'f> {
    datatype: MPI_Datatype,
    comm: MPI_Comm,
    combine: RefCell<&'f mut Combine<'f>>,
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
/// it is only ever looked for among this thread's own.
unsafe extern "C" fn dispatch(
    left: *mut c_void,
    right: *mut c_void,
    count: *mut c_int,
    datatype: *mut MPI_Datatype,
) {
    // SAFETY: MPI passes a count, and the datatype that was given to the reduction.
    let (count, datatype) = unsafe { (*count as usize, *datatype) };
    let combine = |frame: &Frame<'_>| frame.combine.borrow_mut()(left.cast(), right.cast(), count);
    let combine = AssertUnwindSafe(|| with_frame(|frame| frame.datatype == datatype, combine));
    match panic::catch_unwind(combine) {
        Ok(Some(Ok(()))) => {}
        Ok(Some(Err(reason))) => abort(&reason),
        Ok(None) => abort(
            "MPI ran a reduction's closure on another thread than its caller's; configure MPI not \
             to run blocking collectives as non-blocking ones",
        ),
        Err(panic) => abort(&format!("a reduction's closure panicked: {}", message_of(&*panic))),
    }
}

fn message_of(panic: &(dyn Any + Send)) -> &str {
    let formatted = || panic.downcast_ref().map(String::as_str);
    panic.downcast_ref().copied().or_else(formatted).unwrap_or("(no message)")
}
