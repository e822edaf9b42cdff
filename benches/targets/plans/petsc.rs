//! The routes of petsc.c.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use super::work::{Arrays, Cell, Place, Step, Work};
use crate::harness::{Case, PeerLibrary};

type Raw = *mut c_void;
type NewForest = unsafe extern "C" fn(usize, usize, *const [usize; 3], usize) -> Raw;
type NewGrid = unsafe extern "C" fn(&[usize; 3], usize, usize, c_int, usize, Raw) -> Raw;

#[derive(Clone, Copy)]
pub struct Petsc(pub PeerLibrary);

/// A `Peer` of petsc.c.
struct Peer(Petsc, Raw);

impl Petsc {
    /// `None` unless this is the system's Open MPI, which its PETSc is linked to.
    pub fn load() -> Option<Self> {
        let petsc = Self(PeerLibrary::with_petsc("plans/petsc")?);
        // SAFETY: that is its type.
        unsafe { petsc.function::<unsafe extern "C" fn()>("peer_initialize")() };
        Some(petsc)
    }

    pub fn finalize(self) {
        // SAFETY: that is its type, and every peer has gone with its case.
        unsafe { self.function::<unsafe extern "C" fn()>("peer_finalize")() };
    }

    /// # Safety
    /// `F` is the type of the function `name` in petsc.c.
    unsafe fn function<F: Copy>(self, name: &str) -> F {
        // SAFETY: the caller's promise.
        unsafe { self.0.function(name) }
    }

    /// Adds each way that PETSc has to do the work, and returns the routes' names.
    pub fn add_routes<'a, T: Cell>(
        self,
        case: &mut Case<'a>,
        arrays: &'a RefCell<Arrays<T>>,
        work: &Work,
    ) -> Vec<&'static str> {
        let (rank, doubles) = (SimpleCommunicator::world().rank() as usize, size_of::<T>() / 8);
        let mut ghosts: Vec<[usize; 3]> =
            work.ghosts().into_iter().map(|(theirs, mine)| [mine, 1 - rank, theirs]).collect();
        if let Some((source, target)) = work.own {
            let [source, target] = [source, target].map(|loops| Place::Loops(loops).indices());
            ghosts.extend(source.into_iter().zip(target).map(|(from, to)| [to, rank, from]));
        }
        let mut names = Vec::new();
        let mut add = |name, call, peer: Peer| {
            // SAFETY: all steps have this type.
            let step =
                unsafe { self.function::<unsafe extern "C" fn(Raw, *const T, *mut T)>(call) };
            case.route(name, arrays, move |arrays| {
                let ((from, to), peer) = (arrays.begin_step(), &peer);
                // SAFETY: the peer is live, and was made for these arrays.
                unsafe { step(peer.1, from, to) }
            });
            names.push(name);
        };
        // SAFETY: those are their types, and the array outlives the case without moving.
        unsafe {
            let new = self.function::<NewForest>("forest_new");
            let forest = Peer(self, new(work.len, ghosts.len(), ghosts.as_ptr(), doubles));
            let adds = work.step == Step::Accumulate;
            add("PetscSF", if adds { "forest_accumulate" } else { "forest_update" }, forest);
            if let Some(grid) = work.grid.as_ref().filter(|_| !adds) {
                let array = arrays.borrow_mut().begin_step().1.cast();
                let (new, periodic) = (self.function::<NewGrid>("grid_new"), grid.periodic.into());
                let raw = new(&grid.global, grid.split_axis, grid.width, periodic, doubles, array);
                add("PETSc DMDA", "grid_update", Peer(self, raw));
            }
        }
        names
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // SAFETY: that is its type, and nothing uses the peer again.
        unsafe { self.0.function::<unsafe extern "C" fn(Raw)>("peer_delete")(self.1) };
    }
}
