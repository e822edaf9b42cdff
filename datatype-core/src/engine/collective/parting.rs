//! A last meeting of the world at finalize, for a library that would otherwise leave senders waiting.
//!
//! The world may have ranks in C, which would never come. So it meets only after a collective that has
//! shown all its ranks to be this crate's.

use mpi::topology::SimpleCommunicator;

use crate::engine::ffi::Comm;
use crate::runtime::ffi::{Closing, Permit, Quirk};

/// For when all ranks of `comm` have joined its first collective.
pub(super) fn note_meeting(comm: Comm<'_>) {
    if Quirk::StrandsSendersAtFinalize.applies() && comm.spans_world() {
        comm.permit().close_at_finalize(Closing::World, part);
    }
}

/// Keeps MPI moving until every rank has come to finalize, and so has completed its sends.
fn part(_: Permit) {
    let world = SimpleCommunicator::world();
    // It does not block, so it matches no blocking collective of a rank that has yet to come.
    _ = Comm::of::<()>(&world).and_then(|world| world.max_polling([0], || Ok(())));
}
