//! A derived type against one that a C program builds by hand.

use launcher::{Job, Peer};
use mpi::traits::*;
use mpi_datatype::prelude::*;

#[derive(Debug, PartialEq, MpiDatatype)]
#[repr(C)]
struct Sample {
    value: f64,
    id: i32,
}

#[test]
fn a_padded_struct_crosses_both_ways() {
    Job::ranks(1).beside(1, Peer::new("samples.c").build()).run(|world| {
        let samples = |scale: f64, shift| -> Vec<Sample> {
            (0..100).map(|id| Sample { value: scale * f64::from(id), id: id + shift }).collect()
        };
        world.process_at_rank(1).send(&samples(0.5, 0)[..]);
        assert_eq!(launcher::receive_vec::<Sample>(&world.process_at_rank(1)), samples(-3.0, 1000));
    });
}
