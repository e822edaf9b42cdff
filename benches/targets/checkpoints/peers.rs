//! Builds and loads mpi_io.c and hdf5.c.

use std::env;
use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;
use std::process::Command;

use libloading::Library;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::{Block, MpiDatatype};

#[derive(Clone, Copy, Default, PartialEq, MpiDatatype)]
#[repr(C)]
pub struct Particle {
    pub id: u32,
    pub position: [f64; 3],
    pub kind: u8,
    pub mass: f64,
}

/// See peers.h.
#[repr(C)]
struct Job {
    global: [c_int; 3],
    start: [c_int; 3],
    shape: [c_int; 3],
    is_list: c_int,
    packed: c_int,
    path: *const c_char,
    draft: *const c_char,
    data: *mut c_void,
    buffer: *mut u8,
}

/// One of a file's several arrays: this rank's block, and its slice.
pub struct Member<'a> {
    pub block: &'a Block,
    pub data: *mut c_void,
}

/// Stays loaded, since HDF5 cleans up when MPI is finalized.
#[derive(Clone, Copy)]
pub struct Peer {
    library: &'static Library,
    packed: bool,
}

impl Peer {
    pub fn mpi_io() -> Self {
        Self::load("mpi_io", "")
    }

    /// `None` unless this is the system's Open MPI, which its parallel HDF5 is linked to.
    pub fn hdf5() -> Option<Self> {
        let fits = env::var("MPI").ok()? == "openmpi" && env::var_os("MPI_PREFIX").is_none();
        fits.then(|| {
            let flags =
                Command::new("pkg-config").args(["--cflags", "--libs", "hdf5-openmpi"]).output();
            let flags = flags.map_or_else(|_| Vec::new(), |output| output.stdout);
            Self::load("hdf5", &format!("{} -lhdf5", String::from_utf8_lossy(&flags)))
        })
    }

    fn load(name: &str, flags: &str) -> Self {
        let (world, root) = (SimpleCommunicator::world(), Path::new(env!("CARGO_MANIFEST_DIR")));
        let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("lib{name}_peer.so"));
        if world.rank() == 0 {
            let status = Command::new(root.join("scripts/with-mpi"))
                .args(["mpicc", "-O3", "-shared", "-fPIC", "-o"])
                .args([&library, &root.join(format!("benches/targets/checkpoints/{name}.c"))])
                .args(flags.split_whitespace())
                .status();
            assert!(status.unwrap().success(), "{name}.c did not build; run scripts/install hdf5");
        }
        world.barrier();
        // SAFETY: the library is that file, which has no initialisers of its own.
        let library = Box::leak(Box::new(unsafe { Library::new(library) }.unwrap()));
        Self { library, packed: false }
    }

    pub fn packed(self) -> Self {
        Self { packed: true, ..self }
    }

    /// # Safety
    /// `function` is `peer_write` or `peer_read`. `data` is the slice of `block`, which is a list
    /// of particles or a 3-D box of `f64` with one layer of ghosts. `buffer` is as large.
    pub unsafe fn call(
        self,
        function: &str,
        path: &Path,
        block: &Block,
        data: *mut c_void,
        buffer: &mut [u8],
    ) {
        let paths = Paths::new(path);
        let job = Job { buffer: buffer.as_mut_ptr(), ..self.job(&paths, &Member { block, data }) };
        // SAFETY: both functions have this type, and the caller vouches for the memory.
        unsafe {
            self.library.get::<unsafe extern "C" fn(&Job)>(function.as_bytes()).unwrap()(&job)
        };
    }

    /// # Safety
    /// `function` is HDF5's `peer_write_members` or `peer_read_members`, and each member is as for
    /// [`call`](Self::call).
    pub unsafe fn call_on_members(self, function: &str, path: &Path, members: &[Member<'_>]) {
        type Function = unsafe extern "C" fn(*const Job, c_int);
        let paths = Paths::new(path);
        let jobs = Vec::from_iter(members.iter().map(|member| self.job(&paths, member)));
        // SAFETY: both functions have this type, and the caller vouches for the memory.
        unsafe {
            let function = self.library.get::<Function>(function.as_bytes()).unwrap();
            function(jobs.as_ptr(), jobs.len() as c_int);
        }
    }

    /// It points into `paths`, and has no buffer.
    fn job(self, paths: &Paths, &Member { block, data }: &Member<'_>) -> Job {
        let ints = |axes: &[usize]| [0, 1, 2].map(|nth| *axes.get(nth).unwrap_or(&1) as c_int);
        Job {
            global: ints(block.global()),
            start: ints(block.start()),
            shape: ints(block.shape()),
            is_list: (block.global().len() == 1).into(),
            packed: self.packed.into(),
            path: paths.target.as_ptr(),
            draft: paths.draft.as_ptr(),
            data,
            buffer: std::ptr::null_mut(),
        }
    }
}

struct Paths {
    target: CString,
    draft: CString,
}

impl Paths {
    fn new(path: &Path) -> Self {
        let for_c = |path: &Path| CString::new(path.as_os_str().as_encoded_bytes()).unwrap();
        Self { target: for_c(path), draft: for_c(&path.with_extension("partial")) }
    }
}
