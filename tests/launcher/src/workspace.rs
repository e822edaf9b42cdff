//! Where things are: the repository, the target directory and the calling test's own files.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use mpi::ffi;
use mpi_datatype::testing::is_rank;

pub(crate) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("tests/launcher is two deep")
}

fn test_binary() -> PathBuf {
    env::current_exe().expect("the test binary has a path")
}

/// Such as `target/debug`.
pub(crate) fn profile_dir() -> PathBuf {
    test_binary().ancestors().nth(2).expect("test binaries are in <profile>/deps").to_owned()
}

fn test_name() -> String {
    let thread = thread::current();
    let name = thread.name().filter(|name| *name != "main");
    name.expect("call the launcher on the thread of a #[test]").to_owned()
}

/// A directory for the calling test and its ranks. It starts empty, and is kept afterwards.
pub fn scratch_dir() -> PathBuf {
    thread_local!(static DIRECTORY: OnceCell<PathBuf> = const { OnceCell::new() });
    let create = || {
        let binary = test_binary();
        let directory = profile_dir()
            .join("launcher")
            .join(binary.file_name().expect("the test binary has a name"))
            .join(test_name().replace("::", "."));
        if !is_rank() {
            _ = fs::remove_dir_all(&directory);
            fs::create_dir_all(&directory).expect("the target directory is writable");
        }
        directory
    };
    DIRECTORY.with(|directory| directory.get_or_init(create).clone())
}

/// The MPI that this binary is linked to, as the scripts name it: `openmpi`, `mpich` or `intel`.
pub fn mpi_family() -> &'static str {
    let mut text = vec![0_u8; ffi::MPI_MAX_LIBRARY_VERSION_STRING as usize];
    // The profiling name still tells the truth in a test that overrides the ordinary one.
    // SAFETY: `text` has the room that MPI asks for, and the call is legal at any time.
    unsafe { ffi::PMPI_Get_library_version(text.as_mut_ptr().cast(), &mut 0) };
    match String::from_utf8_lossy(&text) {
        version if version.contains("Open MPI") => "openmpi",
        version if version.contains("Intel(R) MPI") => "intel",
        _ => "mpich",
    }
}

/// Every value of `MPI_TRANSPORT` that this binary's MPI has.
pub fn transports() -> &'static [&'static str] {
    match mpi_family() {
        "openmpi" => &["shm", "tcp", "ucx", "ofi"],
        "mpich" => &["shm", "two-hosts"],
        _ => &["shm"],
    }
}

/// The one of [`transports`] that this rank uses, or that the tests are run with.
pub fn transport() -> String {
    env::var("MPI_TRANSPORT").unwrap_or_else(|_| "shm".to_owned())
}

pub(crate) fn is_open_mpi() -> bool {
    mpi_family() == "openmpi"
}

/// A command for `scripts/<name>`, set to the MPI and the target directory of this binary.
pub fn script(name: &str) -> Command {
    let mut command = Command::new(repository().join("scripts").join(name));
    command
        .current_dir(repository())
        .env("MPI", mpi_family())
        .env("CARGO_TARGET_DIR", profile_dir().parent().expect("profiles are in a directory"));
    command
}
