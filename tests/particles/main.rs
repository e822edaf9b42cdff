//! Particles: `comm.migrate`, its route, and `Domain`.

mod columns;
mod costs;
mod edges;
mod lifetime;
mod model;
mod refusals;
mod routes;
mod spy;

use std::fmt::Debug;

use launcher::Job;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{ArgumentKind, Block, Domain, Error, Result};

/// With padding after `kind` and after `charge`.
#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Atom {
    kind: u8,
    id: u64,
    x: [f64; 3],
    f: [f64; 3],
    charge: f32,
}

impl Atom {
    fn new(id: u64, x: [f64; 3]) -> Self {
        Self { kind: id as u8, id, x, f: [0.0; 3], charge: id as f32 }
    }
}

fn x(atom: &mut Atom) -> &mut [f64; 3] {
    &mut atom.x
}

fn add(owner: &mut [f64; 3], ghost: &[f64; 3]) {
    (0..3).for_each(|axis| owner[axis] += ghost[axis]);
}

/// Runs `body` on `ranks` ranks three times: as they are placed, with each claiming a host of its own, and
/// with two on each host. So links are rings, messages, and both.
fn on_each_transport(ranks: usize, body: impl Fn(&SimpleCommunicator)) {
    Job::ranks(ranks).timeout_secs(60).run(|world| {
        for host in [None, Some(world.rank()), Some(world.rank() / 2)] {
            spy::HOST.set(host);
            body(&world.duplicate());
        }
    });
}

/// Each rank has a unit cube, in a row along the first axis.
fn row(comm: &SimpleCommunicator, periodic: [bool; 3], reach: f64) -> Domain<3> {
    let cells = [comm.size() as usize, 1, 1];
    let block = Block::split(&cells, &cells, comm.rank()).unwrap();
    Domain::new(comm, &block, [0.0; 3], cells.map(|len| len as f64), periodic, reach).unwrap()
}

/// `count` atoms all over this rank's cube of a [`row`].
fn atoms_in_row(comm: &SimpleCommunicator, count: u64) -> Vec<Atom> {
    let rank = comm.rank() as u64;
    let mut rng = fastrand::Rng::with_seed(rank);
    let atom = |nth| Atom::new(rank * count + nth, [rank as f64 + rng.f64(), rng.f64(), rng.f64()]);
    (0..count).map(atom).collect()
}

/// The ids of all ranks are `0..count`, each once.
#[track_caller]
fn assert_all_ids(comm: &SimpleCommunicator, ids: impl Iterator<Item = u64>, count: u64) {
    let (mut all, _) = comm.all_gather_slices(&Vec::from_iter(ids)).unwrap();
    all.sort_unstable();
    assert!(all.into_iter().eq(0..count), "an item was lost or doubled");
}

#[track_caller]
fn assert_refused(result: Result<impl Debug>, kind: ArgumentKind, text: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.argument_kind(), Some(kind), "{error}");
    assert!(error.to_string().contains(text), "{error}");
}

#[track_caller]
fn assert_blames(result: Result<impl Debug>, culprit: i32, text: &str) {
    let error = result.unwrap_err();
    assert!(matches!(error, Error::PeerFailed { rank, .. } if rank == culprit), "{error}");
    assert!(error.to_string().contains(text), "{error}");
}

/// The `culprit` has its own error, and this rank otherwise hears of it.
#[track_caller]
fn assert_fails_for(
    comm: &SimpleCommunicator,
    culprit: i32,
    result: Result<impl Debug>,
    kind: ArgumentKind,
    text: &str,
) {
    match comm.rank() == culprit {
        true => assert_refused(result, kind, text),
        false => assert_blames(result, culprit, text),
    }
}
