//! Inputs whose size is the trouble.

use mpi::traits::*;
use mpi_datatype::ArgumentKind;
use mpi_datatype::prelude::*;

use crate::job;

#[test]
fn a_hundred_thousand_messages_are_exchanged() {
    job(2).run(|world| {
        let other = 1 - world.rank();
        let out = Vec::from_iter((0..100_000_u32).map(|number| (other, number)));
        assert!(world.exchange_messages(&out).unwrap() == out);
    });
}

#[test]
fn a_view_too_large_to_pack_is_an_error() {
    job(1).run(|world| {
        let repeated = Selection::<f64>::strided(0, &[(100_000_000_000, 0)]);
        if launcher::mpi_family() == "intel" {
            return assert_eq!(repeated.unwrap_err().argument_kind(), Some(ArgumentKind::TooLarge));
        }
        let repeated = repeated.unwrap();
        let (own, one) = (world.this_process(), [7.0]);
        for route in [Route::Auto, Route::Packed] {
            let view = repeated.view(&one).unwrap().with_route(route);
            let posted = mpi::request::scope(|scope| own.immediate_send_view(scope, &view).err());
            let exchanged = own.send_receive_view(&view, &own, &mut [0.0]).err();
            for error in [own.send_view(&view).err(), posted, exchanged] {
                assert_eq!(error.unwrap().argument_kind(), Some(ArgumentKind::TooLarge));
            }
        }
    });
}
