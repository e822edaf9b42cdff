use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{from_bytes, to_bytes};

use super::library::{DMatrix, DVector, Matrix3xX, Vector3};
use crate::assert_pinned;
use crate::samples::{assert_arrive, assert_fails};

#[test]
fn dynamic_matrices_arrive_and_large_ones_reuse_their_target() {
    launcher::on_ranks(2, |world| {
        let matrix = |(rows, columns)| DMatrix::from_fn(rows, columns, |i, j| (i * 1000 + j) as f64);
        assert_arrive(world, &[(2, 3), (0, 4), (300, 200), (3, 2)].map(matrix));
        assert_arrive(world, &[5, 0, 9000].map(|len| Matrix3xX::from_fn(len, |i, j| i + j)));
        assert_arrive(world, &[DVector::from_element(4, Vector3::new(1u8, 2, 3))]);

        let (other, mut target) = (world.process_at_rank(1 - world.rank()), matrix((300, 201)));
        let memory = target.as_ptr();
        other.send_receive_message_into(&matrix((200, 300)), &other, &mut target).unwrap();
        assert!(target == matrix((200, 300)) && target.as_ptr() == memory);
    });
}

#[test]
fn a_matrix_is_pinned_and_checked() {
    let matrix = DMatrix::from_row_slice(2, 2, &[1u8, 2, 3, 4]);
    let two = "0200000000000000";
    assert_pinned(&matrix, &[two, two, "0400000000000000", "01030204"], "9b274692afc6b8a2");

    let mut bytes = to_bytes(&matrix).unwrap();
    assert_fails(from_bytes::<DMatrix<i8>>(&bytes), "a different type");
    assert_fails(from_bytes::<DVector<u8>>(&bytes), "has 2 rows and 2 columns");
    // The product of the two sizes is right only when it wraps.
    bytes[7] = 0x80;
    assert_fails(from_bytes::<DMatrix<u8>>(&bytes), "4 elements do not fill");
}
