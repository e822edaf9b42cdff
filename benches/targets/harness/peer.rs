//! Builds and loads a peer that is written in C.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use libloading::Library;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

/// Stays loaded, since it may leave callbacks with MPI.
#[derive(Clone, Copy)]
pub struct PeerLibrary(&'static Library);

impl PeerLibrary {
    /// The file `name`.c, such as `plans/petsc`. `None` unless this is the system's Open MPI, which the
    /// system's peers are linked to.
    fn load(name: &str, flags: impl FnOnce() -> String) -> Option<Self> {
        if env::var("MPI").ok()? != "openmpi" || env::var_os("MPI_PREFIX").is_some() {
            return None;
        }
        let world = SimpleCommunicator::world();
        let file = format!("lib{}_peer.so", name.replace('/', "_"));
        let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join(file);
        if world.rank() == 0 {
            build(name, &library, flags);
        }
        world.barrier();
        // SAFETY: the only initialisers are those of the peer's own libraries.
        Some(Self(Box::leak(Box::new(unsafe { Library::new(library) }.unwrap()))))
    }

    /// As [`load`](Self::load), for a file that uses PETSc.
    pub fn with_petsc(name: &str) -> Option<Self> {
        Self::load(name, || {
            let flags = Command::new("pkg-config").args(["--cflags", "--libs", "petsc"]).output();
            String::from_utf8(flags.map_or(Vec::new(), |flags| flags.stdout)).unwrap()
        })
    }

    pub fn with_zoltan(name: &str) -> Option<Self> {
        Self::load(name, || "-I/usr/include/trilinos -ltrilinos_zoltan".into())
    }

    /// # Safety
    /// `F` is the type of the function `name`.
    pub unsafe fn function<F: Copy>(self, name: &str) -> F {
        // SAFETY: the caller's promise, and the library is never unloaded.
        *unsafe { self.0.get(name.as_bytes()) }.unwrap()
    }
}

fn build(name: &str, library: &Path, flags: impl FnOnce() -> String) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let source = root.join(format!("benches/targets/{name}.c"));
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    if modified(library) > modified(&source) {
        return;
    }
    let status = Command::new(root.join("scripts/with-mpi"))
        .args(["mpicc", "-O3", "-shared", "-fPIC", "-o"])
        .args([library, &source])
        .args(flags().split_whitespace())
        .status();
    assert!(status.unwrap().success(), "{name}.c did not build; run it by `make bench`");
}
