//! A Lennard-Jones liquid in a periodic box, which is divided among the ranks.
//!
//! Its communication is five calls on a `Domain`: `new` once, `migrate` and `add_ghosts` with each new
//! neighbour list, and `update_ghosts` and `accumulate` at every step. At the end, each rank compares
//! its atoms with a run without MPI, which takes the nearest image of every pair.
//!
//! It can stop half-way, and go on from one file on any number of ranks. ParaView opens liquid.xdmf.
//!
//! ```text
//! mpiexec -n 4 molecular_dynamics stop liquid.npz
//! mpiexec -n 3 molecular_dynamics resume liquid.npz
//! ```

use std::{array, env};

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Block, Domain, Result, npy};

/// The atoms start on a cubic lattice with so many on each side.
const ROW: u64 = 7;
const SPACING: f64 = 1.1;
const SIDE: f64 = ROW as f64 * SPACING;
const CUTOFF: f64 = 2.5;
/// A neighbour list holds until some atom has moved half of this.
const SKIN: f64 = 0.5;
const TIME_STEP: f64 = 0.004;
const STEPS: u64 = 40;
const STEPS_PER_LIST: u64 = 8;

type Vector = [f64; 3];

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Atom {
    id: u64,
    x: Vector,
    v: Vector,
    f: Vector,
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Clock {
    step: u64,
    time: f64,
}

/// SplitMix64. All ranks draw the same numbers.
#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Random {
    state: u64,
}

impl Random {
    /// Each component is between -1 and 1.
    fn vector(&mut self) -> Vector {
        array::from_fn(|_| {
            self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
            let bits = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            (bits ^ bits >> 31) as i64 as f64 / i64::MAX as f64
        })
    }
}

/// All that a run needs in order to go on.
struct State {
    clock: Clock,
    random: Random,
    atoms: Vec<Atom>,
}

impl State {
    /// With all atoms, in the order of their ids.
    fn initial() -> Self {
        let mut random = Random { state: 2024 };
        let atom = |id: u64| Atom {
            id,
            x: [id / ROW / ROW, id / ROW % ROW, id % ROW].map(|site| site as f64 * SPACING),
            v: random.vector().map(|component| 2.0 * component),
            f: [0.0; 3],
        };
        let atoms = (0..ROW.pow(3)).map(atom).collect();
        Self { clock: Clock { step: 0, time: 0.0 }, random, atoms }
    }

    /// With this rank's share of the atoms.
    fn dealt_out(comm: &SimpleCommunicator) -> Self {
        let mut state = Self::initial();
        state.atoms.retain(|atom| atom.id % comm.size() as u64 == comm.rank() as u64);
        state
    }

    fn save(&self, comm: &SimpleCommunicator, path: &str) -> Result<()> {
        let mut out = npy::Writer::create(comm, path)?;
        out.value("clock", &self.clock)?;
        out.value("random", &self.random)?;
        out.list("atoms", &self.atoms)?;
        out.commit()?;
        npy::Xdmf::new().time(self.clock.time).points("atoms", "x").write_beside(comm, path)
    }

    /// With an even share of the atoms, which the first step takes to their owners.
    fn load(comm: &SimpleCommunicator, path: &str) -> Result<Self> {
        let mut saved = npy::Reader::open(comm, path)?;
        Ok(Self {
            clock: saved.value("clock")?,
            random: saved.value("random")?,
            atoms: saved.list("atoms")?,
        })
    }

    /// A leapfrog step of the first `owned` atoms. A random field pushes odd and even ones apart.
    fn advance(&mut self, owned: usize) {
        let field = self.random.vector();
        for atom in &mut self.atoms[..owned] {
            let charge = if atom.id % 2 == 0 { 1.0 } else { -1.0 };
            add(&mut atom.v, &atom.f, TIME_STEP);
            add(&mut atom.v, &field, charge * TIME_STEP);
            add(&mut atom.x, &atom.v, TIME_STEP);
        }
        self.clock.step += 1;
        self.clock.time += TIME_STEP;
    }
}

fn add(sum: &mut Vector, term: &Vector, factor: f64) {
    (0..3).for_each(|axis| sum[axis] += factor * term[axis]);
}

fn difference(a: &Vector, b: &Vector) -> Vector {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

fn squared(d: &Vector) -> f64 {
    d[0] * d[0] + d[1] * d[1] + d[2] * d[2]
}

fn nearest_image(d: Vector) -> Vector {
    let nearest = |x: f64| x - SIDE * (x / SIDE).round();
    [nearest(d[0]), nearest(d[1]), nearest(d[2])]
}

/// Adds the force between two atoms to both. The first lies `d` from the second.
fn interact(atoms: &mut [Atom], first: usize, second: usize, d: Vector) {
    let r2 = squared(&d);
    if r2 < CUTOFF * CUTOFF {
        let r6 = r2 * r2 * r2;
        let strength = 48.0 * (1.0 / r6 - 0.5) / (r6 * r2);
        add(&mut atoms[first].f, &d, strength);
        add(&mut atoms[second].f, &d, -strength);
    }
}

/// The pairs that this rank computes: those whose lower id it owns. The other may be a ghost.
fn neighbour_list(atoms: &[Atom], owned: usize) -> Vec<(usize, usize)> {
    let mut pairs = Vec::new();
    for (first, own) in atoms[..owned].iter().enumerate() {
        for (second, other) in atoms.iter().enumerate() {
            if own.id < other.id && squared(&difference(&own.x, &other.x)) < (CUTOFF + SKIN).powi(2)
            {
                pairs.push((first, second));
            }
        }
    }
    pairs
}

/// Runs up to `last_step`. The atoms may start on any ranks, and end without ghosts.
fn simulate(domain: &mut Domain<3>, state: &mut State, last_step: u64) -> Result<()> {
    let first_step = state.clock.step;
    let mut pairs = Vec::new();
    for step in first_step..last_step {
        let atoms = &mut state.atoms;
        if step == first_step || step % STEPS_PER_LIST == 0 {
            domain.migrate(atoms, |a| &mut a.x)?;
            domain.add_ghosts(atoms, |a| &mut a.x)?;
            pairs = neighbour_list(atoms, domain.owned());
        } else {
            domain.update_ghosts(atoms, |a| &mut a.x)?;
        }

        atoms.iter_mut().for_each(|atom| atom.f = [0.0; 3]);
        for &(first, second) in &pairs {
            let d = difference(&atoms[first].x, &atoms[second].x);
            interact(atoms, first, second, d);
        }
        domain.accumulate(atoms, |a| &mut a.f, |owner, ghost| add(owner, ghost, 1.0))?;
        state.advance(domain.owned());
    }
    domain.remove_ghosts(&mut state.atoms);
    Ok(())
}

fn simulate_without_mpi() -> State {
    let mut state = State::initial();
    let count = state.atoms.len();
    for _ in 0..STEPS {
        let atoms = &mut state.atoms;
        atoms.iter_mut().for_each(|atom| atom.f = [0.0; 3]);
        for first in 0..count {
            for second in first + 1..count {
                let d = nearest_image(difference(&atoms[first].x, &atoms[second].x));
                interact(atoms, first, second, d);
            }
        }
        state.advance(count);
    }
    state
}

fn main() {
    let arguments = Vec::from_iter(env::args().skip(1));
    mpi_datatype::run(|world| {
        // The grid only says where blocks may end, so any fine one will do.
        let grid = Block::suggest_grid(&[120; 3], world.size())?;
        let block = Block::split(&[120; 3], &grid, world.rank())?;
        let mut domain = Domain::new(world, &block, [0.0; 3], [SIDE; 3], [true; 3], CUTOFF + SKIN)?;

        let mut state = match &arguments[..] {
            [] => State::dealt_out(world),
            [mode, path] if mode == "resume" => State::load(world, path)?,
            [mode, path] if mode == "stop" => {
                let mut state = State::dealt_out(world);
                simulate(&mut domain, &mut state, STEPS / 2)?;
                state.save(world, path)?;
                if world.rank() == 0 {
                    println!("{grid:?} ranks saved step {} in {path}", state.clock.step);
                }
                return Ok(());
            }
            _ => return Err("usage: molecular_dynamics [stop FILE | resume FILE]".into()),
        };
        let first_step = state.clock.step;
        simulate(&mut domain, &mut state, STEPS)?;

        let serial = simulate_without_mpi();
        assert_eq!((state.clock, state.random), (serial.clock, serial.random));
        let mut ids = world.all_gather_slices(&Vec::from_iter(state.atoms.iter().map(|a| a.id)))?.0;
        ids.sort_unstable();
        assert!(ids.into_iter().eq(0..ROW.pow(3)), "an atom was lost or doubled");
        for atom in &state.atoms {
            let expected = &serial.atoms[atom.id as usize];
            let off = squared(&nearest_image(difference(&atom.x, &expected.x)))
                + squared(&difference(&atom.v, &expected.v));
            assert!(off.sqrt() < 1e-9, "{atom:?} should be {expected:?}");
        }
        if world.rank() == 0 {
            let Clock { step, time } = state.clock;
            let count = serial.atoms.len();
            println!(
                "{grid:?} ranks, steps {first_step} to {step}, time {time:.2}: the same {count} \
                 atoms as without MPI"
            );
        }
        Ok(())
    })
}
