//! A communicator that can be moved to a thread.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use mpi::topology::{Communicator, SimpleCommunicator};

use crate::base::error::{ArgumentKind, Result};
use crate::base::watch::Watch;
use crate::engine::collective::{Collective, Terms};
use crate::engine::ffi::MovableComm;
use crate::runtime::ffi::threads_may_overlap;

/// A duplicate of a communicator, for one thread. It is `Send` on every MPI, which the `mpi` crate's
/// communicators are only on some.
///
/// It dereferences to one of those, so pass `&*comm` where one is wanted. Its messages and collectives
/// never meet those of another thread's. It borrows the original, so that a thread which has it
/// ends before [`run`](crate::run) finalizes MPI.
///
/// ```
/// use mpi_datatype::mpi::{Threading, traits::*};
/// use mpi_datatype::prelude::*;
///
/// mpi_datatype::run_with_threading(Threading::Multiple, |world| {
///     std::thread::scope(|scope| {
///         let mut workers = Vec::new();
///         for number in 0..4_u64 {
///             let comm = ThreadCommunicator::duplicate(world)?;
///             workers.push(scope.spawn(move || comm.all_reduce_with(&number, |a, b| a + b)));
///         }
///         for (number, worker) in (0..).zip(workers) {
///             assert_eq!(worker.join().unwrap()?, number * world.size() as u64);
///         }
///         Ok(())
///     })
/// });
/// ```
///
/// ```compile_fail,E0521
/// # use mpi_datatype::{ThreadCommunicator, mpi::{Threading, traits::*}};
/// mpi_datatype::run_with_threading(Threading::Multiple, |world| {
///     let comm = ThreadCommunicator::duplicate(world)?;
///     std::thread::spawn(move || comm.barrier()); // It could outlive MPI.
///     Ok(())
/// });
/// ```
pub struct ThreadCommunicator<'c> {
    comm: MovableComm,
    /// Two threads' collectives on it would overlap.
    _not_sync: PhantomData<Cell<()>>,
    _original: PhantomData<&'c ()>,
}

impl<'c> ThreadCommunicator<'c> {
    /// Collective. Threads talk to those on other ranks that have the duplicate from the same call.
    ///
    /// # Errors
    /// On every rank, unless all run with `Threading::Multiple`.
    #[track_caller]
    pub fn duplicate<C: Communicator + ?Sized>(comm: &'c C) -> Result<Self> {
        const CALL: &str = "ThreadCommunicator::duplicate";
        let _watch = Watch::begin(CALL);
        let terms = Terms { call: CALL, fingerprint: 0, root: 0, len: 0 };
        let comm = Collective::run::<Self, _>(comm, |collective| {
            collective.agree::<Self, _>(terms, check_threading())?;
            let private = **collective;
            MovableComm::new(private.permit(), private.duplicate()?)
        })?;
        // The first collective makes a hidden duplicate, and on Open MPI two threads that do so at once
        // can wait for each other for ever.
        Collective::run::<Self, _>(comm.get(), |first| first.agree::<Self, _>(terms, Ok(())))?;
        Ok(Self { comm, _not_sync: PhantomData, _original: PhantomData })
    }
}

fn check_threading() -> Result<()> {
    if threads_may_overlap() {
        return Ok(());
    }
    Err(ArgumentKind::Communicator.error(
        "a `ThreadCommunicator` needs MPI to allow calls from several threads at once; start it with \
         `run_with_threading(Threading::Multiple, ..)`",
    ))
}

impl Deref for ThreadCommunicator<'_> {
    type Target = SimpleCommunicator;

    fn deref(&self) -> &SimpleCommunicator {
        self.comm.get()
    }
}

impl fmt::Debug for ThreadCommunicator<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadCommunicator").finish_non_exhaustive()
    }
}
