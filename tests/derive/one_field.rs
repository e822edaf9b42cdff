//! A struct with one field or none has no order to fix, so it needs no `repr`.

use mpi::traits::*;
use mpi_datatype::prelude::*;

#[derive(MpiDatatype, Debug, PartialEq)]
struct Unit;

#[derive(MpiDatatype, Debug, PartialEq)]
struct Wrapper<T>(T);

#[derive(MpiDatatype, Debug, PartialEq)]
#[repr(align(32))]
struct Aligned {
    values: [f32; 3],
}

#[derive(MpiDatatype)]
#[repr(C, align(32))]
struct WithRepr {
    values: [f32; 3],
}

#[test]
fn it_is_described_and_sent_as_under_repr_c() {
    assert_eq!(Aligned::LAYOUT.fingerprint(), WithRepr::LAYOUT.fingerprint());
    launcher::on_ranks(2, |world| {
        let own = |rank| [1.0, 2.0].map(|value| Wrapper(Aligned { values: [value + rank; 3] }));
        let mut values = own(world.rank() as f32);
        world.process_at_rank(1).broadcast_into(&mut values[..]);
        assert_eq!(values, own(1.0));
        assert_eq!(world.all_gather_messages::<Unit>(&Unit).unwrap(), [Unit, Unit]);
    });
}
