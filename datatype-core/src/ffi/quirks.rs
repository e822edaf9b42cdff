//! Faults of particular MPI libraries, which we must allow for to give a right answer. What changes
//! only speed is in `tuning`.
//!
//! Each [`Quirk`] is assumed of every library that is not known to be free of it. These are allowed
//! for everywhere, since that costs nothing:
//!
//! | Library | Symptom | Allowed for by | Test |
//! |---|---|---|---|
//! | Intel MPI | our reduction of more than 32 bytes would spoil the user's broadcast | [`BALLOT_WORDS`] | `faults` |
//! | Open MPI | an empty slice of bytes has the address of `MPI_IN_PLACE` | [`buffer_address`] | `selection::tiles` |
//! | Open MPI | a stride of -1 byte is taken for the item's extent | `Datatype::strided` | `selection::model` |
//! | Open MPI 4 | adjacent blocks of a struct are added up in an `int` | `Datatype::structure` | `large` |
//! | Open MPI | a null callback for copying attributes aborts | `on_free` | every test |
//! | Open MPI | a broadcast goes wrong if ranks describe the same bytes differently | `collective::broadcast` | `messages::collectives` |
//! | several | `MPI_MAX` misorders unsigned integers | `Comm::max` | `messages::collectives` |
//! | all | an operation's buffers are misaligned, and lack a struct's last padding | `Operation` | `reduce::results` |

use std::ffi::c_void;

use super::library::Library;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Quirk {
    /// Open MPI 4 and 5 write all of a long message into a contiguous receive that is too short for
    /// it. A datatype with a gap stops that. Tested in `faults`.
    OverrunsPostedReceives,
    /// Open MPI 4's `MPI_Alltoall` lays small shares out by the sender's datatype, from 16 ranks.
    /// That is harmless only if neither side has gaps. Tested in `selection::tiles` and `faults`.
    MixesUpAllToAllDatatypes,
    /// MPICH 4.0 over UCX reports a truncation if a contiguous sender's fragment ends inside a
    /// number that the receiver scatters, as it may when numbers of several sizes lie side by side.
    /// Tested in `selection::signature` and `selection::joined`.
    NeedsWholeNumbers,
    /// In Intel MPI 2021.16 to 2021.19, a rank that goes from an `MPI_Bcast` into a reduction of
    /// more than 32 bytes overwrites what slower ranks still read. Anything that synchronises in
    /// between stops that. Tested in `faults`.
    ReductionSpoilsBroadcast,
    /// Intel MPI commits a struct by listing every block in it, and an axis of 2^31 blocks or more
    /// takes a struct. That list would exhaust memory. Tested in `faults`.
    ListsEveryBlock,
    /// When a collective write of Open MPI's own MPI-IO fails, it hangs or reports success. An
    /// independent one reports success too, but with a true count. Tested in `npy::faults`.
    #[cfg(feature = "npy")]
    MishandlesFailedWrites,
    /// A collective read of Open MPI's own MPI-IO delivers wrong bytes if the ranks' parts of the
    /// file overlap. Tested in `npy::blocks`.
    #[cfg(feature = "npy")]
    MixesUpOverlappingReads,
    /// Open MPI's `MPI_File_open` copies the path into a buffer of 256 bytes, and aborts if it does
    /// not fit. Tested in `npy::paths`.
    #[cfg(feature = "npy")]
    OverflowsOnLongPaths,
}

impl Quirk {
    #[inline]
    pub(crate) fn applies(self) -> bool {
        self.applies_to(Library::current())
    }

    #[inline]
    fn applies_to(self, Library { is_mpich, release }: Library) -> bool {
        let Some(release) = release else { return true };
        match self {
            Self::OverrunsPostedReceives => !is_mpich,
            Self::MixesUpAllToAllDatatypes => !is_mpich && release == 4,
            Self::NeedsWholeNumbers => is_mpich && release == 4,
            Self::ReductionSpoilsBroadcast | Self::ListsEveryBlock => false,
            #[cfg(feature = "npy")]
            Self::MishandlesFailedWrites
            | Self::MixesUpOverlappingReads
            | Self::OverflowsOnLongPaths => !is_mpich,
        }
    }
}

/// The most words that our own `MPI_Allreduce` may have.
pub(crate) const BALLOT_WORDS: usize = 4;

/// `start`, as MPI is to be given it.
#[inline]
pub(crate) fn buffer_address(start: *const u8) -> *mut c_void {
    if start.addr() == 1 { std::ptr::dangling_mut::<u64>().cast() } else { start.cast_mut().cast() }
}

#[cfg(test)]
mod tests {
    use super::Quirk::*;
    use super::*;

    #[test]
    fn libraries_are_told_by_their_version_strings() {
        let guards = |is_mpich, version| {
            [OverrunsPostedReceives, MixesUpAllToAllDatatypes, NeedsWholeNumbers]
                .map(|quirk| quirk.applies_to(Library::named(is_mpich, version)))
        };
        assert_eq!(guards(false, "Open MPI v4.1.4, package: Debian"), [true, true, false]);
        assert_eq!(guards(false, "Open MPI v5.0.11"), [true, false, false]);
        assert_eq!(guards(true, "MPICH Version:\t4.0.2\nMPICH Release"), [false, false, true]);
        assert_eq!(guards(true, "MPICH Version:      5.0.2\n"), [false; 3]);
        assert_eq!(guards(true, "Intel(R) MPI Library 2021.9"), [true; 3]);
        for derived in ["Open MPI v10.3", "FUJITSU MPI Library 4.0.0", "MPICH Version: 5.0"] {
            assert_eq!(guards(false, derived), [true; 3]);
        }
    }
}
