//! Finds the `mpiexec` of the MPI that this program is linked to. Under another one, every process
//! would be rank 0 of 1.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, mem};

use crate::runtime::ffi::{Family, Library, address_in_library};

/// Names a launcher, and any first arguments.
const VARIABLE: &str = "MPIEXEC";

/// The launcher, told to pass these `variables` on to the ranks, and to allow more ranks than cores.
pub(super) fn command<'a>(variables: impl Iterator<Item = &'a OsStr>) -> Result<Command, String> {
    static FOUND: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    let setting = env::var(VARIABLE).unwrap_or_default();
    let is_one_word = Path::new(&setting).is_file();
    let is_separator = |letter: char| letter.is_whitespace() && !is_one_word;
    let mut words = setting.split(is_separator).filter(|word| !word.is_empty());
    let mut command = match words.next() {
        Some(program) => Command::new(program),
        None => Command::new(FOUND.get_or_init(search).as_ref()?),
    };
    let family = family_of(Path::new(command.get_program()));
    command.args(words);
    // Without these, a waiting rank keeps its core from the one that it waits for.
    let defaults: &[_] = match family {
        Some(Family::OpenMpi) => {
            command.args(["--oversubscribe", "--bind-to", "none"]);
            command.args(variables.flat_map(|name| [OsStr::new("-x"), name]));
            // Tests in a container usually run as root.
            &[
                ("OMPI_MCA_mpi_yield_when_idle", "1"),
                ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
                ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ]
        }
        Some(Family::Mpich) => &[("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")],
        Some(Family::Intel) => {
            &[("I_MPI_PIN", "0"), ("I_MPI_THREAD_YIELD", "2"), ("I_MPI_SPIN_COUNT", "1")]
        }
        Some(Family::Unknown) | None => &[],
    };
    command.envs(defaults.iter().copied().filter(|(name, _)| env::var_os(name).is_none()));
    Ok(command)
}

/// The first launcher of the library's family: in the library's own installation, or else on `PATH`.
fn search() -> Result<PathBuf, String> {
    let family = Library::current().family;
    let library = library_file();
    // Debian keeps the library two levels below its prefix, in /usr/lib/x86_64-linux-gnu.
    let beside = library.iter().flat_map(|file| file.ancestors().skip(2).take(2));
    let mut directories = Vec::from_iter(beside.map(|prefix| prefix.join("bin")));
    directories.extend(env::var_os("PATH").iter().flat_map(env::split_paths));
    // Debian also installs the families side by side.
    let names = ["mpiexec", "mpiexec.openmpi", "mpiexec.mpich", "mpirun"];
    let mut candidates = directories.iter().flat_map(|bin| names.map(|name| bin.join(name)));
    let fits = |launcher: &PathBuf| match family {
        Family::Unknown => launcher.is_file(),
        _ => family_of(launcher) == Some(family),
    };
    candidates.find(fits).ok_or_else(|| {
        format!(
            "no `mpiexec` of the MPI that is linked ({}) is beside it or on PATH; install it, or name \
             the launcher in {VARIABLE}, such as {VARIABLE}=srun",
            library.unwrap_or_default().display()
        )
    })
}

/// `None` if it cannot be run.
fn family_of(launcher: &Path) -> Option<Family> {
    let output = Command::new(launcher).arg("--version").output().ok()?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let signs = [
        ("Open MPI", Family::OpenMpi),
        ("OpenRTE", Family::OpenMpi),
        ("open-mpi", Family::OpenMpi),
        ("Intel(R) MPI", Family::Intel),
        ("HYDRA", Family::Mpich),
    ];
    let found = signs.into_iter().find(|(sign, _)| text.contains(sign));
    Some(found.map_or(Family::Unknown, |(_, family)| family))
}

/// The file that MPI has been loaded from.
fn library_file() -> Option<PathBuf> {
    // SAFETY: the struct is pointers, which may be null. The call fills it if it gives other than 0, and
    // its name lasts as long as the library, which this program is linked to.
    let name = unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        if libc::dladdr(address_in_library(), &mut found) == 0 || found.dli_fname.is_null() {
            return None;
        }
        CStr::from_ptr(found.dli_fname)
    };
    Path::new(OsStr::from_bytes(name.to_bytes())).canonicalize().ok()
}
