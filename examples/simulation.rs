//! Stars and dust orbit a central mass. Each rank owns one slab of space.
//!
//! Particles that leave a slab go to its new owner by `migrate`, and one struct reduction a step gives
//! the diagnostics and the next time step. The outcome does not depend on the number of ranks.

use std::hash::{DefaultHasher, Hash, Hasher};

use mpi::Rank;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::Result;
use mpi_datatype::prelude::*;
use nalgebra::SVector;

const PARTICLES: u64 = 400;
const STEPS: usize = 100;
/// No particle moves further than this in one step.
const LONGEST_MOVE: f64 = 0.05;
const SOFTENING: f64 = 0.1;
/// Energy is summed in whole units, because a sum of floats depends on how it is grouped.
const ENERGY_UNIT: f64 = 1e-12;

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(u8)]
enum Species {
    Star,
    Dust { drag: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(C)]
struct Particle<const D: usize> {
    id: u64,
    species: Species,
    position: SVector<f64, D>,
    velocity: SVector<f64, D>,
}

impl<const D: usize> Particle<D> {
    fn new(id: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(id);
        let mut within = |limit: f64| SVector::from_fn(|_, _| limit * (2.0 * rng.f64() - 1.0));
        let (position, velocity) = (within(1.0), within(0.6));
        let species =
            if id.is_multiple_of(3) { Species::Dust { drag: rng.f64() } } else { Species::Star };
        Self { id, species, position, velocity }
    }

    fn distance(&self) -> f64 {
        self.position.norm().hypot(SOFTENING)
    }

    fn advance(&mut self, dt: f64) {
        self.velocity -= self.position * (dt / self.distance().powi(3));
        if let Species::Dust { drag } = self.species {
            self.velocity /= 1.0 + drag * dt;
        }
        self.position += self.velocity * dt;
    }

    /// The slabs divide -1..1 along the first axis, and the outer two have no end.
    fn owner(&self, ranks: Rank) -> Rank {
        (((self.position[0] + 1.0) / 2.0 * f64::from(ranks)) as Rank).clamp(0, ranks - 1)
    }
}

#[derive(Clone, Copy, Default, MpiDatatype)]
#[repr(C)]
struct Diagnostics {
    count: u64,
    energy: i128,
    top_speed: f64,
}

impl Diagnostics {
    fn of<const D: usize>(particle: &Particle<D>) -> Self {
        let speed = particle.velocity.norm();
        let energy = speed * speed / 2.0 - 1.0 / particle.distance();
        Self { count: 1, energy: (energy / ENERGY_UNIT) as i128, top_speed: speed }
    }

    fn merge(&self, other: &Self) -> Self {
        Self {
            count: self.count + other.count,
            energy: self.energy + other.energy,
            top_speed: self.top_speed.max(other.top_speed),
        }
    }
}

struct Outcome<const D: usize> {
    history: Vec<Diagnostics>,
    migrations: usize,
    /// In order of `id`.
    particles: Vec<Particle<D>>,
}

fn simulate<const D: usize>(comm: &SimpleCommunicator) -> Result<Outcome<D>> {
    let mut particles: Vec<Particle<D>> = (0..PARTICLES).map(Particle::new).collect();
    particles.retain(|particle| particle.owner(comm.size()) == comm.rank());

    let (mut history, mut migrations) = (Vec::new(), 0);
    for _ in 0..STEPS {
        let each = particles.iter().map(Diagnostics::of);
        let local = each.fold(Diagnostics::default(), |sum, next| sum.merge(&next));
        let global = comm.all_reduce_commutative_with(&local, Diagnostics::merge)?;
        history.push(global);

        for particle in &mut particles {
            particle.advance(LONGEST_MOVE / global.top_speed);
        }
        migrations += comm.migrate(&mut particles, |particle| particle.owner(comm.size()))?.sent();
    }

    let migrations = comm.all_reduce_with(&migrations, |a, b| a + b)?;
    let mut particles = comm.all_gather_messages(&particles)?.concat();
    particles.sort_by_key(|particle| particle.id);
    Ok(Outcome { history, migrations, particles })
}

fn main() {
    mpi_datatype::run(|world| {
        world.verify::<Particle<3>>()?;

        let Outcome { history, migrations, particles } = simulate::<3>(world)?;
        if world.rank() == 0 {
            for (step, Diagnostics { count, energy, top_speed }) in
                history.iter().enumerate().step_by(20)
            {
                let energy = *energy as f64 * ENERGY_UNIT;
                println!(
                    "step {step:3}: {count} particles, energy {energy:.6}, top speed {top_speed:.6}"
                );
            }
            let mut digest = DefaultHasher::new();
            format!("{particles:?}").hash(&mut digest);
            println!("final state: {} particles, digest {:016x}", particles.len(), digest.finish());
            println!("migrations: {migrations}");

            let alone = simulate::<3>(&SimpleCommunicator::self_comm())?;
            assert!(particles == alone.particles, "one rank alone reaches another state");
        }
        Ok(())
    });
}
