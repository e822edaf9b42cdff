//! A checkpoint of five members, beside parallel HDF5: a value, three grids and a list.
//!
//! Both sync once and rename. Ours also computes and checks a CRC of every byte.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::{Block, Result, npy};

use super::files::{exists, remove};
use super::peers::{Member, Particle, Peer};
use super::{Route, Share, extra_resident_bytes, particle};
use crate::harness::{Bench, Case, Received, Target, Unit};

/// Each size's name, the side of its grids and the length of its list, which take a quarter each.
const SIZES: [(&str, usize, usize); 2] = [("100 MB", 146, 675_000), ("1 GB", 315, 6_750_000)];
/// The ranks' parts are halves, half planes and half rows.
const GRIDS: [(&str, [usize; 3]); 3] =
    [("density", [2, 1, 1]), ("heat", [1, 2, 1]), ("pressure", [1, 1, 2])];

pub fn run(bench: &mut Bench) {
    let mut routes: Vec<Route> = vec![("npz", None)];
    if let Some(hdf5) = Peer::hdf5() {
        routes.extend([("HDF5", Some(hdf5)), ("HDF5 packed", Some(hdf5.packed()))]);
    }
    for (size, side, len) in SIZES {
        for action in ["write", "read"] {
            let name = format!("{action}, {size}");
            if bench.selects(&name) {
                compare(bench, &name, action == "write", &routes, &State::new(side, len));
            }
        }
    }
}

fn compare(bench: &mut Bench, name: &str, writes: bool, routes: &[Route], state: &State) {
    let files = routes.iter().map(|&route| RefCell::new(Checkpoint { state, route, writes }));
    let files = Vec::from_iter(files);
    let step = |file: &mut Checkpoint<'_>| if writes { file.write() } else { file.read() };
    if !writes {
        files.iter().for_each(|file| file.borrow().write());
    }
    if let Some(extra) = extra_resident_bytes(|| step(&mut files[0].borrow_mut())) {
        let measure = "npz's memory beyond the data";
        bench.record(name, measure, Unit::Bytes, &extra.into(), Target::None);
    }
    let mut case = Case::new(name);
    routes.iter().zip(&files).for_each(|((route, _), file)| case.route(route, file, step));
    let times = case.run(bench);
    if routes.len() > 1 {
        let ratio = &times["npz"] / times["HDF5"].better(&times["HDF5 packed"]);
        bench.ratio(name, "npz / best of HDF5", &ratio, Target::AtMost(1.0));
    }
    files.iter().for_each(|file| remove(&file.borrow().path()));
}

/// One rank's data, which all routes use.
struct State {
    /// A list of one, which every rank has.
    value: Share<Particle>,
    grids: [Share<f64>; 3],
    list: Share<Particle>,
}

impl State {
    fn new(side: usize, len: usize) -> Self {
        let rank = SimpleCommunicator::world().rank();
        let grid = |(_, ranks): (_, [usize; 3])| {
            let block = Block::split(&[side; 3], &ranks, rank).unwrap();
            Share::new(&block.with_ghosts(&[1; 3]).unwrap(), |n| n as f64)
        };
        Self {
            value: Share::new(&Block::new(&[1], &[0], &[1]).unwrap(), |_| particle(1)),
            grids: GRIDS.map(grid),
            list: Share::new(&Block::split(&[len], &[2], rank).unwrap(), particle),
        }
    }

    fn write(&self, path: &Path) -> Result<()> {
        let world = SimpleCommunicator::world();
        let mut out = npy::Writer::create(&world, path)?;
        out.value("value", &self.value.written[0])?;
        for ((name, _), grid) in GRIDS.iter().zip(&self.grids) {
            out.array(name, &grid.block, &grid.written)?;
        }
        out.list("list", &self.list.written)?;
        out.commit()
    }

    fn read(&self, path: &Path) -> Result<()> {
        let world = SimpleCommunicator::world();
        let mut saved = npy::Reader::open(&world, path)?;
        self.value.read.borrow_mut()[0] = saved.value("value")?;
        for ((name, _), grid) in GRIDS.iter().zip(&self.grids) {
            saved.array(name, &grid.block, &mut grid.read.borrow_mut())?;
        }
        *self.list.read.borrow_mut() = saved.list("list")?;
        Ok(())
    }

    fn write_by(&self, peer: Peer, path: &Path) {
        fn member<'a, T>(share: &'a Share<T>, block: &'a Block) -> Member<'a> {
            Member { block, data: share.written.as_ptr().cast_mut().cast() }
        }
        let is_first = SimpleCommunicator::world().rank() == 0;
        let on_first_rank = Block::new(&[1], &[0], &[is_first.into()]).unwrap();
        let mut members = vec![member(&self.value, &on_first_rank)];
        members.extend(self.grids.iter().map(|grid| member(grid, &grid.block)));
        members.push(member(&self.list, &self.list.block));
        // SAFETY: these are the blocks' slices, which the peer only reads.
        unsafe { peer.call_on_members("peer_write_members", path, &members) };
    }

    fn read_by(&self, peer: Peer, path: &Path) {
        fn member<T>(share: &Share<T>) -> Member<'_> {
            Member { block: &share.block, data: share.read.borrow_mut().as_mut_ptr().cast() }
        }
        let len = self.list.block.len();
        *self.list.read.borrow_mut() = Vec::with_capacity(len);
        let mut members = vec![member(&self.value)];
        members.extend(self.grids.iter().map(member));
        members.push(member(&self.list));
        // SAFETY: there is room for the blocks' slices, and the peer fills the list whole.
        unsafe {
            peer.call_on_members("peer_read_members", path, &members);
            self.list.read.borrow_mut().set_len(len);
        }
    }
}

/// The file of one route.
struct Checkpoint<'a> {
    state: &'a State,
    route: Route,
    writes: bool,
}

impl Checkpoint<'_> {
    fn path(&self) -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(self.route.0.replace(' ', "-") + ".members")
    }

    fn write(&self) {
        match self.route.1 {
            Some(peer) => self.state.write_by(peer, &self.path()),
            None => self.state.write(&self.path()).unwrap(),
        }
    }

    fn read(&self) {
        *self.state.list.read.borrow_mut() = Vec::new();
        match self.route.1 {
            Some(peer) => self.state.read_by(peer, &self.path()),
            None => self.state.read(&self.path()).unwrap(),
        }
    }
}

impl Received for Checkpoint<'_> {
    fn spoil(&mut self) {
        let State { value, grids, list } = self.state;
        grids.iter().for_each(|grid| grid.read.borrow_mut().fill(0.0));
        [value, list].iter().for_each(|share| share.read.borrow_mut().fill(Particle::default()));
        if self.writes {
            remove(&self.path());
        }
    }

    fn is_right(&self) -> bool {
        if exists(&self.path()) && self.writes {
            self.read();
        }
        let State { value, grids, list } = self.state;
        grids.iter().all(|grid| *grid.read.borrow() == grid.written)
            && [value, list].iter().all(|share| *share.read.borrow() == share.written)
    }
}
