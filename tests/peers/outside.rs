//! The program that scripts/check-package builds, with mpi-datatype as its only dependency.

use mpi_datatype::mpi::{self, traits::*};
use mpi_datatype::prelude::*;

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Particle {
    pos: [f64; 3],
    id: i32,
}

#[derive(MpiMessage, Debug, PartialEq)]
struct Cloud {
    name: String,
    particles: Vec<Particle>,
}

#[test]
fn a_particle_is_broadcast() {
    mpi_datatype::testing::on_ranks(&[1, 3], |world| {
        let mut particle = Particle { pos: [0.5; 3], id: world.rank() + 1 };
        world.process_at_rank(0).broadcast_into(&mut particle);
        assert_eq!(particle.id, 1);
        Ok(())
    });
}

#[test]
fn three_ranks_start_in_the_package() {
    mpi_datatype::testing::on_ranks(&[3], |world| {
        assert_eq!(world.all_gather_messages(&world.rank())?, [0, 1, 2]);
        assert!(std::fs::read_to_string("Cargo.toml")?.contains(env!("CARGO_PKG_NAME")));
        Ok(())
    });
}

fn main() -> mpi_datatype::Result<()> {
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    assert_eq!(world.size(), 2);
    let particles = vec![Particle { pos: [1.0, 2.0, 3.0], id: 4 }; 5];
    let cloud = Cloud { name: "cirrus".to_owned(), particles };
    let other = world.process_at_rank(1 - world.rank());
    if world.rank() == 0 {
        other.send(&cloud.particles[..]);
        other.send_message(&cloud)?;
    } else {
        assert_eq!(other.receive_vec::<Particle>().0, cloud.particles);
        assert_eq!(other.receive_message::<Cloud>()?.0, cloud);
        println!("{}: the datatype and the message arrived", env!("CARGO_PKG_NAME"));
    }
    Ok(())
}
