use mpi::collective::SystemOperation;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use super::library::Complex;

#[test]
fn complex_numbers_multiply() {
    launcher::on_ranks(2, |world| {
        let (mine, mut product) = ([Complex::new(0.0, 2.0)], [Complex::new(0.0f64, 0.0)]);
        let multiply = SystemOperation::product();
        world.all_reduce_into(as_buffer(&mine), as_buffer_mut(&mut product), multiply);
        assert_eq!(product, [Complex::new(-4.0, 0.0)]);
    });
}
