//! Faults of particular MPI libraries, which we must allow for to give a right answer. What changes
//! only speed is no quirk.
//!
//! A [`Quirk`] is assumed of all untested releases and derivatives of the library that has it, and of
//! any library of unknown descent. These are allowed for everywhere, since that costs nothing:
//!
//! | Library | Symptom | Allowed for by | Test |
//! |---|---|---|---|
//! | Intel MPI | a built-in reduction of more than 32 bytes spoils the broadcast before it | [`BALLOT_WORDS`]; a longer ballot has a user operation, on the duplicate | `faults` |
//! | Open MPI | an empty slice of bytes has the address of `MPI_IN_PLACE` | [`buffer_address`] | `selection::tiles` |
//! | Open MPI | a stride of -1 byte is taken for the item's extent | `Datatype::strided` | `selection::model` |
//! | Open MPI 4 | adjacent blocks of a struct are added up in an `int` | `Datatype::structure` | `large` |
//! | Open MPI | a null callback for copying attributes aborts | `on_free` | every test |
//! | Open MPI | a broadcast goes wrong if ranks describe the same bytes differently | `collective::broadcast` | `messages::collectives` |
//! | Open MPI over UCX or libfabric | a cancelled receive has the count of an earlier one | `Request::arrival` | `faults::transports` |
//! | several | `MPI_MAX` misorders unsigned integers | `Comm::max` | `messages::collectives` |
//! | all | an operation's buffers are misaligned, and lack a struct's last padding | `Operation` | `reduce::results` |

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::library::{Family, Library};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Quirk {
    /// Open MPI 4 and 5 write all of a long message into a contiguous receive that is too short for
    /// it. A datatype with a gap stops that. Tested in `faults`.
    OverrunsPostedReceives,
    /// Over libfabric, Open MPI's `MPI_Mrecv` reports success without filling a datatype that has
    /// gaps, and Open MPI 4's never acknowledges a synchronous send. Tested in `faults::transports`.
    MishandlesMatchedReceives,
    /// Over libfabric, the status of a truncated receive has a stale count and no error, and the
    /// connection may be lost. Only a wait tells. Tested in `faults::too_long`.
    HidesTruncation,
    /// Over libfabric, Open MPI 4 never frees a datatype that `MPI_Isend` was given. It packs such a
    /// message into a new buffer anyway, so packing it ourselves costs nothing. Tested in `memory`.
    LeaksSentDatatypes,
    /// Over libfabric, `MPI_Irecv` waits while 2,048 receives are posted. Tested in `exchange::drops`.
    LimitsPostedReceives,
    /// Open MPI 4's `MPI_Alltoall` lays small shares out by the sender's datatype, from 16 ranks.
    /// That is harmless only if neither side has gaps. Tested in `selection::tiles` and `faults`.
    MixesUpAllToAllDatatypes,
    /// MPICH 4.0 over UCX reports a truncation if a contiguous sender's fragment ends inside a
    /// number that the receiver scatters, as it may when numbers of several sizes lie side by side.
    /// Tested in `selection::signature` and `selection::joined`.
    NeedsWholeNumbers,
    /// MPICH 5 over UCX stops moving messages as it begins to finalize. A rank that has just received
    /// over 64 long ones may not have acknowledged all, and their senders wait for ever. Tested in `faults`.
    StrandsSendersAtFinalize,
    /// In Intel MPI 2021.16 to 2021.19, a rank that goes from an `MPI_Bcast` into a reduction of
    /// more than 32 bytes overwrites what slower ranks still read. Anything that synchronises in
    /// between stops that. On 2021.18 it takes a built-in operation and the same communicator.
    /// Tested in `faults`.
    ReductionSpoilsBroadcast,
    /// Intel MPI commits a struct by listing every block in it, and an axis of 2^31 blocks or more
    /// takes a struct. That list would exhaust memory. Tested in `faults`.
    ListsEveryBlock,
}

/// Open MPI's name does not tell its transport, but the first of libfabric's quirks does, which
/// `self_test` tries at the start.
static IS_OVER_LIBFABRIC: AtomicBool = AtomicBool::new(false);

/// Only before any thread has a `Permit`.
pub(super) fn note_libfabric() {
    IS_OVER_LIBFABRIC.store(true, Relaxed);
}

impl Quirk {
    #[inline(always)]
    pub(crate) fn applies(self) -> bool {
        match self {
            Self::MishandlesMatchedReceives
            | Self::LeaksSentDatatypes
            | Self::HidesTruncation
            | Self::LimitsPostedReceives => IS_OVER_LIBFABRIC.load(Relaxed),
            // libfabric is given the length of the buffer, and keeps to it.
            Self::OverrunsPostedReceives if IS_OVER_LIBFABRIC.load(Relaxed) => false,
            _ => self.applies_to(Library::current()),
        }
    }

    #[inline]
    fn applies_to(self, Library { family, release, .. }: Library) -> bool {
        let is_open_mpi = matches!(family, Family::OpenMpi | Family::Unknown);
        let is_mpich = family != Family::OpenMpi;
        let is_intel = matches!(family, Family::Intel | Family::Unknown);
        let may_be_version_4 = release != Some(5);
        match self {
            Self::MishandlesMatchedReceives
            | Self::LeaksSentDatatypes
            | Self::HidesTruncation
            | Self::LimitsPostedReceives => false,
            // A wrong guess would write out of bounds, so only a tested MPICH goes without.
            Self::OverrunsPostedReceives => is_open_mpi || release.is_none(),
            Self::MixesUpAllToAllDatatypes => (is_open_mpi || is_intel) && may_be_version_4,
            Self::NeedsWholeNumbers => is_mpich && may_be_version_4,
            Self::StrandsSendersAtFinalize => is_mpich && release != Some(4),
            Self::ReductionSpoilsBroadcast | Self::ListsEveryBlock => is_intel,
        }
    }
}

/// The most words that our own `MPI_Allreduce` may have with a built-in operation.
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

    const POINTERS: bool = false;
    const INTEGERS: bool = true;

    fn guards(version: &str, handles: bool) -> [bool; 4] {
        [OverrunsPostedReceives, MixesUpAllToAllDatatypes, NeedsWholeNumbers, ListsEveryBlock]
            .map(|quirk| quirk.applies_to(Library::named(version, handles)))
    }

    #[test]
    fn a_tested_release_has_its_own_quirks() {
        assert_eq!(guards("Open MPI v4.1.4, package", POINTERS), [true, true, false, false]);
        assert_eq!(guards("Open MPI v5.0.11", POINTERS), [true, false, false, false]);
        assert_eq!(guards("MPICH Version:\t4.0.2\nMPICH", INTEGERS), [false, false, true, false]);
        assert_eq!(guards("MPICH Version:      5.0.2\n", INTEGERS), [false; 4]);
    }

    #[test]
    fn the_standard_abi_does_not_hide_a_library() {
        assert_eq!(guards("MPICH Version:      5.0.2\n", POINTERS), [false; 4]);
        for version in ["MPICH Version:      5.0.2\n", "Intel(R) MPI Library 2021.18"] {
            assert!(Library::named(version, POINTERS).is_mpich());
        }
    }

    #[test]
    fn a_derivative_has_every_quirk_of_its_family_and_none_of_intels() {
        for version in [
            "MPI VERSION    : CRAY MPICH version 8.1.28.2 (ANL base 3.4a2)\n",
            "MVAPICH2 Version      :\t2.3.7\n",
            "MVAPICH Version:\t4.0\n",
            "MPICH Version:\t3.4.3\n",
        ] {
            assert_eq!(guards(version, INTEGERS), [true, false, true, false], "{version}");
        }
        for version in ["Open MPI v10.3", "Open MPI v6.0.0"] {
            assert_eq!(guards(version, POINTERS), [true, true, false, false], "{version}");
        }
    }

    #[test]
    fn any_other_library_has_them_all() {
        assert_eq!(guards("Intel(R) MPI Library 2021.9", INTEGERS), [true; 4]);
        assert_eq!(guards("FUJITSU MPI Library 4.0.0", POINTERS), [true; 4]);
        assert_eq!(guards("Another MPI 1.0\nconfigure: --like=MPICH", INTEGERS), [true; 4]);
    }
}
