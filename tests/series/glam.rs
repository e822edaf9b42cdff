use mpi::collective::SystemOperation;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use super::library::DVec3;

#[derive(MpiDatatype, Debug, PartialEq)]
#[repr(transparent)]
struct Quantity<S>(S);

#[test]
fn a_quantity_of_a_number_or_a_vector_travels_and_the_first_sums() {
    launcher::on_ranks(2, |world| {
        let x = f64::from(world.rank()) + 1.0;
        let mut vector = Quantity(DVec3::new(x, 0.5, -x));
        world.process_at_rank(1).broadcast_into(&mut vector);
        assert_eq!(vector, Quantity(DVec3::new(2.0, 0.5, -2.0)));

        let mut sum = Quantity(0.0);
        world.all_reduce_into(&Quantity(x), &mut sum, SystemOperation::sum());
        assert_eq!(sum, Quantity(3.0));
    });
}
