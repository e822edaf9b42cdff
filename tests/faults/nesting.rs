//! Collectives inside a reduction's closure, which MPI runs on some ranks only.

use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use mpi_datatype::ArgumentKind;
use mpi_datatype::prelude::*;

use crate::job;
use crate::mismatch::COLLECTIVES;

fn split(world: &SimpleCommunicator, color: i32) -> SimpleCommunicator {
    world.split_by_color(Color::with_value(color)).unwrap()
}

#[test]
fn it_is_refused_where_another_rank_is_inside_the_reduction() {
    job(4).run(|world| {
        let (twin, half) = (world.duplicate(), split(world, world.rank() / 2));
        for (name, call) in COLLECTIVES {
            for comm in [world, &twin, &half] {
                let sum = world.process_at_rank(0).reduce_with(&1, |a: &i32, b| {
                    let kind = call(comm).unwrap_err().argument_kind();
                    assert_eq!(kind, Some(ArgumentKind::NestedCollective), "{name}");
                    a + b
                });
                assert_eq!(sum, Ok((world.rank() == 0).then_some(4)));
                call(comm).unwrap();
            }
        }
    });
}

#[test]
fn it_works_on_a_communicator_of_this_rank_alone() {
    job(2).run(|world| {
        let alone = split(world, world.rank());
        let sum = world.all_reduce_with(&1, |a: &i32, b| {
            COLLECTIVES.iter().for_each(|(_, call)| call(&alone).unwrap());
            a + b
        });
        assert_eq!(sum, Ok(2));
    });
}

#[test]
fn it_ends_the_job_if_the_other_ranks_never_come() {
    job(3).expect_abort("closure").run(|world| {
        let reducing = split(world, world.rank() / 2);
        let across = split(world, world.rank() % 2);
        if world.rank() < 2 {
            _ = reducing.all_reduce_with(&1, |a: &i32, b| {
                _ = across.all_gather_messages(a);
                a + b
            });
        }
        world.barrier();
    });
}
