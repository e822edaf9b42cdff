//! Which MPI library this is, and how its ranks are connected.

use std::env;
use std::ffi::c_int;
use std::sync::OnceLock;

use mpi::ffi::MPI_Datatype;

/// Whose code a library is built on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    /// Also IBM's and NVIDIA's.
    OpenMpi,
    /// Also Cray's and MVAPICH.
    Mpich,
    /// Built on MPICH, with datatypes and collectives of its own.
    Intel,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Library {
    pub(crate) family: Family,
    /// The major version, if this is a release of Open MPI or MPICH itself that the tests have run
    /// on. Derivatives use any name and number: IBM's Open MPI 4 says "Open MPI v10.3".
    pub(crate) release: Option<u32>,
    /// Only MPICH's own interface has them. Under the standard ABI, every library has pointers.
    has_integer_handles: bool,
}

impl Library {
    #[inline]
    pub(crate) fn current() -> Self {
        static CURRENT: OnceLock<Library> = OnceLock::new();
        *CURRENT.get_or_init(|| {
            let version = mpi::environment::library_version().unwrap_or_default();
            Self::named(&version, size_of::<MPI_Datatype>() == size_of::<c_int>())
        })
    }

    pub(super) fn named(version: &str, has_integer_handles: bool) -> Self {
        // Later lines list the options of the build, which may name anything.
        let name = version.lines().next().unwrap_or_default();
        let family = if name.starts_with("Intel(R) MPI") {
            Family::Intel
        } else if name.starts_with("Open MPI") && !has_integer_handles {
            Family::OpenMpi
        } else if name.contains("MPICH") || name.starts_with("MVAPICH") {
            Family::Mpich
        } else {
            Family::Unknown
        };
        let number = match family {
            Family::OpenMpi => name.strip_prefix("Open MPI v"),
            Family::Mpich => name.strip_prefix("MPICH Version:"),
            Family::Intel | Family::Unknown => None,
        };
        let major = number.and_then(|number| number.trim_start().split('.').next()?.parse().ok());
        Self { family, release: major.filter(|major| (4..=5).contains(major)), has_integer_handles }
    }

    /// Whether it is built on MPICH.
    #[inline]
    pub(crate) fn is_mpich(self) -> bool {
        matches!(self.family, Family::Mpich | Family::Intel) || self.has_integer_handles
    }
}

/// Of one of the library's functions. A profiler may replace those without the `P`.
#[cfg(feature = "testing")]
pub(crate) fn address_in_library() -> *const std::ffi::c_void {
    mpi::ffi::PMPI_Finalize as *const _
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
