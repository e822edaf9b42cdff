//! Builds and loads boost.cpp.

use std::cell::RefCell;
use std::ffi::c_void;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use libloading::Library;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use super::tile::{Header, Tile};
use crate::harness::{Case, Received};

type Call = unsafe extern "C" fn(*mut c_void);
type TileCall<R> = unsafe extern "C" fn(*mut c_void, Header, *const f32, usize) -> R;

/// Stays loaded, since Boost keeps state until the process ends.
#[derive(Clone, Copy)]
pub struct Boost(&'static Library);

impl Boost {
    /// `None` unless this is the system's Open MPI, which its Boost.MPI is linked to.
    pub fn load() -> Option<Self> {
        if env::var("MPI").ok()? != "openmpi" || env::var_os("MPI_PREFIX").is_some() {
            return None;
        }
        let world = SimpleCommunicator::world();
        let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libboost_peer.so");
        if world.rank() == 0 {
            build(&library);
        }
        world.barrier();
        // SAFETY: the library is boost.cpp, whose initialisers are Boost's own.
        Some(Self(Box::leak(Box::new(unsafe { Library::new(library) }.unwrap()))))
    }

    /// # Safety
    /// `F` is the type of the function `name` in boost.cpp.
    unsafe fn function<F: Copy>(self, name: &str) -> F {
        // SAFETY: the caller's promise, and the library is never unloaded.
        *unsafe { self.0.get(name.as_bytes()) }.unwrap()
    }
}

fn build(library: &Path) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let source = root.join("benches/targets/messages/boost.cpp");
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    if modified(library) > modified(&source) {
        return;
    }
    let status = Command::new(root.join("scripts/with-mpi"))
        .args(["mpicxx", "-O3", "-DNDEBUG", "-shared", "-fPIC", "-o"])
        .args([library, &source])
        .args(["-lboost_mpi", "-lboost_serialization"])
        .status();
    assert!(status.unwrap().success(), "boost.cpp did not build; run scripts/install boost");
}

/// A C++ tile that is echoed between the ranks.
pub struct Peer {
    boost: Boost,
    raw: *mut c_void,
    expected: Tile,
    spoil_after_sending: bool,
}

impl Peer {
    pub fn new(boost: Boost, expected: Tile) -> RefCell<Self> {
        // SAFETY: that is its type.
        let raw = unsafe { boost.function::<unsafe extern "C" fn() -> *mut c_void>("peer_new")() };
        let peer = Self { boost, raw, expected, spoil_after_sending: false };
        peer.set(&peer.expected);
        RefCell::new(peer)
    }

    /// Adds the routes "Boost.MPI" and "Boost.MPI reusing".
    pub fn add_routes<'a>(case: &mut Case<'a>, peer: &'a RefCell<Self>) {
        for (name, suffix) in [("Boost.MPI", ""), ("Boost.MPI reusing", "_reusing")] {
            let boost = peer.borrow().boost;
            // SAFETY: that is their type.
            let [send, receive] = ["peer_send", "peer_receive"]
                .map(|call| unsafe { boost.function::<Call>(&format!("{call}{suffix}")) });
            case.ping_pong(
                name,
                peer,
                move |peer, _| {
                    // SAFETY: the peer is live.
                    unsafe { send(peer.raw) };
                    if std::mem::take(&mut peer.spoil_after_sending) {
                        peer.set(&Tile::default());
                    }
                },
                // SAFETY: the peer is live.
                move |peer, _| unsafe { receive(peer.raw) },
            );
        }
    }

    fn set(&self, Tile { header, data }: &Tile) {
        // SAFETY: that is its type, and the peer is live.
        unsafe {
            self.boost.function::<TileCall<()>>("peer_set")(
                self.raw,
                *header,
                data.as_ptr(),
                data.len(),
            );
        }
    }
}

impl Received for Peer {
    fn spoil(&mut self) {
        if SimpleCommunicator::world().rank() == 0 {
            self.spoil_after_sending = true;
        } else {
            self.set(&Tile::default());
        }
    }

    fn is_right(&self) -> bool {
        let Tile { header, data } = &self.expected;
        // SAFETY: that is its type, and the peer is live.
        let holds = unsafe {
            self.boost.function::<TileCall<bool>>("peer_holds")(
                self.raw,
                *header,
                data.as_ptr(),
                data.len(),
            )
        };
        holds && !self.spoil_after_sending
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // SAFETY: that is its type, and nothing uses the peer again.
        unsafe { self.boost.function::<Call>("peer_delete")(self.raw) };
    }
}
