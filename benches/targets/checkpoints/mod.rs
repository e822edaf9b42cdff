//! Checkpoints, beside MPI-IO by hand and parallel HDF5.
//!
//! Every write goes to a draft, is synced, and is renamed over the last one. Reads come from the
//! page cache, and those of a list go into a new `Vec`. The sizes are never scaled.

mod files;
pub mod members;
mod peers;

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::{Block, MpiDatatype, npy};

use crate::harness::{Bench, Case, Received, Samples, Target, Unit, peak_resident_bytes};
use files::{exists, remove};
use peers::{Particle, Peer};

/// Each size's name, the side of its grid and the length of its list.
const SIZES: [(&str, usize, usize); 2] = [("100 MB", 232, 2_700_000), ("1 GB", 500, 27_000_000)];

/// Ours has no peer.
type Route = (&'static str, Option<Peer>);

pub fn run(bench: &mut Bench) {
    let rank = SimpleCommunicator::world().rank();
    let (by_hand, hdf5) = (Peer::mpi_io(), Peer::hdf5());
    let mut routes = vec![
        ("npy", None),
        ("MPI-IO datatype", Some(by_hand)),
        ("MPI-IO packed", Some(by_hand.packed())),
    ];
    routes.extend(hdf5.map(|peer| ("HDF5", Some(peer))));

    // The ranks' parts alternate in the file: in half planes, or in half rows of 1 or 2 kB.
    for (subject, grid) in [("grid", [1, 2, 1]), ("half rows", [1, 1, 2])] {
        let blocks = SIZES.map(|(_, side, _)| {
            Block::split(&[side; 3], &grid, rank).unwrap().with_ghosts(&[1; 3]).unwrap()
        });
        measure(bench, subject, &routes, blocks, |n| n as f64);
    }

    routes.extend(hdf5.map(|peer| ("HDF5 packed", Some(peer.packed()))));
    let lists = SIZES.map(|(_, _, len)| Block::split(&[len], &[2], rank).unwrap());
    measure(bench, "list", &routes, lists, particle);
}

fn particle(n: usize) -> Particle {
    Particle { id: n as u32, position: [n as f64, 0.5, -1.0], kind: n as u8, mass: 2.0 }
}

fn measure<T: MpiDatatype + Copy + Default + PartialEq>(
    bench: &mut Bench,
    subject: &str,
    routes: &[Route],
    blocks: [Block; 2],
    value: fn(usize) -> T,
) {
    for action in ["write", "read"] {
        let mut seconds_per_cell = Vec::new();
        for (block, (size, ..)) in blocks.iter().zip(SIZES) {
            let name = format!("{action} {subject}, {size}");
            // A struct datatype is several times slower than packing, as the smaller list shows.
            let is_hopeless =
                |route: &str| (subject, size, route) == ("list", "1 GB", "MPI-IO datatype");
            let routes =
                &Vec::from_iter(routes.iter().copied().filter(|route| !is_hopeless(route.0)));
            if bench.selects(&name) {
                let seconds =
                    compare(bench, &name, action == "write", routes, &Share::new(block, value));
                seconds_per_cell.push(seconds / block.global().iter().product::<usize>() as f64);
            }
        }
        if let [small, large] = seconds_per_cell[..] {
            let (name, growth) = (format!("{action} {subject}"), (large / small).into());
            bench.ratio(&name, "time a byte, 1 GB / 100 MB", &growth, Target::None);
        }
    }
}

/// Returns our median time.
fn compare<T: MpiDatatype + Copy + Default + PartialEq>(
    bench: &mut Bench,
    name: &str,
    writes: bool,
    routes: &[Route],
    share: &Share<T>,
) -> f64 {
    let files = routes.iter().map(|&route| RefCell::new(Checkpoint { share, route, writes }));
    let files: Vec<_> = files.collect();
    let step = |file: &mut Checkpoint<'_, T>| if writes { file.write() } else { file.read() };
    if !writes {
        files.iter().for_each(|file| file.borrow().write());
    }
    if let Some(extra) = extra_resident_bytes(|| step(&mut files[0].borrow_mut())) {
        bench.record(
            name,
            "npy's memory beyond the data",
            Unit::Bytes,
            &extra.into(),
            Target::None,
        );
    }
    let mut case = Case::new(name);
    routes.iter().zip(&files).for_each(|((route, _), file)| case.route(route, file, step));
    let times = case.run(bench);
    let best = |family: &str| {
        let members = routes.iter().filter(|(route, _)| route.starts_with(family));
        members.map(|(route, _)| &times[*route]).reduce(Samples::better)
    };
    for (family, limit) in [("MPI-IO", 1.1), ("HDF5", 1.0)] {
        if let Some(theirs) = best(family) {
            let (measure, ratio) = (format!("npy / best of {family}"), &times["npy"] / theirs);
            bench.ratio(name, &measure, &ratio, Target::AtMost(limit));
        }
    }
    files.iter().for_each(|file| remove(&file.borrow().path()));
    times["npy"].median()
}

/// How far `step` raises the resident set at its peak. `None` on systems other than Linux.
fn extra_resident_bytes(step: impl FnOnce()) -> Option<f64> {
    // Otherwise a buffer that an earlier case freed would be reused unseen.
    #[cfg(target_env = "gnu")]
    // SAFETY: this only returns free memory to the system.
    let _ = unsafe { libc::malloc_trim(0) };
    // This sets the peak to what is resident now.
    let before = fs::write("/proc/self/clear_refs", "5").ok().and_then(|()| peak_resident_bytes());
    step();
    Some(peak_resident_bytes()? - before?)
}

/// One rank's data, which all routes use.
struct Share<T> {
    block: Block,
    written: Vec<T>,
    read: RefCell<Vec<T>>,
    buffer: RefCell<Vec<u8>>,
}

impl<T: Copy + Default> Share<T> {
    fn new(block: &Block, value: fn(usize) -> T) -> Self {
        let mut written = vec![T::default(); block.len()];
        let first = 1 + SimpleCommunicator::world().rank() as usize * block.len();
        match block.local_shape()[..] {
            [planes, rows, columns] => {
                let rows = (1..planes - 1).flat_map(|i| (1..rows - 1).map(move |j| i * rows + j));
                let cells = rows.flat_map(|row| row * columns + 1..(row + 1) * columns - 1);
                cells.for_each(|at| written[at] = value(first + at));
            }
            _ => written.iter_mut().zip(first..).for_each(|(item, n)| *item = value(n)),
        }
        let buffer = RefCell::new(vec![0; size_of_val(&written[..])]);
        Self { block: block.clone(), read: RefCell::new(written.clone()), written, buffer }
    }
}

/// The file of one route.
struct Checkpoint<'a, T> {
    share: &'a Share<T>,
    route: Route,
    writes: bool,
}

impl<T: MpiDatatype> Checkpoint<'_, T> {
    fn path(&self) -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(self.route.0.replace(' ', "-") + ".checkpoint")
    }

    fn is_list(&self) -> bool {
        self.share.block.global().len() == 1
    }

    fn write(&self) {
        let (world, Share { block, written, buffer, .. }) =
            (SimpleCommunicator::world(), self.share);
        match self.route.1 {
            // SAFETY: this is the block's slice, which the peer only reads.
            Some(peer) => unsafe {
                let data = written.as_ptr().cast_mut().cast();
                peer.call("peer_write", &self.path(), block, data, &mut buffer.borrow_mut());
            },
            None if self.is_list() => npy::write_list(&world, self.path(), written).unwrap(),
            None => npy::write(&world, self.path(), block, written).unwrap(),
        }
    }

    fn read(&self) {
        let (world, Share { block, read, buffer, .. }) = (SimpleCommunicator::world(), self.share);
        let read = &mut *read.borrow_mut();
        if self.is_list() {
            *read = Vec::new();
        }
        match self.route.1 {
            // SAFETY: there is room for the block's slice. The peer fills a list whole.
            Some(peer) => unsafe {
                read.reserve_exact(block.len() - read.len());
                let data = read.as_mut_ptr().cast();
                peer.call("peer_read", &self.path(), block, data, &mut buffer.borrow_mut());
                read.set_len(block.len());
            },
            None if self.is_list() => *read = npy::read_list(&world, self.path()).unwrap(),
            None => npy::read(&world, self.path(), block, read).unwrap(),
        }
    }
}

impl<T: MpiDatatype + Copy + Default + PartialEq> Received for Checkpoint<'_, T> {
    fn spoil(&mut self) {
        self.share.read.borrow_mut().fill(T::default());
        if self.writes {
            remove(&self.path());
        }
    }

    fn is_right(&self) -> bool {
        if exists(&self.path()) && self.writes {
            self.read();
        }
        *self.share.read.borrow() == self.share.written
    }
}
