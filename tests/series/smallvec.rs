use mpi_datatype::to_bytes;

use super::library::SmallVec;
use crate::samples::{LENGTHS, assert_arrive};

#[test]
fn a_small_vector_travels_as_a_vector() {
    assert_eq!(to_bytes(&SmallVec::from([1u8, 2])), to_bytes(&vec![1u8, 2]));
    launcher::on_ranks(2, |world| {
        assert_arrive(world, &LENGTHS.map(|len| SmallVec::<[usize; 4]>::from_iter(0..len)));
        let words = |len| SmallVec::<[String; 2]>::from_vec(vec!["word".to_owned(); len]);
        assert_arrive(world, &[3, 1, 0, 9].map(words));
    });
}
