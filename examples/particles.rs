//! Sends particles between two ranks, with and without their padding, and prints their layout.

use mpi::traits::*;
use mpi_datatype::mpi;
use mpi_datatype::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(u8)]
enum Species {
    Electron,
    Ion,
}

/// Travels as its fields, as a C program would describe it.
#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(C)]
struct Particle {
    kind: Species,
    pos: [f64; 3],
    charge: f32,
}

/// Travels as plain bytes: the fast path between Rust ranks.
#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[mpi(send_padding)]
#[repr(transparent)]
struct FastParticle(Particle);

fn particle(index: u16) -> Particle {
    let (kind, charge) =
        if index.is_multiple_of(2) { (Species::Electron, -1.0) } else { (Species::Ion, 1.0) };
    Particle { kind, pos: [f64::from(index), 0.5, -f64::from(index)], charge }
}

fn main() {
    mpi_datatype::run(|world| {
        assert_eq!(world.size(), 2, "run this on two ranks");

        let particles: Vec<Particle> = (0..1000).map(particle).collect();
        let fast: Vec<FastParticle> = particles.iter().copied().map(FastParticle).collect();

        if world.rank() == 0 {
            world.process_at_rank(1).send(&particles[..]);
            world.process_at_rank(1).send(&fast[..]);
        } else {
            // Over libfabric, Open MPI leaves a padded struct unwritten in `receive_vec`.
            let mut received = vec![particle(0); particles.len()];
            world.process_at_rank(0).receive_into(&mut received[..]);
            assert_eq!(received, particles);
            let (received, _) = world.process_at_rank(0).receive_vec::<FastParticle>();
            assert_eq!(received, fast);

            println!("{}\n", Particle::LAYOUT);
            for entry in mpi_datatype::registered_types() {
                println!("1000 x {} arrived intact, at {} bytes each", entry.name, entry.wire_size);
            }
        }
        Ok(())
    });
}
