//! Which MPI library this is, and how its ranks are connected.

use std::env;
use std::ffi::c_int;
use std::sync::OnceLock;

use mpi::ffi::MPI_Datatype;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Library {
    /// It has the integer handles of MPICH and its derivatives, rather than Open MPI's pointers.
    pub(crate) is_mpich: bool,
    /// The major version, if this is a release of Open MPI or MPICH itself that the tests have run
    /// on. Derivatives use any name and number: IBM's Open MPI 4 says "Open MPI v10.3".
    pub(crate) release: Option<u32>,
}

impl Library {
    #[inline]
    pub(crate) fn current() -> Self {
        static CURRENT: OnceLock<Library> = OnceLock::new();
        *CURRENT.get_or_init(|| {
            let is_mpich = size_of::<MPI_Datatype>() == size_of::<c_int>();
            Self::named(is_mpich, &mpi::environment::library_version().unwrap_or_default())
        })
    }

    pub(super) fn named(is_mpich: bool, version: &str) -> Self {
        let number = version.strip_prefix(if is_mpich { "MPICH Version:" } else { "Open MPI v" });
        let major = number.and_then(|number| number.trim_start().split('.').next()?.parse().ok());
        Self { is_mpich, release: major.filter(|major| (4..=5).contains(major)) }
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
