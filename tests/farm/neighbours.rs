//! Open boundaries.

use launcher::{on_ranks, panic_message};
use mpi::traits::*;
use mpi_datatype::OptionalProcess;
use mpi_datatype::prelude::*;

use crate::assert_refused;

#[test]
fn a_chain_shifts_right_with_one_call_on_every_rank() {
    on_ranks(3, |world| {
        let chain = world.create_cartesian_communicator(&[3], &[false], false).unwrap();
        let (left, right) = chain.shift(0, 1);
        let [left, right] = [left, right].map(|rank| OptionalProcess::new(&chain, rank).unwrap());
        let (rank, mut number, mut text) = (world.rank(), [-1], "-1".to_owned());
        right.send_receive_view(&[rank], &left, &mut number).unwrap();
        right.send_receive_message_into(&rank.to_string(), &left, &mut text).unwrap();
        assert_eq!((number, text), ([rank - 1], (rank - 1).to_string()));

        let mut flags = [false];
        mpi_datatype::scope(|scope| {
            let request = left.start_receive_view(scope, &mut flags, 4)?;
            right.send_with_tag(&true, 4);
            request.wait().map(drop)
        })
        .unwrap();
        assert_eq!(flags, [rank > 0]);
    });
}

#[test]
fn nobody_gives_no_value() {
    on_ranks(1, |world| {
        assert_refused(OptionalProcess::new(world, 1), "only ranks 0 to 0");
        let nobody = OptionalProcess::new(world, None).unwrap();
        assert_refused(nobody.receive_message::<u8>(), "no `u8` can come");
        let unwritten =
            || mpi::point_to_point::send_receive::<bool, _, _, _>(&true, &nobody, &nobody);
        assert!(panic_message(unwritten).contains("use `receive_view`"));
    });
}
