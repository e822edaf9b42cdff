use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{from_bytes, to_bytes};

use super::library::{bf16, f16};
use crate::assert_pinned;
use crate::samples::assert_fails;

#[test]
fn halves_are_datatypes_of_two_kinds() {
    assert_pinned(&f16::ONE, &["003c"], "0dcd7a21d8559ea8");
    assert_pinned(&bf16::ONE, &["803f"], "29db2e806c0a2200");
    assert_fails(from_bytes::<bf16>(&to_bytes(&f16::ONE).unwrap()), "which matches `f16`");
    launcher::on_ranks(2, |world| {
        let mut halves = [f16::from_f32(world.rank() as f32); 3];
        world.process_at_rank(1).broadcast_into(as_buffer_mut(&mut halves));
        assert_eq!(halves, [f16::ONE; 3]);
    });
}
