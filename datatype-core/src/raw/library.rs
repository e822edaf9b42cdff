//! Which MPI library this is, and what it can do beyond the `mpi` crate's bindings.

use std::env;
use std::ffi::c_int;
use std::mem::transmute_copy;
use std::sync::OnceLock;

use mpi::datatype::DatatypeRef;
use mpi::ffi::{self, MPI_Datatype};
use mpi::raw::{AsRaw, FromRaw};

use super::datatype::{Datatype, Member, predefined};
use super::outcome::call;
use super::session::Session;
use crate::error::Result;
use crate::layout::Scalar;

/// Two handles that the MPICH ABI fixes for MPICH, Intel MPI, MVAPICH and Cray's MPI.
const MPICH_DOUBLE: c_int = 0x4c00_080b;
const MPICH_PACKED: c_int = 0x4c00_010f;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Library {
    OpenMpi {
        major: u32,
    },
    /// MPICH itself, or a library derived from it or unknown, for which `major` is 0.
    Mpich {
        major: u32,
    },
}

impl Library {
    pub(crate) fn current(_: Session) -> Self {
        static CURRENT: OnceLock<Library> = OnceLock::new();
        *CURRENT
            .get_or_init(|| Self::named(&mpi::environment::library_version().unwrap_or_default()))
    }

    pub(crate) fn is_mpich(self) -> bool {
        matches!(self, Self::Mpich { .. })
    }

    /// Whether a receive into scattered memory may fail if a contiguous sender's fragments end
    /// inside a number, as they do when numbers of several sizes lie side by side. MPICH 4.0 over
    /// UCX reports such a message as truncated; MPICH 5 takes it.
    pub(crate) fn needs_whole_numbers(self) -> bool {
        matches!(self, Self::Mpich { major: ..5 })
    }

    fn named(version: &str) -> Self {
        let major_after = |prefix| {
            let number = version.strip_prefix(prefix)?.trim_start().split('.').next()?;
            number.parse().ok()
        };
        match major_after("Open MPI v") {
            Some(major) => Self::OpenMpi { major },
            None => Self::Mpich { major: major_after("MPICH Version:").unwrap_or(0) },
        }
    }
}

/// Whether the launcher says that all ranks are on this host and may use its shared memory. No MPI
/// call can tell without being collective.
pub(crate) fn all_share_memory() -> bool {
    static SHARED: OnceLock<bool> = OnceLock::new();
    let agree = |[here, all]: [&str; 2]| {
        env::var_os(here).is_some_and(|here| Some(here) == env::var_os(all))
    };
    // Open MPI's transports, or after `^` those that it must not use.
    let rules_it_out = |list: String| {
        list.split([',', '^']).any(|name| matches!(name, "vader" | "sm")) == list.starts_with('^')
    };
    *SHARED.get_or_init(|| {
        agree(["MPI_LOCALNRANKS", "PMI_SIZE"])
            || (agree(["OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_SIZE"])
                && !env::var("OMPI_MCA_btl").is_ok_and(rules_it_out))
    })
}

/// `MPI_PACKED`, if the library has the MPICH ABI and its `MPI_Pack` just drops the gaps.
///
/// The standard lets a message of this type match any datatype with the signature of its contents.
/// It is needed because MPICH copies a gapless struct field by field, many times slower than plain
/// bytes, unless its size happens to be a multiple of its members' alignment.
pub(crate) fn packed_datatype(session: Session) -> Option<DatatypeRef<'static>> {
    static USABLE: OnceLock<bool> = OnceLock::new();
    if size_of::<MPI_Datatype>() != size_of::<c_int>() {
        return None;
    }
    // SAFETY: handles are integers here, and this one is a predefined type in the ABI detected.
    let packed = unsafe {
        if transmute_copy::<MPI_Datatype, c_int>(&ffi::RSMPI_DOUBLE) != MPICH_DOUBLE {
            return None;
        }
        DatatypeRef::from_raw(transmute_copy(&MPICH_PACKED))
    };
    USABLE.get_or_init(|| packs_without_gaps(session).unwrap_or(false)).then_some(packed)
}

fn packs_without_gaps(session: Session) -> Result<bool> {
    let one = |offset, scalar| Member { offset, count: 1, item: predefined(scalar).into() };
    let members = [one(0, Scalar::U8), one(4, Scalar::U32)];
    let datatype = Datatype::structure(session, &members)?.commit(session)?;
    let value = [[1, 0, 0, 0], [2, 3, 4, 5]].map(u32::from_ne_bytes);
    let (mut packed, mut len) = ([0_u8; 256], 0);
    // SAFETY: the datatype lies within `value`, and the room given is that of `packed`.
    unsafe {
        call!(MPI_Pack(
            value.as_ptr().cast(),
            1,
            datatype.as_ref().as_raw(),
            packed.as_mut_ptr().cast(),
            packed.len() as c_int,
            &mut len,
            ffi::RSMPI_COMM_SELF,
        ))?;
    }
    Ok(packed[..len as usize] == [1, 2, 3, 4, 5])
}

#[cfg(test)]
mod tests {
    use super::Library;

    #[test]
    fn libraries_are_told_by_their_version_strings() {
        let named = Library::named;
        assert_eq!(named("Open MPI v4.1.4, package: Debian"), Library::OpenMpi { major: 4 });
        assert_eq!(named("MPICH Version:\t4.0.2\nMPICH Release"), Library::Mpich { major: 4 });
        assert_eq!(named("MPICH Version:      5.0.2\n"), Library::Mpich { major: 5 });
        assert_eq!(named("Intel(R) MPI Library 2021.9"), Library::Mpich { major: 0 });
    }
}
